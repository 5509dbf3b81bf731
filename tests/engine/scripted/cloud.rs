//! A provider whose objects live in memory, and whose replies a test can bend.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use loam::address::Mode;
use loam::diagnostic::{Diagnostic, Diagnostics, Outcome, Path, Result};
use loam::provider::{
    Applied, AttributeSchema, BlockSchema, Capabilities, Factory, IdentitySchema, NestedAttribute, NestedBlock,
    Nesting, Opened, Planned, Provider, RawState, Remote, Schema, Schemas,
};
use loam::value::{Type, Value, json};
use tokio_util::sync::CancellationToken;

pub const SCHEMA_VERSION: u64 = 2;

/// Changes a reply. It is given the object's `name`.
type Bend<T> = Option<Box<dyn Fn(&str, &mut Outcome<T>) + Send>>;

#[derive(Clone, Default)]
pub struct Cloud(Arc<Mutex<World>>);

#[derive(Default)]
pub struct World {
    /// By id.
    pub objects: BTreeMap<String, Value>,
    /// Such as `create a`.
    pub calls: Vec<String>,
    /// The call, and the private bytes and identity that it was sent.
    pub carried: Vec<(&'static str, Bytes, Option<Value>)>,
    /// The value that the last plan call was asked to start from.
    pub proposed: Option<Value>,
    /// The last write-only value that was applied.
    pub password: Option<String>,
    /// What was deleted, with its last value.
    pub deleted: Vec<Value>,
    /// Objects of these names cannot be created, updated or deleted.
    pub refused: Vec<String>,
    /// Changes to objects of these names end only when the provider is told to stop.
    pub endless: Vec<String>,
    pub stopped: CancellationToken,
    pub cannot_plan_deletes: bool,
    pub needs_token: bool,
    pub on_read: Bend<Remote>,
    pub on_plan: Bend<Planned>,
    pub on_apply: Bend<Applied>,
    issued: usize,
}

impl Cloud {
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap()
    }

    pub fn ids(&self) -> Vec<String> {
        self.world().objects.keys().cloned().collect()
    }

    fn log(&self, call: impl Into<String>) -> MutexGuard<'_, World> {
        let mut world = self.world();
        world.calls.push(call.into());
        world
    }
}

pub fn with(object: &Value, name: &str, value: Value) -> Value {
    object
        .map_children(|step, old| if step.name().is_some_and(|at| &**at == name) { value.clone() } else { old.clone() })
}

pub fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object.get(name).and_then(Value::as_str).unwrap_or_default()
}

pub fn fail<T>(reply: &mut Outcome<T>, why: &str) {
    reply.diagnostics.push(Diagnostic::error(why));
}

fn block<const N: usize>(
    attributes: [(&str, AttributeSchema); N],
    blocks: BTreeMap<Arc<str>, NestedBlock>,
) -> Arc<BlockSchema> {
    Arc::new(BlockSchema::new(attributes.into_iter().map(|(name, each)| (name.into(), each)).collect(), blocks))
}

fn thing() -> Arc<BlockSchema> {
    let (optional, computed) = (AttributeSchema::optional, AttributeSchema::computed);
    let rule = block([("port", optional(Type::Number)), ("id", computed(Type::String))], BTreeMap::new());
    let tuning = block([("mode", optional(Type::String)), ("id", computed(Type::String))], BTreeMap::new());
    let nested = Some(NestedAttribute { nesting: Nesting::Single, block: tuning.clone() });
    let attributes = [
        ("id", computed(Type::String)),
        ("name", AttributeSchema::required(Type::String)),
        ("size", optional(Type::String)),
        ("zone", optional(Type::String)),
        ("parents", optional(Type::list(Type::String))),
        ("routes", optional(Type::list(Type::object([("to".into(), Type::String), ("via".into(), Type::String)])))),
        ("password", AttributeSchema { write_only: true, ..optional(Type::String) }),
        ("tuning", AttributeSchema { computed: true, nested, ..optional(tuning.ty().clone()) }),
    ];
    block(
        attributes,
        [("rule".into(), NestedBlock { nesting: Nesting::Set, block: rule, min_items: 0, max_items: 0 })].into(),
    )
}

/// `value` with `new()` for each `id` in it that `is_open`.
fn fill_ids(value: &Value, is_open: fn(&Value) -> bool, new: &mut dyn FnMut() -> Value) -> Value {
    value.map_children(|step, inner| match step.name() {
        Some(name) if &**name == "id" && is_open(inner) => new(),
        _ => fill_ids(inner, is_open, new),
    })
}

fn bent<T>(bend: &Bend<T>, name: &str, value: T) -> Outcome<T> {
    let mut reply = Outcome::ok(value);
    bend.iter().for_each(|bend| bend(name, &mut reply));
    reply
}

#[async_trait]
impl Factory for Cloud {
    async fn schemas(&self) -> Result<Arc<Schemas>> {
        let token = if self.world().needs_token { AttributeSchema::required } else { AttributeSchema::optional };
        let config = block([("token", token(Type::String))], BTreeMap::new());
        let meta = block([("agent", AttributeSchema::optional(Type::String))], BTreeMap::new());
        let plan_destroy = !self.world().cannot_plan_deletes;
        let mut schemas = Schemas::new(config, Some(meta), Capabilities { plan_destroy, ..Default::default() });
        let identity = Some(IdentitySchema { version: 1, ty: Type::String });
        schemas.add_resource(Mode::Managed, "cloud_thing", || {
            Ok(Schema { version: SCHEMA_VERSION, block: thing(), identity })
        });
        let token = block([("value", AttributeSchema::computed(Type::String))], BTreeMap::new());
        schemas
            .add_resource(Mode::Ephemeral, "cloud_token", || Ok(Schema { version: 0, block: token, identity: None }));
        Ok(Arc::new(schemas))
    }

    async fn start(&self) -> Result<Arc<dyn Provider>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Provider for Cloud {
    async fn validate_config(&self, _: &Value) -> Diagnostics {
        Diagnostics::new()
    }

    async fn configure(&self, config: &Value) -> Diagnostics {
        drop(self.log(format!("configure {}", text(config, "token"))));
        Diagnostics::new()
    }

    async fn validate(&self, _: Mode, _: &str, config: &Value) -> Diagnostics {
        drop(self.log(format!("validate {}", text(config, "name"))));
        Diagnostics::new()
    }

    async fn upgrade(&self, _: &str, version: u64, raw: RawState<'_>) -> Outcome<Value> {
        let bytes = match raw {
            RawState::Json(bytes) => bytes,
            RawState::Flat(flat) => return Outcome::ok(with(&thing().empty_value(), "id", Value::string(&flat["id"]))),
        };
        drop(self.log(format!("upgrade {version}")));
        if String::from_utf8_lossy(bytes).contains("dropped") {
            return Outcome::failed(Diagnostic::error("unsupported attribute"));
        }
        Outcome::ok(json::decode(bytes, thing().ty()).unwrap())
    }

    async fn upgrade_identity(&self, _: &str, version: u64, _: &[u8]) -> Outcome<Value> {
        Outcome::ok(Value::string(format!("upgraded from {version}")))
    }

    async fn read(&self, _: &str, prior: &Remote, _: Option<&Value>) -> Outcome<Remote> {
        let name = text(&prior.value, "name");
        let mut world = self.log(format!("read {name}"));
        world.carried.push(("read", prior.private.clone(), prior.identity.clone()));
        let value = world.objects.get(text(&prior.value, "id")).cloned().unwrap_or(Value::null(thing().ty().clone()));
        bent(&world.on_read, name, Remote { value, private: "read".into(), identity: prior.identity.clone() })
    }

    async fn plan(
        &self,
        _: &str,
        prior: &Remote,
        proposed: &Value,
        _: &Value,
        meta: Option<&Value>,
    ) -> Outcome<Planned> {
        let name = text(if proposed.is_null() { &prior.value } else { proposed }, "name");
        let mut world = self.log(format!("plan {name}{}", meta.map_or("", |meta| text(meta, "agent"))));
        world.carried.push(("plan", prior.private.clone(), prior.identity.clone()));
        world.proposed = Some(proposed.clone());
        let value = fill_ids(proposed, Value::is_null, &mut || Value::unknown(Type::String));
        let object = Remote { value, private: "planned".into(), identity: prior.identity.clone() };
        // Like many real providers, it lists the attribute whether or not it has changed.
        bent(&world.on_plan, name, Planned { object, requires_replace: vec![Path::attribute("zone")], legacy: false })
    }

    async fn apply(
        &self,
        _: &str,
        prior: &Value,
        planned: &Remote,
        config: &Value,
        _: Option<&Value>,
    ) -> Outcome<Applied> {
        tokio::task::yield_now().await;
        let (prior, value) = (prior.unmarked_deep(), planned.value.unmarked_deep());
        let verb = [(prior.is_null(), "create"), (value.is_null(), "delete")].into_iter().find(|(is, _)| *is);
        let name = text(if value.is_null() { &prior } else { &value }, "name");
        let stopped = {
            let world = self.log(format!("{} {name}", verb.map_or("update", |(_, verb)| verb)));
            world.endless.iter().any(|endless| endless == name).then(|| world.stopped.clone())
        };
        if let Some(stopped) = stopped {
            stopped.cancelled().await;
        }
        let mut world = self.world();
        world.carried.push(("apply", planned.private.clone(), planned.identity.clone()));
        world.password = config.get("password").and_then(Value::as_str).map(str::to_owned);
        if world.refused.iter().any(|refused| refused == name) {
            let mut reply = Outcome::ok(Applied { object: Value::null(value.ty()).into(), legacy: false });
            fail(&mut reply, "refused");
            return reply;
        }
        let parents = value.get("parents").into_iter().flat_map(Value::members);
        assert!(parents.filter_map(Value::as_str).all(|id| world.objects.contains_key(id)), "{name} has a dead parent");
        let value = fill_ids(&value, |id| !id.is_known(), &mut || {
            world.issued += 1;
            Value::string(format!("id{}", world.issued))
        });
        if value.is_null() {
            world.objects.remove(text(&prior, "id"));
            world.deleted.push(prior.clone());
        } else {
            world.objects.insert(text(&value, "id").into(), value.clone());
        }
        let object = Remote { value, private: "applied".into(), identity: Some(Value::string("identity")) };
        bent(&world.on_apply, name, Applied { object, legacy: false })
    }

    /// The id may list several, with commas between.
    async fn import(&self, kind: &str, id: Option<&str>, identity: Option<&Value>) -> Outcome<Vec<(String, Remote)>> {
        let stub = |id| (kind.to_owned(), with(&thing().empty_value(), "id", Value::string(id)).into());
        Outcome::ok(id.or(identity.and_then(Value::as_str)).unwrap().split_terminator(',').map(stub).collect())
    }

    async fn read_data(&self, _: &str, _: &Value, _: Option<&Value>) -> Outcome<Value> {
        unreachable!("it has no data source")
    }

    async fn open(&self, _: &str, config: &Value) -> Outcome<Opened> {
        let mut world = self.log("open");
        world.issued += 1;
        let value = with(config, "value", Value::string(format!("CANARY-{}", world.issued)));
        Outcome::ok(Opened { value, private: "opened".into(), renew_at: Some(Timestamp::UNIX_EPOCH) })
    }

    async fn stop(&self) {
        self.log("stop").stopped.cancel();
    }

    async fn renew(&self, _: &str, _: &Bytes) -> Outcome<(Bytes, Option<Timestamp>)> {
        drop(self.log("renew"));
        Outcome::ok(("renewed".into(), None))
    }

    async fn close_ephemeral(&self, _: &str, private: &Bytes) -> Diagnostics {
        drop(self.log(format!("close {}", String::from_utf8_lossy(private))));
        Diagnostics::new()
    }
}
