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
use crate::plan::{Action, Plan};

pub(super) enum Step {
    Declaration,
    /// Deletes or forgets objects of one block. The numbers are positions in the plan's changes.
    Remove(Vec<usize>),
    /// Joins many steps to many with few edges.
    Barrier,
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
    /// The order in which the objects were really made.
    DeleteAsStored,
    DeleteAsConfigured,
    DeleteAndWrite,
}

type Wish = (Strength, Node, Node);

pub(super) fn steps(program: &Program, plan: &Plan) -> Result<DiGraph<Step, ()>> {
    let mut graph = program.graph.map(|_, _| Step::Declaration, |_, ()| ());
    let writers = writers(program, plan);
    let mut removers: BTreeMap<ConfigResource, Vec<(Node, bool)>> = BTreeMap::new();
    let mut placed = Vec::new();
    for ((block, late), Removal { changes, dependencies, providers }) in removals(program, plan) {
        let step = graph.add_node(Step::Remove(changes));
        let own = writers.get(&block).map(|(writer, _)| in_order(step, late, *writer));
        for (from, to) in providers.into_iter().map(|provider| (provider, step)).chain(own) {
            graph.add_edge(from, to, ());
        }
        removers.entry(block.clone()).or_default().push((step, late));
        placed.push((block, step, late, dependencies));
    }

    let mut wishes: Vec<Wish> = Vec::new();
    let around_write = |removal, late, writer| {
        let (first, then) = in_order(removal, late, writer);
        (Strength::DeleteAndWrite, first, then)
    };
    for (block, step, late, dependencies) in &placed {
        let configured = program.find_block(block).map(|node| program.dependencies(node)).unwrap_or_default();
        for &needed in dependencies.iter().filter(|needed| **needed != block) {
            let strength =
                configured.binary_search(needed).map_or(Strength::DeleteAsStored, |_| Strength::DeleteAsConfigured);
            wishes.extend(removers.get(needed).into_iter().flatten().map(|&(later, _)| (strength, *step, later)));
            wishes.extend(writers.get(needed).map(|(writer, _)| around_write(*step, *late, *writer)));
        }
    }
    for (block, (writer, stored)) in writers.iter().filter(|_| !removers.is_empty()) {
        let configured = program.dependencies(*writer);
        let needed: BTreeSet<&ConfigResource> = configured.iter().chain(stored.iter().copied()).collect();
        let removed = needed.into_iter().filter(|needed| *needed != block).filter_map(|needed| removers.get(needed));
        wishes.extend(removed.flatten().map(|&(step, late)| around_write(step, late, *writer)));
    }
    grant(&mut graph, wishes);
    check_last(program, &mut graph, writers.values().map(|(writer, _)| *writer));
    if is_cyclic_directed(&graph) {
        return Err(Diagnostic::error("The planned changes have no order that works")
            .hint("Apply part of them first, with -target.")
            .into());
    }
    Ok(graph)
}

/// A `late` removal comes after the write, and any other before it.
fn in_order(removal: Node, late: bool, writer: Node) -> (Node, Node) {
    if late { (writer, removal) } else { (removal, writer) }
}

/// By block, and by whether they go after the objects that take their place.
fn removals<'a>(program: &Program, plan: &'a Plan) -> BTreeMap<(ConfigResource, bool), Removal<'a>> {
    let mut removals: BTreeMap<_, Removal> = BTreeMap::new();
    for (position, change) in plan.changes.iter().enumerate() {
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

/// The blocks that create or update something, each with what its existing objects depended on.
fn writers<'a>(program: &Program, plan: &'a Plan) -> BTreeMap<ConfigResource, (Node, BTreeSet<&'a ConfigResource>)> {
    let mut writers: BTreeMap<_, (Node, BTreeSet<_>)> = BTreeMap::new();
    for change in plan.changes.iter().filter(|change| change.action.creates() || change.action == Action::Update) {
        let block = change.address.instance.config();
        let Some(node) = program.find_block(&block) else { continue };
        let stored =
            plan.prior_state.objects.get(&change.address).into_iter().flat_map(|object| object.dependencies.iter());
        writers.entry(block).or_insert((node, BTreeSet::new())).1.extend(stored);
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
    let removals: Vec<Node> = graph.node_indices().filter(|&node| matches!(graph[node], Step::Remove(_))).collect();
    let done = graph.add_node(Step::Barrier);
    let probes =
        program.resources().filter(|(_, resource)| resource.mode() == Mode::Data && resource.block.check.is_some());
    for (from, to) in writers.chain(removals).map(|step| (step, done)).chain(probes.map(|(probe, _)| (done, probe))) {
        graph.add_edge(from, to, ());
    }
}
