//! Functions on sets.

use super::call::{Call, Failure, Result, convert_argument, element_type, is_sequence, settled_elements};
use crate::value::{Marks, Refinements, Type, Value, unify};

const MAX_PRODUCT_LENGTH: usize = 1 << 20;

/// The type that all arguments convert to. An empty set of no particular type has no say.
pub fn common_type(call: &Call) -> Result<Type> {
    let has_say = |set: &&Value| !(element_type(set).is_dynamic() && set.elements().is_some_and(<[_]>::is_empty));
    let types: Vec<Type> = call.arguments.iter().filter(has_say).map(element_type).collect();
    let element = if types.is_empty() { Some(Type::Dynamic) } else { unify(&types) };
    element.map(Type::set).ok_or_else(|| Failure::new("the sets must have elements of one type"))
}

/// Gives `choose` the arguments as sets of one type.
fn combine(call: &Call, choose: impl FnOnce(&[Value]) -> Option<Vec<Value>>) -> Result<Value> {
    let ty = common_type(call)?;
    let sets: Vec<Value> =
        (0..call.arguments.len()).map(|position| call.converted(position, &ty)).collect::<Result<_>>()?;
    let element = ty.element().cloned().unwrap_or(Type::Dynamic);
    Ok(choose(&sets).map_or_else(|| Value::unknown(ty), |members| Value::set(element, members)))
}

/// The members of the first set that are in all the others, or in none of them.
fn filter_first(call: &Call, in_others: bool) -> Result<Value> {
    combine(call, |sets| {
        let (first, others) = sets.split_first().filter(|_| call.is_wholly_known())?;
        let kept = first.members().filter(|member| others.iter().all(|set| set.set_contains(member) == in_others));
        Some(kept.cloned().collect())
    })
}

pub fn setunion(call: &Call) -> Result<Value> {
    combine(call, |sets| Some(sets.iter().flat_map(Value::members).cloned().collect()))
}

pub fn setintersection(call: &Call) -> Result<Value> {
    filter_first(call, true)
}

pub fn setsubtract(call: &Call) -> Result<Value> {
    filter_first(call, false)
}

fn factor_type(call: &Call, position: usize) -> Result<Type> {
    let factor = call.require(position, is_sequence, "a set or a list")?;
    match factor.type_ref() {
        Type::Tuple(types) if !types.is_empty() => {
            unify(types).ok_or_else(|| Failure::at(position, "must have elements of one type"))
        }
        _ => Ok(element_type(factor)),
    }
}

/// A set if any argument is one, and otherwise a list.
pub fn setproduct(call: &Call) -> Result<Value> {
    let types: Vec<Type> =
        (0..call.arguments.len()).map(|position| factor_type(call, position)).collect::<Result<_>>()?;
    let is_set = call.arguments.iter().any(|factor| matches!(factor.type_ref(), Type::Set(_)));
    let (element, marks): (Type, Marks) = (Type::tuple(types.iter().cloned()), call.outer_marks());
    let Some(factors) = call.arguments.iter().map(settled_elements).collect::<Option<Vec<_>>>() else {
        let ty = if is_set { Type::set(element) } else { Type::list(element) };
        return Ok(Value::refined(ty, product_bounds(call)).marked(marks));
    };
    let length = factors.iter().fold(1, |length: usize, factor| length.saturating_mul(factor.len()));
    if length > MAX_PRODUCT_LENGTH || length * factors.len() > MAX_PRODUCT_LENGTH * 8 {
        return Err(Failure::new(format!("the product would pass the limit of {MAX_PRODUCT_LENGTH} combinations")));
    }
    let mut rows = vec![Vec::with_capacity(factors.len()); length];
    let mut run = length.max(1);
    for (position, (factor, ty)) in factors.iter().zip(&types).enumerate().filter(|_| length > 0) {
        let members = factor.iter().map(|member| convert_argument(position, member, ty));
        let members: Vec<Value> = members.collect::<Result<_>>()?;
        run /= members.len();
        for (rows, member) in rows.chunks_mut(run).zip(members.iter().cycle()) {
            rows.iter_mut().for_each(|row| row.push(member.clone()));
        }
    }
    let rows = rows.into_iter().map(Value::tuple).collect();
    Ok(if is_set { Value::set(element, rows) } else { Value::list(element, rows) }.marked(marks))
}

/// OpenTofu bounds the length of an unknown product only while the numbers are small, and no set is partly known.
fn product_bounds(call: &Call) -> Refinements {
    let most = call.arguments.iter().try_fold(1, |product, factor| {
        let is_partly_known = factor.is_known() && settled_elements(factor).is_none();
        let most = factor.length_range().1.filter(|most| *most <= 1024 && !is_partly_known)?;
        Some(product * most).filter(|product| *product <= 2048)
    });
    Refinements { min_length: most.unwrap_or(0).min(1), max_length: most, ..Refinements::not_null() }
}
