//! Running the instances of a block side by side, and making the block's value of theirs.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;
use tokio::task::JoinSet;

use super::expand::{gather, gather_existing};
use super::{Each, Failure, Frame, OwnBlock, Phase, Report, Site, Skipped, Walk, locate};
use crate::address::{InstanceAddress, Key, Mode, ModuleInstance};
use crate::config::Repetition;
use crate::diagnostic::Result;
use crate::engine::object;
use crate::engine::program::{Node, ResourceNode};
use crate::state::Object;
use crate::value::{Type, Value};

/// The right to call a provider. There are as many as the run's parallelism.
pub type Turn = OwnedSemaphorePermit;

/// What a phase does with each instance of a resource.
pub trait InstanceVisitor: Send + Sync + 'static {
    /// The value that references to the instance get.
    fn instance(&self, site: &Site, turn: Turn, report: &mut Report) -> impl Future<Output = Result<Value>> + Send;
}

/// The declared instances of one block, once visited. References get their values when they are published.
pub struct Instances {
    resource: Arc<ResourceNode>,
    slot: usize,
    /// The module instances where the block was expanded, each with its number of instances.
    expanded: Vec<(Arc<Frame>, usize)>,
    /// In address order. The value is unknown for one that failed or does not exist.
    values: Vec<(InstanceAddress, Value)>,
}

impl Instances {
    pub fn declares(&self, address: &InstanceAddress) -> bool {
        self.values.binary_search_by(|(declared, _)| declared.cmp(address)).is_ok()
    }

    pub fn publish(self) {
        let mut keyed = self.values.into_iter().map(|(address, value)| (address.key, value));
        for (frame, count) in self.expanded {
            frame.set(self.slot, gather(&self.resource.block.repetition, keyed.by_ref().take(count)));
        }
    }

    /// For a run that does not make the block match its declaration: references see the instances that will exist.
    ///
    /// `standing` are the block's stored objects that the run does not remove.
    pub fn publish_existing<'a>(self, walk: &Walk, standing: impl Iterator<Item = (&'a InstanceAddress, &'a Object)>) {
        if self.resource.mode() == Mode::Ephemeral {
            return self.publish();
        }
        let schema = &self.resource.schema;
        let unknown = Value::unknown(schema.block.ty().clone());
        let mut existing: BTreeMap<ModuleInstance, BTreeMap<Key, Value>> = BTreeMap::new();
        for (address, value) in self.values.into_iter().filter(|(_, value)| value.is_known()) {
            existing.entry(address.module).or_default().insert(address.key, value);
        }
        for (address, object) in standing {
            existing.entry(address.module.clone()).or_default().entry(address.key.clone()).or_insert_with(|| {
                let value = object::decode_value(schema, object).inspect(|value| walk.remember_secrets(value));
                value.unwrap_or_else(|| unknown.clone())
            });
        }
        for (frame, _) in self.expanded {
            let instances = existing.remove(&frame.address).unwrap_or_default();
            frame.set(self.slot, gather_existing(&self.resource.block.repetition, instances, &unknown));
        }
    }
}

impl Walk {
    /// Expands the resource `node` in each module instance, and visits the instances: any leaders, then the rest.
    pub async fn visit_instances<V: InstanceVisitor>(
        self: &Arc<Self>,
        node: Node,
        resource: &Arc<ResourceNode>,
        mut skipped: Skipped,
        visitor: &Arc<V>,
        report: &mut Report,
    ) -> Instances {
        let declaration = &self.program.graph[node];
        let (mut sites, mut expanded) = (Vec::new(), Vec::new());
        for frame in self.frames(declaration.module).iter().filter(|frame| !skipped.covers_module(&frame.address)) {
            let instances = match report.require(self.names(frame).expand(&resource.block.repetition)) {
                _ if self.phase == Phase::Validate => vec![Each::default()],
                Some(Some(instances)) => {
                    expanded.push((frame.clone(), instances.len()));
                    instances
                }
                _ => continue,
            };
            let is_alone = match resource.block.repetition {
                Repetition::Single | Repetition::Enabled(_) => true,
                Repetition::Count(_) | Repetition::ForEach(_) => self.phase != Phase::Validate && instances.len() == 1,
            };
            sites.extend(instances.into_iter().map(|each| {
                let (module, key) = (frame.address.clone(), each.key.clone());
                let own_block = match &resource.leader {
                    _ if is_alone => OwnBlock::Alone,
                    Some(leader) if leader.key == key && key != Key::None => OwnBlock::Leads,
                    _ => OwnBlock::Nothing,
                };
                let address = InstanceAddress { module, resource: resource.block.address.clone(), key };
                let (walk, resource, frame) = (self.clone(), resource.clone(), frame.clone());
                Site { walk, node, resource, frame, each, address, own_block }
            }));
        }
        let leaders = sites.extract_if(.., |site| matches!(site.own_block, OwnBlock::Leads)).collect();
        let mut values = self.visit_sites(leaders, &skipped, visitor, report).await;
        for site in &mut sites {
            match values.binary_search_by(|(leader, _)| leader.module.cmp(&site.address.module)) {
                Ok(position) if let Some(leader) = &values[position].1 => {
                    site.own_block = OwnBlock::Follows(leader.clone());
                }
                Ok(_) => skipped.add(site.address.clone()),
                Err(_) => {}
            }
        }
        values.extend(self.visit_sites(sites, &skipped, visitor, report).await);
        values.sort_by(|(left, _), (right, _)| left.cmp(right));
        report.failure.add(skipped.into());
        let known =
            |(address, value): (_, Option<_>)| (address, value.unwrap_or_else(|| Value::unknown(Type::Dynamic)));
        let values = values.into_iter().map(known).collect();
        Instances { resource: resource.clone(), slot: declaration.slot, expanded, values }
    }

    /// The value of each, or `None` if it failed or was skipped.
    async fn visit_sites<V: InstanceVisitor>(
        &self,
        sites: Vec<Site>,
        skipped: &Skipped,
        visitor: &Arc<V>,
        report: &mut Report,
    ) -> Vec<(InstanceAddress, Option<Value>)> {
        let addresses: Vec<InstanceAddress> = sites.iter().map(|site| site.address.clone()).collect();
        let task = |site: Site, turn| {
            let visitor = (!skipped.covers(&site.address)).then(|| visitor.clone());
            async move {
                match visitor {
                    Some(visitor) => visit(&*visitor, site, turn).await,
                    None => Default::default(),
                }
            }
        };
        let values = self.in_turns(sites, task, report).await;
        addresses.into_iter().zip(values.into_iter().map(Option::flatten)).collect()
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

async fn visit(visitor: &impl InstanceVisitor, site: Site, turn: Turn) -> (Option<Value>, Report) {
    let mut report = Report::default();
    let value = visitor.instance(&site, turn, &mut report).await;
    let value = value.or_else(|problems| site.fail_check(problems, &mut report));
    let value = report.diagnostics.keep(value);
    report.diagnostics = locate(report.diagnostics, &site.address, Some(&site.resource.body));
    if value.is_none() {
        report.failure = Failure::of(site.address);
    }
    (value, report)
}
