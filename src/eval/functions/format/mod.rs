//! `format` and `formatlist`.

mod verb;

use super::call::{Call, Failure, Result, check_text_length, is_sequence, settled_elements, unknown_text};
use crate::value::{Type, Value};
use verb::Verb;

pub fn format(call: &Call) -> Result<Value> {
    let template = call.text(0);
    match template.split_once('%') {
        _ if call.is_wholly_known() => render(template, &call.arguments[1..]).map(Value::string),
        Some((literal, _)) => Ok(unknown_text(literal)),
        None => Ok(unknown_text("")),
    }
}

pub fn formatlist(call: &Call) -> Result<Value> {
    let arguments = &call.arguments[1..];
    let (mut length, mut is_open) = (None, false);
    let may_be_list = |argument: &Value| !argument.is_null() && (is_sequence(argument) || argument.is_untyped());
    for (list, position) in arguments.iter().zip(1..).filter(|(argument, _)| may_be_list(argument)) {
        is_open |= settled_elements(list).is_none();
        let (least, most) = list.length_range();
        if most == Some(least) && *length.get_or_insert(least) != least {
            return Err(Failure::at(position, "must be as long as the other lists"));
        }
    }
    if is_open {
        return Ok(Value::unknown(Type::list(Type::String)));
    }
    let mut total = 0;
    let rows = (0..length.unwrap_or(1)).map(|row| {
        let pick = |argument: &Value| argument.elements().map_or(argument, |elements| &elements[row]).clone();
        let row: Vec<Value> = arguments.iter().map(pick).collect();
        if !row.iter().all(Value::is_wholly_known) {
            return Ok(Value::unknown(Type::String).refined_not_null());
        }
        let text = render(call.text(0), &row)?;
        total += text.len();
        check_text_length(total).map(|()| Value::string(text))
    });
    Ok(Value::list(Type::String, rows.collect::<Result<_>>()?))
}

fn render(mut template: &str, values: &[Value]) -> Result<String> {
    let mut text = String::new();
    // These count from 1, as the format does, and so are also positions among the call's arguments.
    let (mut previous, mut highest) = (0, 0);
    while let Some((literal, rest)) = template.split_once('%') {
        text.push_str(literal);
        if let Some(rest) = rest.strip_prefix('%') {
            text.push('%');
            template = rest;
            continue;
        }
        let (verb, rest) = Verb::parse(rest)?;
        let position = verb.position.unwrap_or(previous + 1);
        let value = values.get(position - 1).ok_or_else(|| Failure::at(0, "has more verbs than there are values"))?;
        text += &verb.apply(value, position)?;
        check_text_length(text.len())?;
        (template, previous, highest) = (rest, position, highest.max(position));
    }
    if highest < values.len() {
        return Err(Failure::at(highest + 1, "has a value that the format has no verb for"));
    }
    Ok(text + template)
}
