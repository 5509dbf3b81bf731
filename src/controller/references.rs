//! Which Workspaces to wake when an object that they name changes, so that none of them need be cached.

use std::collections::{BTreeMap, BTreeSet};

use super::context::Key;
use crate::api::FluxKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Secret,
    ConfigMap,
    Lease,
    Workspace,
    /// Any Secret of a state, by the name of its head.
    State,
    Flux(FluxKind),
}

pub type Reference = (Kind, String);
/// With its namespace.
type Target = (Reference, String);

#[derive(Default)]
pub struct References {
    targets: BTreeMap<Key, Vec<Target>>,
    users: BTreeMap<Target, BTreeSet<Key>>,
}

impl References {
    /// Call this before reading the objects, so that no change falls between.
    pub fn set(&mut self, key: &Key, references: BTreeSet<Reference>) {
        self.forget(key);
        self.add(key, references);
    }

    pub fn add(&mut self, key: &Key, more: impl IntoIterator<Item = Reference>) {
        more.into_iter().for_each(|reference| self.add_in(key, &key.namespace, reference));
    }

    pub fn add_in(&mut self, key: &Key, namespace: &str, reference: Reference) {
        let target = (reference, namespace.to_owned());
        if self.users.entry(target.clone()).or_default().insert(key.clone()) {
            self.targets.entry(key.clone()).or_default().push(target);
        }
    }

    pub fn forget(&mut self, key: &Key) {
        for target in self.targets.remove(key).unwrap_or_default() {
            if self.users.get_mut(&target).is_some_and(|users| users.remove(key) && users.is_empty()) {
                self.users.remove(&target);
            }
        }
    }

    pub fn has_any(&self, kind: Kind) -> bool {
        let first = self.users.range(((kind, String::new()), String::new())..).next();
        first.is_some_and(|(((found, _), _), _)| *found == kind)
    }

    pub fn users(&self, namespace: &str, reference: &Reference) -> Vec<Key> {
        self.users.get(&(reference.clone(), namespace.into())).into_iter().flatten().cloned().collect()
    }
}
