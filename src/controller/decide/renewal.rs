//! When a Plan no longer holds, and when the next one is due.

use std::collections::BTreeSet;
use std::time::Duration;

use kube::ResourceExt;

use super::{Action, Subject, Turn, status_of};
use crate::api::{Failure, Marks, Phase, Plan, Reason, Workspace};

pub(super) const NEW_REVISION: &str = "The source has a new revision.";

impl Turn<'_> {
    /// Why what the Plan found no longer holds. One that never started is made from whatever holds when it does.
    pub(super) fn outdated(&self, plan: &Plan, subject: &Subject) -> Option<&'static str> {
        status_of(plan).inputs_digest.as_ref()?;
        self.voided(plan, subject)
            .or(has_moved(self.last_word_on(plan), subject).then_some(NEW_REVISION))
            .or(self.is_disproved(plan).then_some("A drift check has found no changes."))
    }

    /// Why planning again could not give the same digest.
    pub(super) fn voided(&self, plan: &Plan, subject: &Subject) -> Option<&'static str> {
        let status = status_of(plan);
        let planned_from = status.inputs_digest.as_ref()?;
        if subject.inputs.as_ref().ok() != Some(planned_from) {
            return Some("The Workspace, or something that it refers to, has changed.");
        }
        (status.applies() < Some(self.applies(subject))).then_some("Another Plan was applied first.")
    }

    /// If a Plan should be made now, how many in a row have failed before it.
    pub(super) fn new_plan_due(&mut self, subject: &Subject) -> Option<u32> {
        let Some(current) = self.current().cloned() else { return Some(0) };
        if !current.phase().is_final() {
            return (current.phase() == Phase::AwaitingApproval && self.is_in_question(&current, subject)).then_some(0);
        }
        let was = subject.workspace.status.as_ref().and_then(|status| status.ready());
        let state_is_back = was.is_some_and(|ready| Reason::StateMissing.is_of(ready));
        let is_past = current.phase() == Phase::Superseded || subject.is_at_odds_with(&current);
        if is_past || self.outdated(&current, subject).is_some() || state_is_back {
            return Some(0);
        }
        let status = status_of(&current);
        if status.phase == Phase::Applied && status.held_back() > 0 {
            return Some(0);
        }
        status.failure?;
        let differ = |then: &Option<String>, now: &Option<String>| then.is_some() && now.is_some() && then != now;
        if differ(&status.marks.credentials, &subject.credentials) || differ(&status.marks.state, &subject.state_mark) {
            return Some(0);
        }
        if status.marks.state.is_none() && subject.state_mark.is_some() {
            let marks = Marks { state: subject.state_mark.clone(), ..status.marks.clone() };
            self.act(Action::Mark { plan: current.name_any(), marks });
        }
        let waited = self.now.duration_since(status.finished_at.as_ref()?.0);
        let left = retry_delay(&current)?.saturating_sub(waited.try_into().unwrap_or_default());
        if left.is_zero() {
            return Some(current.retries().saturating_add(1));
        }
        self.decision.recheck = Some(left);
        None
    }

    /// What the next Plan is told of the rounds before it, so that it can see when they go in a circle.
    pub(super) fn earlier_rounds(&self, subject: &Subject) -> Vec<String> {
        let Some(current) = self.current().filter(|plan| self.outdated(plan, subject).is_none()) else {
            return Vec::new();
        };
        let earlier = current.earlier_rounds().map(String::from);
        match (current.phase(), status_of(current).round.as_ref().and_then(|round| round.key.clone())) {
            (Phase::Applied, Some(key)) => earlier.chain([key]).collect(),
            (Phase::Applied | Phase::NoChanges, _) => Vec::new(),
            _ => earlier.collect(),
        }
    }
}

/// Each sighting brings on one Plan at most, even if that then fetches something else.
fn has_moved(plan: &Plan, subject: &Subject) -> bool {
    let (status, Some(latest)) = (status_of(plan), subject.latest()) else { return false };
    if status.marks.source.as_ref() == Some(&latest.id) {
        return false;
    }
    // A run is handed its artifact, which can change under the same revision. Other sources it fetches as they are.
    if subject.workspace.spec.source.flux.is_some() {
        return true;
    }
    match &status.revision {
        Some(revision) => *revision != latest.revision && status.phase != Phase::Planning,
        None => status.failure == Some(Failure::Error),
    }
}

/// What the newest Plan that got as far as that has fetched.
pub(super) fn last_revision<'a>(workspace: &'a Workspace, plans: &'a [Plan]) -> Option<&'a str> {
    let fetched = plans.iter().filter(|plan| !plan.is_preview() && status_of(plan).revision.is_some());
    match fetched.max_by_key(|plan| (&status_of(plan).started_at, plan.sequence())) {
        Some(plan) => status_of(plan).revision.as_deref(),
        None => workspace.status.as_ref()?.last_attempted_revision.as_deref(),
    }
}

/// What the newest Plan may have fetched. A status keeps whole seconds, so it can be any of several.
pub fn recent_revisions<'a>(workspace: &'a Workspace, plans: &'a [Plan]) -> BTreeSet<&'a str> {
    let fetched = || plans.iter().filter(|plan| !plan.is_preview()).map(status_of).filter(|it| it.revision.is_some());
    let newest = fetched().map(|status| &status.started_at).max();
    let tied = fetched().filter(|status| Some(&status.started_at) == newest);
    tied.filter_map(|status| status.revision.as_deref()).chain(last_revision(workspace, plans)).collect()
}

/// Whether the current Plan failed for damage, or as one does whose module's state has yet to be brought in.
pub fn may_be_the_states_fault(plans: &[Plan]) -> bool {
    let own = plans.iter().filter(|plan| plan.sequence().is_some() && !plan.is_quiet_check());
    let current = own.max_by_key(|plan| plan.sequence());
    current.is_some_and(|plan| matches!(status_of(plan).failure, Some(Failure::StateDamaged | Failure::Invalid)))
}

/// How long after a failed Plan the next is made from the same inputs.
pub(super) fn retry_delay(plan: &Plan) -> Option<Duration> {
    let (first, longest) = match status_of(plan).failure? {
        Failure::Invalid => return None,
        Failure::Error | Failure::StateDamaged => (Duration::from_secs(30), Duration::from_hours(1)),
        Failure::Interrupted => (Duration::from_secs(5), Duration::from_mins(10)),
    };
    Some(first.saturating_mul(2u32.saturating_pow(plan.retries())).min(longest))
}
