//! The `provider_config` table of a plan's configuration.

use std::collections::BTreeMap;

use super::expression::expressions;
use super::tree::Json;
use crate::address::ProviderSource;
use crate::config::{Config, ModuleNode, ProviderName};
use crate::plan::Schemas;

/// Every provider name of every module. One that a module inherits or is passed stands for its parent's.
#[derive(Default)]
pub struct Providers(BTreeMap<String, Entry>);

struct Entry {
    source: ProviderSource,
    meaning: Meaning,
}

enum Meaning {
    Described(Json),
    /// The key of the configuration that it stands for.
    SameAs(String),
}

impl Providers {
    pub fn new(config: &Config, schemas: &Schemas) -> Self {
        let mut providers = Self::default();
        for node in &config.modules {
            providers.add_module(node, node.parent.map(|parent| config.node(parent)), schemas);
        }
        providers
    }

    /// The key of the configuration that `name` means in a module.
    pub fn resolve(&self, node: &ModuleNode, name: &ProviderName) -> String {
        let key = key(node, name);
        match self.0.get(&key) {
            Some(Entry { meaning: Meaning::SameAs(origin), .. }) => origin.clone(),
            _ => key,
        }
    }

    pub fn into_json(self) -> Json {
        Json::map(self.0.into_iter().filter_map(|(key, entry)| match entry.meaning {
            Meaning::Described(json) => Some((key, json)),
            Meaning::SameAs(_) => None,
        }))
    }

    fn add_module(&mut self, node: &ModuleNode, parent: Option<&ModuleNode>, schemas: &Schemas) {
        let module = &node.module;
        let describe = |name: &ProviderName, source: &ProviderSource| {
            let required = module.required_providers.get(&name.name);
            Json::object()
                .with("name", &*name.name)
                .with("full_name", Json::text(source))
                .optional("alias", name.alias.as_deref())
                .optional("version_constraint", required.map(|required| Json::text(&required.constraints)))
                .optional("module_address", Json::text(&node.path))
        };
        for block in &module.providers {
            let source = module.provider_source(&block.name.name);
            let arguments = expressions(&block.body, schemas.provider(&source).map(|schema| &**schema));
            let meaning = Meaning::Described(describe(&block.name, &source).optional("expressions", arguments));
            self.0.insert(key(node, &block.name), Entry { source, meaning });
        }

        let required = module.required_providers.iter().flat_map(|(name, required)| {
            let aliases = required.aliases.iter().cloned().map(Some).chain([None]);
            aliases.map(|alias| (ProviderName { name: name.clone(), alias }, required.source.clone()))
        });
        let implied = module.resources.values().map(|resource| {
            let source = module.provider_source(&resource.provider.name.name);
            (ProviderName { name: source.name.clone(), alias: None }, source)
        });
        let aliased = module.providers.iter().map(|block| {
            (ProviderName { name: block.name.name.clone(), alias: None }, module.provider_source(&block.name.name))
        });
        for (name, source) in required.chain(implied).chain(aliased) {
            let inherited = parent.filter(|_| name.alias.is_none()).and_then(|up| self.origin(up, &name, &source));
            let meaning = inherited.map_or_else(|| Meaning::Described(describe(&name, &source)), Meaning::SameAs);
            self.0.entry(key(node, &name)).or_insert(Entry { source, meaning });
        }

        let Some((parent, name)) = parent.zip(node.path.0.last()) else { return };
        for (inside, outside) in
            parent.module.calls.get(name).and_then(|call| call.providers.as_ref()).into_iter().flatten()
        {
            let source = module.provider_source(&inside.name);
            if let Some(origin) = self.origin(parent, &outside.name, &source) {
                self.0.insert(key(node, inside), Entry { source, meaning: Meaning::SameAs(origin) });
            }
        }
    }

    fn origin(&self, node: &ModuleNode, name: &ProviderName, source: &ProviderSource) -> Option<String> {
        self.0.get(&key(node, name)).filter(|entry| entry.source == *source).map(|_| self.resolve(node, name))
    }
}

fn key(node: &ModuleNode, name: &ProviderName) -> String {
    if node.path.is_root() { name.to_string() } else { format!("{}:{name}", node.path) }
}
