//! Function calls, and the functions that take expressions: `try`, `can` and `convert`.

use super::evaluation::{Evaluation, anything};
use super::functions::{self, Function};
use super::{TypeConstraint, messages};
use crate::syntax::{Call, Expr, ExprKind};
use crate::value::{Type, Value};

impl Evaluation<'_> {
    pub fn call(&mut self, call: &Call, whole: &Expr) -> Value {
        let function = functions::lookup(&call.name)
            .filter(|found| !found.is_console_only() || self.evaluator.environment().console);
        match (function, call.name.namespace.as_slice()) {
            (Some(function), _) => match self.arguments(call) {
                Ok(arguments) => self.call_built_in(function, arguments, call, whole),
                Err(result) => result,
            },
            (None, []) => self.call_special(call, whole),
            (None, [core]) if &**core == "core" => self.call_special(call, whole),
            (None, [kind, provider, ..]) if &**kind == "provider" && &**provider != "terraform" => {
                self.call_provider(call, whole)
            }
            (None, _) => self.fail_at(&call.name_span, whole, || messages::unknown_function(call)),
        }
    }

    /// The arguments, or else the result of a call that cannot go ahead.
    fn arguments(&mut self, call: &Call) -> Result<Vec<Value>, Value> {
        let start = self.checkpoint();
        let mut arguments = Vec::with_capacity(call.arguments.len());
        for argument in &call.arguments {
            arguments.push(self.value(argument));
        }
        if self.failed_since(start) {
            return Err(anything());
        }
        if let Some((expr, last)) = call.arguments.last().zip(arguments.pop_if(|_| call.expand_last)) {
            arguments.extend(self.expand(&last, expr)?);
        }
        Ok(arguments)
    }

    fn expand(&mut self, list: &Value, expr: &Expr) -> Result<Vec<Value>, Value> {
        match list.elements() {
            Some(elements) => Ok(elements.iter().map(|element| element.clone().marked(list.marks())).collect()),
            None if !list.is_known() && (list.is_untyped() || functions::is_sequence(list)) => Err(anything()),
            None => Err(self.fail(expr, || messages::not_expandable(list))),
        }
    }

    fn call_built_in(&mut self, function: &Function, arguments: Vec<Value>, call: &Call, whole: &Expr) -> Value {
        let marks = self.loops.marks;
        let needs_censor = !marks.is_empty() && !self.is_silent();
        let marked = needs_censor.then(|| arguments.iter().map(|each| each.clone().marked(marks)).collect());
        let mut error = match function.call(arguments, self.evaluator, self.scope) {
            Ok(result) => return result,
            Err(error) => error,
        };
        // The elements of a marked collection are bare inside a loop. Told that they are secret, a function quotes none.
        if let Some(marked) = marked {
            let censored = function.call(marked, self.evaluator, self.scope).err();
            error.message = censored.map_or_else(|| messages::HIDDEN.to_owned(), |censored| censored.message);
            error.nested = Default::default();
        }
        let culprit = error.argument.and_then(|position| call.arguments.get(position).or(call.arguments.last()));
        self.fail(culprit.unwrap_or(whole), || messages::call_failed(call, culprit.is_some(), &error.message));
        self.fail_with(error.nested)
    }

    fn call_provider(&mut self, call: &Call, whole: &Expr) -> Value {
        let arguments = match self.arguments(call) {
            Ok(arguments) => arguments,
            Err(result) => return result,
        };
        self.scope.call_provider(&call.name, arguments, &whole.span).unwrap_or_else(|errors| {
            let secret = !self.loops.marks.is_empty();
            self.fail_with(errors.map(|error| if secret { error.detail(messages::HIDDEN) } else { error }))
        })
    }

    fn call_special(&mut self, call: &Call, whole: &Expr) -> Value {
        let usage = match (&*call.name.name, call.arguments.as_slice()) {
            ("try" | "can", [others @ .., last]) if call.expand_last => {
                return self.expand_special(call, others, last, whole);
            }
            ("try", [_, ..]) => return self.first_success(call, whole),
            ("can", [attempt]) => return self.can(attempt),
            ("convert", [value, ty]) if !call.expand_last => return self.convert(value, ty),
            ("try", _) => "it takes at least 1 argument",
            ("can", _) => "it takes 1 argument",
            ("convert", _) => "it takes 2 arguments, a value and a type",
            _ => return self.fail_at(&call.name_span, whole, || messages::unknown_function(call)),
        };
        self.fail(whole, || messages::call_failed(call, false, usage))
    }

    /// Calls again, with the elements of `last` written out as arguments.
    fn expand_special(&mut self, call: &Call, others: &[Expr], last: &Expr, whole: &Expr) -> Value {
        let list = self.value(last);
        let literal = |value| Expr { kind: ExprKind::Literal(value), span: last.span.clone() };
        match self.expand(&list, last) {
            Ok(values) => {
                let arguments = others.iter().cloned().chain(values.into_iter().map(literal)).collect();
                self.call_special(&Call { arguments, expand_last: false, ..call.clone() }, whole)
            }
            Err(result) => result,
        }
    }

    fn first_success(&mut self, call: &Call, whole: &Expr) -> Value {
        for attempt in &call.arguments {
            match self.silently(|this| this.value(attempt)) {
                (_, true) => {}
                (value, false) if value.is_wholly_known() => return value,
                // With unknown parts it may yet fail, and then the result is another argument.
                _ => return anything(),
            }
        }
        self.fail_at(&call.name_span, whole, || messages::call_failed(call, false, "every argument failed"));
        if !self.is_silent() {
            call.arguments.iter().for_each(|attempt| drop(self.value(attempt)));
        }
        anything()
    }

    fn can(&mut self, attempt: &Expr) -> Value {
        match self.silently(|this| this.value(attempt)) {
            (_, true) => Value::bool(false),
            (value, false) if value.is_wholly_known() => Value::bool(true),
            _ => Value::unknown(Type::Bool),
        }
    }

    fn convert(&mut self, expr: &Expr, ty: &Expr) -> Value {
        let value = self.value(expr);
        let marks = value.deep_marks();
        match TypeConstraint::parse(ty).map(|constraint| constraint.apply(&value.unmarked_deep())) {
            Ok(Ok(converted)) => converted.marked(marks),
            Ok(Err(error)) => {
                let secret = !(marks | self.loops.marks).is_empty();
                self.fail(expr, || messages::unsuitable("value to convert", &error, secret))
            }
            Err(errors) => self.fail_with(errors),
        }
    }
}
