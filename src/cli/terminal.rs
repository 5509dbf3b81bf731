//! Standard output and standard error.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;

use anstream::{AutoStream, ColorChoice};

use super::args::Command;
use crate::diagnostic::{Diagnostic, Diagnostics, Outcome, Result};
use crate::render::Style;

static LOST_OUTPUT: OnceLock<io::Error> = OnceLock::new();

/// Never fails: an apply must go on and save its state, whatever became of its reader.
pub fn print(text: impl Display) {
    let mut out = io::stdout().lock();
    if let Err(error) = out.write_all(text.to_string().as_bytes()).and_then(|()| out.flush()) {
        let _ = LOST_OUTPUT.set(error);
    }
}

pub fn println(text: impl Display) {
    print(format_args!("{text}\n"));
}

pub fn eprint(text: impl Display) {
    let _ = io::stderr().write_all(text.to_string().as_bytes());
}

/// Why output is incomplete, unless that is because the reader had seen enough.
pub fn lost_output() -> Option<&'static io::Error> {
    LOST_OUTPUT.get().filter(|error| error.kind() != io::ErrorKind::BrokenPipe)
}

/// Aligns cells, which may be coloured and hold no tab or line break.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut aligned = tabwriter::TabWriter::new(Vec::new()).ansi(true).padding(3);
    for row in rows {
        let _ = writeln!(aligned, "{}", row.join("\t"));
    }
    let text = String::from_utf8(aligned.into_inner().unwrap_or_default()).unwrap_or_default();
    text.lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

pub struct Terminal {
    pub style: Style,
    errors_in_color: bool,
    prints_data: bool,
    compact: bool,
    consolidate: bool,
    warnings: RefCell<Diagnostics>,
}

impl Terminal {
    pub fn new(command: &Command) -> Self {
        let common = command.common();
        let colored = |choice| choice != ColorChoice::Never && common.is_none_or(|common| !common.no_color);
        Self {
            style: Style { color: colored(AutoStream::choice(&io::stdout())) },
            errors_in_color: colored(AutoStream::choice(&io::stderr())),
            prints_data: command.prints_data(),
            compact: common.is_some_and(|common| common.compact_warnings),
            consolidate: common.is_none_or(|common| common.consolidate_warnings),
            warnings: RefCell::default(),
        }
    }

    /// The value, if there was no error. Warnings are kept for [`Self::show_warnings`].
    pub fn accept<T>(&self, outcome: Outcome<T>) -> Result<T> {
        outcome.into_result(&mut self.warnings.borrow_mut())
    }

    pub fn warn(&self, warning: Diagnostic) {
        self.warnings.borrow_mut().push(warning);
    }

    pub fn take_warnings(&self) -> Diagnostics {
        self.warnings.take()
    }

    pub fn show_warnings(&self) {
        let warnings = self.take_warnings();
        let color = if self.prints_data { self.errors_in_color } else { self.style.color };
        let mut text = String::from(if self.compact && !warnings.is_empty() { "\nWarnings:\n\n" } else { "" });
        for (warning, more) in first_of_each(&warnings, self.consolidate) {
            let more = if more == 0 { String::new() } else { format!("  (and {more} more like it)\n") };
            text += &if self.compact {
                let place = warning.span.as_ref().map_or_default(|span| format!("  on {span}\n"));
                format!("- {}\n{place}{more}", warning.summary)
            } else {
                format!("\n{}\n{more}", warning.report(color))
            };
        }
        if self.prints_data { eprint(text) } else { print(text) }
    }

    pub fn show_errors(&self, errors: Diagnostics) {
        eprint(format_args!("\n{}", errors.report(self.errors_in_color)));
    }
}

/// One warning for each summary, and how many others share it. Those about no place in the source all stay.
fn first_of_each(warnings: &[Diagnostic], consolidate: bool) -> Vec<(&Diagnostic, usize)> {
    let mut shown: Vec<(&Diagnostic, usize)> = Vec::new();
    let mut positions = HashMap::new();
    for warning in warnings {
        let merges = consolidate && warning.span.is_some();
        let position = if merges { *positions.entry(&warning.summary).or_insert(shown.len()) } else { shown.len() };
        match shown.get_mut(position) {
            Some((_, more)) => *more += 1,
            None => shown.push((warning, 0)),
        }
    }
    shown
}
