//! Planning: refreshing each object, and deciding what to do with it.

mod data;
mod import;
mod managed;
mod moves;
mod outputs;
mod refresh;
mod relevant;
mod retire;
mod triggers;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use petgraph::graph::DiGraph;

use self::moves::{MovedFrom, Moves};
use super::program::{Kind, Node, Program, ResourceNode};
use super::selection::{self, Selection};
use super::validate::Accepted;
use super::walk::{Clock, Failure, InstanceVisitor, Phase, Report, Site, Skipped, Turn, Walk};
use super::{Engine, checks};
use crate::address::{ConfigResource, InstanceAddress, Mode, ObjectAddress};
use crate::diagnostic::{Diagnostic, Diagnostics, Outcome, Result};
use crate::plan::{Action, Change, Importing, Options, Plan, PlanMode, Schemas};
use crate::state::{State, Stored};
use crate::value::{Fields, Value};

struct Planner {
    walk: Arc<Walk>,
    options: Options,
    accepted: Arc<Accepted>,
    selection: Selection,
    /// The stored state, after moves.
    state: Arc<State>,
    moved_from: MovedFrom,
    /// The addresses in `state`, by block.
    stored: BTreeMap<ConfigResource, Vec<ObjectAddress>>,
    /// What a destroy takes. Empty in any other mode.
    doomed: BTreeSet<InstanceAddress>,
    /// The provider configurations that something will use.
    needed_providers: BTreeSet<Node>,
    /// For each resource node, its changes in address order.
    changes: Vec<OnceLock<Vec<Change>>>,
    /// For each import node, what it names.
    imports: Vec<OnceLock<BTreeMap<InstanceAddress, Importing>>>,
    /// An import from the command line.
    adoption: Option<(InstanceAddress, Importing)>,
}

enum Step {
    Declaration,
    /// The objects of a block that is gone.
    Orphans(Vec<ObjectAddress>),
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
        let (planner, steps) = Planner::new(walk.clone(), options, accepted, state, moved_from, adoption);
        let mut report = walk.run(&steps, |node, skipped| planner.clone().visit(node, &steps[node], skipped)).await;
        let repeats =
            |found: &Diagnostic| warnings.iter().any(|w| (&w.span, &w.summary) == (&found.span, &found.summary));
        let found: Diagnostics =
            std::mem::take(&mut report.diagnostics).into_iter().filter(|each| !repeats(each)).collect();
        Outcome::from(found).into_result(warnings)?;
        moves.check_sources_are_gone(&walk)?;

        let mut prior_state = State::clone(&planner.state);
        for (address, object) in report.objects {
            match object {
                Some(object) => prior_state.objects.insert(address, object),
                None => prior_state.objects.remove(&address),
            };
        }
        let mut changes = report.changes;
        changes.extend(planner.changes.iter().filter_map(OnceLock::get).flatten().cloned());
        for list in [&mut changes, &mut report.drift] {
            list.sort_by(|left, right| left.address.cmp(&right.address));
        }
        let outputs = planner.output_changes();
        let checks = match options.mode {
            PlanMode::Destroy => checks::gather(&self.program, Vec::new(), |_| false),
            _ => checks::gather(&self.program, report.checks, |node| planner.selection.walks(node)),
        };
        let plan = Plan {
            options: options.clone(),
            timestamp,
            workspace: self.settings.workspace.clone(),
            base: (&stored.state).into(),
            variables: self.saved_variables(inputs),
            relevant_attributes: planner.relevant_attributes(&changes, &outputs),
            checks,
            schemas: self.schemas([&stored.state, &prior_state]),
            in_doubt: stored.in_doubt.clone(),
            drift: report.drift,
            providers: BTreeMap::new(),
            configuration: self.program.config.snapshot.clone(),
            files: BTreeMap::new(),
            changes,
            outputs,
            prior_state,
        };
        super::applying::check_order(&self.program, &plan)?;
        Ok(plan)
    }

    /// The schemas of the configuration's resources and of the state's.
    fn schemas(&self, states: [&State; 2]) -> Schemas {
        let mut schemas = Schemas::default();
        for (_, resource) in self.program.resources() {
            schemas.add_resource(&resource.provider.address.source, &resource.block.address, resource.schema.clone());
        }
        states.into_iter().for_each(|state| self.pool.add_stored_schemas(state, &mut schemas));
        for source in self.program.providers.keys().map(|address| &address.source) {
            self.pool.schemas(source).iter().for_each(|found| schemas.add_provider(source, found.provider()));
        }
        schemas
    }

    fn saved_variables(&self, mut inputs: Fields) -> Fields {
        let stored = self.program.config.root().variables.iter().filter(|(_, variable)| !variable.ephemeral);
        stored
            .filter_map(|(name, variable)| {
                let value = inputs.remove(name).or_else(|| variable.default.clone())?;
                Some((name.clone(), value.marked(variable.marks())))
            })
            .collect()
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
        accepted: Arc<Accepted>,
        state: State,
        moved_from: MovedFrom,
        adoption: Option<(InstanceAddress, Importing)>,
    ) -> (Arc<Self>, DiGraph<Step, ()>) {
        let program = &walk.program;
        let destroying = options.mode == PlanMode::Destroy;
        let doomed = if destroying { selection::doomed(program, options, &state) } else { BTreeSet::new() };
        let mut stored: BTreeMap<ConfigResource, Vec<ObjectAddress>> = BTreeMap::new();
        for address in state.objects.keys() {
            stored.entry(address.instance.config()).or_default().push(address.clone());
        }

        let mut steps = program.graph.map(|_, _| Step::Declaration, |_, ()| ());
        let mut needed_providers = BTreeSet::new();
        let asked = |address: &&ObjectAddress| match destroying {
            true => doomed.contains(&address.instance),
            false => selection::is_asked_for(options, &address.instance),
        };
        for (_, addresses) in stored.iter().filter(|(block, _)| program.find_block(block).is_none()) {
            let orphans: Vec<ObjectAddress> = addresses.iter().filter(asked).cloned().collect();
            let managed = orphans.iter().filter(|address| address.instance.resource.mode == Mode::Managed);
            let providers = managed.filter_map(|address| program.providers.get(&state.objects[address].provider));
            let providers: BTreeSet<Node> = providers.copied().collect();
            let step = steps.add_node(Step::Orphans(orphans));
            for &provider in &providers {
                steps.add_edge(provider, step, ());
            }
            needed_providers.extend(providers);
        }

        let selection = if destroying {
            let blocks = stored
                .iter()
                .filter(|(block, all)| block.resource.mode == Mode::Managed && all.iter().any(|a| asked(&a)));
            let blocks = blocks.filter_map(|(block, _)| program.find_block(block));
            Selection::upstream_of(program, blocks.chain(needed_providers.iter().copied()))
        } else {
            Selection::new(program, options, needed_providers.iter().copied())
        };
        needed_providers.extend(providers_of_walked(program, &selection));
        let nodes = || program.graph.node_indices();
        let (changes, imports) =
            (nodes().map(|_| OnceLock::new()).collect(), nodes().map(|_| OnceLock::new()).collect());
        let options = options.clone();
        let planner = Self {
            walk,
            options,
            accepted,
            selection,
            state: Arc::new(state),
            moved_from,
            stored,
            doomed,
            needed_providers,
            changes,
            imports,
            adoption,
        };
        (Arc::new(planner), steps)
    }

    fn visit(self: Arc<Self>, node: Node, step: &Step, skipped: Skipped) -> impl Future<Output = Report> + use<> {
        let orphans = if let Step::Orphans(addresses) = step { Some(addresses.clone()) } else { None };
        async move {
            if let Some(addresses) = orphans {
                return self.retire_all(None, addresses).await;
            }
            match &self.walk.program.graph[node].kind {
                _ if !self.selection.walks(node) => self.pass_over(node).await,
                Kind::Provider(_) if !self.needed_providers.contains(&node) => Report::default(),
                Kind::Resource(resource) => self.resource(node, resource, skipped).await,
                Kind::Import(import) => self.import_block(node, import).await,
                _ => self.walk.visit(node).await,
            }
        }
    }

    async fn resource(self: &Arc<Self>, node: Node, resource: &Arc<ResourceNode>, skipped: Skipped) -> Report {
        let (mut report, declared) = self.walk.visit_instances(node, resource, skipped, self).await;
        // Only a block that was expanded whole can say which stored objects it no longer declares.
        if report.failure == Failure::None {
            let undeclared = |address: &&ObjectAddress| {
                (address.deposed.is_some() || declared.binary_search(&address.instance).is_err())
                    && self.selection.covers(&resource.address, &address.instance)
            };
            let leftovers = self.stored.get(&resource.address).into_iter().flatten().filter(undeclared);
            report.merge(self.retire_all(Some(node), leftovers.cloned().collect()).await);
            report.require(self.check_imports_landed(node, &declared));
        }
        report.changes.sort_by(|left, right| left.address.cmp(&right.address));
        self.changes[node.index()].get_or_init(|| std::mem::take(&mut report.changes));
        report
    }

    /// A destroy still shows the outputs that it takes away, from what is stored and whatever goes wrong.
    async fn pass_over(&self, node: Node) -> Report {
        if self.options.mode == PlanMode::Destroy && !self.options.is_partial() && !self.doomed.is_empty() {
            self.walk.observe(node, &self.state).await;
        }
        Report::default()
    }

    /// The changes planned for `node`, which must come before the caller in the graph.
    fn changes_of(&self, node: Node) -> &[Change] {
        self.changes[node.index()].get().map_or(&[], Vec::as_slice)
    }
}

impl InstanceVisitor for Planner {
    async fn instance(&self, site: &Site, _turn: Turn, report: &mut Report) -> Result<Value> {
        match site.resource.mode() {
            _ if !self.selection.covers(&site.resource.address, &site.address) => Ok(site.stored_value(&self.state)),
            Mode::Managed => self.managed(site, report).await,
            Mode::Data => self.data_source(site, report).await,
            Mode::Ephemeral => {
                let (normal, client) = (self.options.mode == PlanMode::Normal, site.client()?);
                // Like a data source, it may ask for something that this very plan creates.
                let value = if normal && self.has_pending_dependency(site) {
                    site.config(report)?;
                    site.finish(site.unknown(), report)?
                } else {
                    site.open_ephemeral(report).await?
                };
                if normal {
                    report.changes.push(client.change(Action::Open, client.null(), client.null()));
                }
                Ok(value)
            }
        }
    }
}

/// The providers of the walked resources, and of the imports that have no resource block.
fn providers_of_walked(program: &Program, selection: &Selection) -> BTreeSet<Node> {
    let walked = |provider: &Node| program.graph.neighbors(*provider).any(|user| selection.walks(user));
    program.providers.values().copied().filter(walked).collect()
}
