//! Looking after the runs that there are, and the lock that a dead one leaves.

use super::{Action, Progress, Run, Subject, Turn, status_of};
use crate::api::{Phase, Plan, Stage};
use crate::cluster::Holder;
use crate::controller::slots::{Load, Work};

impl Turn<'_> {
    pub(super) fn run_of(&self, plan: &Plan, stage: Stage) -> Option<&Run> {
        self.runs.iter().find(|run| run.record.stage == stage && run.record.is_for(plan))
    }

    fn plan_of(&self, run: &Run) -> Option<&Plan> {
        self.plans.iter().chain(&self.strays).find(|plan| run.record.is_for(plan))
    }

    /// Whether the run is alive with work left. One that has reported is done, though its Pod may linger.
    pub(super) fn is_working(&self, run: &Run) -> bool {
        let phase = self.plan_of(run).map(Plan::phase);
        run.is_alive()
            && match run.record.stage {
                Stage::Plan => phase == Some(Phase::Planning),
                Stage::Apply => !phase.is_some_and(Phase::is_final),
            }
    }

    pub(super) fn working(&self) -> Option<&Run> {
        self.runs.iter().filter(|run| self.is_working(run)).max_by_key(|run| run.record.stage)
    }

    pub(super) fn tend_runs(&mut self) {
        for run in self.runs {
            let plan = self.plan_of(run);
            let room = plan.and_then(|plan| status_of(plan).room).filter(|room| *room != run.record.room);
            let abandoned = plan.is_none_or(|plan| {
                matches!(plan.phase(), Phase::Superseded | Phase::Cancelled)
                    && status_of(plan).apply_started_at.is_none()
            });
            let name = run.name.clone();
            match (&run.progress, room) {
                (Progress::Unstarted | Progress::Ended { .. }, _) => self.act(Action::Release { run: name }),
                (_, Some(room)) if self.is_working(run) => self.act(Action::Widen { run: name, room }),
                _ if abandoned && !self.is_working(run) => self.act(Action::Stop { run: name }),
                _ => {}
            }
        }
        self.decision.busy = self.working().map(|run| Load {
            work: work(run.record.stage, self.plan_of(run)),
            stuck: matches!(run.progress, Progress::Alive { delay: Some(_) }),
        });
    }

    /// Without a Workspace no lock is observed, so that of each run that has ended is looked at.
    pub(super) fn free_lock(&mut self, subject: Option<&Subject>) {
        if self.runs.iter().any(|run| run.is_alive()) {
            return;
        }
        let state = match subject {
            Some(Subject { workspace, lock, .. }) => (lock.as_ref().is_some_and(is_a_runs))
                .then(|| (workspace.spec.terraform_workspace.clone(), workspace.secret_suffix())),
            None => {
                self.runs.first().map(|run| (run.record.terraform_workspace.clone(), run.record.secret_suffix.clone()))
            }
        };
        if let Some((terraform_workspace, secret_suffix)) = state {
            self.act(Action::FreeLock { terraform_workspace, secret_suffix });
        }
    }

    pub(super) fn has_live_run(&self, plan: &Plan) -> bool {
        self.runs.iter().any(|run| run.record.is_for(plan) && run.is_alive())
    }
}

pub(super) fn work(stage: Stage, plan: Option<&Plan>) -> Work {
    match stage {
        Stage::Apply => Work::Apply,
        Stage::Plan if plan.is_some_and(Plan::is_check) => Work::Check,
        Stage::Plan => Work::Plan,
    }
}

/// Whether a run holds the lock, as opposed to a person's command.
pub fn is_a_runs(holder: &Holder) -> bool {
    holder.is_loam && holder.info.info.contains(", run ")
}
