//! A JSON document under construction. Unlike `serde_json::Value`, it keeps key order and exact numbers.

use std::borrow::Cow;

use serde::ser::{Error, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::diagnostic::{Diagnostic, Path, PathStep, Result};
use crate::value::{Marks, Type, Value};

#[derive(Clone)]
pub enum Json {
    Plain(serde_json::Value),
    Type(Type),
    /// A value with its unknown parts left out.
    Known(Value),
    /// The shape of a value, with `true` at the parts that are unknown or sensitive.
    Flags(Value, Flag),
    List(Vec<Json>),
    Object(Vec<(Cow<'static, str>, Json)>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Flag {
    Unknown,
    Sensitive,
}

impl Json {
    pub fn object() -> Self {
        Self::Object(Vec::new())
    }

    pub fn text(text: impl ToString) -> Self {
        Self::Plain(text.to_string().into())
    }

    pub fn map<K: ToString>(entries: impl IntoIterator<Item = (K, Json)>) -> Self {
        Self::Object(entries.into_iter().map(|(key, value)| (key.to_string().into(), value)).collect())
    }

    pub fn path(path: &Path) -> Self {
        let step = |step: &PathStep| match step {
            PathStep::Attribute(name) | PathStep::Key(name) => Self::text(name),
            PathStep::Index(index) => Self::Plain((*index).into()),
        };
        path.0.iter().map(step).collect()
    }

    pub fn with(mut self, key: &'static str, value: impl Into<Json>) -> Self {
        if let Self::Object(entries) = &mut self {
            entries.push((key.into(), value.into()));
        }
        self
    }

    /// Leaves out what is absent, false or empty, as the public formats do.
    pub fn optional(self, key: &'static str, value: impl Into<Json>) -> Self {
        let value = value.into();
        let empty = match &value {
            Self::Plain(plain) => plain.is_null() || *plain == false || *plain == "",
            Self::List(items) => items.is_empty(),
            Self::Object(entries) => entries.is_empty(),
            Self::Known(value) => !value.is_known(),
            Self::Type(_) | Self::Flags(..) => false,
        };
        if empty { self } else { self.with(key, value) }
    }

    pub fn compact(&self) -> Result<String> {
        Ok(serde_json::to_string(self).map_err(cannot_write)?)
    }

    pub fn pretty(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self).map_err(cannot_write)?)
    }
}

fn cannot_write(error: serde_json::Error) -> Diagnostic {
    Diagnostic::error("Cannot write a value as JSON").detail(error)
}

impl From<bool> for Json {
    fn from(flag: bool) -> Self {
        Self::Plain(flag.into())
    }
}

impl From<u64> for Json {
    fn from(number: u64) -> Self {
        Self::Plain(number.into())
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<serde_json::Value> for Json {
    fn from(plain: serde_json::Value) -> Self {
        Self::Plain(plain)
    }
}

impl From<&Value> for Json {
    fn from(value: &Value) -> Self {
        Self::Known(value.clone())
    }
}

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Plain(serde_json::Value::Null), Into::into)
    }
}

impl FromIterator<Json> for Json {
    fn from_iter<I: IntoIterator<Item = Json>>(items: I) -> Self {
        Self::List(items.into_iter().collect())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        match self {
            Self::Plain(plain) => plain.serialize(out),
            // A type writes itself as raw text, which would not be indented.
            Self::Type(ty) => serde_json::to_value(ty).map_err(S::Error::custom)?.serialize(out),
            Self::Known(value) => Known(value).serialize(out),
            Self::Flags(value, flag) => Flags(value, *flag).serialize(out),
            Self::List(items) => items.serialize(out),
            Self::Object(entries) => out.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}

struct Known<'a>(&'a Value);

impl Serialize for Known<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        let value = self.0;
        if let Some(text) = value.as_str() {
            out.serialize_str(text)
        } else if let Some(fields) = value.fields() {
            out.collect_map(
                fields.iter().filter(|(_, field)| field.is_known()).map(|(name, field)| (name, Known(field))),
            )
        } else if let Some(elements) = value.elements() {
            out.collect_seq(elements.iter().map(Known))
        } else if let Some(number) = value.as_number() {
            RawValue::from_string(number.to_string()).map_err(|_| S::Error::custom("it is infinite"))?.serialize(out)
        } else {
            value.as_bool().serialize(out)
        }
    }
}

#[derive(Clone, Copy)]
struct Flags<'a>(&'a Value, Flag);

impl Flags<'_> {
    /// The flag of a value that is not looked into.
    fn whole(self) -> Option<bool> {
        let Self(value, flag) = self;
        let set = if flag == Flag::Unknown { !value.is_known() } else { value.marks().contains(Marks::SENSITIVE) };
        let simple = matches!(value.ty(), Type::Dynamic | Type::Bool | Type::Number | Type::String);
        (set || simple || value.is_null()).then_some(set)
    }
}

impl Serialize for Flags<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        let Self(value, flag) = *self;
        if let Some(set) = self.whole() {
            out.serialize_bool(set)
        } else if matches!(value.ty(), Type::Map(_) | Type::Object(_)) {
            let fields = value.fields().into_iter().flatten().map(|(name, field)| (name, Flags(field, flag)));
            out.collect_map(fields.filter(|(_, flags)| flags.whole() != Some(false)))
        } else {
            out.collect_seq(value.elements().into_iter().flatten().map(|element| Flags(element, flag)))
        }
    }
}
