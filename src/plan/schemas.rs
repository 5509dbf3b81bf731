//! The schemas of the resource types that a plan mentions, so that showing it starts no provider.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::address::{Mode, ProviderSource, Resource};
use crate::diagnostic::Str;
use crate::provider::{BlockSchema, Schema};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Schemas {
    resources: BTreeMap<(ProviderSource, Mode, Str), Arc<Schema>>,
    providers: BTreeMap<ProviderSource, Arc<BlockSchema>>,
}

impl Schemas {
    pub fn resource(&self, provider: &ProviderSource, resource: &Resource) -> Option<&Arc<Schema>> {
        self.resources.get(&(provider.clone(), resource.mode, resource.kind.clone()))
    }

    /// The schema of a `provider` block.
    pub fn provider(&self, provider: &ProviderSource) -> Option<&Arc<BlockSchema>> {
        self.providers.get(provider)
    }

    pub fn add_resource(&mut self, provider: &ProviderSource, resource: &Resource, schema: Arc<Schema>) {
        self.resources.insert((provider.clone(), resource.mode, resource.kind.clone()), schema);
    }

    pub fn add_provider(&mut self, provider: &ProviderSource, schema: Arc<BlockSchema>) {
        self.providers.insert(provider.clone(), schema);
    }
}
