//! Keeping states from going with their namespace.
//!
//! Each state that holds resources has a copy in the controller's own namespace, made ahead. So a deletion need not
//! wait for a controller, which may be down or uninstalled, or may lose its rights with the namespace. Only an apply
//! writes faster than a copy can follow: for its length, a finalizer holds the state until it has been copied.

mod copy;
mod earlier;
mod listed;
mod restore;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tokio::sync::OnceCell;

use self::copy::Copy;
use self::earlier::Earlier;
pub use self::earlier::{forget, require_restored};
use self::listed::Listed;
pub use self::restore::restore;
use super::context::{Context, Key, Scope, locked};
use super::error::{Result, call};
use super::listing::{self, SecretMeta};
use super::{claim, runs};
use crate::api::Workspace;

const FINALIZER: &str = "loam.dev/keep-state";
/// Changes with each apply, so that letting go of an earlier one's hold cannot undo it.
const HELD_FOR: &str = "loam.dev/held-for";
const AGAIN: Duration = Duration::from_secs(10);

type Versions = BTreeMap<String, Option<String>>;

/// What need not be read again, by namespace.
#[derive(Default)]
pub struct Settled {
    /// By head, the versions of a state and of its copy that need nothing more.
    versions: BTreeMap<String, BTreeMap<String, [Versions; 2]>>,
    earlier: BTreeMap<String, Earlier>,
}

/// What is known of one state of a namespace.
#[derive(Clone, Copy, Debug, Default)]
struct Facts {
    terminating: bool,
    /// An apply may still write to it.
    applying: bool,
    has_head: bool,
    /// Its Secrets have the finalizer.
    held: bool,
    /// A Workspace has it.
    claimed: bool,
    /// A Secret that was copied is gone.
    incomplete: bool,
}

#[derive(Debug, PartialEq)]
enum Step {
    Leave,
    Copy,
    Forget,
}

fn step(facts: Facts) -> Step {
    match facts {
        Facts { held: true, applying: true, .. } => Step::Leave,
        // The copy is all that is left, or is whole where the state no longer is.
        Facts { terminating: true, has_head: false, .. } => Step::Leave,
        Facts { terminating: true, incomplete: true, held: false, .. } => Step::Leave,
        Facts { has_head: true, .. } => Step::Copy,
        // It has vanished from under its Workspace, and the copy can bring it back.
        Facts { claimed: true, .. } => Step::Leave,
        _ => Step::Forget,
    }
}

/// Whether the controller's rights would outlast a namespace. If not, it could never take a finalizer off.
pub async fn can_hold(client: &Client) -> Result<bool> {
    let everywhere = json!({"spec": {"resourceAttributes": {"verb": "patch", "resource": "secrets"}}});
    let (api, review) = (Api::all(client.clone()), serde_json::from_value(everywhere).unwrap_or_default());
    let answer: SelfSubjectAccessReview =
        call("ask for the controller's rights", api.create(&PostParams::default(), &review)).await?;
    Ok(answer.status.is_some_and(|status| status.allowed))
}

fn home<'a>(context: &'a Context, namespace: &str) -> Option<&'a str> {
    context.settings.keep_states_in.as_deref().filter(|home| *home != namespace)
}

/// Puts the finalizer on the Secrets that the apply `run` may write.
pub async fn hold(scope: Scope<'_>, run: &str, secrets: &[String]) -> Result<()> {
    if !scope.context.can_hold || home(scope.context, &scope.key.namespace).is_none() {
        return Ok(());
    }
    let patch = Patch::Strategic(json!({"metadata": {"finalizers": [FINALIZER], "annotations": {HELD_FOR: run}}}));
    for name in secrets {
        scope.patch_if_there::<Secret>("hold a state's Secret", name, &patch).await?;
    }
    Ok(())
}

/// Takes note of a Secret that has changed.
pub fn notice(context: &Context, secret: &SecretMeta) {
    let (namespace, listed) = (secret.namespace().unwrap_or_default(), Listed::of(secret));
    if listed.head().is_some() && (home(context, &namespace).is_some() || listed.is_held()) {
        // An apply's writes come thick and fast, and its end brings on a turn anyway.
        let can_wait = listed.is_held() && !listed.is_deleted;
        context.keep_chores.add_after(&namespace, if can_wait { AGAIN } else { Duration::ZERO });
    }
    // A copy that was deleted by mistake is made again.
    let is_home = context.settings.keep_states_in.as_ref() == Some(&namespace);
    if let Some(from) = secret.labels().get(copy::FROM).filter(|from| is_home && **from != namespace) {
        context.keep_chores.add_after(from, AGAIN);
    }
}

/// Brings the copies of a namespace's states up to date, and lets go of what no apply needs held.
pub async fn tend(context: &Context, namespace: &str) -> Option<Duration> {
    let key = Key { namespace: namespace.into(), name: String::new() };
    match turn(Scope { context, key: &key }).await {
        Ok(again) => again,
        Err(error) => {
            tracing::warn!(namespace, "States are not kept from a deletion of their namespace. {error}");
            Some(AGAIN * 6)
        }
    }
}

/// A turn lists all of its namespace, so a long one is followed by a longer rest, and the next does more at once.
/// Where no finalizer holds what an apply writes, the copy must follow it closely.
pub fn rest_after(context: &Context, took: Duration) -> Duration {
    if context.can_hold { (took * 4).min(AGAIN) } else { Duration::ZERO }
}

/// Never ends. A controller that serves one namespace is elected there, so once that is being deleted none leads.
pub async fn without_a_leader(context: &Context) {
    let Some(name) = context.settings.namespace.as_ref().filter(|_| context.can_hold) else {
        return std::future::pending().await;
    };
    let namespaces = Api::<Namespace>::all(context.client.clone());
    loop {
        tokio::time::sleep(Duration::from_secs(2)).await;
        let found = call("read a namespace", namespaces.get(name)).await;
        if found.is_ok_and(|namespace| namespace.metadata.deletion_timestamp.is_some()) {
            tend(context, name).await;
        }
    }
}

async fn turn(scope: Scope<'_>) -> Result<Option<Duration>> {
    let (Scope { context, key }, mut states) = (scope, BTreeMap::<String, Vec<Listed>>::new());
    let of_a_state = |secret: SecretMeta| Some(Listed::of(&secret)).and_then(|it| Some((it.head()?, it)));
    for (head, secret) in listing::list("list Secrets", &scope.api(), "", of_a_state).await? {
        states.entry(head).or_default().push(secret);
    }
    // After the Secrets: if its deletion took one of those, it is seen to be terminating.
    let namespaces = Api::<Namespace>::all(context.client.clone());
    let Some(namespace) = call("read a namespace", namespaces.get_opt(&key.namespace)).await? else {
        let mut settled = locked(&context.settled);
        settled.versions.remove(&key.namespace);
        settled.earlier.remove(&key.namespace);
        return Ok(None);
    };
    let applying = runs::applying(scope).await?;
    let mut copies = copy::all(scope, &namespace).await?;
    let heads: BTreeSet<String> = states.keys().chain(copies.keys()).cloned().collect();
    let before = locked(&context.settled).versions.remove(&key.namespace).unwrap_or_default();
    let wanted = OnceCell::new();
    let (mut settled, mut again) = (BTreeMap::new(), None);
    for head in heads {
        let all = states.remove(&head).unwrap_or_default();
        let stored = copies.remove(&head).unwrap_or_default();
        let copied = versions(&stored);
        let copy = Copy::new(scope, &namespace, &head, stored);
        let is_workspaces = all.iter().any(|secret| secret.is_workspaces);
        let (claims, secrets): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| it.name.starts_with(claim::PREFIX));
        let versions = versions(&secrets);
        let facts = Facts {
            terminating: namespace.metadata.deletion_timestamp.is_some(),
            applying: applying.contains(&head),
            has_head: versions.contains_key(&head),
            held: secrets.iter().any(Listed::is_held),
            claimed: !claims.is_empty(),
            incomplete: copy.as_ref().is_some_and(|copy| copy.originals().any(|name| !versions.contains_key(&name))),
        };
        let copy = copy.filter(|copy| is_workspaces || copy.exists());
        let (is_kept, both) = (copy.is_some(), [versions, copied]);
        let kept = match (copy, step(facts)) {
            (Some(_), Step::Copy) if before.get(&head) == Some(&both) => Ok(None),
            (Some(copy), Step::Copy) => copy.update(&secrets).await,
            (Some(copy), Step::Forget) => match wanted.get_or_try_init(|| wanted_states(scope)).await {
                // Its claim was deleted with it, and is about to be made again.
                Ok(wanted) if wanted.contains(&head) => Ok(Some(AGAIN * 6)),
                Ok(_) => copy.delete().await.map(|()| None),
                Err(error) => Err(error),
            },
            (None, _) | (_, Step::Leave) => Ok(None),
        };
        let is_safe = !facts.applying && kept.as_ref().is_ok_and(|again| *again != Some(Duration::ZERO));
        let released = release(scope, &head, &secrets, |secret| is_safe || (secret.is_deleted && !facts.terminating));
        let next = match released.await.and(kept) {
            Ok(None) if facts.held && !is_safe => Some(AGAIN),
            Ok(next) => next,
            Err(error) if error.is_race() => Some(Duration::ZERO),
            Err(error) => {
                tracing::warn!(
                    namespace = key.namespace,
                    "{head} is not kept from a deletion of its namespace. {error}"
                );
                Some(AGAIN)
            }
        };
        settled.extend((is_kept && next.is_none()).then_some((head, both)));
        again = again.into_iter().chain(next).min();
    }
    if !settled.is_empty() {
        locked(&context.settled).versions.insert(key.namespace.clone(), settled);
    }
    Ok(again)
}

fn versions<'a>(secrets: impl IntoIterator<Item = &'a Listed>) -> Versions {
    secrets.into_iter().map(|it| (it.name.clone(), it.version.clone())).collect()
}

/// The heads of the states that the namespace's Workspaces name.
async fn wanted_states(scope: Scope<'_>) -> Result<BTreeSet<String>> {
    let head = |workspace: Workspace| workspace.is_served().then_some(claim::state_of(&workspace).ok()?.secret());
    Ok(listing::list("list Workspaces", &scope.api(), "", head).await?.into_iter().collect())
}

/// Each on the condition that it is as it was copied. The parts go last, since the others list them.
async fn release(scope: Scope<'_>, head: &str, secrets: &[Listed], may: impl Fn(&Listed) -> bool) -> Result<()> {
    let mut due: Vec<_> = secrets.iter().filter(|secret| secret.is_held() && may(secret)).collect();
    due.sort_by_key(|secret| std::cmp::Reverse(copy::rank(head, &secret.name)));
    for secret in due {
        let others: Vec<_> = secret.finalizers.iter().filter(|finalizer| *finalizer != FINALIZER).collect();
        let metadata =
            json!({"resourceVersion": secret.version, "finalizers": others, "annotations": {HELD_FOR: null}});
        let (api, patch) = (scope.api::<Secret>(), Patch::Merge(json!({"metadata": metadata})));
        call("let go of a state's Secret", api.patch_metadata(&secret.name, &PatchParams::default(), &patch)).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_goes_only_with_a_state_that_was_deleted_on_purpose() {
        let live = Facts { has_head: true, claimed: true, ..Facts::default() };
        let dying = Facts { terminating: true, ..live };
        for (facts, expected) in [
            (live, Step::Copy),
            (Facts { claimed: false, ..live }, Step::Copy),
            (Facts { applying: true, ..live }, Step::Copy),
            (Facts { applying: true, held: true, ..live }, Step::Leave),
            (Facts { has_head: false, ..live }, Step::Leave),
            (Facts::default(), Step::Forget),
            (dying, Step::Copy),
            (Facts { held: true, applying: true, ..dying }, Step::Leave),
            (Facts { held: true, incomplete: true, ..dying }, Step::Copy),
            (Facts { incomplete: true, ..dying }, Step::Leave),
            (Facts { has_head: false, claimed: false, ..dying }, Step::Leave),
        ] {
            assert_eq!(step(facts), expected, "{facts:?}");
        }
    }
}
