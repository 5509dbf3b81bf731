//! The results of conditions, validations and `check` blocks.

use serde::{Deserialize, Serialize};

use crate::address::{Key, ModuleInstance, ModulePath, Resource};
use crate::diagnostic::Str;

/// What holds the conditions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CheckKind {
    Resource(Resource),
    Output(Str),
    Check(Str),
    Variable(Str),
}

/// Ordered so that the greatest of several is their combined status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    Pass,
    Unknown,
    Fail,
    Error,
}

/// One declaration's conditions, over all of its instances.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckResult {
    pub module: ModulePath,
    pub kind: CheckKind,
    pub status: CheckStatus,
    pub objects: Vec<CheckedObject>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckedObject {
    pub module: ModuleInstance,
    pub key: Key,
    pub status: CheckStatus,
    pub problems: Vec<String>,
}

impl CheckResult {
    /// The address of the declaration.
    pub fn address(&self) -> String {
        self.kind.address(&self.module.unkeyed(), &Key::None)
    }
}

impl CheckKind {
    /// The `kind` of the public plan format, and the `object_kind` of a state file but for its `output`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Resource(_) => "resource",
            Self::Output(_) => "output_value",
            Self::Check(_) => "check",
            Self::Variable(_) => "var",
        }
    }

    /// The address of one object.
    pub fn address(&self, module: &ModuleInstance, key: &Key) -> String {
        let prefix = if module.is_root() { String::new() } else { format!("{module}.") };
        match self {
            Self::Resource(resource) => format!("{prefix}{resource}{key}"),
            Self::Output(name) => format!("{prefix}output.{name}"),
            Self::Check(name) => format!("{prefix}check.{name}"),
            Self::Variable(name) => format!("{prefix}var.{name}"),
        }
    }
}
