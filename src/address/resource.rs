//! Resources, their instances, and the objects that state holds for them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Key, ModuleInstance, ModulePath};
use crate::diagnostic::Str;

/// Ordered as a state file orders them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Data,
    Ephemeral,
    Managed,
}

/// A resource within its module, such as `data.aws_ami.latest`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Resource {
    pub mode: Mode,
    /// The resource type.
    pub kind: Str,
    pub name: Str,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.mode {
            Mode::Managed => "",
            Mode::Data => "data.",
            Mode::Ephemeral => "ephemeral.",
        };
        write!(f, "{prefix}{}.{}", self.kind, self.name)
    }
}

/// A resource block: an address with no keys, as a state's `dependencies` hold.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConfigResource {
    pub module: ModulePath,
    pub resource: Resource,
}

impl fmt::Display for ConfigResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module.0.iter().try_for_each(|name| write!(f, "module.{name}."))?;
        self.resource.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstanceAddress {
    pub module: ModuleInstance,
    pub resource: Resource,
    pub key: Key,
}

impl InstanceAddress {
    pub fn config(&self) -> ConfigResource {
        ConfigResource { module: self.module.path(), resource: self.resource.clone() }
    }

    /// The address of this instance's current object.
    pub fn current(&self) -> ObjectAddress {
        ObjectAddress { instance: self.clone(), deposed: None }
    }
}

impl fmt::Display for InstanceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module.write_prefix(f)?;
        write!(f, "{}{}", self.resource, self.key)
    }
}

/// An instance's current object, or one that `create_before_destroy` set aside under a key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectAddress {
    pub instance: InstanceAddress,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deposed: Option<Str>,
}

impl fmt::Display for ObjectAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.instance.fmt(f)?;
        self.deposed.iter().try_for_each(|key| write!(f, " (deposed object {key})"))
    }
}
