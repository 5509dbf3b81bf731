//! Ctrl-C and SIGTERM.

use std::io;

use tokio::signal::unix::{SignalKind, signal};

/// From now on neither signal ends the process, and each calls `react`.
pub fn on_signals(react: impl Fn() + Send + 'static) -> io::Result<()> {
    let (mut interrupts, mut terminations) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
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
