//! A message for a person, with its source span, value path and hint.

mod message;
mod outcome;
mod path;
mod report;
mod span;
mod suggest;

pub use message::{Diagnostic, Diagnostics, Severity, cannot};
pub use outcome::Outcome;
pub use path::{Path, PathStep};
pub use span::{Position, SourceFile, Span};
pub use suggest::did_you_mean;

/// Shared, immutable text: names and string values.
pub type Str = std::sync::Arc<str>;

pub type Result<T> = std::result::Result<T, Diagnostics>;
