//! The `configuration` of a plan: the module tree, unevaluated.

use serde_json::json;

use super::expression::{expression, expressions, traversal_text};
use super::providers::Providers;
use super::tree::Json;
use crate::address::Mode;
use crate::config::{Config, ModuleCall, ModuleId, ModuleNode, Output, Repetition, ResourceBlock, Variable};
use crate::plan::Schemas;
use crate::syntax::Traversal;
use crate::value::Type;

pub fn document(config: &Config, schemas: &Schemas) -> Json {
    let providers = Providers::new(config, schemas);
    let root = Tree { config, schemas, providers: &providers }.module(config.node(ModuleId::ROOT));
    Json::object().optional("provider_config", providers.into_json()).with("root_module", root)
}

struct Tree<'a> {
    config: &'a Config,
    schemas: &'a Schemas,
    providers: &'a Providers,
}

impl Tree<'_> {
    fn module(&self, node: &ModuleNode) -> Json {
        let module = &node.module;
        let mut resources: Vec<&ResourceBlock> = module.resources.values().collect();
        resources.sort_by_key(|block| block.address.mode != Mode::Managed);
        Json::object()
            .optional("outputs", Json::map(module.outputs.iter().map(|(name, each)| (name, output(each)))))
            .optional("resources", resources.iter().map(|block| self.resource(node, block)).collect::<Json>())
            .optional("module_calls", Json::map(module.calls.iter().map(|(name, call)| (name, self.call(node, call)))))
            .optional("variables", Json::map(module.variables.iter().map(|(name, each)| (name, variable(each)))))
    }

    fn resource(&self, node: &ModuleNode, block: &ResourceBlock) -> Json {
        let schema = self.schemas.resource(&node.module.provider_source(&block.provider.name.name), &block.address);
        let provisioners = block.provisioners.iter().map(|provisioner| {
            Json::object()
                .with("type", &*provisioner.kind)
                .optional("expressions", expressions(&provisioner.body, None))
        });
        let resource = Json::object()
            .with("address", Json::text(&block.address))
            .with("mode", json!(block.address.mode))
            .with("type", &*block.address.kind)
            .with("name", &*block.address.name)
            .with("provider_config_key", Json::text(self.providers.resolve(node, &block.provider.name)))
            .optional("provisioners", provisioners.collect::<Json>())
            .optional("expressions", expressions(&block.body, schema.map(|schema| &*schema.block)))
            .with("schema_version", schema.map_or(0, |schema| schema.version));
        repeated(resource, &block.repetition).optional("depends_on", depends_on(&block.depends_on))
    }

    fn call(&self, node: &ModuleNode, call: &ModuleCall) -> Json {
        let arguments = call.arguments.iter().map(|(name, argument)| (name, expression(&argument.expr)));
        let described =
            Json::object().with("source", call.source.as_str()).optional("expressions", Json::map(arguments));
        repeated(described, &call.repetition)
            .with("module", node.children.get(&call.name).map(|&child| self.module(self.config.node(child))))
            .optional("version_constraint", call.version.as_deref())
            .optional("depends_on", depends_on(&call.depends_on))
    }
}

fn repeated(block: Json, repetition: &Repetition) -> Json {
    match repetition {
        Repetition::Count(count) => block.optional("count_expression", expression(count)),
        Repetition::ForEach(each) => block.optional("for_each_expression", expression(each)),
        Repetition::Single | Repetition::Enabled(_) => block,
    }
}

fn depends_on(targets: &[Traversal]) -> Json {
    targets.iter().map(|target| Json::text(traversal_text(target, target.steps.len()))).collect()
}

fn output(output: &Output) -> Json {
    Json::object()
        .optional("sensitive", output.sensitive)
        .optional("ephemeral", output.ephemeral)
        .optional("deprecated", output.deprecated.as_deref())
        .with("expression", expression(&output.expr))
        .optional("depends_on", depends_on(&output.depends_on))
        .optional("description", output.description.as_deref())
}

fn variable(variable: &Variable) -> Json {
    let ty = &variable.constraint.ty;
    Json::object()
        .optional("type", (*ty != Type::Dynamic).then(|| Json::Type(ty.clone())))
        .optional("default", variable.default.as_ref())
        .optional("description", variable.description.as_deref())
        .optional("required", variable.default.is_none())
        .optional("sensitive", variable.sensitive)
        .optional("ephemeral", variable.ephemeral)
        .optional("deprecated", variable.deprecated.as_deref())
}
