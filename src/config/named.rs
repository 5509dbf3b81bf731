//! `variable`, `output` and `check` blocks, and the conditions in them.

use super::decode::{Decoder, Shape, constant, hide_source};
use super::references::{first_attribute, traversals};
use super::{Check, Condition, Output, ResourceBlock, Variable, calls};
use crate::diagnostic::Diagnostic;
use crate::eval::TypeConstraint;
use crate::syntax::{Block, Content, Expr};
use crate::value::{Type, Value};

const VARIABLE: Shape = Shape {
    attributes: &["type", "default", "description", "sensitive", "ephemeral", "nullable", "deprecated", "const"],
    blocks: &[("validation", &[])],
};
const OUTPUT: Shape = Shape {
    attributes: &["value", "type", "description", "sensitive", "ephemeral", "deprecated", "depends_on"],
    blocks: &[("precondition", &[])],
};
const CHECK: Shape = Shape { attributes: &[], blocks: &[("assert", &[]), ("data", &["TYPE", "NAME"])] };
const CONDITION: Shape = Shape { attributes: &["condition", "error_message"], blocks: &[] };

impl Decoder {
    pub fn variable(&mut self, block: &Block) -> Option<Variable> {
        self.check_labels(block);
        let name = block.labels.first()?;
        if calls::is_meta_argument(name) {
            let hint = "It has its own meaning in a module block. Choose another name.";
            self.error(&block.span, format!("A variable cannot be named \"{name}\""), hint);
        }
        let content = self.content(&block.body, &VARIABLE);
        let constraint = self.constraint(&content);
        let mut variable = Variable {
            name: name.clone(),
            typed: constraint.is_some(),
            constraint: constraint.unwrap_or_else(TypeConstraint::any),
            default: None,
            nullable: self.flag(&content, "nullable").unwrap_or(true),
            sensitive: self.flag(&content, "sensitive").unwrap_or(false),
            ephemeral: self.flag(&content, "ephemeral").unwrap_or(false),
            deprecated: self.deprecation(&content),
            description: self.text(&content, "description"),
            validations: self.conditions(&content, "validation"),
            span: block.span.clone(),
        };
        // Any variable may be used in a module source, so `const` only needs to be well formed.
        self.flag(&content, "const");
        variable.default = content.attribute("default").map(|default| self.default_value(&variable, &default.expr));
        for Condition { condition, .. } in &variable.validations {
            let found = traversals(condition);
            if !found.is_empty() && !found.iter().any(|it| &*it.root == "var" && first_attribute(it) == Some(name)) {
                self.error(
                    &condition.span,
                    "The condition does not test this variable",
                    format!("Use var.{name} in it."),
                );
            }
        }
        Some(variable)
    }

    /// An invalid default gives null, so that the variable is not also reported as missing.
    fn default_value(&mut self, variable: &Variable, expr: &Expr) -> Value {
        let invalid =
            || Diagnostic::error(format!("Invalid default for variable \"{}\"", variable.name)).at(&expr.span);
        let mut result = constant(expr).and_then(|value| {
            if value.is_null() && !variable.nullable {
                return Err(invalid().hint("It cannot be null while nullable = false.").into());
            }
            variable.constraint.apply(&value).map_err(|error| invalid().detail(error).into())
        });
        if !variable.marks().is_empty() {
            result = result.map_err(hide_source);
        }
        self.diagnostics.keep(result).unwrap_or_else(|| Value::null(Type::Dynamic))
    }

    fn constraint(&mut self, content: &Content) -> Option<TypeConstraint> {
        let expr = self.native(&content.attribute("type")?.expr)?;
        self.diagnostics.keep(TypeConstraint::parse(&expr))
    }

    fn deprecation(&mut self, content: &Content) -> Option<String> {
        let message = self.text(content, "deprecated")?;
        if message.trim().is_empty() {
            let span = &content.attribute("deprecated")?.expr.span;
            self.error(span, "The deprecation message is empty", "Say what to use instead.");
        }
        Some(message)
    }

    pub fn output(&mut self, block: &Block) -> Option<Output> {
        self.check_labels(block);
        let content = self.content(&block.body, &OUTPUT);
        Some(Output {
            name: block.labels.first()?.clone(),
            constraint: self.constraint(&content),
            sensitive: self.flag(&content, "sensitive").unwrap_or(false),
            ephemeral: self.flag(&content, "ephemeral").unwrap_or(false),
            deprecated: self.deprecation(&content),
            description: self.text(&content, "description"),
            depends_on: self.depends_on(&content),
            preconditions: self.conditions(&content, "precondition"),
            expr: self.required(block, &content, "value")?,
            span: block.span.clone(),
        })
    }

    /// A check, and the data source that it may hold.
    pub fn check(&mut self, block: &Block) -> Option<(Check, Option<ResourceBlock>)> {
        self.check_labels(block);
        let name = block.labels.first()?;
        let content = self.content(&block.body, &CHECK);
        if content.blocks_of("assert").next().is_none() {
            self.error(&block.span, "This check asserts nothing", "Add an assert block.");
        }
        let data = self.single(&content, "data").and_then(|data| self.resource(data, Some(name.clone())));
        Some((
            Check { name: name.clone(), asserts: self.conditions(&content, "assert"), span: block.span.clone() },
            data,
        ))
    }

    pub fn conditions(&mut self, content: &Content, kind: &str) -> Vec<Condition> {
        content.blocks_of(kind).filter_map(|block| self.condition(block)).collect()
    }

    fn condition(&mut self, block: &Block) -> Option<Condition> {
        let content = self.content(&block.body, &CONDITION);
        let error_message = self.required(block, &content, "error_message");
        let condition = self.required(block, &content, "condition")?;
        if traversals(&condition).is_empty() {
            let hint = "Refer to the variable, resource or other object that it tests.";
            self.error(&condition.span, "The condition refers to nothing", hint);
        }
        Some(Condition { condition, error_message: error_message? })
    }
}
