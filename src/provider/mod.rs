//! Schemas, the `Provider` trait, plugin processes, and the built-in provider.

mod builtin;
mod interface;
mod plugin;
mod schema;
mod schemas;

pub use builtin::{Builtin, RemoteStates};
pub use interface::{Applied, Factory, MoveSource, Opened, Planned, Provider, RawState, Remote, deferral};
pub use plugin::{Plugin, SCHEMA_FOLDER};
pub use schema::{
    AttributeSchema, BlockSchema, FunctionSchema, IdentitySchema, NestedAttribute, NestedBlock, Nesting, Parameter,
    Schema,
};
pub use schemas::{Capabilities, Schemas};

/// The OpenTofu release that loam presents itself as, where a provider or a state file asks for one.
pub const COMPATIBLE_VERSION: &str = "1.11.5";
