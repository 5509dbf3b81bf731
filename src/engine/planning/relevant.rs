//! The attributes of other resources that a plan's changes were computed from.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::Direction::Incoming;

use crate::address::{ConfigResource, InstanceAddress};
use crate::config::ModuleId;
use crate::diagnostic::{Path, Str};
use crate::engine::program::Name;
use crate::engine::walk::Walk;
use crate::plan::{Action, Change, OutputChange};

/// Judged by declaration, so it may name more than one instance of a module needed, and never less.
pub(super) fn attributes(
    walk: &Walk,
    changes: &[Change],
    outputs: &BTreeMap<Str, OutputChange>,
) -> Vec<(InstanceAddress, Path)> {
    let program = &walk.program;
    let changed = changes.iter().filter(|change| change.action != Action::NoOp);
    let blocks: BTreeSet<ConfigResource> = changed.map(|change| change.address.instance.config()).collect();
    let outputs = outputs.iter().filter(|(_, output)| output.action != Action::NoOp);
    let outputs = outputs.filter_map(|(name, _)| program.find(ModuleId::ROOT, &Name::Output(name.clone())));
    let start = blocks.iter().filter_map(|block| program.find_block(block)).chain(outputs);
    let contributes = program.reach(start, Incoming, |_| true);

    let contributors = program.graph.node_indices().filter(|node| contributes[node.index()]);
    let reads: BTreeSet<_> = contributors.flat_map(|node| &program.graph[node].reads).collect();
    let mut found = Vec::new();
    for (node, key, path) in reads {
        let Some(resource) = program.resource(*node) else { continue };
        found.extend(walk.frames(program.graph[*node].module).iter().map(|frame| {
            let (module, resource) = (frame.address.clone(), resource.block.address.clone());
            (InstanceAddress { module, resource, key: key.clone() }, path.clone())
        }));
    }
    found.sort();
    found
}
