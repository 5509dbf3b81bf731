//! The edges of the graph: what each declaration refers to or must follow.

use super::usage::{Context, Usage};
use super::{Kind, Name, Node, Program, ResourceNode};
use crate::address::{ConfigResource, ModulePath};
use crate::config::{Import, ModuleId, Repetition};
use crate::diagnostic::Diagnostics;

pub(super) fn everything(program: &mut Program) -> Diagnostics {
    let mut problems = Diagnostics::new();
    for node in program.graph.node_indices() {
        let mut usage = Usage::new(program, node);
        declaration(&mut usage, program, node);
        let Usage { mut needs, precedes, reads, waits_for, named_keys, problems: found, .. } = usage;
        problems.extend(found);
        needs.sort();
        needs.dedup();
        for (from, to) in needs.into_iter().map(|from| (from, node)).chain(precedes.into_iter().map(|to| (node, to))) {
            program.graph.add_edge(from, to, ());
        }
        let declaration = &mut program.graph[node];
        (declaration.reads, declaration.waits_for, declaration.named_keys) = (reads, waits_for, named_keys);
    }
    problems
}

fn declaration(usage: &mut Usage, program: &Program, node: Node) {
    let module = program.graph[node].module;
    let names = &program.modules[module.0];
    let here = Context::plain(module);
    let kind = &program.graph[node].kind;
    if !matches!(kind, Kind::Expand) {
        usage.needs.push(names.expand);
    }
    match kind {
        Kind::Expand => return call(usage, program, module),
        Kind::Close => {
            usage.precedes.extend(program.call_of(module).map(|(parent, _)| program.modules[parent.0].close));
            return;
        }
        Kind::Variable(variable) => {
            if let Some((parent, call)) = program.call_of(module)
                && let Some(argument) = call.arguments.get(&variable.name)
            {
                usage.expression(&argument.expr, Context::repeated(parent, &call.repetition));
            }
        }
        Kind::Validation(variable) => {
            usage.needs.extend(program.find(module, &Name::Variable(variable.name.clone())));
            usage.conditions(&variable.validations, here);
        }
        Kind::Local(local) => usage.expression(&local.expr, here),
        Kind::Output(output) => {
            usage.expression(&output.expr, here);
            usage.conditions(&output.preconditions, here);
            usage.depends_on(&output.depends_on, here);
        }
        Kind::Resource(found) => {
            resource(usage, found, module);
            // Checks look on from the side: nothing waits for them.
            if found.block.check.is_some() {
                return;
            }
        }
        Kind::Provider(provider) => {
            if let Some((block, body)) = &provider.block {
                block.for_each.iter().for_each(|for_each| usage.expression(for_each, here));
                usage.body(body, Context { each: block.for_each.is_some(), ..here });
            }
            return;
        }
        Kind::Check(check) => return usage.conditions(&check.asserts, here),
        Kind::Import(found) => return import(usage, program, found),
    }
    usage.precedes.push(names.close);
}

fn call(usage: &mut Usage, program: &Program, module: ModuleId) {
    let Some((parent, call)) = program.call_of(module) else { return };
    usage.needs.push(program.modules[parent.0].expand);
    repetition(usage, &call.repetition, parent);
    usage.depends_on(&call.depends_on, Context::plain(parent));
    for key in call.providers.iter().flatten().filter_map(|(_, outer)| outer.key.as_ref()) {
        usage.expression(key, Context::repeated(parent, &call.repetition));
    }
}

fn repetition(usage: &mut Usage, repetition: &Repetition, module: ModuleId) {
    if let Some(expr) = repetition.expr() {
        usage.expression(expr, Context::plain(module));
    }
}

fn resource(usage: &mut Usage, resource: &ResourceNode, module: ModuleId) {
    let (block, lifecycle) = (&resource.block, &resource.block.lifecycle);
    let instance = Context::repeated(module, &block.repetition);
    let finished = Context { this: true, ..instance };
    usage.needs.push(resource.provider.node);
    repetition(usage, &block.repetition, module);
    usage.depends_on(&block.depends_on, Context::plain(module));
    usage.body(&resource.body, instance);
    usage.conditions(&lifecycle.preconditions, instance);
    usage.conditions(&lifecycle.postconditions, finished);
    usage.aside(|usage| {
        resource.meta.iter().for_each(|meta| usage.body(meta, Context::plain(module)));
        block
            .provider
            .key
            .iter()
            .chain(&lifecycle.replace_triggered_by)
            .for_each(|expr| usage.expression(expr, instance));
        lifecycle.prevent_destroy.iter().for_each(|expr| usage.expression(expr, Context::plain(module)));
        resource.provisioners.iter().for_each(|(_, body)| usage.body(body, finished));
    });
    usage.ignored_attributes(resource);
}

fn import(usage: &mut Usage, program: &Program, import: &Import) {
    import.for_each.iter().for_each(|for_each| usage.expression(for_each, Context::plain(ModuleId::ROOT)));
    let keys = import.to.modules.iter().map(|(_, key)| key).chain([&import.to.key]);
    for expr in keys.chain([&import.id, &import.identity]).flatten() {
        usage.expression(expr, Context { each: import.for_each.is_some(), ..Context::plain(ModuleId::ROOT) });
    }
    match program.import_block(import) {
        Some(target) => usage.precedes.push(target),
        None => usage.needs.extend(usage.problems.keep(program.import_provider(import)).map(|found| found.node)),
    }
}

impl Program {
    /// The resource block that an import fills.
    pub fn import_block(&self, import: &Import) -> Option<Node> {
        let module = ModulePath(import.to.modules.iter().map(|(name, _)| name.clone()).collect());
        self.find_block(&ConfigResource { module, resource: import.to.resource.clone() })
    }
}
