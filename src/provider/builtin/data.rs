//! `terraform_data`: a resource that only holds a value.

use std::sync::LazyLock;

use super::{block, field, with};
use crate::diagnostic::{Diagnostic, Diagnostics, Path, Result};
use crate::provider::{AttributeSchema, BlockSchema, MoveSource, Planned, RawState};
use crate::value::{Type, Value, json};

pub const KIND: &str = "terraform_data";

pub static SCHEMA: LazyLock<BlockSchema> = LazyLock::new(|| {
    block([
        ("id", AttributeSchema::computed(Type::String)),
        ("input", AttributeSchema::optional(Type::Dynamic)),
        ("output", AttributeSchema::computed(Type::Dynamic)),
        ("triggers_replace", AttributeSchema::optional(Type::Dynamic)),
    ])
});

pub fn validate(config: &Value) -> Diagnostics {
    let written = ["id", "output"].into_iter().filter(|name| !field(config, name).is_null());
    written.map(|name| Diagnostic::error(format!("{name:?} cannot be set")).path(Path::attribute(name))).collect()
}

pub fn decode(raw: RawState<'_>, ty: &Type) -> Result<Value> {
    let unreadable = Diagnostic::error("Cannot read the stored object");
    match raw {
        RawState::Json(text) => json::decode(text, ty).map_err(|error| unreadable.detail(error).into()),
        RawState::Flat(_) => Err(unreadable.detail("It is in the flat form of Terraform 0.11.").into()),
    }
}

pub fn plan(prior: &Value, proposed: Value) -> Planned {
    let changed = |name| field(prior, name) != field(&proposed, name);
    let input = field(&proposed, "input");
    let replaced = !prior.is_null() && !proposed.is_null() && changed("triggers_replace");
    let planned = if proposed.is_null() {
        proposed
    } else if prior.is_null() || replaced {
        let output = if input.is_null() { input } else { Value::unknown(input.ty()) };
        with(&proposed, [("id", Value::unknown(Type::String).refined_not_null()), ("output", output)])
    } else if changed("input") {
        with(&proposed, [("output", Value::unknown(input.ty()))])
    } else {
        proposed
    };
    let requires_replace = replaced.then(|| Path::attribute("triggers_replace")).into_iter().collect();
    Planned { object: planned.into(), requires_replace, legacy: false }
}

pub fn apply(planned: Value) -> Value {
    if planned.is_null() {
        return planned;
    }
    let known = |name| Some(field(&planned, name)).filter(Value::is_known);
    let id = known("id").unwrap_or_else(|| Value::string(uuid::Uuid::new_v4().to_string()));
    with(&planned, [("id", id), ("output", known("output").unwrap_or_else(|| field(&planned, "input")))])
}

pub fn import(id: &str) -> Value {
    with(&SCHEMA.empty_value(), [("id", Value::string(id))])
}

pub fn move_from(source: MoveSource<'_>) -> Result<Value> {
    if source.kind != "null_resource" {
        return Err(Diagnostic::error(format!("Cannot move a {} to a {KIND}", source.kind))
            .detail("Only a null_resource can become one.")
            .into());
    }
    let ty = Type::object([("id".into(), Type::String), ("triggers".into(), Type::map(Type::String))]);
    let old = decode(source.raw, &ty)?;
    // An object is what `triggers_replace = { ... }` gives, so the move replaces nothing.
    let triggers = field(&old, "triggers").fields().cloned().map_or(Value::null(Type::Dynamic), Value::object);
    Ok(with(&SCHEMA.empty_value(), [("id", field(&old, "id")), ("triggers_replace", triggers)]))
}
