//! `condition ? a : b`.

use std::cmp::Ordering;

use super::evaluation::{Evaluation, anything};
use super::messages;
use super::operators::bounds;
use crate::syntax::{Conditional, Expr};
use crate::value::{Bound, Marks, Refinements, Type, Value, unify};

impl Evaluation<'_> {
    /// Both arms are evaluated, as both decide the type and the marks. Only the taken one can fail.
    pub fn conditional(&mut self, conditional: &Conditional, whole: &Expr) -> Value {
        let start = self.checkpoint();
        let written = self.value(&conditional.condition);
        let is_decided = written.is_known() && !self.failed_since(start);
        let condition = if is_decided {
            self.require(written, &conditional.condition, &Type::Bool, "condition")
        } else {
            Value::unknown(Type::Bool).marked(written.marks())
        };
        let then = self.arm(&conditional.then, condition.as_bool() == Some(true));
        let otherwise = self.arm(&conditional.otherwise, condition.as_bool() == Some(false));
        let Some(ty) = result_type(&then, &otherwise) else {
            if self.failed_since(start) {
                return anything();
            }
            let secret = !(then.deep_marks() | otherwise.deep_marks() | self.loops.marks).is_empty();
            return self.fail(whole, || messages::inconsistent_arms(then.type_ref(), otherwise.type_ref(), secret));
        };
        let marks: Marks = [&condition, &then, &otherwise].into_iter().map(Value::marks).collect();
        let result = match condition.as_bool() {
            None if is_decided => return Value::unknown(ty),

            Some(true) => self.converted(then, &conditional.then, &ty, "true result"),
            Some(false) => self.converted(otherwise, &conditional.otherwise, &ty, "false result"),
            None => Some(either(&then, &otherwise, ty.clone())),
        };
        result.unwrap_or_else(|| Value::unknown(ty)).marked(marks)
    }

    fn arm(&mut self, expr: &Expr, taken: bool) -> Value {
        if taken { self.value(expr) } else { self.silently(|this| this.value(expr)).0 }
    }
}

fn result_type(a: &Value, b: &Value) -> Option<Type> {
    let is_bare_null = |value: &Value| value.is_null() && value.is_untyped() && value.marks().is_empty();
    if is_bare_null(a) || is_bare_null(b) {
        Some(if is_bare_null(a) { b.ty() } else { a.ty() })
    } else if a.is_untyped() || b.is_untyped() {
        Some(Type::Dynamic)
    } else {
        unify(&[a.ty(), b.ty()])
    }
}

/// An unknown that may turn out to be either value, with what holds for both.
fn either(a: &Value, b: &Value, ty: Type) -> Value {
    if a.is_null() && b.is_null() {
        return Value::null(ty);
    }
    let mut refinements = Refinements { not_null: a.is_never_null() && b.is_never_null(), ..Refinements::default() };
    if a.type_ref() == b.type_ref() {
        let ((a_lower, a_upper), (b_lower, b_upper)) = (bounds(a), bounds(b));
        refinements.lower = wider(a_lower, b_lower, Ordering::Less);
        refinements.upper = wider(a_upper, b_upper, Ordering::Greater);
        let ((a_least, a_most), (b_least, b_most)) = (a.length_range(), b.length_range());
        refinements.min_length = a_least.min(b_least);
        refinements.max_length = a_most.zip(b_most).map(|(a, b)| a.max(b));
    }
    Value::refined(ty, refinements)
}

fn wider(a: Option<Bound>, b: Option<Bound>, outwards: Ordering) -> Option<Bound> {
    let (a, b) = a.zip(b)?;
    Some(match a.value.compare(&b.value) {
        Ordering::Equal => Bound { inclusive: a.inclusive || b.inclusive, ..a },
        order if order == outwards => a,
        _ => b,
    })
}
