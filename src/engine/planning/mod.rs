//! Planning: refreshing each object, and deciding what to do with it.

mod assemble;
mod causes;
mod coverage;
mod data;
mod holding;
mod import;
mod managed;
mod moves;
mod outputs;
mod protection;
mod refresh;
mod relevant;
mod retire;
mod sources;
mod tracer;
mod triggers;
mod waiting;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use self::coverage::{Coverage, Step};
use self::moves::{MovedFrom, Moves};
use super::Engine;
use super::program::{Kind, Node, ResourceNode};
use super::validate::Accepted;
use super::walk::{Clock, Failure, InstanceVisitor, Instances, Phase, Report, Site, Skipped, Turn, Walk};
use crate::address::{InstanceAddress, Mode, ObjectAddress};
use crate::config::ModuleId;
use crate::diagnostic::{Diagnostic, Diagnostics, Outcome, Result};
use crate::plan::{Change, Importing, Memory, Options, Plan, PlanMode};
use crate::state::{State, Stored};
use crate::value::{Fields, Value};

struct Planner {
    walk: Arc<Walk>,
    options: Options,
    timestamp: jiff::Timestamp,
    accepted: Arc<Accepted>,
    coverage: Coverage,
    /// The stored state, after moves.
    state: Arc<State>,
    moved_from: MovedFrom,
    /// For each resource node, its changes in address order.
    changes: Vec<OnceLock<Vec<Change>>>,
    /// For each import node, what it names.
    imports: Vec<OnceLock<BTreeMap<InstanceAddress, Importing>>>,
    /// For each resource node, the same by instance. Thousands of import blocks may lead into one resource block.
    imports_by_instance: Vec<OnceLock<BTreeMap<InstanceAddress, Vec<Importing>>>>,
    /// An import from the command line.
    adoption: Option<(InstanceAddress, Importing)>,
}

impl Engine {
    /// `inputs` are the root variables that were given. The caller fills in the plan's providers and files.
    pub async fn plan(&self, inputs: Fields, stored: &Stored, options: &Options) -> Outcome<Plan> {
        let mut warnings = Diagnostics::new();
        let plan = self.plan_with(inputs, stored, options, None, &mut warnings).await;
        Outcome::new(plan, warnings)
    }

    /// `state` with the existing object `id` added at `address`.
    pub async fn import(&self, inputs: Fields, stored: &Stored, address: &InstanceAddress, id: &str) -> Outcome<State> {
        let mut warnings = Diagnostics::new();
        let imported = async {
            import::check_adoptable(&self.program, &stored.state, address)?;
            let targets = vec![address.clone().into()];
            let options = Options { mode: PlanMode::RefreshOnly, refresh: false, targets, ..Options::default() };
            let adoption = (address.clone(), Importing { id: Some(id.into()), identity: None, generate_config: false });
            let plan = self.plan_with(inputs, stored, &options, Some(adoption), &mut warnings).await?;
            let object =
                plan.prior_state.objects.get(&address.current()).ok_or_else(|| import::no_such_instance(address))?;
            let mut state = stored.state.clone();
            state.objects.insert(address.current(), object.clone());
            Ok(state)
        };
        Outcome::new(imported.await, warnings)
    }

    async fn plan_with(
        &self,
        inputs: Fields,
        stored: &Stored,
        options: &Options,
        adoption: Option<(InstanceAddress, Importing)>,
        warnings: &mut Diagnostics,
    ) -> Result<Plan> {
        check_options(options, warnings)?;
        let (accepted, found) = self.validate_all().await;
        Outcome::from(found).into_result(warnings)?;
        retire::check_removed_are_gone(&self.program)?;
        let moves = if adoption.is_some() { Moves::default() } else { Moves::new(&self.program)? };
        let (state, moved_from) = moves.apply(&self.program, &stored.state)?;
        moves::check_covered(&moved_from, options)?;

        let timestamp = jiff::Timestamp::now();
        let phase = if options.mode == PlanMode::Normal { Phase::Plan } else { Phase::Observe };
        let walk = Walk::new(self, phase, inputs.clone(), Clock::Planning(timestamp));
        let earlier = Memory::read(&stored.notes)?;
        if options.recall_providers {
            walk.allow_recall(&earlier.providers);
        }
        let planner = Arc::new(Planner::new(walk.clone(), options, timestamp, accepted, state, moved_from, adoption));
        let steps = planner.coverage.steps(&self.program);
        let mut report = walk.run(&steps, |node, skipped| planner.clone().visit(node, &steps[node], skipped)).await;
        let repeats =
            |found: &Diagnostic| warnings.iter().any(|w| (&w.span, &w.summary) == (&found.span, &found.summary));
        let found: Diagnostics =
            std::mem::take(&mut report.diagnostics).into_iter().filter(|each| !repeats(each)).collect();
        Outcome::from(found).into_result(warnings)?;
        moves.check_sources_are_gone(&walk)?;

        let mut found = Diagnostics::new();
        let plan = self.assemble(&planner, report, inputs, stored, earlier, &mut found);
        Outcome::from(found).into_result(warnings)?;
        super::applying::check_order(&self.program, &plan)?;
        Ok(plan)
    }
}

fn check_options(options: &Options, warnings: &mut Diagnostics) -> Result<()> {
    if !options.targets.is_empty() && !options.excludes.is_empty() {
        return Err(Diagnostic::error("Targets and exclusions cannot be combined").into());
    }
    if !options.replace.is_empty() && options.mode != PlanMode::Normal {
        return Err(Diagnostic::error("Only a normal plan can replace resources").into());
    }
    if options.is_partial() && options.refresh {
        let detail = "It covers only part of the configuration. Plan the whole afterwards to see what else is pending.";
        warnings.push(Diagnostic::warning("Resource targeting is in effect").detail(detail));
    }
    Ok(())
}

impl Planner {
    fn new(
        walk: Arc<Walk>,
        options: &Options,
        timestamp: jiff::Timestamp,
        accepted: Arc<Accepted>,
        state: State,
        moved_from: MovedFrom,
        adoption: Option<(InstanceAddress, Importing)>,
    ) -> Self {
        let nodes = || walk.program.graph.node_indices();
        Self {
            coverage: Coverage::new(&walk.program, options, &state),
            changes: nodes().map(|_| OnceLock::new()).collect(),
            imports: nodes().map(|_| OnceLock::new()).collect(),
            imports_by_instance: nodes().map(|_| OnceLock::new()).collect(),
            options: options.clone(),
            state: Arc::new(state),
            walk,
            timestamp,
            accepted,
            moved_from,
            adoption,
        }
    }

    fn visit(self: Arc<Self>, node: Node, step: &Step, skipped: Skipped) -> impl Future<Output = Report> + use<> {
        let orphans = if let Step::Orphans(addresses) = step { Some(addresses.clone()) } else { None };
        async move {
            if let Some(addresses) = orphans {
                return self.retire_all(None, addresses).await;
            }
            if let Some(waiting) = self.wait(node) {
                return waiting;
            }
            match &self.walk.program.graph[node].kind {
                _ if !self.coverage.selection.walks(node) => self.pass_over(node).await,
                Kind::Provider(_) if !self.coverage.providers.contains(&node) => Report::default(),
                Kind::Provider(provider) => {
                    let mut report = Report::default();
                    self.walk.connect(node, provider, self.options.may_defer(), &mut report).await;
                    report
                }
                Kind::Resource(resource) => self.resource(node, resource, skipped).await,
                Kind::Import(import) => self.import_block(node, import).await,
                _ => self.walk.visit(node).await,
            }
        }
    }

    async fn resource(self: &Arc<Self>, node: Node, resource: &Arc<ResourceNode>, skipped: Skipped) -> Report {
        let mut report = Report::default();
        let instances = self.walk.visit_instances(node, resource, skipped, self, &mut report).await;
        // Only a block that was expanded whole can say which stored objects it no longer declares.
        if report.failure == Failure::None {
            let is_left_over = |address: &&ObjectAddress| {
                (address.deposed.is_some() || !instances.declares(&address.instance))
                    && self.coverage.selection.covers(&resource.address, &address.instance)
            };
            let leftovers = self.coverage.stored(&resource.address).iter().filter(is_left_over);
            report.merge(self.retire_all(Some(node), leftovers.cloned().collect()).await);
            report.require(self.check_imports_landed(node, &instances));
        }
        if !report.deferred.is_empty() {
            report.failure = Failure::Everywhere;
        }
        self.publish(resource, instances, &report);
        report.changes.sort_by(|left, right| left.address.cmp(&right.address));
        self.changes[node.index()].get_or_init(|| std::mem::take(&mut report.changes));
        report
    }

    fn publish(&self, resource: &ResourceNode, instances: Instances, report: &Report) {
        if !self.options.keeps_stored_instances() || self.adoption.is_some() {
            return instances.publish();
        }
        let stored = self.coverage.stored(&resource.address).iter();
        let mut objects: BTreeMap<_, _> = stored.map(|address| (address, self.state.objects.get(address))).collect();
        objects.extend(report.objects.iter().map(|(address, object)| (address, object.as_ref())));
        objects.extend(report.changes.iter().filter(|c| c.action.is_removal()).map(|change| (&change.address, None)));
        let current = objects.into_iter().filter(|(address, _)| address.deposed.is_none());
        instances.publish_existing(&self.walk, current.filter_map(|(at, object)| Some((&at.instance, &**object?))));
    }

    /// A destroy still shows the outputs that it takes away, from what is stored. Only a bad input stops it.
    async fn pass_over(&self, node: Node) -> Report {
        if self.options.mode != PlanMode::Destroy || self.options.is_partial() || self.coverage.doomed.is_empty() {
            return Report::default();
        }
        let report = self.walk.observe(node, &self.state).await;
        let declaration = &self.walk.program.graph[node];
        let is_variable = matches!(declaration.kind, Kind::Variable(_) | Kind::Validation(_));
        if is_variable && declaration.module == ModuleId::ROOT { report } else { Report::default() }
    }

    /// The changes planned for `node`, which must come before the caller in the graph.
    fn changes_of(&self, node: Node) -> &[Change] {
        self.changes[node.index()].get().map_or(&[], Vec::as_slice)
    }
}

impl InstanceVisitor for Planner {
    async fn instance(&self, site: &Site, _turn: Turn, report: &mut Report) -> Result<Value> {
        if !self.coverage.selection.covers(&site.resource.address, &site.address) {
            return Ok(site.stored_value(&self.state));
        }
        let value = match site.resource.mode() {
            Mode::Managed => self.managed(site, report).await,
            Mode::Data => self.data_source(site, report).await,
            Mode::Ephemeral => self.ephemeral(site, report).await,
        };
        Ok(self.unless_deferred(&site.address.current(), value, report)?.unwrap_or_else(|| site.unknown()))
    }
}
