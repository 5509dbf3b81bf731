//! From what was observed to what is done next. Nothing here does I/O or reads a clock.

mod advance;
mod approval;
mod deletion;
mod drift;
mod ending;
mod facts;
mod previews;
mod renewal;
mod runs;
mod standing;
mod status;
#[cfg(test)]
mod tests;
mod upkeep;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

pub use self::facts::{
    Action, Decision, Latest, Observed, Obstacle, Progress, Published, Remains, Run, RunRecord, Subject, Use,
};
pub use self::renewal::{may_be_the_states_fault, recent_revisions};
pub use self::runs::is_a_runs;
pub use self::status::locked_by;
use crate::api::{DriftPolicy, Phase, Plan, PlanStatus, names};

pub fn decide(observed: &Observed) -> Decision {
    let mut plans = observed.plans.clone();
    plans.sort_by_cached_key(|plan| (plan.creation_timestamp(), plan.sequence(), plan.name_any()));
    let uid = observed.subject.as_ref().and_then(|subject| subject.workspace.uid());
    let is_stray =
        |plan: &Plan| plan.annotations().get(names::WORKSPACE_UID).is_some_and(|of| Some(of) != uid.as_ref());
    let (strays, plans) = plans.into_iter().partition(is_stray);
    let ignores_drift =
        observed.subject.as_ref().is_some_and(|it| it.workspace.spec.drift_policy == DriftPolicy::Ignore);
    let mut turn =
        Turn { runs: &observed.runs, now: observed.now, plans, strays, ignores_drift, decision: Decision::default() };

    turn.close_plans(observed.subject.as_ref());
    turn.tend_runs();
    turn.free_lock(observed.subject.as_ref());
    turn.delete_strays();
    match &observed.subject {
        Some(subject) if let Some(why) = turn.why_let_go(subject) => turn.act(Action::LetGo { why }),
        Some(subject) => {
            turn.adopt_plans();
            let next = turn.advance(subject);
            turn.decision.status = Some(turn.status(subject, &next));
            turn.collect_history();
        }
        None => turn.note_pending(|plan| format!("Waiting for a Workspace named {:?}.", plan.spec.workspace)),
    }
    turn.decision
}

/// One decision in the making. Its Plans are as they will be once the actions so far are done.
struct Turn<'a> {
    runs: &'a [Run],
    now: Timestamp,
    /// Oldest first.
    plans: Vec<Plan>,
    /// The Plans of a Workspace that is gone, which may have had the same name.
    strays: Vec<Plan>,
    ignores_drift: bool,
    decision: Decision,
}

impl Turn<'_> {
    fn act(&mut self, action: Action) {
        self.decision.actions.push(action);
    }

    /// How many applies of the Workspace have started.
    fn applies(&self, subject: &Subject) -> i64 {
        self.real_plans().filter_map(|plan| status_of(plan).applies()).fold(subject.known_applies(), i64::max)
    }

    /// The Plan whose apply started last, however that ended.
    fn last_attempt(&self) -> Option<&Plan> {
        let claimed = self.real_plans().filter(|plan| status_of(plan).apply_started_at.is_some());
        claimed.max_by_key(|plan| status_of(plan).applies())
    }
}

/// Whether the Plan can still be called off, since no run has claimed it.
fn is_open(plan: &Plan) -> bool {
    matches!(plan.phase(), Phase::Pending | Phase::Planning | Phase::AwaitingApproval)
}

fn status_of(plan: &Plan) -> &PlanStatus {
    static UNSET: std::sync::LazyLock<PlanStatus> = std::sync::LazyLock::new(PlanStatus::default);
    plan.status.as_ref().unwrap_or(&UNSET)
}
