//! Values as JSON, with exact numbers.

use std::collections::BTreeMap;

use jiter::{Jiter, JiterError, Peek};

use super::codec::{field_name, field_step, fits, member_type, misfit};
use super::type_json::{read_type, write_type};
use super::{Fields, Kind, MAX_DEPTH, MAX_ENCODED_DEPTH, Number, Str, Type, Value, ValueError, convert, normalize};
use crate::diagnostic::PathStep;

type Result<T> = std::result::Result<T, ValueError>;

/// As in a state file: where `ty` says `Dynamic`, the value is written with its type. Marks are ignored.
pub fn encode(value: &Value, ty: &Type) -> Result<String> {
    let mut out = String::new();
    write_value(&mut out, value, Some(ty))?;
    Ok(out)
}

/// As `jsonencode` writes it. Marks are ignored.
pub fn encode_plain(value: &Value) -> Result<String> {
    let mut out = String::new();
    write_value(&mut out, value, None)?;
    Ok(out)
}

/// The reverse of [`encode`]. Attributes that an object lacks are null.
pub fn decode(json: &[u8], ty: &Type) -> Result<Value> {
    let mut reader = Jiter::new(json);
    let value = Decoder::default().read(&mut reader, &ty.without_optional(), 0)?;
    reader.finish()?;
    Ok(value)
}

/// As `jsondecode` reads it: arrays become tuples.
pub fn decode_implied(json: &[u8]) -> Result<Value> {
    let mut reader = Jiter::new(json);
    let value = read_implied(&mut reader, 0)?;
    reader.finish()?;
    Ok(value)
}

fn write_value(out: &mut String, value: &Value, ty: Option<&Type>) -> Result<()> {
    let write_member = |out: &mut String, step: PathStep, member: &Value| {
        let member_type = ty.map(|ty| member_type(ty, &step)).transpose()?;
        write_value(out, member, member_type).map_err(|error| error.inside(value, step))
    };
    match (value.kind(), ty) {
        (Kind::Unknown(_), _) => return Err(ValueError::new("the value is not known yet")),
        (_, Some(Type::Dynamic)) if !value.is_untyped() => {
            out.push_str("{\"value\":");
            write_value(out, value, None)?;
            out.push_str(",\"type\":");
            write_type(out, value.type_ref());
            out.push('}');
        }
        (Kind::Null(_), _) => out.push_str("null"),
        (_, Some(ty)) if !fits(value, ty) => return Err(misfit(value, ty)),
        (Kind::Bool(value), _) => out.push_str(if *value { "true" } else { "false" }),
        (Kind::Number(number), _) if number.is_infinite() => return Err(ValueError::new("JSON has no infinity")),
        (Kind::Number(number), _) => out.push_str(&number.to_string()),
        (Kind::String(text), _) => write_string(out, text),
        (Kind::List(members) | Kind::Set(members) | Kind::Tuple(members), _) => {
            write_array(out, members, |out, index, member| write_member(out, PathStep::Index(index), member))?;
        }
        (Kind::Map(members) | Kind::Object(members), _) => {
            write_object(out, members, |out, name, member| write_member(out, value.step_to(name), member))?;
        }
    }
    Ok(())
}

pub(super) fn write_array<T, E>(
    out: &mut String,
    members: &[T],
    mut write: impl FnMut(&mut String, usize, &T) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    out.push('[');
    for (index, member) in members.iter().enumerate() {
        out.extend((index > 0).then_some(','));
        write(out, index, member)?;
    }
    out.push(']');
    Ok(())
}

pub(super) fn write_object<T, E>(
    out: &mut String,
    members: &BTreeMap<Str, T>,
    mut write: impl FnMut(&mut String, &Str, &T) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    out.push('{');
    for (index, (name, member)) in members.iter().enumerate() {
        out.extend((index > 0).then_some(','));
        write_string(out, name);
        out.push(':');
        write(out, name, member)?;
    }
    out.push('}');
    Ok(())
}

/// Escapes what Go escapes, `<`, `>` and `&` included: `jsonencode` has to match byte for byte.
pub fn write_string(out: &mut String, text: &str) {
    out.push('"');
    let mut done = 0;
    let is_special =
        |character| matches!(character, '\0'..'\x20' | '"' | '\\' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}');
    for (position, character) in text.char_indices().filter(|(_, character)| is_special(*character)) {
        out.push_str(&text[done..position]);
        done = position + character.len_utf8();
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\x08' => out.push_str("\\b"),
            '\x0c' => out.push_str("\\f"),
            _ => out.push_str(&format!("\\u{:04x}", u32::from(character))),
        }
    }
    out.push_str(&text[done..]);
    out.push('"');
}

impl From<JiterError> for ValueError {
    fn from(error: JiterError) -> Self {
        Self::new(format!("invalid JSON: {} at byte {}", error.error_type, error.index))
    }
}

pub(super) fn each_element<T>(
    reader: &mut Jiter,
    mut read: impl FnMut(&mut Jiter, usize) -> Result<T>,
) -> Result<Vec<T>> {
    let mut members = Vec::new();
    let mut next = reader.next_array()?;
    while next.is_some() {
        members.push(read(reader, members.len())?);
        next = reader.array_step()?;
    }
    Ok(members)
}

pub(super) fn each_field<T>(
    reader: &mut Jiter,
    name: impl Fn(&str) -> Str,
    mut read: impl FnMut(&mut Jiter, &Str) -> Result<T>,
) -> Result<Vec<(Str, T)>> {
    let mut members = Vec::new();
    let mut next = reader.next_object()?.map(&name);
    while let Some(key) = next {
        let member = read(reader, &key)?;
        members.push((key, member));
        next = reader.next_key()?.map(&name);
    }
    Ok(members)
}

fn read_scalar(reader: &mut Jiter, peek: Peek) -> Result<Value> {
    Ok(match peek {
        Peek::Null => reader.known_null().map(|()| Value::null(Type::Dynamic))?,
        Peek::True | Peek::False => Value::bool(reader.known_bool(peek)?),
        Peek::String => Value::string(reader.known_str()?),
        _ => Value::number(Number::parse(&String::from_utf8_lossy(reader.known_number_bytes(peek)?))?),
    })
}

fn read_implied(reader: &mut Jiter, depth: usize) -> Result<Value> {
    match reader.peek()? {
        Peek::Array | Peek::Object if depth >= MAX_DEPTH => Err(ValueError::too_deep(MAX_DEPTH)),
        Peek::Array => each_element(reader, |reader, _| read_implied(reader, depth + 1)).map(Value::tuple),
        Peek::Object => {
            each_field(reader, normalize, |reader, _| read_implied(reader, depth + 1)).and_then(implied_object)
        }
        peek => read_scalar(reader, peek),
    }
}

/// Of a repeated key the last value counts, provided that all have one type.
fn implied_object(members: Vec<(Str, Value)>) -> Result<Value> {
    let mut fields = Fields::new();
    for (name, member) in members {
        if fields.insert(name, member.clone()).is_some_and(|earlier| earlier.type_ref() != member.type_ref()) {
            return Err(ValueError::new("an object repeats a key with a value of another type"));
        }
    }
    Ok(Value::object(fields))
}

#[derive(Default)]
struct Decoder {
    /// How many values have brought their own type. A collection with none of them has exactly the expected type.
    self_typed: usize,
}

impl Decoder {
    fn read(&mut self, reader: &mut Jiter, ty: &Type, depth: usize) -> Result<Value> {
        match (reader.peek()?, ty) {
            _ if depth > MAX_ENCODED_DEPTH => Err(ValueError::too_deep(MAX_ENCODED_DEPTH)),
            (Peek::Null, _) => Ok(reader.known_null().map(|()| Value::null(ty.clone()))?),
            (Peek::Object, Type::Dynamic) => self.read_self_typed(reader, depth),
            (_, Type::Dynamic) => Err(untyped()),
            (Peek::Array, Type::List(_) | Type::Set(_) | Type::Tuple(_)) => self.read_array(reader, ty, depth),
            (Peek::Object, Type::Map(_) | Type::Object(_)) => self.read_object(reader, ty, depth),
            (Peek::Array, _) => Err(ValueError::mismatch(ty, "an array")),
            (Peek::Object, _) => Err(ValueError::mismatch(ty, "an object")),
            (peek, _) => convert(&read_scalar(reader, peek)?, ty),
        }
    }

    fn read_array(&mut self, reader: &mut Jiter, ty: &Type, depth: usize) -> Result<Value> {
        let before = self.self_typed;
        let members = each_element(reader, |reader, index| {
            let step = PathStep::Index(index);
            self.read(reader, member_type(ty, &step)?, depth + 1).map_err(|error| error.under(step))
        })?;
        Value::decoded_sequence(ty, members, self.self_typed == before)
    }

    fn read_object(&mut self, reader: &mut Jiter, ty: &Type, depth: usize) -> Result<Value> {
        let before = self.self_typed;
        let read_field = |reader: &mut Jiter, name: &Str| {
            let step = field_step(ty, name);
            self.read(reader, member_type(ty, &step)?, depth + 1).map_err(|error| error.under(step))
        };
        let mut fields: Fields = each_field(reader, |key| field_name(ty, key), read_field)?.into_iter().collect();
        for (name, ty) in ty.attributes().filter(|all| all.len() != fields.len()).into_iter().flatten() {
            fields.entry(name.clone()).or_insert_with(|| Value::null(ty.clone()));
        }
        Value::decoded_mapping(ty, fields, self.self_typed == before)
    }

    fn read_self_typed(&mut self, reader: &mut Jiter, depth: usize) -> Result<Value> {
        let (mut ty, mut json) = (None, None);
        each_field(reader, normalize, |reader, name| {
            match &**name {
                "type" => ty = Some(read_type(reader, depth)?),
                "value" => {
                    let start = reader.current_index();
                    reader.next_skip()?;
                    json = Some(reader.slice_to_current(start).to_vec());
                }
                _ => return Err(untyped()),
            }
            Ok(())
        })?;
        let (ty, json) = ty.zip(json).ok_or_else(untyped)?;
        self.self_typed += 1;
        self.read(&mut Jiter::new(&json), &ty.without_optional(), depth + 1)
    }
}

fn untyped() -> ValueError {
    ValueError::new("expected an object with just \"value\" and \"type\"")
}
