//! A plan as those who may not read Secrets see it: redacted, and small enough to store.

mod auto_when;
mod graph;
mod hide;
mod json;
mod parts;
mod progress;
mod state;

use std::sync::Arc;

use tokio::task::block_in_place;

use self::hide::Hider;
use self::parts::Parts;
pub use self::progress::follow;
pub use self::state::state_report;
use super::Job;
use super::drift::Causes;
use crate::api::review::{CHANGES, DIFF, Documents, GRAPH, PLAN_JSON, ZIPPED_CHANGES, ZIPPED_DIFF};
use crate::api::{AutoWhen, ChangeAction, ChangeEntry, Drift, PlanStatus, Summary};
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::{Action, Change, Plan};
use crate::render::{Style, plan_text_hiding};
use crate::run::Run;

const MAX_DIFF_BYTES: usize = 128 << 10;
/// For each of `changes`, `inDoubt` and `outputs`.
const MAX_LIST_BYTES: usize = 128 << 10;
const MAX_DRIFTED: usize = 20;

pub struct Review {
    pub summary: Summary,
    changes: Vec<ChangeEntry>,
    diff: String,
    in_doubt: Vec<String>,
    drift: Option<Drift>,
    auto_when: Option<AutoWhen>,
    /// Those with the whole diff and list of changes.
    config_maps: Vec<String>,
    documents: Documents,
}

impl Review {
    /// Writes to ConfigMaps what the status does not hold.
    pub async fn of(job: &Job, run: &Run, config: &Arc<Config>, plan: &Plan) -> Result<Self> {
        let (hider, plan) = (Hider::new(job, &plan.prior_state, plan), &hide::with_twins_marked(plan));
        let exact: Vec<_> = plan.changes.iter().filter(|it| it.is_visible()).map(entry).collect();
        let mut changes: Vec<_> = exact.iter().map(|entry| hidden(entry, &hider)).collect();
        let judge =
            |expression: &String| block_in_place(|| auto_when::judge(expression, summary(plan), &exact, &changes));
        let auto_when = job.inputs.auto_when.as_ref().map(judge);
        let drift = plan.has_changes().then(|| drift(job.causes(plan, &run.dir), &hider));
        let mut diff = hider.within(&plan_text_hiding(plan, Style { color: false }, &hider.redactor));
        let fitting = count_fitting(changes.iter().map(|change| serde_json::json!(change).to_string().len()));
        let mut parts = Parts::new(job);
        if fitting < changes.len() || diff.len() > MAX_DIFF_BYTES {
            let list = serde_json::json!(changes).to_string();
            if Parts::fit_as_text([&diff, &list]) {
                parts.write_text([(DIFF, &diff), (CHANGES, &list)]).await?;
            } else {
                parts.write_zipped(&[(ZIPPED_DIFF, &diff), (ZIPPED_CHANGES, &list)]).await?;
            }
            changes.truncate(fitting);
        }
        let config_maps = parts.written.clone();
        if diff.len() > MAX_DIFF_BYTES {
            diff.truncate(diff.floor_char_boundary(MAX_DIFF_BYTES));
            diff.push_str("\n\n(Cut here. The whole is in the ConfigMaps that status.configMaps names.)\n");
        }
        let extras = async |parts: &mut Parts<'_>| {
            let graph = graph::of_changes(run, config, plan).await?;
            let graph = (!graph.edges.is_empty()).then(|| serde_json::json!(graph).to_string());
            let json = json::redacted(job, plan, config, &hider)?;
            let texts: Vec<_> = graph.iter().map(|graph| (GRAPH, &**graph)).chain([(PLAN_JSON, &*json)]).collect();
            parts.write_zipped(&texts).await
        };
        // A Plan can be reviewed without these, so a full quota of ConfigMaps does not fail it.
        if plan.has_changes()
            && let Err(errors) = extras(&mut parts).await
        {
            tracing::warn!("the graph and the JSON plan are not published: {errors}");
        }
        let mut in_doubt: Vec<_> = plan.in_doubt.iter().map(|doubt| hider.within(&doubt.address.to_string())).collect();
        in_doubt.truncate(count_fitting(in_doubt.iter().map(String::len)).max(1));
        Ok(Self {
            summary: summary(plan),
            changes,
            diff,
            in_doubt,
            drift,
            auto_when,
            config_maps,
            documents: parts.documents,
        })
    }

    pub fn warning(&self) -> Option<Diagnostic> {
        let error = self.auto_when.as_ref()?.error.as_ref()?;
        Some(Diagnostic::warning("spec.approval.autoWhen cannot be evaluated").detail(error))
    }

    pub fn write(&self, status: &mut PlanStatus) {
        status.summary = Some(self.summary);
        status.changes = self.changes.clone();
        status.diff = Some(self.diff.clone());
        status.in_doubt = self.in_doubt.clone();
        status.drift = self.drift.clone();
        status.auto_when = self.auto_when.clone();
        status.truncated = !self.config_maps.is_empty();
        status.config_maps = self.config_maps.clone();
        status.documents = self.documents.clone();
    }
}

fn count_fitting(sizes: impl Iterator<Item = usize>) -> usize {
    let mut total = 0;
    let fits = |size: &usize| {
        total += size;
        total <= MAX_LIST_BYTES
    };
    sizes.take_while(fits).count()
}

fn number(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn summary(plan: &Plan) -> Summary {
    let counts = plan.summary();
    Summary {
        add: number(counts.add),
        change: number(counts.change),
        destroy: number(counts.destroy),
        import: number(counts.import),
        moved: number(counts.moved),
        forget: number(counts.forget),
        deferred: number(counts.deferred),
    }
}

fn drift(causes: Causes<'_>, hider: &Hider) -> Drift {
    let listed = causes.drifted.iter().take(MAX_DRIFTED).map(|address| hider.within(&address.to_string()));
    Drift { count: number(causes.drifted.len()), addresses: listed.collect(), other_causes: causes.others }
}

fn hidden(entry: &ChangeEntry, hider: &Hider) -> ChangeEntry {
    let reason = entry.reason.as_ref().map(|reason| hider.within(reason));
    ChangeEntry { address: hider.within(&entry.address), kind: entry.kind.clone(), action: entry.action, reason }
}

fn entry(change: &Change) -> ChangeEntry {
    let action = match change.action {
        Action::NoOp if change.importing.is_some() => ChangeAction::Import,
        Action::NoOp | Action::Open => ChangeAction::Move,
        Action::Create => ChangeAction::Create,
        Action::Read => ChangeAction::Read,
        Action::Update => ChangeAction::Update,
        Action::Delete => ChangeAction::Delete,
        Action::Forget => ChangeAction::Forget,
        Action::DeleteThenCreate | Action::CreateThenDelete | Action::ForgetThenCreate => ChangeAction::Replace,
    };
    // Only the attribute: a key further down may be a secret.
    let mut forcing: Vec<&str> =
        change.replace_paths.iter().filter_map(|path| Some(&**path.0.first()?.name()?)).collect();
    forcing.dedup();
    let reason = if forcing.is_empty() {
        let given = change.reason.and_then(|reason| Some(serde_json::json!(reason).as_str()?.replace('_', " ")));
        given.or_else(|| change.previous_address.as_ref().map(|from| format!("moved from {from}")))
    } else {
        Some(forcing.join(", "))
    };
    ChangeEntry {
        address: change.address.to_string(),
        kind: change.address.instance.resource.kind.to_string(),
        action,
        reason,
    }
}
