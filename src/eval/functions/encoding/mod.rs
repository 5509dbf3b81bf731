//! Base64, URL, gzip, JSON and CSV encodings.

mod charset;
mod csv;
mod gzip;

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::call::{Call, Failure, MAX_TEXT, Result, check_text_length, known_start, unknown_text};
use crate::value::{Type, Value, json};
use charset::Charset;
pub use csv::csvdecode;

const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
const ESCAPED_IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');

pub fn to_base64(bytes: impl AsRef<[u8]>) -> Value {
    Value::string(BASE64.encode(bytes))
}

/// Line breaks may come anywhere.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.replace(['\r', '\n'], "")).ok()
}

pub fn base64_argument(call: &Call) -> Result<Vec<u8>> {
    from_base64(call.text(0)).ok_or_else(|| Failure::at(0, "is not valid Base64 with padding"))
}

pub fn decoded_text(bytes: &[u8]) -> Result<Value> {
    str::from_utf8(bytes).map(Value::string).map_err(|_| Failure::at(0, "decodes to bytes that are not UTF-8 text"))
}

pub fn base64encode(call: &Call) -> Result<Value> {
    Ok(to_base64(call.text(0)))
}

pub fn base64decode(call: &Call) -> Result<Value> {
    decoded_text(&base64_argument(call)?)
}

pub fn base64gzip(call: &Call) -> Result<Value> {
    Ok(to_base64(gzip::compress(call.text(0).as_bytes())))
}

pub fn base64gunzip(call: &Call) -> Result<Value> {
    let (compressed, mut bytes) = (base64_argument(call)?, Vec::new());
    let mut reader = flate2::read::MultiGzDecoder::new(&compressed[..]).take(MAX_TEXT as u64 + 1);
    reader.read_to_end(&mut bytes).map_err(|error| Failure::at(0, "does not hold gzip data").because(error))?;
    check_text_length(bytes.len())?;
    decoded_text(&bytes)
}

fn charset(call: &Call) -> Result<Charset> {
    Charset::named(call.text(1)).ok_or_else(|| {
        Failure::at(1, "must be the IANA name of a supported encoding, such as \"UTF-16LE\"").quoting(call.text(1))
    })
}

pub fn textencodebase64(call: &Call) -> Result<Value> {
    let bytes = charset(call)?.encode(call.text(0));
    bytes.map(to_base64).ok_or_else(|| Failure::at(0, "has characters that the encoding lacks"))
}

pub fn textdecodebase64(call: &Call) -> Result<Value> {
    let text = charset(call)?.decode(&base64_argument(call)?);
    text.map(Value::string).ok_or_else(|| Failure::at(0, "has bytes that mean nothing in the encoding"))
}

pub fn urlencode(call: &Call) -> Result<Value> {
    Ok(Value::string(utf8_percent_encode(call.text(0), ESCAPED_IN_QUERY).to_string().replace(' ', "+")))
}

pub fn urldecode(call: &Call) -> Result<Value> {
    let text = call.text(0).replace('+', " ");
    let starts_with_byte = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(starts_with_byte) {
        return Err(Failure::at(0, "has a % that is not followed by two hexadecimal digits"));
    }
    decoded_text(&percent_decode_str(&text).collect::<Vec<u8>>())
}

pub fn to_json(value: &Value) -> Result<String> {
    json::encode_plain(value).map_err(|error| Failure::new("a value cannot be written as JSON").because(error))
}

pub fn jsonencode(call: &Call) -> Result<Value> {
    let value = call.value(0);
    if value.is_wholly_known() {
        return to_json(value).map(Value::string);
    }
    let opening = match value.ty() {
        _ if !value.is_never_null() => "",
        Type::String => "\"",
        Type::Object(_) | Type::Map(_) => "{",
        Type::Tuple(_) | Type::List(_) | Type::Set(_) => "[",
        Type::Dynamic | Type::Bool | Type::Number => "",
    };
    Ok(unknown_text(opening))
}

/// The known start of an unknown document can tell its type.
pub fn jsondecode_type(call: &Call) -> Result<Type> {
    match known_start(call.value(0)).trim_start().chars().next() {
        None | Some('{' | '[' | 'n') => Ok(Type::Dynamic),
        Some('"') => Ok(Type::String),
        Some('t' | 'f') => Ok(Type::Bool),
        Some('-' | '.' | '0'..='9') => Ok(Type::Number),
        Some(_) => Err(Failure::at(0, "starts with a character that no JSON document starts with")),
    }
}

pub fn jsondecode(call: &Call) -> Result<Value> {
    json::decode_implied(call.text(0).as_bytes()).map_err(|error| Failure::at(0, "cannot be decoded").because(error))
}
