//! Status conditions, as kstatus reads them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

const MAX_MESSAGE_BYTES: usize = 4096;

/// Why a Workspace is ready or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    UpToDate,
    Planning,
    AwaitingApproval,
    Applying,
    /// Waiting for `--max-runs` to allow a run.
    Queued,
    DependencyNotReady,
    DependencyCycle,
    /// It is being deleted, and others that depend on it go first.
    DependentsRemain,
    StateLocked,
    PlanFailed,
    ApplyFailed,
    /// Another round would bring the last no closer.
    NoProgress,
    Rejected,
    Cancelled,
    Suspended,
    /// A Secret, ConfigMap or key that the Workspace names is not there.
    InputMissing,
    InvalidSpec,
    /// A Flux source is missing, is not ready or has no artifact.
    SourceNotReady,
    /// Only of `SourceReady`: the look for a new revision fails.
    LookFailed,
    /// Only of `SourceReady`.
    RevisionFound,
    /// Only of `Drifted`.
    NoDrift,
    /// Only of `Drifted`: the spec has been applied, and only drift is left.
    DriftFound,
    /// Only of `Drifted`: there is drift, and a change of the Workspace to apply too.
    DriftAndChange,
    /// Only of `Drifted`.
    CheckFailed,
    /// The Secret for the outputs cannot be written.
    OutputsFailed,
    StateMissing,
    StateDamaged,
    /// Another Workspace uses the same state.
    StateConflict,
    /// The API server refused or failed a request of the controller.
    ReconcileFailed,
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}

impl Reason {
    pub fn is_of(self, condition: &Condition) -> bool {
        condition.reason == self.to_string()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Ready,
    /// On its way with no help.
    Reconciling,
    /// Nothing is wrong, and nothing happens until a person acts.
    Waiting,
    /// Something is wrong that a person should look at.
    Stalled,
}

/// `Ready`, and `Reconciling` or `Stalled` while one holds. Others are kept, after these.
pub fn conditions(
    previous: &[Condition],
    (health, reason, message): (Health, &str, &str),
    generation: Option<i64>,
    now: Timestamp,
) -> Vec<Condition> {
    let condition = |kind, holds| condition(previous, (kind, Some(holds)), (reason, message), generation, now);
    let abnormal = match health {
        Health::Reconciling => Some(condition("Reconciling", true)),
        Health::Stalled => Some(condition("Stalled", true)),
        Health::Ready | Health::Waiting => None,
    };
    let others = previous.iter().filter(|old| !matches!(old.type_.as_str(), "Ready" | "Reconciling" | "Stalled"));
    [condition("Ready", health == Health::Ready)].into_iter().chain(abnormal).chain(others.cloned()).collect()
}

/// One that did not flip keeps its time.
pub fn condition(
    previous: &[Condition],
    (kind, holds): (&str, Option<bool>),
    (reason, message): (&str, &str),
    generation: Option<i64>,
    now: Timestamp,
) -> Condition {
    let status = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
    let unchanged = previous.iter().find(|old| old.type_ == kind && old.status == status);
    Condition {
        type_: kind.into(),
        status: status.into(),
        reason: reason.into(),
        message: shorten(message, MAX_MESSAGE_BYTES),
        observed_generation: generation,
        last_transition_time: unchanged.map_or(Time(now), |old| old.last_transition_time.clone()),
    }
}

/// `text`, or as much of it as fits in `limit` bytes with an ellipsis.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()))])
}
