//! Two kinds of equality: Rust's `==` compares structure, `equals` is the language's operator.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;

use super::{Kind, Unknown, Value};

/// Types, marks and refinements all count, and an unknown equals an unknown like it.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.marks == other.marks
            && match (&self.kind, &other.kind) {
                (Kind::Null(a), Kind::Null(b)) => a == b,
                (Kind::Unknown(a), Kind::Unknown(b)) => a == b,
                (Kind::Bool(a), Kind::Bool(b)) => a == b,
                (Kind::Number(a), Kind::Number(b)) => a == b,
                (Kind::String(a), Kind::String(b)) => a == b,
                (Kind::List(a), Kind::List(b)) | (Kind::Tuple(a), Kind::Tuple(b)) => {
                    a.is_shared_with(b) || **a == **b && (!a.is_empty() || a.ty() == b.ty())
                }
                (Kind::Set(a), Kind::Set(b)) => a.is_shared_with(b) || a.ty() == b.ty() && same_members(a, b),
                (Kind::Map(a), Kind::Map(b)) | (Kind::Object(a), Kind::Object(b)) => {
                    a.is_shared_with(b) || **a == **b && (!a.is_empty() || a.ty() == b.ty())
                }
                _ => false,
            }
    }
}

impl Eq for Value {}

/// Set order leaves some distinct elements tied, so equal sets may list them differently.
fn same_members(a: &[Value], b: &[Value]) -> bool {
    fn tally(members: &[Value]) -> FxHashMap<&Value, usize> {
        let mut counts = FxHashMap::default();
        members.iter().for_each(|member| *counts.entry(member).or_default() += 1);
        counts
    }
    let alike = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let (a, b) = (&a[alike..], &b[alike..]);
    a.len() == b.len() && a.len() != 1 && tally(a) == tally(b)
}

/// Agrees with `==`, so wholly known, unmarked values of one type can key a hash table for `equals` too.
impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(&self.kind).hash(state);
        match &self.kind {
            Kind::Null(_) | Kind::Unknown(_) => {}
            Kind::Bool(value) => value.hash(state),
            Kind::Number(number) => number.hash(state),
            Kind::String(text) => text.hash(state),
            Kind::List(members) | Kind::Tuple(members) => members.hash(state),
            Kind::Map(members) | Kind::Object(members) => members.hash(state),
            Kind::Set(members) => {
                let each =
                    members.iter().map(|member| std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, member));
                each.fold(0, u64::wrapping_add).hash(state);
            }
        }
    }
}

impl Value {
    /// The language's `==`, which converts nothing. `None` when it is not known yet. Marks are ignored.
    pub fn equals(&self, other: &Value) -> Option<bool> {
        match (&self.kind, &other.kind) {
            (Kind::Unknown(_), Kind::Unknown(_)) => None,
            (Kind::Unknown(unknown), _) => cannot_become(unknown, other).then_some(false),
            (_, Kind::Unknown(unknown)) => cannot_become(unknown, self).then_some(false),
            (Kind::Null(_), _) | (_, Kind::Null(_)) => Some(self.is_null() && other.is_null()),
            _ if self.is_wholly_known() && other.is_wholly_known() => {
                Some(self.unmarked_deep() == other.unmarked_deep())
            }
            _ => self.equals_partly_known(other),
        }
    }

    fn equals_partly_known(&self, other: &Value) -> Option<bool> {
        let (own_type, other_type) = (self.type_ref(), other.type_ref());
        if self.has_unknown_type() || other.has_unknown_type() {
            return (!own_type.conforms_to(other_type) && !other_type.conforms_to(own_type)).then_some(false);
        }
        if own_type != other_type {
            return Some(false);
        }
        let same_keys = self.fields().zip(other.fields()).is_none_or(|(a, b)| a.keys().eq(b.keys()));
        let mut pairs = self.members().zip(other.members()).map(|(a, b)| a.equals(b));
        match self.kind {
            Kind::Set(_) => None,
            _ if !same_keys || self.length_range() != other.length_range() => Some(false),
            Kind::Map(_) | Kind::Object(_) => pairs.any(|equal| equal == Some(false)).then_some(false),
            _ => pairs.find(|equal| *equal != Some(true)).flatten(),
        }
    }

    fn has_unknown_type(&self) -> bool {
        match &self.kind {
            Kind::Unknown(unknown) => unknown.ty().has_dynamic(),
            _ => !self.is_wholly_known() && self.members().any(Self::has_unknown_type),
        }
    }
}

fn cannot_become(unknown: &Unknown, known: &Value) -> bool {
    unknown.refinements().exclude(known) || !known.is_null() && !known.type_ref().conforms_to(unknown.ty())
}
