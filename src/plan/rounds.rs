//! What a plan holds back for a later round, and how one round leads to the next.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Options, Plan};
use crate::address::{ConfigResource, ModuleInstance, ObjectAddress, ProviderAddress};
use crate::diagnostic::{Diagnostic, Result};

/// How many of the things that are held back an error names.
const NAMED: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Deferred {
    pub held: Held,
    pub wait: Wait,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Held {
    /// Every instance of a module. The address has no keys.
    Module(ModuleInstance),
    /// Every instance of a resource.
    Block(ConfigResource),
    Object(ObjectAddress),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Wait {
    /// Its `count`, `for_each` or `enabled` is unknown.
    Instances {
        argument: String,
    },
    /// The configuration of its provider holds unknowns.
    Configuration(ProviderAddress),
    /// Its provider asked for another round.
    Provider,
    Dependency(Held),
    /// It is to be replaced, and objects that are held back depend on it.
    Replacement(Held),
    /// It is to be deleted, and objects that are held back depend on it.
    Deletion(Held),
    /// Its replacement is created now. Objects that are held back depend on the old one.
    OldObject(Held),
}

impl Wait {
    /// Whether the new value is missing, so that what depends on it must wait too.
    pub fn spreads(&self) -> bool {
        !matches!(self, Self::Deletion(_) | Self::OldObject(_))
    }
}

impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Module(module) => module.fmt(f),
            Self::Block(block) => block.fmt(f),
            Self::Object(object) => object.fmt(f),
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instances { argument } => write!(f, "its {argument} is not known yet"),
            Self::Configuration(provider) => write!(f, "the configuration of {provider} is not known yet"),
            Self::Provider => f.write_str("its provider cannot plan it yet"),
            Self::Dependency(other) => write!(f, "it waits for {other}"),
            Self::Replacement(user) => write!(f, "it is not replaced while {user} depends on it"),
            Self::Deletion(user) => write!(f, "it is not destroyed while {user} depends on it"),
            Self::OldObject(user) => write!(f, "its old object is not destroyed while {user} depends on it"),
        }
    }
}

impl Plan {
    /// The objects that are held back one by one, and not with their whole block.
    pub fn held_objects(&self) -> BTreeSet<ObjectAddress> {
        let object =
            |each: &Deferred| if let Held::Object(address) = &each.held { Some(address.clone()) } else { None };
        self.deferred.iter().filter_map(object).collect()
    }

    /// The options to plan with once this plan is applied. `None` after the last round.
    pub fn next_round(&self) -> Option<Options> {
        if self.deferred.is_empty() {
            return None;
        }
        let mut options = self.options.clone();
        options.replace.retain(|address| self.change(&address.current()).is_none());
        options.unprotect.clear();
        Some(options)
    }

    /// Equal for two rounds that hold back the same things for the same reasons.
    pub fn round_key(&self) -> String {
        let lines = self.deferred.iter().map(|Deferred { held, wait }| format!("{held}: {wait}\n"));
        hex::encode(&lines.fold(Sha256::new(), Sha256::chain_update).finalize()[..8])
    }

    /// Fails if applying this round would bring the last no closer. `earlier` are the keys of the rounds before it.
    pub fn check_progress(&self, earlier: &[String]) -> Result<()> {
        let cause = match self.has_changes() {
            _ if self.deferred.is_empty() => return Ok(()),
            false => "There is nothing left to apply, and these still wait:",
            true if earlier.contains(&self.round_key()) => "A round was applied, and the same things still wait:",
            true => return Ok(()),
        };
        let first = self.deferred.iter().filter(|each| !matches!(each.wait, Wait::Dependency(_))).take(NAMED);
        let detail = first.fold(cause.to_owned(), |text, Deferred { held, wait }| format!("{text}\n  {held}: {wait}."));
        let hint = if self.deferred.iter().any(|each| matches!(each.wait, Wait::Replacement(_))) {
            "Set create_before_destroy on what is to be replaced, or first destroy what depends on it."
        } else {
            "Check that the configuration creates what they wait for, and that this does not change in every plan."
        };
        Err(Diagnostic::error("The rounds make no progress").detail(detail).hint(hint).into())
    }
}
