//! From the files of one folder to a module.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::decode::{Decoder, Shape};
use super::overrides::nothing_to_override;
use super::resources::NO_ACTIONS;
use super::{Local, Module, ResourceBlock};
use crate::diagnostic::{Diagnostics, Span};
use crate::syntax::{Attribute, Block, Body, Content};

const FILE: Shape = Shape {
    attributes: &[],
    blocks: &[
        ("terraform", &[]),
        ("language", &[]),
        ("provider", &["NAME"]),
        ("variable", &["NAME"]),
        ("locals", &[]),
        ("output", &["NAME"]),
        ("module", &["NAME"]),
        ("resource", &["TYPE", "NAME"]),
        ("data", &["TYPE", "NAME"]),
        ("ephemeral", &["TYPE", "NAME"]),
        ("check", &["NAME"]),
        ("moved", &[]),
        ("removed", &[]),
        ("import", &[]),
    ],
};
/// Known well enough to refuse by name.
const REFUSED: Shape = Shape { attributes: &[], blocks: &[("action", &["TYPE", "NAME"]), ("required_providers", &[])] };

/// The configuration files among the sorted `names` of a folder's files, and whether each is an override file.
pub(super) fn configuration_files(names: &[String]) -> impl Iterator<Item = (&str, bool)> {
    names.iter().filter(|name| !name.starts_with('.')).filter_map(|name| {
        let (plain, json) = name.strip_suffix(".json").map_or((name.as_str(), ""), |plain| (plain, ".json"));
        let is_shadowed = |stem: &&str| names.binary_search(&format!("{stem}.tofu{json}")).is_ok();
        let stem = plain.strip_suffix(".tofu").or_else(|| plain.strip_suffix(".tf").filter(|it| !is_shadowed(it)))?;
        Some((name.as_str(), stem == "override" || stem.ends_with("_override")))
    })
}

pub(super) fn assemble(files: &[Body], override_files: &[Body]) -> (Module, Diagnostics) {
    let mut decoder = Decoder::default();
    let mut module = Module::default();
    let mut content = Content::default();
    for file in files {
        content.blocks.extend(decoder.file(file).blocks);
    }
    let overrides: Vec<Content> = override_files.iter().map(|file| decoder.file(file)).collect();
    if !overrides.is_empty() {
        decoder.apply_overrides(&mut content.blocks, overrides.iter().flat_map(|file| &file.blocks));
    }
    decoder.settings(content.blocks_of("terraform"), &mut module);
    for block in &content.blocks {
        decoder.declare(block, &mut module);
    }
    for file in &overrides {
        decoder.settings(file.blocks_of("terraform"), &mut module);
        file.blocks_of("language").for_each(|block| decoder.language(block));
        file.blocks_of("locals").for_each(|block| decoder.override_locals(block, &mut module));
    }
    decoder.check_distinct_imports(&module.imports);
    (module, decoder.diagnostics)
}

impl Decoder {
    fn file(&mut self, body: &Body) -> Content {
        let (refused, rest) = self.meta_arguments(body, &REFUSED);
        self.forbid(&refused, &["action"], NO_ACTIONS);
        self.forbid(&refused, &["required_providers"], "Put it inside a terraform { } block.");
        self.content(&rest, &FILE)
    }

    fn declare(&mut self, block: &Block, module: &mut Module) -> Option<()> {
        match &*block.kind {
            "variable" => {
                let variable = self.variable(block)?;
                self.add(&mut module.variables, "variable", variable.name.clone(), variable, |it| &it.span);
            }
            "locals" => {
                for local in self.locals(block) {
                    self.add(&mut module.locals, "local value", local.name.clone(), local, |it| &it.span);
                }
            }
            "output" => {
                let output = self.output(block)?;
                self.add(&mut module.outputs, "output", output.name.clone(), output, |it| &it.span);
            }
            "module" => {
                let call = self.call(block)?;
                self.add(&mut module.calls, "module", call.name.clone(), call, |it| &it.span);
            }
            "resource" | "data" | "ephemeral" => {
                let resource = self.resource(block, None)?;
                self.add_resource(module, resource);
            }
            "check" => {
                let (check, data) = self.check(block)?;
                self.add(&mut module.checks, "check", check.name.clone(), check, |it| &it.span);
                self.add_resource(module, data?);
            }
            "provider" => {
                let provider = self.provider(block)?;
                if let Some(first) = module.provider_block(&provider.name) {
                    self.duplicate(format_args!("provider \"{}\"", provider.name), &provider.span, &first.span);
                }
                module.providers.push(provider);
            }
            "moved" => module.moved.extend(self.moved(block)),
            "removed" => module.removed.extend(self.removed(block)),
            "import" => module.imports.extend(self.import(block)),
            "language" => self.language(block),
            _ => {}
        }
        Some(())
    }

    fn add_resource(&mut self, module: &mut Module, resource: ResourceBlock) {
        self.add(&mut module.resources, "resource", resource.address.clone(), resource, |it| &it.span);
    }

    fn add<K, V>(&mut self, all: &mut BTreeMap<K, V>, what: &str, key: K, new: V, span: fn(&V) -> &Span)
    where
        K: Ord + std::fmt::Display,
    {
        match all.entry(key) {
            Entry::Vacant(entry) => _ = entry.insert(new),
            Entry::Occupied(old) => {
                self.duplicate(format_args!("{what} \"{}\"", old.key()), span(&new), span(old.get()))
            }
        }
    }

    fn locals(&mut self, block: &Block) -> Vec<Local> {
        let local = |Attribute { name, name_span, expr }| Local { name, expr, span: name_span };
        let locals: Vec<Local> = self.attributes(&block.body).attributes.into_iter().map(local).collect();
        locals.iter().for_each(|local| self.check_name(&local.name, &local.span));
        locals
    }

    fn override_locals(&mut self, block: &Block, module: &mut Module) {
        for local in self.locals(block) {
            match module.locals.get_mut(&local.name) {
                Some(base) => *base = local,
                None => self.report(nothing_to_override("local value").at(&local.span)),
            }
        }
    }
}
