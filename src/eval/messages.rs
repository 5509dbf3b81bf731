//! The wording of the evaluator's errors. Where a function takes `secret`, that keeps keys and names out of the text.

use std::collections::BTreeMap;

use super::access::Miss;
use super::functions;
use crate::diagnostic::{Diagnostic, Str};
use crate::syntax::{BinaryOperator, Call, StepKind, Traversal};
use crate::value::{Kind, Marks, NumberError, Type, Value, ValueError, format_console, quote, unify};

pub const HIDDEN: &str = "the details are hidden, since the values come from a sensitive or ephemeral collection";

/// Longer strings and numbers are cut short in a message.
const MAX_QUOTED_CHARACTERS: usize = 60;

/// Such as `var.size is 3`, for the first `steps` of the traversal.
pub fn note(traversal: &Traversal, steps: usize, value: &Value) -> String {
    let steps = traversal.steps.iter().take(steps).map(|step| match &step.kind {
        StepKind::Attribute(name) => format!(".{name}"),
        StepKind::Index(key) => format!("[{}]", format_console(key)),
    });
    format!("{}{} is {}", traversal.root, steps.collect::<String>(), describe(value))
}

fn describe(value: &Value) -> String {
    match value.kind() {
        _ if value.marks().contains(Marks::SENSITIVE) => "sensitive".to_owned(),
        _ if value.marks().contains(Marks::EPHEMERAL) => "ephemeral".to_owned(),
        Kind::Null(_) => "null".to_owned(),
        Kind::Unknown(_) if value.is_untyped() => "not known yet".to_owned(),
        Kind::Unknown(_) => format!("{}, not known yet", a(value.type_ref())),
        Kind::Bool(value) => value.to_string(),
        Kind::Number(number) => shorten(&number.to_string()),
        Kind::String(text) => quote(&shorten(text)),
        Kind::Object(fields) => format!("an object with {}", count(fields.len(), "attribute")),
        _ => format!("{} with {}", a(value.type_ref()), count(value.members().count(), "element")),
    }
}

fn shorten(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

fn a(ty: &Type) -> String {
    if matches!(ty, Type::Object(_)) { format!("an {ty}") } else { format!("a {ty}") }
}

fn kind_of(value: &Value) -> String {
    if value.is_null() { "null".to_owned() } else { a(value.type_ref()) }
}

fn count(number: usize, noun: &str) -> String {
    match number {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{number} {noun}s"),
    }
}

pub fn null(role: &str, ty: &Type) -> Diagnostic {
    Diagnostic::error(format!("Invalid {role}"))
        .detail(format!("The {role} is null, where {} is needed.", a(ty)))
        .hint("Test for null first, or give a fallback with coalesce().")
}

pub fn unsuitable(role: &str, error: &ValueError, secret: bool) -> Diagnostic {
    let cause = if secret { error.message.clone() } else { error.to_string() };
    Diagnostic::error(format!("Invalid {role}")).detail(format!("The {role} has the wrong type: {cause}."))
}

pub fn arithmetic(operator: BinaryOperator, error: NumberError) -> Diagnostic {
    Diagnostic::error("Invalid arithmetic").detail(format!("The operator {} failed: {error}.", operator.symbol()))
}

pub fn ambiguous_key() -> Diagnostic {
    Diagnostic::error("Ambiguous key")
        .detail("This could be a reference, or a name with dots in it.")
        .hint("Put a reference in parentheses, and a name in quotes.")
}

pub fn duplicate_key(key: &str, secret: bool) -> Diagnostic {
    let key = if secret { "the same key".to_owned() } else { format!("the key {}", quote(&shorten(key))) };
    Diagnostic::error("Duplicate key")
        .detail(format!("Two elements give {key}."))
        .hint("To gather the values that share a key, write ... after the value.")
}

pub fn not_iterable(value: &Value) -> Diagnostic {
    Diagnostic::error("Invalid collection").detail(format!("A for expression cannot iterate over {}.", kind_of(value)))
}

pub fn not_expandable(value: &Value) -> Diagnostic {
    Diagnostic::error("Invalid expansion")
        .detail(format!("The argument before ... must be a list, set or tuple, not {}.", kind_of(value)))
}

pub fn null_splat() -> Diagnostic {
    Diagnostic::error("Invalid splat").detail("A splat cannot be applied to a list, set or tuple that is null.")
}

pub fn attribute(miss: &Miss, value: &Value, name: &str, secret: bool) -> Diagnostic {
    let error = Diagnostic::error("Unsupported attribute");
    match miss {
        Miss::NoSuchMember => no_such_name(error, value, &quote(name), (!secret).then_some(name)),
        Miss::Null => error
            .detail(format!("This value is null, so it has no attribute {}.", quote(name)))
            .hint("Test for null first, or give a fallback with try()."),
        _ => {
            let error = error.detail(format!("This value is {}, which has no attributes.", kind_of(value)));
            match value.type_ref() {
                Type::List(_) | Type::Tuple(_) => {
                    error.hint(format!("Write [0].{name} for one element, or [*].{name} for all of them."))
                }
                Type::Set(_) => error.hint(format!("Write [*].{name} for that attribute of every element.")),
                _ => error,
            }
        }
    }
}

fn no_such_name(error: Diagnostic, value: &Value, shown: &str, misspelt: Option<&str>) -> Diagnostic {
    let error = match value.type_ref() {
        Type::Map(_) => error.detail(format!("This map has no key {shown}.")),
        _ => error.detail(format!("This object has no attribute {shown}.")),
    };
    let names: Vec<&Str> = match value.fields() {
        Some(fields) => fields.keys().collect(),
        None => value.type_ref().attributes().into_iter().flat_map(|attributes| attributes.keys()).collect(),
    };
    misspelt.into_iter().fold(error, |error, name| error.suggest(name, &names))
}

pub fn index(miss: &Miss, collection: &Value, key: &Value, secret: bool) -> Diagnostic {
    let error = Diagnostic::error("Invalid index");
    match (miss, collection.type_ref()) {
        (Miss::Null, _) => error
            .detail("This value is null, so it has no elements.")
            .hint("Test for null first, or give a fallback with try()."),
        (Miss::NullKey, _) => error.detail("The key is null."),
        (Miss::KeyType(cause), ty) => error.detail(format!("The key has the wrong type for {}: {cause}.", a(ty))),
        (Miss::NotIndexable, Type::Set(_)) => error
            .detail("The elements of a set have no positions or keys.")
            .hint("Iterate over it with for, or convert it with tolist()."),
        (Miss::NotIndexable, ty) => error.detail(format!("This value is {}, which has no elements.", a(ty))),
        (Miss::NoSuchMember, Type::Map(_) | Type::Object(_)) if secret => {
            no_such_name(error, collection, "of that name", None)
        }
        (Miss::NoSuchMember, Type::Map(_) | Type::Object(_)) => {
            no_such_name(error, collection, &describe(key), key.as_str())
        }
        (Miss::NoSuchMember, _) if secret => error.detail("There is no element at that position."),
        (Miss::NoSuchMember, ty) => {
            let length = count(collection.length_range().0, "element");
            let error =
                error.detail(format!("There is no element {}: this is {} with {length}.", describe(key), a(ty)));
            if collection.length_range().0 == 0 {
                error
            } else {
                error.hint("Positions are whole numbers, counted from 0.")
            }
        }
    }
}

pub fn inconsistent_arms(then: &Type, otherwise: &Type, secret: bool) -> Diagnostic {
    Diagnostic::error("Inconsistent conditional result types")
        .detail(format!("The two results must convert to one type, but {}.", difference(then, otherwise, "", secret)))
}

/// The first place where two types that do not unify differ.
fn difference(then: &Type, otherwise: &Type, path: &str, secret: bool) -> String {
    let place = if path.is_empty() { String::new() } else { format!("at {path}, ") };
    let clashes = |a: &Type, b: &Type| unify(&[a.clone(), b.clone()]).is_none();
    let deeper = match (then, otherwise) {
        _ if secret => None,
        (Type::Object(first), Type::Object(second)) => {
            let (first, second) = (&first.attributes, &second.attributes);
            let only_in = |own: &BTreeMap<Str, Type>, other: &BTreeMap<Str, Type>, arm| {
                let name = own.keys().find(|name| !other.contains_key(*name))?;
                Some(format!("{place}only the {arm} result has the attribute {}", quote(name)))
            };
            only_in(first, second, "true").or_else(|| only_in(second, first, "false")).or_else(|| {
                let ((name, a), b) = first.iter().zip(second.values()).find(|((_, a), b)| clashes(a, b))?;
                Some(difference(a, b, &format!("{path}.{name}"), secret))
            })
        }
        (Type::Tuple(first), Type::Tuple(second)) if first.len() != second.len() => Some(format!(
            "{place}the true result has {} and the false result has {}, and they are not all of one type",
            count(first.len(), "element"),
            second.len()
        )),
        _ if std::mem::discriminant(then) == std::mem::discriminant(otherwise) => {
            let clash = then.children().zip(otherwise.children()).enumerate().find(|(_, (a, b))| clashes(a, b));
            clash.map(|(position, (a, b))| {
                let step = if then.is_collection() { "*".to_owned() } else { position.to_string() };
                difference(a, b, &format!("{path}[{step}]"), secret)
            })
        }
        _ => None,
    };
    deeper.unwrap_or_else(|| format!("{place}the true result is {} and the false result is {}", a(then), a(otherwise)))
}

pub fn unknown_function(call: &Call) -> Diagnostic {
    Diagnostic::error("Unknown function")
        .detail(format!("There is no function named {}.", call.name))
        .suggest(&call.name.name, functions::names())
}

pub fn call_failed(call: &Call, blames_argument: bool, reason: &str) -> Diagnostic {
    let summary = if blames_argument { "Invalid function argument" } else { "Function call failed" };
    Diagnostic::error(summary).detail(format!("In {}(): {reason}.", call.name))
}
