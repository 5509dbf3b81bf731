//! Functions on numbers.

mod float;

use std::cmp::Ordering;

use dashu_int::IBig;

use super::call::{Call, Failure, Result, SEQUENCE, is_sequence};
use crate::value::{Number, NumberError, Type, Value, convert};

const MAX_RANGE_LENGTH: usize = 1024;
/// Numbers have fewer bits than this, so a longer text is not worth parsing.
const MAX_DIGITS: usize = 1 << 17;

impl From<NumberError> for Failure {
    fn from(error: NumberError) -> Self {
        Self::new(error.to_string())
    }
}

pub fn abs(call: &Call) -> Result<Value> {
    Ok(Value::number(call.number(0)?.abs()))
}

pub fn ceil(call: &Call) -> Result<Value> {
    Ok(Value::number(call.number(0)?.ceil()))
}

pub fn floor(call: &Call) -> Result<Value> {
    Ok(Value::number(call.number(0)?.floor()))
}

pub fn signum(call: &Call) -> Result<Value> {
    Ok(Value::int(call.integer(0)?.signum()))
}

pub fn min(call: &Call) -> Result<Value> {
    first_extreme(call, Ordering::Less)
}

pub fn max(call: &Call) -> Result<Value> {
    first_extreme(call, Ordering::Greater)
}

fn first_extreme(call: &Call, direction: Ordering) -> Result<Value> {
    let mut best = call.number(0)?;
    for number in call.arguments.iter().filter_map(Value::as_number) {
        if number.compare(best) == direction {
            best = number;
        }
    }
    Ok(Value::number(best.clone()))
}

fn float(call: &Call, position: usize) -> Result<f64> {
    let number = call.number(position)?;
    let float = Some(number.to_f64()).filter(|float| float.is_finite() || number.is_infinite());
    float.ok_or_else(|| Failure::at(position, "is too large for 64-bit floating point"))
}

fn real(result: f64) -> Result<Value> {
    Number::from_f64(result).map(Value::number).ok_or_else(|| Failure::new("the result is not a real number"))
}

pub fn log(call: &Call) -> Result<Value> {
    real(float::log(float(call, 0)?) / float::log(float(call, 1)?))
}

pub fn pow(call: &Call) -> Result<Value> {
    real(float::pow(float(call, 0)?, float(call, 1)?))
}

pub fn parseint_type(call: &Call) -> Result<Type> {
    call.require(0, |text| *text.type_ref() == Type::String, "a string").map(|_| Type::Number)
}

pub fn parseint(call: &Call) -> Result<Value> {
    parseint_type(call)?;
    let (text, base) = (call.text(0), call.integer(1)?);
    if !(2..=62).contains(&base) {
        return Err(Failure::at(1, "must be from 2 to 62"));
    }
    let digits = text.trim_prefix(['-', '+']);
    if digits.len() > MAX_DIGITS {
        return Err(NumberError::OutOfRange.into());
    }
    // Above base 36, capitals are digits of their own.
    let digit = |c: char| Some(i64::from(c.to_digit(36)?) + if base > 36 && c.is_ascii_uppercase() { 26 } else { 0 });
    let magnitude = digits.chars().try_fold(IBig::ZERO, |sum, c| Some(sum * base + digit(c).filter(|d| *d < base)?));
    let magnitude = magnitude.filter(|_| !digits.is_empty());
    let magnitude = magnitude.ok_or_else(|| Failure::at(0, "is not a whole number in that base").quoting(text))?;
    Ok(Value::number(Number::from_integer(&if text.starts_with('-') { -magnitude } else { magnitude })?))
}

pub fn sum(call: &Call) -> Result<Value> {
    let list = call.require(0, is_sequence, SEQUENCE)?;
    if !list.is_wholly_known() {
        return Ok(Value::unknown(Type::Number));
    }
    let mut terms = list.members().map(|term| {
        let number = convert(term, &Type::Number).ok().and_then(|term| term.as_number().cloned());
        number.ok_or_else(|| Failure::at(0, "must hold only numbers"))
    });
    let first = terms.next().ok_or_else(|| Failure::at(0, "must not be empty"))??;
    terms.try_fold(first, |sum, term| Ok(sum.plus(&term?)?)).map(Value::number)
}

pub fn range(call: &Call) -> Result<Value> {
    let (mut next, end) = match call.arguments.len() {
        1 => (Number::from(0), call.number(0)?),
        _ => (call.number(0)?.clone(), call.number(1)?),
    };
    let step = match call.arguments.len() {
        3 => call.number(2)?.clone(),
        _ => Number::from(if end.compare(&next).is_lt() { -1 } else { 1 }),
    };
    let ahead = if step.signum() < 0 { Ordering::Less } else { Ordering::Greater };
    if end.compare(&next) == ahead.reverse() {
        return Err(Failure::new("the step leads away from the end"));
    }
    let mut numbers = Vec::new();
    while end.compare(&next) == ahead && *end != next {
        if numbers.len() == MAX_RANGE_LENGTH {
            return Err(Failure::new(format!("a range may hold at most {MAX_RANGE_LENGTH} numbers")));
        }
        numbers.push(Value::number(next.clone()));
        next = next.plus(&step)?;
    }
    Ok(Value::list(Type::Number, numbers))
}
