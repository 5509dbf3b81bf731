//! Positions inside a value.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Str;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum PathStep {
    /// An attribute of an object.
    Attribute(Str),
    /// A key of a map.
    Key(Str),
    /// A position in a list or tuple, or in a set's order.
    Index(usize),
}

impl PathStep {
    /// The name, whether written as an attribute or as a key.
    pub fn name(&self) -> Option<&Str> {
        match self {
            Self::Attribute(name) | Self::Key(name) => Some(name),
            Self::Index(_) => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Path(pub Vec<PathStep>);

impl Path {
    pub fn attribute(name: impl Into<Str>) -> Self {
        Self(vec![PathStep::Attribute(name.into())])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn child(&self, step: PathStep) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    /// This path as seen from one level up.
    pub fn under(mut self, step: PathStep) -> Self {
        self.0.insert(0, step);
        self
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            PathStep::Attribute(name) if position == 0 => f.write_str(name),
            PathStep::Attribute(name) => write!(f, ".{name}"),
            PathStep::Key(key) => write!(f, "[{key:?}]"),
            PathStep::Index(index) => write!(f, "[{index}]"),
        })
    }
}
