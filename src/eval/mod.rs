//! Expressions, templates and built-in functions.

mod access;
mod calls;
mod conditional;
mod constraint;
mod evaluation;
mod files;
pub mod functions;
mod limits;
mod loops;
mod messages;
mod operators;
pub mod path;
mod template;

use std::sync::Arc;

pub use constraint::TypeConstraint;
pub use files::{DiskFiles, Files, NoFiles};

use crate::diagnostic::{Diagnostic, Result, Span};
use crate::syntax::{Expr, FunctionName, Traversal};
use crate::value::Value;

/// What the names in an expression mean.
pub trait Scope {
    /// The value of a leading part of the traversal, and how many steps that used. The evaluator applies the rest.
    ///
    /// An error means that the reference itself is invalid, and neither `try` nor an untaken branch hides it. So leave
    /// to the evaluator any step that may fail for some values only, such as an instance key.
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize)>;

    /// Calls `provider::NAME::function(...)`. The functions of `provider::terraform` are built in.
    fn call_provider(&self, name: &FunctionName, _arguments: Vec<Value>, span: &Span) -> Result<Value> {
        let error = Diagnostic::error("Provider functions are not available here").at(span);
        Err(error
            .detail(format!("This expression is evaluated before providers start, so it cannot call {name}."))
            .into())
    }
}

/// Refuses every name.
pub struct NoScope;

impl Scope for NoScope {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize)> {
        let error = Diagnostic::error("References are not allowed here").at(&traversal.span);
        Err(error.detail("This value must be a constant.").hint("If this is meant as text, put it in quotes.").into())
    }
}

#[derive(Clone)]
pub struct Environment {
    pub files: Arc<dyn Files>,
    /// `timestamp`, `uuid` and `bcrypt` are unknown, as they are in a plan.
    pub pure_only: bool,
    pub plan_timestamp: Option<jiff::Timestamp>,
    /// The function `type` exists.
    pub console: bool,
}

pub struct Evaluator {
    environment: Environment,
}

impl Evaluator {
    pub fn new(environment: Environment) -> Self {
        Self { environment }
    }

    /// For expressions that may read no file.
    pub fn constant() -> Self {
        Self::new(Environment { files: Arc::new(NoFiles), pure_only: true, plan_timestamp: None, console: false })
    }

    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    pub fn evaluate(&self, expr: &Expr, scope: &dyn Scope) -> Result<Value> {
        evaluation::Evaluation::new(self, scope).run(expr)
    }

    /// The values that `expr` refers to, such as `var.size is 0`, for a message about it.
    pub fn notes(&self, expr: &Expr, scope: &dyn Scope) -> Vec<String> {
        evaluation::Evaluation::new(self, scope).notes(expr)
    }
}
