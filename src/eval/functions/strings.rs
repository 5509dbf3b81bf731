//! Plain operations on strings.

use unicode_segmentation::UnicodeSegmentation;

use super::call::{Call, Result, check_text_length, known_start, string_list};
use crate::value::{Type, Value, recased};

pub fn chomp(call: &Call) -> Result<Value> {
    Ok(Value::string(call.text(0).trim_end_matches(['\r', '\n'])))
}

pub fn trim(call: &Call) -> Result<Value> {
    Ok(Value::string(call.text(0).trim_matches(|character| call.text(1).contains(character))))
}

pub fn trimspace(call: &Call) -> Result<Value> {
    Ok(Value::string(call.text(0).trim()))
}

pub fn trimprefix(call: &Call) -> Result<Value> {
    Ok(call.text(0).strip_prefix(call.text(1)).map_or_else(|| call.value(0).clone(), Value::string))
}

pub fn trimsuffix(call: &Call) -> Result<Value> {
    Ok(call.text(0).strip_suffix(call.text(1)).map_or_else(|| call.value(0).clone(), Value::string))
}

/// An unknown string may have a known start, which can settle the question.
pub fn startswith(call: &Call) -> Result<Value> {
    let (start, prefix) = (known_start(call.value(0)), call.text(1));
    let settled = call.value(0).is_known() || start.len() >= prefix.len();
    Ok(if settled { Value::bool(start.starts_with(prefix)) } else { Value::unknown(Type::Bool) })
}

pub fn endswith(call: &Call) -> Result<Value> {
    Ok(Value::bool(call.text(0).ends_with(call.text(1))))
}

pub fn strcontains(call: &Call) -> Result<Value> {
    Ok(Value::bool(call.text(0).contains(call.text(1))))
}

pub fn indent(call: &Call) -> Result<Value> {
    let (spaces, text) = (call.count(0)?, call.text(1));
    check_text_length(spaces.saturating_mul(text.matches('\n').count().max(1)))?;
    Ok(Value::string(text.replace('\n', &format!("\n{}", " ".repeat(spaces)))))
}

pub fn join(call: &Call) -> Result<Value> {
    if !call.is_wholly_known() {
        return Ok(Value::unknown(Type::String));
    }
    let parts = (1..call.arguments.len()).map(|position| call.texts(position)).collect::<Result<Vec<_>>>()?.concat();
    check_text_length(parts.iter().map(|part| part.len() + call.text(0).len()).sum())?;
    Ok(Value::string(parts.join(call.text(0))))
}

pub fn split(call: &Call) -> Result<Value> {
    Ok(match call.text(0) {
        "" => string_list(call.text(1).split_inclusive(|_| true)),
        separator => string_list(call.text(1).split(separator)),
    })
}

pub fn strrev(call: &Call) -> Result<Value> {
    Ok(Value::string(Vec::from_iter(characters(call.text(0))).into_iter().rev().collect::<String>()))
}

pub fn substr(call: &Call) -> Result<Value> {
    let (text, offset, length) = (call.text(0), call.integer(1)?, call.integer(2)?);
    let skipped = usize::try_from(offset)
        .unwrap_or_else(|_| characters(text).count().saturating_sub(offset.unsigned_abs() as usize));
    // Counted from the end, a length of zero means the rest, as a negative one always does.
    let taken = usize::try_from(length).ok().filter(|length| *length > 0 || offset >= 0).unwrap_or(usize::MAX);
    Ok(Value::string(characters(text).skip(skipped).take(taken).collect::<String>()))
}

/// What the language counts as characters: grapheme clusters, by the rules before Unicode 15.1 joined Indic conjuncts.
pub fn characters(text: &str) -> impl Iterator<Item = &str> {
    let is_mark = |character| String::from_iter(['a', character]).graphemes(true).count() == 1;
    let splits = move |&(before, (_, letter)): &_| char::is_alphabetic(letter) && is_mark(before) && !is_mark(letter);
    text.graphemes(true).flat_map(move |cluster| {
        let cuts = cluster.chars().zip(cluster.char_indices().skip(1)).filter(splits).map(|(_, (offset, _))| offset);
        cuts.chain([cluster.len()]).scan(0, |start, end| Some(&cluster[std::mem::replace(start, end)..end]))
    })
}

pub fn lower(call: &Call) -> Result<Value> {
    let lower = |character: char| recased(character, character.to_lowercase().next().unwrap_or(character));
    Ok(Value::string(call.text(0).chars().map(lower).collect::<String>()))
}

pub fn upper(call: &Call) -> Result<Value> {
    Ok(Value::string(call.text(0).chars().map(uppercase).collect::<String>()))
}

pub fn title(call: &Call) -> Result<Value> {
    let ends_word = |c: char| if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() };
    let text = call.text(0);
    let with_previous = text.chars().zip(" ".chars().chain(text.chars()));
    let titled =
        with_previous.map(|(character, previous)| if ends_word(previous) { titlecase(character) } else { character });
    Ok(Value::string(titled.collect::<String>()))
}

/// One character for one: `ß` stays, where Rust would give `SS`.
fn uppercase(character: char) -> char {
    let shifted = |by| char::from_u32(u32::from(character) + by).unwrap_or(character);
    let mut upper = character.to_uppercase();
    match character {
        // Greek letters with a subscript iota have a capital of their own.
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => shifted(8),
        'ᾳ' | 'ῃ' | 'ῳ' => shifted(9),
        _ if upper.len() == 1 => recased(character, upper.next().unwrap_or(character)),
        _ => character,
    }
}

fn titlecase(character: char) -> char {
    match character {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        // Georgian has capitals, but starts no word with them.
        'ა'..='ჿ' => character,
        _ => uppercase(character),
    }
}
