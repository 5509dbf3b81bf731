//! The public JSON formats, which policy and cost tools read.

mod checks;
mod configuration;
mod diagnostics;
mod expression;
mod plan;
mod providers;
mod state;
mod tree;

pub use diagnostics::diagnostics_json;
pub use plan::plan_json;
pub use state::{outputs_json, state_json};
