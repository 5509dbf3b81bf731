//! Between loam's values and the protocol's.

use bytes::Bytes;
use jiff::Timestamp;

use super::wire;
use super::wire::attribute_path::step::Selector;
use crate::diagnostic::{Diagnostic, Diagnostics, Outcome, Path, PathStep, Result, Severity};
use crate::provider::{RawState, Remote, Schema, deferral};
use crate::value::{Type, Value, json, msgpack};

pub fn encode(value: &Value, ty: &Type) -> Result<Option<wire::DynamicValue>> {
    let bytes = msgpack::encode(value, ty)
        .map_err(|error| Diagnostic::error("The value does not fit the provider's schema").detail(error))?;
    Ok(Some(wire::DynamicValue { msgpack: bytes.into(), json: Bytes::new() }))
}

/// A missing value is an error. Taken as null, it would say that an object is gone.
pub fn decode(value: Option<wire::DynamicValue>, ty: &Type) -> Result<Value> {
    let invalid =
        || Diagnostic::error("The provider's reply is invalid").hint("Report this to the provider's authors.");
    let decoded = match value {
        Some(value) if !value.msgpack.is_empty() => msgpack::decode(&value.msgpack, ty),
        Some(value) if !value.json.is_empty() => json::decode(&value.json, ty),
        _ => return Err(invalid().detail("It holds no value.").into()),
    };
    decoded.map_err(|error| invalid().detail(error).into())
}

pub fn encode_identity(identity: Option<&Value>, schema: &Schema) -> Result<Option<wire::Identity>> {
    let present = identity.filter(|identity| identifies(identity)).zip(schema.identity.as_ref());
    present.map(|(identity, schema)| Ok(wire::Identity { data: encode(identity, &schema.ty)? })).transpose()
}

pub fn decode_identity(identity: Option<wire::Identity>, schema: &Schema) -> Result<Option<Value>> {
    let present = identity.and_then(|identity| identity.data).zip(schema.identity.as_ref());
    let identity = present.map(|(data, schema)| decode(Some(data), &schema.ty)).transpose()?;
    Ok(identity.filter(identifies))
}

/// Some providers give an identity of nulls, and if it is sent back, refuse the real one as a change of identity.
fn identifies(identity: &Value) -> bool {
    !identity.is_known() || identity.members().any(|member| !member.is_null())
}

pub fn remote(
    state: Option<wire::DynamicValue>,
    private: &[u8],
    identity: Option<wire::Identity>,
    schema: &Schema,
) -> Result<Remote> {
    // A slice of the reply would keep all of it in memory.
    let private = Bytes::copy_from_slice(private);
    Ok(Remote { value: decode(state, schema.block.ty())?, private, identity: decode_identity(identity, schema)? })
}

pub fn raw_state(raw: RawState<'_>) -> wire::RawState {
    match raw {
        RawState::Json(json) => wire::RawState { json: Bytes::copy_from_slice(json), ..Default::default() },
        RawState::Flat(flat) => wire::RawState { flatmap: flat.clone(), ..Default::default() },
    }
}

pub fn timestamp(time: Option<wire::Timestamp>) -> Option<Timestamp> {
    time.and_then(|time| Timestamp::new(time.seconds, time.nanos).ok())
}

pub fn path(path: &wire::AttributePath) -> Path {
    let steps = path.steps.iter().map_while(|step| match step.selector.as_ref()? {
        Selector::Attribute(name) => Some(PathStep::Attribute(name.as_str().into())),
        Selector::Key(key) => Some(PathStep::Key(key.as_str().into())),
        Selector::Index(index) => usize::try_from(*index).ok().map(PathStep::Index),
    });
    Path(steps.collect())
}

pub fn diagnostics(all: &[wire::Diagnostic]) -> Diagnostics {
    let convert = |each: &wire::Diagnostic| {
        let warning = each.severity() == wire::diagnostic::Severity::Warning;
        Diagnostic::new(if warning { Severity::Warning } else { Severity::Error }, &each.summary)
            .detail(&each.detail)
            .path(each.attribute.as_ref().map_or_default(path))
    };
    all.iter().map(convert).collect()
}

/// The provider's messages, and its value unless one of them is an error.
pub fn outcome<T>(messages: &[wire::Diagnostic], value: impl FnOnce() -> Result<T>) -> Outcome<T> {
    let diagnostics = diagnostics(messages);
    if diagnostics.has_errors() { Outcome::failed(diagnostics) } else { Outcome::new(value(), diagnostics) }
}

/// The value in a deferred reply is a placeholder, and must not be taken for a result.
pub fn refuse_deferral(deferred: Option<wire::Empty>, messages: &[wire::Diagnostic]) -> Result<()> {
    deferred.map_or(Ok(()), |_| Err(diagnostics(messages).into_iter().chain([deferral()]).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::{BlockSchema, IdentitySchema};

    #[test]
    fn an_identity_of_nulls_is_neither_kept_nor_sent() {
        let ty = Type::object([("name".into(), Type::String)]);
        let identity = Some(IdentitySchema { version: 0, ty: ty.clone() });
        let schema = Schema { identity, ..BlockSchema::default().into() };
        for (text, kept) in [(r#"{"name":null}"#, false), (r#"{"name":"a"}"#, true)] {
            let value = json::decode(text.as_bytes(), &ty).unwrap();
            assert_eq!(encode_identity(Some(&value), &schema).unwrap().is_some(), kept);
            let reply = wire::Identity { data: encode(&value, &ty).unwrap() };
            assert_eq!(decode_identity(Some(reply), &schema).unwrap().is_some(), kept);
        }
    }

    #[test]
    fn a_reply_with_no_value_or_a_deferred_one_is_an_error_and_not_null() {
        assert!(decode(None, &Type::String).is_err());
        assert!(decode(Some(wire::DynamicValue::default()), &Type::String).is_err());
        assert!(refuse_deferral(Some(wire::Empty {}), &[]).is_err());
        let json = wire::DynamicValue { json: "null".into(), ..Default::default() };
        assert!(decode(Some(json), &Type::String).unwrap().is_null());
    }
}
