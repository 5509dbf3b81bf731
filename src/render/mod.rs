//! Plans and states as text for people, and in the public JSON formats for programs.
//!
//! Text never holds a sensitive value. JSON holds them in clear, beside flags that say which they are.

mod diff;
mod generate;
mod json;
mod objects;
mod plan_text;
mod state_text;
mod style;
mod wording;

pub use generate::generated_config;
pub use json::{diagnostics_json, outputs_json, plan_json, state_json};
pub use objects::state_redactor;
pub use plan_text::{plan_text, plan_text_hiding};
pub use state_text::{object_text, state_text};
pub use style::Style;
