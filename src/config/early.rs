//! Evaluating variables and locals before there is a plan, for module sources and backends.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::references::{first_attribute, traversals};
use super::{Config, Inputs, Module, ModuleId, ModuleNode, Snapshot, Source, Variable};
use crate::address::ModulePath;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span, Str};
use crate::eval::{Evaluator, Scope};
use crate::syntax::{Expr, Traversal};
use crate::value::Value;

/// Evaluates an expression of the root module that depends on no resource or module output. Marks are kept.
pub fn evaluate_early(
    source: &dyn Source,
    root: &Module,
    inputs: &Inputs,
    workspace: &str,
    expr: &Expr,
) -> Result<Value> {
    let node = ModuleNode::new(ModulePath::default(), None, ".".into(), Arc::new(root.clone()));
    let config = Config { modules: vec![node], snapshot: Snapshot::default() };
    EarlyEvaluator::new(source.evaluator(), inputs, workspace).evaluate(&config, ModuleId::ROOT, expr)
}

/// Remembers each variable and local that it has needed.
pub(super) struct EarlyEvaluator<'a> {
    inputs: &'a Inputs,
    workspace: &'a str,
    evaluator: Evaluator,
    known: FxHashMap<Name, Value>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Name {
    Variable(ModuleId, Str),
    Local(ModuleId, Str),
}

impl<'a> EarlyEvaluator<'a> {
    pub fn new(evaluator: Evaluator, inputs: &'a Inputs, workspace: &'a str) -> Self {
        Self { inputs, workspace, evaluator, known: FxHashMap::default() }
    }

    /// The value of `expr` in a module, with its marks.
    pub fn evaluate(&mut self, config: &Config, id: ModuleId, expr: &Expr) -> Result<Value> {
        // An explicit stack, since a chain of locals can be of any length.
        let mut stack = names(id, expr);
        let mut waiting = FxHashSet::default();
        while let Some((name, span)) = stack.pop() {
            if self.known.contains_key(&name) {
                continue;
            }
            let definition = definition(config, &name);
            let mut needs = definition.map_or_default(|(id, expr)| names(id, expr));
            needs.retain(|(need, _)| !self.known.contains_key(need));
            if needs.is_empty() {
                let value = definition.map(|(id, expr)| self.evaluate_ready(config, id, expr)).transpose()?;
                self.known.insert(name.clone(), self.declared(config, &name, value, span)?);
            } else if waiting.insert(name.clone()) {
                stack.push((name, span));
                stack.extend(needs);
            } else {
                return Err(Diagnostic::error("This value depends on itself").at(span).into());
            }
        }
        self.evaluate_ready(config, id, expr)
    }

    fn evaluate_ready(&self, config: &Config, id: ModuleId, expr: &Expr) -> Result<Value> {
        self.evaluator.evaluate(expr, &EarlyScope { early: self, config, id })
    }

    /// The value of a name, given that of its definition if it has one.
    fn declared(&self, config: &Config, name: &Name, value: Option<Value>, span: &Span) -> Result<Value> {
        let undeclared = |what: &str, name: &str, declared: Vec<&Str>| {
            Diagnostic::error(format!("No {what} is named \"{name}\"")).at(span).suggest(name, declared).into()
        };
        match name {
            Name::Local(id, name) => {
                value.ok_or_else(|| undeclared("local value", name, config.node(*id).module.locals.keys().collect()))
            }
            Name::Variable(id, name) => {
                let variables = &config.node(*id).module.variables;
                let variable =
                    variables.get(name).ok_or_else(|| undeclared("variable", name, variables.keys().collect()));
                let variable = variable?;
                let given = if *id == ModuleId::ROOT { self.inputs.given(variable).transpose()? } else { value };
                variable_value(variable, given, span)
            }
        }
    }
}

fn variable_value(variable: &Variable, given: Option<Value>, span: &Span) -> Result<Value> {
    let name = &variable.name;
    let value = match given.filter(|value| variable.nullable || !value.is_null()) {
        // Marked first, so that an error quotes none of its keys.
        Some(value) => variable.constraint.apply(&value.marked(variable.marks())).map_err(|error| {
            Diagnostic::error(format!("Invalid value for variable \"{name}\"")).detail(error).at(&variable.span)
        }),
        None => variable.default.clone().ok_or_else(|| {
            let error = Diagnostic::error(format!("No value for required variable \"{name}\"")).at(span);
            error.detail("It is needed to load the configuration.").hint("Give it a value or a default.")
        }),
    };
    Ok(value?.marked(variable.marks()))
}

/// The expression that gives a name its value, and the module that it is written in.
fn definition<'c>(config: &'c Config, name: &Name) -> Option<(ModuleId, &'c Expr)> {
    match name {
        Name::Local(id, name) => Some((*id, &config.node(*id).module.locals.get(name)?.expr)),
        Name::Variable(id, name) => Some((config.node(*id).parent?, &config.call(*id)?.arguments.get(name)?.expr)),
    }
}

fn names(id: ModuleId, expr: &Expr) -> Vec<(Name, &Span)> {
    traversals(expr).into_iter().filter_map(|traversal| Some((name_of(id, traversal)?, &traversal.span))).collect()
}

fn name_of(id: ModuleId, traversal: &Traversal) -> Option<Name> {
    let name = first_attribute(traversal)?.clone();
    match &*traversal.root {
        "var" => Some(Name::Variable(id, name)),
        "local" => Some(Name::Local(id, name)),
        _ => None,
    }
}

struct EarlyScope<'a> {
    early: &'a EarlyEvaluator<'a>,
    config: &'a Config,
    id: ModuleId,
}

impl Scope for EarlyScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize)> {
        let value = match (&*traversal.root, first_attribute(traversal).map(|name| &**name)) {
            ("path", Some("module")) => Some(Value::string(&self.config.node(self.id).dir)),
            ("path", Some("root")) => Some(Value::string(&self.config.node(ModuleId::ROOT).dir)),
            ("terraform" | "tofu", Some("workspace")) => Some(Value::string(self.early.workspace)),
            _ => name_of(self.id, traversal).and_then(|name| self.early.known.get(&name).cloned()),
        };
        value.map(|value| (value, 1)).ok_or_else(|| not_known_yet(&traversal.span))
    }
}

fn not_known_yet(span: &Span) -> Diagnostics {
    Diagnostic::error("This value is not known while the configuration loads")
        .detail("A module source or a backend depends on it.")
        .hint("Use only variables, locals, path.module, path.root and terraform.workspace.")
        .at(span)
        .into()
}
