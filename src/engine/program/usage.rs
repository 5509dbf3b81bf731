//! The references of one declaration: each is checked, whether or not it will ever be evaluated.

use std::collections::BTreeSet;

use super::{Bound, Kind, Name, Node, Program, Reads, Reference, ResourceNode, instance_key, path_step};
use crate::address::Key;
use crate::config::{Condition, IgnoreChanges, ModuleId, Repetition};
use crate::diagnostic::{Diagnostic, Diagnostics, Path, PathStep, Result, Span, Str};
use crate::provider::{BlockSchema, Nesting};
use crate::syntax::{Expr, Step, StepKind, Traversal};

/// Where an expression stands, and which of `count`, `each` and `self` exist there.
#[derive(Clone, Copy)]
pub(super) struct Context {
    pub module: ModuleId,
    pub count: bool,
    pub each: bool,
    pub this: bool,
}

impl Context {
    pub fn plain(module: ModuleId) -> Self {
        Self { module, count: false, each: false, this: false }
    }

    pub fn repeated(module: ModuleId, repetition: &Repetition) -> Self {
        let (count, each) = (matches!(repetition, Repetition::Count(_)), matches!(repetition, Repetition::ForEach(_)));
        Self { module, count, each, this: false }
    }
}

pub(super) struct Usage<'a> {
    program: &'a Program,
    node: Node,
    pub needs: Vec<Node>,
    pub precedes: Vec<Node>,
    pub reads: Reads,
    pub waits_for: Vec<Node>,
    pub named_keys: BTreeSet<(Node, Key)>,
    pub problems: Diagnostics,
}

impl<'a> Usage<'a> {
    pub fn new(program: &'a Program, node: Node) -> Self {
        let (needs, precedes, reads, waits_for, named_keys, problems) = Default::default();
        Self { program, node, needs, precedes, reads, waits_for, named_keys, problems }
    }

    pub fn expression(&mut self, expr: &Expr, context: Context) {
        expr.traversals(&mut |traversal| _ = self.traversal(traversal, context));
    }

    pub fn body(&mut self, body: &Bound, context: Context) {
        body.traversals(&mut |traversal| _ = self.traversal(traversal, context));
    }

    pub fn conditions(&mut self, conditions: &[Condition], context: Context) {
        let expressions = conditions.iter().flat_map(|each| [&each.condition, &each.error_message]);
        self.aside(|usage| expressions.for_each(|expr| usage.expression(expr, context)));
    }

    /// Keeps the references that `refer` adds apart from those that the declaration's value is computed from.
    pub fn aside(&mut self, refer: impl FnOnce(&mut Self)) -> Reads {
        let own = std::mem::take(&mut self.reads);
        refer(self);
        std::mem::replace(&mut self.reads, own)
    }

    pub fn depends_on(&mut self, traversals: &[Traversal], context: Context) {
        let named = self.aside(|usage| {
            let nodes: Vec<Node> =
                traversals.iter().filter_map(|traversal| usage.traversal(traversal, context)).collect();
            usage.waits_for.extend(nodes);
        });
        for (_, _, path) in named.attributes.into_iter().filter(|(_, _, path)| !path.is_empty()) {
            let problem = Diagnostic::error("Invalid depends_on reference")
                .detail(format!("depends_on takes whole resources, not an attribute such as {path}."));
            self.problems.push(Diagnostic { span: self.program.span(self.node).cloned(), ..problem });
        }
    }

    pub fn ignored_attributes(&mut self, resource: &ResourceNode) {
        let IgnoreChanges::Paths(paths) = &resource.block.lifecycle.ignore_changes else { return };
        for (path, span) in paths {
            self.problems.keep(check_path(&resource.schema.block, &path.0, span));
        }
    }

    fn traversal(&mut self, traversal: &Traversal, context: Context) -> Option<Node> {
        let found = self.resolve(traversal, context);
        let node = self.problems.keep(found).flatten();
        self.needs.extend(node);
        node
    }

    fn resolve(&mut self, traversal: &Traversal, context: Context) -> Result<Option<Node>> {
        let (reference, used) = Reference::parse(traversal)?;
        let name = match &reference {
            Reference::Declared(name) => name,
            Reference::CountIndex if !context.count => return Err(reference.misplaced(traversal).into()),
            Reference::EachKey | Reference::EachValue if !context.each => {
                return Err(reference.misplaced(traversal).into());
            }
            Reference::This if !context.this => return Err(reference.misplaced(traversal).into()),
            _ => return Ok(None),
        };
        let (program, rest) = (self.program, &traversal.steps[used..]);
        let mut node = program.lookup(context.module, name, &traversal.span)?;
        if let Kind::Close = program.graph[node].kind {
            node = self.module_output(node, rest, &traversal.span)?;
        }
        self.reads.values.extend(program.resource(node).is_none().then_some(node));
        match &program.graph[node].kind {
            // Validations read the bare variables, so that two may check each other.
            Kind::Variable(variable) if !matches!(program.graph[self.node].kind, Kind::Validation(_)) => {
                Ok(program.find(context.module, &Name::Validation(variable.name.clone())).or(Some(node)))
            }
            Kind::Resource(_) if node == self.node && context.this => Ok(None),
            Kind::Resource(resource) => self.resource_part(node, resource, rest, &traversal.span).map(|()| Some(node)),
            _ => Ok(Some(node)),
        }
    }

    /// A reference to one output waits for that output alone. Any other waits for the whole module.
    fn module_output(&mut self, close: Node, steps: &[Step], span: &Span) -> Result<Node> {
        let (program, module) = (self.program, self.program.graph[close].module);
        let Some((_, name, _)) = program.output_reference(module, steps) else { return Ok(close) };
        let node = program.config.node(module);
        let output = node.module.outputs.get(name).ok_or_else(|| {
            Diagnostic::error("Unsupported attribute")
                .detail(format!("{} has no output named \"{name}\".", node.path))
                .at(span)
                .suggest(name, node.module.outputs.keys())
        })?;
        if let Some(advice) = &output.deprecated {
            self.problems
                .push(Diagnostic::warning(format!("The output \"{name}\" is deprecated")).detail(advice).at(span));
        }
        program.lookup(module, &Name::Output(name.clone()), span)
    }

    fn resource_part(&mut self, node: Node, resource: &ResourceNode, steps: &[Step], span: &Span) -> Result<()> {
        let address = &resource.block.address;
        let own_check = match &self.program.graph[self.node].kind {
            Kind::Check(check) => Some(&check.name),
            _ => None,
        };
        if resource.block.check.is_some() && resource.block.check.as_ref() != own_check {
            let summary = format!("{address} can be used only inside the check block that declares it");
            return Err(Diagnostic::error(summary).at(span).into());
        }
        let mut steps: Vec<PathStep> = steps.iter().map_while(path_step).collect();
        let key = match (&resource.block.repetition, steps.first()) {
            (Repetition::Count(_) | Repetition::ForEach(_), Some(PathStep::Attribute(name))) => {
                return Err(Diagnostic::error("Missing resource instance key")
                    .detail(format!("{address} has several instances, and \"{name}\" belongs to one of them."))
                    .hint(format!("Pick one, as in {address}[KEY].{name}."))
                    .at(span)
                    .into());
            }
            (Repetition::Count(_) | Repetition::ForEach(_), Some(_)) => steps.remove(0).into(),
            _ => Key::None,
        };
        check_path(&resource.schema.block, &steps, span)?;
        // A key of the wrong type is converted when it is evaluated, so which instance it names is left open.
        let fits = matches!(resource.block.repetition, Repetition::Count(_)) == matches!(key, Key::Index(_));
        self.named_keys.insert((node, if fits { key.clone() } else { Key::None }));
        self.reads.attributes.push((node, key, Path(steps)));
        Ok(())
    }
}

impl Program {
    /// The instance key and the output that `steps` name after `module.NAME`, and how many steps that takes.
    pub fn output_reference<'s>(&self, module: ModuleId, steps: &'s [Step]) -> Option<(Key, &'s Str, usize)> {
        let (key, used) = match &self.call_of(module)?.1.repetition {
            Repetition::Single | Repetition::Enabled(_) => (Key::None, 0),
            repetition => (instance_key(repetition, steps)?, 1),
        };
        match &steps.get(used)?.kind {
            StepKind::Attribute(name) => Some((key, name, used + 1)),
            StepKind::Index(_) => None,
        }
    }
}

/// Refuses a name that the schema lacks, as far down as blocks go.
fn check_path(schema: &BlockSchema, steps: &[PathStep], span: &Span) -> Result<()> {
    let [PathStep::Attribute(name), rest @ ..] = steps else { return Ok(()) };
    if schema.attributes.contains_key(name) {
        return Ok(());
    }
    let nested = schema.blocks.get(name).ok_or_else(|| {
        Diagnostic::error("Unsupported attribute")
            .detail(format!("This object has no argument, block or attribute named \"{name}\"."))
            .at(span)
            .suggest(name, schema.attributes.keys().chain(schema.blocks.keys()))
    })?;
    match (nested.nesting, rest) {
        (_, []) => Ok(()),
        (Nesting::Single | Nesting::Group, _) => check_path(&nested.block, rest, span),
        (Nesting::Set, _) => Err(Diagnostic::error(format!("The \"{name}\" blocks are a set, which has no keys"))
            .hint("Use a for expression to pick among them.")
            .at(span)
            .into()),
        (Nesting::List, [PathStep::Attribute(_), ..]) => {
            let summary = format!("The \"{name}\" blocks are a list");
            Err(Diagnostic::error(summary).hint(format!("Pick one, as in {name}[0].")).at(span).into())
        }
        (Nesting::List | Nesting::Map, [_, rest @ ..]) => check_path(&nested.block, rest, span),
    }
}
