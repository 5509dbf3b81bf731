//! A new revision or a drift check that changes nothing in the open Plan leaves it open.
//!
//! It is planned as any other. If that gives the same digest, the new Plan is superseded, as a repeat.

use kube::ResourceExt;

use super::renewal::NEW_REVISION;
use super::{Subject, Turn, status_of};
use crate::api::{Phase, Plan};

impl Turn<'_> {
    /// The newest Plan that the controller made, but for repeats and quiet checks.
    pub(super) fn current(&self) -> Option<&Plan> {
        self.telling().max_by_key(|plan| plan.sequence())
    }

    fn telling(&self) -> impl Iterator<Item = &Plan> {
        self.plans.iter().filter(|plan| plan.sequence().is_some() && !self.is_quiet(plan) && !self.is_repeat(plan))
    }

    pub(super) fn is_repeat(&self, plan: &Plan) -> bool {
        plan.phase() == Phase::Superseded
            && self.plans.iter().any(|first| first.phase() != Phase::Superseded && repeats(plan, first))
    }

    /// Why a Plan that has just been made is not needed.
    pub(super) fn needless(&self, plan: &Plan) -> Option<String> {
        let before = self.telling().filter(|it| it.sequence() < plan.sequence()).max_by_key(|it| it.sequence());
        let first = before.filter(|first| plan.phase() == Phase::AwaitingApproval && repeats(plan, first))?;
        let fate = match first.phase() {
            Phase::AwaitingApproval => "stays open",
            Phase::Rejected | Phase::Cancelled if plan.is_check() => "was turned down",
            _ => return None,
        };
        Some(format!("Plan {} has the same digest, and {fate}.", first.name_any()))
    }

    /// For a Plan of the controller's that awaits approval: why a later one has given another result, if one has.
    pub(super) fn replaced(&self, plan: &Plan) -> Option<&'static str> {
        let newest = self.current().filter(|newest| {
            newest.sequence() != plan.sequence() && !newest.phase().is_unplanned() && !repeats(newest, plan)
        })?;
        let has_moved = status_of(newest).revision != status_of(plan).revision;
        Some(if has_moved { NEW_REVISION } else { "Planning again gave another result." })
    }

    /// Whether it must be planned again before it is applied, as for a new revision.
    pub(super) fn is_in_question(&self, plan: &Plan, subject: &Subject) -> bool {
        plan.sequence().is_some()
            && (self.current().and_then(Plan::sequence) != plan.sequence()
                || self.outdated(plan, subject).is_some()
                || self.lacks_verdict(plan, subject))
    }

    /// The Plan that tells up to which revision this one holds. Once it is applied, only its own revision counts.
    pub(super) fn last_word_on<'a>(&'a self, plan: &'a Plan) -> &'a Plan {
        let later = self.plans.iter().filter(|later| later.phase() == Phase::Superseded && repeats(later, plan));
        later.max_by_key(|later| later.sequence()).filter(|_| plan.phase() != Phase::Applied).unwrap_or(plan)
    }
}

/// A Plan that someone has answered is never a repeat.
fn repeats(later: &Plan, first: &Plan) -> bool {
    status_of(first).digest.is_some()
        && status_of(first).digest == status_of(later).digest
        && later.spec.approved.is_none()
        && !later.spec.cancel
        && first.sequence().is_some_and(|first| Some(first) < later.sequence())
}
