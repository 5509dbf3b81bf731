//! Which provider configuration a resource uses: its module's own, one passed in, or an inherited default.

use std::sync::Arc;

use super::{Kind, Node, Program};
use crate::address::ProviderAddress;
use crate::config::{Config, Import, ModuleId, ProviderBlock, ProviderName, ProviderRef};
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::Expr;

pub struct ProviderUse {
    pub node: Node,
    pub address: ProviderAddress,
    /// Picks an instance of a provider block that has `for_each`.
    pub key: Option<(Arc<Expr>, KeyScope)>,
}

/// Where a provider's key was written.
#[derive(Clone, Copy)]
pub enum KeyScope {
    Resource,
    /// In the `providers` of the call to this module.
    Call(ModuleId),
}

/// An empty `provider` block stands for the configuration that the caller passes, if it passes one.
pub(super) fn is_placeholder(config: &Config, module: ModuleId, block: &ProviderBlock) -> bool {
    let call = config.call(module);
    let passed = call.iter().flat_map(|call| call.providers.iter().flatten()).any(|(inner, _)| *inner == block.name);
    passed && block.body.is_empty()
}

pub(super) fn resolve(program: &Program, mut module: ModuleId, written: &ProviderRef) -> Result<ProviderUse> {
    let config = &program.config;
    let source = config.node(module).module.provider_source(&written.name.name);
    let mut alias = written.name.alias.clone();
    let mut key = written.key.clone().map(|key| (key, KeyScope::Resource));
    loop {
        let node = config.node(module);
        let address = ProviderAddress { module: node.path.clone(), source: source.clone(), alias: alias.clone() };
        if let Some((address, &found)) = program.providers.get_key_value(&address) {
            let repeated = matches!(&program.graph[found].kind, Kind::Provider(provider)
                if provider.block.as_ref().is_some_and(|(block, _)| block.for_each.is_some()));
            if repeated != key.is_some() {
                let summary = if repeated { "needs an instance key" } else { "has no for_each, so it takes no key" };
                return Err(Diagnostic::error(format!("{address} {summary}")).at(&written.span).into());
            }
            return Ok(ProviderUse { node: found, address: address.clone(), key });
        }
        let call = program.call_of(module);
        let mut passed = call.iter().flat_map(|(_, call)| call.providers.iter().flatten());
        let passed =
            passed.find(|(inner, _)| inner.alias == alias && node.module.provider_source(&inner.name) == source);
        match (call, passed) {
            (Some((parent, _)), Some((_, outer))) => {
                key = key.or(outer.key.clone().map(|key| (key, KeyScope::Call(module))));
                (module, alias) = (parent, outer.name.alias.clone());
            }
            (Some((parent, _)), None) if alias.is_none() => module = parent,
            _ => {
                return Err(Diagnostic::error("Provider configuration not present")
                    .detail(format!("There is no configuration for {address}."))
                    .hint("Add a provider block with that alias, or pass one in the module block's providers.")
                    .at(&written.span)
                    .into());
            }
        }
    }
}

impl Program {
    /// The provider that an import reads through when its resource has no block.
    pub fn import_provider(&self, import: &Import) -> Result<ProviderUse> {
        resolve(self, ModuleId::ROOT, &of_import(import))
    }
}

pub(super) fn of_import(import: &Import) -> ProviderRef {
    let name = || ProviderName::implied_by(&import.to.resource.kind);
    import.provider.clone().unwrap_or_else(|| ProviderRef { name: name(), key: None, span: import.span.clone() })
}
