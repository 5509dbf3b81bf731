//! From what was observed to what is done next. Nothing here does I/O or reads a clock.

mod approval;
mod deletion;
mod drift;
mod facts;
mod previews;
mod renewal;
mod standing;
mod status;
#[cfg(test)]
mod tests;

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use self::approval::is_approved_by_digest;
pub use self::facts::{
    Action, Decision, Latest, Observed, Obstacle, Progress, Published, Remains, Run, RunRecord, Subject, Use,
};
use self::renewal::{last_revision, retry_delay};
pub use self::renewal::{may_be_the_states_fault, recent_revisions};
pub use self::status::locked_by;
use super::slots::{Load, Work};
use crate::api::{DriftPolicy, Failure, Health, Marks, Phase, Plan, PlanStatus, Purpose, Reason, Stage, names};
use crate::cluster::Holder;

/// How many finished Plans a Workspace keeps, beside those that its status rests on, and as many previews.
/// Of the checks that found nothing new, it keeps one.
const HISTORY: usize = 5;
/// Only Leases with the stock labels are watched, and another tool's may lack them.
const LOOK_AT_LOCK: Duration = Duration::from_secs(5);
/// A dependency of another shard is not watched.
const LOOK_AT_DEPENDENCY: Duration = Duration::from_secs(30);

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

/// What a turn sets going, or why it cannot.
enum Next {
    Nothing,
    NewPlan,
    Starting(String, Stage),
    Held(Health, Reason, String),
}

/// How a Plan ends.
struct End {
    phase: Phase,
    failure: Option<Failure>,
    message: String,
}

impl Turn<'_> {
    fn act(&mut self, action: Action) {
        self.decision.actions.push(action);
    }

    fn run_of(&self, plan: &Plan, stage: Stage) -> Option<&Run> {
        self.runs.iter().find(|run| run.record.stage == stage && run.record.is_for(plan))
    }

    fn plan_of(&self, run: &Run) -> Option<&Plan> {
        self.plans.iter().chain(&self.strays).find(|plan| run.record.is_for(plan))
    }

    fn applies(&self, subject: &Subject) -> i64 {
        self.real_plans().filter_map(|plan| status_of(plan).applies()).fold(subject.known_applies(), i64::max)
    }

    /// Whether the run is alive with work left. One that has reported is done, though its Pod may linger.
    fn is_working(&self, run: &Run) -> bool {
        let phase = self.plan_of(run).map(Plan::phase);
        matches!(run.progress, Progress::Alive { .. })
            && match run.record.stage {
                Stage::Plan => phase == Some(Phase::Planning),
                Stage::Apply => !phase.is_some_and(Phase::is_final),
            }
    }

    fn working(&self) -> Option<&Run> {
        self.runs.iter().filter(|run| self.is_working(run)).max_by_key(|run| run.record.stage)
    }

    fn close_plans(&mut self, subject: Option<&Subject>) {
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

    fn tend_runs(&mut self) {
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
    fn free_lock(&mut self, subject: Option<&Subject>) {
        if self.runs.iter().any(|run| matches!(run.progress, Progress::Alive { .. })) {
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

    fn has_live_run(&self, plan: &Plan) -> bool {
        self.runs.iter().any(|run| run.record.is_for(plan) && matches!(run.progress, Progress::Alive { .. }))
    }

    fn delete_strays(&mut self) {
        let idle = self.strays.iter().filter(|plan| !self.has_live_run(plan));
        let actions: Vec<_> = idle.map(|plan| Action::Delete { plan: plan.name_any() }).collect();
        self.decision.actions.extend(actions);
    }

    /// A Plan has no owner while it applies, so that deleting its Workspace does not take it away from the run.
    fn adopt_plans(&mut self) {
        let applying = |plan: &Plan| self.run_of(plan, Stage::Apply).is_some_and(|run| self.is_working(run));
        let loose = self.plans.iter().filter(|plan| {
            !plan.annotations().contains_key(names::WORKSPACE_UID)
                || (plan.owner_references().is_empty() && !applying(plan))
        });
        let actions: Vec<_> = loose.map(|plan| Action::Adopt { plan: plan.name_any() }).collect();
        self.decision.actions.extend(actions);
    }

    /// Makes, approves or starts a Plan. A Workspace has one run at a time.
    fn advance(&mut self, subject: &Subject) -> Next {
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

    fn create(&mut self, purpose: Purpose, retries: u32, subject: &Subject) {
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

    fn launch(&mut self, plan: String, stage: Stage, subject: &Subject) -> Next {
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

    fn last_attempt(&self) -> Option<&Plan> {
        let claimed = self.real_plans().filter(|plan| status_of(plan).apply_started_at.is_some());
        claimed.max_by_key(|plan| status_of(plan).applies())
    }

    fn note_pending(&mut self, message: impl Fn(&Plan) -> String) {
        for plan in self.plans.iter().filter(|plan| plan.phase() == Phase::Pending) {
            let message = message(plan);
            if status_of(plan).message() != message {
                self.decision.actions.push(Action::Note { plan: plan.name_any(), message });
            }
        }
    }

    fn collect_history(&mut self) {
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

fn work(stage: Stage, plan: Option<&Plan>) -> Work {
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

fn end(phase: Phase, message: &str) -> End {
    End { phase, failure: None, message: message.into() }
}

/// Whether the Plan can still be called off, since no run has claimed it.
fn is_open(plan: &Plan) -> bool {
    matches!(plan.phase(), Phase::Pending | Phase::Planning | Phase::AwaitingApproval)
}

fn status_of(plan: &Plan) -> &PlanStatus {
    static UNSET: std::sync::LazyLock<PlanStatus> = std::sync::LazyLock::new(PlanStatus::default);
    plan.status.as_ref().unwrap_or(&UNSET)
}
