//! Files and their paths.

mod glob;

use std::io::{self, Read};

use super::call::{Call, Failure, MAX_TEXT, Result, check_text_length};
use super::encoding::to_base64;
use crate::eval::path;
use crate::value::{Type, Value};

pub fn basename(call: &Call) -> Result<Value> {
    Ok(Value::string(path::last_part(call.text(0))))
}

pub fn dirname(call: &Call) -> Result<Value> {
    Ok(Value::string(path::folder_of(call.text(0))))
}

pub fn abspath(call: &Call) -> Result<Value> {
    let absolute = call.environment().files.absolute(call.text(0)).map_err(|error| unreadable(call, &error))?;
    Ok(Value::string(path::clean(&absolute.to_string_lossy())))
}

pub fn pathexpand(call: &Call) -> Result<Value> {
    expand_home(call.text(0)).map(Value::string)
}

fn expand_home(path: &str) -> Result<String> {
    let Some(rest) = path.strip_prefix('~') else { return Ok(path.to_owned()) };
    if !rest.is_empty() && !rest.starts_with(['/', '\\']) {
        return Err(Failure::at(0, "may start with ~/ but not with another user's home"));
    }
    let home = std::env::home_dir().ok_or_else(|| Failure::at(0, "starts with ~, but HOME is not set"))?;
    Ok(path::join(&home.to_string_lossy(), rest))
}

/// The file that the first argument names.
fn location(call: &Call) -> Result<String> {
    expand_home(call.text(0)).map(|expanded| path::clean(&expanded))
}

pub fn unreadable(call: &Call, error: &io::Error) -> Failure {
    let problem = match error.kind() {
        io::ErrorKind::NotFound => {
            "names no file (paths start at the root module, and the file must exist before the run)".into()
        }
        _ => format!("cannot be read ({error})"),
    };
    Failure::at(0, problem).quoting(call.text(0))
}

pub fn open(call: &Call) -> Result<Box<dyn Read>> {
    call.environment().files.open(&location(call)?).map_err(|error| unreadable(call, &error))
}

fn read(call: &Call) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(call)?.take(MAX_TEXT as u64 + 1).read_to_end(&mut bytes).map_err(|error| unreadable(call, &error))?;
    check_text_length(bytes.len())?;
    Ok(bytes)
}

pub fn read_text(call: &Call) -> Result<String> {
    String::from_utf8(read(call)?).map_err(|_| {
        Failure::at(0, "names a file that is not UTF-8 text; convert it, or use filebase64").quoting(call.text(0))
    })
}

pub fn file(call: &Call) -> Result<Value> {
    read_text(call).map(Value::string)
}

pub fn filebase64(call: &Call) -> Result<Value> {
    read(call).map(to_base64)
}

pub fn fileexists(call: &Call) -> Result<Value> {
    call.environment().files.exists(&location(call)?).map(Value::bool).map_err(|error| unreadable(call, &error))
}

pub fn fileset(call: &Call) -> Result<Value> {
    let folder = path::clean(call.text(0));
    let pattern = path::join(&folder, call.text(1));
    let matcher =
        glob::compile(&pattern).ok_or_else(|| Failure::at(1, "has an unclosed bracket or a backward range"))?;

    // Only what lies below the pattern's literal start can match, and only as deep as the pattern goes.
    let literal = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
    let (root, rest) = pattern.split_at(literal.rfind('/').map_or(0, |slash| slash + 1));
    let depth = if rest.contains("**") { usize::MAX } else { rest.split('/').count() };
    let files = call.environment().files.list(&path::clean(root), depth).map_err(|error| unreadable(call, &error))?;

    let matches = files.into_iter().map(|file| format!("{root}{file}")).filter(|file| matcher.is_match(file));
    Ok(Value::set(Type::String, matches.map(|file| Value::string(path::relative(&folder, &file))).collect()))
}
