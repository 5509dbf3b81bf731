//! The rules of `state mv`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::edit::not_found;
use crate::address::{ConfigResource, InstanceAddress, ObjectAddress, Target};
use crate::diagnostic::{Diagnostic, Result};
use crate::state::{State, Stored};

type Moves = BTreeMap<InstanceAddress, InstanceAddress>;

/// Returns each instance's old and new address.
pub fn apply(stored: &mut Stored, from: &Target, to: &Target) -> Result<Moves> {
    let moves = plan(&stored.state, from, to)?;
    let moved = |address: ObjectAddress| match moves.get(&address.instance) {
        Some(instance) => ObjectAddress { instance: instance.clone(), ..address },
        None => address,
    };
    let objects = std::mem::take(&mut stored.state.objects);
    stored.state.objects = objects.into_iter().map(|(address, object)| (moved(address), object)).collect();
    stored.in_doubt.iter_mut().for_each(|doubt| doubt.address = moved(doubt.address.clone()));
    follow_dependencies(&mut stored.state, &moves);
    Ok(moves)
}

fn plan(state: &State, from: &Target, to: &Target) -> Result<Moves> {
    let refuse = |why: &str| Err(Diagnostic::error(format!("Cannot move {from} to {to}")).detail(why).into());
    let instances = || state.objects.keys().map(|address| &address.instance);
    let (moves, occupied): (Moves, bool) = match (&from.resource, &to.resource) {
        (None, None) => {
            let rehome = |old: &InstanceAddress| {
                let module = to.module.join(old.module.0.strip_prefix(&*from.module.0)?);
                Some((old.clone(), InstanceAddress { module, ..old.clone() }))
            };
            (instances().filter_map(rehome).collect(), instances().any(|each| each.module.0.starts_with(&to.module.0)))
        }
        (Some((old, _)), Some((new, _))) if (old.mode, &old.kind) != (new.mode, &new.kind) => {
            return refuse("The two are resources of different types.");
        }
        (Some((_, old_key)), Some((resource, new_key))) => {
            let whole = old_key.is_none() && new_key.is_none();
            let rename = |old: &InstanceAddress| {
                let key = if whole { &old.key } else { new_key }.clone();
                (old.clone(), InstanceAddress { module: to.module.clone(), resource: resource.clone(), key })
            };
            let sources = instances().filter(|old| from.contains(old) && (whole || old.key == *old_key));
            let taken = |each: &InstanceAddress| {
                (&each.module, &each.resource) == (&to.module, resource) && (whole || each.key == *new_key)
            };
            (sources.map(rename).collect(), instances().any(taken))
        }
        _ => return refuse("A module can move only to a module, and a resource only to a resource."),
    };
    if moves.is_empty() {
        return Err(not_found(state, from).into());
    }
    if occupied { refuse("The state already has objects there.") } else { Ok(moves) }
}

/// Stored dependencies order destroys, so they must name the new addresses.
fn follow_dependencies(state: &mut State, moves: &Moves) {
    let renamed: BTreeMap<_, _> = moves.iter().map(|(old, new)| (old.config(), new.config())).collect();
    let remaining: BTreeSet<_> = state.objects.keys().map(|address| address.instance.config()).collect();
    for object in state.objects.values_mut().filter(|each| each.dependencies.iter().any(|d| renamed.contains_key(d))) {
        let kept = object.dependencies.iter().filter(|old| !renamed.contains_key(old) || remaining.contains(old));
        let added = object.dependencies.iter().filter_map(|old| renamed.get(old));
        let all: BTreeSet<ConfigResource> = kept.chain(added).cloned().collect();
        Arc::make_mut(object).dependencies = all.into_iter().collect();
    }
}
