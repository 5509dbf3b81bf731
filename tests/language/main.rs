//! The language, compared with OpenTofu. Needs `tofu` on the PATH.

mod expressions;
mod nesting;
mod oracle;
mod world;
