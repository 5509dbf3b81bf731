//! Schemas, the `Provider` trait, and plugin processes.
