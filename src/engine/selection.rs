//! `-target` and `-exclude`: the part of the graph that a run covers.

use std::collections::BTreeSet;

use petgraph::Direction::{Incoming, Outgoing};

use super::program::{Kind, Node, Program};
use crate::address::{ConfigResource, InstanceAddress, Mode, Target};
use crate::config::ModuleId;
use crate::plan::Options;
use crate::state::State;

pub struct Selection {
    walked: Vec<bool>,
    targets: Vec<Target>,
    excludes: Vec<Target>,
}

impl Selection {
    /// A target brings what it depends on. An exclusion takes away what depends on it.
    ///
    /// `also` are walked in any case, with what they depend on.
    pub fn new(program: &Program, options: &Options, also: impl IntoIterator<Item = Node>) -> Self {
        let Options { targets, excludes, .. } = options.clone();
        let all = || program.graph.node_indices();
        if !options.is_partial() {
            return Self { walked: all().map(|_| true).collect(), targets, excludes };
        }
        let named =
            |list: &[Target], node| program.resource(node).is_some_and(|r| list.iter().any(|t| t.touches(&r.address)));
        let mut wanted: Vec<Node> = also.into_iter().collect();
        if targets.is_empty() {
            let below = all().filter(|&node| named(&excludes, node)).flat_map(|node| program.graph.neighbors(node));
            let keyless: Vec<Target> = excludes.iter().filter(|target| !target.has_keys()).cloned().collect();
            let dropped = program.reach(
                below.chain(all().filter(|&node| excluded_whole(program, &keyless, node))),
                Outgoing,
                |_| true,
            );
            wanted.extend(all().filter(|&node| !dropped[node.index()] && is_work(program, node)));
        } else {
            wanted.extend(all().filter(|&node| named(&targets, node) || in_targeted_module(program, &targets, node)));
        }
        let needed = program.reach(wanted.iter().copied(), Incoming, |_| true);
        // An output is brought up to date when all the resources that it depends on are.
        wanted.extend(all().filter(|&node| is_root_output(program, node)).filter(|&node| {
            let upstream = program.upstream_resources(node);
            !upstream.is_empty() && upstream.iter().all(|resource| needed[resource.index()])
        }));
        Self { walked: program.reach(wanted, Incoming, |_| true), targets, excludes }
    }

    /// Just `nodes` and what they depend on, with all their instances.
    pub fn upstream_of(program: &Program, nodes: impl IntoIterator<Item = Node>) -> Self {
        Self { walked: program.reach(nodes, Incoming, |_| true), targets: Vec::new(), excludes: Vec::new() }
    }

    /// True of any step that is not a declaration.
    pub fn walks(&self, node: Node) -> bool {
        self.walked.get(node.index()).is_none_or(|walked| *walked)
    }

    /// Whether an instance of a walked block is covered. A block that is only depended on is covered whole.
    pub fn covers(&self, block: &ConfigResource, address: &InstanceAddress) -> bool {
        let mut naming = self.targets.iter().filter(|target| target.touches(block)).peekable();
        (naming.peek().is_none() || naming.any(|target| target.contains(address)))
            && !any_contains(&self.excludes, address)
    }
}

/// Whether the options ask for `address` by name, or by not excluding it.
pub fn is_asked_for(options: &Options, address: &InstanceAddress) -> bool {
    (options.targets.is_empty() || any_contains(&options.targets, address)) && !any_contains(&options.excludes, address)
}

/// What a destroy takes: the targets and what depends on them, or all but the exclusions and what they depend on.
pub fn doomed(program: &Program, options: &Options, state: &State) -> BTreeSet<InstanceAddress> {
    let objects = || state.objects.iter().map(|(address, object)| (&address.instance, object));
    if !options.is_partial() {
        return objects().map(|(address, _)| address.clone()).collect();
    }
    let needs = |address: &InstanceAddress, stored: &[ConfigResource]| -> Vec<ConfigResource> {
        let configured = program.find_block(&address.config()).map(|node| program.dependencies(node));
        stored.iter().chain(configured.iter().flat_map(|all| all.iter())).cloned().collect()
    };
    let asked = |address| is_asked_for(options, address);
    let managed = objects().filter(|(address, _)| address.resource.mode == Mode::Managed);
    let kept: BTreeSet<ConfigResource> = match options.targets[..] {
        [] => managed
            .filter(|(address, _)| !asked(address))
            .flat_map(|(a, object)| needs(a, &object.dependencies))
            .collect(),
        _ => BTreeSet::new(),
    };
    let taken: BTreeSet<ConfigResource> = match options.targets[..] {
        [] => BTreeSet::new(),
        _ => objects().filter(|(address, _)| asked(address)).map(|(address, _)| address.config()).collect(),
    };
    objects()
        .filter(|(address, object)| {
            (asked(address) && !kept.contains(&address.config()))
                || needs(address, &object.dependencies).iter().any(|needed| taken.contains(needed))
        })
        .map(|(address, _)| address.clone())
        .collect()
}

/// Whether an address with no keys covers every instance of the block `node`.
fn excluded_whole(program: &Program, keyless: &[Target], node: Node) -> bool {
    let repeats = |module| program.config.call(module).is_some_and(|call| call.repetition.expr().is_some());
    program.resource(node).is_some_and(|resource| {
        keyless.iter().filter(|target| target.touches(&resource.address)).any(|target| {
            // Any step but the last names one instance.
            let closed = target.module.0.len() - usize::from(target.resource.is_none());
            let modules = program.config.ancestors(program.graph[node].module);
            !modules.filter(|&module| program.config.node(module).path.0.len() <= closed).any(repeats)
        })
    })
}

fn any_contains(targets: &[Target], address: &InstanceAddress) -> bool {
    targets.iter().any(|target| target.contains(address))
}

/// Whether `node` is worth walking for its own sake, and not only for what depends on it.
fn is_work(program: &Program, node: Node) -> bool {
    matches!(program.graph[node].kind, Kind::Resource(_) | Kind::Check(_) | Kind::Import(_))
}

fn is_root_output(program: &Program, node: Node) -> bool {
    program.graph[node].module == ModuleId::ROOT && matches!(program.graph[node].kind, Kind::Output(_))
}

/// Whether `node` is a check in a module that is targeted as a whole.
fn in_targeted_module(program: &Program, targets: &[Target], node: Node) -> bool {
    let path = &program.config.node(program.graph[node].module).path;
    matches!(program.graph[node].kind, Kind::Check(_))
        && targets.iter().any(|target| target.resource.is_none() && path.0.starts_with(&target.module.path().0))
}
