//! Functions that make a list from others.

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::eval::functions::call::{
    Call, Failure, ORDERED, Result, SEQUENCE, element_type, is_list_or_tuple, is_sequence, settled_elements,
    string_list,
};
use crate::value::{Kind, Marks, Refinements, Type, Value, unify};

/// These elements as a tuple if `source` is one, and otherwise as a list. It takes the marks of `source`.
fn like(source: &Value, elements: Vec<Value>) -> Value {
    let is_tuple = matches!(source.kind(), Kind::Tuple(_));
    if is_tuple { Value::tuple(elements) } else { Value::list(element_type(source), elements) }.marked(source.marks())
}

pub fn first_type(call: &Call) -> Result<Type> {
    Ok(call.value(0).ty())
}

pub fn chunklist_type(call: &Call) -> Result<Type> {
    first_type(call).map(Type::list)
}

/// A size of zero means no limit.
pub fn chunklist(call: &Call) -> Result<Value> {
    let list = call.value(0).unmarked();
    let size = Some(call.count(1)?).filter(|size| *size > 0).unwrap_or(usize::MAX);
    let chunks = call.elements(0).chunks(size).map(|chunk| like(&list, chunk.to_vec()));
    Ok(Value::list(list.ty(), chunks.collect()).marked(call.outer_marks()))
}

pub fn compact(call: &Call) -> Result<Value> {
    let list = call.value(0);
    if !list.is_wholly_known() {
        return Ok(Value::unknown(list.ty()));
    }
    Ok(like(list, list.members().filter(|each| each.as_str().is_some_and(|text| !text.is_empty())).cloned().collect()))
}

pub fn distinct(call: &Call) -> Result<Value> {
    let (list, mut seen) = (call.value(0), FxHashSet::default());
    if !list.is_wholly_known() {
        return Ok(Value::unknown(list.ty()));
    }
    Ok(like(list, list.members().filter(|each| seen.insert(*each)).cloned().collect()))
}

pub fn sort(call: &Call) -> Result<Value> {
    if !call.is_wholly_known() {
        let (min_length, max_length) = call.value(0).length_range();
        return Ok(Value::refined(
            call.value(0).ty(),
            Refinements { min_length, max_length, ..Refinements::not_null() },
        ));
    }
    let mut texts = call.texts(0)?;
    texts.sort_unstable();
    Ok(string_list(texts))
}

pub fn reverse_type(call: &Call) -> Result<Type> {
    Ok(match call.require(0, is_sequence, SEQUENCE)?.type_ref() {
        Type::Tuple(types) => Type::tuple(types.iter().rev().cloned()),
        _ => Type::list(element_type(call.value(0))),
    })
}

pub fn reverse(call: &Call) -> Result<Value> {
    Ok(like(call.require(0, is_sequence, SEQUENCE)?, call.elements(0).iter().rev().cloned().collect()))
}

/// The indexes of `slice`, checked as far as they and the length are known.
fn slice_range(call: &Call) -> Result<Option<Range<usize>>> {
    let list = call.require(0, is_list_or_tuple, ORDERED)?;
    let length = list.length_range().1.unwrap_or(usize::MAX);
    let index = |position| match call.value(position).is_known().then(|| call.count(position)).transpose()? {
        Some(index) if index > length => {
            Err(Failure::at(position, "lies past the end of the list").because(format!("its length is {length}")))
        }
        index => Ok(index),
    };
    match index(1)?.zip(index(2)?) {
        Some((start, end)) if start > end => Err(Failure::at(1, "must not be greater than the end index")),
        both => Ok(both.map(|(start, end)| start..end)),
    }
}

pub fn slice_type(call: &Call) -> Result<Type> {
    Ok(match (call.value(0).type_ref(), slice_range(call)?) {
        (Type::Tuple(types), Some(range)) => Type::tuple(types[range].iter().cloned()),
        (Type::Tuple(_), None) => Type::Dynamic,
        (list, _) => list.clone(),
    })
}

pub fn slice(call: &Call) -> Result<Value> {
    Ok(like(call.value(0), call.elements(0)[slice_range(call)?.unwrap_or_default()].to_vec()))
}

/// The type that `concat` gives, if all its arguments are lists that have one.
fn common_list_type(call: &Call) -> Option<Type> {
    let is_list = |list: &Value| !matches!(list.kind(), Kind::Tuple(_)) && matches!(list.type_ref(), Type::List(_));
    call.arguments.iter().all(is_list).then(|| unify(&call.arguments.iter().map(Value::ty).collect::<Vec<_>>()))?
}

pub fn concat_type(call: &Call) -> Result<Type> {
    if let Some(ty) = common_list_type(call) {
        return Ok(ty);
    }
    let mut types = Vec::new();
    for position in 0..call.arguments.len() {
        let list = call.require(position, is_list_or_tuple, ORDERED)?;
        match (list.type_ref(), list.elements()) {
            (Type::Tuple(own), _) => types.extend(own.iter().cloned()),
            (_, Some(elements)) => types.extend(elements.iter().map(Value::ty)),
            (_, None) => return Ok(Type::Dynamic),
        }
    }
    Ok(Type::tuple(types))
}

pub fn concat(call: &Call) -> Result<Value> {
    let common = common_list_type(call);
    let mut elements = Vec::new();
    for position in 0..call.arguments.len() {
        call.require(position, is_list_or_tuple, ORDERED)?;
        elements.extend(call.converted(position, common.as_ref().unwrap_or(&Type::Dynamic))?.members().cloned());
    }
    let joined = match common.as_ref().and_then(Type::element) {
        Some(element) => Value::list(element.clone(), elements),
        None => Value::tuple(elements),
    };
    Ok(joined.marked(call.outer_marks()))
}

pub fn flatten(call: &Call) -> Result<Value> {
    let (mut leaves, mut marks) = (Vec::new(), Marks::NONE);
    let known = gather(call.require(0, is_sequence, SEQUENCE)?, &mut leaves, &mut marks);
    Ok(if known { Value::tuple(leaves) } else { Value::unknown(Type::Dynamic) }.marked(marks))
}

/// Returns whether the number of leaves is known.
fn gather(list: &Value, leaves: &mut Vec<Value>, marks: &mut Marks) -> bool {
    *marks |= list.marks();
    let Some(elements) = settled_elements(list) else { return false };
    let mut known = true;
    for element in elements {
        if !element.is_null() && (element.is_untyped() || is_sequence(element)) {
            known &= gather(element, leaves, marks);
        } else {
            leaves.push(element.clone());
        }
    }
    known
}

/// The type in which `matchkeys` compares keys.
fn key_list_type(call: &Call) -> Result<Type> {
    unify(&[call.value(1).ty(), call.value(2).ty()]).ok_or_else(|| Failure::at(2, "must have the type of the keys"))
}

pub fn matchkeys_type(call: &Call) -> Result<Type> {
    key_list_type(call).and_then(|_| first_type(call))
}

pub fn matchkeys(call: &Call) -> Result<Value> {
    let (values, ty) = (call.value(0), key_list_type(call)?);
    if call.elements(0).len() != call.elements(1).len() {
        return Err(Failure::new("there must be as many keys as values"));
    }
    if !call.elements(2).is_empty() && !call.is_wholly_known() {
        return Ok(Value::unknown(values.ty()));
    }
    let (keys, wanted) = (call.converted(1, &ty)?, call.converted(2, &ty)?);
    let wanted: FxHashSet<&Value> = wanted.members().collect();
    let matches = values.members().zip(keys.members()).filter(|(_, key)| wanted.contains(key));
    Ok(like(values, matches.map(|(value, _)| value.clone()).collect()))
}
