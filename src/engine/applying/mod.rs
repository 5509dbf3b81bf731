//! Applying a plan: exactly its changes, each on record before it starts and before anything builds on it.

mod ledger;
mod order;
mod remove;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;

use petgraph::Direction::Incoming;
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;

use self::ledger::Ledger;
use self::order::Step;
use super::program::{Kind, Node, Program, ResourceNode};
use super::selection::Selection;
use super::walk::{Clock, Failure, InstanceVisitor, Phase, Report, Site, Skipped, Turn, Walk};
use super::{Engine, checks};
use crate::address::{InstanceAddress, Mode, ObjectAddress};
use crate::diagnostic::{Diagnostic, Diagnostics, Outcome, Result, Str};
use crate::plan::{Action, Change, Plan, PlanMode};
use crate::state::{Journal, Object, Output, State, Stored};
use crate::value::{Fields, Value};

struct Applier {
    walk: Arc<Walk>,
    mode: PlanMode,
    prior_state: State,
    changes: Vec<Change>,
    /// For each resource node, the positions of the changes that it carries out.
    work: FxHashMap<Node, Vec<usize>>,
    /// Where `create_before_destroy` sets each replaced object aside.
    deposed: FxHashMap<InstanceAddress, ObjectAddress>,
    selection: Selection,
    /// Which providers and ephemeral resources some change needs. The others are never started.
    live: Vec<bool>,
    /// Which nodes are, or lie above, a change that is `create_before_destroy`.
    create_first: Vec<bool>,
    ledger: Ledger,
}

/// Nobody is asked to approve a plan that cannot be put in order.
pub(super) fn check_order(program: &Program, plan: &Plan) -> Result<()> {
    order::steps(program, plan).map(drop)
}

impl Engine {
    /// Gives the state after the apply, whatever went wrong on the way. Its serial is for the caller to set.
    ///
    /// `inputs` are the plan's variables and the ephemeral ones. `journal` must extend the plan's prior state.
    /// Do not drop the future: cancel through the settings, so that replies in flight are recorded.
    pub async fn apply(&self, plan: &Plan, inputs: Fields, journal: Journal) -> Outcome<Stored> {
        let mut result = Stored { state: plan.prior_state.clone(), ..Stored::default() };
        let dropped = plan.outputs.iter().filter(|(_, change)| change.action == Action::Delete);
        dropped.for_each(|(name, _)| drop(result.state.outputs.remove(name)));
        if plan.options.mode == PlanMode::RefreshOnly {
            let planned = plan.outputs.iter().filter(|(_, change)| change.after.is_wholly_known());
            let outputs = planned.map(|(name, change)| {
                (name.clone(), Output { value: change.after.unmarked_deep(), sensitive: change.sensitive })
            });
            set_outputs(&mut result.state.outputs, outputs);
            result.state.check_results = checks::to_state(&plan.checks);
            return Outcome::ok(result);
        }
        let steps = match order::steps(&self.program, plan) {
            Ok(steps) => steps,
            Err(problems) => return Outcome::failed(problems),
        };
        let destroying = plan.options.mode == PlanMode::Destroy;
        let phase = if destroying { Phase::Observe } else { Phase::Apply };
        let walk = Walk::new(self, phase, inputs, Clock::Applying(plan.timestamp));
        let (ledger, records) = Ledger::new(journal);
        let applier = Arc::new(Applier::new(walk.clone(), plan, &steps, ledger));
        let report = walk.run(&steps, |node, skipped| applier.clone().visit(node, &steps[node], skipped)).await;

        let succeeded = !report.diagnostics.has_errors();
        let checked = checks::gather(&self.program, report.checks, |node| succeeded && applier.selection.walks(node));
        result.state.check_results = checks::to_state(&checked);
        if destroying {
            let doomed = super::selection::doomed(&self.program, &plan.options, &plan.prior_state);
            result
                .state
                .objects
                .retain(|at, _| at.instance.resource.mode == Mode::Managed || !doomed.contains(&at.instance));
        } else {
            set_outputs(&mut result.state.outputs, walk.root_outputs());
        }
        Outcome::new(records.replay(result, report.objects), report.diagnostics)
    }
}

/// State holds no null output.
fn set_outputs(stored: &mut BTreeMap<Str, Output>, outputs: impl Iterator<Item = (Str, Output)>) {
    for (name, Output { value, sensitive }) in outputs {
        match value.unknown_as_null() {
            value if value.is_null() => stored.remove(&name),
            value => stored.insert(name, Output { value, sensitive }),
        };
    }
}

impl Applier {
    fn new(walk: Arc<Walk>, plan: &Plan, steps: &DiGraph<Step, ()>, ledger: Ledger) -> Self {
        let program = &walk.program;
        let mut work: FxHashMap<Node, Vec<usize>> = FxHashMap::default();
        let mut deposed = FxHashMap::default();
        for (position, change) in plan.changes.iter().enumerate() {
            let address = &change.address.instance;
            [&change.before, &change.after].into_iter().for_each(|value| walk.remember_secrets(value));
            if change.action.creates() || matches!(change.action, Action::Update | Action::Read) {
                program
                    .find_block(&address.config())
                    .into_iter()
                    .for_each(|node| work.entry(node).or_default().push(position));
            }
            if change.action == Action::CreateThenDelete {
                deposed.insert(address.clone(), unused_deposed_address(address, &plan.prior_state));
            }
        }
        let removals = steps.node_indices().filter(|&step| matches!(steps[step], Step::Remove(_)));
        let providers = removals.flat_map(|step| steps.neighbors_directed(step, Incoming));
        let providers: Vec<Node> =
            providers.filter(|&node| program.providers.values().any(|each| *each == node)).collect();

        let destroying = plan.options.mode == PlanMode::Destroy;
        let selection = match destroying {
            true => Selection::upstream_of(program, providers.iter().copied()),
            false => Selection::new(program, &plan.options, providers.iter().chain(work.keys()).copied()),
        };
        // A resource that does not change has its value already, and needs nothing above it.
        let evaluated =
            |node| program.resource(node).is_none_or(|r| r.mode() == Mode::Ephemeral || work.contains_key(&node));
        let live = program.reach(providers.iter().chain(work.keys()).copied(), Incoming, evaluated);
        let creates_first = |(node, changes): &(&Node, &Vec<usize>)| {
            program.resource(**node).is_some_and(|resource| resource.block.lifecycle.create_before_destroy)
                || changes.iter().any(|&position| plan.changes[position].action == Action::CreateThenDelete)
        };
        let create_first = program.reach(work.iter().filter(creates_first).map(|(node, _)| *node), Incoming, evaluated);
        let (mode, prior_state, changes) = (plan.options.mode, plan.prior_state.clone(), plan.changes.clone());
        Self { walk, mode, prior_state, changes, work, deposed, selection, live, create_first, ledger }
    }

    fn visit(self: Arc<Self>, node: Node, step: &Step, skipped: Skipped) -> impl Future<Output = Report> + use<> {
        let removals = if let Step::Remove(changes) = step { Some(changes.clone()) } else { None };
        async move {
            if let Some(changes) = removals {
                return self.remove_all(changes).await;
            }
            match self.walk.program.graph.node_weight(node).map(|declaration| &declaration.kind) {
                _ if !self.selection.walks(node) => Report::default(),
                None => Report::default(),
                Some(Kind::Provider(_)) if !self.live[node.index()] => Report::default(),
                Some(Kind::Resource(resource)) => self.resource(node, resource, skipped).await,
                Some(_) => self.walk.visit(node).await,
            }
        }
    }

    async fn resource(self: &Arc<Self>, node: Node, resource: &Arc<ResourceNode>, skipped: Skipped) -> Report {
        let (mut report, declared) = self.walk.visit_instances(node, resource, skipped, self).await;
        if report.failure == Failure::None {
            let planned =
                self.work.get(&node).into_iter().flatten().map(|&position| &self.changes[position].address.instance);
            let missed = planned.filter(|address| declared.binary_search(address).is_err());
            report.require(
                missed
                    .map(|address| changed_since_plan("It is no longer declared").about(address))
                    .collect::<Diagnostics>()
                    .or(()),
            );
        }
        report
    }

    /// As in OpenTofu, only this apply's own changes spread `create_before_destroy`. The next refresh adds the rest.
    fn stamp(&self, site: &Site, object: Object) -> Object {
        Object {
            create_before_destroy: self.create_first[site.node.index()],
            ..self.walk.program.stamp(site.node, object)
        }
    }

    async fn read(&self, site: &Site, report: &mut Report) -> Result<Value> {
        let (config, client) = (known(site.config(report)?)?, site.client()?);
        client.validate(&config, report).await?;
        let value = client.read_data(&config, report).await?;
        site.finish(value, report)
    }
}

impl InstanceVisitor for Applier {
    async fn instance(&self, site: &Site, turn: Turn, report: &mut Report) -> Result<Value> {
        let address = site.address.current();
        let change =
            self.changes.binary_search_by(|change| change.address.cmp(&address)).ok().map(|at| &self.changes[at]);
        let covered = self.mode == PlanMode::Normal && self.selection.covers(&site.resource.address, &site.address);
        match (site.resource.mode(), change) {
            (Mode::Ephemeral, _) if self.live[site.node.index()] => site.open_ephemeral(report).await,
            (Mode::Ephemeral, _) => Ok(site.unknown()),
            (_, Some(change)) if change.action == Action::Read => self.read(site, report).await,
            (_, Some(change)) if change.action.creates() || change.action == Action::Update => {
                self.write(site, change, turn, report).await
            }
            (_, Some(change)) if change.action == Action::NoOp => {
                site.preconditions(report)?;
                site.finish(change.after.clone(), report)
            }
            (Mode::Managed, _) if covered => Err(changed_since_plan("It is declared now, and was not planned").into()),
            (Mode::Data, _) if covered && site.resource.has_conditions() => {
                site.preconditions(report)?;
                site.finish(site.stored_value(&self.prior_state), report)
            }
            _ => Ok(site.stored_value(&self.prior_state)),
        }
    }
}

fn unused_deposed_address(address: &InstanceAddress, state: &State) -> ObjectAddress {
    loop {
        let key = format!("{:08x}", rand::random::<u32>());
        let deposed = ObjectAddress { instance: address.clone(), deposed: Some(key.into()) };
        if !state.objects.contains_key(&deposed) {
            return deposed;
        }
    }
}

/// Providers are never asked to act on an unknown.
fn known(config: Value) -> Result<Value> {
    if config.is_wholly_known() {
        return Ok(config);
    }
    Err(Diagnostic::error("The configuration still holds unknown values")
        .detail("It refers to something that this plan leaves out.")
        .hint("Plan again, without targets or exclusions.")
        .into())
}

fn changed_since_plan(what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("This object no longer matches the plan")
        .detail(format!(
            "{what}. Either a file or another input changed since planning, or the provider is inconsistent."
        ))
        .hint("Plan again.")
}
