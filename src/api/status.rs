//! What the controller says of a Workspace.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::condition::{condition, conditions};
use super::schema::any_object;
use super::{Health, Reason};

const SOURCE_READY: &str = "SourceReady";
const DRIFTED: &str = "Drifted";

/// What the controller last saw.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("default" = {"observedGeneration": -1}))]
pub struct WorkspaceStatus {
    /// The generation that this status describes. It starts at -1, so that a new Workspace is not taken as ready.
    #[serde(default)]
    pub observed_generation: i64,
    /// `Ready`, and `Reconciling` or `Stalled` while one holds. `Drifted` tells of changes made outside loam, and
    /// `SourceReady` of a source that can move.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The newest Plan that the controller made, but for drift checks that found nothing new.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_plan: Option<String>,
    /// The last Plan that was applied in full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_applied_plan: Option<String>,
    /// The revision of the source that was last planned, such as `main@sha1:...`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_attempted_revision: Option<String>,
    /// The last revision that was applied in full, or found to need no change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_applied_revision: Option<String>,
    /// The root module's outputs, but never a sensitive one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub outputs: BTreeMap<String, serde_json::Value>,
    /// How many managed objects the state holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_count: Option<i64>,
    /// How many things the last applied round held back. Unset after the last round.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deferred: Option<i64>,
    /// The lineage of the state. While it holds resources, no other is accepted in its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_lineage: Option<String>,
    /// How many applies have started. Each makes every earlier Plan stale.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apply_attempts: Option<i64>,
    /// The value of the `requestedAt` annotation that was last acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled_reconcile_at: Option<String>,
    /// When the last drift check started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_drift_check_at: Option<Time>,
    /// What was last in place. A Plan that has changes although it is made from just that has found drift.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
    /// The Secret that holds the outputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outputs_secret: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Baseline {
    /// Stands for the inputs, the revision and the number of applies.
    pub digest: String,
    /// Whether a Plan has found no changes since the last apply, which shows that the module converges.
    pub confirmed: bool,
    /// How many applies in a row have corrected drift, with no check between them that found none.
    pub corrections: i32,
}

impl Default for WorkspaceStatus {
    fn default() -> Self {
        Self {
            observed_generation: -1,
            conditions: Vec::new(),
            current_plan: None,
            last_applied_plan: None,
            last_attempted_revision: None,
            last_applied_revision: None,
            outputs: BTreeMap::new(),
            resource_count: None,
            deferred: None,
            state_lineage: None,
            apply_attempts: None,
            last_handled_reconcile_at: None,
            last_drift_check_at: None,
            baseline: None,
            outputs_secret: None,
        }
    }
}

impl WorkspaceStatus {
    /// Sets the conditions, as of `generation`.
    pub fn say(&mut self, (health, reason, message): (Health, Reason, &str), generation: Option<i64>, now: Timestamp) {
        self.conditions = conditions(&self.conditions, (health, &reason.to_string(), message), generation, now);
        self.observed_generation = generation.unwrap_or(0);
    }

    /// Sets `SourceReady`, or removes it.
    pub fn say_of_source(&mut self, news: Option<(Reason, String)>, now: Timestamp) {
        let holds = news.as_ref().is_some_and(|(reason, _)| *reason == Reason::RevisionFound);
        self.set((SOURCE_READY, Some(holds)), news, now);
    }

    /// Sets `Drifted`, or removes it.
    pub fn say_of_drift(&mut self, news: Option<(Reason, String)>, now: Timestamp) {
        let known = news.as_ref().map(|(reason, _)| *reason).filter(|reason| *reason != Reason::CheckFailed);
        self.set((DRIFTED, known.map(|reason| reason != Reason::NoDrift)), news, now);
    }

    /// In place, since another order would be another status.
    fn set(&mut self, state: (&str, Option<bool>), news: Option<(Reason, String)>, now: Timestamp) {
        let Some((reason, message)) = news else { return self.conditions.retain(|old| old.type_ != state.0) };
        let new =
            condition(&self.conditions, state, (&reason.to_string(), &message), Some(self.observed_generation), now);
        match self.conditions.iter_mut().find(|old| old.type_ == state.0) {
            Some(old) => *old = new,
            None => self.conditions.push(new),
        }
    }

    /// The lineage that the state must have, because it held resources when it was last seen.
    pub fn required_lineage(&self) -> Option<&str> {
        self.state_lineage.as_deref().filter(|_| self.resource_count > Some(0))
    }

    pub fn ready(&self) -> Option<&Condition> {
        self.condition("Ready")
    }

    pub fn source_ready(&self) -> Option<&Condition> {
        self.condition(SOURCE_READY)
    }

    pub fn drifted(&self) -> Option<&Condition> {
        self.condition(DRIFTED)
    }

    pub fn holds(&self, kind: &str) -> bool {
        self.holding(kind).is_some()
    }

    /// The condition, if it is true.
    pub fn holding(&self, kind: &str) -> Option<&Condition> {
        self.condition(kind).filter(|condition| condition.status == "True")
    }

    fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == kind)
    }
}
