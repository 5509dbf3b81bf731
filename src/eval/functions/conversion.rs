//! Functions that change a value's type or marks, or tell them.

use super::call::{Call, Result};
use crate::value::{Marks, Type, Value};

pub fn tobool(call: &Call) -> Result<Value> {
    to(call, Type::Bool)
}

pub fn tonumber(call: &Call) -> Result<Value> {
    to(call, Type::Number)
}

pub fn tostring(call: &Call) -> Result<Value> {
    to(call, Type::String)
}

pub fn tolist(call: &Call) -> Result<Value> {
    to(call, Type::list(Type::Dynamic))
}

pub fn toset(call: &Call) -> Result<Value> {
    to(call, Type::set(Type::Dynamic))
}

pub fn tomap(call: &Call) -> Result<Value> {
    to(call, Type::map(Type::Dynamic))
}

/// Nothing carries over from an unknown: not its element type, its refinements or its marks.
fn to(call: &Call, ty: Type) -> Result<Value> {
    let converted = call.converted(0, &ty)?;
    Ok(if call.value(0).is_known() { converted } else { Value::unknown(ty) })
}

pub fn sensitive(call: &Call) -> Result<Value> {
    Ok(call.value(0).clone().marked(Marks::SENSITIVE))
}

/// Marks on members stay.
pub fn nonsensitive(call: &Call) -> Result<Value> {
    Ok(call.value(0).unmarked().marked(call.outer_marks().without(Marks::SENSITIVE)))
}

pub fn issensitive(call: &Call) -> Result<Value> {
    Ok(Value::bool(call.outer_marks().contains(Marks::SENSITIVE)))
}

pub fn ephemeralasnull(call: &Call) -> Result<Value> {
    Ok(without_ephemeral(call.value(0)))
}

fn without_ephemeral(value: &Value) -> Value {
    let other_marks = value.marks().without(Marks::EPHEMERAL);
    if !value.is_known() {
        Value::unknown(value.ty()).marked(other_marks)
    } else if value.marks().contains(Marks::EPHEMERAL) {
        Value::null(value.ty()).marked(other_marks)
    } else if value.deep_marks().contains(Marks::EPHEMERAL) || !value.is_wholly_known() {
        value.map_children(|_, member| without_ephemeral(member))
    } else {
        value.clone()
    }
}

/// The console prints this string without quotes.
pub fn type_name(call: &Call) -> Result<Value> {
    Ok(Value::string(describe(call.value(0).type_ref(), "")))
}

fn describe(ty: &Type, indent: &str) -> String {
    let inner = format!("{indent}    ");
    let nested = |ty: &Type| describe(ty, &inner);
    let listed = |open: &str, items: Vec<String>, close: &str| {
        let lines: String = items.iter().map(|item| format!("\n{inner}{item},")).collect();
        if items.is_empty() { [open, close].concat() } else { format!("{open}{lines}\n{indent}{close}") }
    };
    let collection = |name: &str, element: &Type| match element {
        Type::Object(_) | Type::Tuple(_) => listed(&format!("{name}("), vec![nested(element)], ")"),
        _ => format!("{name}({})", describe(element, indent)),
    };
    match ty {
        Type::List(element) => collection("list", element),
        Type::Set(element) => collection("set", element),
        Type::Map(element) => collection("map", element),
        Type::Tuple(elements) => listed("tuple([", elements.iter().map(nested).collect(), "])"),
        Type::Object(object) => {
            let attributes = object.attributes.iter().map(|(name, ty)| format!("{name}: {}", nested(ty)));
            listed("object({", attributes.collect(), "})")
        }
        primitive => primitive.to_string(),
    }
}
