//! Merging the blocks of override files into the blocks that they name, before either is decoded.

use rustc_hash::FxHashMap;

use super::decode::{Decoder, Shape, constant};
use super::resources::ignores_all;
use crate::diagnostic::{Diagnostic, Str};
use crate::syntax::{Block, Body, Content, ExprKind};

const LIFECYCLE_ONLY: Shape = Shape { attributes: &[], blocks: &[("lifecycle", &[])] };
const CONDITIONS: &[&str] = &["validation", "precondition", "postcondition"];

impl Decoder {
    /// `locals`, `terraform` and `language` blocks are left to the caller.
    pub fn apply_overrides<'a>(&mut self, blocks: &mut Vec<Block>, overrides: impl Iterator<Item = &'a Block>) {
        let mut positions: FxHashMap<_, _> = blocks.iter().map(identity).zip(0..).collect();
        for block in overrides {
            let key = identity(block);
            match (&*block.kind, positions.get(&key).and_then(|position: &usize| blocks.get_mut(*position))) {
                ("locals" | "terraform" | "language", _) => {}
                (kind @ ("moved" | "removed" | "import" | "check"), _) => {
                    let summary = format!("An override file cannot hold \"{kind}\" blocks");
                    self.error(&block.span, summary, "Move it to an ordinary file.");
                }
                (_, Some(base)) => self.merge(base, block),
                // A provider's default configuration exists even when no block declares it.
                ("provider", None) if key.2.is_none() => {
                    positions.insert(key, blocks.len());
                    blocks.push(block.clone());
                }
                (kind, None) => self.report(nothing_to_override(kind).at(&block.span)),
            }
        }
    }

    fn merge(&mut self, base: &mut Block, block: &Block) {
        let mut body = block.body.clone();
        match &*block.kind {
            "provider" => {}
            "variable" | "output" => body = self.without_fixed_parts(&body, &["depends_on"], CONDITIONS),
            _ => {
                body = self.without_fixed_parts(&body, &["depends_on"], &[]);
                body = self.merge_lifecycle(&mut base.body, &body);
            }
        }
        base.body.override_with(body);
    }

    /// Refuses the parts that no override may change. An empty list changes nothing, and passes.
    fn without_fixed_parts(&mut self, body: &Body, lists: &[&str], blocks: &[&str]) -> Body {
        let (fixed, rest) = body.split(lists, blocks);
        let mut content = fixed.content(&|name| blocks.contains(&name).then_some(0)).unwrap_or_default();
        content.attributes.retain(|list| !matches!(&list.expr.kind, ExprKind::Tuple(elements) if elements.is_empty()));
        self.forbid(&content, &[lists, blocks].concat(), "An override file cannot change it. Edit the original block.");
        rest
    }

    /// Unlike other blocks, `lifecycle` merges argument by argument. Returns the rest of the override.
    fn merge_lifecycle(&mut self, base: &mut Body, body: &Body) -> Body {
        let (newer, rest) = self.meta_arguments(body, &LIFECYCLE_ONLY);
        let Some(newer) = self.single(&newer, "lifecycle") else { return rest };
        let (mut older, mut others) = self.meta_arguments(base, &LIFECYCLE_ONLY);
        if older.blocks.is_empty() {
            older.blocks.push(Block { body: Body::native(Content::default(), newer.span.clone()), ..newer.clone() });
        }
        for merged in &mut older.blocks {
            let mut changes = self.without_fixed_parts(&newer.body, &[], CONDITIONS);
            // OpenTofu takes no triggers from an override, and following it replaces nothing unasked.
            if let Some(triggers) = arguments(&changes, "replace_triggered_by").attributes.first() {
                self.warn(&triggers.name_span, "replace_triggered_by has no effect in an override file", "Move it.");
                changes = changes.split(&["replace_triggered_by"], &[]).1;
            }
            // Nor can an override make a resource stop ignoring changes.
            let ignored = arguments(&changes, "ignore_changes").attributes.pop();
            let clears = ignored.is_some_and(|it| matches!(&it.expr.kind, ExprKind::Tuple(paths) if paths.is_empty()));
            if clears || ignores_all(&arguments(&merged.body, "ignore_changes")) {
                changes = changes.split(&["ignore_changes"], &[]).1;
            }
            merged.body.override_with(changes);
        }
        self.diagnostics.keep(others.append(&Body::native(older, newer.span.clone())));
        *base = others;
        rest
    }
}

pub(super) fn nothing_to_override(kind: &str) -> Diagnostic {
    Diagnostic::error(format!("There is no such {kind} to override"))
        .hint("Declare it in an ordinary file. An override file only changes what exists.")
}

/// The argument with this name alone, if the body has it.
fn arguments(body: &Body, name: &str) -> Content {
    body.split(&[name], &[]).0.content(&|_| None).unwrap_or_default()
}

/// The kind, the labels, and a provider's alias.
fn identity(block: &Block) -> (Str, Vec<Str>, Option<String>) {
    let alias = || Some(constant(&arguments(&block.body, "alias").attributes.first()?.expr).ok()?.as_str()?.to_owned());
    (block.kind.clone(), block.labels.clone(), if &*block.kind == "provider" { alias() } else { None })
}
