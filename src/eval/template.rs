//! String templates.

use super::evaluation::Evaluation;
use super::limits;
use crate::syntax::Expr;
use crate::value::{Marks, Refinements, Type, Value};

/// How much of an unknown string's known start is kept.
const MAX_PREFIX_BYTES: usize = 128;

impl Evaluation<'_> {
    pub fn template(&mut self, parts: &[Expr]) -> Value {
        let (mut text, mut marks, mut known) = (String::new(), Marks::NONE, true);
        for expr in parts {
            let mut part = self.value(expr);
            if !part.is_null() {
                marks |= part.marks();
            }
            known &= part.is_known();
            if part.is_known() && part.as_str().is_none() {
                part = self.require(part, expr, &Type::String, "interpolated value");
            }
            if known {
                self.append(&mut text, &part, expr);
            }
        }
        if known { Value::string(text) } else { starting_with(&text) }.marked(marks)
    }

    /// The `for` directive.
    pub fn join(&mut self, rounds: &Expr) -> Value {
        let parts = self.value(rounds);
        if !parts.is_wholly_known() {
            return Value::unknown(Type::String).marked(if parts.is_known() { parts.marks() } else { Marks::NONE });
        }
        let mut text = String::new();
        for part in parts.members() {
            let part = self.require(part.clone(), rounds, &Type::String, "interpolated value");
            self.append(&mut text, &part, rounds);
        }
        Value::string(text).marked(parts.deep_marks())
    }

    fn append(&mut self, text: &mut String, part: &Value, expr: &Expr) {
        let part = part.as_str().unwrap_or_default();
        if self.within(limits::check_text(text.len() + part.len()), &expr.span).is_some() {
            text.push_str(part);
        }
    }
}

fn starting_with(text: &str) -> Value {
    let prefix = &text[..text.floor_char_boundary(MAX_PREFIX_BYTES)];
    Value::refined(Type::String, Refinements::not_null().with_prefix(prefix))
}
