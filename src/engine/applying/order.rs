//! The steps of an apply: the declarations, with the plan's deletions fitted in between them.
//!
//! Where B depends on A: B is deleted before A is deleted; a deletion of either comes before the other is created or
//! updated; and `create_before_destroy` on the deleted object turns that last rule round.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::{DfsSpace, has_path_connecting, is_cyclic_directed, kosaraju_scc};
use petgraph::graph::DiGraph;

use crate::address::{ConfigResource, Mode};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::program::{Node, Program};
use crate::engine::walk::Scheduled;
use crate::plan::{Action, Plan, PlanMode};

pub(super) enum Step {
    Declaration,
    /// Deletes or forgets objects of one block. The numbers are positions in the plan's changes.
    Remove(ConfigResource, Vec<usize>),
    /// Joins many steps to many with few edges.
    Barrier,
}

impl Scheduled for Step {
    fn block(&self) -> Option<&ConfigResource> {
        if let Self::Remove(block, _) = self { Some(block) } else { None }
    }
}

/// The objects of one block that go at the same point.
#[derive(Default)]
struct Removal<'a> {
    changes: Vec<usize>,
    dependencies: BTreeSet<&'a ConfigResource>,
    providers: BTreeSet<Node>,
}

/// Which wish gives way last when they cannot all be met, as after a dependency was turned round.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    /// A `depends_on` in a destroy, where it is the one way to put a wrong order right.
    DependsOn,
    /// The order in which the objects were really made.
    Stored,
    Configured,
    AroundWrite,
}

type Wish = (Strength, Node, Node);

/// A `Step::Remove` in the graph.
struct Remover<'a> {
    step: Node,
    /// Whether it comes after the writes around it, and not before them.
    late: bool,
    dependencies: BTreeSet<&'a ConfigResource>,
}

/// A block that creates or updates something.
struct Writer<'a> {
    step: Node,
    /// What its existing objects depended on.
    dependencies: BTreeSet<&'a ConfigResource>,
}

type Removers<'a> = BTreeMap<ConfigResource, Vec<Remover<'a>>>;
type Writers<'a> = BTreeMap<ConfigResource, Writer<'a>>;

impl Remover<'_> {
    fn around(&self, writer: &Writer) -> (Node, Node) {
        if self.late { (writer.step, self.step) } else { (self.step, writer.step) }
    }

    fn wish_around(&self, writer: &Writer) -> Wish {
        let (first, then) = self.around(writer);
        (Strength::AroundWrite, first, then)
    }
}

pub(super) fn steps(program: &Program, plan: &Plan) -> Result<DiGraph<Step, ()>> {
    let mut graph = program.graph.map(|_, _| Step::Declaration, |_, ()| ());
    let writers = writers(program, plan);
    let mut removers = Removers::new();
    for ((block, late), Removal { changes, dependencies, providers }) in removals(program, plan) {
        let remover = Remover { step: graph.add_node(Step::Remove(block.clone(), changes)), late, dependencies };
        let own = writers.get(&block).map(|writer| remover.around(writer));
        for (from, to) in providers.into_iter().map(|provider| (provider, remover.step)).chain(own) {
            graph.add_edge(from, to, ());
        }
        removers.entry(block).or_default().push(remover);
    }
    if !removers.is_empty() {
        let wishes = [
            wishes_of_removers(program, plan.options.mode, &removers, &writers),
            wishes_of_writers(program, &removers, &writers),
        ];
        grant(&mut graph, wishes.concat());
    }
    check_last(program, &mut graph, writers.values().map(|writer| writer.step));
    if is_cyclic_directed(&graph) {
        return Err(Diagnostic::error("The planned changes have no order that works")
            .hint("Apply part of them first, with -target.")
            .into());
    }
    Ok(graph)
}

/// How each removal stands to the changes of what its objects depend on.
fn wishes_of_removers(program: &Program, mode: PlanMode, removers: &Removers, writers: &Writers) -> Vec<Wish> {
    let mut wishes = Vec::new();
    for (block, remover) in removers.iter().flat_map(|(block, all)| all.iter().map(move |each| (block, each))) {
        let node = program.find_block(block);
        let configured = node.map_or_default(|node| program.dependencies(node));
        let told = node.filter(|_| mode == PlanMode::Destroy).map_or(&[][..], |node| &program.graph[node].waits_for);
        for &needed in remover.dependencies.iter().filter(|needed| **needed != block) {
            let strength = if told.iter().filter_map(|&node| program.resource(node)).any(|r| r.address == *needed) {
                Strength::DependsOn
            } else if configured.binary_search(needed).is_ok() {
                Strength::Configured
            } else {
                Strength::Stored
            };
            wishes.extend(removers.get(needed).into_iter().flatten().map(|later| (strength, remover.step, later.step)));
            wishes.extend(writers.get(needed).map(|writer| remover.wish_around(writer)));
        }
    }
    wishes
}

/// How each write stands to the removals of what it depends on, or used to.
fn wishes_of_writers(program: &Program, removers: &Removers, writers: &Writers) -> Vec<Wish> {
    let mut wishes = Vec::new();
    for (block, writer) in writers {
        let configured = program.dependencies(writer.step);
        let needed: BTreeSet<&ConfigResource> = configured.iter().chain(writer.dependencies.iter().copied()).collect();
        let removed = needed.into_iter().filter(|needed| *needed != block).filter_map(|needed| removers.get(needed));
        wishes.extend(removed.flatten().map(|remover| remover.wish_around(writer)));
    }
    wishes
}

/// By block, and by whether they go after the objects that take their place.
fn removals<'a>(program: &Program, plan: &'a Plan) -> BTreeMap<(ConfigResource, bool), Removal<'a>> {
    let mut removals: BTreeMap<_, Removal> = BTreeMap::new();
    let held = plan.held_objects();
    for (position, change) in plan.changes.iter().enumerate().filter(|(_, change)| !held.contains(&change.address)) {
        let Some(object) = plan.prior_state.objects.get(&change.address) else { continue };
        let late = match change.action {
            Action::DeleteThenCreate | Action::ForgetThenCreate => false,
            Action::CreateThenDelete => true,
            Action::Delete | Action::Forget => object.create_before_destroy || change.address.deposed.is_some(),
            Action::NoOp | Action::Create | Action::Read | Action::Update | Action::Open => continue,
        };
        let removal = removals.entry((change.address.instance.config(), late)).or_default();
        removal.changes.push(position);
        removal.dependencies.extend(object.dependencies.iter());
        removal.providers.extend(program.providers.get(&change.provider).filter(|_| change.action.deletes()));
    }
    removals
}

fn writers<'a>(program: &Program, plan: &'a Plan) -> Writers<'a> {
    let mut writers = Writers::new();
    for change in plan.changes.iter().filter(|change| change.action.writes()) {
        let block = change.address.instance.config();
        let Some(step) = program.find_block(&block) else { continue };
        let writer = writers.entry(block).or_insert(Writer { step, dependencies: BTreeSet::new() });
        let stored = plan.prior_state.objects.get(&change.address);
        writer.dependencies.extend(stored.into_iter().flat_map(|object| object.dependencies.iter()));
    }
    writers
}

/// Adds an edge for each wish, but for those that would close a cycle with stronger ones.
fn grant(graph: &mut DiGraph<Step, ()>, mut wishes: Vec<Wish>) {
    let mut trial = graph.map(|_, _| (), |_, ()| ());
    for &(_, first, then) in &wishes {
        trial.add_edge(first, then, ());
    }
    let mut component = vec![0; trial.node_count()];
    for (number, members) in kosaraju_scc(&trial).into_iter().enumerate() {
        members.into_iter().for_each(|node| component[node.index()] = number);
    }
    wishes.sort();
    let mut space = DfsSpace::default();
    for (_, first, then) in wishes {
        if component[first.index()] != component[then.index()]
            || !has_path_connecting(&*graph, then, first, Some(&mut space))
        {
            graph.add_edge(first, then, ());
        }
    }
}

/// The data sources of `check` blocks are read when everything else is done.
fn check_last(program: &Program, graph: &mut DiGraph<Step, ()>, writers: impl Iterator<Item = Node>) {
    let removals: Vec<Node> = graph.node_indices().filter(|&node| matches!(graph[node], Step::Remove(..))).collect();
    let done = graph.add_node(Step::Barrier);
    let probes =
        program.resources().filter(|(_, resource)| resource.mode() == Mode::Data && resource.block.check.is_some());
    for (from, to) in writers.chain(removals).map(|step| (step, done)).chain(probes.map(|(probe, _)| (done, probe))) {
        graph.add_edge(from, to, ());
    }
}
