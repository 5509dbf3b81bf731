//! `terraform_remote_state`: the outputs of another state.

use async_trait::async_trait;

use super::{block, field, with};
use crate::diagnostic::{Diagnostic, Diagnostics, Path, Result};
use crate::provider::{AttributeSchema, BlockSchema};
use crate::value::{Fields, Type, Value};

pub const KIND: &str = "terraform_remote_state";

/// Reaches the backends, which belong to a later layer.
#[async_trait]
pub trait RemoteStates: Send + Sync {
    /// `config` is an object. Marks on the outputs are kept.
    async fn outputs(&self, backend: &str, config: &Value, workspace: &str) -> Result<Fields>;
}

pub fn schema() -> BlockSchema {
    block([
        ("backend", AttributeSchema::required(Type::String)),
        ("config", AttributeSchema::optional(Type::Dynamic)),
        ("defaults", AttributeSchema::optional(Type::Dynamic)),
        ("outputs", AttributeSchema::computed(Type::Dynamic)),
        ("workspace", AttributeSchema::optional(Type::String)),
    ])
}

pub fn validate(config: &Value) -> Diagnostics {
    let misshapen = ["config", "defaults"].into_iter().filter(|name| {
        let value = field(config, name);
        !value.is_null() && !matches!(value.ty(), Type::Dynamic | Type::Object(_) | Type::Map(_))
    });
    misshapen.map(|name| Diagnostic::error(format!("{name:?} must be an object")).path(Path::attribute(name))).collect()
}

pub async fn read(states: &dyn RemoteStates, config: Value) -> Result<Value> {
    let text = |name| config.get(name).and_then(Value::as_str);
    let object = |name| field(&config, name).fields().cloned().unwrap_or_default();
    let (backend, workspace) = (text("backend").unwrap_or_default(), text("workspace").unwrap_or("default"));
    let mut outputs = object("defaults");
    outputs.extend(states.outputs(backend, &Value::object(object("config")), workspace).await?);
    Ok(with(&config, [("outputs", Value::object(outputs))]))
}
