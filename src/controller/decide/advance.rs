//! Which Plan is made, approved or started next, or what holds it up.

use std::time::Duration;

use kube::ResourceExt;

use super::approval::is_approved_by_digest;
use super::runs::work;
use super::{Action, Obstacle, Subject, Turn, locked_by, status_of};
use crate::api::{Health, Marks, Phase, Plan, Purpose, Reason, Stage};
use crate::controller::slots::Load;

/// Only Leases with the stock labels are watched, and another tool's may lack them.
const LOOK_AT_LOCK: Duration = Duration::from_secs(5);
/// A dependency of another shard is not watched.
const LOOK_AT_DEPENDENCY: Duration = Duration::from_secs(30);

/// What a turn sets going, or why it cannot.
pub(super) enum Next {
    Nothing,
    NewPlan,
    Starting(String, Stage),
    Held(Health, Reason, String),
}

impl Turn<'_> {
    /// Makes, approves or starts a Plan. A Workspace has one run at a time.
    pub(super) fn advance(&mut self, subject: &Subject) -> Next {
        if let Err(obstacle) = &subject.inputs {
            self.note_pending(|_| obstacle.message.clone());
            self.held_by(obstacle);
            return Next::Nothing;
        }
        let by_digest = self.real_plans().find(|plan| is_approved_by_digest(plan, subject)).map(Plan::name_any);
        if let Some(plan) = by_digest {
            self.act(Action::Approve { plan });
            return Next::Nothing;
        }
        let suspended = subject.workspace.is_suspended();
        if !suspended && self.working().is_none_or(|run| run.record.stage == Stage::Plan) {
            if let Some(retries) = self.new_plan_due(subject) {
                if let Some(obstacle) = subject.awaited.as_ref().or(subject.obstacle_to(Stage::Plan)) {
                    // A one-off may still go ahead.
                    return match self.start(subject) {
                        Next::Starting(plan, stage) => Next::Starting(plan, stage),
                        _ => self.held_by(obstacle),
                    };
                }
                self.create(subject.purpose(), retries, subject);
                return Next::NewPlan;
            }
            if let Some(plan) = self.current().filter(|plan| self.approves_itself(plan, subject)).map(Plan::name_any) {
                self.act(Action::Approve { plan: plan.clone() });
                return Next::Starting(plan, Stage::Apply);
            }
        }
        self.start(subject)
    }

    pub(super) fn create(&mut self, purpose: Purpose, retries: u32, subject: &Subject) {
        let sequence = self.plans.iter().filter_map(Plan::sequence).max().unwrap_or(0).saturating_add(1);
        self.act(Action::Create { purpose, sequence, retries, rounds: self.earlier_rounds(subject) });
    }

    fn start(&mut self, subject: &Subject) -> Next {
        if self.decision.busy.is_some() {
            return Next::Nothing;
        }
        let suspended = subject.workspace.is_suspended();
        let next = |only_one_offs: bool| {
            let allowed = || {
                self.real_plans().filter(|plan| !self.is_quiet(plan) && (!only_one_offs || plan.sequence().is_none()))
            };
            let approved = allowed()
                .filter(|plan| plan.phase() == Phase::AwaitingApproval && plan.spec.approved == Some(true))
                .find(|plan| !self.is_in_question(plan, subject));
            let pending =
                || allowed().find(|plan| plan.phase() == Phase::Pending).map(|plan| (plan.name_any(), Stage::Plan));
            approved.map(|plan| (plan.name_any(), Stage::Apply)).or_else(pending)
        };
        let Some((plan, stage)) = next(suspended || subject.awaited.is_some()) else {
            let awaited = subject.awaited.as_ref().filter(|_| next(suspended).is_some());
            if !self.start_preview(subject) {
                self.tend_checks(subject);
            }
            return awaited.map_or(Next::Nothing, |obstacle| self.held_by(obstacle));
        };
        self.launch(plan, stage, subject)
    }

    pub(super) fn launch(&mut self, plan: String, stage: Stage, subject: &Subject) -> Next {
        if self.would_share_folder(&plan) {
            return Next::Nothing;
        }
        if let Some(obstacle) = subject.obstacle_to(stage) {
            self.note_pending(|_| obstacle.message.clone());
            return self.held_by(obstacle);
        }
        let (reason, message) = match subject.lock.as_ref().filter(|holder| !holder.is_loam) {
            Some(holder) => {
                self.decision.recheck = Some(LOOK_AT_LOCK);
                (Reason::StateLocked, locked_by(holder))
            }
            None if !subject.may_start => (Reason::Queued, "Waiting for runs of other Workspaces to end.".into()),
            None => {
                let source = subject.latest().map(|latest| latest.id.clone());
                let marks = Marks { source, credentials: subject.credentials.clone(), state: None };
                self.act(Action::Launch { plan: plan.clone(), stage, prior_applies: self.applies(subject), marks });
                let work = work(stage, self.plans.iter().find(|each| each.name_any() == plan));
                self.decision.busy = Some(Load { work, stuck: false });
                return Next::Starting(plan, stage);
            }
        };
        self.note_pending(|_| message.clone());
        Next::Held(Health::Reconciling, reason, message)
    }

    fn held_by(&mut self, obstacle: &Obstacle) -> Next {
        self.decision.recheck = match obstacle.reason {
            Reason::DependencyNotReady | Reason::DependencyCycle | Reason::DependentsRemain => Some(LOOK_AT_DEPENDENCY),
            Reason::StateLocked => Some(LOOK_AT_LOCK),
            _ => self.decision.recheck,
        };
        Next::Held(obstacle.health(), obstacle.reason, obstacle.message.clone())
    }

    pub(super) fn note_pending(&mut self, message: impl Fn(&Plan) -> String) {
        for plan in self.plans.iter().filter(|plan| plan.phase() == Phase::Pending) {
            let message = message(plan);
            if status_of(plan).message() != message {
                self.decision.actions.push(Action::Note { plan: plan.name_any(), message });
            }
        }
    }
}
