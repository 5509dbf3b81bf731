//! Types and values, with unknowns and marks.

mod quote;

pub use quote::quote;
