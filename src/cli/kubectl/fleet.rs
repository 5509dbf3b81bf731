//! Workspaces at a glance: which need a person, and which depend on which.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed, Walker};
use serde::Serialize;

use super::listed::{ListedPlan, ListedWorkspace};
use super::text::Tone;
use crate::api::{Phase, Plan, Reason, Summary};

pub const UNSEEN: &str = "No controller has seen it yet.";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Id {
    pub namespace: String,
    pub name: String,
}

/// Whether a condition's `reason` is one of these.
pub fn is_among(reason: &str, reasons: &[Reason]) -> bool {
    reasons.iter().any(|each| each.to_string() == reason)
}

/// In the order that they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Standing {
    AwaitingApproval,
    Failed,
    Drifted,
    Working,
    Held,
    Ready,
}

impl Standing {
    pub fn needs_attention(self) -> bool {
        self <= Self::Drifted
    }

    pub fn describe(self) -> (&'static str, Tone) {
        match self {
            Self::AwaitingApproval => ("awaiting approval", Tone::Notice),
            Self::Failed => ("failed", Tone::Bad),
            Self::Drifted => ("drifted", Tone::Notice),
            Self::Working => ("working", Tone::Busy),
            Self::Held => ("held", Tone::Faint),
            Self::Ready => ("ready", Tone::Good),
        }
    }
}

pub fn phase_tone(phase: Phase) -> Tone {
    match phase {
        Phase::Applied | Phase::NoChanges | Phase::Previewed => Tone::Good,
        Phase::AwaitingApproval => Tone::Notice,
        Phase::Failed => Tone::Bad,
        _ if phase.is_final() => Tone::Faint,
        _ => Tone::Busy,
    }
}

/// Also what `status -o json` prints.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    #[serde(flatten)]
    pub id: Id,
    pub standing: Standing,
    pub reason: String,
    pub message: String,
    /// What the `Drifted` condition says, while it holds.
    pub drift: Option<String>,
    /// The Plan that awaits approval, or else the current one.
    pub plan: Option<String>,
    pub summary: Option<Summary>,
    pub resource_count: Option<i64>,
    pub since: Option<Time>,
    pub depends_on: BTreeSet<Id>,
}

/// Those that need attention first.
pub fn rows<'a>(
    workspaces: impl Iterator<Item = &'a ListedWorkspace>,
    plans: impl Iterator<Item = &'a ListedPlan>,
) -> Vec<Row> {
    let mut waiting: BTreeMap<Id, Vec<Plan>> = BTreeMap::new();
    for plan in plans.map(ListedPlan::to_plan).filter(Plan::awaits_answer) {
        let id = Id { namespace: plan.namespace().unwrap_or_default(), name: plan.spec.workspace.clone() };
        waiting.entry(id).or_default().push(plan);
    }
    let mut rows: Vec<_> = workspaces.map(|workspace| row(workspace, &waiting)).collect();
    rows.sort_by(|a, b| (a.standing, &a.id).cmp(&(b.standing, &b.id)));
    rows
}

fn row(workspace: &ListedWorkspace, waiting: &BTreeMap<Id, Vec<Plan>>) -> Row {
    let id = Id { namespace: workspace.namespace().unwrap_or_default(), name: workspace.name_any() };
    let holding = |kind: &str| workspace.status.holding(kind);
    let (ready, drift) = (workspace.status.ready(), holding("Drifted"));
    let by_a_person = |reason: &str| is_among(reason, &[Reason::Rejected, Reason::Cancelled]);
    let upstream = workspace.spec.upstream(&id.namespace);
    let waiting = waiting.get(&id).map_or(&[][..], Vec::as_slice);
    let plan = waiting.iter().max_by_key(|plan| (plan.creation_timestamp(), plan.name_any()));
    let standing = match ready {
        _ if plan.is_some() => Standing::AwaitingApproval,
        _ if holding("Stalled").is_some_and(|stalled| !by_a_person(&stalled.reason)) => Standing::Failed,
        _ if drift.is_some() => Standing::Drifted,
        _ if holding("Reconciling").is_some() => Standing::Working,
        Some(ready) if ready.status == "True" => Standing::Ready,
        _ => Standing::Held,
    };
    let (mut reason, mut message) = match ready {
        Some(ready) => (ready.reason.clone(), ready.message.clone()),
        None => ("Unseen".into(), UNSEEN.into()),
    };
    if plan.is_some() {
        // The Workspace's own conditions do not tell of one-offs.
        let one_offs: Vec<_> =
            waiting.iter().filter(|plan| plan.sequence().is_none()).map(|it| it.name_any()).collect();
        if !one_offs.is_empty() {
            message = format!("One-offs that await approval: {}. {reason}: {message}", one_offs.join(", "));
        }
        reason = Phase::AwaitingApproval.to_string();
    } else if let Some(drift) = drift.filter(|_| standing == Standing::Drifted) {
        (reason, message) = (drift.type_.clone(), drift.message.clone());
    }
    Row {
        standing,
        reason,
        message,
        drift: drift.map(|drift| drift.message.clone()),
        plan: plan.map(|plan| plan.name_any()).or_else(|| workspace.status.current_plan.clone()),
        summary: plan.and_then(|plan| plan.status.as_ref()?.summary),
        resource_count: workspace.status.resource_count,
        since: match plan {
            Some(plan) => plan.creation_timestamp(),
            None => ready.map(|ready| ready.last_transition_time.clone()),
        },
        depends_on: upstream.map(|(namespace, name)| Id { namespace: namespace.into(), name: name.into() }).collect(),
        id,
    }
}

/// How many have each standing, of those that any has.
pub fn tally(rows: &[Row]) -> impl Iterator<Item = (Standing, usize)> {
    rows.chunk_by(|a, b| a.standing == b.standing).filter_map(|same| Some((same.first()?.standing, same.len())))
}

/// The Workspaces that depend on another or are depended on.
pub struct Dependencies<'a> {
    /// With no row if it is not among those listed.
    pub nodes: Vec<(&'a Id, Option<&'a Row>)>,
    /// A dependent and its dependency, as positions in `nodes`.
    pub edges: Vec<(usize, usize)>,
}

impl<'a> Dependencies<'a> {
    pub fn new(rows: &'a [Row]) -> Self {
        let links = || rows.iter().flat_map(|row| row.depends_on.iter().map(|upstream| (&row.id, upstream)));
        let ids: BTreeSet<&Id> = links().flat_map(|(dependent, upstream)| [dependent, upstream]).collect();
        let positions: BTreeMap<&Id, usize> = ids.iter().copied().zip(0..).collect();
        let listed: BTreeMap<&Id, &Row> = rows.iter().map(|row| (&row.id, row)).collect();
        let mut edges: Vec<_> =
            links().map(|(dependent, upstream)| (positions[dependent], positions[upstream])).collect();
        edges.sort_unstable();
        Self { nodes: ids.into_iter().map(|id| (id, listed.get(id).copied())).collect(), edges }
    }

    /// Keeps only the edges that lead to one Workspace, or from it.
    pub fn through(mut self, id: &Id) -> Self {
        let graph = DiGraph::<(), (), usize>::from_edges(&self.edges);
        let start = self.nodes.iter().position(|(each, _)| *each == id).map(NodeIndex::new);
        let above: BTreeSet<_> = start.iter().flat_map(|&start| Dfs::new(&graph, start).iter(&graph)).collect();
        let graph = Reversed(&graph);
        let below: BTreeSet<_> = start.iter().flat_map(|&start| Dfs::new(graph, start).iter(graph)).collect();
        self.edges
            .retain(|&(dependent, upstream)| above.contains(&dependent.into()) || below.contains(&upstream.into()));
        self
    }
}

pub fn counts(summary: Summary) -> [(String, Tone); 3] {
    let count = |sign, count, tone| (format!("{sign}{count}"), if count == 0 { Tone::Faint } else { tone });
    [
        count('+', summary.add, Tone::Good),
        count('~', summary.change, Tone::Notice),
        count('-', summary.destroy, Tone::Bad),
    ]
}
