//! `resource`, `data` and `ephemeral` blocks, with their lifecycle and provisioners.

use std::sync::Arc;

use super::decode::{Decoder, Shape, optional};
use super::references::{is_instance_key, root_and_accesses, traversals};
use super::{IgnoreChanges, Lifecycle, ProviderName, ProviderRef, Provisioner, Repetition, ResourceBlock};
use crate::address::{Mode, Resource};
use crate::diagnostic::{Path, PathStep, Span, Str};
use crate::syntax::{Access, Block, Body, Content, Expr, StepKind};

const META_ARGUMENTS: &[&str] = &["count", "for_each", "provider", "depends_on"];
const RESOURCE: Shape = Shape {
    attributes: META_ARGUMENTS,
    blocks: &[("lifecycle", &[]), ("locals", &[]), ("_", &[]), ("provisioner", &["TYPE"]), ("connection", &[])],
};
const DATA: Shape = Shape { attributes: META_ARGUMENTS, blocks: &[("lifecycle", &[]), ("locals", &[]), ("_", &[])] };
const LIFECYCLE: Shape = Shape {
    attributes: &[
        "create_before_destroy",
        "prevent_destroy",
        "destroy",
        "ignore_changes",
        "replace_triggered_by",
        "enabled",
    ],
    blocks: &[("precondition", &[]), ("postcondition", &[]), ("action_trigger", &[])],
};
const MANAGED_ONLY: &[&str] =
    &["create_before_destroy", "prevent_destroy", "destroy", "ignore_changes", "replace_triggered_by"];
const PROVISIONER: Shape =
    Shape { attributes: &["when", "on_failure"], blocks: &[("connection", &[]), ("lifecycle", &[]), ("_", &[])] };

/// The roots of references to anything but a managed resource.
const OTHER_ROOTS: &[&str] =
    &["var", "local", "module", "data", "ephemeral", "path", "terraform", "tofu", "self", "count", "each"];

pub(super) const RESERVED: &str =
    "The name is reserved. If it is meant as an ordinary one, put it inside a _ { } block.";
pub(super) const NO_ACTIONS: &str = "Actions are not supported.";

impl Decoder {
    pub fn resource(&mut self, block: &Block, check: Option<Str>) -> Option<ResourceBlock> {
        self.check_labels(block);
        let [kind, name] = &block.labels[..] else { return None };
        let mode = match &*block.kind {
            "data" => Mode::Data,
            "ephemeral" => Mode::Ephemeral,
            _ => Mode::Managed,
        };
        let (meta, body) = self.meta_arguments(&block.body, if mode == Mode::Data { &DATA } else { &RESOURCE });
        let lifecycle = self.lifecycle_content(&meta, &LIFECYCLE);
        self.forbid(&meta, &["locals"], RESERVED);
        self.forbid(&lifecycle, &["action_trigger"], NO_ACTIONS);
        if check.is_some() {
            self.forbid(&meta, &["count", "for_each", "lifecycle"], "Move the data source out of the check block.");
        }
        if mode != Mode::Managed {
            self.forbid(&meta, &["provisioner", "connection"], "Only a resource block can have it.");
            self.forbid(&lifecycle, MANAGED_ONLY, "Only a resource block can have it.");
        }
        let provider = meta.attribute("provider").and_then(|provider| self.provider_reference(&provider.expr));
        let implied = || ProviderRef { name: ProviderName::implied_by(kind), key: None, span: block.span.clone() };
        Some(ResourceBlock {
            address: Resource { mode, kind: kind.clone(), name: name.clone() },
            body,
            repetition: self.repetition(&meta, &lifecycle),
            provider: provider.unwrap_or_else(implied),
            depends_on: self.depends_on(&meta),
            lifecycle: self.lifecycle(&lifecycle),
            provisioners: self.provisioners(&meta),
            check,
            span: block.span.clone(),
        })
    }

    /// What the one `lifecycle` block holds, or nothing.
    pub fn lifecycle_content(&mut self, meta: &Content, shape: &Shape) -> Content {
        self.single(meta, "lifecycle").map_or_default(|block| self.content(&block.body, shape))
    }

    pub fn repetition(&mut self, meta: &Content, lifecycle: &Content) -> Repetition {
        let given = [
            optional(meta, "count").map(Repetition::Count),
            optional(meta, "for_each").map(Repetition::ForEach),
            optional(lifecycle, "enabled").map(Repetition::Enabled),
        ];
        let mut given = given.into_iter().flatten();
        let first = given.next().unwrap_or(Repetition::Single);
        if let Some(expr) = given.next().as_ref().and_then(Repetition::expr) {
            self.error(&expr.span, "Only one of count, for_each and enabled can be set", "Remove the others.");
        }
        first
    }

    fn lifecycle(&mut self, content: &Content) -> Lifecycle {
        let triggers = self.list(content, "replace_triggered_by");
        Lifecycle {
            create_before_destroy: self.flag(content, "create_before_destroy").unwrap_or(false),
            prevent_destroy: optional(content, "prevent_destroy"),
            destroy: self.flag(content, "destroy").unwrap_or(true),
            ignore_changes: self.ignore_changes(content),
            replace_triggered_by: triggers.iter().filter_map(|trigger| self.trigger(trigger)).collect(),
            preconditions: self.conditions(content, "precondition"),
            postconditions: self.conditions(content, "postcondition"),
        }
    }

    fn ignore_changes(&mut self, content: &Content) -> IgnoreChanges {
        if ignores_all(content) {
            return IgnoreChanges::All;
        }
        let elements = self.list(content, "ignore_changes");
        IgnoreChanges::Paths(elements.iter().filter_map(|element| self.ignored_path(element)).collect())
    }

    fn ignored_path(&mut self, expr: &Expr) -> Option<(Path, Span)> {
        if expr.span.text() == "\"*\"" {
            return self.refuse(&expr.span, "ignore_changes takes no wildcard", "Write ignore_changes = all.");
        }
        let traversal = self.traversal(expr)?;
        let mut path = Path::attribute(traversal.root);
        for step in traversal.steps {
            let known = match step.kind {
                StepKind::Attribute(name) => Some(PathStep::Attribute(name)),
                StepKind::Index(key) => match key.as_str() {
                    Some(key) => Some(PathStep::Key(key.into())),
                    None => key.as_i64().and_then(|index| index.try_into().ok()).map(PathStep::Index),
                },
            };
            path.0
                .push(known.or_else(|| self.refuse(&step.span, "Invalid index", "Write a string or a whole number."))?);
        }
        Some((path, traversal.span))
    }

    fn trigger(&mut self, expr: &Expr) -> Option<Arc<Expr>> {
        let expr = self.native(expr)?.into_owned();
        let is_managed = |(root, accesses): (Str, Vec<Access>)| {
            !OTHER_ROOTS.contains(&&*root)
                && matches!(accesses.first(), Some(Access::Step(_)))
                && !accesses.iter().any(|access| matches!(access, Access::Splat { .. }))
        };
        if !root_and_accesses(&expr).is_some_and(is_managed) {
            let hint = "Name a resource or its attribute. Keep any other value in a terraform_data.";
            return self.refuse(&expr.span, "replace_triggered_by takes only managed resources", hint);
        }
        for key in traversals(&expr).into_iter().skip(1).filter(|key| !is_instance_key(key)) {
            self.error(&key.span, "Invalid key in replace_triggered_by", "Use only count.index or each.key.");
        }
        Some(Arc::new(expr))
    }

    pub fn provisioners(&mut self, meta: &Content) -> Vec<Provisioner> {
        let connection = self.single(meta, "connection");
        let all: Vec<_> = meta.blocks_of("provisioner").filter_map(|block| self.provisioner(block)).collect();
        if let Some(connection) = connection.filter(|_| all.iter().any(|provisioner| provisioner.on_destroy)) {
            self.check_destroy_time_references(&connection.body);
        }
        all
    }

    fn provisioner(&mut self, block: &Block) -> Option<Provisioner> {
        let (meta, body) = self.meta_arguments(&block.body, &PROVISIONER);
        self.forbid(&meta, &["lifecycle"], RESERVED);
        let on_destroy = self.choice(&meta, "when", ["create", "destroy"]);
        let connection = self.single(&meta, "connection");
        if on_destroy {
            self.check_destroy_time_references(&body);
            connection.inspect(|connection| self.check_destroy_time_references(&connection.body));
        }
        let continue_on_failure = self.choice(&meta, "on_failure", ["fail", "continue"]);
        let kind = block.labels.first()?.clone();
        Some(Provisioner { kind, on_destroy, continue_on_failure, body, span: block.span.clone() })
    }

    /// Whether an argument is the keyword `other` rather than `default`.
    fn choice(&mut self, content: &Content, name: &str, [default, other]: [&str; 2]) -> bool {
        let Some(expr) = content.attribute(name).and_then(|attribute| self.unquoted(&attribute.expr)) else {
            return false;
        };
        let keyword = expr.as_keyword().filter(|word| [default, other].contains(word));
        if keyword.is_none() {
            self.error(&expr.span, format!("Invalid value for \"{name}\""), format!("Write {default} or {other}."));
        }
        keyword == Some(other)
    }

    /// By the time an object is destroyed, anything else may be gone already.
    fn check_destroy_time_references(&mut self, body: &Body) {
        let content = self.diagnostics.keep(body.content(&|_| None)).unwrap_or_default();
        for traversal in content.attributes.iter().flat_map(|attribute| traversals(&attribute.expr)) {
            if !matches!(&*traversal.root, "self" | "path" | "terraform" | "tofu") && !is_instance_key(traversal) {
                let hint = "Use only self, count.index and each.key. Keep other values in an argument of the resource.";
                self.error(&traversal.span, "A destroy-time provisioner cannot refer to this", hint);
            }
        }
    }
}

pub(super) fn ignores_all(lifecycle: &Content) -> bool {
    lifecycle.attribute("ignore_changes").is_some_and(|attribute| attribute.expr.as_keyword() == Some("all"))
}
