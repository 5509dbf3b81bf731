//! The provider calls about one object that planning and applying share, each with its checks.

use std::sync::Arc;
use std::time::Instant;

use super::{Connection, Report, Walk};
use crate::address::{Key, Mode, ObjectAddress, ProviderAddress};
use crate::config::IgnoreChanges;
use crate::diagnostic::{Diagnostic, Outcome, Path, PathStep, Result};
use crate::engine::object::{self, Problem};
use crate::engine::{Activity, Event};
use crate::plan::{Action, Change};
use crate::provider::{Planned, Provider, Remote, Schema};
use crate::state::Object;
use crate::value::{Marks, Redactor, Value};

pub struct Client<'a> {
    pub walk: &'a Walk,
    pub connection: Connection,
    pub schema: Arc<Schema>,
    pub address: ObjectAddress,
    pub meta: Option<Value>,
}

/// What a provider would make of an object.
pub struct Proposal {
    /// With the marks of the configuration and the schema.
    pub object: Remote,
    /// The changed attributes that cannot be updated in place.
    pub replace_paths: Vec<Path>,
}

impl Walk {
    /// For an object that no instance of a block stands for.
    pub async fn client_for(
        &self,
        address: &ObjectAddress,
        provider: &ProviderAddress,
        key: &Option<Key>,
    ) -> Result<Client<'_>> {
        let connection = self.last_connection(provider, key).await?;
        let schema = self.pool.schema(&provider.source, &address.instance.resource)?;
        Ok(Client { walk: self, connection, schema, address: address.clone(), meta: None })
    }
}

impl Client<'_> {
    pub fn provider(&self) -> &dyn Provider {
        &*self.connection.provider
    }

    pub fn kind(&self) -> &str {
        &self.address.instance.resource.kind
    }

    pub fn null(&self) -> Value {
        Value::null(self.schema.block.ty().clone())
    }

    /// An object that does not exist.
    pub fn nothing(&self) -> Remote {
        self.null().into()
    }

    pub fn change(&self, action: Action, before: Value, after: Value) -> Change {
        Change {
            address: self.address.clone(),
            previous_address: None,
            provider: self.connection.address.clone(),
            provider_key: self.connection.key.clone(),
            action,
            reason: None,
            before,
            after,
            replace_paths: Vec::new(),
            private: Default::default(),
            importing: None,
            causes: Vec::new(),
        }
    }

    pub fn encode(&self, remote: &Remote) -> Result<Object> {
        object::encode(&self.schema, remote, &self.connection.address, &self.connection.key)
    }

    /// A provider's answer, sensitive where `source` is and where the schema says.
    pub fn marked_like(&self, source: &Value, value: &Value) -> Value {
        let marked = value.with_marks_at(&source.marked_paths(Marks::SENSITIVE), Marks::SENSITIVE);
        let marked = object::with_schema_marks(&self.schema.block, &marked);
        self.walk.remember_secrets(&marked);
        marked
    }

    pub async fn validate(&self, config: &Value, report: &mut Report) -> Result<()> {
        let found = self.provider().validate(self.address.instance.resource.mode, self.kind(), config).await;
        Outcome::from(found).into_result(&mut report.diagnostics)
    }

    /// Plans `prior` towards `config`. It is null for an object to be created.
    pub async fn propose(
        &self,
        prior: &Remote,
        config: &Value,
        ignored: &IgnoreChanges,
        report: &mut Report,
    ) -> Result<Proposal> {
        let schema = &self.schema.block;
        let marked_config = object::ignore_changes(schema, ignored, &prior.value, config);
        let (before, config) = (prior.value.unmarked_deep(), marked_config.unmarked_deep());
        let write_only = schema.write_only_paths(&config);
        let proposed = self.without_write_only(&object::propose(schema, &before, &config));
        let reply = self.provider().plan(self.kind(), prior, &proposed, &config, self.meta.as_ref()).await;
        let Planned { object: mut planned, requires_replace, legacy } = reply.into_result(&mut report.diagnostics)?;

        let invalid = |problem| self.fault("an invalid plan", problem);
        if planned.value.is_null() || !planned.value.is_known() {
            return Err(invalid(Problem::new("it planned no object")).into());
        }
        self.check_write_only(&planned.value).map_err(invalid)?;
        if legacy {
            planned.value = object::ignore_changes_in_plan(ignored, &before, &planned.value);
        } else {
            object::check_plan(schema, &before, &config, &planned.value).map_err(invalid)?;
        }
        let listed = if before.is_null() { Vec::new() } else { requires_replace };
        let replace_paths = object::changed_paths(listed, &write_only, &before, &planned.value).map_err(invalid)?;
        planned.value = self.marked_like(&marked_config, &planned.value);
        Ok(Proposal { object: planned, replace_paths })
    }

    /// Reads a data source.
    pub async fn read_data(&self, config: &Value, report: &mut Report) -> Result<Value> {
        let read = async {
            let reply = self.provider().read_data(self.kind(), config, self.meta.as_ref()).await;
            let value = reply.into_result(&mut report.diagnostics)?;
            if value.is_null() || !value.is_wholly_known() {
                return Err(self.fault("an invalid result", Problem::new("it is null or holds unknowns")).into());
            }
            Ok(self.marked_like(config, &value))
        };
        let value = self.announce(Activity::Read, None, read, |value| Some(value)).await?;
        self.keep_data(config, &value, report)?;
        Ok(value)
    }

    /// As in OpenTofu, state lists only the marks of a data source's configuration. Readers add the schema's.
    pub fn keep_data(&self, config: &Value, value: &Value, report: &mut Report) -> Result<()> {
        let value = value.unmarked_deep().with_marks_at(&config.marked_paths(Marks::SENSITIVE), Marks::SENSITIVE);
        let object = self.encode(&value.into())?;
        report.objects.push((self.address.clone(), Some(Arc::new(object))));
        Ok(())
    }

    pub fn without_write_only(&self, value: &Value) -> Value {
        self.schema.block.write_only_paths(value).iter().fold(value.clone(), |value, path| cleared(&value, &path.0))
    }

    pub fn check_write_only(&self, value: &Value) -> std::result::Result<(), Problem> {
        let mut paths = self.schema.block.write_only_paths(value).into_iter();
        match paths.find(|path| value.at(path).is_some_and(|value| !value.is_null())) {
            Some(path) => Err(Problem { path, message: "it returned the value of a write-only attribute".into() }),
            None => Ok(()),
        }
    }

    /// The error for a provider that broke the protocol.
    pub fn fault(&self, what: &str, problem: Problem) -> Diagnostic {
        Diagnostic::error(format!("Provider produced {what}"))
            .detail(format!("{problem}."))
            .hint(format!("This is a bug in {}. Report it there.", self.connection.address.source.short()))
            .path(problem.path)
    }

    /// Tells the observer when `work` starts and ends.
    pub async fn announce<T>(
        &self,
        activity: Activity,
        before: Option<&Value>,
        work: impl Future<Output = Result<T>>,
        after: fn(&T) -> Option<&Value>,
    ) -> Result<T> {
        let (observer, started) = (&self.walk.settings.observer, Instant::now());
        observer(Event::Started {
            address: self.address.clone(),
            activity,
            id: before.and_then(|value| self.id(value)),
        });
        let result = work.await;
        let id = result.as_ref().ok().and_then(after).and_then(|value| self.id(value));
        let (elapsed, failed) = (started.elapsed(), result.is_err());
        observer(Event::Finished { address: self.address.clone(), activity, id, elapsed, failed });
        result
    }

    /// An object's `id`, unless it is made of one of the object's secrets.
    fn id(&self, value: &Value) -> Option<String> {
        let id = value.get("id").filter(|_| self.address.instance.resource.mode != Mode::Ephemeral)?;
        let mut secrets = Redactor::default();
        secrets.add(value);
        let shown = value.marks().is_empty() && secrets.mark(id).marks().is_empty();
        id.as_str().filter(|_| shown).map(str::to_owned)
    }
}

/// `value` with a null at the end of `steps`.
fn cleared(value: &Value, steps: &[PathStep]) -> Value {
    let [first, rest @ ..] = steps else { return Value::null(value.ty()) };
    value.map_children(|step, child| if step == *first { cleared(child, rest) } else { child.clone() })
}
