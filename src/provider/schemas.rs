//! All the schemas of one provider.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use super::{BlockSchema, FunctionSchema, Schema};
use crate::address::Mode;
use crate::diagnostic::{Result, Str};

type LazySchema = LazyLock<Result<Arc<Schema>>, Box<dyn FnOnce() -> Result<Arc<Schema>> + Send>>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    /// The provider wants to plan deletions too.
    pub plan_destroy: bool,
    pub move_resource_state: bool,
}

/// A run uses a few of a large provider's thousands of types, so each is built when it is first asked for.
#[derive(Default)]
pub struct Schemas {
    provider: Arc<BlockSchema>,
    meta: Option<Arc<BlockSchema>>,
    resources: BTreeMap<Mode, BTreeMap<Str, LazySchema>>,
    functions: BTreeMap<Str, Arc<FunctionSchema>>,
    capabilities: Capabilities,
}

impl Schemas {
    pub fn new(provider: Arc<BlockSchema>, meta: Option<Arc<BlockSchema>>, capabilities: Capabilities) -> Self {
        Self { provider, meta, capabilities, ..Self::default() }
    }

    pub fn add_resource(&mut self, mode: Mode, kind: &str, build: impl FnOnce() -> Result<Schema> + Send + 'static) {
        self.resources
            .entry(mode)
            .or_default()
            .insert(kind.into(), LazySchema::new(Box::new(|| build().map(Arc::new))));
    }

    pub fn add_function(&mut self, name: &str, function: FunctionSchema) {
        self.functions.insert(name.into(), Arc::new(function));
    }

    pub fn provider(&self) -> Arc<BlockSchema> {
        self.provider.clone()
    }

    /// The schema of a module's `provider_meta` block.
    pub fn meta(&self) -> Option<Arc<BlockSchema>> {
        self.meta.clone()
    }

    pub fn resource(&self, mode: Mode, kind: &str) -> Result<Option<Arc<Schema>>> {
        self.resources.get(&mode).and_then(|kinds| kinds.get(kind)).map(|schema| (**schema).clone()).transpose()
    }

    pub fn type_names(&self, mode: Mode) -> impl Iterator<Item = &Str> {
        self.resources.get(&mode).into_iter().flat_map(BTreeMap::keys)
    }

    pub fn function(&self, name: &str) -> Option<Arc<FunctionSchema>> {
        self.functions.get(name).cloned()
    }

    pub fn capabilities(&self) -> Capabilities {
        self.capabilities
    }
}

impl fmt::Debug for Schemas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schemas").field("capabilities", &self.capabilities).finish_non_exhaustive()
    }
}
