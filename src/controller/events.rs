//! Events on a Workspace: one for each step that a person would want to know of.

use kube::runtime::events::{Event, EventType};
use kube::{Resource, ResourceExt};

use super::context::Scope;
use super::policy;
use crate::api::{Plan, Reason, Workspace, WorkspaceStatus, shorten};
use crate::cluster::deadline;

/// The API server's limit.
const MAX_NOTE_BYTES: usize = 1024;

/// Tells what changed between the Workspace's own status and `new`.
pub async fn changed(scope: Scope<'_>, workspace: &Workspace, new: &WorkspaceStatus) {
    let old = workspace.status.clone().unwrap_or_default();
    if let Some(plan) = new.last_applied_plan.as_deref().filter(|_| old.last_applied_plan != new.last_applied_plan) {
        let note = format!("Applied Plan {plan}. The state holds {} resources.", new.resource_count.unwrap_or(0));
        publish(scope, workspace, EventType::Normal, "Applied", &note, Some(plan)).await;
    }
    let was = old.source_ready().map(|source| &source.reason);
    if let Some(source) = new.source_ready().filter(|source| source.status == "False" && Some(&source.reason) != was) {
        publish(scope, workspace, EventType::Warning, &source.reason, &source.message, None).await;
    }
    let was = old.drifted().map(|drifted| &drifted.status);
    if let Some(drifted) = new.drifted().filter(|drifted| drifted.status != "False" && Some(&drifted.status) != was) {
        publish(scope, workspace, EventType::Warning, &drifted.reason, &drifted.message, None).await;
    }
    let Some(ready) = new.ready() else { return };
    let troubles = [Reason::PlanFailed, Reason::ApplyFailed, Reason::StateLocked, Reason::ReconcileFailed];
    let warns = new.holds("Stalled") || troubles.iter().any(|reason| reason.is_of(ready));
    if old.ready().map(|was| &was.reason) != Some(&ready.reason) || old.current_plan != new.current_plan {
        let kind = if warns { EventType::Warning } else { EventType::Normal };
        publish(scope, workspace, kind, &ready.reason, &ready.message, new.current_plan.as_deref()).await;
        if Reason::AwaitingApproval.is_of(ready) && policy::is_missing(scope.context, &scope.key.namespace).await {
            publish(scope, workspace, EventType::Warning, "ApprovalPolicyMissing", policy::MISSING, None).await;
        }
    }
}

pub async fn let_go(scope: Scope<'_>, workspace: &Workspace, why: &str) {
    publish(scope, workspace, EventType::Normal, "Deleted", why, None).await;
}

pub async fn superseded(scope: Scope<'_>, workspace: &Workspace, plan: &Plan) {
    let (name, why) = (plan.name_any(), plan.status.as_ref().map_or("", |status| status.message()));
    let note = format!("Plan {name} is superseded. {why}");
    publish(scope, workspace, EventType::Normal, "Superseded", &note, Some(&name)).await;
}

/// Naming the Plan keeps the recorder from counting the event as a repeat of an earlier Plan's.
async fn publish(
    scope: Scope<'_>,
    workspace: &Workspace,
    kind: EventType,
    reason: &str,
    note: &str,
    plan: Option<&str>,
) {
    tracing::info!(namespace = scope.key.namespace, workspace = scope.key.name, reason, "{}", note.replace('\n', " "));
    let secondary =
        plan.map(|name| kube::runtime::reflector::ObjectRef::<Plan>::new(name).within(&scope.key.namespace).into());
    let note = Some(shorten(note, MAX_NOTE_BYTES));
    let event = Event { type_: kind, reason: reason.into(), note, action: "Reconcile".into(), secondary };
    if let Err(error) = deadline(scope.context.recorder.publish(&event, &workspace.object_ref(&()))).await {
        tracing::warn!(%error, "an Event was not recorded");
    }
}
