//! Converting a value to a type.

use super::data::have_one_type;
use super::unify::Conversions;
use super::{Fields, Kind, Number, NumberError, ObjectType, Refinements, Type, Value, ValueError, convertible};
use crate::diagnostic::PathStep;

type Result<T> = std::result::Result<T, ValueError>;

/// Marks stay where they are. An object loses the attributes that `to` does not have.
pub fn convert(value: &Value, to: &Type) -> Result<Value> {
    if to.is_dynamic() || value.type_ref() == to && !matches!(value.kind(), Kind::Null(_) | Kind::Unknown(_)) {
        return Ok(value.clone());
    }
    let converted = match (value.kind(), to) {
        (Kind::Null(_) | Kind::Unknown(_), _) => convert_absent(value, to),
        (Kind::List(_) | Kind::Set(_) | Kind::Tuple(_), Type::List(element) | Type::Set(element))
        | (Kind::Map(_) | Kind::Object(_), Type::Map(element)) => convert_to_collection(value, to, element),
        (Kind::Tuple(_), Type::Tuple(types)) => convert_to_tuple(value, types),
        (Kind::Map(_) | Kind::Object(_), Type::Object(object)) => convert_to_object(value, object),
        _ => convert_primitive(value, to),
    };
    Ok(converted?.marked(value.marks()))
}

fn convert_primitive(value: &Value, to: &Type) -> Result<Value> {
    match (value.kind(), to) {
        (Kind::Bool(value), Type::String) => Ok(Value::string(value.to_string())),
        (Kind::Number(number), Type::String) => Ok(Value::string(number.to_string())),
        (Kind::String(text), Type::Number) => match Number::parse(text) {
            Ok(number) => Ok(Value::number(number)),
            Err(NumberError::Malformed) => Err(ValueError::mismatch(to, "a string that is not a decimal number")),
            Err(other) => Err(other.into()),
        },
        (Kind::String(text), Type::Bool) => match &**text {
            "true" | "1" => Ok(Value::bool(true)),
            "false" | "0" => Ok(Value::bool(false)),
            _ => Err(ValueError::mismatch(to, "a string other than \"true\" or \"false\"")),
        },
        _ => Err(ValueError::mismatch(to, value.type_ref())),
    }
}

/// A null or an unknown converts if its type does.
fn convert_absent(value: &Value, to: &Type) -> Result<Value> {
    let from = value.type_ref();
    if !convertible(from, to) {
        return Err(explain(value, to));
    }
    let ty = fill_dynamic(from, &to.without_optional());
    let Some(old) = value.refinements() else { return Ok(Value::null(ty)) };
    if *from == ty {
        return Ok(value.clone());
    }
    let (least, max_length) = value.length_range();
    let min_length = if matches!(ty, Type::Set(_)) { least.min(1) } else { least };
    Ok(Value::refined(ty, Refinements { not_null: old.not_null, min_length, max_length, ..Refinements::default() }))
}

/// Why no value of the type of `value` converts to `to`.
fn explain(value: &Value, to: &Type) -> ValueError {
    let from = value.type_ref();
    let sample = |ty: &Type| Value::unknown(ty.clone());
    let deeper = match from {
        Type::Object(object) => {
            let fields = object.attributes.iter().map(|(name, ty)| (name.clone(), sample(ty)));
            convert(&Value::object(fields.collect()).marked(value.marks()), to).err()
        }
        Type::Tuple(types) => {
            convert(&Value::tuple(types.iter().map(sample).collect()).marked(value.marks()), to).err()
        }
        _ => from.element().zip(to.element()).filter(|(from, _)| !from.is_primitive()).and_then(|(from, to)| {
            let error = convert(&sample(from).marked(value.marks()), to).err()?;
            Some(ValueError::new(format!("in each element, {error}")))
        }),
    };
    deeper.unwrap_or_else(|| ValueError::mismatch(to, from))
}

/// `to`, with each `Dynamic` replaced by what `from` has in that place.
fn fill_dynamic(from: &Type, to: &Type) -> Type {
    match (from, to) {
        _ if from.is_dynamic() || !to.has_dynamic() => to.clone(),
        (_, Type::Dynamic) => from.clone(),
        (Type::Tuple(from), Type::Tuple(to)) => {
            Type::tuple(from.iter().zip(to.iter()).map(|(from, to)| fill_dynamic(from, to)))
        }
        (_, Type::Object(object)) => Type::object(object.attributes.iter().map(|(name, to)| {
            let from = from.element().or_else(|| from.attributes()?.get(name));
            (name.clone(), from.map_or_else(|| to.clone(), |from| fill_dynamic(from, to)))
        })),
        _ => to.map_element(|to| fill_dynamic(&Conversions::Any.unify(from.children()).unwrap_or(Type::Dynamic), to)),
    }
}

fn convert_member(parent: &Value, step: PathStep, member: &Value, to: &Type) -> Result<Value> {
    convert(member, to).map_err(|error| error.inside(parent, step))
}

fn convert_to_collection(value: &Value, to: &Type, element: &Type) -> Result<Value> {
    let from = value.type_ref();
    let (least, most) = value.length_range();
    let is_open_set = Some(least) != most && matches!(to, Type::List(_));
    if (is_open_set || least == 0) && !convertible(from, to) {
        return Err(explain(value, to));
    }
    if is_open_set {
        return Ok(Value::unknown(fill_dynamic(from, &to.without_optional())));
    }
    let element = match from.element() {
        Some(own) if element.is_dynamic() => own.clone(),
        Some(_) => element.clone(),
        None => Conversions::Any.element_for(from, element).ok_or_else(ValueError::mixed_elements)?,
    };
    let members = value.children().map(|(step, member)| convert_member(value, step, member, &element));
    let mut members: Vec<Value> = members.collect::<Result<_>>()?;
    if element.has_dynamic() {
        members = align_members(value, to, &element, members)?;
    }
    let element = element.without_optional();
    Ok(match (to, value.fields()) {
        (_, Some(fields)) => Value::map(element, fields.keys().cloned().zip(members).collect()),
        (Type::Set(_), _) => Value::set(element, members),
        _ => Value::list(element, members),
    })
}

/// Members converted to a type that holds `Dynamic` can still differ from each other.
fn align_members(original: &Value, to: &Type, element: &Type, mut members: Vec<Value>) -> Result<Vec<Value>> {
    let conversions = match (original.kind(), to) {
        _ if have_one_type(&members) => return Ok(members),
        (_, Type::Map(_)) if matches!(element, Type::Dynamic | Type::Tuple(_)) => {
            return Err(ValueError::mixed_elements());
        }
        (Kind::Object(_), _) | (Kind::Tuple(_), Type::List(_)) => Conversions::Any,
        (Kind::Map(_), _) => Conversions::Infallible,
        _ => return Err(ValueError::mixed_elements()),
    };
    let unified = conversions.unify(members.iter().map(Value::type_ref)).ok_or_else(ValueError::mixed_elements)?;
    members = members
        .iter()
        .map(|member| convert(member, &unified))
        .collect::<Result<_>>()
        .map_err(|_| ValueError::mixed_elements())?;
    if have_one_type(&members) { Ok(members) } else { Err(ValueError::mixed_elements()) }
}

fn convert_to_tuple(value: &Value, types: &[Type]) -> Result<Value> {
    if value.length_range().0 != types.len() {
        return Err(ValueError::tuple_length(types.len()));
    }
    let members = value.children().zip(types).map(|((step, member), to)| convert_member(value, step, member, to));
    Ok(Value::tuple(members.collect::<Result<_>>()?))
}

fn convert_to_object(value: &Value, to: &ObjectType) -> Result<Value> {
    let fields = to.attributes.iter().map(|(name, ty)| {
        let member = match value.get(name) {
            Some(member) => convert_member(value, value.step_to(name), member, ty)?,
            None if to.optional.contains(name) => Value::null(ty.without_optional()),
            None => return Err(ValueError::missing_attribute(name)),
        };
        Ok((name.clone(), member))
    });
    Ok(Value::object(fields.collect::<Result<Fields>>()?))
}
