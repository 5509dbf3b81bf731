//! Types in the JSON form that providers and state files use, such as `["list","string"]`.

use std::sync::Arc;

use jiter::{Jiter, Peek};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;

use super::json::{each_element, each_field, write_array, write_object, write_string};
use super::{MAX_ENCODED_DEPTH, ObjectType, Type, ValueError};

impl Type {
    pub fn to_json(&self) -> String {
        let mut out = String::new();
        write_type(&mut out, self);
        out
    }

    pub fn from_json(json: &[u8]) -> Result<Type, ValueError> {
        let mut reader = Jiter::new(json);
        let ty = read_type(&mut reader, 0)?;
        reader.finish()?;
        Ok(ty)
    }
}

pub(super) fn write_type(out: &mut String, ty: &Type) {
    let opening = match ty {
        Type::List(_) => "[\"list\",",
        Type::Set(_) => "[\"set\",",
        Type::Map(_) => "[\"map\",",
        Type::Tuple(_) => "[\"tuple\",",
        Type::Object(_) => "[\"object\",",
        _ => return write_string(out, &ty.to_string()),
    };
    out.push_str(opening);
    let write_child = |out: &mut String, child: &Type| {
        write_type(out, child);
        Ok::<(), !>(())
    };
    let Ok(()) = match ty {
        Type::Tuple(elements) => write_array(out, elements, |out, _, child| write_child(out, child)),
        Type::Object(object) => write_object(out, &object.attributes, |out, _, child| write_child(out, child)),
        _ => ty.children().try_for_each(|child| write_child(out, child)),
    };
    if let Type::Object(object) = ty
        && !object.optional.is_empty()
    {
        for (position, name) in object.optional.iter().enumerate() {
            out.push_str(if position == 0 { ",[" } else { "," });
            write_string(out, name);
        }
        out.push(']');
    }
    out.push(']');
}

pub(super) fn read_type(reader: &mut Jiter, depth: usize) -> Result<Type, ValueError> {
    let invalid = || ValueError::new("this is not the description of a type");
    if depth > MAX_ENCODED_DEPTH {
        return Err(ValueError::too_deep(MAX_ENCODED_DEPTH));
    }
    if reader.peek()? == Peek::String {
        return match reader.known_str()? {
            "dynamic" => Ok(Type::Dynamic),
            "bool" => Ok(Type::Bool),
            "number" => Ok(Type::Number),
            "string" => Ok(Type::String),
            _ => Err(invalid()),
        };
    }
    reader.next_array()?.ok_or_else(invalid)?;
    let kind = reader.next_str()?.to_owned();
    reader.array_step()?.ok_or_else(invalid)?;
    let ty = match kind.as_str() {
        "list" => Type::list(read_type(reader, depth + 1)?),
        "set" => Type::set(read_type(reader, depth + 1)?),
        "map" => Type::map(read_type(reader, depth + 1)?),
        "tuple" => Type::tuple(each_element(reader, |reader, _| read_type(reader, depth + 1))?),
        "object" => {
            let attributes = each_field(reader, super::normalize, |reader, _| read_type(reader, depth + 1))?;
            let mut object = ObjectType { attributes: attributes.into_iter().collect(), ..ObjectType::default() };
            if reader.array_step()?.is_none() {
                return Ok(Type::Object(Arc::new(object)));
            }
            object.optional.extend(each_element(reader, |reader, _| Ok(super::normalize(reader.next_str()?)))?);
            Type::Object(Arc::new(object))
        }
        _ => return Err(invalid()),
    };
    reader.array_step()?.map_or(Ok(ty), |_| Err(invalid()))
}

/// Raw JSON in a JSON document, which spares it serde_json's limit on nesting, and that text in a binary one.
impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            RawValue::from_string(self.to_json()).map_err(ser::Error::custom)?.serialize(serializer)
        } else {
            serializer.serialize_str(&self.to_json())
        }
    }
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json: Box<str> = if deserializer.is_human_readable() {
            Box::<RawValue>::deserialize(deserializer)?.into()
        } else {
            Deserialize::deserialize(deserializer)?
        };
        Self::from_json(json.as_bytes()).map_err(de::Error::custom)
    }
}
