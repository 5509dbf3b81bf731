//! A state's copy: its Secrets as they are, under another state's name. So it is as readable as the original, and a
//! state that is large, damaged or encrypted is copied like any other.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::api::{DeleteParams, ObjectMeta, PostParams};
use kube::{Api, ResourceExt};
use sha2::{Digest, Sha256};

use super::{AGAIN, HELD_FOR, Listed, Versions, home, versions};
use crate::api::names;
use crate::cluster::{STOCK_WORKSPACE_LABEL, StateName};
use crate::controller::context::Scope;
use crate::controller::error::{Result, call};
use crate::controller::listing::{self, SecretMeta};
use crate::state::Store;

/// Labels: the original's namespace, and its UID, which tells it from a later one of the same name.
pub const FROM: &str = "loam.dev/kept-from";
pub const FROM_UID: &str = "loam.dev/kept-from-uid";
/// Annotations: the name of the original's head, and the `resourceVersion` that was copied.
pub const OF: &str = "loam.dev/kept-state";
pub const VERSION: &str = "loam.dev/kept-version";
/// A head with more bytes than this is taken to hold resources, and is not read to find out.
const SMALL: usize = 16 << 10;
/// Likewise, for what the head, the journal or the notes unpack to.
const SMALL_UNPACKED: usize = 4 << 20;

pub struct Copy<'a> {
    scope: Scope<'a>,
    home: Api<Secret>,
    uid: String,
    /// The names of the two heads.
    original: String,
    name: String,
    stored: Vec<Listed>,
}

/// The Secrets of a namespace's copies, by the head of their original.
pub async fn all(scope: Scope<'_>, namespace: &Namespace) -> Result<BTreeMap<String, Vec<Listed>>> {
    let mut copies = BTreeMap::<_, Vec<_>>::new();
    let Some(home) = home(scope.context, &scope.key.namespace) else { return Ok(copies) };
    let api = Api::namespaced(scope.context.client.clone(), home);
    let of_namespace = format!("{FROM_UID}={}", namespace.uid().unwrap_or_default());
    let with_head = |secret: SecretMeta| Some((secret.annotations().get(OF)?.clone(), Listed::of(&secret)));
    for (head, secret) in listing::list("list the copies of states", &api, &of_namespace, with_head).await? {
        copies.entry(head).or_default().push(secret);
    }
    Ok(copies)
}

/// The order of writing in which a copy is whole after each step: what is listed comes before what lists it, and an
/// older journal is retired by a newer head.
pub fn rank(head: &str, secret: &str) -> u8 {
    match state_named(head, None) {
        Ok(state) if secret == state.journal() => 3,
        Ok(state) if secret == state.annex() => 2,
        _ => u8::from(secret == head),
    }
}

/// Any split of a head's name gives the same Secrets. The true one matters only for the stock labels.
pub fn state_named(head: &str, workspace: Option<&str>) -> crate::diagnostic::Result<StateName> {
    let rest = head.strip_prefix("tfstate-").unwrap_or_default();
    let splits = rest.match_indices('-').map(|(at, _)| (&rest[..at], &rest[at + 1..]));
    let mut valid = splits.filter(|(first, _)| workspace.is_none_or(|known| known == *first));
    valid.find_map(|(first, suffix)| StateName::new(first, suffix).ok()).map_or_else(|| StateName::new(rest, ""), Ok)
}

impl<'a> Copy<'a> {
    /// `None` if the namespace's states are not kept.
    pub fn new(scope: Scope<'a>, namespace: &Namespace, head: &str, stored: Vec<Listed>) -> Option<Self> {
        let home = Api::namespaced(scope.context.client.clone(), home(scope.context, &scope.key.namespace)?);
        let (uid, readable) = (namespace.uid()?, format!("{}-{}", scope.key.namespace, head.strip_prefix("tfstate-")?));
        // Long enough that no tenant can choose a name that gives another's copy.
        let seed = format!("{uid} {head}");
        let name =
            format!("tfstate-kept-{}{}", names::derived(&readable, &seed), hex::encode(&Sha256::digest(&seed)[4..9]));
        Some(Self { scope, home, uid, original: head.into(), name, stored })
    }

    pub fn exists(&self) -> bool {
        !self.stored.is_empty()
    }

    pub fn originals(&self) -> impl Iterator<Item = String> {
        self.stored.iter().map(|copy| copy.name.replacen(&self.name, &self.original, 1))
    }

    /// Copies those of `secrets` that have changed, if all are still as they were listed. Says when to try again:
    /// at once if they are not.
    pub async fn update(&self, secrets: &[Listed]) -> Result<Option<Duration>> {
        let Some(head) = self.read(secrets.iter().find(|secret| secret.name == self.original)).await? else {
            return Ok(Some(Duration::ZERO));
        };
        let Some(state) = head.data.as_ref().and_then(|data| data.get("tfstate")) else { return Ok(None) };
        let (name, mut again) = (state_named(&self.original, None)?, None);
        // A large state's head is a small list of parts.
        if state.0.len() < SMALL && !state.0.starts_with(b"{") {
            let store = self.scope.store(&name).with_read_limit(SMALL_UNPACKED);
            if store.holder().await?.is_some() {
                again = Some(AGAIN);
            } else if store
                .read()
                .await
                .is_ok_and(|it| it.state.exists() && it.state.objects.is_empty() && it.in_doubt.is_empty())
            {
                return self.delete().await.map(|()| None);
            }
        }
        let mut changed = Vec::new();
        for secret in secrets {
            let copied = self.copy_of(&secret.name).and_then(|copy| copy.copied.as_ref());
            if copied != secret.version.as_ref() {
                let whole = match self.read(Some(secret)).await? {
                    None if secret.name == name.journal() => self.newer_journal(&name, secrets).await?,
                    whole => whole,
                };
                let Some(whole) = whole else { return Ok(Some(Duration::ZERO)) };
                changed.push(whole);
            }
        }
        // A part that was emptied is still listed by the old head.
        changed
            .sort_by_key(|it| (it.data.as_ref().is_none_or(BTreeMap::is_empty), rank(&self.original, &it.name_any())));
        for secret in changed {
            self.write(secret).await?;
            // It is settled only once a listing has shown it.
            again = Some(AGAIN);
        }
        Ok(again)
    }

    pub async fn delete(&self) -> Result<()> {
        for secret in &self.stored {
            call("delete a state's copy", self.home.delete_opt(&secret.name, &DeleteParams::default())).await?;
        }
        Ok(())
    }

    /// `None` unless it is as it was listed.
    async fn read(&self, listed: Option<&Listed>) -> Result<Option<Secret>> {
        let Some(listed) = listed else { return Ok(None) };
        let found = call("read a state", self.scope.api::<Secret>().get_opt(&listed.name)).await?;
        Ok(found.filter(|found| found.resource_version() == listed.version))
    }

    /// A busy apply's journal is never as it was listed. A later one fits the other Secrets, if they have not moved.
    async fn newer_journal(&self, state: &StateName, listed: &[Listed]) -> Result<Option<Secret>> {
        let (api, name) = (self.scope.api::<Secret>(), state.journal());
        let journal = call("read a state", api.get_opt(&name)).await?;
        let mut now: Versions = listing::versions_of(self.scope, state).await?.into_iter().collect();
        now.remove(&name);
        Ok(journal.filter(|_| now == versions(listed.iter().filter(|it| state.owns(&it.name) && it.name != name))))
    }

    fn name_of(&self, original: &str) -> String {
        original.replacen(&self.original, &self.name, 1)
    }

    fn copy_of(&self, original: &str) -> Option<&Listed> {
        let name = self.name_of(original);
        self.stored.iter().find(|copy| copy.name == name)
    }

    async fn write(&self, original: Secret) -> Result<()> {
        let (name, old) = (self.name_of(&original.name_any()), self.copy_of(&original.name_any()));
        // GitOps tools would prune what carried their marks.
        let (mut labels, mut annotations) = (original.labels().clone(), original.annotations().clone());
        // A restore needs this one. With no other stock label, a copy is found by no stock tool.
        labels.retain(|key, _| key == STOCK_WORKSPACE_LABEL);
        labels.extend([(FROM.into(), self.scope.key.namespace.clone()), (FROM_UID.into(), self.uid.clone())]);
        annotations.retain(|key, _| key == "encoding" || (key.starts_with("loam.dev/") && key != HELD_FOR));
        annotations.insert(OF.into(), self.original.clone());
        annotations.insert(VERSION.into(), original.resource_version().unwrap_or_default());
        let metadata = ObjectMeta {
            name: Some(name.clone()),
            labels: Some(labels),
            annotations: Some(annotations),
            resource_version: old.and_then(|old| old.version.clone()),
            ..ObjectMeta::default()
        };
        let (copy, params) = (Secret { metadata, data: original.data, ..Secret::default() }, PostParams::default());
        match old {
            Some(_) => call("copy a state", self.home.replace(&name, &params, &copy)).await.map(drop),
            None => call("copy a state", self.home.create(&params, &copy)).await.map(drop),
        }
    }
}
