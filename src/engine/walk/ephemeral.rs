//! Ephemeral resources: opened afresh in each walk, renewed while it lasts, and closed when it ends.

use std::sync::PoisonError;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::{Client, Report, Site, Walk, locate};
use crate::diagnostic::{Diagnostics, Outcome, Result};
use crate::engine::Activity;
use crate::provider::Opened;
use crate::value::{Marks, Value};

/// A task that renews one resource until told to close it.
pub(super) struct Keeper {
    close: CancellationToken,
    task: JoinHandle<Diagnostics>,
}

impl Site {
    pub async fn open_ephemeral(&self, report: &mut Report) -> Result<Value> {
        let (config, client) = (self.config(report)?, self.client()?);
        if !config.is_wholly_known() || !client.connection.settled {
            return self.finish(self.unknown(), report);
        }
        client.validate(&config, report).await?;
        let open = async { client.provider().open(client.kind(), &config).await.into_result(&mut report.diagnostics) };
        let opened = client.announce(Activity::Open, None, open, |_| None).await?;
        let value = client.marked_like(&config, &opened.value).marked(Marks::EPHEMERAL);
        self.walk.remember_secrets(&value);

        let close = CancellationToken::new();
        let Client { connection, schema, address, .. } = client;
        let (walk, closing) = (self.walk.clone(), close.clone());
        let task = tokio::spawn(async move {
            let client = Client { walk: &walk, connection, schema, address, meta: None };
            locate(keep_open(&client, opened, closing).await, &client.address, None)
        });
        self.walk.keepers.lock().unwrap_or_else(PoisonError::into_inner).push(Keeper { close, task });
        self.finish(value, report)
    }
}

impl Walk {
    /// The last opened closes first, since it may have been opened through an earlier one.
    pub(super) async fn close_ephemerals(&self, report: &mut Report) {
        let keepers = std::mem::take(&mut *self.keepers.lock().unwrap_or_else(PoisonError::into_inner));
        for Keeper { close, task } in keepers.into_iter().rev() {
            close.cancel();
            match task.await {
                Ok(diagnostics) => report.diagnostics.extend(diagnostics),
                Err(crash) => report.crashed(&crash),
            }
        }
    }
}

async fn keep_open(
    client: &Client<'_>,
    Opened { mut private, mut renew_at, .. }: Opened,
    close: CancellationToken,
) -> Diagnostics {
    let mut found = Diagnostics::new();
    while let Some(time) = renew_at.take() {
        let wait = time.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default();
        if close.run_until_cancelled(tokio::time::sleep(wait)).await.is_some() {
            let Outcome { value, diagnostics } = client.provider().renew(client.kind(), &private).await;
            found.extend(diagnostics);
            (private, renew_at) = value.unwrap_or((private, None));
        }
    }
    close.cancelled().await;
    let closing = async {
        Outcome::from(client.provider().close_ephemeral(client.kind(), &private).await).into_result(&mut found)
    };
    let closed = client.announce(Activity::Close, None, closing, |()| None).await;
    found.keep(closed);
    found
}
