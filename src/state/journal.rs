//! Group commit: records that arrive during one write share the next.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::{Record, Store};
use crate::diagnostic::{Diagnostic, Result};

/// The most callers that share a write.
const BATCH: usize = 256;

type Request = (Vec<Record>, oneshot::Sender<Result<()>>);

#[derive(Clone, Debug)]
pub struct Journal {
    requests: mpsc::UnboundedSender<Request>,
}

impl Journal {
    /// Starts the writing task, which ends with the last clone.
    pub fn new(store: Arc<dyn Store>) -> Self {
        let (requests, queue) = mpsc::unbounded_channel();
        tokio::spawn(write_batches(store, queue));
        Self { requests }
    }

    /// Queues the records at once, in the order of the calls, and resolves when they are durable.
    /// Dropping the future does not take them back.
    pub fn record(&self, records: Vec<Record>) -> impl Future<Output = Result<()>> + Send + use<> {
        let (reply, written) = oneshot::channel();
        // A writer that is gone drops `reply`, which is reported below.
        let _ = self.requests.send((records, reply));
        async { written.await.unwrap_or_else(|_| Err(Diagnostic::error("The journal's writer has stopped").into())) }
    }
}

async fn write_batches(store: Arc<dyn Store>, mut queue: mpsc::UnboundedReceiver<Request>) {
    let mut batch = Vec::new();
    while queue.recv_many(&mut batch, BATCH).await > 0 {
        let (records, replies): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
        let records: Vec<Record> = records.into_iter().flatten().collect();
        let result = if records.is_empty() { Ok(()) } else { store.journal(&records).await };
        for reply in replies {
            let _ = reply.send(result.clone());
        }
    }
}
