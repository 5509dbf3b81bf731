//! Functions on maps and objects.

use std::collections::BTreeMap;

use super::call::{Call, Failure, MAPPING, ORDERED, Result, element_type, is_list_or_tuple, is_mapping};
use crate::value::{Fields, Kind, Marks, Str, Type, Value};

/// An object's type tells its keys even when its value is unknown.
pub fn keys(call: &Call) -> Result<Value> {
    let mapping = call.require(0, is_mapping, MAPPING)?;
    let keys = match (mapping.kind(), mapping.refinements().and_then(|_| mapping.type_ref().attributes())) {
        (Kind::Object(fields), _) => Value::tuple(fields.keys().map(Value::key).collect()),
        (Kind::Map(fields), _) => Value::list(Type::String, fields.keys().map(Value::key).collect()),
        (_, Some(attributes)) => Value::tuple(attributes.keys().map(Value::key).collect()),
        (_, None) => Value::unknown(Type::list(Type::String)),
    };
    Ok(keys.marked(mapping.marks()))
}

pub fn values_type(call: &Call) -> Result<Type> {
    Ok(match call.require(0, is_mapping, MAPPING)?.type_ref() {
        Type::Map(element) => Type::List(element.clone()),
        object => Type::tuple(object.children().cloned()),
    })
}

pub fn values(call: &Call) -> Result<Value> {
    let mapping = call.require(0, is_mapping, MAPPING)?;
    let values = mapping.members().cloned().collect();
    let is_map = matches!(mapping.kind(), Kind::Map(_));
    Ok(if is_map { Value::list(element_type(mapping), values) } else { Value::tuple(values) }.marked(mapping.marks()))
}

/// The default of `lookup`, which for a map must suit its elements whether it is needed or not.
fn default(call: &Call) -> Result<Option<Value>> {
    let mapping = call.require(0, is_mapping, MAPPING)?;
    let ty = if matches!(mapping.kind(), Kind::Object(_)) { Type::Dynamic } else { element_type(mapping) };
    call.arguments.get(2).map(|_| call.converted(2, &ty)).transpose()
}

fn missing_key(call: &Call) -> Failure {
    Failure::at(1, "is not in the map, and there is no default").quoting(call.text(1))
}

pub fn lookup_type(call: &Call) -> Result<Type> {
    let default = default(call)?.map(|default| default.ty());
    match (call.value(0).type_ref().attributes(), call.value(1).as_str()) {
        (Some(attributes), Some(key)) => attributes.get(key).cloned().or(default).ok_or_else(|| missing_key(call)),
        _ => Ok(element_type(call.value(0))),
    }
}

pub fn lookup(call: &Call) -> Result<Value> {
    let default = default(call)?;
    let found = call.value(0).get(call.text(1)).cloned().or(default).ok_or_else(|| missing_key(call))?;
    Ok(found.marked(call.value(0).marks() | call.value(1).marks()))
}

/// The type that all arguments share, if they do.
fn common_type<'a>(call: &'a Call) -> Option<&'a Type> {
    let (first, rest) = call.arguments.split_first()?;
    rest.iter().all(|each| each.type_ref() == first.type_ref()).then(|| first.type_ref())
}

fn check_mergeable(call: &Call) -> Result<()> {
    // OpenTofu checks no types after an untyped argument, so an empty list passes there.
    let mut after_untyped = false;
    for (position, argument) in call.arguments.iter().enumerate() {
        after_untyped |= argument.is_untyped();
        let adds_nothing =
            argument.is_null() || !argument.is_known() || argument.elements().is_some_and(<[_]>::is_empty);
        if !(after_untyped && adds_nothing) {
            call.require(position, is_mapping, MAPPING)?;
        }
    }
    Ok(())
}

pub fn merge_type(call: &Call) -> Result<Type> {
    check_mergeable(call)?;
    if call.arguments.iter().any(Value::is_untyped) {
        return Ok(Type::Dynamic);
    }
    if let Some(ty) = common_type(call) {
        return Ok(ty.clone());
    }
    let mut attributes = BTreeMap::new();
    for argument in call.arguments.iter().filter(|argument| !argument.is_null()) {
        match (argument.type_ref().attributes(), argument.fields()) {
            (Some(own), _) => attributes.extend(own.clone()),
            (None, Some(fields)) => attributes.extend(fields.keys().map(|key| (key.clone(), element_type(argument)))),
            (None, None) => return Ok(Type::Dynamic),
        }
    }
    Ok(Type::object(attributes))
}

/// A map if all arguments are maps of one type, and otherwise an object.
pub fn merge(call: &Call) -> Result<Value> {
    check_mergeable(call)?;
    let present = || call.arguments.iter().filter(|argument| !argument.is_null());
    let entries = present().filter_map(Value::fields).flatten();
    let merged: Fields = entries.map(|(key, value)| (key.clone(), value.clone())).collect();
    let may_be_map = call.arguments.iter().all(|argument| !matches!(argument.kind(), Kind::Object(_)));
    let merged = match may_be_map.then(|| common_type(call)?.element()).flatten() {
        Some(element) => Value::map(element.clone(), merged),
        None => Value::object(merged),
    };
    Ok(merged.marked(present().map(Value::marks).collect()))
}

/// The keys of `zipmap`, checked against the number of values.
fn zipped_keys(call: &Call, values: usize) -> Result<Vec<Str>> {
    let keys = call.texts(0)?;
    if keys.len() != values {
        let lengths = format!("{} keys and {values} values", keys.len());
        return Err(Failure::new("there must be as many keys as values").because(lengths));
    }
    Ok(keys.into_iter().map(Str::from).collect())
}

pub fn zipmap_type(call: &Call) -> Result<Type> {
    Ok(match call.require(1, is_list_or_tuple, ORDERED)?.type_ref() {
        Type::List(element) => Type::Map(element.clone()),
        Type::Tuple(types) if call.value(0).is_wholly_known() => {
            Type::object(zipped_keys(call, types.len())?.into_iter().zip(types.iter().cloned()))
        }
        _ => Type::Dynamic,
    })
}

pub fn zipmap(call: &Call) -> Result<Value> {
    let values = call.require(1, is_list_or_tuple, ORDERED)?;
    if !call.value(0).is_wholly_known() {
        return Ok(Value::unknown(zipmap_type(call)?).marked(call.outer_marks()));
    }
    let marks: Marks = call.value(0).deep_marks() | values.marks();
    let fields = zipped_keys(call, call.elements(1).len())?.into_iter().zip(values.members().cloned()).collect();
    let is_list = matches!(values.kind(), Kind::List(_));
    Ok(if is_list { Value::map(element_type(values), fields) } else { Value::object(fields) }.marked(marks))
}

pub fn transpose(call: &Call) -> Result<Value> {
    let list_type = Type::list(Type::String);
    if !call.is_wholly_known() {
        return Ok(Value::unknown(Type::map(list_type)));
    }
    let has_null = || Failure::at(0, "must not contain null");
    let mut owners: BTreeMap<Str, Vec<Value>> = BTreeMap::new();
    for (key, list) in call.fields(0) {
        for member in list.elements().ok_or_else(has_null)? {
            owners.entry(member.as_shared_str().ok_or_else(has_null)?.clone()).or_default().push(Value::key(key));
        }
    }
    Ok(Value::map(list_type, owners.into_iter().map(|(key, list)| (key, Value::list(Type::String, list))).collect()))
}
