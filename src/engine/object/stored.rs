//! An object's value as state holds it.

use std::sync::Arc;

use serde_json::value::RawValue;

use crate::address::{Key, ProviderAddress};
use crate::diagnostic::{Diagnostic, Result};
use crate::provider::{BlockSchema, Remote, Schema};
use crate::state::{Attributes, Identity, Object};
use crate::value::{Marks, Type, Value, json};

/// Marks what the schema calls sensitive.
pub fn with_schema_marks(schema: &BlockSchema, value: &Value) -> Value {
    value.with_marks_at(&schema.sensitive_paths(value), Marks::SENSITIVE)
}

/// A ready object with no dependencies.
pub fn encode(schema: &Schema, remote: &Remote, provider: &ProviderAddress, key: &Option<Key>) -> Result<Object> {
    let identity = schema.identity.as_ref().zip(remote.identity.as_ref()).filter(|(_, value)| !value.is_null());
    let identity =
        identity.map(|(schema, value)| raw(value, &schema.ty).map(|json| Identity { version: schema.version, json }));
    let attributes = Attributes::Json(raw(&remote.value, schema.block.ty())?);
    Ok(Object {
        provider_key: key.clone(),
        sensitive_paths: remote.value.marked_paths(Marks::SENSITIVE),
        private: remote.private.clone(),
        identity: identity.transpose()?,
        ..Object::new(provider.clone(), schema.version, attributes)
    })
}

/// `fresh` with all that state knows about `earlier` beyond its value.
pub fn with_history_of(earlier: &Object, fresh: Object) -> Object {
    let Object { tainted, create_before_destroy, skip_destroy, .. } = *earlier;
    Object { dependencies: earlier.dependencies.clone(), tainted, create_before_destroy, skip_destroy, ..fresh }
}

/// `value` with the private bytes and identity that state keeps for it.
pub fn decode(schema: &Schema, object: &Object, value: Value) -> Result<Remote> {
    let identity = schema.identity.as_ref().zip(object.identity.as_ref());
    let identity = identity.map(|(schema, stored)| json::decode(stored.json.get().as_bytes(), &schema.ty)).transpose();
    let identity = identity.map_err(|error| Diagnostic::error("Cannot read the stored identity").detail(error))?;
    Ok(Remote { value, private: object.private.clone(), identity })
}

/// The stored value with its marks. `None` if only the provider can read it, by upgrading it.
pub fn decode_value(schema: &Schema, object: &Object) -> Option<Value> {
    let Attributes::Json(raw) = &object.attributes else { return None };
    let value = json::decode(raw.get().as_bytes(), schema.block.ty()).ok()?;
    Some(with_schema_marks(&schema.block, &value.with_marks_at(&object.sensitive_paths, Marks::SENSITIVE)))
}

fn raw(value: &Value, ty: &Type) -> Result<Arc<RawValue>> {
    let failed = |error: &dyn std::fmt::Display| Diagnostic::error("Cannot store the object").detail(error);
    let text = json::encode(&value.unmarked_deep(), ty).map_err(|error| failed(&error))?;
    Ok(RawValue::from_string(text).map_err(|error| failed(&error))?.into())
}
