//! `regex`, `regexall` and `replace`.

mod translate;

use std::sync::Arc;

use regex::{Captures, Regex, RegexBuilder};

use super::cache::Cache;
use super::call::{Call, Failure, Result, check_text_length};
use crate::value::{Type, Value};

/// Above the default, which a usual check of a tag passes: `[\p{L}\p{N}]{1,256}`.
const MAX_COMPILED_SIZE: usize = 128 << 20;

static PATTERNS: Cache<Pattern> = Cache::new();

struct Pattern {
    regex: Regex,
    groups: Vec<Option<String>>,
}

fn compile(source: &str, position: usize) -> Result<Arc<Pattern>> {
    let invalid = |problem: &str| Failure::at(position, format!("is not a valid regular expression: {problem}"));
    PATTERNS.get_or_compile(source, || {
        let translation = translate::translate(source).map_err(invalid)?;
        let regex =
            RegexBuilder::new(&translation.pattern).size_limit(MAX_COMPILED_SIZE).build().map_err(
                |error| match error {
                    regex::Error::CompiledTooBig(_) => invalid("it is too large"),
                    // The last line names the problem and quotes nothing.
                    other => invalid(other.to_string().rsplit("error: ").next().unwrap_or_default()),
                },
            )?;
        Ok(Pattern { regex, groups: translation.groups })
    })
}

impl Pattern {
    /// The first argument of `regex` and `regexall`.
    fn to_extract(call: &Call) -> Result<Arc<Self>> {
        let pattern = compile(call.text(0), 0)?;
        if pattern.groups.iter().any(Option::is_some) && pattern.groups.iter().any(Option::is_none) {
            return Err(Failure::at(0, "mixes named and unnamed groups; name all of them, or use (?:...)"));
        }
        Ok(pattern)
    }

    /// The whole match, or the groups by position, or the groups by name.
    fn shape(&self, group: impl Fn(usize) -> Value) -> Value {
        match self.groups.first() {
            None => group(0),
            Some(None) => Value::tuple((1..=self.groups.len()).map(group).collect()),
            Some(Some(_)) => {
                let named = self.groups.iter().flatten().zip(1..);
                Value::object(named.map(|(name, number)| (name.as_str().into(), group(number))).collect())
            }
        }
    }

    fn extract(&self, captures: &Captures) -> Value {
        self.shape(|number| {
            captures.get(number).map_or(Value::null(Type::String), |found| Value::string(found.as_str()))
        })
    }

    fn match_type(&self) -> Type {
        self.shape(|_| Value::null(Type::String)).ty()
    }

    /// Appends `replacement`, with `$1`, `$name` and `${name}` filled in. A `$` that starts none of these stays.
    fn expand(&self, mut replacement: &str, captures: &Captures, output: &mut String) -> Result<()> {
        while let Some((before, after)) = replacement.split_once('$') {
            output.push_str(before);
            if let Some((name, rest)) = group_reference(after) {
                output.push_str(self.group(name, captures).unwrap_or_default());
                replacement = rest;
            } else {
                output.push('$');
                replacement = after.trim_prefix('$');
            }
            check_text_length(output.len())?;
        }
        output.push_str(replacement);
        check_text_length(output.len())
    }

    fn group<'a>(&self, name: &str, captures: &Captures<'a>) -> Option<&'a str> {
        let found = match name.parse().ok().filter(|_| name == "0" || !name.starts_with('0')) {
            Some(number) => captures.get(number),
            None => {
                let named = self.groups.iter().zip(1..).filter(|(each, _)| each.as_deref() == Some(name));
                named.into_iter().find_map(|(_, number)| captures.get(number))
            }
        };
        found.map(|found| found.as_str())
    }
}

fn group_reference(text: &str) -> Option<(&str, &str)> {
    let start = text.trim_prefix('{');
    let (name, rest) = start.split_at(start.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(start.len()));
    let rest = if text.starts_with('{') { rest.strip_prefix('}')? } else { rest };
    (!name.is_empty()).then_some((name, rest))
}

pub fn regex_type(call: &Call) -> Result<Type> {
    Ok(if call.value(0).is_known() { Pattern::to_extract(call)?.match_type() } else { Type::Dynamic })
}

pub fn regex(call: &Call) -> Result<Value> {
    let pattern = Pattern::to_extract(call)?;
    let captures = pattern.regex.captures(call.text(1));
    captures.map(|captures| pattern.extract(&captures)).ok_or_else(|| Failure::at(1, "does not match the pattern"))
}

pub fn regexall_type(call: &Call) -> Result<Type> {
    regex_type(call).map(Type::list)
}

pub fn regexall(call: &Call) -> Result<Value> {
    let pattern = Pattern::to_extract(call)?;
    let matches = pattern.regex.captures_iter(call.text(1)).map(|captures| pattern.extract(&captures));
    Ok(Value::list(pattern.match_type(), matches.collect()))
}

pub fn replace(call: &Call) -> Result<Value> {
    let (text, search, replacement) = (call.text(0), call.text(1), call.text(2));
    let Some(source) = search.strip_circumfix('/', '/') else {
        check_text_length(text.matches(search).count().saturating_mul(replacement.len()))?;
        return Ok(Value::string(text.replace(search, replacement)));
    };
    let pattern = compile(source, 1)?;
    let (mut output, mut copied) = (String::new(), 0);
    for captures in pattern.regex.captures_iter(text) {
        let found = captures.get_match();
        output.push_str(&text[copied..found.start()]);
        pattern.expand(replacement, &captures, &mut output)?;
        copied = found.end();
    }
    Ok(Value::string(output + &text[copied..]))
}
