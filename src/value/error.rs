//! What is wrong with a value, and where inside it.

use std::fmt;

use super::{Type, Value};
use crate::diagnostic::{Path, PathStep};

/// Never quotes a value, and its path stops at the first marked collection, whose keys are secret.
#[derive(Clone, Debug, PartialEq)]
pub struct ValueError {
    pub path: Path,
    pub message: String,
}

impl ValueError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { path: Path::default(), message: message.into() }
    }

    /// This error as seen from one level up.
    pub fn under(self, step: PathStep) -> Self {
        Self { path: self.path.under(step), ..self }
    }

    /// This error as seen from `parent`, which holds the faulty value at `step`.
    pub fn inside(self, parent: &Value, step: PathStep) -> Self {
        if parent.marks().is_empty() { self.under(step) } else { Self::new(self.message) }
    }

    pub(super) fn mismatch(wanted: &Type, found: impl fmt::Display) -> Self {
        Self::new(format!("expected {}, found {found}", wanted.as_constraint()))
    }

    pub(super) fn missing_attribute(name: &str) -> Self {
        Self::new(format!("the attribute {name:?} is required"))
    }

    pub(super) fn unexpected_attribute(name: &str) -> Self {
        Self::new("this attribute is not expected").under(PathStep::Attribute(name.into()))
    }

    pub(super) fn tuple_length(wanted: usize) -> Self {
        Self::new(format!("expected a tuple of length {wanted}"))
    }

    pub(super) fn mixed_elements() -> Self {
        Self::new("all elements must have the same type")
    }

    pub(super) fn too_deep(limit: usize) -> Self {
        Self::new(format!("the value is nested more than {limit} levels deep"))
    }
}

impl fmt::Display for ValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() { f.write_str(&self.message) } else { write!(f, "{}: {}", self.path, self.message) }
    }
}

impl std::error::Error for ValueError {}
