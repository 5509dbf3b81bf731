//! The lossless form of a value in a saved plan. Every release must read what an earlier one wrote.

use std::borrow::Cow;
use std::cell::Cell;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Fields, Kind, MAX_DEPTH, Marks, Number, Refinements, Str, Type, Value};

/// A mark takes a level of its own.
const MAX_LEVELS: usize = 2 * MAX_DEPTH + 16;

thread_local! {
    /// How deep reading has gone. The format's own limit is too high for the stack.
    static LEVELS: Cell<usize> = const { Cell::new(0) };
}

/// A collection stores its element type only when it is empty, as members carry their own.
#[derive(Serialize, Deserialize)]
enum Stored<'a> {
    #[serde(rename = "!")]
    Marked(Marks, Value),
    #[serde(rename = "~")]
    Null(Type),
    #[serde(rename = "?")]
    Unknown(Type, Option<Box<Refinements>>),
    #[serde(rename = "b")]
    Bool(bool),
    #[serde(rename = "n")]
    Number(Number),
    #[serde(rename = "s")]
    String(Str),
    #[serde(rename = "L")]
    List(Option<Type>, Cow<'a, [Value]>),
    #[serde(rename = "S")]
    Set(Option<Type>, Cow<'a, [Value]>),
    #[serde(rename = "T")]
    Tuple(Cow<'a, [Value]>),
    #[serde(rename = "M")]
    Map(Option<Type>, Cow<'a, Fields>),
    #[serde(rename = "O")]
    Object(Cow<'a, Fields>),
}

impl<'a> From<&'a Value> for Stored<'a> {
    fn from(value: &'a Value) -> Self {
        let element = || value.type_ref().element().filter(|_| value.members().next().is_none()).cloned();
        match value.kind() {
            _ if !value.marks().is_empty() => Self::Marked(value.marks(), value.unmarked()),
            Kind::Null(ty) => Self::Null(ty.clone()),
            Kind::Unknown(unknown) => {
                let refinements = Some(unknown.refinements()).filter(|each| **each != Refinements::default());
                Self::Unknown(value.ty(), refinements.cloned().map(Box::new))
            }
            Kind::Bool(value) => Self::Bool(*value),
            Kind::Number(number) => Self::Number(number.clone()),
            Kind::String(text) => Self::String(text.clone()),
            Kind::List(members) => Self::List(element(), Cow::Borrowed(members)),
            Kind::Set(members) => Self::Set(element(), Cow::Borrowed(members)),
            Kind::Tuple(members) => Self::Tuple(Cow::Borrowed(members)),
            Kind::Map(members) => Self::Map(element(), Cow::Borrowed(members)),
            Kind::Object(members) => Self::Object(Cow::Borrowed(members)),
        }
    }
}

impl From<Stored<'_>> for Value {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Marked(marks, value) => value.marked(marks),
            Stored::Null(ty) => Self::null(ty),
            Stored::Unknown(ty, refinements) => Self::refined(ty, *refinements.unwrap_or_default()),
            Stored::Bool(value) => Self::bool(value),
            Stored::Number(number) => Self::number(number),
            Stored::String(text) => Self::key(&text),
            Stored::List(element, members) => Self::list(element.unwrap_or(Type::Dynamic), members.into_owned()),
            Stored::Set(element, members) => Self::set(element.unwrap_or(Type::Dynamic), members.into_owned()),
            Stored::Tuple(members) => Self::tuple(members.into_owned()),
            Stored::Map(element, members) => Self::map(element.unwrap_or(Type::Dynamic), members.into_owned()),
            Stored::Object(members) => Self::object(members.into_owned()),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Stored::from(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if LEVELS.get() >= MAX_LEVELS {
            return Err(serde::de::Error::custom("a value is nested too deeply"));
        }
        LEVELS.set(LEVELS.get() + 1);
        let stored = Stored::deserialize(deserializer);
        LEVELS.set(LEVELS.get() - 1);
        stored.map(Self::from)
    }
}
