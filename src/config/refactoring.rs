//! `moved`, `removed` and `import` blocks.

use std::collections::BTreeMap;

use super::decode::{Decoder, Shape, optional};
use super::references::{Part, constant_key, parts};
use super::{Import, ImportTarget, Moved, Removed};
use crate::address::{Key, Mode, ModuleStep, Target};
use crate::syntax::{Block, Content, Expr};

const MOVED: Shape = Shape { attributes: &["from", "to"], blocks: &[] };
const REMOVED: Shape =
    Shape { attributes: &["from"], blocks: &[("lifecycle", &[]), ("provisioner", &["TYPE"]), ("connection", &[])] };
const REMOVED_LIFECYCLE: Shape = Shape { attributes: &["destroy"], blocks: &[] };
const IMPORT: Shape = Shape { attributes: &["to", "id", "identity", "for_each", "provider"], blocks: &[] };

impl Decoder {
    pub fn moved(&mut self, block: &Block) -> Option<Moved> {
        let content = self.content(&block.body, &MOVED);
        let (from, to) = (self.endpoint(block, &content, "from"), self.endpoint(block, &content, "to"));
        let (from, to) = (from?, to?);
        if from.resource.is_some() != to.resource.is_some() {
            let hint = "Move a resource to a resource, or a module to a module.";
            return self.refuse(&block.span, "\"from\" and \"to\" are different kinds of address", hint);
        }
        Some(Moved { from, to, span: block.span.clone() })
    }

    pub fn removed(&mut self, block: &Block) -> Option<Removed> {
        let content = self.content(&block.body, &REMOVED);
        let lifecycle = self.lifecycle_content(&content, &REMOVED_LIFECYCLE);
        let destroy = self.flag(&lifecycle, "destroy");
        let provisioners = self.provisioners(&content);
        let from = self.endpoint(block, &content, "from")?;
        let span = &content.attribute("from")?.expr.span;
        if from.has_keys() {
            self.error(span, "A removed block cannot name one instance", "Remove the keys: it covers all instances.");
        }
        if mode(&from) == Some(Mode::Data) {
            self.error(span, "A data source needs no removed block", "Delete this block.");
        }
        for provisioner in &provisioners {
            if from.resource.is_none() {
                self.error(&provisioner.span, "A removed module cannot have provisioners", "Name a resource instead.");
            } else if !provisioner.on_destroy {
                self.error(&provisioner.span, "This provisioner would never run", "Add when = destroy.");
            }
        }
        if lifecycle.attribute("destroy").is_none() {
            let hint = "Terraform would destroy it. Add lifecycle { destroy = false }, or true to destroy.";
            self.warn(&block.span, format!("{from} will be forgotten, not destroyed"), hint);
        }
        Some(Removed { from, destroy, provisioners, span: block.span.clone() })
    }

    fn endpoint(&mut self, block: &Block, content: &Content, name: &str) -> Option<Target> {
        let expr = self.required(block, content, name)?;
        let constant = |(name, key): Part| Some((name, constant_key(key.as_deref())?));
        let parts =
            parts(&*self.native(&expr)?).and_then(|parts| parts.into_iter().map(constant).collect::<Option<Vec<_>>>());
        let Some(target) = parts.and_then(|parts| Target::from_parts(&parts)) else {
            let hint = "Write a resource or a module with no quotes, such as a.b, a.b[0] or module.m[\"key\"].";
            return self.refuse(&expr.span, "Invalid address", hint);
        };
        if mode(&target) == Some(Mode::Ephemeral) {
            return self.refuse(&expr.span, "An ephemeral resource is never in the state", "Delete this block.");
        }
        Some(target)
    }

    pub fn import(&mut self, block: &Block) -> Option<Import> {
        let content = self.content(&block.body, &IMPORT);
        let (id, identity) = (optional(&content, "id"), optional(&content, "identity"));
        if id.is_some() == identity.is_some() {
            self.error(&block.span, "An import needs either \"id\" or \"identity\"", "Set exactly one of the two.");
        }
        let provider = content.attribute("provider").and_then(|provider| self.provider_reference(&provider.expr));
        let to = self.required(block, &content, "to")?;
        let Some(target) = import_target(&*self.native(&to)?) else {
            let hint = "Write a managed resource with no quotes, such as a.b, a.b[each.key] or module.m.a.b.";
            return self.refuse(&to.span, "Invalid import address", hint);
        };
        let for_each = optional(&content, "for_each");
        Some(Import { to: target, id, identity, for_each, provider, span: block.span.clone() })
    }

    /// Refuses two imports to one address, where the addresses are constant.
    pub fn check_distinct_imports(&mut self, imports: &[Import]) {
        let mut seen = BTreeMap::new();
        for (target, span) in imports.iter().filter_map(|import| Some((constant_target(&import.to)?, &import.span))) {
            if let Some(first) = seen.insert(target.clone(), span) {
                self.duplicate(format_args!("import to {target}"), span, first);
            }
        }
    }
}

fn mode(target: &Target) -> Option<Mode> {
    target.resource.as_ref().map(|(resource, _)| resource.mode)
}

fn import_target(expr: &Expr) -> Option<ImportTarget> {
    let parts = parts(expr)?;
    // Each key is replaced by its part's position, which finds the expression again.
    let numbered = |(position, (name, key)): (usize, &Part)| {
        (name.clone(), if key.is_some() { Key::Index(position) } else { Key::None })
    };
    let key = |key: &Key| if let Key::Index(position) = key { parts.get(*position)?.1.clone() } else { None };
    let Target { module, resource } = Target::from_parts(&parts.iter().enumerate().map(numbered).collect::<Vec<_>>())?;
    let (resource, last) = resource.filter(|(resource, _)| resource.mode == Mode::Managed)?;
    let modules = module.0.iter().map(|step| (step.name.clone(), key(&step.key))).collect();
    Some(ImportTarget { modules, resource, key: key(&last) })
}

fn constant_target(to: &ImportTarget) -> Option<Target> {
    let steps = to
        .modules
        .iter()
        .map(|(name, key)| Some(ModuleStep { name: name.clone(), key: constant_key(key.as_deref())? }));
    Some(Target {
        module: steps.collect::<Option<_>>()?,
        resource: Some((to.resource.clone(), constant_key(to.key.as_deref())?)),
    })
}
