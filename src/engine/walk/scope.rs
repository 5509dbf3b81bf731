//! The names that an expression can use.

use super::expand::gather;
use super::{Each, Frame, OwnBlock, Site, Walk};
use crate::address::Key;
use crate::diagnostic::{Result, Span};
use crate::engine::program::{Kind, Node, Reference, instance_key};
use crate::eval::Scope;
use crate::syntax::{Expr, FunctionName, Step, Traversal};
use crate::value::{Marks, Type, Value};

#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub walk: &'a Walk,
    pub frame: &'a Frame,
    pub each: Option<&'a Each>,
    /// The value of `self`.
    pub this: Option<&'a Value>,
    /// The instance that `this` is the value of, if it is declared.
    pub site: Option<&'a Site>,
}

impl Walk {
    pub fn names<'a>(&'a self, frame: &'a Frame) -> Names<'a> {
        Names { walk: self, frame, each: None, this: None, site: None }
    }
}

impl<'a> Names<'a> {
    pub fn with(self, each: &'a Each) -> Self {
        Self { each: Some(each), ..self }
    }

    pub fn evaluate(&self, expr: &Expr) -> Result<Value> {
        self.walk.evaluator.evaluate(expr, self)
    }

    fn declared(&self, node: Node, steps: &[Step]) -> (Value, usize) {
        let declaration = &self.walk.program.graph[node];
        match &declaration.kind {
            Kind::Close => self.module(node, steps),
            _ => self.own_block(node, steps).unwrap_or_else(|| (self.frame.get(declaration.slot), 0)),
        }
    }

    fn own_block(&self, node: Node, steps: &[Step]) -> Option<(Value, usize)> {
        let (site, this) = (self.site.filter(|site| site.node == node)?, self.this?);
        let repetition = &site.resource.block.repetition;
        let leader = match &site.own_block {
            OwnBlock::Nothing => return None,
            OwnBlock::Alone => {
                return Some((gather(repetition, std::iter::once((site.each.key.clone(), this.clone()))), 0));
            }
            OwnBlock::Leads => this,
            OwnBlock::Follows(leader) => leader,
        };
        (instance_key(repetition, steps)? == site.resource.leader.as_ref()?.key).then(|| (leader.clone(), 1))
    }

    /// One output is read on its own, since the module's others may not be ready.
    fn module(&self, close: Node, steps: &[Step]) -> (Value, usize) {
        let (walk, declaration) = (self.walk, &self.walk.program.graph[close]);
        let whole = &self.frame.slots[declaration.slot];
        if let Some(value) = whole.get() {
            return (value.clone(), 0);
        }
        let instances = walk.children(self.frame, declaration.module);
        let Some((key, output, used)) = walk.program.output_reference(declaration.module, steps) else {
            return (whole.get_or_init(|| walk.module_value(declaration.module, instances)).clone(), 0);
        };
        let instance = instances.binary_search_by(|instance| instance.each.key.cmp(&key)).ok();
        match instance.and_then(|position| walk.output_value(&instances[position], output)) {
            Some(value) => (value, used),
            // The evaluator reports the missing key or output.
            None => (walk.module_value(declaration.module, instances), 0),
        }
    }
}

impl Scope for Names<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize)> {
        let (reference, used) = Reference::parse(traversal)?;
        let (walk, any) = (self.walk, |ty| Value::unknown(ty).refined_not_null());
        let value = match (&reference, self.each, self.this) {
            (Reference::Declared(name), ..) => {
                let node = walk.program.lookup(self.frame.module, name, &traversal.span)?;
                let (value, more) = self.declared(node, &traversal.steps[used..]);
                return Ok((value, used + more));
            }
            (Reference::CountIndex, Some(Each { key: Key::Index(index), .. }), _) => Value::count(*index),
            (Reference::CountIndex, Some(_), _) => any(Type::Number),
            (Reference::EachKey, Some(Each { key: Key::Name(name), .. }), _) => Value::key(name),
            // An import's `for_each` may be a list.
            (Reference::EachKey, Some(Each { key: Key::Index(index), .. }), _) => Value::count(*index),
            (Reference::EachKey, Some(_), _) => any(Type::String),
            (Reference::EachValue, Some(each), _) => {
                each.value.clone().unwrap_or_else(|| Value::unknown(Type::Dynamic))
            }
            (Reference::This, _, Some(value)) => value.clone(),
            (Reference::ModulePath, ..) => Value::string(&walk.program.config.node(self.frame.module).dir),
            (Reference::RootPath, ..) => Value::string("."),
            (Reference::WorkingFolder, ..) => Value::string(walk.settings.original_dir.to_string_lossy()),
            (Reference::Workspace, ..) => Value::string(&walk.settings.workspace),
            (Reference::Applying, ..) => Value::bool(walk.applying).marked(Marks::EPHEMERAL),
            _ => return Err(reference.misplaced(traversal).into()),
        };
        Ok((value, used))
    }

    fn call_provider(&self, name: &FunctionName, arguments: Vec<Value>, span: &Span) -> Result<Value> {
        let result = self.walk.call_function(self.frame.module, name, arguments);
        result.map_err(|problems| problems.map(|problem| problem.at(span)))
    }
}
