//! The types of the language.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::Str;

#[derive(Clone, Debug, Eq)]
pub enum Type {
    /// Any type in a constraint. In a value, the type of a bare `null` or of an unknown of unknown type.
    Dynamic,
    Bool,
    Number,
    String,
    List(Arc<Type>),
    Set(Arc<Type>),
    Map(Arc<Type>),
    Tuple(Arc<[Type]>),
    Object(Arc<ObjectType>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ObjectType {
    pub attributes: BTreeMap<Str, Type>,
    /// The attributes that conversion fills with null when absent. Empty in the type of a value.
    pub optional: BTreeSet<Str>,
}

impl Type {
    pub fn list(element: Type) -> Self {
        Self::List(Arc::new(element))
    }

    pub fn set(element: Type) -> Self {
        Self::Set(Arc::new(element))
    }

    pub fn map(element: Type) -> Self {
        Self::Map(Arc::new(element))
    }

    pub fn tuple(elements: impl IntoIterator<Item = Type>) -> Self {
        Self::Tuple(elements.into_iter().collect())
    }

    pub fn object(attributes: impl IntoIterator<Item = (Str, Type)>) -> Self {
        Self::Object(Arc::new(ObjectType { attributes: attributes.into_iter().collect(), optional: BTreeSet::new() }))
    }

    pub fn is_dynamic(&self) -> bool {
        matches!(self, Self::Dynamic)
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }

    /// A list, set or map.
    pub fn is_collection(&self) -> bool {
        self.element().is_some()
    }

    /// The element type of a list, set or map.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => Some(element),
            _ => None,
        }
    }

    pub fn attributes(&self) -> Option<&BTreeMap<Str, Type>> {
        match self {
            Self::Object(object) => Some(&object.attributes),
            _ => None,
        }
    }

    /// The types one level down.
    pub fn children(&self) -> impl Iterator<Item = &Type> {
        let positional = match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => std::slice::from_ref(&**element),
            Self::Tuple(elements) => elements,
            _ => &[],
        };
        positional.iter().chain(self.attributes().into_iter().flat_map(BTreeMap::values))
    }

    pub fn has_dynamic(&self) -> bool {
        self.is_dynamic() || self.children().any(Self::has_dynamic)
    }

    fn has_optional(&self) -> bool {
        matches!(self, Self::Object(object) if !object.optional.is_empty()) || self.children().any(Self::has_optional)
    }

    /// The type of the values that this constraint yields.
    pub fn without_optional(&self) -> Type {
        match self {
            _ if !self.has_optional() => self.clone(),
            Self::Tuple(elements) => Self::tuple(elements.iter().map(Self::without_optional)),
            Self::Object(object) => {
                Self::object(object.attributes.iter().map(|(name, ty)| (name.clone(), ty.without_optional())))
            }
            _ => self.map_element(Self::without_optional),
        }
    }

    /// The same kind of collection with another element type. Other types stay as they are.
    pub fn map_element(&self, change: impl FnOnce(&Type) -> Type) -> Type {
        match self {
            Self::List(element) => Self::list(change(element)),
            Self::Set(element) => Self::set(change(element)),
            Self::Map(element) => Self::map(change(element)),
            _ => self.clone(),
        }
    }

    /// Whether this is `constraint`, but for the places where that says `Dynamic`.
    pub fn conforms_to(&self, constraint: &Type) -> bool {
        constraint.is_dynamic()
            || self.is_shared_with(constraint)
            || self.has_shape_of(constraint)
                && self.children().zip(constraint.children()).all(|(a, b)| a.conforms_to(b))
    }

    /// The same kind of type, with the same length or attribute names.
    pub(super) fn has_shape_of(&self, other: &Type) -> bool {
        match (self, other) {
            (Self::Tuple(a), Self::Tuple(b)) => a.len() == b.len(),
            (Self::Object(a), Self::Object(b)) => a.attributes.keys().eq(b.attributes.keys()),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    fn is_shared_with(&self, other: &Type) -> bool {
        match (self, other) {
            (Self::Tuple(a), Self::Tuple(b)) => Arc::ptr_eq(a, b),
            (Self::Object(a), Self::Object(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// The name of a constraint, where `Dynamic` means any type.
    pub fn as_constraint(&self) -> String {
        self.to_string().replace("dynamic", "any one type")
    }
}

impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self.is_shared_with(other) => true,
            (Self::List(a), Self::List(b)) | (Self::Set(a), Self::Set(b)) | (Self::Map(a), Self::Map(b)) => a == b,
            (Self::Tuple(a), Self::Tuple(b)) => a == b,
            (Self::Object(a), Self::Object(b)) => a == b,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl Hash for Type {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
        match self {
            Self::Object(object) => object.hash(state),
            _ => self.children().for_each(|child| child.hash(state)),
        }
    }
}

/// A short name, such as `list of object`. It names no attribute, as those may be secret.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dynamic => f.write_str("dynamic"),
            Self::Bool => f.write_str("bool"),
            Self::Number => f.write_str("number"),
            Self::String => f.write_str("string"),
            Self::List(element) => write!(f, "list of {element}"),
            Self::Set(element) => write!(f, "set of {element}"),
            Self::Map(element) => write!(f, "map of {element}"),
            Self::Tuple(_) => f.write_str("tuple"),
            Self::Object(_) => f.write_str("object"),
        }
    }
}
