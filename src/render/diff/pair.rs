//! A value before and after a change, and the matching of their members.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;
use similar::{Algorithm, DiffTag};

use crate::diagnostic::{Path, PathStep, Str};
use crate::value::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Edit {
    Keep,
    Add,
    Remove,
    Change,
}

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub before: Option<&'a Value>,
    pub after: Option<&'a Value>,
    pub forced: Forced<'a>,
}

impl<'a> Pair<'a> {
    pub fn new(before: Option<&'a Value>, after: Option<&'a Value>) -> Self {
        Self { before, after, forced: Forced::default() }
    }

    pub fn same(value: &'a Value) -> Self {
        Self::new(Some(value), Some(value))
    }

    pub fn edit(self) -> Edit {
        match (self.before, self.after) {
            (None, Some(_)) => Edit::Add,
            (Some(_), None) => Edit::Remove,
            (before, after) if before == after => Edit::Keep,
            _ => Edit::Change,
        }
    }

    pub fn sides(self) -> impl Iterator<Item = &'a Value> {
        self.before.into_iter().chain(self.after)
    }

    /// Takes a side as absent where `absent` says so.
    pub fn without(self, absent: impl Fn(&Value) -> bool) -> Self {
        Self { before: self.before.filter(|v| !absent(v)), after: self.after.filter(|v| !absent(v)), ..self }
    }

    pub fn field(self, name: &Str) -> Self {
        Self {
            before: self.before.and_then(|value| value.get(name)),
            after: self.after.and_then(|value| value.get(name)),
            forced: self.forced.inside(&PathStep::Attribute(name.clone())),
        }
    }

    pub fn field_names(self) -> BTreeSet<&'a Str> {
        self.sides().filter_map(Value::fields).flat_map(|fields| fields.keys()).collect()
    }

    /// The elements of both sides in one sequence. In a list, an object that gave way to another is one that changed.
    pub fn elements(self, ordered: bool) -> Vec<Self> {
        let [old, new] = [self.before, self.after].map(|side| side.and_then(Value::elements).unwrap_or_default());
        // A diff makes many comparisons, and a hash in front settles most of them at once.
        let keyed = |value| (FxBuildHasher.hash_one(value), value);
        let [old_keys, new_keys] = [old, new].map(|side| side.iter().map(keyed).collect::<Vec<_>>());
        let is_object = |value: Option<&Value>| value.is_some_and(|value| value.fields().is_some());
        let steps =
            align(&old_keys, &new_keys, |from, to| ordered && is_object(old.get(from)) && is_object(new.get(to)));
        let pair = |(from, to): (Option<usize>, Option<usize>)| Self {
            before: from.and_then(|index| old.get(index)),
            after: to.and_then(|index| new.get(index)),
            forced: match to.or(from) {
                Some(index) if ordered => self.forced.inside(&PathStep::Index(index)),
                _ => Forced::default(),
            },
        };
        steps.into_iter().map(pair).collect()
    }
}

/// The positions in `old` and `new` of each line of a diff. Unequal items share a line where `related` allows it.
pub fn align<T: Eq + Hash>(
    old: &[T],
    new: &[T],
    related: impl Fn(usize, usize) -> bool,
) -> Vec<(Option<usize>, Option<usize>)> {
    let mut steps = Vec::new();
    for operation in similar::capture_diff_slices(Algorithm::Myers, old, new) {
        let (tag, from, to) = operation.as_tag_tuple();
        let shared = from.clone().zip(to.clone()).take_while(|&(a, b)| tag == DiffTag::Equal || related(a, b));
        let count = shared.map(|(a, b)| steps.push((Some(a), Some(b)))).count();
        steps.extend(from.skip(count).map(|index| (Some(index), None)));
        steps.extend(to.skip(count).map(|index| (None, Some(index))));
    }
    steps
}

/// The paths that force a replacement, at or under one position.
#[derive(Clone, Copy, Default)]
pub struct Forced<'a> {
    paths: &'a [Path],
    depth: usize,
}

impl<'a> Forced<'a> {
    /// Puts `paths` in the form and order that searching them needs.
    pub fn new(paths: &'a mut [Path]) -> Self {
        for step in paths.iter_mut().flat_map(|path| &mut path.0) {
            if let PathStep::Key(name) = step {
                *step = PathStep::Attribute(name.clone());
            }
        }
        paths.sort();
        Self { paths, depth: 0 }
    }

    pub fn here(self) -> bool {
        self.paths.first().is_some_and(|path| path.0.len() == self.depth)
    }

    pub fn anywhere(self) -> bool {
        !self.paths.is_empty()
    }

    fn inside(self, step: &PathStep) -> Self {
        let start = self.paths.partition_point(|path| path.0.get(self.depth) < Some(step));
        let end = self.paths.partition_point(|path| path.0.get(self.depth) <= Some(step));
        Self { paths: &self.paths[start..end], depth: self.depth + 1 }
    }
}
