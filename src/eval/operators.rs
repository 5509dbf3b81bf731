//! Unary and binary operators.

use std::cmp::Ordering;

use super::evaluation::{Checkpoint, Evaluation};
use super::messages;
use crate::syntax::{BinaryOperator as Operator, Expr, UnaryOperator};
use crate::value::{Bound, Number, NumberError, Type, Value};

/// A value, and the expression to blame for it.
struct Operand<'a> {
    value: Value,
    expr: &'a Expr,
    /// From before it was evaluated.
    start: Checkpoint,
}

impl Evaluation<'_> {
    pub fn unary(&mut self, operator: UnaryOperator, operand: &Expr) -> Value {
        let ty = if operator == UnaryOperator::Not { Type::Bool } else { Type::Number };
        let start = self.checkpoint();
        let value = self.required(operand, &ty, "operand");
        match (value.as_bool(), value.as_number()) {
            (Some(truth), _) => Value::bool(!truth).marked(value.marks()),
            (_, Some(number)) => Value::number(number.negated()).marked(value.marks()),
            _ if self.failed_since(start) => Value::unknown(ty),
            _ => Value::unknown(ty).refined_not_null(),
        }
    }

    pub fn binary(&mut self, first: &Expr, rest: &[(Operator, Expr)], whole: &Expr) -> Value {
        let mut left = Operand { start: self.checkpoint(), value: self.value(first), expr: first };
        for (operator, expr) in rest {
            let right = Operand { start: self.checkpoint(), value: self.value(expr), expr };
            left = Operand { start: left.start, value: self.operate(*operator, left, right, whole), expr: whole };
        }
        left.value
    }

    fn operate(&mut self, operator: Operator, left: Operand, right: Operand, whole: &Expr) -> Value {
        let (takes, gives) = signature(operator);
        let evaluated = self.checkpoint();
        let a = self.converted(left.value, left.expr, &takes, "left operand");
        let b = self.converted(right.value, right.expr, &takes, "right operand");
        let Some((a, b)) = a.zip(b) else { return Value::unknown(gives) };
        let marks = a.deep_marks() | b.deep_marks();
        if takes == Type::Bool {
            let left_failed = self.failed_between(left.start..right.start);
            if let Some((result, decided_by_left)) = short_circuit(operator == Operator::Or, &a, &b, left_failed) {
                self.forgive(if decided_by_left { right.start..evaluated } else { left.start..right.start });
                return truth(result).marked(marks);
            }
        }
        if self.failed_since(left.start) {
            return Value::unknown(gives).marked(a.marks() | b.marks());
        }
        if !takes.is_dynamic() {
            self.require(a.clone(), left.expr, &takes, "left operand");
            self.require(b.clone(), right.expr, &takes, "right operand");
        }
        if self.failed_since(left.start) {
            return Value::unknown(gives);
        }
        match apply(operator, &a, &b) {
            Ok(result) => result.marked(marks),
            Err(error) => {
                self.fail(whole, || messages::arithmetic(operator, error));
                Value::unknown(gives)
            }
        }
    }
}

/// The type of the operands, and of the result.
fn signature(operator: Operator) -> (Type, Type) {
    use Operator::*;
    match operator {
        Or | And => (Type::Bool, Type::Bool),
        Equal | NotEqual => (Type::Dynamic, Type::Bool),
        Less | LessOrEqual | Greater | GreaterOrEqual => (Type::Number, Type::Bool),
        Add | Subtract | Multiply | Divide | Modulo => (Type::Number, Type::Number),
    }
}

fn truth(known: Option<bool>) -> Value {
    known.map_or_else(|| Value::unknown(Type::Bool).refined_not_null(), Value::bool)
}

/// The result of `||` (for which `true` is decisive) or `&&`, if one operand settles it or leaves it unknown, and
/// whether that is the left one. Errors in the other operand do not count. As in OpenTofu, null acts as false here.
fn short_circuit(decisive: bool, a: &Value, b: &Value, left_failed: bool) -> Option<(Option<bool>, bool)> {
    let known = |value: &Value| value.is_known().then(|| value.as_bool() == Some(true));
    match (known(a), known(b)) {
        (None, None) => (!left_failed).then_some((None, true)),
        (Some(a), _) if a == decisive => Some((Some(decisive), true)),
        (_, Some(b)) if b == decisive => Some((Some(decisive), false)),
        (None, _) => Some((None, true)),
        (_, None) => Some((None, false)),
        _ => None,
    }
}

fn apply(operator: Operator, a: &Value, b: &Value) -> Result<Value, NumberError> {
    let or_equal = |strictly: Option<bool>| match (strictly, a.equals(b)) {
        (Some(true), _) | (_, Some(true)) => Some(true),
        (strictly, equal) => strictly.and(equal),
    };
    let arithmetic = match operator {
        Operator::Or | Operator::And => return Ok(truth(a.as_bool())),
        Operator::Equal => return Ok(truth(a.equals(b))),
        Operator::NotEqual => return Ok(truth(a.equals(b).map(|equal| !equal))),
        Operator::Less => return Ok(truth(is_less(a, b))),
        Operator::Greater => return Ok(truth(is_less(b, a))),
        Operator::LessOrEqual => return Ok(truth(or_equal(is_less(a, b)))),
        Operator::GreaterOrEqual => return Ok(truth(or_equal(is_less(b, a)))),
        Operator::Add => Number::plus,
        Operator::Subtract => Number::minus,
        Operator::Multiply => Number::times,
        Operator::Divide => Number::divided_by,
        Operator::Modulo => Number::remainder,
    };
    match a.as_number().zip(b.as_number()) {
        Some((a, b)) => arithmetic(a, b).map(Value::number),
        None => Ok(Value::unknown(Type::Number).refined_not_null()),
    }
}

/// The lower and upper bounds of a number, known or not.
pub(super) fn bounds(value: &Value) -> (Option<Bound>, Option<Bound>) {
    let exact = value.as_number().cloned().map(Bound::inclusive);
    value.refinements().map_or((exact.clone(), exact), |known| (known.lower.clone(), known.upper.clone()))
}

/// The bounds of an unknown may be enough to tell.
fn is_less(a: &Value, b: &Value) -> Option<bool> {
    if let Some((a, b)) = a.as_number().zip(b.as_number()) {
        return Some(a.compare(b).is_lt());
    }
    let ((a_lower, a_upper), (b_lower, b_upper)) = (bounds(a), bounds(b));
    let order = |a: Option<Bound>, b: Option<Bound>| Some(a?.value.compare(&b?.value));
    match (order(a_upper, b_lower), order(a_lower, b_upper)) {
        (Some(Ordering::Less), _) => Some(true),
        (_, Some(Ordering::Greater)) => Some(false),
        _ => None,
    }
}
