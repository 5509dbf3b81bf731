//! What the body of a function receives, and how it fails.

use std::fmt;

use crate::diagnostic::Diagnostics;
use crate::eval::{Environment, Evaluator, Scope};
use crate::syntax::is_identifier;
use crate::value::{Fields, Marks, Number, Refinements, Type, Value, convert};

pub use crate::eval::limits::MAX_TEXT;

pub type Result<T> = std::result::Result<T, Failure>;

/// The arguments are as the function's row in the table declares: counted, converted, and neither null, unknown nor
/// marked unless the row allows it. So the accessors cannot fail, and fall back on an empty value only to avoid a panic.
pub struct Call<'a> {
    pub arguments: Vec<Value>,
    /// The arguments before marks were taken off.
    pub originals: &'a [Value],
    pub evaluator: &'a Evaluator,
    pub scope: &'a dyn Scope,
}

impl Call<'_> {
    pub fn environment(&self) -> &Environment {
        self.evaluator.environment()
    }

    pub fn value(&self, position: usize) -> &Value {
        &self.arguments[position]
    }

    pub fn text(&self, position: usize) -> &str {
        self.value(position).as_str().unwrap_or_default()
    }

    pub fn number(&self, position: usize) -> Result<&Number> {
        self.value(position).as_number().ok_or_else(|| Failure::at(position, "must be a number"))
    }

    pub fn integer(&self, position: usize) -> Result<i64> {
        self.value(position).as_i64().ok_or_else(|| Failure::at(position, "must be a whole number that fits 64 bits"))
    }

    pub fn count(&self, position: usize) -> Result<usize> {
        usize::try_from(self.integer(position)?).map_err(|_| Failure::at(position, "must not be negative"))
    }

    pub fn elements(&self, position: usize) -> &[Value] {
        self.value(position).elements().unwrap_or_default()
    }

    pub fn fields(&self, position: usize) -> &Fields {
        static NONE: Fields = Fields::new();
        self.value(position).fields().unwrap_or(&NONE)
    }

    /// The elements of a list of strings that may hold no null.
    pub fn texts(&self, position: usize) -> Result<Vec<&str>> {
        let texts = self.elements(position).iter().map(Value::as_str);
        texts.collect::<Option<_>>().ok_or_else(|| Failure::at(position, "must not contain null"))
    }

    pub fn is_wholly_known(&self) -> bool {
        self.arguments.iter().all(Value::is_wholly_known)
    }

    /// The marks on the arguments themselves, not on their members.
    pub fn outer_marks(&self) -> Marks {
        self.arguments.iter().map(Value::marks).collect()
    }

    /// Checks an argument whose parameter takes any type. `expected` describes what `test` accepts.
    pub fn require(&self, position: usize, test: fn(&Value) -> bool, expected: &str) -> Result<&Value> {
        let value = self.value(position);
        test(value).then_some(value).ok_or_else(|| self.wrong_type(position, expected))
    }

    /// Checks for a map or an object whose keys can name variables.
    pub fn require_variables(&self, position: usize) -> Result<()> {
        self.require(position, is_mapping, MAPPING)?;
        match self.fields(position).keys().find(|name| !is_identifier(name)) {
            Some(name) => Err(Failure::at(position, "has a key that is not a valid name for a variable").quoting(name)),
            None => Ok(()),
        }
    }

    pub fn wrong_type(&self, position: usize, expected: &str) -> Failure {
        Failure::at(position, format!("must be {expected}, not {}", self.value(position).ty()))
    }

    pub fn converted(&self, position: usize, ty: &Type) -> Result<Value> {
        convert_argument(position, self.value(position), ty)
    }
}

/// Only `specifics` and `nested` may draw on the arguments, since only they are withheld when an argument is marked.
pub struct Failure {
    pub argument: Option<usize>,
    /// With an argument, this continues a sentence that starts with the parameter's name.
    pub message: String,
    pub specifics: Option<String>,
    pub nested: Diagnostics,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { argument: None, message: message.into(), specifics: None, nested: Diagnostics::new() }
    }

    pub fn at(argument: usize, message: impl Into<String>) -> Self {
        Self { argument: Some(argument), ..Self::new(message) }
    }

    pub fn because(self, specifics: impl fmt::Display) -> Self {
        Self { specifics: Some(specifics.to_string()), ..self }
    }

    pub fn quoting(self, text: &str) -> Self {
        self.because(crate::value::quote(text))
    }

    pub fn caused_by(self, nested: Diagnostics) -> Self {
        Self { nested, ..self }
    }
}

pub fn convert_argument(position: usize, argument: &Value, ty: &Type) -> Result<Value> {
    convert(argument, ty).map_err(|error| Failure::at(position, format!("cannot be converted to {ty}")).because(error))
}

/// Refuses a string of this many bytes, before it is built, if it is too long.
pub fn check_text_length(bytes: usize) -> Result<()> {
    if bytes > MAX_TEXT {
        return Err(Failure::new(format!("the result would be longer than the limit of {} MiB", MAX_TEXT >> 20)));
    }
    Ok(())
}

pub fn string_list<S: AsRef<str>>(texts: impl IntoIterator<Item = S>) -> Value {
    Value::list(Type::String, texts.into_iter().map(Value::string).collect())
}

/// An unknown string that is sure to start with `prefix`.
pub fn unknown_text(prefix: &str) -> Value {
    Value::refined(Type::String, Refinements::not_null().with_prefix(prefix))
}

/// A string, or as much of its start as is known.
pub fn known_start(text: &Value) -> &str {
    text.as_str().or_else(|| text.refinements()?.prefix.as_deref()).unwrap_or_default()
}

/// The type of the members of a list, set or map.
pub fn element_type(collection: &Value) -> Type {
    collection.type_ref().element().cloned().unwrap_or(Type::Dynamic)
}

/// The elements, unless their number is still open, as in a set whose unknown members may turn out equal.
pub fn settled_elements(sequence: &Value) -> Option<&[Value]> {
    sequence.elements().filter(|elements| sequence.length_range().0 == elements.len())
}

/// What `is_sequence`, `is_list_or_tuple` and `is_mapping` accept, for messages.
pub const SEQUENCE: &str = "a list, set or tuple";
pub const ORDERED: &str = "a list or a tuple";
pub const MAPPING: &str = "a map or an object";

/// A known tuple or object is told without working out its type, which would take a pass over it.
pub fn is_sequence(value: &Value) -> bool {
    value.elements().is_some()
        || value.fields().is_none() && matches!(value.type_ref(), Type::List(_) | Type::Set(_) | Type::Tuple(_))
}

pub fn is_list_or_tuple(value: &Value) -> bool {
    matches!(value.type_ref(), Type::List(_) | Type::Tuple(_))
}

pub fn is_mapping(value: &Value) -> bool {
    value.fields().is_some() || matches!(value.type_ref(), Type::Map(_) | Type::Object(_))
}
