//! Observe, decide, act, and write the status once.

mod queue;
mod step;

use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use kube::api::{ObjectMeta, PostParams};
use serde::{Deserialize, Serialize};

use self::queue::{leave_slot, within_limit};
use self::step::step;
use super::act::Actor;
use super::context::{Scope, locked};
use super::decide::{Observed, decide};
use super::error::{Result, call};
use super::{events, keep, looks, observe};
use crate::api::{Health, Reason, Workspace, WorkspaceStatus};

/// Catches what no watch tells of, such as a deletion while it was down.
const RESYNC: Duration = Duration::from_mins(5);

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

/// Looks after the Plans and runs of a Workspace that is not there: a running apply goes on, and the rest is deleted.
pub async fn clear_leftovers(scope: Scope<'_>) -> Result<()> {
    locked(&scope.context.agenda).forget(scope.key);
    // In this order, so that the Plans of a Workspace that was made just now are not taken for leftovers.
    let observed = observe::children(scope).await?;
    if observe::workspace(scope).await?.is_some() {
        // It is another shard's, unless it was made just now and its first reconcile has begun meanwhile.
        if !locked(&scope.context.agenda).has(scope.key) {
            forget(scope);
            leave_slot(scope);
        }
        return Ok(());
    }
    tend_leftovers(scope, observed).await
}

/// `observed` must have been read before the Workspace was found to be gone.
async fn tend_leftovers(scope: Scope<'_>, mut observed: Observed) -> Result<()> {
    forget(scope);
    let decision = decide(&observed);
    let decision = within_limit(scope, &mut observed, decision);
    Actor::new(scope, &mut observed, None).perform(&decision.actions).await
}

/// Drops what is known of a Workspace that this controller no longer serves.
fn forget(scope: Scope<'_>) {
    locked(&scope.context.references).forget(scope.key);
    keep::forget(scope);
    looks::ask(scope, None);
    locked(&scope.context.failures).remove(scope.key);
    scope.context.metrics.set_status(scope.key, None);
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
    scope.context.metrics.set_status(scope.key, Some(&workspace.status));
    call("update the Workspace's status", api.replace_status(&scope.key.name, &params, &workspace)).await.map(drop)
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
