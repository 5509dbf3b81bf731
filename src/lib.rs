//! A Kubernetes operator with its own Terraform-compatible engine.
//!
//! Each module is a layer that may use only the ones before it in `docs/architecture.md`.

pub mod address;
pub mod api;
pub mod cli;
pub mod cluster;
pub mod config;
pub mod controller;
pub mod diagnostic;
pub mod engine;
pub mod eval;
pub mod install;
pub mod plan;
pub mod provider;
pub mod render;
pub mod run;
pub mod state;
pub mod syntax;
pub mod value;
