//! Giving Plans their owner, and deleting those that are no longer needed.

use kube::ResourceExt;

use super::{Action, Turn, status_of};
use crate::api::{Plan, Stage, names};

/// How many finished Plans a Workspace keeps, beside those that its status rests on, and as many previews.
/// Of the checks that found nothing new, it keeps one.
const HISTORY: usize = 5;

impl Turn<'_> {
    pub(super) fn delete_strays(&mut self) {
        let idle = self.strays.iter().filter(|plan| !self.has_live_run(plan));
        let actions: Vec<_> = idle.map(|plan| Action::Delete { plan: plan.name_any() }).collect();
        self.decision.actions.extend(actions);
    }

    /// A Plan has no owner while it applies, so that deleting its Workspace does not take it away from the run.
    pub(super) fn adopt_plans(&mut self) {
        let applying = |plan: &Plan| self.run_of(plan, Stage::Apply).is_some_and(|run| self.is_working(run));
        let loose = self.plans.iter().filter(|plan| {
            !plan.annotations().contains_key(names::WORKSPACE_UID)
                || (plan.owner_references().is_empty() && !applying(plan))
        });
        let actions: Vec<_> = loose.map(|plan| Action::Adopt { plan: plan.name_any() }).collect();
        self.decision.actions.extend(actions);
    }

    pub(super) fn collect_history(&mut self) {
        let last_applied = self.decision.status.as_ref().and_then(|status| status.last_applied_plan.clone());
        let kept = [self.current().map(Plan::name_any), self.last_attempt().map(Plan::name_any), last_applied];
        let mut finished: Vec<_> = self.plans.iter().filter(|plan| plan.phase().is_final()).collect();
        finished.sort_by_key(|plan| &status_of(plan).finished_at);
        let (previews, others): (Vec<_>, Vec<_>) = finished.into_iter().partition(|plan| plan.is_preview());
        let is_routine = |plan: &&Plan| self.is_quiet(plan) || (plan.is_check() && self.is_repeat(plan));
        let (checks, others) = others.into_iter().partition(is_routine);
        let groups = [(previews, HISTORY), (others, HISTORY), (checks, 1)];
        let old = groups.into_iter().flat_map(|(plans, kept)| plans.into_iter().rev().skip(kept));
        let old = old.filter(|plan| !self.has_live_run(plan)).map(Plan::name_any);
        let actions: Vec<_> = old
            .filter(|name| !kept.iter().flatten().any(|kept| kept == name))
            .map(|plan| Action::Delete { plan })
            .collect();
        self.decision.actions.extend(actions);
    }
}
