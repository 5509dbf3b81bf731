//! Ctrl-C and SIGTERM: the first drains and saves, the second exits.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{Exit, prompt, terminal};
use crate::diagnostic::{Diagnostic, Result};

pub fn cancel_on_signal(cancel: CancellationToken) -> Result<()> {
    let deaf = |error| Diagnostic::error("Cannot listen for signals").detail(error);
    let mut interrupts = signal(SignalKind::interrupt()).map_err(deaf)?;
    let mut terminations = signal(SignalKind::terminate()).map_err(deaf)?;
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupts.recv() => {}
                _ = terminations.recv() => {}
            }
            if cancel.is_cancelled() {
                prompt::restore_echo();
                terminal::eprint("\nExiting now. Finished changes are on record; those in flight are in doubt.\n");
                std::process::exit(Exit::Failure as i32);
            }
            cancel.cancel();
            terminal::eprint("\nInterrupted. Waiting for the calls in flight; interrupt again to exit at once.\n");
        }
    });
    Ok(())
}
