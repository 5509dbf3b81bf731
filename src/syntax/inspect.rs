//! Reading an expression without evaluating it.

use std::borrow::Cow;

use super::cursor::is_identifier;
use super::{Access, Expr, ExprKind, FunctionName, ObjectItem, Traversal, parse_quoted};
use crate::diagnostic::{Result, Span};
use crate::value::Value;

impl Expr {
    /// Visits the expressions directly inside this one, in the order written.
    pub fn children<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        match &self.kind {
            ExprKind::Literal(_) | ExprKind::Traversal(_) => {}
            ExprKind::Access { base, accesses } => {
                visit(base);
                visit_keys(accesses, visit);
            }
            ExprKind::Tuple(parts) | ExprKind::Template(parts) => parts.iter().for_each(visit),
            ExprKind::Object(items) => items.iter().flat_map(|item| [&item.key, &item.value]).for_each(visit),
            ExprKind::Call(call) => call.arguments.iter().for_each(visit),
            ExprKind::Unary(_, inner) | ExprKind::Wrapped(inner) | ExprKind::Join(inner) => visit(inner),
            ExprKind::Binary { first, rest } => {
                visit(first);
                rest.iter().for_each(|(_, operand)| visit(operand));
            }
            ExprKind::Conditional(it) => [&it.condition, &it.then, &it.otherwise].into_iter().for_each(visit),
            ExprKind::For(it) => {
                [&it.collection].into_iter().chain(&it.key).chain([&it.value]).chain(&it.filter).for_each(visit);
            }
            ExprKind::JsonString(string) => string.template.iter().for_each(visit),
        }
    }

    /// Visits every reference to a name that no enclosing `for` declares.
    pub fn traversals<'a>(&'a self, visit: &mut dyn FnMut(&'a Traversal)) {
        self.free_traversals(&mut Vec::new(), visit);
    }

    fn free_traversals<'a>(&'a self, bound: &mut Vec<&'a str>, visit: &mut dyn FnMut(&'a Traversal)) {
        match &self.kind {
            ExprKind::Traversal(traversal) if !bound.contains(&&*traversal.root) => visit(traversal),
            ExprKind::For(each) => {
                each.collection.free_traversals(bound, visit);
                let outer = bound.len();
                bound.extend(each.key_name.as_deref().into_iter().chain([&*each.value_name]));
                for inner in each.key.iter().chain([&each.value]).chain(&each.filter) {
                    inner.free_traversals(bound, visit);
                }
                bound.truncate(outer);
            }
            _ => self.children(&mut |child| child.free_traversals(bound, visit)),
        }
    }

    /// Visits the name of every function call.
    pub fn calls<'a>(&'a self, visit: &mut dyn FnMut(&'a FunctionName, &'a Span)) {
        if let ExprKind::Call(call) = &self.kind {
            visit(&call.name, &call.name_span);
        }
        self.children(&mut |child| child.calls(visit));
    }

    /// The name, if this is a lone one. In JSON, that is a string that holds one.
    pub fn as_keyword(&self) -> Option<&str> {
        match &self.kind {
            ExprKind::Traversal(traversal) if traversal.steps.is_empty() => Some(&traversal.root),
            ExprKind::Literal(value) if value.is_null() => Some("null"),
            ExprKind::Literal(value) => value.as_bool().map(|it| if it { "true" } else { "false" }),
            ExprKind::JsonString(string) => Some(&*string.text).filter(|text| is_identifier(text)),
            _ => None,
        }
    }

    /// For a place that takes a reference or a type: a JSON string there holds native syntax, not a template.
    pub fn as_native(&self) -> Result<Cow<'_, Expr>> {
        match &self.kind {
            ExprKind::JsonString(string) => parse_quoted(&string.text, &self.span).map(Cow::Owned),
            _ => Ok(Cow::Borrowed(self)),
        }
    }

    /// For a place that takes only constants: a JSON string there is plain text, not a template.
    pub fn without_json_templates(&self) -> Expr {
        let item = |item: &ObjectItem| ObjectItem {
            key: item.key.without_json_templates(),
            bare: item.bare,
            value: item.value.without_json_templates(),
        };
        let kind = match &self.kind {
            ExprKind::JsonString(string) => ExprKind::Literal(Value::string(&string.text)),
            ExprKind::Tuple(elements) => ExprKind::Tuple(elements.iter().map(Self::without_json_templates).collect()),
            ExprKind::Object(items) => ExprKind::Object(items.iter().map(item).collect()),
            other => other.clone(),
        };
        Expr { kind, span: self.span.clone() }
    }

    /// How deep code that walks this tree recurses. Each splat is a level too.
    pub(super) fn height(&self) -> usize {
        let mut tallest = 0;
        self.children(&mut |child| tallest = child.height().max(tallest));
        let splats = if let ExprKind::Access { accesses, .. } = &self.kind { splat_depth(accesses) } else { 0 };
        1 + tallest + splats
    }
}

fn visit_keys<'a>(accesses: &'a [Access], visit: &mut dyn FnMut(&'a Expr)) {
    for access in accesses {
        match access {
            Access::Step(_) => {}
            Access::Index { key, .. } => visit(key),
            Access::Splat { each, .. } => visit_keys(each, visit),
        }
    }
}

fn splat_depth(accesses: &[Access]) -> usize {
    let depth = |access: &Access| if let Access::Splat { each, .. } = access { 1 + splat_depth(each) } else { 0 };
    accesses.iter().map(depth).max().unwrap_or(0)
}
