//! Functions on lists and tuples.

pub mod build;
pub mod query;

const SEQUENCE: &str = "a list, set or tuple";
const ORDERED: &str = "a list or a tuple";
