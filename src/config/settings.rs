//! `terraform` and `language` blocks.

use std::collections::BTreeMap;

use semver::Version;

use super::decode::{Decoder, Shape, constant};
use super::{Backend, Module};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::syntax::{Block, Body, Content, Expr};

/// The newest release whose language loam speaks, as major and minor version.
const LANGUAGE_LEVEL: (u64, u64) = (1, 15);
const OLDEST_LEVEL: (u64, u64) = (0, 13);
/// No release has had a higher patch number.
const MAX_PATCH: u64 = 31;

const TERRAFORM: Shape = Shape {
    attributes: &["required_version", "experiments", "language"],
    blocks: &[
        ("required_providers", &[]),
        ("backend", &["TYPE"]),
        ("cloud", &[]),
        ("provider_meta", &["PROVIDER"]),
        ("encryption", &[]),
    ],
};
const LANGUAGE: Shape = Shape { attributes: &["edition", "experiments"], blocks: &[("compatible_with", &[])] };

/// Checks the versions that a module asks for. It reads nothing else, so that newer syntax cannot hide the true cause.
pub(super) fn check_versions(files: &[Body], override_files: &[Body]) -> Diagnostics {
    let last_override = override_files.iter().map(wanted_versions).rfind(|wanted| !wanted.is_empty());
    let mut decoder = Decoder::default();
    for expr in last_override.unwrap_or_else(|| files.iter().flat_map(wanted_versions).collect()) {
        if constant(&expr).is_ok_and(|value| value.is_null()) {
            continue;
        }
        let constraints = decoder.constraints(&expr);
        if !releases().any(|release| constraints.allows(&release)) {
            let ((major, minor), (oldest_major, oldest_minor)) = (LANGUAGE_LEVEL, OLDEST_LEVEL);
            let error = Diagnostic::error("This module needs another version of the language").at(&expr.span);
            let range = format!("{oldest_major}.{oldest_minor} to {major}.{minor}");
            let detail = format!("It asks for {constraints}, and loam runs modules written for {range}.");
            decoder.report(error.detail(detail).hint("Use another release of the module, or change the constraint."));
        }
    }
    decoder.diagnostics
}

fn releases() -> impl Iterator<Item = Version> {
    let levels =
        (0..=LANGUAGE_LEVEL.1).rev().map(|minor| (1, minor)).chain((OLDEST_LEVEL.1..=15).map(|minor| (0, minor)));
    levels.flat_map(|(major, minor)| (0..=MAX_PATCH).map(move |patch| Version::new(major, minor, patch)))
}

fn wanted_versions(file: &Body) -> Vec<std::sync::Arc<Expr>> {
    let blocks = |body: &Body, kind: &str| {
        let content = body.split(&[], &[kind]).0.content(&|_| Some(0));
        content.unwrap_or_default().blocks.into_iter().map(|block| block.body)
    };
    let attribute = |body: Body, name: &str| {
        body.split(&[name], &[]).0.content(&|_| None).ok()?.attributes.pop().map(|attribute| attribute.expr)
    };
    let required = blocks(file, "terraform").filter_map(|body| attribute(body, "required_version"));
    let compatible = blocks(file, "language").flat_map(|body| blocks(&body, "compatible_with"));
    required.chain(compatible.filter_map(|body| attribute(body, "opentofu"))).collect()
}

impl Decoder {
    /// Adds the `terraform` blocks of ordinary files, or of one override file, whose settings replace earlier ones.
    pub fn settings<'a>(&mut self, blocks: impl Iterator<Item = &'a Block>, module: &mut Module) {
        let mut all = Content::default();
        for block in blocks {
            let content = self.content(&block.body, &TERRAFORM);
            self.edition(&content, "language", "TF2021");
            all.blocks.extend(content.blocks);
        }
        self.forbid(&all, &["encryption"], "State encryption is not supported.");
        if let Some(block) = self.single(&all, "required_providers") {
            for entry in self.attributes(&block.body).attributes {
                module.required_providers.insert(entry.name.clone(), self.required_provider(&entry));
            }
        }
        let (backend, cloud) = (self.single(&all, "backend"), self.single(&all, "cloud"));
        if let (Some(_), Some(cloud)) = (backend, cloud) {
            self.error(&cloud.span, "A module cannot have both a backend and a cloud block", "Remove one of the two.");
        }
        if let Some(Block { kind, labels, span, body }) = backend.or(cloud) {
            let kind = labels.first().unwrap_or(kind).clone();
            module.backend = Some(Backend { kind, body: body.clone(), span: span.clone() });
        }
        self.provider_meta(&all, module);
    }

    fn provider_meta(&mut self, settings: &Content, module: &mut Module) {
        let mut seen = BTreeMap::new();
        for block in settings.blocks_of("provider_meta") {
            let Some(name) = block.labels.first() else { continue };
            self.check_provider_name(name, &block.span);
            if let Some(first) = seen.insert(name, &block.span) {
                self.duplicate(format_args!("provider_meta \"{name}\""), &block.span, first);
            }
            for attribute in self.attributes(&block.body).attributes {
                self.diagnostics.keep(constant(&attribute.expr));
            }
            module.provider_meta.insert(name.clone(), block.body.clone());
        }
    }

    pub fn language(&mut self, block: &Block) {
        let content = self.content(&block.body, &LANGUAGE);
        self.edition(&content, "edition", "tofu2024");
        self.single(&content, "compatible_with");
    }

    /// Refuses experiments, and any edition but the one that exists.
    fn edition(&mut self, content: &Content, name: &str, edition: &str) {
        if let Some(attribute) = content.attribute(name).filter(|it| it.expr.as_keyword() != Some(edition)) {
            self.error(&attribute.expr.span, "Unknown language edition", format!("Write {edition}, or remove it."));
        }
        for experiment in self.list(content, "experiments") {
            self.error(&experiment.span, "Language experiments are not supported", "Remove it from the list.");
        }
    }
}
