//! Types and values, with unknowns and marks.

mod codec;
mod conform;
mod console;
mod convert;
mod data;
mod equality;
mod error;
pub mod json;
mod marks;
mod members;
pub mod msgpack;
mod number;
mod patterns;
mod quote;
mod redact;
mod repertoire;
mod set;
mod stored;
mod type_json;
mod types;
mod unify;
mod unknown;

pub use console::format_console;
pub use convert::convert;
pub use data::{Fields, Kind, Value, normalize};
pub use error::ValueError;
pub use marks::Marks;
pub use members::{Mapping, Sequence};
pub use number::{Number, NumberError};
pub use quote::{go_quote, quote};
pub use redact::Redactor;
pub use repertoire::{is_printable, recased};
pub use types::{ObjectType, Type};
pub use unify::{convertible, unify};
pub use unknown::{Bound, Refinements, Unknown};

pub use crate::diagnostic::Str;

/// How deeply a value that a module computes or parses may nest.
pub const MAX_DEPTH: usize = 128;

/// Stored and transmitted values may nest further, as a resource wraps the values in it.
const MAX_ENCODED_DEPTH: usize = MAX_DEPTH + 64;
