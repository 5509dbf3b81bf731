//! Functions on lists and tuples.

pub mod build;
pub mod query;
