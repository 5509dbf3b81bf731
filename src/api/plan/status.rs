//! What the controller and a run report of a Plan.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::condition::{Health, conditions};
use crate::api::review::{Documents, Progress};
use crate::api::schema::any_object;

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
    pub documents: Documents,
    /// How far the apply has come. Written at most once a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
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
