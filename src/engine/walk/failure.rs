//! How far a failure reaches: to what depends on the instance that failed, and no further.

use std::collections::BTreeSet;

use crate::address::{InstanceAddress, Key, ModuleInstance};

/// Where a step did not finish.
#[derive(Clone, Default, PartialEq)]
pub enum Failure {
    #[default]
    None,
    In(Skipped),
    Everywhere,
}

/// The part of one block that failed, or that is left out because something it needs did.
#[derive(Clone, Default, PartialEq)]
pub struct Skipped {
    modules: BTreeSet<ModuleInstance>,
    instances: BTreeSet<InstanceAddress>,
}

impl Failure {
    pub fn of(instance: InstanceAddress) -> Self {
        Self::In(Skipped { instances: [instance].into(), ..Skipped::default() })
    }

    pub fn add(&mut self, other: Self) {
        match (&mut *self, other) {
            (_, Self::None) | (Self::Everywhere, _) => {}
            (Self::In(skipped), Self::In(more)) => {
                skipped.modules.extend(more.modules);
                skipped.instances.extend(more.instances);
            }
            (_, other) => *self = other,
        }
    }

    pub fn covers(&self, address: &InstanceAddress) -> bool {
        match self {
            Self::None => false,
            Self::In(skipped) => skipped.covers(address),
            Self::Everywhere => true,
        }
    }
}

impl From<Skipped> for Failure {
    fn from(skipped: Skipped) -> Self {
        if skipped == Skipped::default() { Self::None } else { Self::In(skipped) }
    }
}

impl Skipped {
    pub fn covers(&self, address: &InstanceAddress) -> bool {
        self.covers_module(&address.module) || self.instances.contains(address)
    }

    pub(super) fn add(&mut self, instance: InstanceAddress) {
        self.instances.insert(instance);
    }

    pub(super) fn covers_module(&self, module: &ModuleInstance) -> bool {
        self.modules.contains(module)
    }

    pub(super) fn covers_any_key(&self, is_wanted: impl Fn(&Key) -> bool) -> bool {
        !self.modules.is_empty() || self.instances.iter().any(|instance| is_wanted(&instance.key))
    }

    /// The whole of each module instance where anything is skipped.
    pub(super) fn widened(&self) -> Self {
        let modules = self.modules.iter().chain(self.instances.iter().map(|instance| &instance.module));
        Self { modules: modules.cloned().collect(), instances: BTreeSet::new() }
    }
}
