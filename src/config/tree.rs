//! The tree of module calls.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Constraints, ImportTarget, Module, ModuleCall, ProviderName, Snapshot};
use crate::address::{ModulePath, ProviderSource};
use crate::diagnostic::Str;

/// An index into [`Config::modules`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleId(pub usize);

impl ModuleId {
    pub const ROOT: Self = Self(0);
}

#[derive(Clone, Debug)]
pub struct Config {
    /// The root first, and parents before their children.
    pub modules: Vec<ModuleNode>,
    pub snapshot: Snapshot,
}

#[derive(Clone, Debug)]
pub struct ModuleNode {
    pub path: ModulePath,
    pub parent: Option<ModuleId>,
    pub children: BTreeMap<Str, ModuleId>,
    /// The value of `path.module`.
    pub dir: String,
    /// Shared by the calls of one folder.
    pub module: Arc<Module>,
}

impl ModuleNode {
    pub(super) fn new(path: ModulePath, parent: Option<ModuleId>, dir: String, module: Arc<Module>) -> Self {
        Self { path, parent, children: BTreeMap::new(), dir, module }
    }
}

impl Config {
    pub fn root(&self) -> &Module {
        &self.node(ModuleId::ROOT).module
    }

    pub fn node(&self, id: ModuleId) -> &ModuleNode {
        &self.modules[id.0]
    }

    pub fn find(&self, path: &ModulePath) -> Option<ModuleId> {
        path.0.iter().try_fold(ModuleId::ROOT, |id, name| self.node(id).children.get(name).copied())
    }

    /// This module, then its caller, and so on to the root.
    pub fn ancestors(&self, id: ModuleId) -> impl Iterator<Item = ModuleId> {
        std::iter::successors(Some(id), |id| self.node(*id).parent)
    }

    /// The `module` block that calls this module. The root has none.
    pub fn call(&self, id: ModuleId) -> Option<&ModuleCall> {
        let node = self.node(id);
        self.node(node.parent?).module.calls.get(node.path.0.last()?)
    }

    /// Whether the root folder has no configuration file. Planning that would destroy everything.
    pub fn is_empty(&self) -> bool {
        !self.snapshot.has_files(&self.node(ModuleId::ROOT).dir)
    }

    /// Every provider that a module requires or uses, but for the built-in one.
    pub fn provider_requirements(&self) -> BTreeMap<ProviderSource, Constraints> {
        let mut all = BTreeMap::<ProviderSource, Constraints>::new();
        let any = Constraints::default();
        for ModuleNode { module, .. } in &self.modules {
            let mut require = |local_name: &str, more: &Constraints| {
                let constraints = all.entry(module.provider_source(local_name)).or_default();
                *constraints = std::mem::take(constraints).and(more.clone());
            };
            module.required_providers.iter().for_each(|(name, required)| require(name, &required.constraints));
            module.providers.iter().for_each(|block| require(&block.name.name, &block.constraints));
            module.resources.values().for_each(|block| require(&block.provider.name.name, &any));
            // An import with no resource block yet needs its provider to generate one.
            let undeclared = |to: &ImportTarget| to.modules.is_empty() && !module.resources.contains_key(&to.resource);
            for import in module.imports.iter().filter(|import| undeclared(&import.to)) {
                let implied = ProviderName::implied_by(&import.to.resource.kind);
                require(&import.provider.as_ref().map_or(&implied, |provider| &provider.name).name, &any);
            }
        }
        all.retain(|source, _| !source.is_builtin());
        all
    }
}
