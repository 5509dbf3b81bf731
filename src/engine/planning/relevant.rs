//! The attributes of other resources that a plan's changes were computed from.

use std::collections::{BTreeMap, BTreeSet};

use super::Planner;
use crate::address::{ConfigResource, InstanceAddress};
use crate::config::ModuleId;
use crate::diagnostic::{Path, PathStep, Str};
use crate::engine::program::{Kind, Name, Node};
use crate::plan::{Action, Change, OutputChange};

impl Planner {
    /// Judged by declaration, so it may name more instances of a module than were needed, and never fewer.
    pub(super) fn relevant_attributes(
        &self,
        changes: &[Change],
        outputs: &BTreeMap<Str, OutputChange>,
    ) -> Vec<(InstanceAddress, Path)> {
        let program = &self.walk.program;
        let changed = changes.iter().filter(|change| change.action != Action::NoOp);
        let changed = changed.map(|change| &change.address.instance).chain(&self.coverage.doomed);
        let blocks: BTreeSet<ConfigResource> = changed.map(InstanceAddress::config).collect();
        // A child module's outputs are not stored, so each counts as changed.
        let is_changed_output = |node: &Node| match &program.graph[*node].kind {
            Kind::Output(_) if program.graph[*node].module != ModuleId::ROOT => self.coverage.selection.walks(*node),
            Kind::Output(output) => outputs.get(&output.name).is_some_and(|output| output.action != Action::NoOp),
            _ => false,
        };
        let mut pending: Vec<Node> = blocks.iter().filter_map(|block| program.find_block(block)).collect();
        pending.extend(program.graph.node_indices().filter(is_changed_output));

        let (mut seen, mut reads) = (BTreeSet::new(), BTreeSet::new());
        while let Some(node) = pending.pop() {
            let declaration = &program.graph[node];
            if !seen.insert(node) {
                continue;
            }
            if let Kind::Close = declaration.kind {
                let names = program.config.node(declaration.module).module.outputs.keys();
                pending.extend(names.filter_map(|name| program.find(declaration.module, &Name::Output(name.clone()))));
            }
            reads.extend(&declaration.reads.attributes);
            let configured = declaration.reads.attributes.iter().filter(|(node, _, path)| {
                let name = path.0.first().and_then(PathStep::name);
                name.is_none_or(|name| program.resource(*node).is_some_and(|resource| resource.body.sets(name)))
            });
            pending.extend(configured.map(|(node, ..)| node).chain(&declaration.reads.values));
        }
        let mut found = Vec::new();
        for (node, key, path) in reads {
            let Some(resource) = program.resource(*node) else { continue };
            found.extend(self.walk.frames(program.graph[*node].module).iter().map(|frame| {
                let (module, resource) = (frame.address.clone(), resource.block.address.clone());
                (InstanceAddress { module, resource, key: key.clone() }, path.clone())
            }));
        }
        found.sort();
        found
    }
}
