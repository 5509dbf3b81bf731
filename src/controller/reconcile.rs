//! Observe, decide, act, and write the status once.

use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use kube::api::{ObjectMeta, PostParams};
use serde::{Deserialize, Serialize};

use super::act::Actor;
use super::context::{Scope, locked};
use super::decide::{Action, Decision, Observed, decide};
use super::error::{Result, call};
use super::{deletion, events, looks, observe};
use crate::api::{Health, Reason, Workspace, WorkspaceStatus};

/// Catches what happened while a watch was down.
const RESYNC: Duration = Duration::from_mins(5);

/// Brings a Workspace one step on, and says how long it can then be left alone.
#[tracing::instrument(level = "debug", skip_all, fields(namespace = scope.key.namespace, workspace = scope.key.name))]
pub async fn reconcile(scope: Scope<'_>) -> Duration {
    let started = Instant::now();
    // Plans are read first: an approval that is seen then comes with every edit and rotation that was made before it.
    let children = observe::children(scope).await;
    let result = match observe::workspace(scope).await {
        Ok(Some(workspace)) => reconcile_workspace(scope, workspace, children).await,
        Ok(None) => async { tend_leftovers(scope, children?).await }.await.map(|()| None),
        Err(error) if error.is_unreadable() => refuse_unreadable(scope).await.map(|()| None),
        Err(error) => Err(error),
    };
    let error = match result {
        Err(error) => error,
        Ok(recheck) => {
            scope.context.metrics.count_reconcile("ok", started.elapsed());
            locked(&scope.context.failures).remove(scope.key);
            return recheck.map_or(RESYNC, |recheck| recheck.min(RESYNC));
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

async fn reconcile_workspace(
    scope: Scope<'_>,
    workspace: Workspace,
    children: Result<Observed>,
) -> Result<Option<Duration>> {
    let result = step(scope, &workspace, children).await;
    let status = match &result {
        Ok(decision) => decision.status.clone(),
        Err(error) if error.is_race() => None,
        Err(error) => Some(failed(&workspace, &error.to_string())),
    };
    if let Some(status) = status {
        write_status(scope, &workspace, status).await?;
    }
    result.map(|decision| decision.recheck.into_iter().chain(decision.next_check).min())
}

async fn step(scope: Scope<'_>, workspace: &Workspace, children: Result<Observed>) -> Result<Decision> {
    if deletion::follow_policy(scope, workspace).await.inspect_err(|_| stop_waiting(scope))? {
        // That write brings on the next reconcile.
        return Ok(Decision::default());
    }
    let children = children.inspect_err(|_| stop_waiting(scope))?;
    let (subject, resolved) =
        observe::subject(scope, workspace.clone(), &children.plans).await.inspect_err(|_| stop_waiting(scope))?;
    let mut observed = Observed { subject: Some(subject), ..children };
    let mut decision = decide_within_limit(scope, &mut observed);
    let mut actor = Actor::new(scope, &observed, resolved.as_ref());
    actor.perform(&decision.actions).await.inspect_err(|error| {
        // A launch that keeps failing must not keep others from running.
        if !error.is_race() && launches(&decision) {
            leave_slot(scope);
        }
    })?;
    if let (Some(status), Some(created)) = (&mut decision.status, actor.created) {
        status.current_plan = Some(created);
    }
    Ok(decision)
}

/// Looks after the Plans and runs of a Workspace that is not there: a running apply goes on, and the rest is deleted.
pub async fn clear_leftovers(scope: Scope<'_>) -> Result<()> {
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
    looks::ask(scope, None);
    locked(&scope.context.failures).remove(scope.key);
    scope.context.metrics.set_status(scope.key, None);
    let decision = decide_within_limit(scope, &mut observed);
    Actor::new(scope, &observed, None).perform(&decision.actions).await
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

fn decide_within_limit(scope: Scope<'_>, observed: &mut Observed) -> Decision {
    let mut decision = decide(observed);
    let mut slots = locked(&scope.context.slots);
    match decision.busy {
        None => slots.leave(scope.key),
        Some(load) if !launches(&decision) => slots.occupy(scope.key, load),
        Some(load) if slots.ask(scope.key, load.work) => {}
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
    slots.due().into_iter().for_each(|key| scope.context.wake(key));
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

async fn write_status(scope: Scope<'_>, workspace: &Workspace, status: WorkspaceStatus) -> Result<()> {
    scope.context.metrics.set_status(scope.key, Some(&status));
    if workspace.status.as_ref() == Some(&status) {
        return Ok(());
    }
    let updated = Workspace { status: Some(status.clone()), ..workspace.clone() };
    let (api, params) = (scope.api::<Workspace>(), PostParams::default());
    call("update the Workspace's status", api.replace_status(&scope.key.name, &params, &updated)).await?;
    events::changed(scope, workspace, &status).await;
    Ok(())
}
