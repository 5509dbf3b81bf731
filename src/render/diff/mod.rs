//! Writes the difference between two values in the form of HCL. A value beside itself is written whole.

mod block;
mod pair;
#[cfg(test)]
mod tests;
mod value;

use std::borrow::Cow;
use std::fmt::{Display, Write};

use anstyle::AnsiColor;

pub use self::pair::{Edit, Forced, Pair};
use super::Style;
use crate::syntax::is_identifier;
use crate::value::{Redactor, quote};

pub struct Writer<'a> {
    pub text: String,
    pub style: Style,
    /// Leave out what does not change, and say how much that is.
    pub brief: bool,
    redactor: &'a Redactor,
    /// Whether lines have a column for `+`, `-` and `~`.
    margin: bool,
}

impl<'a> Writer<'a> {
    pub fn for_changes(style: Style, redactor: &'a Redactor) -> Self {
        Self { text: String::new(), style, brief: true, redactor, margin: true }
    }

    pub fn for_values(style: Style, redactor: &'a Redactor) -> Self {
        Self { text: String::new(), style, brief: false, redactor, margin: false }
    }

    pub fn put(&mut self, text: impl Display) {
        // Writing to a string cannot fail.
        let _ = write!(self.text, "{text}");
    }

    pub fn line(&mut self, text: impl Display) {
        self.put(format_args!("{text}\n"));
    }

    /// Fills the margin with a symbol of up to three characters.
    pub fn symbol(&mut self, symbol: &str) {
        self.text.extend(std::iter::repeat_n(' ', 3usize.saturating_sub(symbol.len())));
        for character in symbol.chars() {
            match character {
                '+' => self.put(self.style.tint(AnsiColor::Green, character)),
                '-' | '.' => self.put(self.style.tint(AnsiColor::Red, character)),
                '~' => self.put(self.style.tint(AnsiColor::Yellow, character)),
                '<' | '=' => self.put(self.style.tint(AnsiColor::Cyan, character)),
                _ => self.text.push(character),
            }
        }
        self.text.push(' ');
    }

    /// Begins a line.
    pub fn start(&mut self, depth: usize, edit: Edit) {
        self.text.extend(std::iter::repeat_n("    ", depth));
        if self.margin {
            self.symbol(match edit {
                Edit::Keep => "",
                Edit::Add => "+",
                Edit::Remove => "-",
                Edit::Change => "~",
            });
        }
    }

    fn forces(&mut self, forces: bool) {
        if forces {
            self.put(self.style.tint(AnsiColor::Red, " # forces replacement"));
        }
    }

    fn hidden(&mut self, depth: usize, count: usize, noun: &str) {
        if count > 0 {
            self.start(depth, Edit::Keep);
            let plural = if count == 1 { "" } else { "s" };
            self.line(self.style.faint(format_args!("# ({count} unchanged {noun}{plural} hidden)")));
        }
    }
}

/// An object's key: bare where HCL allows that.
pub fn key_text(name: &str) -> Cow<'_, str> {
    if is_identifier(name) { name.into() } else { quote(name).into() }
}
