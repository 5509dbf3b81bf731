//! When the controller closes a Plan, and in which words.

use kube::ResourceExt;

use super::{Action, Progress, Subject, Turn, is_open, previews};
use crate::api::{Failure, Phase, Plan, Stage};

/// How a Plan ends.
struct End {
    phase: Phase,
    failure: Option<Failure>,
    message: String,
}

impl Turn<'_> {
    pub(super) fn close_plans(&mut self, subject: Option<&Subject>) {
        let own = self.plans.iter().map(|plan| self.end_of(plan).or_else(|| self.overtaken(plan, subject?)));
        let deleted = |plan: &Plan| is_open(plan).then(|| end(Phase::Superseded, "Its Workspace was deleted."));
        let ends: Vec<_> = own.chain(self.strays.iter().map(|plan| self.end_of(plan).or(deleted(plan)))).collect();
        for (plan, end) in self.plans.iter_mut().chain(&mut self.strays).zip(ends) {
            let Some(End { phase, failure, message }) = end else { continue };
            let status = plan.status.get_or_insert_default();
            status.enter(phase, &message, self.now);
            status.failure = failure;
            self.decision.actions.push(Action::Close { plan: plan.name_any(), phase, failure, message });
        }
    }

    /// The ends that a person or a dead run brings about.
    fn end_of(&self, plan: &Plan) -> Option<End> {
        if is_open(plan) && plan.spec.cancel {
            return Some(end(Phase::Cancelled, "Cancelled before anything was applied."));
        }
        if is_open(plan) && plan.spec.approved == Some(false) {
            let by = plan.spec.approved_by.as_ref().map_or(String::new(), |name| format!(" by {name}"));
            return Some(end(Phase::Rejected, &format!("Rejected{by}.")));
        }
        let stage = match plan.phase() {
            Phase::Planning => Stage::Plan,
            Phase::AwaitingApproval | Phase::Applying => Stage::Apply,
            _ => return None,
        };
        let cause = match self.run_of(plan, stage).map(|run| &run.progress) {
            Some(Progress::Alive { .. }) => return None,
            Some(Progress::Ended { cause }) => cause,
            _ if plan.phase() == Phase::AwaitingApproval => return None,
            _ => "it is gone",
        };
        let message = format!("The {stage} run ended without a report: {cause}.");
        if plan.spec.cancel {
            return Some(end(Phase::Cancelled, &message));
        }
        Some(End { phase: Phase::Failed, failure: Some(Failure::Interrupted), message })
    }

    /// The ends that the Workspace brings about.
    fn overtaken(&self, plan: &Plan, subject: &Subject) -> Option<End> {
        if plan.is_preview() {
            let why = previews::refusal(&subject.workspace).filter(|_| is_open(plan))?;
            return Some(End { failure: Some(Failure::Invalid), ..end(Phase::Failed, why) });
        }
        if let Some(why) = self.needless(plan).or_else(|| self.displaced(plan, subject).map(String::from)) {
            return Some(end(Phase::Superseded, &why));
        }
        let why = match plan.phase() {
            _ if is_open(plan) && subject.is_at_odds_with(plan) => Some(match subject.remains {
                Some(_) => "Its Workspace is being deleted.",
                None => "Its Workspace is not being deleted.",
            }),
            Phase::AwaitingApproval if plan.sequence().is_some() => {
                self.voided(plan, subject).or_else(|| self.replaced(plan))
            }
            Phase::Planning | Phase::AwaitingApproval => self.outdated(plan, subject),
            _ => None,
        };
        Some(end(Phase::Superseded, why?))
    }
}

fn end(phase: Phase, message: &str) -> End {
    End { phase, failure: None, message: message.into() }
}
