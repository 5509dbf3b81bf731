//! One resource instance at work, and how the instances of a block are run side by side.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;
use tokio::task::JoinSet;

use super::conditions::Rule;
use super::expand::gather;
use super::{Client, Each, Failure, Frame, Names, Phase, Report, Skipped, Walk, as_warnings, locate};
use crate::address::{InstanceAddress, Key, Mode};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::object;
use crate::engine::program::{Name, Node, ResourceNode};
use crate::plan::{CheckStatus, CheckedObject};
use crate::state::State;
use crate::value::{Marks, Type, Value};

/// The right to call a provider. There are as many as the run's parallelism.
pub type Turn = OwnedSemaphorePermit;

/// What a phase does with each instance of a resource.
pub trait InstanceVisitor: Send + Sync + 'static {
    /// The value that references to the instance get.
    fn instance(&self, site: &Site, turn: Turn, report: &mut Report) -> impl Future<Output = Result<Value>> + Send;
}

pub struct Site {
    pub walk: Arc<Walk>,
    pub node: Node,
    pub resource: Arc<ResourceNode>,
    pub frame: Arc<Frame>,
    pub each: Each,
    pub address: InstanceAddress,
}

impl Site {
    pub fn names(&self) -> Names<'_> {
        self.walk.names(&self.frame).with(&self.each)
    }

    pub fn client(&self) -> Result<Client<'_>> {
        let meta = self.resource.meta.as_ref().map(|meta| self.walk.names(&self.frame).decode(meta)).transpose()?;
        let connection = self.names().connection(&self.resource.provider)?;
        Ok(Client {
            walk: &self.walk,
            connection,
            schema: self.resource.schema.clone(),
            address: self.address.current(),
            meta,
        })
    }

    pub fn unknown(&self) -> Value {
        let marks = Marks::EPHEMERAL.when(self.address.resource.mode == Mode::Ephemeral);
        let schema = &self.resource.schema.block;
        Value::unknown(schema.ty().clone()).marked(marks)
    }

    /// The instance as `state` has it, with no provider asked. Unknown if it is not there.
    pub fn stored_value(&self, state: &State) -> Value {
        let stored = state.objects.get(&self.address.current());
        let value = stored.and_then(|stored| object::decode_value(&self.resource.schema, stored));
        value.inspect(|value| self.walk.remember_secrets(value)).unwrap_or_else(|| self.unknown())
    }

    /// The block's arguments, once its preconditions hold.
    pub fn config(&self, report: &mut Report) -> Result<Value> {
        self.preconditions(report)?;
        let config = self.names().decode(&self.resource.body)?;
        if self.address.resource.mode != Mode::Ephemeral && config.deep_marks().contains(Marks::EPHEMERAL) {
            self.refuse_stored_ephemerals(&config)?;
        }
        Ok(config)
    }

    pub fn preconditions(&self, report: &mut Report) -> Result<()> {
        self.names().check(self.node, &self.resource.block.lifecycle.preconditions, Rule::Precondition, report)
    }

    /// Gives `value` back if the postconditions hold for it.
    pub fn finish(&self, value: Value, report: &mut Report) -> Result<Value> {
        let names = Names { this: Some((self.node, &value)), ..self.names() };
        names.check(self.node, &self.resource.block.lifecycle.postconditions, Rule::Postcondition, report)?;
        Ok(value)
    }

    /// A data source in a `check` block that cannot be read fails only its check.
    fn fail_check(&self, problems: Diagnostics, report: &mut Report) -> Result<Value> {
        let name = self.resource.block.check.clone().filter(|_| self.walk.phase != Phase::Validate);
        let Some(check) = name.and_then(|name| self.walk.program.find(self.frame.module, &Name::Check(name))) else {
            return Err(problems);
        };
        let messages = problems.iter().map(|each| self.walk.scrub(&format!("{}: {}", each.summary, each.detail)));
        let (module, key) = (self.frame.address.clone(), Key::None);
        report
            .checks
            .push((check, CheckedObject { module, key, status: CheckStatus::Fail, problems: messages.collect() }));
        report.diagnostics.extend(as_warnings(problems));
        Ok(self.unknown())
    }

    fn refuse_stored_ephemerals(&self, config: &Value) -> Result<()> {
        let allowed = self.resource.schema.block.write_only_paths(config);
        let stored = config.marked_paths(Marks::EPHEMERAL).into_iter();
        let stored = stored.filter(|path| !allowed.iter().any(|write_only| path.0.starts_with(&write_only.0)));
        let problems = stored.map(|path| {
            Diagnostic::error("Ephemeral value in an argument that is stored")
                .detail(format!("{path} is kept in the plan and the state. Only write-only arguments are not."))
                .path(path)
        });
        problems.collect::<Diagnostics>().or(())
    }
}

impl Walk {
    /// Expands the resource `node` in each module instance, visits the instances, and publishes their values.
    ///
    /// Also returns the addresses of the instances, in order.
    pub async fn visit_instances<V: InstanceVisitor>(
        self: &Arc<Self>,
        node: Node,
        resource: &Arc<ResourceNode>,
        skipped: Skipped,
        visitor: &Arc<V>,
    ) -> (Report, Vec<InstanceAddress>) {
        let (declaration, repetition) = (&self.program.graph[node], &resource.block.repetition);
        let mut report = Report::default();
        let (mut sites, mut expanded) = (Vec::new(), Vec::new());
        for frame in self.frames(declaration.module).iter().filter(|frame| !skipped.contains(&frame.address)) {
            let instances = match report.require(self.names(frame).expand(repetition)) {
                _ if self.phase == Phase::Validate => vec![Each::default()],
                Some(Some(instances)) => {
                    expanded.push((frame, instances.len()));
                    instances
                }
                _ => continue,
            };
            sites.extend(instances.into_iter().map(|each| {
                let (module, key) = (frame.address.clone(), each.key.clone());
                let address = InstanceAddress { module, resource: resource.block.address.clone(), key };
                Site { walk: self.clone(), node, resource: resource.clone(), frame: frame.clone(), each, address }
            }));
        }
        if !skipped.is_empty() {
            report.failure.add(Failure::In(skipped));
        }
        let addresses: Vec<InstanceAddress> = sites.iter().map(|site| site.address.clone()).collect();
        let visit = |site: Site, turn| {
            let visitor = visitor.clone();
            async move {
                let mut report = Report::default();
                let value = visitor.instance(&site, turn, &mut report).await;
                let value = value.or_else(|problems| site.fail_check(problems, &mut report));
                let value = report.diagnostics.keep(value);
                report.diagnostics = locate(report.diagnostics, &site.address, Some(&site.resource.body));
                if value.is_none() {
                    report.failure = Failure::In(Skipped::from([site.address.module]));
                }
                (value, report)
            }
        };
        let values = self.in_turns(sites, visit, &mut report).await.into_iter().map(Option::flatten);
        let values = values.map(|value| value.unwrap_or_else(|| Value::unknown(Type::Dynamic)));
        let mut keyed = addresses.iter().map(|address| address.key.clone()).zip(values);
        for (frame, count) in expanded {
            frame.set(declaration.slot, gather(repetition, keyed.by_ref().take(count)));
        }
        (report, addresses)
    }

    /// Runs a task for each item as turns come free. Gives their results in order: `None` for one that did not run.
    pub async fn in_turns<Item, T: Send + 'static, Task>(
        &self,
        items: Vec<Item>,
        task: impl Fn(Item, Turn) -> Task,
        report: &mut Report,
    ) -> Vec<Option<T>>
    where
        Task: Future<Output = (T, Report)> + Send + 'static,
    {
        let mut results: Vec<Option<T>> = items.iter().map(|_| None).collect();
        let mut running = JoinSet::new();
        let mut collect = |joined, report: &mut Report| match joined {
            Ok((position, (result, done))) => {
                results[position] = Some(result);
                report.merge(done);
            }
            Err(crash) => report.crashed(&crash),
        };
        for (position, item) in items.into_iter().enumerate() {
            let turn = self.turns.clone().acquire_owned().await.ok().filter(|_| !self.settings.cancel.is_cancelled());
            let Some(turn) = turn else {
                report.failure = Failure::Everywhere;
                break;
            };
            let task = task(item, turn);
            running.spawn(async move { (position, task.await) });
            while let Some(joined) = running.try_join_next() {
                collect(joined, report);
            }
        }
        while let Some(joined) = running.join_next().await {
            collect(joined, report);
        }
        results
    }
}
