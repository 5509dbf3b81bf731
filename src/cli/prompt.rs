//! Questions to the person at the terminal.

use std::io;
use std::sync::{Mutex, PoisonError};

use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};
use tokio_util::sync::CancellationToken;

use super::terminal;
use crate::diagnostic::{Diagnostic, Result};

/// The terminal's settings from before echo was turned off.
static ECHOING: Mutex<Option<Termios>> = Mutex::new(None);

#[derive(Clone, Copy, PartialEq)]
pub enum Echo {
    On,
    Off,
}

/// One line of standard input, or `None` at its end.
pub async fn ask(question: impl std::fmt::Display, echo: Echo, cancel: &CancellationToken) -> Result<Option<String>> {
    let unreadable = |error: io::Error| Diagnostic::error("Cannot read the answer").detail(error);
    if echo == Echo::Off {
        stop_echo().map_err(unreadable)?;
    }
    terminal::print(format_args!("{question}\n\n  Enter a value: "));
    let line = cancel.run_until_cancelled(tokio::task::spawn_blocking(|| io::stdin().lines().next())).await;
    restore_echo();
    terminal::println("");
    let line = line.ok_or_else(|| Diagnostic::error("Interrupted").detail("Nothing was changed."))?;
    Ok(line.map_err(io::Error::from).and_then(Option::transpose).map_err(unreadable)?)
}

/// Whether the answer is `yes`.
pub async fn confirm(question: impl std::fmt::Display, cancel: &CancellationToken) -> Result<bool> {
    let answer = ask(format_args!("\n{question}\n  Only 'yes' will be accepted."), Echo::On, cancel).await?;
    Ok(answer.is_some_and(|answer| answer.trim() == "yes"))
}

fn stop_echo() -> io::Result<()> {
    // A pipe has no settings, and no echo.
    let Ok(mut settings) = tcgetattr(io::stdin()) else { return Ok(()) };
    *ECHOING.lock().unwrap_or_else(PoisonError::into_inner) = Some(settings.clone());
    settings.local_flags.remove(LocalFlags::ECHO);
    settings.local_flags.insert(LocalFlags::ECHONL);
    Ok(tcsetattr(io::stdin(), SetArg::TCSANOW, &settings)?)
}

pub fn restore_echo() {
    if let Some(settings) = ECHOING.lock().unwrap_or_else(PoisonError::into_inner).take() {
        let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, &settings);
    }
}
