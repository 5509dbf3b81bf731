//! The Plan: one saved plan, its review and its approval.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::condition::conditions;
use super::schema::{NAME, any_object, immutable, rule};
use super::{Health, names};

/// What to plan. It is immutable, but for one write of `approved` with `approvedBy`, and one of `cancel`.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "loam.dev", version = "v1alpha1", kind = "Plan", namespaced, status = "PlanStatus")]
#[kube(shortname = "lplan", category = "loam", selectable = ".spec.workspace", selectable = ".status.phase")]
#[kube(doc = "One saved plan of a Workspace. The controller makes Plans; a person makes one for a one-off.")]
#[kube(validation = Rule::new(APPROVED_IN_TIME)
    .message("approved can be set only while the Plan is AwaitingApproval")
    .optional_old_self(true))]
#[kube(printcolumn(name = "Workspace", type_ = "string", json_path = ".spec.workspace"))]
#[kube(printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"))]
#[kube(printcolumn(name = "Add", type_ = "integer", json_path = ".status.summary.add"))]
#[kube(printcolumn(name = "Change", type_ = "integer", json_path = ".status.summary.change"))]
#[kube(printcolumn(name = "Destroy", type_ = "integer", json_path = ".status.summary.destroy"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Mode", type_ = "string", priority = 1, json_path = ".spec.mode"))]
#[kube(printcolumn(name = "Revision", type_ = "string", priority = 1, json_path = ".status.revision"))]
#[kube(printcolumn(name = "Approver", type_ = "string", priority = 1, json_path = ".spec.approvedBy"))]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule("!has(oldSelf.approved) || has(self.approved) && self.approved == oldSelf.approved", "approved is set once"),
    rule("!has(self.approvedBy) || has(self.approved)", "approvedBy is set together with approved"),
    rule("!has(oldSelf.approved) || (has(self.approvedBy) ? has(oldSelf.approvedBy) \
          && self.approvedBy == oldSelf.approvedBy : !has(oldSelf.approvedBy))", "approvedBy is set once, with approved"),
    rule("self.cancel || !oldSelf.cancel", "cancel cannot be taken back"),
    rule("size(self.targets) == 0 || size(self.excludes) == 0", "set targets or excludes, not both"),
    rule("size(self.replace) == 0 || self.mode == 'Normal'", "replace needs the mode Normal"),
    rule("self.refresh || self.mode != 'RefreshOnly'", "the mode RefreshOnly needs refresh"),
    rule("has(self.preview) == has(oldSelf.preview)", "preview is immutable"),
    rule("!has(self.preview) || !has(self.approved)", "a preview cannot be approved"),
]))]
pub struct PlanSpec {
    /// The name of a Workspace in the same namespace.
    #[schemars(length(max = 63), pattern(NAME), extend("x-kubernetes-validations" = [immutable()]))]
    pub workspace: String,
    /// `Normal` follows the module, `Destroy` removes everything, and `RefreshOnly` updates only the state.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-validations" = [immutable()]))]
    pub mode: PlanMode,
    /// Plans only these addresses and what they depend on.
    #[serde(default)]
    #[schemars(length(max = 256), inner(length(max = 1024)), extend("x-kubernetes-validations" = [immutable()]))]
    pub targets: Vec<String>,
    /// Leaves out these addresses and what depends on them.
    #[serde(default)]
    #[schemars(length(max = 256), inner(length(max = 1024)), extend("x-kubernetes-validations" = [immutable()]))]
    pub excludes: Vec<String>,
    /// Replaces these resource instances although nothing forces it.
    #[serde(default)]
    #[schemars(length(max = 256), inner(length(max = 1024)), extend("x-kubernetes-validations" = [immutable()]))]
    pub replace: Vec<String>,
    /// Whether to read every object from its provider first.
    #[serde(default = "yes")]
    #[schemars(extend("x-kubernetes-validations" = [immutable()]))]
    pub refresh: bool,
    /// Takes the newest module and provider versions that the constraints allow, not those last applied.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-validations" = [immutable()]))]
    pub upgrade: bool,
    /// Lifts the remembered `prevent_destroy` of these resources or modules, whose blocks are gone.
    #[serde(default)]
    #[schemars(length(max = 256), inner(length(max = 1024)), extend("x-kubernetes-validations" = [immutable()]))]
    pub unprotect: Vec<String>,
    /// Plans another revision, for reading only. The Workspace needs `allowPreviews`, and a `git` or `oci` source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<Preview>,
    /// `true` applies the Plan and `false` rejects it. Set once, and only while it is AwaitingApproval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved: Option<bool>,
    /// Who set `approved`. The chart's admission policy makes sure that it is the requesting user.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub approved_by: Option<String>,
    /// Stops the Plan. An apply finishes the calls in flight and saves the state first.
    #[serde(default)]
    pub cancel: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    /// Stands in for the source's `ref`. For Git it may also be a name such as `pull/12/head`.
    #[serde(rename = "ref")]
    #[schemars(length(min = 1, max = 255), extend("x-kubernetes-validations" = [immutable()]))]
    pub reference: String,
}

const APPROVED_IN_TIME: &str = "!has(self.spec.approved) || oldSelf.hasValue() && \
    (has(oldSelf.value().spec.approved) || oldSelf.?status.?phase.orValue('') == 'AwaitingApproval')";

fn yes() -> bool {
    true
}

impl PlanSpec {
    /// A whole, normal plan.
    pub fn of(workspace: impl Into<String>) -> Self {
        Self {
            workspace: workspace.into(),
            mode: PlanMode::Normal,
            targets: Vec::new(),
            excludes: Vec::new(),
            replace: Vec::new(),
            refresh: true,
            upgrade: false,
            unprotect: Vec::new(),
            preview: None,
            approved: None,
            approved_by: None,
            cancel: false,
        }
    }

    /// The spec without the answers that were written to it later.
    pub fn request(&self) -> Self {
        Self { approved: None, approved_by: None, cancel: false, ..self.clone() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PlanMode {
    #[default]
    Normal,
    Destroy,
    RefreshOnly,
}

/// Why the controller makes a Plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Change,
    DriftCheck,
    Deletion,
}

impl Purpose {
    pub fn annotation(self) -> Option<&'static str> {
        match self {
            Self::Change => None,
            Self::DriftCheck => Some("drift-check"),
            Self::Deletion => Some("deletion"),
        }
    }

    pub fn spec(self, workspace: &str) -> PlanSpec {
        let mode = if self == Self::Deletion { PlanMode::Destroy } else { PlanMode::Normal };
        PlanSpec { mode, ..PlanSpec::of(workspace) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Pending,
    Planning,
    AwaitingApproval,
    Applying,
    Applied,
    NoChanges,
    Previewed,
    Rejected,
    Superseded,
    Cancelled,
    Failed,
}

impl Phase {
    /// Whether it has yet to find anything.
    pub fn is_unplanned(self) -> bool {
        matches!(self, Self::Pending | Self::Planning)
    }

    /// Whether what it planned is in place.
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Applied | Self::NoChanges)
    }

    /// Whether the Plan will never change again.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Pending | Self::Planning | Self::AwaitingApproval | Self::Applying)
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Failure {
    Invalid,
    Error,
    Interrupted,
    StateDamaged,
}

/// What was planned, and what became of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
// With no condition, kstatus would take a new Plan as current.
#[schemars(extend("default" = {"phase": "Pending", "conditions": [{"type": "Ready", "status": "Unknown",
    "reason": "Pending", "message": "Waiting for the controller.", "lastTransitionTime": "1970-01-01T00:00:00Z"}]}))]
pub struct PlanStatus {
    /// How far the Plan has come.
    #[serde(default)]
    pub phase: Phase,
    /// `Ready`, and `Reconciling` or `Stalled` while one holds. Their message says what happened.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Why the Plan failed. `Invalid`: the inputs must change. `Error`: planning or applying gave an error, which may
    /// pass. `Interrupted`: the run was cut short. `StateDamaged`: the state must be repaired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// Identifies the saved plan. It is keyed, so it reveals nothing about a secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Identifies every byte of the saved plan, also the files that `digest` leaves out. Keyed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved_digest: Option<String>,
    /// The revision of the source that it was planned from, such as `main@sha1:...`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The changes, counted. A replacement adds and destroys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
    /// Each object that changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<ChangeEntry>,
    /// The plan as `loam plan` prints it, without sensitive values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// Whether `changes` or `diff` was cut. The whole of both is then in `configMaps`.
    #[serde(default)]
    pub truncated: bool,
    /// ConfigMaps whose keys `diff` and `changes`, joined in this order, give the whole text and JSON list. Past 30 MiB
    /// they are gzipped, as `diff.gz` and `changes.gz`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub config_maps: Vec<String>,
    /// The redacted documents that `kubectl loam` reads, by their key in ConfigMaps.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub documents: super::review::Documents,
    /// How far the apply has come. Written at most once a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<super::review::Progress>,
    /// Addresses whose change was in flight when an earlier run died. Only a person can approve such a Plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub in_doubt: Vec<String>,
    /// How much of it undoes what was changed outside loam.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<Drift>,
    /// What the Workspace's `approval.autoWhen` gave, over every change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auto_when: Option<AutoWhen>,
    /// Set on the destroy of a deleted Workspace if its last applied source is not on record, so that the present one
    /// was used. Only a person can approve such a Plan.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_present_source: bool,
    /// The first 100 protected objects that it would destroy. With any, it fails and is only for reading.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked: Vec<Hold>,
    /// The first 100 things that it holds back for a later round.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deferred: Vec<Hold>,
    /// Set if it holds something back, or follows a Plan that did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<Round>,
    /// Identifies the source, variables and settings that it was planned from. Keyed, as `digest` is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs_digest: Option<String>,
    /// What the controller knew when planning started. A change in one of these can bring on a new Plan.
    #[serde(default, skip_serializing_if = "Marks::is_empty")]
    pub marks: Marks,
    /// How many applies of the Workspace had started when it was planned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prior_applies: Option<i64>,
    /// When planning started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When a run claimed it for applying, which happens at most once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apply_started_at: Option<Time>,
    /// When it reached its last phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
    /// The state as this Plan's last run left it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<StateReport>,
    /// How many Secrets the run asks the controller for, since it may not create any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub room: Option<RoomRequest>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Drift {
    /// How many objects that were changed or deleted outside loam are the cause of a change.
    pub count: i64,
    /// The first 20 of those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<String>,
    /// Whether any change has another cause, such as an edit, a data source or `timestamp()`.
    pub other_causes: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AutoWhen {
    /// The expression as it was then.
    pub expression: String,
    /// False also if it could not be evaluated.
    pub holds: bool,
    /// Why it could not be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hold {
    /// A module, a resource or an instance.
    pub address: String,
    /// Why it is not changed.
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Round {
    /// Counts from 1, and starts again with new inputs or a new revision.
    pub number: i64,
    /// Stands for the inputs and for what is held back. The last round has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Whether the Plan failed because applying it would bring the last round no closer.
    pub stuck: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Marks {
    /// Stands for the newest revision that had been seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Stands for the credentials. It is keyed, and no part of the Plan's digests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credentials: Option<String>,
    /// Stands for the state's Secrets as a failure left them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
}

impl Marks {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Summary {
    /// Objects to create.
    pub add: i64,
    /// Objects to update in place.
    pub change: i64,
    /// Objects to destroy.
    pub destroy: i64,
    /// Objects to take into the state.
    pub import: i64,
    /// Objects whose address changes.
    #[serde(rename = "move")]
    pub moved: i64,
    /// Objects to drop from the state and leave standing.
    pub forget: i64,
    /// Modules, resources and objects that are held back for a later round.
    pub deferred: i64,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to add, {} to change, {} to destroy", self.add, self.change, self.destroy)?;
        let rare = [
            (self.import, "to import"),
            (self.moved, "to move"),
            (self.forget, "to forget"),
            (self.deferred, "held back"),
        ];
        rare.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, fate)| write!(f, ", {count} {fate}"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangeEntry {
    /// The resource instance.
    pub address: String,
    /// Its resource type.
    #[serde(rename = "type")]
    pub kind: String,
    /// What happens to it.
    pub action: ChangeAction,
    /// Why, such as the attributes that force a replacement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ChangeAction {
    Create,
    Update,
    Replace,
    Delete,
    Read,
    Import,
    Move,
    Forget,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StateReport {
    /// Empty while there is no state.
    pub lineage: String,
    /// Rises with each write.
    pub serial: i64,
    /// How many managed objects it holds.
    pub resource_count: i64,
    /// The root module's outputs, but never a sensitive one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub outputs: BTreeMap<String, serde_json::Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RoomRequest {
    /// Parts for the state and its journal.
    #[schemars(range(min = 0, max = 2048))]
    pub state: i32,
    /// Parts for the saved plan.
    #[schemars(range(min = 0, max = 2048))]
    pub saved_plan: i32,
    /// Parts for the source that is applied.
    #[schemars(range(min = 0, max = 2048))]
    pub last_applied: i32,
}

impl PlanStatus {
    /// Moves to `phase`, and says why.
    pub fn enter(&mut self, phase: Phase, message: &str, now: Timestamp) {
        let health = match phase {
            Phase::Applied | Phase::NoChanges | Phase::Previewed => Health::Ready,
            Phase::Pending | Phase::Planning | Phase::Applying => Health::Reconciling,
            Phase::AwaitingApproval | Phase::Superseded => Health::Waiting,
            Phase::Rejected | Phase::Cancelled | Phase::Failed => Health::Stalled,
        };
        self.conditions = conditions(&self.conditions, (health, &phase.to_string(), message), None, now);
        self.phase = phase;
        match phase {
            Phase::Planning => self.started_at = Some(Time(now)),
            Phase::Applying => self.apply_started_at = Some(Time(now)),
            _ if phase.is_final() => self.finished_at = Some(Time(now)),
            _ => {}
        }
    }

    pub fn message(&self) -> &str {
        self.conditions.first().map_or("", |ready| &ready.message)
    }

    /// How many things it leaves for a later round.
    pub fn held_back(&self) -> i64 {
        self.summary.map_or(0, |summary| summary.deferred)
    }

    /// How many applies of the Workspace had started once this Plan's own had, if it did.
    pub fn applies(&self) -> Option<i64> {
        Some(self.prior_applies?.saturating_add(self.apply_started_at.is_some().into()))
    }
}

impl Plan {
    pub fn phase(&self) -> Phase {
        self.status.as_ref().map_or(Phase::Pending, |status| status.phase)
    }

    /// Its place among the Plans that the controller made. A one-off has none, whatever its annotations claim.
    pub fn sequence(&self) -> Option<u64> {
        let whole = self.spec.request() == self.stated_purpose().spec(&self.spec.workspace);
        self.annotations().get(names::SEQUENCE)?.parse().ok().filter(|_| whole)
    }

    /// `None` for a one-off.
    pub fn purpose(&self) -> Option<Purpose> {
        self.sequence().map(|_| self.stated_purpose())
    }

    fn stated_purpose(&self) -> Purpose {
        let stated = self.annotations().get(names::PURPOSE).map(String::as_str);
        let known = [Purpose::DriftCheck, Purpose::Deletion].into_iter().find(|it| it.annotation() == stated);
        known.unwrap_or(Purpose::Change)
    }

    pub fn awaits_answer(&self) -> bool {
        self.phase() == Phase::AwaitingApproval && self.spec.approved.is_none() && !self.spec.cancel
    }

    pub fn is_check(&self) -> bool {
        self.purpose() == Some(Purpose::DriftCheck)
    }

    /// Whether it is a drift check with nothing to show, yet or ever. Such a one does not speak for its Workspace.
    pub fn is_quiet_check(&self) -> bool {
        let has_news = |status: &PlanStatus| match status.phase {
            Phase::NoChanges => false,
            _ => status.summary.is_some() || status.failure == Some(Failure::StateDamaged),
        };
        self.is_check() && !self.status.as_ref().is_some_and(has_news)
    }

    pub fn is_preview(&self) -> bool {
        self.spec.preview.is_some()
    }

    /// The keys of the rounds that were applied before it.
    pub fn earlier_rounds(&self) -> impl Iterator<Item = &str> {
        self.annotations().get(names::ROUNDS).into_iter().flat_map(|keys| keys.split_whitespace())
    }

    pub fn retries(&self) -> u32 {
        self.annotations().get(names::RETRIES).and_then(|count| count.parse().ok()).unwrap_or(0)
    }
}
