//! Values in the MessagePack form that providers speak.

use rmp::Marker;
use rmp::encode::{self as wire, ByteBuf};

use super::codec::{field_name, field_step, fits, member_type, misfit};
use super::{Bound, Fields, Kind, MAX_ENCODED_DEPTH, Number, Refinements, Type, Value, ValueError, convert};
use crate::diagnostic::PathStep;

type Result<T> = std::result::Result<T, ValueError>;

/// The extension that holds an unknown's refinements, as a map with the keys below. Any other is a plain unknown.
const REFINED: i8 = 12;
const IS_NULL: i64 = 1;
const PREFIX: i64 = 2;
const LOWER: i64 = 3;
const UPPER: i64 = 4;
const MIN_LENGTH: i64 = 5;
const MAX_LENGTH: i64 = 6;

/// Providers refuse refinements of more than a kilobyte.
const MAX_PREFIX_BYTES: usize = 255;
const MAX_REFINEMENT_BYTES: usize = 1024;

/// Marks are ignored.
pub fn encode(value: &Value, ty: &Type) -> Result<Vec<u8>> {
    let mut out = ByteBuf::new();
    write_value(&mut out, value, ty)?;
    Ok(out.into_vec())
}

pub fn decode(bytes: &[u8], ty: &Type) -> Result<Value> {
    let mut reader = Reader { rest: bytes, self_typed: 0 };
    let value = reader.value(&ty.without_optional(), 0)?;
    if reader.rest.is_empty() { Ok(value) } else { Err(malformed()) }
}

/// Writing to memory cannot fail.
fn written<T, E>(_: std::result::Result<T, E>) {}

fn length(length: usize) -> Result<u32> {
    u32::try_from(length).map_err(|_| ValueError::new("the value is too large to send"))
}

fn write_value(out: &mut ByteBuf, value: &Value, ty: &Type) -> Result<()> {
    match value.kind() {
        _ if ty.is_dynamic() && !value.is_untyped() => {
            written(wire::write_array_len(out, 2));
            written(wire::write_bin(out, value.type_ref().to_json().as_bytes()));
            return write_value(out, value, value.type_ref());
        }
        Kind::Null(_) => written(wire::write_nil(out)),
        Kind::Unknown(unknown) => write_unknown(out, unknown.refinements())?,
        _ if !fits(value, ty) => return Err(misfit(value, ty)),
        Kind::Bool(value) => written(wire::write_bool(out, *value)),
        Kind::Number(number) => write_number(out, number),
        Kind::String(text) => written(wire::write_str(out, text)),
        Kind::List(all) | Kind::Set(all) | Kind::Tuple(all) => written(wire::write_array_len(out, length(all.len())?)),
        Kind::Map(all) | Kind::Object(all) => written(wire::write_map_len(out, length(all.len())?)),
    }
    for (step, member) in value.children() {
        if let Some(name) = step.name() {
            written(wire::write_str(out, name));
        }
        write_value(out, member, member_type(ty, &step)?).map_err(|error| error.inside(value, step))?;
    }
    Ok(())
}

fn write_number(out: &mut ByteBuf, number: &Number) {
    match (number.as_i64(), number.as_exact_f64()) {
        (Some(integer), _) => written(wire::write_sint(out, integer)),
        (_, Some(float)) if !number.is_integer() => written(wire::write_f64(out, float)),
        _ => written(wire::write_str(out, &number.to_string())),
    }
}

fn write_unknown(out: &mut ByteBuf, refinements: &Refinements) -> Result<()> {
    let (mut entries, mut count) = (ByteBuf::new(), 0);
    let mut entry = |key, write: &dyn Fn(&mut ByteBuf)| {
        count += 1;
        written(wire::write_sint(&mut entries, key));
        write(&mut entries);
    };
    if refinements.not_null {
        entry(IS_NULL, &|out| written(wire::write_bool(out, false)));
    }
    if let Some(prefix) = &refinements.prefix {
        entry(PREFIX, &|out| written(wire::write_str(out, &prefix[..prefix.floor_char_boundary(MAX_PREFIX_BYTES)])));
    }
    for (key, bound) in [(LOWER, &refinements.lower), (UPPER, &refinements.upper)] {
        let Some(bound) = bound else { continue };
        entry(key, &|out| {
            written(wire::write_array_len(out, 2));
            write_number(out, &bound.value);
            written(wire::write_bool(out, bound.inclusive));
        });
    }
    let min_length = Some(refinements.min_length).filter(|least| *least > 0);
    for (key, limit) in [(MIN_LENGTH, min_length), (MAX_LENGTH, refinements.max_length)] {
        let Some(limit) = limit else { continue };
        entry(key, &|out| written(wire::write_uint(out, limit as u64)));
    }
    let size = entries.as_slice().len() + 1;
    if count == 0 || size > MAX_REFINEMENT_BYTES {
        written(wire::write_ext_meta(out, 1, 0));
        out.as_mut_vec().push(0);
    } else {
        written(wire::write_ext_meta(out, length(size)?, REFINED));
        written(wire::write_map_len(out, count));
        out.as_mut_vec().extend(entries.as_slice());
    }
    Ok(())
}

fn malformed() -> ValueError {
    ValueError::new("invalid MessagePack")
}

/// One item of the stream. The members of an array or map follow it.
enum Token<'a> {
    Nil,
    Bool(bool),
    Number(Number),
    Bytes(&'a [u8]),
    Array(usize),
    Map(usize),
    Extension(i8, &'a [u8]),
}

struct Reader<'a> {
    rest: &'a [u8],
    /// How many values have brought their own type. A collection with none of them has exactly the expected type.
    self_typed: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).ok_or_else(malformed)
    }

    fn unsigned(&mut self, width: usize) -> Result<u64> {
        Ok(self.take(width)?.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
    }

    fn size(&mut self, width: usize) -> Result<usize> {
        usize::try_from(self.unsigned(width)?).map_err(|_| malformed())
    }

    fn token(&mut self) -> Result<Token<'a>> {
        use Marker::*;
        let marker = Marker::from_u8(self.unsigned(1)? as u8);
        let width = match marker {
            U8 | I8 | Str8 | Bin8 | Ext8 | FixExt1 => 1,
            U16 | I16 | Str16 | Bin16 | Ext16 | FixExt2 | Array16 | Map16 => 2,
            U64 | I64 | F64 | FixExt8 => 8,
            FixExt16 => 16,
            _ => 4,
        };
        let float =
            |value| Number::from_f64(value).map(Token::Number).ok_or_else(|| ValueError::new("NaN is not a number"));
        Ok(match marker {
            Null => Token::Nil,
            True | False => Token::Bool(marker == True),
            FixPos(value) => Token::Number(i64::from(value).into()),
            FixNeg(value) => Token::Number(i64::from(value).into()),
            U8 | U16 | U32 | U64 => Token::Number(Number::from_u64(self.unsigned(width)?)),
            I8 | I16 | I32 | I64 => {
                let padding = 64 - 8 * width;
                Token::Number(((self.unsigned(width)? << padding).cast_signed() >> padding).into())
            }
            F32 => float(f32::from_bits(self.unsigned(width)? as u32).into())?,
            F64 => float(f64::from_bits(self.unsigned(width)?))?,
            FixStr(size) => Token::Bytes(self.take(size.into())?),
            Str8 | Str16 | Str32 | Bin8 | Bin16 | Bin32 => {
                Token::Bytes(self.size(width).and_then(|size| self.take(size))?)
            }
            FixArray(size) => Token::Array(size.into()),
            Array16 | Array32 => Token::Array(self.size(width)?),
            FixMap(size) => Token::Map(size.into()),
            Map16 | Map32 => Token::Map(self.size(width)?),
            FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 | Ext8 | Ext16 | Ext32 => {
                let size = if matches!(marker, Ext8 | Ext16 | Ext32) { self.size(width)? } else { width };
                Token::Extension(self.unsigned(1)? as i8, self.take(size)?)
            }
            Reserved => return Err(malformed()),
        })
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        match self.token()? {
            Token::Bytes(bytes) => Ok(bytes),
            _ => Err(malformed()),
        }
    }

    fn value(&mut self, ty: &Type, depth: usize) -> Result<Value> {
        match (self.token()?, ty) {
            _ if depth > MAX_ENCODED_DEPTH => Err(ValueError::too_deep(MAX_ENCODED_DEPTH)),
            (Token::Array(2), Type::Dynamic) => {
                self.self_typed += 1;
                let ty = Type::from_json(self.bytes()?)?.without_optional();
                self.value(&ty, depth + 1)
            }
            (Token::Array(size), Type::List(_) | Type::Set(_) | Type::Tuple(_)) => self.array(size, ty, depth),
            (Token::Map(size), Type::Map(_) | Type::Object(_)) => self.map(size, ty, depth),
            (token, _) => scalar(token, ty),
        }
    }

    fn array(&mut self, size: usize, ty: &Type, depth: usize) -> Result<Value> {
        let before = self.self_typed;
        let mut members = Vec::new();
        for step in (0..size).map(PathStep::Index) {
            members.push(self.value(member_type(ty, &step)?, depth + 1).map_err(|error| error.under(step))?);
        }
        Value::decoded_sequence(ty, members, self.self_typed == before)
    }

    fn map(&mut self, size: usize, ty: &Type, depth: usize) -> Result<Value> {
        let before = self.self_typed;
        let mut members = Vec::new();
        for _ in 0..size {
            let name = field_name(ty, &String::from_utf8_lossy(self.bytes()?));
            let step = field_step(ty, &name);
            members.push((name, self.value(member_type(ty, &step)?, depth + 1).map_err(|error| error.under(step))?));
        }
        let fields: Fields = members.into_iter().collect();
        let mut expected = ty.attributes().filter(|all| all.len() != fields.len()).into_iter().flatten();
        match expected.find(|(name, _)| !fields.contains_key(*name)) {
            Some((name, _)) => Err(ValueError::missing_attribute(name)),
            None => Value::decoded_mapping(ty, fields, self.self_typed == before),
        }
    }

    fn primitive<T>(&mut self, ty: &Type, extract: impl Fn(&Value) -> Option<T>) -> Result<T> {
        match self.token()? {
            Token::Extension(..) => Err(malformed()),
            token => extract(&scalar(token, ty)?).ok_or_else(malformed),
        }
    }

    fn bound(&mut self) -> Result<Option<Bound>> {
        let Token::Array(2) = self.token()? else { return Err(malformed()) };
        let value = self.primitive(&Type::Number, |value| value.as_number().cloned())?;
        Ok(Some(Bound { value, inclusive: self.primitive(&Type::Bool, Value::as_bool)? }))
    }

    fn refined(&mut self, ty: &Type) -> Result<Value> {
        let Token::Map(size) = self.token()? else { return Err(malformed()) };
        let count = |value: &Value| usize::try_from(value.as_i64()?).ok();
        let mut refinements = Refinements::default();
        for _ in 0..size {
            match self.primitive(&Type::Number, Value::as_i64)? {
                IS_NULL if self.primitive(&Type::Bool, Value::as_bool)? => return Ok(Value::null(ty.clone())),
                IS_NULL => refinements.not_null = true,
                PREFIX => {
                    refinements.prefix = Some(self.primitive(&Type::String, |text| text.as_shared_str().cloned())?)
                }
                LOWER => refinements.lower = self.bound()?,
                UPPER => refinements.upper = self.bound()?,
                MIN_LENGTH => refinements.min_length = self.primitive(&Type::Number, count)?,
                MAX_LENGTH => refinements.max_length = Some(self.primitive(&Type::Number, count)?),
                // It is always right to know less.
                _ => break,
            }
        }
        Ok(Value::refined(ty.clone(), refinements))
    }
}

fn scalar(token: Token, ty: &Type) -> Result<Value> {
    match (token, ty) {
        (Token::Nil, _) => Ok(Value::null(ty.clone())),
        (Token::Extension(REFINED, rest), _) if rest.len() > 1 => Reader { rest, self_typed: 0 }.refined(ty),
        (Token::Extension(..), _) => Ok(Value::unknown(ty.clone())),
        (Token::Bool(value), Type::Bool) => Ok(Value::bool(value)),
        (Token::Number(number), Type::Number) => Ok(Value::number(number)),
        (Token::Bytes(text), Type::String | Type::Number) => convert(&Value::string(String::from_utf8_lossy(text)), ty),
        (Token::Bool(_), _) => Err(ValueError::mismatch(ty, "bool")),
        (Token::Number(_), _) => Err(ValueError::mismatch(ty, "number")),
        (Token::Bytes(_), _) => Err(ValueError::mismatch(ty, "string")),
        (Token::Array(_), _) => Err(ValueError::mismatch(ty, "an array")),
        (Token::Map(_), _) => Err(ValueError::mismatch(ty, "a map")),
    }
}
