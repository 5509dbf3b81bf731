//! A plan and a state as a Plan's status shows them: redacted, and small enough to store.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::{Api, Resource};

use super::Job;
use super::secrets::with_credentials;
use crate::address::Mode;
use crate::api::{ChangeAction, ChangeEntry, PlanStatus, StateReport, Summary, names};
use crate::cluster::deadline;
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::{Action, Change, Plan};
use crate::render::{Style, plan_text_hiding, state_redactor};
use crate::state::State;
use crate::value::{Redactor, json};

const MAX_DIFF_BYTES: usize = 128 << 10;
/// For each of `changes`, `inDoubt` and `outputs`.
const MAX_LIST_BYTES: usize = 128 << 10;
/// Half of what a ConfigMap holds, since escaping makes the request larger.
const PART_BYTES: usize = 480 << 10;
/// Deeper than this, an object would be refused by those who read it.
const MAX_OUTPUT_DEPTH: usize = 64;

pub struct Review {
    pub summary: Summary,
    changes: Vec<ChangeEntry>,
    diff: String,
    in_doubt: Vec<String>,
    config_maps: Vec<String>,
}

impl Review {
    /// Writes the whole to ConfigMaps if the status cannot hold it.
    pub async fn publish(job: &Job, plan: &Plan) -> Result<Self> {
        let mut changes: Vec<_> = plan.changes.iter().filter(|it| it.is_visible()).map(entry).collect();
        let mut diff = plan_text_hiding(plan, Style { color: false }, &with_credentials(plan.redactor(), &job.inputs));
        let fitting = count_fitting(changes.iter().map(|change| serde_json::json!(change).to_string().len()));
        let mut config_maps = Vec::new();
        if fitting < changes.len() || diff.len() > MAX_DIFF_BYTES {
            config_maps = write_parts(job, &diff, &serde_json::json!(changes).to_string()).await?;
            changes.truncate(fitting);
        }
        if diff.len() > MAX_DIFF_BYTES {
            diff.truncate(diff.floor_char_boundary(MAX_DIFF_BYTES));
            diff.push_str("\n\n(Cut here. The whole is in the ConfigMaps that status.configMaps names.)\n");
        }
        let mut in_doubt: Vec<_> = plan.in_doubt.iter().map(|doubt| doubt.address.to_string()).collect();
        in_doubt.truncate(count_fitting(in_doubt.iter().map(String::len)).max(1));
        Ok(Self { summary: summary(plan), changes, diff, in_doubt, config_maps })
    }

    pub fn write(&self, status: &mut PlanStatus) {
        status.summary = Some(self.summary);
        status.changes = self.changes.clone();
        status.diff = Some(self.diff.clone());
        status.in_doubt = self.in_doubt.clone();
        status.truncated = !self.config_maps.is_empty();
        status.config_maps = self.config_maps.clone();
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
        ..Summary::default()
    }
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
    let address = change.address.to_string();
    ChangeEntry { address, kind: change.address.instance.resource.kind.to_string(), action, reason }
}

async fn write_parts(job: &Job, diff: &str, changes: &str) -> Result<Vec<String>> {
    let (plan, stem) = (&job.tracker.plan, names::stem(&job.tracker.plan));
    let maps = Api::<ConfigMap>::namespaced(job.client.clone(), &job.ticket.namespace);
    let labels = names::labels(&plan.spec.workspace, &job.ticket.plan, &stem);
    let (mut unused, mut written) = (names::review_parts(&stem), Vec::new());
    for (key, mut rest) in [("diff", diff), ("changes", changes)] {
        while !rest.is_empty() {
            let too_large = || Diagnostic::error("The plan's diff is too large to publish").hint("Split the module.");
            let name = unused.next().ok_or_else(too_large)?;
            let part;
            (part, rest) = rest.split_at(rest.floor_char_boundary(PART_BYTES));
            let metadata = ObjectMeta {
                name: Some(name.clone()),
                labels: Some(labels.clone()),
                owner_references: Some(plan.owner_ref(&()).into_iter().collect()),
                ..ObjectMeta::default()
            };
            let map = ConfigMap { metadata, data: Some([(key.into(), part.into())].into()), ..ConfigMap::default() };
            // RBAC can limit a create to certain names only when it comes as a patch.
            let created = deadline(maps.patch(&name, &PatchParams::apply("loam"), &Patch::Apply(map))).await;
            created.map_err(|error| Diagnostic::error(format!("Cannot create ConfigMap {name}")).detail(error))?;
            written.push(name);
        }
    }
    Ok(written)
}

pub fn state_report(job: &Job, state: &State, plan: &Plan) -> StateReport {
    let managed = state.objects.keys().filter(|address| address.instance.resource.mode == Mode::Managed);
    StateReport {
        lineage: state.lineage.clone(),
        serial: number(state.serial),
        resource_count: number(managed.count()),
        outputs: public_outputs(state, &with_credentials(state_redactor(state, plan), &job.inputs)),
    }
}

/// Leaves out those that are sensitive, hold a provider's unmarked copy of a secret, or do not fit.
fn public_outputs(state: &State, redactor: &Redactor) -> BTreeMap<String, serde_json::Value> {
    let (mut outputs, mut room) = (BTreeMap::new(), MAX_LIST_BYTES);
    for (name, output) in state.outputs.iter().filter(|(_, output)| !output.sensitive) {
        let public = Some(&output.value).filter(|value| redactor.mark(value).deep_marks().is_empty());
        let text =
            public.and_then(|value| json::encode_plain(value).ok()).filter(|text| text.len() + name.len() <= room);
        let parsed = text.and_then(|text| Some((text.len(), serde_json::from_str(&text).ok()?)));
        match parsed.filter(|(_, value)| depth(value) <= MAX_OUTPUT_DEPTH) {
            Some((size, value)) => {
                room -= size + name.len();
                outputs.insert(name.to_string(), value);
            }
            None => tracing::warn!("output {name} is left out of the status: it is too large, or holds a secret"),
        }
    }
    outputs
}

fn depth(value: &serde_json::Value) -> usize {
    let members =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values()));
    1 + members.map(depth).max().unwrap_or(0)
}
