//! The results of every declaration's conditions, for the plan and for the state.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use serde_json::json;
use serde_json::value::RawValue;

use super::program::{Kind, Node, Program};
use crate::plan::{CheckKind, CheckResult, CheckStatus, CheckedObject};

/// `walked` tells a declaration that has no instances, which passes, from one that was never reached.
pub fn gather(program: &Program, found: Vec<(Node, CheckedObject)>, walked: impl Fn(Node) -> bool) -> Vec<CheckResult> {
    let mut by_node: BTreeMap<Node, BTreeMap<_, CheckedObject>> = BTreeMap::new();
    for (node, object) in found {
        match by_node.entry(node).or_default().entry((object.module.clone(), object.key.clone())) {
            Entry::Vacant(place) => drop(place.insert(object)),
            Entry::Occupied(earlier) => {
                let earlier = earlier.into_mut();
                earlier.status = earlier.status.max(object.status);
                earlier.problems.extend(object.problems);
            }
        }
    }
    let mut results: Vec<CheckResult> = (program.graph.node_indices())
        .filter_map(|node| {
            let kind = checked_kind(&program.graph[node].kind)?;
            let objects: Vec<CheckedObject> = by_node.remove(&node).unwrap_or_default().into_values().collect();
            let none = if walked(node) { CheckStatus::Pass } else { CheckStatus::Unknown };
            let status = objects.iter().map(|object| object.status).max().unwrap_or(none);
            Some(CheckResult {
                module: program.config.node(program.graph[node].module).path.clone(),
                kind,
                status,
                objects,
            })
        })
        .collect();
    results.sort_by_cached_key(CheckResult::address);
    results
}

/// The `check_results` of a state file.
pub fn to_state(results: &[CheckResult]) -> Option<Arc<RawValue>> {
    let entry = |result: &CheckResult| {
        let objects = result.objects.iter().map(|object| {
            let mut entry =
                json!({"object_addr": result.kind.address(&object.module, &object.key), "status": object.status});
            if !object.problems.is_empty() {
                entry["failure_messages"] = json!(object.problems);
            }
            entry
        });
        json!({
            "object_kind": if matches!(result.kind, CheckKind::Output(_)) { "output" } else { result.kind.name() },
            "config_addr": result.address(),
            "status": result.status,
            "objects": objects.collect::<Vec<_>>(),
        })
    };
    let entries: Vec<_> = results.iter().map(entry).collect();
    serde_json::value::to_raw_value(&entries).ok().filter(|_| !entries.is_empty()).map(Arc::from)
}

fn checked_kind(kind: &Kind) -> Option<CheckKind> {
    match kind {
        Kind::Validation(variable) => Some(CheckKind::Variable(variable.name.clone())),
        Kind::Output(output) if !output.preconditions.is_empty() => Some(CheckKind::Output(output.name.clone())),
        Kind::Resource(resource) if resource.has_conditions() => {
            Some(CheckKind::Resource(resource.block.address.clone()))
        }
        Kind::Check(check) => Some(CheckKind::Check(check.name.clone())),
        _ => None,
    }
}
