//! The provider that is part of the language: `terraform_data` and `terraform_remote_state`.

mod data;
mod remote_state;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

pub use self::remote_state::RemoteStates;
use super::interface::not_offered;
use super::{
    Applied, AttributeSchema, BlockSchema, Capabilities, Factory, MoveSource, Planned, Provider, RawState, Remote,
    Schemas,
};
use crate::address::Mode;
use crate::diagnostic::{Diagnostics, Outcome, Result};
use crate::value::{Type, Value};

/// It has one type of each mode, so the methods need not look at `kind`.
#[derive(Clone)]
pub struct Builtin {
    schemas: Arc<Schemas>,
    states: Arc<dyn RemoteStates>,
}

impl Builtin {
    pub fn new(states: Arc<dyn RemoteStates>) -> Self {
        let capabilities = Capabilities { plan_destroy: false, move_resource_state: true };
        let mut schemas = Schemas::new(Arc::default(), None, capabilities);
        schemas.add_resource(Mode::Managed, data::KIND, || Ok(data::SCHEMA.clone().into()));
        schemas.add_resource(Mode::Data, remote_state::KIND, || Ok(remote_state::schema().into()));
        Self { schemas: Arc::new(schemas), states }
    }
}

#[async_trait]
impl Factory for Builtin {
    async fn schemas(&self) -> Result<Arc<Schemas>> {
        Ok(self.schemas.clone())
    }

    async fn start(&self) -> Result<Arc<dyn Provider>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Provider for Builtin {
    async fn validate_config(&self, _config: &Value) -> Diagnostics {
        Diagnostics::new()
    }

    async fn configure(&self, _config: &Value) -> Diagnostics {
        Diagnostics::new()
    }

    async fn validate(&self, mode: Mode, _kind: &str, config: &Value) -> Diagnostics {
        if mode == Mode::Managed { data::validate(config) } else { remote_state::validate(config) }
    }

    async fn upgrade(&self, _kind: &str, _version: u64, raw: RawState<'_>) -> Outcome<Value> {
        data::decode(raw, data::SCHEMA.ty()).into()
    }

    async fn read(&self, _kind: &str, prior: &Remote, _meta: Option<&Value>) -> Outcome<Remote> {
        Outcome::ok(prior.value.unmarked_deep().into())
    }

    async fn plan(&self, _: &str, prior: &Remote, proposed: &Value, _: &Value, _: Option<&Value>) -> Outcome<Planned> {
        Outcome::ok(data::plan(&prior.value.unmarked_deep(), proposed.unmarked_deep()))
    }

    async fn apply(&self, _: &str, _: &Value, planned: &Remote, _: &Value, _: Option<&Value>) -> Outcome<Applied> {
        Outcome::ok(Applied { object: data::apply(planned.value.unmarked_deep()).into(), legacy: false })
    }

    async fn import(&self, kind: &str, id: Option<&str>, _identity: Option<&Value>) -> Outcome<Vec<(String, Remote)>> {
        let id = id.ok_or_else(|| not_offered("import by identity", kind));
        id.map(|id| vec![(kind.to_owned(), data::import(id).into())]).into()
    }

    async fn move_state(&self, _kind: &str, from: MoveSource<'_>) -> Outcome<Remote> {
        data::move_from(from).map(Remote::from).into()
    }

    async fn read_data(&self, _kind: &str, config: &Value, _meta: Option<&Value>) -> Outcome<Value> {
        remote_state::read(&*self.states, config.unmarked_deep()).await.into()
    }
}

fn block<const N: usize>(attributes: [(&str, AttributeSchema); N]) -> BlockSchema {
    BlockSchema::new(attributes.map(|(name, attribute)| (name.into(), attribute)).into(), BTreeMap::new())
}

fn field(object: &Value, name: &str) -> Value {
    object.get(name).cloned().unwrap_or_else(|| Value::null(Type::Dynamic))
}

fn with<const N: usize>(object: &Value, changes: [(&str, Value); N]) -> Value {
    let mut fields = object.fields().cloned().unwrap_or_default();
    fields.extend(changes.map(|(name, value)| (name.into(), value)));
    Value::object(fields)
}
