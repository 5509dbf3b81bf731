//! Module, resource and provider addresses.
//!
//! `Display` gives the text that state files and plans hold; `FromStr` and serde read it back.

mod module;
mod parse;
mod provider;
mod resource;
mod target;

pub use module::{Key, ModuleInstance, ModulePath, ModuleStep};
pub use provider::{ProviderAddress, ProviderSource};
pub use resource::{ConfigResource, InstanceAddress, Mode, ObjectAddress, Resource};
pub use target::Target;
