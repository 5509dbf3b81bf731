//! What the JSON and MessagePack forms share: both follow a type down through a value.

use super::data::have_one_type;
use super::{Fields, Kind, Mapping, Sequence, Str, Type, Value, ValueError, normalize};
use crate::diagnostic::PathStep;

type Result<T> = std::result::Result<T, ValueError>;

/// Whether a known value has, at this level, the shape that an encoding of `ty` needs.
pub(super) fn fits(value: &Value, ty: &Type) -> bool {
    match ty {
        Type::List(_) | Type::Set(_) => value.elements().is_some(),
        Type::Tuple(types) => value.elements().is_some_and(|members| members.len() == types.len()),
        Type::Map(_) => value.fields().is_some(),
        Type::Object(object) => value.fields().is_some_and(|fields| fields.keys().eq(object.attributes.keys())),
        _ => value.type_ref() == ty,
    }
}

pub(super) fn misfit(value: &Value, ty: &Type) -> ValueError {
    value.conforms_to(ty).err().unwrap_or_else(|| ValueError::mismatch(ty, value.type_ref()))
}

pub(super) fn member_type<'a>(ty: &'a Type, step: &PathStep) -> Result<&'a Type> {
    match (ty, step) {
        (Type::Tuple(types), PathStep::Index(index)) => {
            types.get(*index).ok_or_else(|| ValueError::tuple_length(types.len()))
        }
        (Type::Object(object), PathStep::Attribute(name) | PathStep::Key(name)) => {
            object.attributes.get(name).ok_or_else(|| ValueError::unexpected_attribute(name))
        }
        _ => ty.element().ok_or_else(|| ValueError::mismatch(ty, "a collection")),
    }
}

/// The key of a decoded field. An attribute shares its name with the type.
pub(super) fn field_name(ty: &Type, key: &str) -> Str {
    let shared = ty.attributes().and_then(|attributes| attributes.get_key_value(key));
    shared.map_or_else(|| normalize(key), |(name, _)| name.clone())
}

pub(super) fn field_step(ty: &Type, name: &Str) -> PathStep {
    if matches!(ty, Type::Map(_)) { PathStep::Key(name.clone()) } else { PathStep::Attribute(name.clone()) }
}

impl Value {
    /// A decoded list, set or tuple. If `exact`, the members have just the types in `ty`, which is then shared.
    pub(super) fn decoded_sequence(ty: &Type, members: Vec<Value>, exact: bool) -> Result<Self> {
        Ok(match ty {
            Type::List(_) if exact => Self::new(Kind::List(Sequence::new(members, Some(ty.clone())))),
            Type::Set(_) if exact => super::set::build(ty.clone(), members),
            Type::List(_) | Type::Set(_) if !have_one_type(&members) => return Err(ValueError::mixed_elements()),
            Type::List(element) => Self::list((**element).clone(), members),
            Type::Set(element) => Self::set((**element).clone(), members),
            Type::Tuple(types) if types.len() != members.len() => return Err(ValueError::tuple_length(types.len())),
            _ => Self::new(Kind::Tuple(Sequence::new(members, exact.then(|| ty.clone())))),
        })
    }

    /// As `decoded_sequence`, for a map or object.
    pub(super) fn decoded_mapping(ty: &Type, members: Fields, exact: bool) -> Result<Self> {
        Ok(match ty {
            Type::Map(_) if exact => Self::new(Kind::Map(Mapping::new(members, Some(ty.clone())))),
            Type::Map(_) if !have_one_type(members.values()) => return Err(ValueError::mixed_elements()),
            Type::Map(element) => Self::map((**element).clone(), members),
            _ => Self::new(Kind::Object(Mapping::new(members, exact.then(|| ty.clone())))),
        })
    }
}
