//! The language, compared with OpenTofu. Needs `tofu` on the PATH.

#![allow(clippy::unwrap_used)]

mod codecs;
mod configurations;
mod constraints;
mod errors;
mod expressions;
mod functions;
mod generated;
mod limits;
mod nesting;
mod numbers;
mod oracle;
mod random;
mod world;
