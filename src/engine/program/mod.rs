//! A configuration as one graph of declarations, with every name resolved and every body matched to its schema.

mod body;
mod declare;
mod leader;
mod link;
mod reference;
mod usage;
mod wiring;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use petgraph::Direction::{self, Incoming, Outgoing};
use petgraph::graph::DiGraph;
pub use petgraph::graph::NodeIndex as Node;
use rustc_hash::FxHashMap;

pub use self::body::{BlockGroup, Bound, Member, missing_argument};
pub use self::leader::Leader;
pub use self::reference::{Name, Reference, index_step, instance_key, path_step};
pub use self::wiring::{KeyScope, ProviderUse};
use super::Pool;
use crate::address::{ConfigResource, Key, Mode, ModulePath, ProviderAddress};
use crate::config::{
    Check, Config, Import, Local, ModuleCall, ModuleId, Output, ProviderBlock, ProviderName, Provisioner, Removed,
    ResourceBlock, Variable,
};
use crate::diagnostic::{Diagnostic, Diagnostics, Outcome, Path, Result, Span, Str};
use crate::provider::{BlockSchema, Schema};
use crate::state::Object;

pub struct Program {
    pub config: Arc<Config>,
    /// An edge leads from a declaration to one that needs it.
    pub graph: DiGraph<Declaration, ()>,
    pub modules: Vec<ModuleNames>,
    pub providers: BTreeMap<ProviderAddress, Node>,
    /// Dependencies before their dependents.
    pub order: Vec<Node>,
    upstream: OnceLock<Vec<Arc<[Node]>>>,
}

pub struct ModuleNames {
    pub names: FxHashMap<Name, Node>,
    pub expand: Node,
    pub close: Node,
    pub slots: usize,
}

pub struct Declaration {
    pub module: ModuleId,
    /// Where each instance of the module keeps this declaration's value.
    pub slot: usize,
    pub kind: Kind,
    pub reads: Reads,
    /// What its `depends_on` names.
    pub waits_for: Vec<Node>,
    /// The instances that it names of each resource. `Key::None` stands for them all.
    named_keys: BTreeSet<(Node, Key)>,
}

/// What a declaration's own value is computed from.
#[derive(Default)]
pub struct Reads {
    /// Parts of resources.
    pub attributes: Vec<(Node, Key, Path)>,
    /// Variables, locals, outputs and modules.
    pub values: Vec<Node>,
}

pub enum Kind {
    /// Makes the instances of a module. All that the module holds comes after it.
    Expand,
    /// Comes after all that a module holds.
    Close,
    Variable(Box<Variable>),
    Validation(Box<Variable>),
    Local(Local),
    Output(Box<Output>),
    Resource(Arc<ResourceNode>),
    Provider(Box<ProviderNode>),
    Check(Check),
    Import(Box<Import>),
}

pub struct ResourceNode {
    pub address: ConfigResource,
    pub block: ResourceBlock,
    pub schema: Arc<Schema>,
    pub body: Bound,
    pub provider: ProviderUse,
    /// The module's `provider_meta` block for this resource's provider.
    pub meta: Option<Bound>,
    pub provisioners: Vec<(Provisioner, Bound)>,
    pub leader: Option<Leader>,
    dependencies: OnceLock<Arc<[ConfigResource]>>,
}

impl ResourceNode {
    pub fn mode(&self) -> Mode {
        self.block.address.mode
    }

    pub fn has_conditions(&self) -> bool {
        !self.block.lifecycle.preconditions.is_empty() || !self.block.lifecycle.postconditions.is_empty()
    }
}

pub struct ProviderNode {
    pub address: ProviderAddress,
    /// `None` for the empty configuration that the root module implies.
    pub block: Option<(ProviderBlock, Bound)>,
}

impl Program {
    /// `stored` are the provider configurations that the state names.
    pub fn build(
        config: &Arc<Config>,
        pool: &Pool,
        stored: &BTreeSet<ProviderAddress>,
        warnings: &mut Diagnostics,
    ) -> Result<Self> {
        let mut program = Self {
            config: config.clone(),
            graph: DiGraph::new(),
            modules: Vec::new(),
            providers: BTreeMap::new(),
            order: Vec::new(),
            upstream: OnceLock::new(),
        };
        let mut problems = declare::everything(&mut program, pool, stored);
        // A declaration that failed would be reported again at each reference to it.
        if !problems.has_errors() {
            problems.extend(link::everything(&mut program));
        }
        Outcome::from(problems).into_result(warnings)?;
        program.order = petgraph::algo::toposort(&program.graph, None).map_err(|_| program.cycles())?;
        Ok(program)
    }

    pub fn find(&self, module: ModuleId, name: &Name) -> Option<Node> {
        self.modules[module.0].names.get(name).copied()
    }

    pub fn lookup(&self, module: ModuleId, name: &Name, span: &Span) -> Result<Node> {
        self.find(module, name).ok_or_else(|| {
            let place = match &self.config.node(module).path {
                path if path.is_root() => "the root module".to_owned(),
                path => path.to_string(),
            };
            let mut declared: Vec<String> = self.modules[module.0].names.keys().map(Name::to_string).collect();
            declared.sort();
            Diagnostic::error(format!("Reference to undeclared {name}"))
                .detail(format!("Nothing of that name is declared in {place}."))
                .at(span)
                .suggest(&name.to_string(), declared)
                .into()
        })
    }

    pub fn find_block(&self, address: &ConfigResource) -> Option<Node> {
        self.find(self.config.find(&address.module)?, &Name::Resource(address.resource.clone()))
    }

    pub fn resource(&self, node: Node) -> Option<&Arc<ResourceNode>> {
        match &self.graph.node_weight(node)?.kind {
            Kind::Resource(resource) => Some(resource),
            _ => None,
        }
    }

    pub fn resources(&self) -> impl Iterator<Item = (Node, &Arc<ResourceNode>)> {
        self.graph.node_indices().filter_map(|node| Some((node, self.resource(node)?)))
    }

    /// The `module` block that calls `module`. `None` for the root.
    pub fn call_of(&self, module: ModuleId) -> Option<(ModuleId, &ModuleCall)> {
        self.config.node(module).parent.zip(self.config.call(module))
    }

    /// Every resource that `node` depends on, however indirectly.
    pub fn upstream_resources(&self, node: Node) -> &Arc<[Node]> {
        &self.upstream.get_or_init(|| self.collect_upstream())[node.index()]
    }

    /// What a state records as the dependencies of the objects of `node`.
    pub fn dependencies(&self, node: Node) -> Arc<[ConfigResource]> {
        let list = || {
            let resources = self.upstream_resources(node).iter().filter_map(|&each| self.resource(each));
            let mut addresses: Vec<ConfigResource> = resources.map(|resource| resource.address.clone()).collect();
            addresses.sort();
            addresses.into()
        };
        self.resource(node).map_or_default(|resource| resource.dependencies.get_or_init(list).clone())
    }

    /// `object` with what state remembers of its block, for when the block is gone.
    pub fn stamp(&self, node: Node, create_before_destroy: bool, object: Object) -> Object {
        Object {
            dependencies: self.dependencies(node),
            create_before_destroy,
            skip_destroy: self.resource(node).is_some_and(|resource| !resource.block.lifecycle.destroy),
            ..object
        }
    }

    /// The `removed` block that covers a resource whose block is gone, and the module that holds it.
    ///
    /// Of several, one that forgets wins, since a deletion cannot be undone.
    pub fn removal(&self, address: &ConfigResource) -> Option<(ModuleId, &Removed)> {
        let covering = (0..=address.module.0.len()).rev().filter_map(|depth| {
            let (outer, inner) = address.module.0.split_at(depth);
            let module = self.config.find(&ModulePath(outer.into()))?;
            let relative = ConfigResource { module: ModulePath(inner.into()), resource: address.resource.clone() };
            let blocks = self.config.node(module).module.removed.iter();
            Some(blocks.filter(move |removed| removed.from.touches(&relative)).map(move |removed| (module, removed)))
        });
        covering.flatten().min_by_key(|(_, removed)| removed.destroy == Some(true))
    }

    /// The required arguments that a provider's block, if it has one, leaves out.
    pub fn missing_arguments(&self, node: &ProviderNode, schema: &BlockSchema) -> Vec<(ProviderName, Str)> {
        let (name, missing): (ProviderName, Vec<&Str>) = match &node.block {
            Some((block, body)) => (block.name.clone(), body.missing().collect()),
            None => {
                let required = schema.attributes.iter().filter(|(_, attribute)| attribute.required);
                (
                    ProviderName { name: node.address.source.name.clone(), alias: None },
                    required.map(|(name, _)| name).collect(),
                )
            }
        };
        missing.into_iter().map(|argument| (name.clone(), argument.clone())).collect()
    }

    /// For each node, whether it is one of `start` or lies in `direction` from one, through nodes that `pass`.
    pub fn reach(
        &self,
        start: impl IntoIterator<Item = Node>,
        direction: Direction,
        pass: impl Fn(Node) -> bool,
    ) -> Vec<bool> {
        let mut reached = vec![false; self.graph.node_count()];
        let mut pending: Vec<Node> = start.into_iter().collect();
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut reached[node.index()], true) {
                pending.extend(self.graph.neighbors_directed(node, direction).filter(|&next| pass(next)));
            }
        }
        reached
    }

    /// Whether `user`, a step that comes straight after `resource`, may need its instance `key`.
    pub fn may_use(&self, user: Node, resource: Node, key: &Key) -> bool {
        let Some(Declaration { named_keys, .. }) = self.graph.node_weight(user) else { return true };
        let mut named = named_keys.range((resource, Key::None)..).take_while(|(node, _)| *node == resource).peekable();
        named.peek().is_none() || named.any(|(_, named)| named.is_none() || named == key)
    }

    /// Whether any resource uses the provider configuration `node`.
    pub fn is_used(&self, node: Node) -> bool {
        self.graph.neighbors_directed(node, Outgoing).any(|user| self.resource(user).is_some())
    }

    pub fn describe(&self, node: Node) -> String {
        let declaration = &self.graph[node];
        let module = &self.config.node(declaration.module).path;
        let inside = |name: String| if module.is_root() { name } else { format!("{module}.{name}") };
        match &declaration.kind {
            Kind::Expand => module.to_string(),
            Kind::Close => format!("{module} (as a whole)"),
            Kind::Variable(variable) => inside(Name::Variable(variable.name.clone()).to_string()),
            Kind::Validation(variable) => inside(Name::Validation(variable.name.clone()).to_string()),
            Kind::Local(local) => inside(Name::Local(local.name.clone()).to_string()),
            Kind::Output(output) => inside(Name::Output(output.name.clone()).to_string()),
            Kind::Resource(resource) => resource.address.to_string(),
            Kind::Provider(provider) => provider.address.to_string(),
            Kind::Check(check) => inside(Name::Check(check.name.clone()).to_string()),
            Kind::Import(import) => format!("the import to {}", import.to.resource),
        }
    }

    pub fn span(&self, node: Node) -> Option<&Span> {
        match &self.graph[node].kind {
            Kind::Expand | Kind::Close => self.call_of(self.graph[node].module).map(|(_, call)| &call.span),
            Kind::Variable(variable) | Kind::Validation(variable) => Some(&variable.span),
            Kind::Local(local) => Some(&local.span),
            Kind::Output(output) => Some(&output.span),
            Kind::Resource(resource) => Some(&resource.block.span),
            Kind::Provider(provider) => provider.block.as_ref().map(|(block, _)| &block.span),
            Kind::Check(check) => Some(&check.span),
            Kind::Import(import) => Some(&import.span),
        }
    }

    fn cycles(&self) -> Diagnostics {
        let groups = petgraph::algo::kosaraju_scc(&self.graph).into_iter();
        let cycles = groups.filter(|group| group.len() > 1 || self.graph.contains_edge(group[0], group[0]));
        cycles
            .map(|mut cycle| {
                cycle.sort();
                let names: Vec<String> = cycle.iter().map(|&node| self.describe(node)).collect();
                let detail = match &names[..] {
                    [only] => format!("{only} refers to itself."),
                    _ => format!("These depend on each other: {}.", names.join(", ")),
                };
                let problem = Diagnostic::error("Cycle").detail(detail).hint("Remove one of the references.");
                Diagnostic { span: cycle.iter().find_map(|&node| self.span(node)).cloned(), ..problem }
            })
            .collect()
    }

    fn collect_upstream(&self) -> Vec<Arc<[Node]>> {
        let mut upstream: Vec<Arc<[Node]>> = vec![Arc::default(); self.graph.node_count()];
        let mut seen_by = vec![Node::end(); self.graph.node_count()];
        for &node in &self.order {
            let mut all = Vec::new();
            for needed in self.graph.neighbors_directed(node, Incoming) {
                // What lies above a resource that is already listed is listed too.
                if seen_by[needed.index()] == node {
                    continue;
                }
                for each in upstream[needed.index()].iter().copied().chain(self.resource(needed).map(|_| needed)) {
                    if std::mem::replace(&mut seen_by[each.index()], node) != node {
                        all.push(each);
                    }
                }
            }
            upstream[node.index()] = all.into();
        }
        upstream
    }
}
