//! What a Workspace says of itself.

use kube::ResourceExt;

use super::advance::Next;
use super::deletion::WAY_OUT;
use super::renewal::{last_revision, retry_delay};
use super::{Obstacle, Progress, Run, Subject, Turn, status_of};
use crate::api::{Failure, Health, Phase, Plan, Reason, Stage, WorkspaceStatus, shorten};
use crate::cluster::Holder;

/// Leaves room in a message for the way out.
const MAX_CAUSE_BYTES: usize = 3500;

type Verdict = (Health, Reason, String);

impl Turn<'_> {
    pub(super) fn status(&self, subject: &Subject, next: &Next) -> WorkspaceStatus {
        let workspace = &subject.workspace;
        let mut status = workspace.status.clone().unwrap_or_default();
        let (mut health, mut reason, mut message) = self.verdict(subject, next);
        if let Some(published) = &subject.published {
            status.outputs_secret = published.secret.clone();
            if let Some(trouble) = published.trouble.as_ref().filter(|_| health == Health::Ready) {
                (health, reason, message) = stopped_by(trouble);
            }
        }
        if subject.remains.is_some() {
            message = format!("Destroying before deletion. {}\n{WAY_OUT}", shorten(&message, MAX_CAUSE_BYTES));
        }
        status.say((health, reason, &message), workspace.metadata.generation, self.now);
        status.current_plan = self.current().filter(|_| !matches!(next, Next::NewPlan)).map(Plan::name_any);
        status.apply_attempts = Some(self.applies(subject)).filter(|count| *count > 0);
        if !workspace.is_suspended() && reason != Reason::Applying {
            status.last_handled_reconcile_at = workspace.requests().max().cloned();
        }

        // An older Plan must not speak up when a newer one is deleted.
        let recent = || self.real_plans().filter(|plan| status_of(plan).applies() >= Some(subject.known_applies()));
        let order = |plan: &&Plan| (status_of(plan).applies(), status_of(plan).started_at.clone(), plan.sequence());
        if let Some(applied) = recent().filter(|plan| plan.phase() == Phase::Applied).max_by_key(order) {
            status.last_applied_plan = Some(applied.name_any());
        }
        let settled = recent().filter(|plan| plan.phase().is_settled());
        let whole = settled.filter(|plan| (plan.sequence().is_some() && !self.is_quiet(plan)) || plan.spec.upgrade);
        if let Some(whole) = whole.max_by_key(order).filter(|_| subject.remains.is_none()) {
            status.deferred = Some(status_of(whole).held_back()).filter(|count| *count > 0);
            if status.deferred.is_none() {
                status.last_applied_revision = status_of(whole).revision.clone();
            }
        }
        self.tell_of_source(subject, &mut status);
        self.move_baseline(subject, &mut status);
        self.tell_of_drift(subject, &mut status);
        let reporter = recent().filter(|plan| status_of(plan).state.is_some()).max_by_key(order);
        if let Some(state) = reporter.and_then(|plan| status_of(plan).state.as_ref()) {
            status.outputs = state.outputs.clone();
            status.resource_count = Some(state.resource_count);
            status.state_lineage = Some(state.lineage.clone()).filter(|lineage| !lineage.is_empty());
        }
        status
    }

    /// While a look is under way, the last word stands.
    fn tell_of_source(&self, subject: &Subject, status: &mut WorkspaceStatus) {
        let source = &subject.workspace.spec.source;
        let is_local = source.files.is_some() || source.config_map.is_some();
        status.last_attempted_revision =
            last_revision(&subject.workspace, &self.plans).filter(|_| !is_local).map(String::from);
        let news = subject.latest.as_ref().map(|latest| match latest {
            Ok(latest) => (Reason::RevisionFound, format!("The newest revision is {}.", latest.revision)),
            Err(obstacle) => (obstacle.reason, obstacle.message.clone()),
        });
        if news.is_some() || !source.can_move() {
            status.say_of_source(news, self.now);
        }
    }

    fn verdict(&self, subject: &Subject, next: &Next) -> Verdict {
        let working = self.working();
        if let Some(run) = working.filter(|run| run.record.stage == Stage::Apply) {
            return self.under_way(run, subject);
        }
        if let Err(obstacle) = &subject.inputs {
            return stopped_by(obstacle);
        }
        if let Some(cycle) = subject.awaited.as_ref().filter(|it| it.reason == Reason::DependencyCycle) {
            return stopped_by(cycle);
        }
        if let Next::Starting(plan, Stage::Apply) = next {
            return started(plan, Stage::Apply);
        }
        if subject.workspace.is_suspended() {
            return (Health::Waiting, Reason::Suspended, "No Plan is made or applied, but for one-offs.".into());
        }
        if let Next::Held(health, reason, why) = next
            && !matches!(reason, Reason::StateLocked | Reason::Queued)
        {
            return (*health, *reason, why.clone());
        }
        let Some(current) = self.current().filter(|_| !matches!(next, Next::NewPlan)) else {
            return (Health::Reconciling, Reason::Planning, "Making a Plan.".into());
        };
        let (name, status) = (current.name_any(), status_of(current));
        let ended =
            |what: &str| format!("Plan {name} {what}. Edit the Workspace or set loam.dev/requestedAt to plan again.");
        match current.phase() {
            Phase::Applied if status.held_back() > 0 => {
                (Health::Reconciling, Reason::Planning, format!("Applied Plan {name}. Another round follows."))
            }
            Phase::Applied => (Health::Ready, Reason::UpToDate, format!("Applied Plan {name}.")),
            Phase::NoChanges => (Health::Ready, Reason::UpToDate, format!("Plan {name} found no changes.")),
            Phase::Rejected => (Health::Stalled, Reason::Rejected, ended("was rejected")),
            Phase::Cancelled => (Health::Stalled, Reason::Cancelled, ended("was cancelled")),
            Phase::Failed => failed(current),
            Phase::AwaitingApproval if current.spec.approved.is_none() => {
                let summary = status.summary.unwrap_or_default();
                let why = self.needs_person(current, subject).map_or(String::new(), |why| format!(" {why}"));
                (Health::Waiting, Reason::AwaitingApproval, format!("Plan {name} awaits approval: {summary}.{why}"))
            }
            phase => match (next, working) {
                (Next::Held(health, reason, message), _) => (*health, *reason, message.clone()),
                (_, Some(run)) if run.record.is_for(current) => self.under_way(run, subject),
                _ => started(&name, if phase == Phase::AwaitingApproval { Stage::Apply } else { Stage::Plan }),
            },
        }
    }

    fn under_way(&self, run: &Run, subject: &Subject) -> Verdict {
        let is_ours = |holder: &&Holder| self.runs.iter().any(|run| holder.info.info.ends_with(&run.name));
        if let Some(holder) = subject.lock.as_ref().filter(|holder| !is_ours(holder)) {
            return (Health::Reconciling, Reason::StateLocked, locked_by(holder));
        }
        let (health, reason, message) = started(&run.record.plan, run.record.stage);
        match &run.progress {
            Progress::Alive { delay: Some(delay) } => {
                (health, reason, format!("{message} Job {} waits: {delay}", run.name))
            }
            _ => (health, reason, message),
        }
    }
}

fn stopped_by(obstacle: &Obstacle) -> Verdict {
    (obstacle.health(), obstacle.reason, obstacle.message.clone())
}

fn started(plan: &str, stage: Stage) -> Verdict {
    match stage {
        Stage::Plan => (Health::Reconciling, Reason::Planning, format!("Planning {plan}.")),
        Stage::Apply => (Health::Reconciling, Reason::Applying, format!("Applying Plan {plan}.")),
    }
}

fn failed(plan: &Plan) -> Verdict {
    let status = status_of(plan);
    let health = if status.failure == Some(Failure::Interrupted) { Health::Reconciling } else { Health::Stalled };
    let reason = match (status.failure, plan.spec.approved) {
        (Some(Failure::StateDamaged), _) => Reason::StateDamaged,
        (_, Some(true)) => Reason::ApplyFailed,
        _ if status.round.as_ref().is_some_and(|round| round.stuck) => Reason::NoProgress,
        _ => Reason::PlanFailed,
    };
    let retry = retry_delay(plan).map(|delay| format!("\nA new Plan follows after {}s.", delay.as_secs()));
    (health, reason, format!("{}{}", status.message(), retry.unwrap_or_default()))
}

pub fn locked_by(holder: &Holder) -> String {
    let outlook = if holder.is_loam {
        "It is taken over if its holder has died."
    } else {
        "loam never breaks another tool's lock: if that run has died, use force-unlock with the ID."
    };
    format!("The state is locked by {}. {outlook}", holder.info)
}
