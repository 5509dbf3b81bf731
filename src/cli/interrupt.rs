//! Ctrl-C and SIGTERM: the first drains and saves, the second exits.

use tokio_util::sync::CancellationToken;

use super::{Exit, prompt, terminal};
use crate::diagnostic::Result;
use crate::run::on_signals;

pub fn cancel_on_signal(cancel: CancellationToken) -> Result<()> {
    on_signals(move || {
        if cancel.is_cancelled() {
            prompt::restore_echo();
            terminal::eprint("\nExiting now. Finished changes are on record; those in flight are in doubt.\n");
            std::process::exit(Exit::Failure as i32);
        }
        cancel.cancel();
        terminal::eprint("\nInterrupted. Waiting for the calls in flight; interrupt again to exit at once.\n");
    })
}
