//! Plans and states in forms that two engines can agree on, and the differences between them.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

/// The ids that `terraform_data` and `null_resource` make up.
static GENERATED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9]{14,19}\b").unwrap());

/// The whole JSON plan, with lists of objects keyed by address so that a difference is easy to read.
pub fn plan(plan: &Value) -> Value {
    let mut plan = plan.clone();
    remove(&mut plan, &["timestamp", "terraform_version"]);
    if let Some(prior) = plan.get_mut("prior_state") {
        remove(prior, &["terraform_version"]);
    }
    if let Some(attributes) = plan.get_mut("relevant_attributes") {
        sort(attributes);
    }
    key_by_address(&mut plan);
    let replaced = |change: &&Value| items(&change["change"]["actions"]).len() == 2;
    let changes = plan["resource_changes"].as_object().into_iter().flat_map(Map::values);
    let replaced: Vec<Value> = changes.filter(replaced).map(|change| change["address"].clone()).collect();
    if let Some(root) = plan.pointer_mut("/planned_values/root_module") {
        drop_sensitive_values(root, &replaced);
    }
    plan
}

/// For a replacement, OpenTofu's `planned_values` lose the marks that come from the schema. loam keeps them, and
/// `after_sensitive` is still compared.
fn drop_sensitive_values(module: &mut Value, addresses: &[Value]) {
    for (kind, members) in module.as_object_mut().into_iter().flatten() {
        for member in members.as_object_mut().into_iter().flat_map(Map::values_mut) {
            if kind == "child_modules" {
                drop_sensitive_values(member, addresses);
            } else if addresses.contains(&member["address"]) {
                remove(member, &["sensitive_values"]);
            }
        }
    }
}

fn key_by_address(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.iter_mut().for_each(key_by_address);
            let key = |item: &Value| {
                let address = item["address"].as_str().or(item["address"]["to_display"].as_str())?;
                let deposed = item["deposed"].as_str().or(item["deposed_key"].as_str());
                Some(format!("{address}{}", deposed.unwrap_or_default()))
            };
            let keyed: Option<Map<_, _>> = items.iter().map(|item| Some((key(item)?, item.clone()))).collect();
            if let Some(keyed) = keyed.filter(|keyed| !keyed.is_empty() && keyed.len() == items.len()) {
                *value = keyed.into();
            }
        }
        Value::Object(fields) => fields.iter_mut().for_each(|(name, inner)| match name.as_str() {
            // OpenTofu lists the references inside a block in the order of a hash map.
            "replace_paths" | "references" => sort(inner),
            _ => key_by_address(inner),
        }),
        _ => {}
    }
}

pub fn actions(plan: &Value) -> Value {
    let changes = items(&plan["resource_changes"]).iter().map(|each| {
        let deposed = if each["deposed"].is_null() { "" } else { " (deposed)" };
        (format!("{}{deposed}", each["address"]), each["change"]["actions"].clone())
    });
    let outputs = plan["output_changes"].as_object().into_iter().flatten();
    changes.chain(outputs.map(|(name, change)| (format!("output.{name}"), change["actions"].clone()))).collect()
}

/// Every object and output of a state. Ids that are not in `earlier` are numbered in order of appearance, so two
/// states are equal only if the same ids went to the same places.
pub fn state(text: &str, earlier: &str) -> Value {
    let state: Value = if text.is_empty() { json!({}) } else { serde_json::from_str(text).unwrap() };
    let mut found = Map::new();
    for (name, output) in state["outputs"].as_object().into_iter().flatten() {
        found.insert(format!("output.{name}"), output.clone());
    }
    for resource in items(&state["resources"]) {
        for instance in items(&resource["instances"]) {
            let mut object = instance.clone();
            remove(&mut object, &["deposed", "index_key"]);
            if object["provider"].is_null() {
                object["provider"] = resource["provider"].clone();
            }
            sort(&mut object["sensitive_attributes"]);
            let parts = ["module", "mode", "type", "name"].map(|part| resource[part].as_str().unwrap_or_default());
            let mut address = format!("{}[{}]", parts.join("."), instance["index_key"]);
            // Each engine makes up its own key for the object that it deposes.
            if let Some(key) = instance["deposed"].as_str() {
                address += &format!(" (deposed {})", if earlier.contains(&format!("\"{key}\"")) { key } else { "now" });
            }
            found.insert(address, object);
        }
    }
    let known: BTreeSet<&str> = GENERATED.find_iter(earlier).map(|id| id.as_str()).collect();
    let mut numbers = HashMap::new();
    let mut found = Value::Object(found);
    edit_strings(&mut found, &mut |text| {
        let number = |id: &Captures| {
            let next = format!("<id {}>", numbers.len());
            let id = id[0].to_owned();
            if known.contains(id.as_str()) { id } else { numbers.entry(id).or_insert(next).clone() }
        };
        *text = GENERATED.replace_all(text, number).into_owned();
    });
    found
}

/// A `state` view without the bookkeeping that engines may write differently to the same effect.
pub fn essentials(state: &Value) -> Value {
    let mut state = state.clone();
    for object in state.as_object_mut().unwrap().values_mut() {
        remove(object, &["private", "identity", "identity_schema_version"]);
    }
    state
}

/// A line for each place where the two differ.
pub fn differences(place: &str, want: &Value, got: &Value, found: &mut Vec<String>) {
    let brief = |value: Option<&Value>| value.map_or("nothing".into(), |value| format!("{:.300}", value.to_string()));
    match (want, got) {
        (Value::Object(want), Value::Object(got)) => {
            for key in want.keys().chain(got.keys()).collect::<BTreeSet<_>>() {
                match (want.get(key), got.get(key)) {
                    (Some(want), Some(got)) => differences(&format!("{place}/{key}"), want, got, found),
                    (want, got) => found.push(format!("{place}/{key}: want {}, got {}", brief(want), brief(got))),
                }
            }
        }
        _ if want == got => {}
        _ => found.push(format!("{place}: want {}, got {}", brief(Some(want)), brief(Some(got)))),
    }
}

fn edit_strings(value: &mut Value, edit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => edit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| edit_strings(item, edit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| edit_strings(field, edit)),
        _ => {}
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn sort(list: &mut Value) {
    if let Some(items) = list.as_array_mut() {
        items.sort_by_cached_key(Value::to_string);
    }
}

fn remove(object: &mut Value, names: &[&str]) {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|name, _| !names.contains(&name.as_str()));
    }
}
