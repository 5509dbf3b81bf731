//! A state's head and journal as last read. Every write is conditional on this view.

use k8s_openapi::api::core::v1::Secret;

use super::fault::{self, Attempt};
use super::head::Head;
use super::journal::Journal;
use super::parts::{PART_SIZE, Part, Parts};
use super::slot::Kind;
use crate::state::{InDoubt, Record, State, Stored};

/// The takeover that last sealed an object.
const EPOCH: &str = "loam.dev/epoch";
/// A state that is smaller than this, zipped, is given no parts until a run asks.
const SMALL_STATE: usize = 16 << 10;

pub(super) struct View {
    pub head: Head,
    pub journal: Journal,
    pub parts: Parts,
}

impl View {
    pub fn is_pending(&self) -> Attempt<bool> {
        Ok(self.journal.index()?.id.is_some_and(|id| Some(id.as_str()) != self.head.folded_journal()))
    }

    pub fn was_written_by_loam(&self) -> bool {
        self.head.slot.was_written_by_loam() || self.journal.slot.was_written_by_loam()
    }

    pub fn versions(&self) -> [Option<String>; 2] {
        [self.head.slot.version(), self.journal.slot.version()]
    }

    /// Enough parts for those in use, a journal, and a next state of twice the size.
    pub fn parts_to_reserve(&self) -> Attempt<usize> {
        let (busy, size) = (self.busy()?, self.head.stored_size()?);
        let spare = if size < SMALL_STATE && busy.is_empty() { 0 } else { 1 + 4 * size / PART_SIZE };
        Ok(busy.iter().map(|part| part.number).max().unwrap_or(0).max(busy.len() + spare))
    }

    pub async fn read(&self) -> Attempt<Stored> {
        let snapshot = self.head.read(&self.parts).await?;
        let found = snapshot.state.lineage.as_str();
        if let Some(expected) = self.journal.index()?.lineage
            && expected != found
            && self.head.written_lineage() != Some(found)
        {
            return Err(fault::state_replaced(&self.head.slot, &self.journal.slot, &expected, found));
        }
        if !self.is_pending()? {
            return Ok(snapshot);
        }
        let replayed = Stored::replay(snapshot, self.journal.read(&self.parts).await?);
        Ok(replayed.map_err(|errors| errors.map(|error| error.about(&self.journal.slot)))?)
    }

    /// Moves both objects on, so that no write based on an earlier view can succeed.
    pub async fn seal(&mut self, epoch: i32) -> Attempt<()> {
        let edit = move |secret: &mut Secret| secret.annotate(EPOCH, epoch);
        self.journal.slot.write(edit).await?;
        self.head.slot.write(edit).await
    }

    pub async fn append(&mut self, records: &[Record]) -> Attempt<()> {
        self.settle().await?;
        let busy = self.busy()?;
        self.journal.append(&self.parts, &busy, self.head.folded_journal(), records).await
    }

    pub async fn commit(&mut self, state: &State, in_doubt: &[InDoubt]) -> Attempt<()> {
        self.settle().await?;
        let busy = self.busy()?;
        self.head.write(&self.parts, &busy, state, in_doubt, self.journal.index()?.id).await?;
        // The state is saved, and its head has retired the journal. The rest is tidying.
        match self.journal.clear((!state.objects.is_empty()).then(|| state.lineage.clone())).await {
            Ok(()) => self.parts.wipe(&self.head.slot, &busy).await,
            Err(fault) => tracing::debug!(?fault, "the folded journal was not emptied"),
        }
        Ok(())
    }

    pub async fn settle(&mut self) -> Attempt<()> {
        self.head.slot.settle().await?;
        self.journal.slot.settle().await
    }

    fn busy(&self) -> Attempt<Vec<Part>> {
        Ok([self.head.parts()?, self.journal.index()?.parts].concat())
    }
}
