//! The results of conditions.

use serde::Deserialize;
use serde_json::json;

use super::tree::Json;
use crate::address::InstanceAddress;
use crate::plan::{CheckKind, CheckResult, CheckStatus, CheckedObject};
use crate::state::State;

pub fn all(results: &[CheckResult]) -> Json {
    let mut results = Vec::from_iter(results);
    results.sort_by_cached_key(|result| result.address());
    results.into_iter().map(declaration).collect()
}

fn declaration(result: &CheckResult) -> Json {
    let address = Json::object().with("kind", result.kind.name()).optional("module", Json::text(&result.module));
    let address = match &result.kind {
        CheckKind::Resource(resource) => {
            address.with("mode", json!(resource.mode)).with("name", &*resource.name).with("type", &*resource.kind)
        }
        CheckKind::Output(name) | CheckKind::Check(name) | CheckKind::Variable(name) => address.with("name", &**name),
    };
    let instance = |object: &CheckedObject| {
        let address =
            if object.key.is_none() { Json::object() } else { Json::object().with("instance_key", json!(object.key)) };
        let address = address
            .optional("module", Json::text(&object.module))
            .with("to_display", Json::text(result.kind.address(&object.module, &object.key)));
        let problems = object.problems.iter().map(|message| Json::object().with("message", message.as_str()));
        Json::object()
            .with("address", address)
            .with("status", json!(object.status))
            .optional("problems", problems.collect::<Json>())
    };
    Json::object()
        .with("address", address.with("to_display", Json::text(result.address())))
        .with("status", json!(result.status))
        .optional("instances", result.objects.iter().map(instance).collect::<Json>())
}

/// The results that the last apply left in the state. Those of a kind that loam does not know are left out.
pub fn stored(state: &State) -> Json {
    // An output's address, `module.a.output.b`, reads as that of a resource of the type `output`.
    #[derive(Deserialize)]
    struct Declaration {
        object_kind: String,
        config_addr: InstanceAddress,
        status: CheckStatus,
        objects: Option<Vec<Object>>,
    }

    #[derive(Deserialize)]
    struct Object {
        object_addr: InstanceAddress,
        status: CheckStatus,
        #[serde(default)]
        failure_messages: Vec<String>,
    }

    let read = |Declaration { object_kind, config_addr: InstanceAddress { module, resource, .. }, status, objects }| {
        let kind = match object_kind.as_str() {
            "resource" => CheckKind::Resource(resource),
            "output" => CheckKind::Output(resource.name),
            "check" => CheckKind::Check(resource.name),
            "var" => CheckKind::Variable(resource.name),
            _ => return None,
        };
        let objects = objects.into_iter().flatten().map(|Object { object_addr, status, failure_messages }| {
            CheckedObject { module: object_addr.module, key: object_addr.key, status, problems: failure_messages }
        });
        Some(CheckResult { module: module.path(), kind, status, objects: objects.collect() })
    };
    let stored = state.check_results.as_ref().and_then(|raw| serde_json::from_str::<Vec<Declaration>>(raw.get()).ok());
    all(&stored.into_iter().flatten().filter_map(read).collect::<Vec<_>>())
}
