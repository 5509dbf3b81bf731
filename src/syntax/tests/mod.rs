//! Tests of the parser, which compare trees by printing them with every bracket explicit.

mod cases;
mod generated;

use super::*;
use crate::value::Value;

fn parse(name: &str, text: &str) -> Result<Body> {
    parse_file(&SourceFile::new(name, text))
}

/// The tree of `text`, parsed as the value of an attribute.
fn tree(text: &str) -> Result<String> {
    let content = parse("main.tf", &format!("x = {text}\n"))?.content(&|_| None)?;
    Ok(show(&content.attributes[0].expr))
}

fn list<T>(items: impl IntoIterator<Item = T>, each: impl Fn(T) -> String) -> String {
    items.into_iter().map(each).collect::<Vec<_>>().join(", ")
}

fn show(expr: &Expr) -> String {
    match &expr.kind {
        ExprKind::Literal(value) => literal(value),
        ExprKind::Traversal(it) => it.root.to_string() + &it.steps.iter().map(step).collect::<String>(),
        ExprKind::Access { base, accesses } => show(base) + &accesses.iter().map(access).collect::<String>(),
        ExprKind::Tuple(elements) => format!("[{}]", list(elements, show)),
        ExprKind::Object(items) => {
            format!("{{{}}}", list(items, |it| format!("{}={}", show(&it.key), show(&it.value))))
        }
        ExprKind::Call(it) => format!("{}({}{})", it.name, list(&it.arguments, show), dots(it.expand_last)),
        ExprKind::Unary(UnaryOperator::Not, inner) => format!("(!{})", show(inner)),
        ExprKind::Unary(UnaryOperator::Negate, inner) => format!("(-{})", show(inner)),
        ExprKind::Binary { first, rest } => rest
            .iter()
            .fold(show(first), |left, (operator, right)| format!("({left} {} {})", operator.symbol(), show(right))),
        ExprKind::Conditional(it) => {
            format!("({} ? {} : {})", show(&it.condition), show(&it.then), show(&it.otherwise))
        }
        ExprKind::For(it) => format!(
            "for({} in {}: {}{}{})",
            list(it.key_name.iter().chain([&it.value_name]), |name| name.to_string()),
            show(&it.collection),
            list(it.key.iter().chain([&it.value]), show),
            dots(it.group),
            list(&it.filter, |filter| format!(" if {}", show(filter))),
        ),
        ExprKind::Wrapped(inner) => format!("wrap({})", show(inner)),
        ExprKind::Template(parts) => format!("template({})", list(parts, show)),
        ExprKind::Join(inner) => format!("join({})", show(inner)),
        ExprKind::JsonString(string) => string.template.as_ref().map_or("invalid".into(), show),
    }
}

fn dots(present: bool) -> &'static str {
    if present { "..." } else { "" }
}

fn literal(value: &Value) -> String {
    let text = value.as_str().map(|text| format!("{text:?}"));
    let scalar = value.as_number().map(ToString::to_string).or(value.as_bool().map(|it| it.to_string()));
    text.or(scalar).unwrap_or("null".into())
}

fn step(step: &Step) -> String {
    match &step.kind {
        StepKind::Attribute(name) => format!(".{name}"),
        StepKind::Index(key) => format!("[{}]", literal(key)),
    }
}

fn access(it: &Access) -> String {
    match it {
        Access::Step(it) => step(it),
        Access::Index { key, .. } => format!("[{}]", show(key)),
        Access::Splat { each, .. } => format!("<*{}>", each.iter().map(access).collect::<String>()),
    }
}
