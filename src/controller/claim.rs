//! One Workspace to a state. The first to create the claim has it, whichever controller serves the others.
//!
//! The claim also holds the Workspace's digest key, and is deleted with the Workspace.

use bytes::Bytes;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Resource, ResourceExt};

use super::agenda::Version;
use super::context::{Key, Scope};
use super::decide::Obstacle;
use super::error::{Result, call};
use crate::api::{Reason, Workspace};
use crate::cluster::StateName;

pub const PREFIX: &str = "loam-claim-";
const KEY: &str = "digest-key";

pub fn name(state: &StateName) -> String {
    format!("{PREFIX}{}", state.secret())
}

/// What the state's head holds, which is nothing in one that was only made ahead.
pub async fn snapshot(secrets: &Api<Secret>, state: &StateName) -> Result<Option<ByteString>> {
    let head = call("read the state", secrets.get_opt(&state.secret())).await?;
    Ok(head.and_then(|head| head.data?.remove("tfstate")))
}

pub async fn has_state(secrets: &Api<Secret>, state: &StateName) -> Result<bool> {
    Ok(snapshot(secrets, state).await?.is_some())
}

pub fn state_of(workspace: &Workspace) -> crate::diagnostic::Result<StateName> {
    StateName::new(&workspace.spec.terraform_workspace, &workspace.secret_suffix())
}

/// The digest key, unless another Workspace has the state.
pub async fn take(
    scope: Scope<'_>,
    workspace: &Workspace,
    state: &StateName,
) -> Result<std::result::Result<Bytes, Obstacle>> {
    let (secrets, name) = (scope.api::<Secret>(), name(state));
    let found = call("read the claim on the state", secrets.get_opt(&name)).await?;
    if let Some(claim) = &found {
        let is_ours = claim.owner_references().iter().any(|owner| Some(&owner.uid) == workspace.meta().uid.as_ref());
        if let Some(key) = claim.data.as_ref().and_then(|data| data.get(KEY)).filter(|_| is_ours) {
            return Ok(Ok(key.0.clone().into()));
        }
        if let Some(rival) = Key::labelling(claim).filter(|holder| holder != scope.key) {
            let alive = call("read a Workspace", scope.api::<Workspace>().get_opt(&rival.name)).await?;
            if let Some(message) = alive.and_then(|rival| objection(workspace, &rival, state)) {
                return Ok(Err(Obstacle { reason: Reason::StateConflict, message }));
            }
        }
    }
    let key = rand::random::<[u8; 32]>().to_vec();
    let metadata = ObjectMeta {
        name: Some(name.clone()),
        labels: Some(scope.labels()),
        owner_references: Some(workspace.owner_ref(&()).into_iter().collect()),
        resource_version: found.as_ref().and_then(ResourceExt::resource_version),
        ..ObjectMeta::default()
    };
    let claim = Secret { metadata, data: Some([(KEY.into(), ByteString(key.clone()))].into()), ..Secret::default() };
    let written = match found {
        Some(_) => call("claim the state", secrets.replace(&name, &PostParams::default(), &claim)).await?,
        None => call("claim the state", secrets.create(&PostParams::default(), &claim)).await?,
    };
    scope.saw(Version::of(&written));
    Ok(Ok(key.into()))
}

/// Why `workspace` cannot have a state that `rival` has claimed.
fn objection(workspace: &Workspace, rival: &Workspace, state: &StateName) -> Option<String> {
    let adopts = |new: &Workspace, old: &Workspace| new.spec.state.adopt_from == old.metadata.name;
    let (name, secret) = (rival.name_any(), state.secret());
    if adopts(rival, workspace) {
        return Some(format!("Workspace {name} has taken over the state {secret}. This Workspace can be deleted."));
    }
    // By the Secret's name: `eu` with `west-db` is the same state as `eu-west` with `db`.
    let has_it = rival.spec.state.adopt_from.is_some() || state_of(rival).is_ok_and(|theirs| theirs.secret() == secret);
    (has_it && !adopts(workspace, rival)).then(|| {
        format!(
            "Workspace {name} already uses the state {secret}. Delete one of the two, make this one anew with \
             another spec.state.secretSuffix, or rename that one with spec.state.adoptFrom."
        )
    })
}
