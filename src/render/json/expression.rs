//! Expressions as the plan format describes them: a constant, or what they refer to.

use std::collections::BTreeMap;

use super::tree::Json;
use crate::diagnostic::Str;
use crate::eval::{Evaluator, NoScope};
use crate::provider::{BlockSchema, Nesting};
use crate::syntax::{Block, Body, Expr, ExprKind, StepKind, Traversal};
use crate::value::{Value, quote};

pub fn expression(expr: &Expr) -> Json {
    let mut found = Vec::new();
    expr.traversals(&mut |traversal| found.extend(references(traversal)));
    expr.calls(&mut |name, _| {
        if name.namespace.first().is_some_and(|first| &**first == "provider") {
            found.push(Json::text(name));
        }
    });
    Json::object().optional("constant_value", constant(expr).as_ref()).optional("references", Json::List(found))
}

/// The value with no variables and no functions at hand. A string of a JSON file is then plain text.
fn constant(expr: &Expr) -> Option<Value> {
    match &expr.kind {
        ExprKind::Literal(value) => Some(value.clone()),
        ExprKind::JsonString(string) => Some(Value::string(&string.text)),
        ExprKind::Traversal(_) | ExprKind::Call(_) => None,
        ExprKind::Conditional(choice) => {
            let (then, otherwise) = (constant(&choice.then), constant(&choice.otherwise));
            let both = then.is_some() && otherwise.is_some();
            let taken = if constant(&choice.condition)?.as_bool()? { then } else { otherwise };
            // Evaluating also converts the two arms to one type.
            if both { evaluated(expr) } else { taken }
        }
        ExprKind::Tuple(items) => items.iter().map(constant).collect::<Option<_>>().map(Value::tuple),
        ExprKind::Object(items) if items.iter().all(|item| matches!(item.key.kind, ExprKind::JsonString(_))) => {
            let fields = items.iter().map(|item| Some((constant(&item.key)?.as_str()?.into(), constant(&item.value)?)));
            fields.collect::<Option<_>>().map(Value::object)
        }
        _ => evaluated(expr),
    }
}

fn evaluated(expr: &Expr) -> Option<Value> {
    let mut open = false;
    expr.calls(&mut |_, _| open = true);
    expr.traversals(&mut |_| open = true);
    if open { None } else { Evaluator::constant().evaluate(expr, &NoScope).ok() }
}

/// A reference, and each shorter one that it reaches through.
fn references(traversal: &Traversal) -> impl Iterator<Item = Json> {
    let shortest = match (&*traversal.root, &traversal.steps[..]) {
        ("self", _) => 0,
        ("data" | "ephemeral" | "resource", _) => 2,
        ("module", [_, key, _, ..]) if matches!(key.kind, StepKind::Index(_)) => 2,
        _ => 1,
    };
    (shortest..=traversal.steps.len()).rev().map(|steps| Json::text(traversal_text(traversal, steps)))
}

pub fn traversal_text(traversal: &Traversal, steps: usize) -> String {
    let steps = traversal.steps.iter().take(steps).map(|step| match &step.kind {
        StepKind::Attribute(name) => format!(".{name}"),
        StepKind::Index(key) => {
            format!("[{}]", key.as_str().map(quote).or(key.as_number().map(ToString::to_string)).unwrap_or_default())
        }
    });
    std::iter::once(traversal.root.to_string()).chain(steps).collect()
}

/// The arguments and nested blocks of a body. The format has no place for `dynamic` blocks.
pub fn expressions(body: &Body, schema: Option<&BlockSchema>) -> Json {
    let nested = |name: &str| schema?.blocks.get(name);
    let labels = |name: &str| match nested(name) {
        Some(nested) => Some(usize::from(nested.nesting == Nesting::Map)),
        None => (name == "dynamic").then_some(1),
    };
    let Ok(content) = body.content(&labels) else { return Json::object() };
    let mut found: BTreeMap<&Str, Json> = content.attributes.iter().map(|a| (&a.name, expression(&a.expr))).collect();
    let mut blocks: BTreeMap<&Str, Vec<&Block>> = BTreeMap::new();
    for block in content.blocks.iter().filter(|block| &*block.kind != "dynamic") {
        blocks.entry(&block.kind).or_default().push(block);
    }
    for (name, blocks) in blocks {
        let inner = |block: &&Block| expressions(&block.body, nested(name).map(|nested| &*nested.block));
        let described = match nested(name).map(|nested| nested.nesting) {
            Some(Nesting::Single | Nesting::Group) => blocks.first().map(inner).into(),
            Some(Nesting::Map) => Json::map(blocks.iter().map(|block| (block.labels.concat(), inner(block)))),
            _ => blocks.iter().map(inner).collect(),
        };
        found.insert(name, described);
    }
    Json::map(found)
}
