//! The copies that an earlier namespace of the same name has left. Planning from nothing would make all that they
//! hold a second time. They are never restored unasked, since the name may be someone else's now.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::copy::{FROM, FROM_UID, OF};
use super::home;
use crate::api::{Reason, Workspace};
use crate::cluster::StateName;
use crate::controller::claim::has_state;
use crate::controller::context::{Scope, locked};
use crate::controller::decide::Obstacle;
use crate::controller::error::{Result, call};
use crate::controller::inputs::Checked;

/// On a Workspace: the copy that it does without. It holds a name, so that it does not answer for a later deletion.
const IGNORE: &str = "loam.dev/ignore-copy";

/// Listed once for each namespace, since no more can come while it lives.
pub struct Earlier {
    /// Of the namespace that came after them.
    uid: String,
    /// The UID of each Workspace that was seen in that namespace, and so can be in no later one.
    workspaces: BTreeMap<String, Option<String>>,
    /// By the head of their original, oldest first.
    copies: BTreeMap<String, Vec<String>>,
}

/// For a Workspace that is gone, or is another shard's.
pub fn forget(scope: Scope<'_>) {
    if let Some(known) = locked(&scope.context.settled).earlier.get_mut(&scope.key.namespace) {
        known.workspaces.remove(&scope.key.name);
    }
}

/// Stops a Workspace that has no state, if an earlier namespace had one of that name.
pub async fn require_restored(scope: Scope<'_>, workspace: &Workspace, state: &StateName) -> Result<Checked<()>> {
    let Some(home) = home(scope.context, &scope.key.namespace) else { return Ok(Ok(())) };
    let api = Api::<Secret>::namespaced(scope.context.client.clone(), home);
    let copies = copies(scope, workspace, &api, &state.secret()).await?;
    if copies.is_empty() || has_state(&scope.api(), state).await? {
        return Ok(Ok(()));
    }
    for copy in copies.iter().rev().take_while(|copy| workspace.annotations().get(IGNORE) != Some(copy)) {
        // A controller that serves one namespace may only list its copies.
        let named = ListParams::default().fields(&format!("metadata.name={copy}"));
        if !call("look for a state's copy", api.list_metadata(&named)).await?.items.is_empty() {
            let message = format!(
                "There is no state in Secret {}, but an earlier namespace of this name had one that held resources. \
                 To go on with it, have the operator's administrator run `loam restore -n {home} {copy}`. To start \
                 from nothing, annotate this Workspace with {IGNORE}={copy}.",
                state.secret()
            );
            return Ok(Err(Obstacle { reason: Reason::StateMissing, message }));
        }
    }
    Ok(Ok(()))
}

async fn copies(scope: Scope<'_>, workspace: &Workspace, home: &Api<Secret>, head: &str) -> Result<Vec<String>> {
    let (name, namespaces) = (&scope.key.namespace, Api::<Namespace>::all(scope.context.client.clone()));
    let of_head = |earlier: &Earlier| earlier.copies.get(head).cloned().unwrap_or_default();
    let has_it = |known: &&Earlier| known.workspaces.get(&scope.key.name) == Some(&workspace.metadata.uid);
    if let Some(known) = locked(&scope.context.settled).earlier.get(name).filter(has_it) {
        return Ok(of_head(known));
    }
    let uid = call("read a namespace", namespaces.get_metadata(name)).await?.uid().unwrap_or_default();
    if let Some(known) = locked(&scope.context.settled).earlier.get_mut(name).filter(|known| known.uid == uid) {
        known.workspaces.insert(scope.key.name.clone(), workspace.uid());
        return Ok(of_head(known));
    }
    let of_others = ListParams::default().labels(&format!("{FROM}={name},{FROM_UID}!={uid}"));
    let mut listed = call("list the copies of states", home.list_metadata(&of_others)).await?.items;
    listed.sort_by_key(ResourceExt::creation_timestamp);
    let mut earlier = Earlier { uid, workspaces: BTreeMap::new(), copies: BTreeMap::new() };
    for secret in listed {
        let copy = secret.name_any();
        if let Some(original) = secret.annotations().get(OF)
            && StateName::of_secret(&copy).as_ref() == Some(&copy)
        {
            earlier.copies.entry(original.clone()).or_default().push(copy);
        }
    }
    let found = of_head(&earlier);
    locked(&scope.context.settled).earlier.insert(name.clone(), earlier);
    Ok(found)
}
