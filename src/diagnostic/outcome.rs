//! A result that carries warnings too, and may hold a value beside its errors.

use super::{Diagnostic, Diagnostics, Result};

#[derive(Clone, Debug)]
#[must_use]
pub struct Outcome<T> {
    pub value: Option<T>,
    pub diagnostics: Diagnostics,
}

impl<T> Outcome<T> {
    pub fn ok(value: T) -> Self {
        Self { value: Some(value), diagnostics: Diagnostics::new() }
    }

    pub fn failed(diagnostics: impl Into<Diagnostics>) -> Self {
        Self { value: None, diagnostics: diagnostics.into() }
    }

    /// Joins a result with the messages collected on the way to it.
    pub fn new(result: Result<T>, mut diagnostics: Diagnostics) -> Self {
        let value = diagnostics.keep(result);
        Self { value, diagnostics }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Outcome<U> {
        Outcome { value: self.value.map(change), diagnostics: self.diagnostics }
    }

    /// The value if there was no error. Warnings go to `warnings` either way.
    pub fn into_result(self, warnings: &mut Diagnostics) -> Result<T> {
        let (errors, others): (Diagnostics, Diagnostics) = self.diagnostics.into_iter().partition(Diagnostic::is_error);
        warnings.extend(others);
        errors.or(self.value)?.ok_or_else(|| Diagnostic::error("The operation gave no result").into())
    }
}

impl<T> From<Result<T>> for Outcome<T> {
    fn from(result: Result<T>) -> Self {
        Self::new(result, Diagnostics::new())
    }
}

impl From<Diagnostics> for Outcome<()> {
    fn from(diagnostics: Diagnostics) -> Self {
        Self { value: Some(()), diagnostics }
    }
}
