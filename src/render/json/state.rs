//! The state format, and the parts of it that a plan shares.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::checks;
use super::tree::{Flag, Json};
use crate::address::{InstanceAddress, ModuleInstance, ProviderSource};
use crate::diagnostic::{Result, Str};
use crate::plan::Schemas;
use crate::render::objects::{Decoded, decode_all};
use crate::state::{Output, State};
use crate::value::Value;

/// What `show -json` prints for a state.
pub fn state_json(state: &State, schemas: &Schemas) -> Result<String> {
    if state.is_empty() {
        return Json::object().with("format_version", "1.0").compact();
    }
    document(state, &state.outputs, schemas)?.optional("checks", checks::stored(state)).compact()
}

/// What `output -json` prints.
pub fn outputs_json(outputs: &BTreeMap<Str, Output>) -> Result<String> {
    all_outputs(outputs).pretty()
}

pub fn document(state: &State, outputs: &BTreeMap<Str, Output>, schemas: &Schemas) -> Result<Json> {
    let objects = decode_all(state, schemas)?;
    let resources = objects.iter().map(|Decoded { address, object, value, .. }| {
        let dependencies: BTreeSet<String> = object.dependencies.iter().map(ToString::to_string).collect();
        let resource = resource(&address.instance, &object.provider.source)
            .with("schema_version", object.schema_version)
            .with("values", value)
            .with("sensitive_values", Json::Flags(value.clone(), Flag::Sensitive))
            .optional("depends_on", dependencies.iter().map(Json::text).collect::<Json>())
            .optional("tainted", object.tainted)
            .optional("deposed_key", address.deposed.as_deref());
        (&address.instance.module, resource)
    });
    let values = Json::object().optional("outputs", all_outputs(outputs)).with("root_module", module_tree(resources));
    Ok(header("1.0").with("values", values))
}

pub fn header(format_version: &str) -> Json {
    Json::object().with("format_version", format_version).with("terraform_version", crate::provider::COMPATIBLE_VERSION)
}

fn all_outputs(outputs: &BTreeMap<Str, Output>) -> Json {
    Json::map(outputs.iter().map(|(name, each)| (name, output(&each.value, each.sensitive))))
}

pub fn output(value: &Value, sensitive: bool) -> Json {
    let output = Json::object().with("sensitive", sensitive);
    if value.is_wholly_known() { output.with("type", Json::Type(value.ty())).with("value", value) } else { output }
}

/// The fields that name an instance.
pub fn resource(address: &InstanceAddress, provider: &ProviderSource) -> Json {
    let resource = Json::object()
        .with("address", Json::text(address))
        .with("mode", json!(address.resource.mode))
        .with("type", &*address.resource.kind)
        .with("name", &*address.resource.name);
    let resource = if address.key.is_none() { resource } else { resource.with("index", json!(address.key)) };
    resource.with("provider_name", Json::text(provider))
}

/// The root module, with each resource in its own module.
pub fn module_tree<'a>(resources: impl Iterator<Item = (&'a ModuleInstance, Json)>) -> Json {
    #[derive(Default)]
    struct Node {
        resources: Vec<Json>,
        children: BTreeSet<ModuleInstance>,
    }

    fn build(module: &ModuleInstance, nodes: &mut BTreeMap<ModuleInstance, Node>) -> Json {
        let Node { resources, children } = nodes.remove(module).unwrap_or_default();
        Json::object()
            .optional("resources", Json::List(resources))
            .optional("address", Json::text(module))
            .optional("child_modules", children.iter().map(|child| build(child, nodes)).collect::<Json>())
    }

    let mut nodes: BTreeMap<ModuleInstance, Node> = BTreeMap::new();
    for (module, resource) in resources {
        nodes.entry(module.clone()).or_default().resources.push(resource);
        let mut child = module.clone();
        while let Some((_, steps)) = child.0.split_last() {
            let parent: ModuleInstance = steps.iter().cloned().collect();
            if !nodes.entry(parent.clone()).or_default().children.insert(child) {
                break;
            }
            child = parent;
        }
    }
    build(&ModuleInstance::default(), &mut nodes)
}
