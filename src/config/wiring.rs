//! Checks between a module and its caller: arguments, and provider configurations.

use super::decode::Decoder;
use super::references::traversals;
use super::{Config, Module, ModuleCall, ModuleId, ProviderBlock, ProviderName, ProviderRef, Repetition};
use crate::diagnostic::Diagnostic;

impl Decoder {
    pub fn check_wiring(&mut self, config: &Config, id: ModuleId) {
        let node = config.node(id);
        let (module, call) = (&*node.module, config.call(id));
        for resource in module.resources.values() {
            self.check_provider_use(module, call, &resource.provider, &resource.repetition);
        }
        for inner in module.calls.values() {
            for (_, provider) in passed(inner) {
                self.check_provider_use(module, call, provider, &inner.repetition);
            }
        }
        let (Some(call), Some(parent)) = (call, node.parent) else { return self.check_root(module) };
        self.check_child(module);
        self.check_arguments(call, module);
        self.check_passed_providers(&config.node(parent).module, call, module);
        let mut enclosing = config.ancestors(id).filter_map(|id| config.call(id));
        if let Some(block) = module.providers.iter().find(|block| configures(block))
            && let Some(call) = enclosing.find(|call| call.repetition.expr().is_some() || !call.depends_on.is_empty())
        {
            let summary = "A module that configures a provider cannot have count, for_each, enabled or depends_on";
            let error = Diagnostic::error(summary).detail(format!("The provider block is at {}.", block.span));
            self.report(error.at(&call.span).hint("Move the provider block to the root module, and pass it down."));
        }
    }

    fn check_root(&mut self, module: &Module) {
        for output in module.outputs.values().filter(|output| output.ephemeral) {
            self.error(&output.span, "A root output cannot be ephemeral", "It would be stored. Remove the output.");
        }
        for import in &module.imports {
            let Some(provider) = &import.provider else { continue };
            let declared = module.resources.get(&import.to.resource);
            if !import.to.modules.is_empty() || declared.is_some_and(|block| block.provider.name != provider.name) {
                let hint = "Set the provider in the resource or module block, and remove it here.";
                self.error(&provider.span, "An import cannot choose another provider for a declared resource", hint);
            }
        }
    }

    fn check_child(&mut self, module: &Module) {
        for import in &module.imports {
            self.error(&import.span, "Only the root module can import", "Move this block to the root module.");
        }
        if let Some(backend) = &module.backend {
            self.warn(&backend.span, "Only the root module's backend is used", "Remove this block.");
        }
    }

    fn check_arguments(&mut self, call: &ModuleCall, child: &Module) {
        for (name, argument) in call.arguments.iter().filter(|(name, _)| !child.variables.contains_key(*name)) {
            let error = Diagnostic::error(format!("Module \"{}\" has no variable \"{name}\"", call.name));
            let error = error.at(&argument.name_span).hint("Remove the argument, or declare the variable.");
            self.report(error.suggest(name, child.variables.keys()));
        }
        for name in child.variables.values().filter(|it| it.default.is_none()).map(|variable| &variable.name) {
            if !call.arguments.contains_key(name) {
                let summary = format!("Module \"{}\" needs the argument \"{name}\"", call.name);
                self.error(&call.span, summary, format!("Add {name} = ... to this block."));
            }
        }
    }

    fn check_passed_providers(&mut self, parent: &Module, call: &ModuleCall, child: &Module) {
        for (inner, outer) in passed(call) {
            let (wanted, given) = (child.provider_source(&inner.name), parent.provider_source(&outer.name.name));
            if child.provider_block(inner).is_some_and(configures) {
                let summary = format!("The module configures \"{inner}\" itself");
                self.error(&outer.span, summary, "Remove this entry, or the module's provider block.");
            } else if wanted != given {
                let summary = format!("The module's \"{inner}\" is {}, not {}", wanted.short(), given.short());
                self.error(&outer.span, summary, "Give it the same source in both modules' required_providers.");
            }
        }
        for (name, required) in &child.required_providers {
            for alias in &required.aliases {
                let wanted = ProviderName { name: name.clone(), alias: Some(alias.clone()) };
                if !child.provider_block(&wanted).is_some_and(configures) && passed(call).all(|(it, _)| *it != wanted) {
                    let summary = format!("Module \"{}\" needs the provider configuration \"{wanted}\"", call.name);
                    self.error(&call.span, summary, format!("Pass it with providers = {{ {wanted} = ... }}."));
                }
            }
        }
    }

    /// A default configuration always exists. One with an alias is declared or passed, and has a key if it repeats.
    fn check_provider_use(
        &mut self,
        module: &Module,
        call: Option<&ModuleCall>,
        used: &ProviderRef,
        user: &Repetition,
    ) {
        let ProviderRef { name, key, span } = used;
        let Some(alias) = &name.alias else { return };
        let source = module.provider_source(&name.name);
        let same = |other: &ProviderName| other.alias == name.alias && module.provider_source(&other.name) == source;
        let block = module.providers.iter().find(|block| same(&block.name));
        let is_expected =
            module.required_providers.values().any(|it| it.source == source && it.aliases.contains(alias));
        if block.is_none() && !is_expected && !call.into_iter().flat_map(passed).any(|(inner, _)| same(inner)) {
            let error = Diagnostic::error(format!("There is no provider configuration \"{name}\"")).at(span);
            let error = error.hint("Add a provider block with this alias, or list it in configuration_aliases.");
            return self
                .report(error.suggest(&name.to_string(), module.providers.iter().map(|it| it.name.to_string())));
        }
        match (block.and_then(|block| block.for_each.as_ref()), key, user) {
            (Some(_), None, _) => self.error(span, format!("\"{name}\" has for_each"), format!("Write {name}[KEY].")),
            (None, Some(_), _) => self.error(span, format!("\"{name}\" has no for_each"), "Remove the key."),
            (Some(theirs), _, Repetition::ForEach(ours))
                if theirs.span.text() == ours.span.text() && !traversals(ours).is_empty() =>
            {
                let hint = "Destroying an object needs its provider instance, so let the provider's collection keep \
                    a key for one more apply.";
                self.warn(&ours.span, format!("This for_each is the same as that of \"{name}\""), hint);
            }
            _ => {}
        }
    }
}

fn passed(call: &ModuleCall) -> impl Iterator<Item = &(ProviderName, ProviderRef)> {
    call.providers.iter().flatten()
}

fn configures(block: &ProviderBlock) -> bool {
    !block.body.is_empty() || !block.constraints.is_empty()
}
