//! How a function is declared, and the part of a call that all functions share.

use super::call::{Call, Failure, Result, convert_argument};
use crate::diagnostic::Diagnostics;
use crate::eval::{Evaluator, Scope};
use crate::value::{Marks, Type, Value};

#[derive(Clone, Debug)]
pub struct CallError {
    /// The position of the argument at fault.
    pub argument: Option<usize>,
    /// Quotes no marked value.
    pub message: String,
    /// What went wrong inside a template.
    pub nested: Diagnostics,
}

/// A `Type` that can be written in a static.
#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    Any,
    Bool,
    Number,
    Text,
    List(&'static Shape),
    Set(&'static Shape),
    Map(&'static Shape),
}

impl Shape {
    fn ty(self) -> Type {
        match self {
            Self::Any => Type::Dynamic,
            Self::Bool => Type::Bool,
            Self::Number => Type::Number,
            Self::Text => Type::String,
            Self::List(element) => Type::list(element.ty()),
            Self::Set(element) => Type::set(element.ty()),
            Self::Map(element) => Type::map(element.ty()),
        }
    }
}

/// By default null is an error, an unknown makes the result unknown, and marks at any depth move to the result.
#[derive(Clone, Copy, Debug)]
pub(super) struct Parameter {
    name: &'static str,
    shape: Shape,
    takes_null: bool,
    takes_unknown: bool,
    takes_marks: bool,
    needs_type: bool,
    marks_late: bool,
}

impl Parameter {
    pub const fn new(name: &'static str, shape: Shape) -> Self {
        Self {
            name,
            shape,
            takes_null: false,
            takes_unknown: false,
            takes_marks: false,
            needs_type: false,
            marks_late: false,
        }
    }

    pub const fn or_null(self) -> Self {
        Self { takes_null: true, ..self }
    }

    pub const fn or_unknown(self) -> Self {
        Self { takes_unknown: true, ..self }
    }

    /// The body decides which marks reach the result.
    pub const fn with_marks(self) -> Self {
        Self { takes_marks: true, ..self }
    }

    /// The argument's marks reach the result only once that is known.
    pub const fn marks_late(self) -> Self {
        Self { marks_late: true, ..self }
    }

    /// When not even the argument's type is known, nothing is known of the result.
    pub const fn typed(self) -> Self {
        Self { needs_type: true, ..self }
    }

    fn accept(&self, position: usize, argument: &Value) -> Result<Value> {
        if argument.is_null() && !self.takes_null {
            return Err(Failure::at(position, "must not be null"));
        }
        convert_argument(position, argument, &self.shape.ty())
    }
}

type Body = fn(&Call) -> Result<Value>;
type ResultType = fn(&Call) -> Result<Type>;

#[derive(Debug)]
pub struct Function {
    name: &'static str,
    parameters: &'static [Parameter],
    /// A parameter for further arguments, with the fewest and the most of them.
    rest: Option<(Parameter, usize, usize)>,
    returns: Shape,
    narrower_type: Option<ResultType>,
    never_null: bool,
    pure: bool,
    console_only: bool,
    body: Body,
}

impl Function {
    pub(super) const fn new(name: &'static str, parameters: &'static [Parameter], returns: Shape, body: Body) -> Self {
        let (never_null, pure, console_only) = (true, true, false);
        Self { name, parameters, rest: None, returns, narrower_type: None, never_null, pure, console_only, body }
    }

    pub(super) const fn at_least(self, fewest: usize, parameter: Parameter) -> Self {
        self.between(fewest, usize::MAX, parameter)
    }

    pub(super) const fn between(self, fewest: usize, most: usize, parameter: Parameter) -> Self {
        Self { rest: Some((parameter, fewest, most)), ..self }
    }

    /// Gives the type of the result, or finds a mistake early, when an unknown argument keeps the body from running.
    pub(super) const fn if_unknown(self, result_type: ResultType) -> Self {
        Self { narrower_type: Some(result_type), ..self }
    }

    /// An unknown result may turn out to be null.
    pub(super) const fn nullable(self) -> Self {
        Self { never_null: false, ..self }
    }

    /// Each call gives another result, so a plan has none.
    pub(super) const fn impure(self) -> Self {
        Self { pure: false, ..self }
    }

    pub(super) const fn console_only(self) -> Self {
        Self { console_only: true, ..self }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn is_console_only(&self) -> bool {
        self.console_only
    }

    pub fn call(
        &self,
        arguments: Vec<Value>,
        evaluator: &Evaluator,
        scope: &dyn Scope,
    ) -> std::result::Result<Value, CallError> {
        self.run(&arguments, evaluator, scope).map_err(|failure| self.explain(failure, &arguments))
    }

    fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().chain(self.rest.iter().map(|(parameter, ..)| parameter).cycle())
    }

    fn run(&self, originals: &[Value], evaluator: &Evaluator, scope: &dyn Scope) -> Result<Value> {
        self.check_count(originals.len())?;
        let mut call = Call { arguments: Vec::with_capacity(originals.len()), originals, evaluator, scope };
        let (mut marks, mut early_marks) = (Marks::NONE, Marks::NONE);
        let mut runnable = self.pure || !evaluator.environment().pure_only;
        let mut typed = true;
        for (position, (original, parameter)) in originals.iter().zip(self.parameters()).enumerate() {
            let mut argument = parameter.accept(position, original)?;
            if !parameter.takes_marks {
                marks |= argument.deep_marks();
                if !parameter.marks_late {
                    early_marks |= argument.deep_marks();
                }
                argument = argument.unmarked_deep();
            }
            runnable &= argument.is_known() || parameter.takes_unknown;
            typed &= !(parameter.needs_type && argument.is_untyped());
            call.arguments.push(argument);
        }
        let marks = if runnable && typed { marks } else { early_marks };
        let result = match self.narrower_type {
            _ if !typed => Value::unknown(Type::Dynamic),
            _ if runnable => (self.body)(&call)?,
            Some(result_type) => Value::unknown(result_type(&call)?),
            None => Value::unknown(self.returns.ty()),
        };
        Ok(if self.never_null && !result.is_known() { result.refined_not_null() } else { result }.marked(marks))
    }

    fn check_count(&self, given: usize) -> Result<()> {
        let (fewest, most) = self.rest.map_or((0, 0), |(_, fewest, most)| (fewest, most));
        let (fewest, most) = (fewest + self.parameters.len(), most.saturating_add(self.parameters.len()));
        if (fewest..=most).contains(&given) {
            return Ok(());
        }
        let expected = match (fewest, most) {
            (1, 1) => "1 argument".to_owned(),
            (1, usize::MAX) => "at least 1 argument".to_owned(),
            (_, usize::MAX) => format!("at least {fewest} arguments"),
            _ if fewest == most => format!("{most} arguments"),
            _ => format!("{fewest} to {most} arguments"),
        };
        let fixed = self.parameters.iter().map(|parameter| parameter.name.to_owned());
        let names: Vec<_> = fixed.chain(self.rest.map(|(parameter, ..)| format!("{}...", parameter.name))).collect();
        Err(Failure::new(format!("{}({}) takes {expected}, but got {given}", self.name, names.join(", "))))
    }

    fn explain(&self, failure: Failure, arguments: &[Value]) -> CallError {
        let Failure { argument, mut message, specifics, mut nested } = failure;
        if let Some(parameter) = argument.and_then(|position| self.parameters().nth(position)) {
            message = format!("\"{}\" {message}", parameter.name);
        }
        // A template's own messages hide its marked variables, but they show its source, which is the first argument.
        let hide_nested = !nested.is_empty() && arguments.first().is_some_and(|source| !source.deep_marks().is_empty());
        let hide_specifics = specifics.is_some() && arguments.iter().any(|each| !each.deep_marks().is_empty());
        if hide_nested || hide_specifics {
            nested = Diagnostics::new();
            message += " (details are hidden, since an argument is sensitive or ephemeral)";
        } else if let Some(specifics) = specifics {
            message = format!("{message}: {specifics}");
        }
        CallError { argument, message, nested }
    }
}
