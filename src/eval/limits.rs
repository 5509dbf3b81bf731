//! Limits that stop a runaway expression before it exhausts the stack, the memory or the user.
//!
//! A template's evaluation runs inside its caller's, on the same thread, and the two share one allowance.

use std::cell::Cell;

use crate::diagnostic::Diagnostic;
use crate::value::{MAX_DEPTH, Value};

/// Levels of expressions, through any templates that they render. This fits a 2 MiB stack in a debug build.
const MAX_LEVELS: usize = 400;
/// What entering a template costs, in levels.
const TEMPLATE_LEVELS: usize = 4;
/// Rounds of all the `for` loops in one expression.
const MAX_ROUNDS: usize = 20_000_000;
/// The product of the lengths of nested loops, past which they are refused without a try.
const MAX_PROJECTED_ROUNDS: usize = 1_000_000_000;
/// Bytes in one computed value, counting shared parts each time that they appear.
const MAX_SIZE: usize = 1 << 30;
/// Bytes in a string that a template or a function builds.
pub const MAX_TEXT: usize = 256 << 20;

#[derive(Clone, Copy)]
pub(super) enum Limit {
    Levels,
    Rounds,
    Size,
    Depth,
    Text,
}

thread_local! {
    static LEVELS: Cell<usize> = const { Cell::new(0) };
    static ROUNDS: Cell<usize> = const { Cell::new(0) };
}

/// Holds a share of the stack's allowance until it is dropped.
pub(super) struct Level(usize);

impl Level {
    pub fn start_evaluation() -> Self {
        if LEVELS.get() == 0 {
            ROUNDS.set(0);
        }
        Self::take(TEMPLATE_LEVELS)
    }

    pub fn descend() -> Result<Self, Limit> {
        if LEVELS.get() < MAX_LEVELS { Ok(Self::take(1)) } else { Err(Limit::Levels) }
    }

    fn take(levels: usize) -> Self {
        LEVELS.set(LEVELS.get() + levels);
        Self(levels)
    }
}

impl Drop for Level {
    fn drop(&mut self) {
        LEVELS.set(LEVELS.get() - self.0);
    }
}

/// Accounts for a loop of `rounds`. `projected` is that times the lengths of the loops around it.
pub(super) fn spend_rounds(rounds: usize, projected: usize) -> Result<(), Limit> {
    ROUNDS.set(ROUNDS.get().saturating_add(rounds));
    if ROUNDS.get() > MAX_ROUNDS || projected > MAX_PROJECTED_ROUNDS { Err(Limit::Rounds) } else { Ok(()) }
}

pub(super) fn check_size(bytes: usize) -> Result<(), Limit> {
    if bytes > MAX_SIZE { Err(Limit::Size) } else { Ok(()) }
}

pub(super) fn check_text(bytes: usize) -> Result<(), Limit> {
    if bytes > MAX_TEXT { Err(Limit::Text) } else { Ok(()) }
}

pub(super) fn check_value(value: &Value) -> Result<(), Limit> {
    if value.depth() > MAX_DEPTH { Err(Limit::Depth) } else { check_size(value.size()) }
}

impl Limit {
    pub fn diagnostic(self) -> Diagnostic {
        match self {
            Self::Levels => Diagnostic::error("Expression is nested too deeply")
                .detail(format!("The limit is {MAX_LEVELS} levels, counting those of the templates that it renders."))
                .hint("Check whether a template renders itself without end."),
            Self::Rounds => Diagnostic::error("Too many iterations")
                .detail(format!("The loops of one expression may run {} million times in all.", MAX_ROUNDS / 1_000_000))
                .hint("In place of an inner loop that searches, build a map once and look keys up in it."),
            Self::Size => Diagnostic::error("Value is too large")
                .detail(format!("The limit for one computed value is {} GiB.", MAX_SIZE >> 30)),
            Self::Depth => Diagnostic::error("Value is nested too deeply")
                .detail(format!("The limit is {MAX_DEPTH} levels of collections.")),
            Self::Text => Diagnostic::error("String is too long")
                .detail(format!("The limit for the result of a template is {} MiB.", MAX_TEXT >> 20)),
        }
    }
}
