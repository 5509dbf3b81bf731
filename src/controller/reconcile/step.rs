//! Bringing a Workspace one step on.

use std::time::Duration;

use super::queue::{launches, leave_slot, stop_waiting, within_limit};
use super::{RESYNC, write_status};
use crate::api::Workspace;
use crate::controller::act::Actor;
use crate::controller::agenda::Version;
use crate::controller::context::Scope;
use crate::controller::decide::{Action, Decision, Observed, Progress, decide};
use crate::controller::error::Result;
use crate::controller::inputs::Resolved;
use crate::controller::{deletion, observe};

/// For a Workspace that is ready, which waits for nothing.
const RESYNC_AT_REST: Duration = Duration::from_mins(30);
/// A state is looked for only once the status requires it, and may have vanished just before.
const LOOK_AT_NEW_STATE: Duration = Duration::from_secs(15);

/// Says how long the Workspace can then be left alone.
pub async fn step(scope: Scope<'_>, workspace: &Workspace, children: Result<Observed>) -> Result<Duration> {
    let seen = look(scope, workspace, children).await.inspect_err(|_| stop_waiting(scope))?;
    let Some((mut observed, resolved)) = seen else { return Ok(RESYNC) };
    let (decision, mut written) = act(scope, &mut observed, resolved.as_ref()).await?;
    let (Some(status), Some(subject)) = (decision.status.clone(), &mut observed.subject) else { return Ok(RESYNC) };
    let updated = write_status(scope, workspace, status).await?;
    written.extend(updated.as_ref().map(Version::of));
    subject.workspace = updated.unwrap_or_else(|| workspace.clone());
    // Each write brings on another reconcile, unless it is plain that that would do nothing.
    if written.is_empty() {
        return Ok(rest_after(&decision));
    }
    let has_new_state = subject.workspace.required_lineage() != workspace.required_lineage();
    let (status, next) = (subject.workspace.status.clone(), decide(&observed));
    if !next.actions.is_empty() || next.status != status || next.busy != decision.busy {
        return Ok(rest_after(&decision));
    }
    written.into_iter().for_each(|version| scope.saw(version));
    Ok(rest_after(&next).min(if has_new_state { LOOK_AT_NEW_STATE } else { Duration::MAX }))
}

/// `None` if a watch is about to tell of a change, which is waited for.
async fn look(
    scope: Scope<'_>,
    workspace: &Workspace,
    children: Result<Observed>,
) -> Result<Option<(Observed, Option<Resolved>)>> {
    if deletion::follow_policy(scope, workspace).await? {
        return Ok(None);
    }
    let children = children?;
    if observe::lags_behind(scope, workspace, &children.plans).await? {
        return Ok(None);
    }
    let ended = children.runs.iter().filter(|run| matches!(run.progress, Progress::Ended { .. }));
    let versions = ended.map(|run| Version::end_of(&run.name)).chain(children.plans.iter().map(Version::of));
    versions.chain([Version::of(workspace)]).for_each(|version| scope.saw(version));
    let (subject, resolved) = observe::subject(scope, workspace.clone(), &children.plans).await?;
    Ok(Some((Observed { subject: Some(subject), ..children }, resolved)))
}

/// Decides and acts, and says what was written. A Plan that it makes or approves is started without another look.
async fn act(
    scope: Scope<'_>,
    observed: &mut Observed,
    resolved: Option<&Resolved>,
) -> Result<(Decision, Vec<Version>)> {
    let (mut decision, mut written) = (decide(observed), Vec::new());
    if leads_to_a_run(observed, &decision) {
        // Its slot is kept meanwhile, or the next in line would be woken for nothing.
        written = perform(scope, observed, resolved, &mut decision).await.inspect_err(|_| leave_slot(scope))?;
        observed.subject.iter_mut().for_each(|subject| subject.workspace.status = decision.status.take());
        decision = decide(observed);
    }
    let mut decision = within_limit(scope, observed, decision);
    written.extend(perform(scope, observed, resolved, &mut decision).await.inspect_err(|error| {
        // A launch that keeps failing must not keep others from running.
        if !error.is_race() && launches(&decision) {
            leave_slot(scope);
        }
    })?);
    Ok((decision, written))
}

async fn perform(
    scope: Scope<'_>,
    observed: &mut Observed,
    resolved: Option<&Resolved>,
    decision: &mut Decision,
) -> Result<Vec<Version>> {
    let mut actor = Actor::new(scope, observed, resolved);
    actor.perform(&decision.actions).await?;
    if let (Some(status), Some(created)) = (&mut decision.status, actor.created) {
        status.current_plan = Some(created);
    }
    Ok(actor.written)
}

/// The inputs that were resolved must still hold, and they include the lineage that the status requires.
fn leads_to_a_run(observed: &Observed, decision: &Decision) -> bool {
    let Some((subject, status)) = observed.subject.as_ref().zip(decision.status.as_ref()) else { return false };
    decision.busy.is_none()
        && decision.actions.iter().any(|action| matches!(action, Action::Create { .. } | Action::Approve { .. }))
        && status.required_lineage() == subject.workspace.required_lineage()
}

fn rest_after(decision: &Decision) -> Duration {
    let is_ready = decision.status.as_ref().is_some_and(|status| status.holds("Ready"));
    let resync = if is_ready { RESYNC_AT_REST } else { RESYNC };
    decision.recheck.into_iter().chain(decision.next_check).fold(resync, Duration::min)
}
