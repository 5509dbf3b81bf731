//! The three things that make a run drain and save: a signal, its timeout, and its Plan.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::tracker::Tracker;
use crate::diagnostic::Result;
use crate::run::on_signals;

#[derive(Clone, Copy, Debug)]
pub enum Cause {
    Signal,
    Timeout,
    Cancel,
}

#[derive(Clone, Default)]
pub struct Stop {
    pub token: CancellationToken,
    cause: Arc<OnceLock<Cause>>,
}

impl Stop {
    pub fn on_signals() -> Result<Self> {
        let stop = Self::default();
        let signalled = stop.clone();
        on_signals(move || signalled.begin(Cause::Signal))?;
        Ok(stop)
    }

    pub async fn on_request(self, tracker: Arc<Tracker>, timeout: Duration) {
        let called_off = tokio::time::timeout(timeout, tracker.called_off()).await;
        self.begin(if called_off.is_ok() { Cause::Cancel } else { Cause::Timeout });
    }

    pub fn cause(&self) -> Option<Cause> {
        self.cause.get().copied()
    }

    /// Ends `grace` after the run was told to stop.
    pub async fn overdue(&self, grace: Duration) {
        self.token.cancelled().await;
        tokio::time::sleep(grace).await;
    }

    fn begin(&self, cause: Cause) {
        if self.cause.set(cause).is_ok() {
            tracing::info!(?cause, "stopping");
            self.token.cancel();
        }
    }
}
