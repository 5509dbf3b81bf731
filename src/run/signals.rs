//! Ctrl-C and SIGTERM.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::diagnostic::{Diagnostic, Result};

/// From now on neither signal ends the process, and each calls `react`.
pub fn on_signals(react: impl Fn() + Send + 'static) -> Result<()> {
    let deaf = |error| Diagnostic::error("Cannot handle signals").detail(error);
    let mut interrupts = signal(SignalKind::interrupt()).map_err(deaf)?;
    let mut terminations = signal(SignalKind::terminate()).map_err(deaf)?;
    tokio::spawn(async move {
        loop {
            tokio::select! {
                Some(()) = interrupts.recv() => react(),
                Some(()) = terminations.recv() => react(),
                else => return,
            }
        }
    });
    Ok(())
}

/// A token that either signal cancels.
pub fn shutdown_on_signal() -> Result<CancellationToken> {
    let shutdown = CancellationToken::new();
    let signalled = shutdown.clone();
    on_signals(move || signalled.cancel())?;
    Ok(shutdown)
}
