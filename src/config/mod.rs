//! Files to a checked module tree.
//!
//! [`load`] makes every check that needs neither a provider's schema nor the resolution of references.

mod assemble;
mod calls;
mod constraints;
mod decode;
mod early;
mod inputs;
mod load;
mod module;
mod named;
mod overrides;
mod providers;
mod refactoring;
mod references;
mod resources;
mod settings;
mod source;
mod supplied;
#[cfg(test)]
mod tests;
mod tree;
mod wiring;

pub use constraints::Constraints;
pub use early::evaluate_early;
pub use inputs::Inputs;
pub use load::{load, load_root};
pub use module::{
    Backend, Check, Condition, IgnoreChanges, Import, ImportTarget, Lifecycle, Local, Module, ModuleCall, Moved,
    Output, ProviderBlock, ProviderName, ProviderRef, Provisioner, Removed, Repetition, RequiredProvider,
    ResourceBlock, Variable,
};
pub use source::{CallSite, Folder, FollowedCall, Snapshot, Source, is_local};
pub use tree::{Config, ModuleId, ModuleNode};

pub use crate::eval::path::join;
