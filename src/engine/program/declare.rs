//! The nodes of the graph: one for each declaration of each module.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Bound, Declaration, Kind, Leader, ModuleNames, Name, Node, Program, ProviderNode, ResourceNode, wiring};
use crate::address::{ConfigResource, ProviderAddress, ProviderSource};
use crate::config::{ModuleId, ProviderBlock, ResourceBlock};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::{Pool, provisioner};

pub(super) fn everything(program: &mut Program, pool: &Pool, stored: &BTreeSet<ProviderAddress>) -> Diagnostics {
    let config = program.config.clone();
    let mut declarer = Declarer { program, pool, stored };
    let mut problems = Diagnostics::new();
    for (id, node) in config.modules.iter().enumerate() {
        let (id, module) = (ModuleId(id), &node.module);
        declarer.open_module(id);
        for block in module.providers.iter().filter(|block| !wiring::is_placeholder(&config, id, block)) {
            problems.keep(declarer.provider(id, block));
        }
        for (name, variable) in &module.variables {
            declarer.named(id, Name::Variable(name.clone()), Kind::Variable(Box::new(variable.clone())));
            if !variable.validations.is_empty() {
                declarer.named(id, Name::Validation(name.clone()), Kind::Validation(Box::new(variable.clone())));
            }
        }
        for (name, local) in &module.locals {
            declarer.named(id, Name::Local(name.clone()), Kind::Local(local.clone()));
        }
        for (name, output) in &module.outputs {
            declarer.named(id, Name::Output(name.clone()), Kind::Output(Box::new(output.clone())));
        }
        for block in module.resources.values() {
            problems.keep(declarer.resource(id, block));
        }
        for check in module.checks.values() {
            declarer.named(id, Name::Check(check.name.clone()), Kind::Check(check.clone()));
        }
        for import in &module.imports {
            declarer.add(id, Kind::Import(Box::new(import.clone())));
            // An import with no resource block yet still needs a provider to read through.
            declarer.root_default(&module.provider_source(&wiring::of_import(import).name.name));
        }
    }
    for address in stored.iter().filter(|address| address.module.is_root() && address.alias.is_none()) {
        declarer.root_default(&address.source);
    }
    problems
}

struct Declarer<'a> {
    program: &'a mut Program,
    pool: &'a Pool,
    stored: &'a BTreeSet<ProviderAddress>,
}

impl Declarer<'_> {
    fn open_module(&mut self, id: ModuleId) {
        let unset = Node::end();
        self.program.modules.push(ModuleNames { names: FxHashMap::default(), expand: unset, close: unset, slots: 0 });
        self.program.modules[id.0].expand = self.add(id, Kind::Expand);
        let close = self.add(id, Kind::Close);
        self.program.modules[id.0].close = close;
        // The value of a module as a whole is kept by the module that calls it.
        if let Some((parent, name)) = self.program.call_of(id).map(|(parent, call)| (parent, call.name.clone())) {
            self.program.graph[close].slot = self.next_slot(parent);
            self.program.modules[parent.0].names.insert(Name::Call(name), close);
        }
    }

    fn next_slot(&mut self, module: ModuleId) -> usize {
        let slots = &mut self.program.modules[module.0].slots;
        *slots += 1;
        *slots - 1
    }

    fn add(&mut self, module: ModuleId, kind: Kind) -> Node {
        self.program.graph.add_node(Declaration {
            module,
            slot: 0,
            kind,
            reads: Default::default(),
            waits_for: Vec::new(),
            named_keys: BTreeSet::new(),
        })
    }

    fn named(&mut self, module: ModuleId, name: Name, kind: Kind) {
        let node = self.add(module, kind);
        self.program.graph[node].slot = self.next_slot(module);
        self.program.modules[module.0].names.insert(name, node);
    }

    /// A state keeps the registry host that it was written with, so that its owner can go back to the other tool.
    fn as_stored(&self, source: &ProviderSource) -> ProviderSource {
        self.stored.iter().map(|address| &address.source).find(|stored| *stored == source).unwrap_or(source).clone()
    }

    fn add_provider(&mut self, module: ModuleId, provider: ProviderNode) -> Node {
        let address = provider.address.clone();
        let node = self.add(module, Kind::Provider(Box::new(provider)));
        self.program.providers.insert(address, node);
        node
    }

    fn provider(&mut self, module: ModuleId, block: &ProviderBlock) -> Result<()> {
        let node = self.program.config.node(module);
        let source = self.as_stored(&node.module.provider_source(&block.name.name));
        let body = Bound::partial(&block.body, &self.pool.schemas(&source)?.provider(), &block.span)?;
        let address = ProviderAddress { module: node.path.clone(), source, alias: block.name.alias.clone() };
        self.add_provider(module, ProviderNode { address, block: Some((block.clone(), body)) });
        Ok(())
    }

    fn root_default(&mut self, source: &ProviderSource) {
        let mut address = ProviderAddress { module: Default::default(), source: source.clone(), alias: None };
        if !self.program.providers.contains_key(&address) {
            address.source = self.as_stored(source);
            self.add_provider(ModuleId::ROOT, ProviderNode { address, block: None });
        }
    }

    fn resource(&mut self, module: ModuleId, block: &ResourceBlock) -> Result<()> {
        let config = self.program.config.clone();
        let node = config.node(module);
        let source = node.module.provider_source(&block.provider.name.name);
        let schema = self.pool.schema(&source, &block.address).map_err(|all| all.map(|each| each.at(&block.span)))?;
        self.root_default(&source);

        let mut problems = Diagnostics::new();
        let body = problems.keep(Bound::new(&block.body, &schema.block, &block.span));
        let provider = problems.keep(wiring::resolve(self.program, module, &block.provider));
        let meta = problems.keep(self.provider_meta(module, block, &source));
        let provisioners = problems.keep(provisioner::bind(&block.provisioners));
        let (Some(body), Some(provider), Some(meta), Some(provisioners)) = (body, provider, meta, provisioners) else {
            return Err(problems);
        };
        let address = ConfigResource { module: node.path.clone(), resource: block.address.clone() };
        let (leader, dependencies) = (Leader::of(block, &provisioners), Default::default());
        let resource = ResourceNode {
            address,
            block: block.clone(),
            schema,
            body,
            provider,
            meta,
            provisioners,
            leader,
            dependencies,
        };
        self.named(module, Name::Resource(block.address.clone()), Kind::Resource(Arc::new(resource)));
        Ok(())
    }

    fn provider_meta(&self, module: ModuleId, block: &ResourceBlock, source: &ProviderSource) -> Result<Option<Bound>> {
        let module = &self.program.config.node(module).module;
        let Some(body) = module.provider_meta.get(&block.provider.name.name) else { return Ok(None) };
        let schema = self.pool.schemas(source)?.meta().ok_or_else(|| {
            Diagnostic::error(format!("The provider {} takes no provider_meta block", source.short())).at(body.span())
        })?;
        Bound::new(body, &schema, body.span()).map(Some)
    }
}
