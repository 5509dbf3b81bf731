//! Instance keys, and paths through the module tree.

use std::fmt;
use std::sync::Arc;

use crate::diagnostic::{PathStep, Str};
use crate::value::quote;

/// What tells apart the instances of one block. Serialises as the `index_key` of a state file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(untagged)]
pub enum Key {
    #[default]
    None,
    Index(usize),
    Name(Str),
}

impl Key {
    pub fn is_none(&self) -> bool {
        *self == Self::None
    }
}

impl From<PathStep> for Key {
    fn from(step: PathStep) -> Self {
        match step {
            PathStep::Index(index) => Self::Index(index),
            PathStep::Key(name) | PathStep::Attribute(name) => Self::Name(name),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Name(name) => write!(f, "[{}]", quote(name)),
        }
    }
}

/// A module call with no instance keys, such as `module.a.module.b`. The default is the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct ModulePath(pub Arc<[Str]>);

impl ModulePath {
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn child(&self, name: Str) -> Self {
        Self(self.0.iter().cloned().chain([name]).collect())
    }

    /// The instance that has no key at any step.
    pub fn unkeyed(&self) -> ModuleInstance {
        self.0.iter().map(|name| ModuleStep { name: name.clone(), key: Key::None }).collect()
    }
}

impl fmt::Display for ModulePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.unkeyed().fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleStep {
    pub name: Str,
    pub key: Key,
}

/// One instance of a module, such as `module.a["x"].module.b[0]`. The default is the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleInstance(pub Arc<[ModuleStep]>);

impl ModuleInstance {
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn child(&self, name: Str, key: Key) -> Self {
        self.join(&[ModuleStep { name, key }])
    }

    pub fn join(&self, steps: &[ModuleStep]) -> Self {
        self.0.iter().chain(steps).cloned().collect()
    }

    pub fn path(&self) -> ModulePath {
        ModulePath(self.0.iter().map(|step| step.name.clone()).collect())
    }

    /// Writes this address and the dot that joins it to what follows, or nothing for the root.
    pub(super) fn write_prefix(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_root() { Ok(()) } else { write!(f, "{self}.") }
    }
}

impl FromIterator<ModuleStep> for ModuleInstance {
    fn from_iter<I: IntoIterator<Item = ModuleStep>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

impl fmt::Display for ModuleInstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(depth, ModuleStep { name, key })| {
            write!(f, "{}module.{name}{key}", if depth == 0 { "" } else { "." })
        })
    }
}
