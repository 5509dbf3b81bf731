//! Pieces of OpenAPI schema that cannot be derived.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

pub const NAME: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

pub fn rule(expression: &str, message: &str) -> Value {
    json!({"rule": expression, "message": message})
}

pub fn immutable() -> Value {
    rule("self == oldSelf", "is immutable")
}

pub fn interval() -> Value {
    rule(
        "duration(self) >= duration('1s') && duration(self) <= duration('8760h')",
        "must be a duration from 1s to 8760h, such as 5m",
    )
}

/// CEL that holds if the string `name` is a path that stays inside the source.
pub fn stays_inside(name: &str) -> String {
    format!("!{name}.startsWith('/') && !{name}.matches('(^|/)[.][.](/|$)')")
}

pub fn any_json(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true, "nullable": true})
}

pub fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
