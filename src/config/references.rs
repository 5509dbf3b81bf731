//! Arguments that name things and are never evaluated: `depends_on`, `provider`, `from` and `to`.

use std::borrow::Cow;
use std::sync::Arc;

use super::decode::Decoder;
use super::{ProviderName, ProviderRef};
use crate::address::Key;
use crate::diagnostic::Str;
use crate::syntax::{Access, Content, Expr, ExprKind, Step, StepKind, Traversal};

/// One dotted part of a reference: `name` or `name[key]`.
pub(super) type Part = (Str, Option<Arc<Expr>>);

impl Decoder {
    /// The elements of an argument that must be written as a list.
    pub fn list<'a>(&mut self, content: &'a Content, name: &str) -> &'a [Expr] {
        let Some(attribute) = content.attribute(name) else { return &[] };
        if let ExprKind::Tuple(elements) = &attribute.expr.kind {
            return elements;
        }
        let hint = "Write its elements between [ and ]. It cannot be computed.";
        self.error(&attribute.expr.span, format!("\"{name}\" must be a plain list"), hint);
        &[]
    }

    pub fn native<'a>(&mut self, expr: &'a Expr) -> Option<Cow<'a, Expr>> {
        self.diagnostics.keep(expr.as_native())
    }

    /// Like `native`, and also reads a reference in quotes, as old modules write them.
    pub fn unquoted<'a>(&mut self, expr: &'a Expr) -> Option<Cow<'a, Expr>> {
        let ExprKind::Literal(value) = &expr.kind else { return self.native(expr) };
        let Some(text) = value.as_str() else { return Some(Cow::Borrowed(expr)) };
        let inner = self.diagnostics.keep(crate::syntax::parse_quoted(text, &expr.span))?;
        self.warn(&expr.span, "Quotes are deprecated here", "Remove them.");
        Some(Cow::Owned(inner))
    }

    pub fn traversal(&mut self, expr: &Expr) -> Option<Traversal> {
        let hint = "Write only names, attributes and constant indexes, such as a.b[0].";
        as_traversal(&*self.unquoted(expr)?).or_else(|| self.refuse(&expr.span, "Expected a plain reference", hint))
    }

    pub fn depends_on(&mut self, content: &Content) -> Vec<Traversal> {
        self.list(content, "depends_on").iter().filter_map(|element| self.traversal(element)).collect()
    }

    pub fn provider_reference(&mut self, expr: &Expr) -> Option<ProviderRef> {
        let (name, alias, key) = match parts(&*self.unquoted(expr)?).as_deref() {
            Some([(name, None)]) => (name.clone(), None, None),
            Some([(name, None), (alias, key)]) => (name.clone(), Some(alias.clone()), key.clone()),
            _ => {
                let hint = "Write NAME, NAME.ALIAS or NAME.ALIAS[KEY], such as aws.west.";
                return self.refuse(&expr.span, "Invalid provider reference", hint);
            }
        };
        self.check_provider_name(&name, &expr.span);
        Some(ProviderRef { name: ProviderName { name, alias }, key, span: expr.span.clone() })
    }
}

/// Here `null`, `true` and `false` are names too, as in `provider = null.other`.
fn as_traversal(expr: &Expr) -> Option<Traversal> {
    let (root, accesses) = root_and_accesses(expr)?;
    let step = |access| if let Access::Step(step) = access { Some(step) } else { None };
    Some(Traversal { root, steps: accesses.into_iter().map(step).collect::<Option<_>>()?, span: expr.span.clone() })
}

pub(super) fn root_and_accesses(expr: &Expr) -> Option<(Str, Vec<Access>)> {
    match &expr.kind {
        ExprKind::Traversal(it) => Some((it.root.clone(), it.steps.iter().cloned().map(Access::Step).collect())),
        ExprKind::Access { base, accesses } => {
            root_and_accesses(base).map(|(root, first)| (root, [&first[..], accesses].concat()))
        }
        _ => Some((expr.as_keyword()?.into(), Vec::new())),
    }
}

/// Splits `a[x].b.c[y]` at its dots. `None` for any other kind of expression.
pub(super) fn parts(expr: &Expr) -> Option<Vec<Part>> {
    let (root, accesses) = root_and_accesses(expr)?;
    let mut parts = vec![(root, None)];
    for access in accesses {
        let key = match access {
            Access::Step(Step { kind: StepKind::Attribute(name), .. }) => {
                parts.push((name, None));
                continue;
            }
            Access::Step(Step { kind: StepKind::Index(key), span }) => Expr { kind: ExprKind::Literal(key), span },
            Access::Index { key, .. } => key,
            Access::Splat { .. } => return None,
        };
        if parts.last_mut()?.1.replace(Arc::new(key)).is_some() {
            return None;
        }
    }
    Some(parts)
}

/// The key of a part, if it is absent, or a literal string or whole number.
pub(super) fn constant_key(key: Option<&Expr>) -> Option<Key> {
    let Some(key) = key else { return Some(Key::None) };
    let ExprKind::Literal(value) = &key.kind else { return None };
    value.as_str().map(|name| Key::Name(name.into())).or_else(|| value.as_i64()?.try_into().ok().map(Key::Index))
}

/// The name after the first dot: `x` in `var.x`.
pub(super) fn first_attribute(traversal: &Traversal) -> Option<&Str> {
    match &traversal.steps.first()?.kind {
        StepKind::Attribute(name) => Some(name),
        StepKind::Index(_) => None,
    }
}

/// Whether this is `count.index` or `each.key`, which an instance's address alone decides.
pub(super) fn is_instance_key(traversal: &Traversal) -> bool {
    let attribute = first_attribute(traversal).map(|name| &**name);
    matches!((&*traversal.root, attribute), ("count", Some("index")) | ("each", Some("key")))
}

pub(super) fn traversals(expr: &Expr) -> Vec<&Traversal> {
    let mut found = Vec::new();
    expr.traversals(&mut |traversal| found.push(traversal));
    found
}
