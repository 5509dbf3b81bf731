//! `moved` blocks, and the moves implied by adding or removing `count`.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::{InstanceAddress, Key, Mode, ModuleInstance, ModuleStep, ObjectAddress, Target};
use crate::config::{ModuleId, Moved, Repetition};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Str};
use crate::engine::program::{Name, Program};
use crate::engine::selection::is_asked_for;
use crate::engine::walk::{Frame, Walk};
use crate::plan::Options;
use crate::state::State;

pub(super) type MovedFrom = FxHashMap<InstanceAddress, InstanceAddress>;

#[derive(Default)]
pub(super) struct Moves {
    statements: Vec<Statement>,
    /// Positions in `statements`, by the last name of either end.
    by_name: FxHashMap<Str, Vec<usize>>,
    /// The same by the last name and the innermost key of the source. Thousands may differ only in their keys.
    by_source: FxHashMap<(Str, Key), Vec<usize>>,
    implied: bool,
}

struct Statement {
    module: ModuleId,
    /// The names of the calls that lead to `module`. The move happens in each of its instances.
    within: Vec<Str>,
    block: Moved,
}

impl Moves {
    pub fn new(program: &Program) -> Result<Self> {
        let mut moves = Self { implied: true, ..Self::default() };
        for (id, node) in program.config.modules.iter().enumerate() {
            check_statements(&node.module.moved)?;
            for block in &node.module.moved {
                for name in FxHashSet::from_iter([last_name(&block.from), last_name(&block.to)].into_iter().flatten()) {
                    moves.by_name.entry(name.clone()).or_default().push(moves.statements.len());
                }
                if let Some(name) = last_name(&block.from) {
                    let source = (name.clone(), innermost_key(&block.from));
                    moves.by_source.entry(source).or_default().push(moves.statements.len());
                }
                moves.statements.push(Statement {
                    module: ModuleId(id),
                    within: node.path.0.to_vec(),
                    block: block.clone(),
                });
            }
        }
        Ok(moves)
    }

    /// The state with every object at its new address.
    pub fn apply(&self, program: &Program, state: &State) -> Result<(State, MovedFrom)> {
        let occupied = |address: &InstanceAddress| state.objects.contains_key(&address.current());
        let (mut objects, mut moved_from) = (BTreeMap::new(), MovedFrom::default());
        for (ObjectAddress { instance, deposed }, object) in &state.objects {
            let implied = self.implied_move(program, instance).filter(|to| !occupied(to));
            let to = self.follow(implied.unwrap_or_else(|| instance.clone()));
            let address = ObjectAddress { instance: to.clone(), deposed: deposed.clone() };
            let displaced = objects.insert(address, object.clone()).is_some();
            if displaced && instance.resource.mode == Mode::Managed {
                return Err(occupied_error(moved_from.get(&to).unwrap_or(instance), &to).into());
            }
            if to != *instance {
                moved_from.insert(to, instance.clone());
            }
        }
        moved_from.retain(|to, _| to.resource.mode == Mode::Managed);
        Ok((State { objects, ..state.clone() }, moved_from))
    }

    /// Follows a chain of moves to its end. Where several apply, the most specific goes first.
    fn follow(&self, mut address: InstanceAddress) -> InstanceAddress {
        let mut used = Vec::new();
        loop {
            let unused = self.candidates(&address).filter(|position| !used.contains(position));
            let moves = unused.filter_map(|position| Some((position, self.statements[position].apply(&address)?)));
            let first = moves.max_by_key(|&(position, _)| (self.statements[position].specificity(), position));
            let Some((position, to)) = first else { return address };
            used.push(position);
            address = to;
        }
    }

    /// The positions of the statements that may move `address`.
    fn candidates(&self, address: &InstanceAddress) -> impl Iterator<Item = usize> {
        let keys = address.module.0.iter().map(|step| &step.key).chain([&address.key]);
        let keys = keys.filter(|key| !key.is_none()).cloned().chain([Key::None]);
        let sources = keys.flat_map(|key| names(address).map(move |name| (name.clone(), key.clone())));
        sources.filter_map(|source| self.by_source.get(&source)).flatten().copied()
    }

    fn mentioning(&self, address: &InstanceAddress) -> impl Iterator<Item = &Statement> {
        names(address).filter_map(|name| self.by_name.get(name)).flatten().map(|&position| &self.statements[position])
    }

    /// No key becomes `[0]` when `count` is added, and the reverse, unless a `moved` block names the same thing.
    fn implied_move(&self, program: &Program, address: &InstanceAddress) -> Option<InstanceAddress> {
        let rekey = |repetition: &Repetition, key: &Key, depth: usize, is_resource: bool| {
            let new = match (repetition, key) {
                (Repetition::Count(_), Key::None) => Key::Index(0),
                (Repetition::Single | Repetition::Enabled(_), Key::Index(0)) => Key::None,
                _ => return None,
            };
            let named = self.mentioning(address).any(|statement| statement.names(address, depth, is_resource));
            (self.implied && !named).then_some(new)
        };
        let (mut module, mut steps, mut changed) = (ModuleId::ROOT, Vec::new(), false);
        for (depth, ModuleStep { name, key }) in address.module.0.iter().enumerate() {
            let node = program.config.node(module);
            module = *node.children.get(name)?;
            let new = rekey(&node.module.calls.get(name)?.repetition, key, depth + 1, false);
            changed |= new.is_some();
            steps.push(ModuleStep { name: name.clone(), key: new.unwrap_or_else(|| key.clone()) });
        }
        let block = program.config.node(module).module.resources.get(&address.resource);
        let key = block.and_then(|block| rekey(&block.repetition, &address.key, steps.len(), true));
        (changed || key.is_some()).then(|| InstanceAddress {
            module: steps.into_iter().collect(),
            resource: address.resource.clone(),
            key: key.unwrap_or_else(|| address.key.clone()),
        })
    }

    /// A move from something that is still declared would take its object away and create another.
    pub fn check_sources_are_gone(&self, walk: &Walk) -> Result<()> {
        let declared = |statement: &&Statement| {
            walk.frames(statement.module).iter().any(|frame| is_declared(walk, frame, &statement.block))
        };
        let problems = self.statements.iter().filter(declared).map(|Statement { block, .. }| {
            Diagnostic::error("Moved object still exists")
                .detail(format!("This block says that {} has moved, but it is still declared.", block.from))
                .hint(format!("Declare it as {} instead.", block.to))
                .at(&block.span)
        });
        problems.collect::<Diagnostics>().or(())
    }
}

impl Statement {
    fn specificity(&self) -> (usize, bool, bool) {
        (self.within.len() + self.block.from.module.0.len(), self.block.from.resource.is_some(), !is_whole(&self.block))
    }

    /// The steps of `address` below this statement's module, if it lies there.
    fn relative<'a>(&self, address: &'a InstanceAddress) -> Option<(&'a [ModuleStep], &'a [ModuleStep])> {
        let (outer, inner) = address.module.0.split_at_checked(self.within.len())?;
        outer.iter().map(|step| &step.name).eq(&self.within).then_some((outer, inner))
    }

    fn apply(&self, address: &InstanceAddress) -> Option<InstanceAddress> {
        let (Moved { from, to, .. }, whole) = (&self.block, is_whole(&self.block));
        let (outer, inner) = self.relative(address)?;
        let (matched, rest) = inner.split_at_checked(from.module.0.len())?;
        let mut target = to.module.0.to_vec();
        let (resource, key) = match (&from.resource, &to.resource) {
            (Some((old, old_key)), Some((new, new_key))) => {
                (*matched == *from.module.0 && rest.is_empty() && *old == address.resource).then_some(())?;
                (new, if whole { &address.key } else { (*old_key == address.key).then_some(new_key)? })
            }
            _ => {
                let ((last, leading), (old, old_leading)) = (matched.split_last()?, from.module.0.split_last()?);
                (leading == old_leading && last.name == old.name && (whole || last.key == old.key)).then_some(())?;
                if whole {
                    target.last_mut()?.key = last.key.clone();
                }
                (&address.resource, &address.key)
            }
        };
        let module: ModuleInstance = outer.iter().chain(&target).chain(rest).cloned().collect();
        Some(InstanceAddress { module, resource: resource.clone(), key: key.clone() })
    }

    /// Whether either end is the resource of `address`, or else the module call `depth` steps down it.
    fn names(&self, address: &InstanceAddress, depth: usize, is_resource: bool) -> bool {
        let Some((_, inner)) = self.relative(address) else { return false };
        [&self.block.from, &self.block.to].into_iter().any(|end| {
            // The key of the call itself is what an implied move would change. Those above it pick one instance.
            let keyed = end.module.0.len().saturating_sub(usize::from(!is_resource));
            self.within.len() + end.module.0.len() == depth
                && end.module.0.iter().zip(inner).all(|(named, step)| named.name == step.name)
                && inner.starts_with(&end.module.0[..keyed])
                && end.resource.as_ref().map(|(resource, _)| resource) == is_resource.then_some(&address.resource)
        })
    }
}

fn names(address: &InstanceAddress) -> impl Iterator<Item = &Str> {
    address.module.0.iter().map(|step| &step.name).chain([&address.resource.name])
}

fn innermost_key(target: &Target) -> Key {
    let keys = target.module.0.iter().map(|step| &step.key).chain(target.resource.iter().map(|(_, key)| key));
    keys.rev().find(|key| !key.is_none()).cloned().unwrap_or_default()
}

fn last_name(target: &Target) -> Option<&Str> {
    target.resource.as_ref().map(|(resource, _)| &resource.name).or(target.module.0.last().map(|step| &step.name))
}

fn last_key(target: &Target) -> Option<&Key> {
    target.resource.as_ref().map(|(_, key)| key).or(target.module.0.last().map(|step| &step.key))
}

/// With no key at either end, every instance moves and keeps its key.
fn is_whole(block: &Moved) -> bool {
    [&block.from, &block.to].into_iter().all(|end| last_key(end).is_none_or(Key::is_none))
}

fn is_declared(walk: &Walk, start: &Frame, block: &Moved) -> bool {
    let (program, from, whole) = (&walk.program, &block.from, is_whole(block));
    let mut frame = start;
    for (depth, step) in from.module.0.iter().enumerate() {
        let Some(&child) = program.config.node(frame.module).children.get(&step.name) else { return false };
        if whole && from.resource.is_none() && depth + 1 == from.module.0.len() {
            return true;
        }
        let instances = walk.children(frame, child);
        let Ok(position) = instances.binary_search_by(|next| next.each.key.cmp(&step.key)) else { return false };
        frame = &instances[position];
    }
    let Some((resource, key)) = &from.resource else { return true };
    let Some(node) = program.find(frame.module, &Name::Resource(resource.clone())) else { return false };
    let instances = frame.get(program.graph[node].slot);
    whole
        || match (program.resource(node).map(|resource| &resource.block.repetition), key) {
            (Some(Repetition::Single | Repetition::Enabled(_)), Key::None) => !instances.is_null(),
            (Some(Repetition::Count(_)), Key::Index(index)) => {
                instances.elements().is_some_and(|all| *index < all.len())
            }
            (Some(Repetition::ForEach(_)), Key::Name(name)) => instances.get(name).is_some(),
            _ => false,
        }
}

/// Refuses the moves of one module that leave it open where an object goes.
fn check_statements(blocks: &[Moved]) -> Result<()> {
    let mut forward: FxHashMap<(&Target, bool), &Moved> = FxHashMap::default();
    let mut backward = forward.clone();
    let invalid = |summary: &str, detail: String, block: &Moved| {
        Err(Diagnostic::error(summary).detail(detail).at(&block.span).into())
    };
    for block in blocks {
        let (Moved { from, to, .. }, whole) = (block, is_whole(block));
        if let Some(other) = forward.insert((from, whole), block).filter(|other| other.to != *to) {
            return invalid("Ambiguous moves", format!("{from} moves both to {to} and to {}.", other.to), block);
        }
        if let Some(other) = backward.insert((to, whole), block).filter(|other| other.from != *from) {
            return invalid("Ambiguous moves", format!("Both {from} and {} move to {to}.", other.from), block);
        }
    }
    // No end is shared, so the moves form chains and rings. What no chain reaches is in a ring.
    for block in blocks.iter().filter(|block| !backward.contains_key(&(&block.from, is_whole(block)))) {
        let mut at = &block.from;
        while let Some(next) = forward.remove(&(at, is_whole(block))) {
            at = &next.to;
        }
    }
    match blocks.iter().find(|block| forward.contains_key(&(&block.from, is_whole(block)))) {
        Some(block) => invalid("Moves form a cycle", format!("Following them leads back to {}.", block.from), block),
        None => Ok(()),
    }
}

/// A partial plan would store a move that it has not planned.
pub(super) fn check_covered(moved_from: &MovedFrom, options: &Options) -> Result<()> {
    let left_out =
        moved_from.iter().flat_map(|(to, from)| [from, to]).filter(|address| !is_asked_for(options, address));
    let mut left_out: Vec<String> = left_out.map(ToString::to_string).collect();
    if left_out.is_empty() {
        return Ok(());
    }
    left_out.sort();
    Err(Diagnostic::error("Moved resource instances are left out of this plan")
        .detail(format!("Both ends of a move must be covered. These are not: {}.", left_out.join(", ")))
        .hint("Cover them too, or plan the whole configuration.")
        .into())
}

fn occupied_error(from: &InstanceAddress, to: &InstanceAddress) -> Diagnostic {
    Diagnostic::error(format!("Cannot move an object to {to}"))
        .detail(format!("The state already has an object there, so one of it and {from} would be destroyed."))
        .hint("Remove the moved block, or take one of the two out with `loam state rm` or `loam state mv`.")
}
