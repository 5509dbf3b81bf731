//! Copying, deleting and finding whole states.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;

use super::KubernetesStore;
use super::fault::{self, Attempt};
use super::names::{self, STOCK_WORKSPACE_LABEL};
use super::parts::{Numbered, count};
use super::slot::Slot;
use crate::diagnostic::Result;
use crate::state::{LockError, LockInfo, Store};

impl KubernetesStore {
    /// Copies the Secrets as they are, history and all, so the state need not be readable. It holds the target's lock
    /// meanwhile, and replaces neither a state nor changes that this one lacks. The head comes last.
    pub async fn copy_to(&self, target: &Self) -> Result<()> {
        match target.lock(&LockInfo::new("copy")).await {
            Err(LockError::Held(holder)) => return Err(fault::in_use(&target.name.secret(), holder).into()),
            other => other?,
        }
        let copied = self.copy_to_locked(target).await;
        let unlocked = target.unlock_as_it_is().await;
        copied.map_err(Into::into).and(unlocked)
    }

    async fn copy_to_locked(&self, target: &Self) -> Attempt<()> {
        let (ours, theirs) = futures::try_join!(self.load(), target.load())?;
        if !ours.head.holds_state() {
            return Err(fault::nothing_to_copy(&ours.head.slot));
        } else if theirs.head.holds_state() {
            return Err(fault::in_the_way(&theirs.head.slot));
        } else if !ours.covers(&theirs) {
            return Err(fault::newer_remains(&theirs.journal.slot, &theirs.annex.slot));
        }
        for rename in self.numbered(ours.highest_part()).await? {
            let name = rename(target);
            let place = if name.starts_with(&target.name.secret()) { &target.stock } else { &target.parts.place };
            copy(&self.stock.load(&rename(self)).await?, place.load(&name).await?).await?;
        }
        // As they were checked above.
        copy(&ours.annex.slot, theirs.annex.slot).await?;
        copy(&ours.journal.slot, theirs.journal.slot).await?;
        copy(&ours.head.slot, theirs.head.slot).await
    }

    /// Whether this state has all that `other` keeps beside its head.
    pub async fn covers(&self, other: &Self) -> Result<bool> {
        Ok(self.load().await?.covers(&other.load().await?))
    }

    /// Deletes every Secret of the state, the head last. The Lease stays.
    pub async fn delete(&self) -> Result<()> {
        let numbered = self.numbered(self.load().await?.highest_part()).await?;
        let mut names: Vec<String> = numbered.iter().map(|name| name(self)).collect();
        names.extend([self.name.annex(), self.name.journal(), self.name.secret()]);
        for name in names {
            self.stock.slot::<Secret>(&name).delete().await?;
        }
        Ok(())
    }

    /// The workspaces that have a state with this one's suffix, found by their labels as stock tools find them.
    pub async fn workspaces(&self) -> Result<BTreeSet<String>> {
        let heads = self.stock.list(&self.name.workspace_selector()).await?;
        Ok(heads.iter().filter_map(|head| head.labels().get(STOCK_WORKSPACE_LABEL).cloned()).collect())
    }

    /// The names of the parts and pieces, in any store. Highest first, so that what an interrupted deletion leaves is
    /// found again.
    async fn numbered(&self, highest_listed: usize) -> Attempt<Vec<Rename>> {
        let mut names: Vec<Rename> = Vec::new();
        for (name, listed) in [(names::part as Numbered, highest_listed), (names::terraform_piece, 0)] {
            for number in (1..=count(&self.stock, &self.name.secret(), name, listed).await?).rev() {
                names.push(Box::new(move |store| name(&store.name.secret(), number)));
            }
        }
        Ok(names)
    }
}

async fn copy(from: &Slot<Secret>, mut to: Slot<Secret>) -> Attempt<()> {
    let Some(source) = from.object().cloned() else { return Ok(()) };
    let edit = move |secret: &mut Secret| {
        secret.data = source.data.clone();
        secret.metadata.annotations = source.metadata.annotations.clone();
    };
    to.write(edit).await
}

type Rename = Box<dyn Fn(&KubernetesStore) -> String + Send + Sync>;
