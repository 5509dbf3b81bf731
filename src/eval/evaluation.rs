//! The evaluation of one expression: its loop variables, its errors, and the simple constructs.
//!
//! An expression that fails still gives a value, an unknown of the best type it can tell. That lets one pass find
//! several errors, and a conditional takes its type from both arms even when the untaken one fails.
//!
//! Some constructs drop the marks of an unknown operand, just where OpenTofu does. The value has them once it is known.

use std::ops::Range;

use super::limits::{self, Level, Limit};
use super::{Evaluator, Scope, messages};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span, Str};
use crate::syntax::{Expr, ExprKind, ObjectItem, Traversal};
use crate::value::{Fields, Marks, Type, Value, convert};

const MAX_REPORTED: usize = 20;
const MAX_NOTES: usize = 8;

pub(super) struct Evaluation<'a> {
    pub evaluator: &'a Evaluator,
    pub scope: &'a dyn Scope,
    /// The variables of the enclosing loops, innermost last.
    pub variables: Vec<(Str, Value)>,
    pub loops: Loops,
    reported: Vec<Diagnostic>,
    /// Counts the failures that were not worth a report too.
    failures: usize,
    /// Failures are expected and will be dropped, so no time goes into describing them.
    silent: bool,
    /// What nothing can recover from: an invalid reference, or a limit.
    fatal: Vec<Diagnostic>,
    exhausted: bool,
}

/// What the enclosing loops amount to.
#[derive(Clone, Copy)]
pub(super) struct Loops {
    /// The marks of their collections. Loop variables do not carry them, but are just as secret.
    pub marks: Marks,
    pub rounds: usize,
}

/// A moment in an evaluation, to ask what has failed since.
#[derive(Clone, Copy)]
pub(super) struct Checkpoint {
    reported: usize,
    failures: usize,
}

/// The value of an expression that failed, or of which nothing can be known yet.
pub(super) fn anything() -> Value {
    Value::unknown(Type::Dynamic)
}

impl<'a> Evaluation<'a> {
    pub fn new(evaluator: &'a Evaluator, scope: &'a dyn Scope) -> Self {
        Self {
            evaluator,
            scope,
            variables: Vec::new(),
            loops: Loops { marks: Marks::NONE, rounds: 1 },
            reported: Vec::new(),
            failures: 0,
            silent: false,
            fatal: Vec::new(),
            exhausted: false,
        }
    }

    pub fn run(mut self, expr: &Expr) -> Result<Value> {
        let _level = Level::start_evaluation();
        let value = self.value(expr);
        if self.failures == 0 && self.fatal.is_empty() {
            return Ok(value);
        }
        Err(self.fatal.into_iter().chain(self.reported).collect())
    }

    pub fn value(&mut self, expr: &Expr) -> Value {
        let Some(_level) = self.within(Level::descend(), &expr.span) else { return anything() };
        let value = match &expr.kind {
            ExprKind::Literal(value) => return value.clone(),
            ExprKind::Traversal(traversal) => return self.traversal(traversal, expr),
            ExprKind::Wrapped(inner) => return self.value(inner),
            ExprKind::Access { base, accesses } => self.access(base, accesses, expr),
            ExprKind::Tuple(elements) => self.tuple(elements),
            ExprKind::Object(items) => self.object(items),
            ExprKind::Call(call) => self.call(call, expr),
            ExprKind::Unary(operator, operand) => self.unary(*operator, operand),
            ExprKind::Binary { first, rest } => self.binary(first, rest, expr),
            ExprKind::Conditional(conditional) => self.conditional(conditional, expr),
            ExprKind::For(each) => self.for_each(each, &expr.span),
            ExprKind::Template(parts) => self.template(parts),
            ExprKind::Join(rounds) => self.join(rounds),
            ExprKind::JsonString(string) => match &string.template {
                Ok(template) => return self.value(template),
                Err(errors) => self.abort(errors.clone()),
            },
        };
        self.within(limits::check_value(&value), &expr.span).map_or_else(anything, |()| value)
    }

    fn traversal(&mut self, traversal: &Traversal, expr: &Expr) -> Value {
        match self.resolve(traversal) {
            Ok((value, used)) => self.steps(value, traversal.steps.get(used..).unwrap_or_default(), expr),
            Err(errors) => self.abort(errors),
        }
    }

    fn variable(&self, name: &str) -> Option<&Value> {
        self.variables.iter().rev().find(|(each, _)| **each == *name).map(|(_, value)| value)
    }

    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize)> {
        self.variable(&traversal.root).map_or_else(|| self.scope.resolve(traversal), |value| Ok((value.clone(), 0)))
    }

    fn tuple(&mut self, elements: &[Expr]) -> Value {
        let mut members = Vec::with_capacity(elements.len());
        for element in elements {
            members.push(self.value(element));
        }
        Value::tuple(members)
    }

    fn object(&mut self, items: &[ObjectItem]) -> Value {
        let (mut fields, mut marks, mut known) = (Fields::new(), Marks::NONE, true);
        for item in items {
            let key = match &item.key.kind {
                ExprKind::Traversal(traversal) if !traversal.steps.is_empty() => {
                    self.fail(&item.key, messages::ambiguous_key)
                }
                _ => self.required(&item.key, &Type::String, "key"),
            };
            let value = self.value(&item.value);
            marks |= key.marks();
            match key.as_shared_str() {
                Some(key) => drop(fields.insert(key.clone(), value)),
                None => known = false,
            }
        }
        if known { Value::object(fields).marked(marks) } else { anything() }
    }

    /// Evaluates `expr` to a primitive `ty` that is not null. After a failure it is unknown.
    pub fn required(&mut self, expr: &Expr, ty: &Type, role: &str) -> Value {
        let start = self.checkpoint();
        let value = self.value(expr);
        if self.failed_since(start) { Value::unknown(ty.clone()) } else { self.require(value, expr, ty, role) }
    }

    pub fn require(&mut self, value: Value, expr: &Expr, ty: &Type, role: &str) -> Value {
        if value.is_null() {
            self.fail(expr, || messages::null(role, ty));
            return Value::unknown(ty.clone());
        }
        self.converted(value, expr, ty, role).unwrap_or_else(|| Value::unknown(ty.clone()))
    }

    pub fn converted(&mut self, value: Value, expr: &Expr, ty: &Type, role: &str) -> Option<Value> {
        let secret = self.is_secret(&value);
        convert(&value, ty).map_err(|error| self.fail(expr, || messages::unsuitable(role, &error, secret))).ok()
    }

    /// Whether a message must not quote `value`, nor its keys.
    pub fn is_secret(&self, value: &Value) -> bool {
        !(value.marks() | self.loops.marks).is_empty()
    }

    /// Records an error at `expr`, with the values that it refers to.
    pub fn fail(&mut self, expr: &Expr, describe: impl FnOnce() -> Diagnostic) -> Value {
        self.fail_at(&expr.span, expr, describe)
    }

    /// As `fail`, at a part of `expr`. A place is described once: a loop may fail there in every round, and a
    /// suggestion takes a pass over a map's keys.
    pub fn fail_at(&mut self, span: &Span, expr: &Expr, describe: impl FnOnce() -> Diagnostic) -> Value {
        self.failures += 1;
        let is_new = || self.reported.iter().all(|earlier| earlier.span.as_ref() != Some(span));
        if !self.silent && self.reported.len() < MAX_REPORTED && is_new() {
            let error = Diagnostic { notes: self.notes(expr), ..describe().at(span) };
            self.reported.push(error);
        }
        anything()
    }

    /// Records errors that are already described.
    pub fn fail_with(&mut self, errors: Diagnostics) -> Value {
        self.failures += 1;
        if !self.silent {
            errors.into_iter().for_each(|error| add_once(&mut self.reported, error));
        }
        anything()
    }

    pub fn notes(&mut self, expr: &Expr) -> Vec<String> {
        let mut traversals = Vec::new();
        expr.traversals(&mut |traversal| traversals.push(traversal));
        let mut notes = Vec::new();
        for traversal in traversals.into_iter().take(4 * MAX_NOTES) {
            let note = self.note(traversal, expr).filter(|note| !notes.contains(note));
            notes.extend(note);
        }
        notes.truncate(MAX_NOTES);
        notes
    }

    /// Describes the longest leading part of `traversal` that has a value.
    fn note(&mut self, traversal: &Traversal, expr: &Expr) -> Option<String> {
        let (mut value, mut used) = self.resolve(traversal).ok()?;
        if self.variable(&traversal.root).is_some() {
            value = value.marked(self.loops.marks);
        }
        for step in traversal.steps.iter().skip(used) {
            let (next, failed) = self.silently(|this| this.steps(value.clone(), std::slice::from_ref(step), expr));
            if failed {
                break;
            }
            (value, used) = (next, used + 1);
        }
        Some(messages::note(traversal, used, &value))
    }

    fn abort(&mut self, errors: Diagnostics) -> Value {
        self.failures += 1;
        errors.into_iter().for_each(|error| add_once(&mut self.fatal, error));
        anything()
    }

    /// Once a limit is passed, nothing more is evaluated.
    pub fn within<T>(&mut self, checked: std::result::Result<T, Limit>, span: &Span) -> Option<T> {
        match checked {
            _ if self.exhausted => self.failures += 1,
            Ok(granted) => return Some(granted),
            Err(limit) => {
                self.exhausted = true;
                self.abort(limit.diagnostic().at(span).into());
            }
        }
        None
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { reported: self.reported.len(), failures: self.failures }
    }

    pub fn failed_since(&self, start: Checkpoint) -> bool {
        self.failed_between(start..self.checkpoint())
    }

    pub fn failed_between(&self, Range { start, end }: Range<Checkpoint>) -> bool {
        end.failures > start.failures
    }

    /// Drops the failures between two checkpoints.
    pub fn forgive(&mut self, Range { start, end }: Range<Checkpoint>) {
        self.reported.drain(start.reported..end.reported);
        self.failures -= end.failures - start.failures;
    }

    /// The result of `attempt`, and whether it failed. The failures are dropped.
    pub fn silently(&mut self, attempt: impl FnOnce(&mut Self) -> Value) -> (Value, bool) {
        let (start, was_silent) = (self.checkpoint(), std::mem::replace(&mut self.silent, true));
        let value = attempt(self);
        let failed = self.failed_since(start);
        self.forgive(start..self.checkpoint());
        self.silent = was_silent;
        (value, failed)
    }

    /// Whether describing a failure would be wasted.
    pub fn is_silent(&self) -> bool {
        self.silent || self.exhausted
    }
}

/// A loop meets the same mistake in every round.
fn add_once(errors: &mut Vec<Diagnostic>, error: Diagnostic) {
    let is_repeat = errors.iter().any(|earlier| (&earlier.span, &earlier.detail) == (&error.span, &error.detail));
    if !is_repeat && errors.len() < MAX_REPORTED {
        errors.push(error);
    }
}
