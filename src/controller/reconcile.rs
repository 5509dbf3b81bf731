//! Observe, decide, act, and write the status once.

use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use kube::api::{ObjectMeta, PostParams};
use serde::{Deserialize, Serialize};

use super::act::Actor;
use super::agenda::Version;
use super::context::{Scope, locked};
use super::decide::{Action, Decision, Observed, Progress, decide};
use super::error::{Result, call};
use super::inputs::Resolved;
use super::{deletion, events, keep, looks, observe};
use crate::api::{Health, Reason, Workspace, WorkspaceStatus};

/// Catches what no watch tells of, such as a deletion while it was down.
const RESYNC: Duration = Duration::from_mins(5);
/// For a Workspace that is ready, which waits for nothing.
const RESYNC_AT_REST: Duration = Duration::from_mins(30);
/// A state is looked for only once the status requires it, and may have vanished just before.
const LOOK_AT_NEW_STATE: Duration = Duration::from_secs(15);

/// Reconciles a Workspace unless nothing is new, and says how long it can then be left alone.
pub async fn if_due(scope: Scope<'_>) -> Duration {
    if let Err(wait) = locked(&scope.context.agenda).begin(scope.key) {
        return wait;
    }
    let after = reconcile(scope).await;
    locked(&scope.context.agenda).end(scope.key, after);
    after
}

#[tracing::instrument(level = "debug", skip_all, fields(namespace = scope.key.namespace, workspace = scope.key.name))]
async fn reconcile(scope: Scope<'_>) -> Duration {
    let started = Instant::now();
    // Plans are read first: an approval that is seen then comes with every edit and rotation that was made before it.
    let children = observe::children(scope).await;
    let result = match observe::workspace(scope).await {
        Ok(Some(workspace)) => reconcile_workspace(scope, workspace, children).await,
        Ok(None) => async { tend_leftovers(scope, children?).await }.await.map(|()| RESYNC),
        Err(error) if error.is_unreadable() => refuse_unreadable(scope).await.map(|()| RESYNC),
        Err(error) => Err(error),
    };
    let error = match result {
        Err(error) => error,
        Ok(after) => {
            scope.context.metrics.count_reconcile("ok", started.elapsed());
            locked(&scope.context.failures).remove(scope.key);
            return after;
        }
    };
    if !error.is_race() {
        scope.context.metrics.count_reconcile("error", started.elapsed());
        tracing::warn!(namespace = scope.key.namespace, workspace = scope.key.name, "{error}");
    }
    let mut failures = locked(&scope.context.failures);
    let count = failures.entry(scope.key.clone()).or_default();
    *count = count.saturating_add(1);
    Duration::from_millis(100).saturating_mul(2u32.saturating_pow(*count)).min(Duration::from_mins(1))
}

async fn reconcile_workspace(scope: Scope<'_>, workspace: Workspace, children: Result<Observed>) -> Result<Duration> {
    let result = step(scope, &workspace, children).await;
    if let Some(error) = result.as_ref().err().filter(|error| !error.is_race()) {
        write_status(scope, &workspace, failed(&workspace, &error.to_string())).await?;
    }
    result
}

async fn step(scope: Scope<'_>, workspace: &Workspace, children: Result<Observed>) -> Result<Duration> {
    let seen = look(scope, workspace, children).await.inspect_err(|_| stop_waiting(scope))?;
    let Some((mut observed, resolved)) = seen else { return Ok(Duration::ZERO) };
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

/// `None` if it must be looked at again first.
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

/// Looks after the Plans and runs of a Workspace that is not there: a running apply goes on, and the rest is deleted.
pub async fn clear_leftovers(scope: Scope<'_>) -> Result<()> {
    locked(&scope.context.agenda).forget(scope.key);
    // In this order, so that the Plans of a Workspace that was made just now are not taken for leftovers.
    let observed = observe::children(scope).await?;
    if observe::workspace(scope).await?.is_some() {
        // It is another shard's.
        looks::ask(scope, None);
        leave_slot(scope);
        return Ok(());
    }
    tend_leftovers(scope, observed).await
}

/// `observed` must have been read before the Workspace was found to be gone.
async fn tend_leftovers(scope: Scope<'_>, mut observed: Observed) -> Result<()> {
    locked(&scope.context.references).forget(scope.key);
    keep::forget(scope);
    looks::ask(scope, None);
    locked(&scope.context.failures).remove(scope.key);
    scope.context.metrics.set_status(scope.key, None);
    let decision = decide(&observed);
    let decision = within_limit(scope, &mut observed, decision);
    Actor::new(scope, &mut observed, None).perform(&decision.actions).await
}

/// A Workspace without its spec.
#[derive(Clone, Debug, Serialize, Deserialize, Resource)]
#[resource(inherit = Workspace)]
#[serde(rename_all = "camelCase")]
struct Specless {
    api_version: String,
    kind: String,
    metadata: ObjectMeta,
    status: WorkspaceStatus,
}

/// The API server takes JSON that is nested more deeply than loam reads. Writing the same status again changes nothing.
async fn refuse_unreadable(scope: Scope<'_>) -> Result<()> {
    leave_slot(scope);
    let (api, params) = (scope.api::<Specless>(), PostParams::default());
    let mut workspace = call("read the Workspace", api.get(&scope.key.name)).await?;
    let message = "Cannot read the spec. A value in it may be nested at most 100 deep.";
    workspace.status.say(
        (Health::Stalled, Reason::InvalidSpec, message),
        workspace.metadata.generation,
        Timestamp::now(),
    );
    call("update the Workspace's status", api.replace_status(&scope.key.name, &params, &workspace)).await.map(drop)
}

fn launches(decision: &Decision) -> bool {
    decision.actions.iter().any(|action| matches!(action, Action::Launch { .. }))
}

/// The decision, or if it would start more than `--max-runs` allows, one that waits.
fn within_limit(scope: Scope<'_>, observed: &mut Observed, mut decision: Decision) -> Decision {
    let mut slots = locked(&scope.context.slots);
    match decision.busy {
        None => slots.leave(scope.key),
        Some(load) if !launches(&decision) => slots.occupy(scope.key, load),
        Some(load) if slots.ask(scope.key, load.work) => scope.saw(Version::turn()),
        Some(_) => {
            observed.subject.iter_mut().for_each(|subject| subject.may_start = false);
            decision = decide(observed);
        }
    }
    drop(slots);
    pass_turn(scope);
    decision
}

fn leave_slot(scope: Scope<'_>) {
    locked(&scope.context.slots).leave(scope.key);
    pass_turn(scope);
}

fn stop_waiting(scope: Scope<'_>) {
    locked(&scope.context.slots).stop_waiting(scope.key);
    pass_turn(scope);
}

fn pass_turn(scope: Scope<'_>) {
    let slots = locked(&scope.context.slots);
    scope.context.metrics.set_runs(slots.counts());
    slots.due().into_iter().for_each(|key| scope.context.tell(key, Version::turn().into()));
}

fn failed(workspace: &Workspace, message: &str) -> WorkspaceStatus {
    let mut status = workspace.status.clone().unwrap_or_default();
    status.say(
        (Health::Reconciling, Reason::ReconcileFailed, message),
        workspace.metadata.generation,
        Timestamp::now(),
    );
    status
}

/// `None` if it has that status already.
async fn write_status(scope: Scope<'_>, workspace: &Workspace, status: WorkspaceStatus) -> Result<Option<Workspace>> {
    scope.context.metrics.set_status(scope.key, Some(&status));
    if workspace.status.as_ref() == Some(&status) {
        return Ok(None);
    }
    let updated = Workspace { status: Some(status.clone()), ..workspace.clone() };
    let (api, params) = (scope.api::<Workspace>(), PostParams::default());
    let updated = call("update the Workspace's status", api.replace_status(&scope.key.name, &params, &updated)).await?;
    events::changed(scope, workspace, &status).await;
    Ok(Some(updated))
}
