//! `state.adoptFrom`: moving another Workspace's state under this one's name.
//!
//! The claim on the old state stops the old Workspace, and its lock shuts out all other writers. The new head is
//! written last and the old one deleted last, so whatever step is cut short, the next attempt finds its place.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::ListParams;

use super::claim::{self, has_state, snapshot};
use super::context::{Scope, locked};
use super::decide::{Obstacle, locked_by};
use super::error::{Result, call};
use super::inputs::{Checked, invalid};
use super::keep;
use super::references::Kind;
use crate::api::{Reason, Workspace, names};
use crate::cluster::StateName;
use crate::state::{LockError, LockInfo, Store};

/// Moves in the state that the Workspace succeeds to, or waits for a person to. Call it with the claim on `own`.
pub async fn adopt(scope: Scope<'_>, workspace: &Workspace, own: &StateName) -> Result<Checked<()>> {
    match rename(scope, workspace, own).await? {
        Ok(()) => keep::require_restored(scope, workspace, own).await,
        stopped => Ok(stopped),
    }
}

/// Does nothing if there is nothing to move.
async fn rename(scope: Scope<'_>, workspace: &Workspace, own: &StateName) -> Result<Checked<()>> {
    let Some(old) = &workspace.spec.state.adopt_from else { return Ok(Ok(())) };
    let theirs = match state_of(scope, workspace, old).await? {
        Ok(theirs) if theirs.secret() != own.secret() => theirs,
        other => return Ok(other.map(drop)),
    };
    let awaited =
        [(Kind::Secret, theirs.secret()), (Kind::Secret, claim::name(&theirs)), (Kind::Lease, theirs.lease())];
    locked(&scope.context.references).add(scope.key, awaited);
    let secrets = scope.api::<Secret>();
    let Some(found) = snapshot(&secrets, &theirs).await? else { return Ok(Ok(())) };
    if snapshot(&secrets, own).await?.is_some_and(|ours| ours != found) {
        return Ok(Err(both_exist(own, &theirs, old)));
    }
    if let Err(obstacle) = claim::take(scope, workspace, &theirs).await? {
        return Ok(Err(obstacle));
    }

    let (source, target) = (scope.store(&theirs), scope.store(own).with_labels(scope.labels()));
    match source.lock(&LockInfo::new("adoptFrom")).await {
        Ok(()) => {}
        Err(LockError::Failed(errors)) => return Err(errors.into()),
        Err(LockError::Held(_)) => {
            let who = source.holder().await?.as_ref().map_or(String::new(), locked_by);
            let message = format!("Waiting to take over the state of Workspace {old}. {who}");
            return Ok(Err(Obstacle { reason: Reason::StateLocked, message }));
        }
    }
    let moved = async {
        if !has_state(&secrets, own).await? {
            source.copy_to(&target).await?;
        }
        if snapshot(&secrets, own).await? != snapshot(&secrets, &theirs).await? || !target.covers(&source).await? {
            return Ok(Err(both_exist(own, &theirs, old)));
        }
        source.delete().await?;
        tracing::info!(namespace = scope.key.namespace, "moved {} to {}", theirs.secret(), own.secret());
        Ok(Ok(()))
    };
    let moved = moved.await;
    // Folding would change the old head, and the next attempt would take the two for different states.
    source.unlock_as_it_is().await?;
    moved
}

/// By the old Workspace if it is there, then by the label that it left on its Secrets, then by its name.
async fn state_of(scope: Scope<'_>, workspace: &Workspace, old: &str) -> Result<Checked<StateName>> {
    let ours = &workspace.spec.terraform_workspace;
    let suffix = match call("read a Workspace", scope.api::<Workspace>().get_opt(old)).await? {
        Some(old) if old.spec.terraform_workspace != *ours => {
            return Ok(Err(invalid(format!(
                "Workspace {} has the terraformWorkspace {:?}. Make this one anew with the same, or names that \
                 derive from terraform.workspace would change.",
                old.name_any(),
                old.spec.terraform_workspace
            ))));
        }
        Some(old) => old.secret_suffix(),
        None => {
            let labelled = ListParams::default().labels(&format!("{}={old}", names::WORKSPACE_LABEL));
            let secrets = call("list Secrets", scope.api::<Secret>().list_metadata(&labelled)).await?;
            let heads: BTreeSet<_> = secrets.iter().filter_map(|it| StateName::of_secret(&it.name_any())).collect();
            let prefix = format!("tfstate-{ours}-");
            match heads.iter().filter_map(|head| head.strip_prefix(&prefix)).collect::<Vec<_>>()[..] {
                [] => names::default_suffix(old),
                [only] => only.into(),
                ref several => {
                    let advice = "Make this Workspace anew with the right one as spec.state.secretSuffix.";
                    return Ok(Err(invalid(format!("Workspace {old} left the states {several:?}. {advice}"))));
                }
            }
        }
    };
    Ok(StateName::new(ours, &suffix).map_err(|errors| invalid(errors.to_string())))
}

fn both_exist(own: &StateName, theirs: &StateName, old: &str) -> Obstacle {
    let message = format!(
        "Cannot take over the state {} of Workspace {old}: this Workspace has another, {}. Remove \
         spec.state.adoptFrom, or delete the one that is not wanted.",
        theirs.secret(),
        own.secret()
    );
    Obstacle { reason: Reason::StateConflict, message }
}
