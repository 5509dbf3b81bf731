//! What one apply leaves for later plans to know. It is kept in notes beside the state, which stock tools ignore.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::address::{InstanceAddress, Key, ProviderAddress};
use crate::diagnostic::Result;
use crate::state::{Notes, State};
use crate::value::Value;

const PROTECTED: &str = "protected";
const PROVIDERS: &str = "providers";
const SOURCES: &str = "sources";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    /// The instances that were last applied with `prevent_destroy`.
    pub protected: BTreeSet<InstanceAddress>,
    /// The configurations of the provider blocks in child modules, in order.
    pub providers: Vec<ProviderConfig>,
    /// Fingerprints of the expressions and variables of the last whole apply. Empty if there was none.
    pub sources: BTreeSet<u32>,
}

/// It holds no unknown and no ephemeral value, and may hold credentials.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProviderConfig {
    pub address: ProviderAddress,
    pub key: Option<Key>,
    pub value: Value,
}

impl Memory {
    pub fn read(notes: &Notes) -> Result<Self> {
        Ok(Self {
            protected: note(notes, PROTECTED)?,
            providers: note(notes, PROVIDERS)?,
            sources: note(notes, SOURCES)?,
        })
    }

    /// The changes that make a store's notes say this. What is empty is removed.
    pub fn to_notes(&self) -> Result<Notes> {
        Notes::default()
            .with(PROTECTED, &Some(&self.protected).filter(|all| !all.is_empty()))?
            .with(PROVIDERS, &Some(&self.providers).filter(|all| !all.is_empty()))?
            .with(SOURCES, &Some(&self.sources).filter(|all| !all.is_empty()))
    }

    /// What must hold while an apply leads from `earlier` to this, since it may die at any point.
    pub fn on_the_way_from(&self, earlier: Self) -> Self {
        Self { protected: &self.protected | &earlier.protected, providers: self.providers.clone(), ..earlier }
    }

    /// Without what concerns no object of `state`.
    pub fn within(mut self, state: &State) -> Self {
        let instances: BTreeSet<_> = state.objects.keys().map(|address| &address.instance).collect();
        let used: BTreeSet<_> = state.objects.values().map(|object| (&object.provider, &object.provider_key)).collect();
        self.protected.retain(|address| instances.contains(address));
        self.providers.retain(|config| used.contains(&(&config.address, &config.key)));
        if instances.is_empty() {
            self.sources.clear();
        }
        self
    }
}

fn note<T: DeserializeOwned + Default>(notes: &Notes, name: &str) -> Result<T> {
    Ok(notes.get::<Option<T>>(name)?.flatten().unwrap_or_default())
}
