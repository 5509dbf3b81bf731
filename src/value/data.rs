//! Values: building them and looking inside.

use std::collections::BTreeMap;
use std::fmt;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use super::members::Summary;
use super::{Mapping, Marks, Number, Sequence, Str, Type, Unknown};
use crate::diagnostic::{Path, PathStep};

pub type Fields = BTreeMap<Str, Value>;

/// An immutable value. Cloning copies a pointer.
#[derive(Clone)]
pub struct Value {
    pub(super) kind: Kind,
    pub(super) marks: Marks,
}

#[derive(Clone)]
pub enum Kind {
    Null(Type),
    Unknown(Unknown),
    Bool(bool),
    Number(Number),
    String(Str),
    List(Sequence),
    /// In set order. The elements carry no marks: the set as a whole does.
    Set(Sequence),
    Tuple(Sequence),
    Map(Mapping),
    Object(Mapping),
}

/// `text` in Unicode normal form C, as every string and key of the language is.
pub fn normalize(text: &str) -> Str {
    if text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        text.into()
    } else {
        text.nfc().collect::<String>().into()
    }
}

impl Value {
    pub(super) fn new(kind: Kind) -> Self {
        Self { kind, marks: Marks::NONE }
    }

    pub fn null(ty: Type) -> Self {
        Self::new(Kind::Null(ty))
    }

    pub fn bool(value: bool) -> Self {
        Self::new(Kind::Bool(value))
    }

    pub fn string(text: impl AsRef<str>) -> Self {
        Self::new(Kind::String(normalize(text.as_ref())))
    }

    /// The key of a map or object as a string, without copying it.
    pub fn key(key: &Str) -> Self {
        if key.is_ascii() { Self::new(Kind::String(key.clone())) } else { Self::string(key) }
    }

    pub fn number(number: Number) -> Self {
        Self::new(Kind::Number(number))
    }

    pub fn int(value: i64) -> Self {
        Self::number(Number::from(value))
    }

    /// A count or position.
    pub fn count(value: usize) -> Self {
        Self::int(i64::try_from(value).unwrap_or(i64::MAX))
    }

    /// Where `element` holds `Dynamic`, the members' own type is used. The same goes for `set` and `map`.
    pub fn list(element: Type, mut members: Vec<Value>) -> Self {
        let element = settle_element(element, members.iter_mut().collect());
        Self::new(Kind::List(Sequence::new(members, Some(Type::list(element)))))
    }

    /// Sorts the members, drops repeats, and moves their marks to the set.
    pub fn set(element: Type, mut members: Vec<Value>) -> Self {
        let element = settle_element(element, members.iter_mut().collect());
        super::set::build(Type::set(element), members)
    }

    pub fn map(element: Type, mut members: Fields) -> Self {
        let element = settle_element(element, members.values_mut().collect());
        Self::new(Kind::Map(Mapping::new(members, Some(Type::map(element)))))
    }

    pub fn tuple(members: Vec<Value>) -> Self {
        Self::new(Kind::Tuple(Sequence::new(members, None)))
    }

    pub fn object(members: Fields) -> Self {
        Self::new(Kind::Object(Mapping::new(members, None)))
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    pub fn ty(&self) -> Type {
        self.type_ref().clone()
    }

    pub fn type_ref(&self) -> &Type {
        match &self.kind {
            Kind::Null(ty) => ty,
            Kind::Unknown(unknown) => unknown.ty(),
            Kind::Bool(_) => &Type::Bool,
            Kind::Number(_) => &Type::Number,
            Kind::String(_) => &Type::String,
            Kind::List(members) | Kind::Set(members) | Kind::Tuple(members) => members.ty(),
            Kind::Map(members) | Kind::Object(members) => members.ty(),
        }
    }

    /// A bare `null`, or an unknown whose type is unknown too.
    pub fn is_untyped(&self) -> bool {
        matches!(self.kind, Kind::Null(_) | Kind::Unknown(_)) && self.type_ref().is_dynamic()
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null(_))
    }

    /// At this level: a known list may hold unknown elements.
    pub fn is_known(&self) -> bool {
        !matches!(self.kind, Kind::Unknown(_))
    }

    pub fn is_wholly_known(&self) -> bool {
        !self.summary().has_unknown
    }

    /// The levels of nesting: 0 for a string, 1 for a list of strings.
    pub fn depth(&self) -> usize {
        self.summary().depth as usize
    }

    /// Roughly the bytes that it would take if nothing in it were shared.
    pub fn size(&self) -> usize {
        self.summary().size
    }

    pub(super) fn summary(&self) -> Summary {
        let inner = match &self.kind {
            Kind::List(members) | Kind::Set(members) | Kind::Tuple(members) => members.summary(),
            Kind::Map(members) | Kind::Object(members) => members.summary(),
            Kind::Unknown(_) => Summary { has_unknown: true, ..Summary::LEAF },
            Kind::String(text) => Summary { size: Summary::LEAF.size + text.len(), ..Summary::LEAF },
            _ => Summary::LEAF,
        };
        Summary { marks: inner.marks | self.marks, ..inner }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_shared_str().map(|text| &**text)
    }

    pub fn as_shared_str(&self) -> Option<&Str> {
        match &self.kind {
            Kind::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self.kind {
            Kind::Bool(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_number(&self) -> Option<&Number> {
        match &self.kind {
            Kind::Number(number) => Some(number),
            _ => None,
        }
    }

    pub fn as_i64(&self) -> Option<i64> {
        self.as_number()?.as_i64()
    }

    /// Of a list, set or tuple. They do not inherit its marks.
    pub fn elements(&self) -> Option<&[Value]> {
        match &self.kind {
            Kind::List(members) | Kind::Set(members) | Kind::Tuple(members) => Some(members),
            _ => None,
        }
    }

    /// Of a map or object. They do not inherit its marks.
    pub fn fields(&self) -> Option<&Fields> {
        match &self.kind {
            Kind::Map(members) | Kind::Object(members) => Some(members),
            _ => None,
        }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.fields()?.get(name)
    }

    pub fn child(&self, step: &PathStep) -> Option<&Value> {
        match step {
            PathStep::Attribute(name) | PathStep::Key(name) => self.get(name),
            PathStep::Index(index) => self.elements()?.get(*index),
        }
    }

    pub fn at(&self, path: &Path) -> Option<&Value> {
        path.0.iter().try_fold(self, Self::child)
    }

    /// The elements or fields, or nothing.
    pub fn members(&self) -> impl Iterator<Item = &Value> {
        self.elements().unwrap_or_default().iter().chain(self.fields().into_iter().flat_map(Fields::values))
    }

    /// The members, each with the step that leads to it.
    pub fn children(&self) -> impl Iterator<Item = (PathStep, &Value)> {
        let elements = self.elements().unwrap_or_default().iter().enumerate();
        let fields = self.fields().into_iter().flatten();
        elements
            .map(|(index, member)| (PathStep::Index(index), member))
            .chain(fields.map(|(name, member)| (self.step_to(name), member)))
    }

    pub fn step_to(&self, name: &Str) -> PathStep {
        if matches!(self.kind, Kind::Map(_)) { PathStep::Key(name.clone()) } else { PathStep::Attribute(name.clone()) }
    }

    /// The same kind of collection with the same marks, and each member changed.
    pub fn map_children(&self, mut change: impl FnMut(PathStep, &Value) -> Value) -> Value {
        let changed: Vec<Value> = self.children().map(|(step, member)| change(step, member)).collect();
        let element = || {
            let typed = changed.iter().find(|member| !member.is_untyped());
            typed.map(Value::type_ref).or(self.type_ref().element()).cloned().unwrap_or(Type::Dynamic)
        };
        let rebuilt = match &self.kind {
            Kind::List(_) => Self::list(element(), changed),
            Kind::Set(_) => Self::set(element(), changed),
            Kind::Tuple(_) => Self::tuple(changed),
            Kind::Map(fields) => Self::map(element(), fields.keys().cloned().zip(changed).collect()),
            Kind::Object(fields) => Self::object(fields.keys().cloned().zip(changed).collect()),
            _ => return self.clone(),
        };
        rebuilt.marked(self.marks)
    }

    /// As `map_children`, for a change that keeps each member's type.
    pub(super) fn refill(&self, mut change: impl FnMut(&Value) -> Value) -> Value {
        let mut fields =
            |old: &Mapping| old.refilled(old.iter().map(|(key, each)| (key.clone(), change(each))).collect());
        let rebuilt = match &self.kind {
            Kind::Map(old) => Self::new(Kind::Map(fields(old))),
            Kind::Object(old) => Self::new(Kind::Object(fields(old))),
            Kind::List(old) => Self::new(Kind::List(old.refilled(old.iter().map(change).collect()))),
            Kind::Tuple(old) => Self::new(Kind::Tuple(old.refilled(old.iter().map(change).collect()))),
            Kind::Set(old) => super::set::build(self.ty(), old.iter().map(change).collect()),
            _ => return self.clone(),
        };
        rebuilt.marked(self.marks)
    }
}

/// Whether the values can be members of one list, set or map.
pub(super) fn have_one_type<'a>(members: impl IntoIterator<Item = &'a Value>) -> bool {
    let mut types = members.into_iter().filter(|member| !member.is_untyped()).map(Value::type_ref);
    types.next().is_none_or(|first| types.all(|ty| ty == first))
}

/// The element type of a new collection. Untyped members are given that type.
fn settle_element(declared: Type, members: Vec<&mut Value>) -> Type {
    let element = match members.iter().find(|member| !member.is_untyped()) {
        Some(typed) if declared.has_dynamic() => typed.ty(),
        _ => declared,
    };
    for member in members.into_iter().filter(|member| member.is_untyped()) {
        let typed = if member.is_null() { Value::null(element.clone()) } else { Value::unknown(element.clone()) };
        member.kind = typed.kind;
    }
    element
}

/// Never shows a marked value.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.marks.is_empty() { self.kind.fmt(f) } else { write!(f, "({:?} value)", self.marks) }
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null(ty) => write!(f, "null({ty})"),
            Self::Unknown(unknown) => write!(f, "unknown({})", unknown.ty()),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Number(number) => write!(f, "{number}"),
            Self::String(text) => write!(f, "{text:?}"),
            Self::List(members) => write!(f, "list{:?}", &**members),
            Self::Set(members) => write!(f, "set{:?}", &**members),
            Self::Tuple(members) => write!(f, "{:?}", &**members),
            Self::Map(members) => write!(f, "map{:?}", **members),
            Self::Object(members) => write!(f, "{:?}", **members),
        }
    }
}
