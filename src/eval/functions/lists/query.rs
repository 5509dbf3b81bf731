//! Functions that ask something about a list, or pick from it.

use crate::eval::functions::call::{
    Call, Failure, ORDERED, Result, SEQUENCE, element_type, is_list_or_tuple, is_mapping, is_sequence, known_start,
    settled_elements,
};
use crate::eval::functions::strings::characters;
use crate::value::{Bound, Kind, Number, Refinements, Type, Value, unify};

pub fn length(call: &Call) -> Result<Value> {
    let value = call.value(0);
    let length = if is_sequence(value) || is_mapping(value) {
        value.length()
    } else if value.is_untyped() {
        Value::unknown(Type::Number)
    } else if *value.type_ref() == Type::String {
        let count = Number::from(characters(known_start(value)).count() as i64);
        if value.is_known() {
            Value::number(count)
        } else {
            Value::refined(Type::Number, Refinements { lower: Some(Bound::inclusive(count)), ..Refinements::default() })
        }
    } else {
        return Err(call.wrong_type(0, "a string or a collection"));
    };
    Ok(length.marked(value.marks()))
}

/// The index of `element`, which wraps around.
fn wrapped_index(call: &Call, length: usize) -> Result<usize> {
    let index = call.integer(1)?.checked_rem_euclid(length as i64);
    index.map(|index| index as usize).ok_or_else(|| Failure::at(0, "must not be empty"))
}

pub fn element_result_type(call: &Call) -> Result<Type> {
    match call.require(0, is_list_or_tuple, ORDERED)?.type_ref() {
        Type::Tuple(types) if call.value(1).is_known() => Ok(types[wrapped_index(call, types.len())?].clone()),
        _ => Ok(element_type(call.value(0))),
    }
}

pub fn element(call: &Call) -> Result<Value> {
    let list = call.require(0, is_list_or_tuple, ORDERED)?;
    let elements = call.elements(0);
    Ok(elements[wrapped_index(call, elements.len())?].clone().marked(list.marks()))
}

fn too_many() -> Failure {
    Failure::at(0, "must have one element or none")
}

pub fn one_type(call: &Call) -> Result<Type> {
    match call.require(0, is_sequence, SEQUENCE)?.type_ref() {
        Type::Tuple(types) if types.len() > 1 => Err(too_many()),
        ty => Ok(ty.children().next().cloned().unwrap_or(Type::Dynamic)),
    }
}

pub fn one(call: &Call) -> Result<Value> {
    let ty = one_type(call)?;
    match settled_elements(call.value(0)) {
        None => Ok(Value::unknown(ty)),
        Some([]) => Ok(Value::null(ty)),
        Some([only]) => Ok(only.clone()),
        Some(_) => Err(too_many()),
    }
}

fn truth(known: Option<bool>) -> Value {
    known.map_or_else(|| Value::unknown(Type::Bool), Value::bool)
}

/// True if any is, even after one that is unknown.
fn any(truths: impl Iterator<Item = Option<bool>>) -> Value {
    let mut otherwise = Some(false);
    for each in truths {
        match each {
            Some(true) => return Value::bool(true),
            Some(false) => {}
            None => otherwise = None,
        }
    }
    truth(otherwise)
}

/// Null counts as false.
fn truths<'a>(call: &'a Call) -> impl Iterator<Item = Option<bool>> + 'a {
    call.elements(0).iter().map(|each| each.is_known().then(|| each.as_bool() == Some(true)))
}

pub fn alltrue(call: &Call) -> Result<Value> {
    Ok(truth(truths(call).find(|each| *each != Some(true)).unwrap_or(Some(true))))
}

pub fn anytrue(call: &Call) -> Result<Value> {
    Ok(any(truths(call)))
}

pub fn contains(call: &Call) -> Result<Value> {
    let (list, wanted) = (call.require(0, is_sequence, SEQUENCE)?, call.value(1));
    Ok(match list.kind() {
        Kind::Set(_) if call.is_wholly_known() => Value::bool(list.set_contains(wanted)),
        _ => any(call.elements(0).iter().map(|each| wanted.equals(each))),
    })
}

pub fn index(call: &Call) -> Result<Value> {
    call.require(0, is_list_or_tuple, ORDERED)?;
    for (position, each) in call.elements(0).iter().enumerate() {
        match each.equals(call.value(1)) {
            Some(true) => return Ok(Value::count(position)),
            Some(false) => {}
            None => return Ok(Value::unknown(Type::Number)),
        }
    }
    Err(Failure::at(1, "is not in the list"))
}

pub fn coalesce(call: &Call) -> Result<Value> {
    let types: Vec<Type> = call.arguments.iter().map(Value::ty).collect();
    let ty = unify(&types).ok_or_else(|| Failure::new("the arguments must have one type"))?;
    for position in 0..call.arguments.len() {
        let candidate = call.converted(position, &ty)?;
        if !candidate.is_known() {
            return Ok(Value::unknown(ty));
        }
        if !(candidate.is_null() || ty == Type::String && candidate.as_str() == Some("")) {
            return Ok(candidate);
        }
    }
    Err(Failure::new("every argument is null or an empty string"))
}

pub fn coalescelist(call: &Call) -> Result<Value> {
    for position in 0..call.arguments.iter().take_while(|list| list.is_known()).count() {
        call.require(position, is_list_or_tuple, ORDERED)?;
    }
    match call.arguments.iter().find(|list| !list.is_known() || list.members().next().is_some()) {
        Some(list) if list.is_known() => Ok(list.clone()),
        Some(_) => Ok(Value::unknown(Type::Dynamic)),
        None => Err(Failure::new("every argument is null or empty")),
    }
}
