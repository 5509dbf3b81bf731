//! The record of an apply. The final state is the replay of the same records that the journal holds.

use std::sync::Arc;

use tokio::sync::mpsc;

use crate::address::ObjectAddress;
use crate::diagnostic::Result;
use crate::state::{Journal, Mutation, Object, Record, Stored};

pub(super) struct Ledger {
    journal: Journal,
    records: mpsc::UnboundedSender<Record>,
}

/// The owner's end, which sees every record even if the step that wrote it crashed.
pub(super) struct Records(mpsc::UnboundedReceiver<Record>);

impl Ledger {
    pub fn new(journal: Journal) -> (Self, Records) {
        let (records, receiver) = mpsc::unbounded_channel();
        (Self { journal, records }, Records(receiver))
    }

    /// If this fails, the change must not start.
    pub async fn intend(&self, address: &ObjectAddress, action: Mutation) -> Result<()> {
        let intent = Record::Intent { address: address.clone(), action };
        self.journal.record(vec![intent.clone()]).await?;
        self.keep([intent]);
        Ok(())
    }

    /// What has happened. It reaches the final state even if the journal cannot be written.
    pub async fn record(&self, records: Vec<Record>) -> Result<()> {
        self.keep(records.iter().cloned());
        self.journal.record(records).await
    }

    fn keep(&self, records: impl IntoIterator<Item = Record>) {
        // The receiver outlives the walk.
        records.into_iter().for_each(|record| drop(self.records.send(record)));
    }
}

impl Records {
    /// `unrecorded` are data sources, which can be read again and so need no journal.
    pub fn replay(mut self, start: Stored, unrecorded: Vec<(ObjectAddress, Option<Arc<Object>>)>) -> Result<Stored> {
        let begin = Record::Begin { lineage: start.state.lineage.clone(), serial: start.state.serial };
        let read = unrecorded.into_iter().map(|(address, object)| Record::Object { address, object });
        Stored::replay(start, [begin].into_iter().chain(read).chain(std::iter::from_fn(|| self.0.try_recv().ok())))
    }
}

pub(super) fn put(address: &ObjectAddress, object: Option<Object>) -> Record {
    Record::Object { address: address.clone(), object: object.map(Arc::new) }
}

pub(super) fn settled(address: &ObjectAddress) -> Record {
    Record::Settled { address: address.clone() }
}
