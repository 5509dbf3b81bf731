//! Timestamps.

mod duration;
mod moment;

use jiff::Timestamp;

use super::call::{Call, Failure, Result};
use crate::value::{Type, Value};
use moment::Moment;

pub fn timestamp(_: &Call) -> Result<Value> {
    Ok(whole_seconds(Timestamp::now()))
}

pub fn plantimestamp(call: &Call) -> Result<Value> {
    Ok(call.environment().plan_timestamp.map_or_else(|| Value::unknown(Type::String), whole_seconds))
}

fn whole_seconds(time: Timestamp) -> Value {
    Value::string(format!("{time:.0}"))
}

fn moment(call: &Call, position: usize, parse: fn(&str) -> Option<Moment>) -> Result<Moment> {
    parse(call.text(position))
        .ok_or_else(|| Failure::at(position, "must be an RFC 3339 timestamp, such as \"2030-01-31T12:00:00Z\""))
}

pub fn timeadd(call: &Call) -> Result<Value> {
    let start = moment(call, 0, Moment::parse)?;
    let end = duration::parse(call.text(1)).and_then(|duration| start.checked_add(duration)).ok_or_else(|| {
        Failure::at(1, "must be a duration under 292 years, such as \"1h30m\", in the units ns, us, ms, s, m and h")
    })?;
    Ok(Value::string(end.to_string()))
}

pub fn timecmp(call: &Call) -> Result<Value> {
    let instant = |position| moment(call, position, Moment::parse_loosely).map(Moment::instant);
    Ok(Value::int(instant(0)?.cmp(&instant(1)?) as i64))
}

pub fn formatdate(call: &Call) -> Result<Value> {
    let moment = moment(call, 1, Moment::parse)?;
    let mut text = String::new();
    let mut rest = call.text(0);
    while let Some(first) = rest.chars().next() {
        let length = if first == '\'' {
            quoted(rest, &mut text)?
        } else if first.is_ascii_alphabetic() {
            let verb = &rest[..rest.find(|c| c != first).unwrap_or(rest.len())];
            text += &moment.field(verb).ok_or_else(|| {
                Failure::at(0, "has letters that stand for no part of a date; put literal text in single quotes")
                    .quoting(verb)
            })?;
            verb.len()
        } else {
            text.push(first);
            first.len_utf8()
        };
        rest = &rest[length..];
    }
    Ok(Value::string(text))
}

/// Copies the literal that `format` starts with, and returns its length. Two quotes in a row stand for one.
fn quoted(format: &str, text: &mut String) -> Result<usize> {
    if format.starts_with("''") {
        text.push('\'');
        return Ok(2);
    }
    let mut rest = &format[1..];
    loop {
        let (literal, after) = rest.split_once('\'').ok_or_else(|| Failure::at(0, "lacks a closing single quote"))?;
        text.push_str(literal);
        let Some(after_pair) = after.strip_prefix('\'') else { return Ok(format.len() - after.len()) };
        text.push('\'');
        if after_pair.is_empty() {
            return Ok(format.len());
        }
        rest = after_pair;
    }
}
