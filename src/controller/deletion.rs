//! `deletionPolicy: Destroy`: the finalizer, and what a deleted Workspace must wait for.

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Resource, ResourceExt};
use serde::Deserialize;
use serde_json::json;

use super::context::{Key, Scope, locked};
use super::decide::{Obstacle, Remains};
use super::error::{Result, call};
use super::references::Kind;
use super::{claim, events};
use crate::address::Mode;
use crate::api::{DeletionPolicy, Links, Reason, Workspace, names};
use crate::state::Store;

/// A larger state is taken to hold resources, and is not read to find out.
const SMALL_STATE: usize = 4 << 20;
const MAX_NAMED: usize = 10;

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = Workspace)]
struct Linked {
    metadata: ObjectMeta,
    spec: Links,
}

/// Sets or takes off the finalizer as the policy asks, before anything else can fail. True if it did.
pub async fn follow_policy(scope: Scope<'_>, workspace: &Workspace) -> Result<bool> {
    let destroys = workspace.spec.deletion_policy == DeletionPolicy::Destroy;
    if destroys != workspace.is_held() {
        return set_held(scope, workspace, destroys).await.map(|()| true);
    }
    if !workspace.is_being_deleted() {
        return Ok(false);
    }
    let Some(cause) = swept_away(scope, workspace).await? else { return Ok(false) };
    tracing::warn!(namespace = scope.key.namespace, workspace = scope.key.name, "Nothing is destroyed, since {cause}.");
    set_held(scope, workspace, false).await.map(|()| true)
}

/// What takes the Workspace along, if nobody deleted it for its own sake.
async fn swept_away(scope: Scope<'_>, workspace: &Workspace) -> Result<Option<&'static str>> {
    let namespaces = Api::<Namespace>::all(scope.context.client.clone());
    let namespace = call("read a namespace", namespaces.get_metadata(&scope.key.namespace)).await?;
    if namespace.metadata.deletion_timestamp.is_some() {
        return Ok(Some("its namespace is being deleted, where nothing can run"));
    }
    // A controller that serves one namespace may not read CRDs, but this is refused while one is being deleted.
    let (api, dry_run) = (scope.api::<Workspace>(), PostParams { dry_run: true, field_manager: None });
    let twin = Workspace::new(&scope.key.name, workspace.spec.clone());
    match call("try a dry run of the Workspace", api.create(&dry_run, &twin)).await {
        Err(error) if error.to_string().contains("definition is terminating") => {
            Ok(Some("loam's CRD is being deleted"))
        }
        // These come from the server after it has looked at the CRD. So does a policy's 403, unlike RBAC's.
        Err(error) if matches!(error.code(), Some(400 | 409 | 422)) => Ok(None),
        Err(error) if error.code() == Some(403) && !error.to_string().contains("cannot create resource") => Ok(None),
        other => other.map(|_| None),
    }
}

pub async fn let_go(scope: Scope<'_>, workspace: &Workspace, why: &str) -> Result<()> {
    set_held(scope, workspace, false).await?;
    events::let_go(scope, workspace, why).await;
    Ok(())
}

/// While it is held, what it last applied has no owner: a foreground deletion would take that first.
async fn set_held(scope: Scope<'_>, workspace: &Workspace, held: bool) -> Result<()> {
    let owners = (!held).then(|| [workspace.owner_ref(&())]);
    let patch = Patch::Merge(json!({"metadata": {"ownerReferences": owners}}));
    scope.patch_if_there::<Secret>("update a Secret", &names::last_applied(&scope.key.name), &patch).await?;
    let others = workspace.finalizers().iter().map(String::as_str).filter(|it| *it != names::DESTROY_FINALIZER);
    let finalizers: Vec<_> = others.chain(held.then_some(names::DESTROY_FINALIZER)).collect();
    let patch =
        Patch::Merge(json!({"metadata": {"resourceVersion": workspace.resource_version(), "finalizers": finalizers}}));
    let (api, params) = (scope.api::<Workspace>(), PatchParams::default());
    call("update the Workspace's finalizers", api.patch_metadata(&scope.key.name, &params, &patch)).await.map(drop)
}

/// What there is to destroy, and who must go first. `obstacle` is why no run of the Workspace can start.
pub async fn observe(
    scope: Scope<'_>,
    workspace: &Workspace,
    obstacle: Option<&Obstacle>,
) -> Result<(Remains, Option<Obstacle>)> {
    let (own, others) = (scope.key, neighbours(scope, workspace).await?);
    let succeeds =
        |it: &&Linked| Key::of(*it).namespace == own.namespace && it.spec.state.adopt_from.as_ref() == Some(&own.name);
    if let Some(successor) = others.iter().find(succeeds) {
        return Ok((Remains::Another(format!("Workspace {} takes over its state.", successor.name_any())), None));
    }
    if obstacle.is_some_and(|obstacle| obstacle.reason == Reason::StateConflict) {
        return Ok((Remains::Another("Another Workspace has its state.".into()), None));
    }
    let depends = |it: &&Linked| it.spec.upstream(&Key::of(*it).namespace).any(|up| up == (&own.namespace, &own.name));
    let dependents: Vec<_> = others.iter().filter(depends).map(Key::of).filter(|key| key != own).collect();
    for key in &dependents {
        locked(&scope.context.references).add_in(own, &key.namespace, (Kind::Workspace, key.name.clone()));
    }
    let names: Vec<_> = dependents.iter().take(MAX_NAMED).map(|key| key.seen_from(own)).collect();
    let message = format!(
        "These Workspaces depend on it, and go first: {}. If they are to stay, take it out of their dependsOn and outputRef.",
        names.join(", ")
    );
    let awaited = (!dependents.is_empty()).then_some(Obstacle { reason: Reason::DependentsRemain, message });
    Ok((remains(scope, workspace).await?, awaited))
}

/// All that could depend on it.
async fn neighbours(scope: Scope<'_>, workspace: &Workspace) -> Result<Vec<Linked>> {
    let allowed = workspace.allowed_namespaces().iter().filter(|namespace| **namespace != scope.key.namespace);
    let mut all = Vec::new();
    for namespace in allowed.chain([&scope.key.namespace]) {
        let api = Api::<Linked>::namespaced(scope.context.client.clone(), namespace);
        match call("list Workspaces", api.list(&ListParams::default())).await {
            // A controller that serves one namespace may read no other.
            Err(error) if error.code() == Some(403) && *namespace != scope.key.namespace => {}
            listed => all.extend(listed?),
        }
    }
    Ok(all)
}

/// Whatever cannot be read, or may still be written, is left to a run to judge.
async fn remains(scope: Scope<'_>, workspace: &Workspace) -> Result<Remains> {
    let Ok(state) = claim::state_of(workspace) else { return Ok(Remains::NoState) };
    let store = scope.store(&state).with_read_limit(SMALL_STATE);
    let (holder, stored) = (store.holder().await?, store.read().await);
    let Some(stored) = stored.ok().filter(|stored| holder.is_none() && stored.in_doubt.is_empty()) else {
        return Ok(Remains::Resources);
    };
    let has_vanished = workspace.required_lineage().is_some_and(|lineage| lineage != stored.state.lineage);
    let manages = stored.state.objects.keys().any(|address| address.instance.resource.mode == Mode::Managed);
    Ok(match stored.state.exists() {
        _ if manages || has_vanished => Remains::Resources,
        true => Remains::EmptyState,
        false => Remains::NoState,
    })
}
