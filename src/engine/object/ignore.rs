//! `ignore_changes`: putting prior values back into the configuration before anything is planned.

use super::map_nested;
use crate::config::IgnoreChanges;
use crate::diagnostic::{PathStep, Str};
use crate::provider::BlockSchema;
use crate::value::{Type, Value};

pub fn ignore_changes(schema: &BlockSchema, ignored: &IgnoreChanges, prior: &Value, config: &Value) -> Value {
    match ignored {
        IgnoreChanges::All if !prior.is_null() => configurable(schema, prior),
        _ => ignore_changes_in_plan(ignored, prior, config),
    }
}

/// Older providers change ignored attributes on their own, so their plans get the same treatment.
pub fn ignore_changes_in_plan(ignored: &IgnoreChanges, prior: &Value, planned: &Value) -> Value {
    match ignored {
        _ if prior.is_null() => planned.clone(),
        IgnoreChanges::All => prior.clone(),
        IgnoreChanges::Paths(paths) => {
            paths.iter().fold(planned.clone(), |value, (path, _)| restore(prior, &value, &path.0))
        }
    }
}

fn restore(prior: &Value, config: &Value, steps: &[PathStep]) -> Value {
    let is_map = matches!(config.type_ref(), Type::Map(_));
    match steps {
        [PathStep::Key(key)] if is_map => restore_key(prior, config, key),
        // As in OpenTofu, a key of what is not a map stands for the whole of it.
        [] | [PathStep::Key(_)] => prior.clone(),
        // On the way down, a key leads only into a map and a name only into an object.
        [PathStep::Attribute(_), ..] if is_map => config.clone(),
        [PathStep::Key(_), ..] if !is_map => config.clone(),
        [step, rest @ ..] => match prior.child(step) {
            Some(_) if matches!(config.type_ref(), Type::Set(_)) => config.clone(),
            Some(before) => {
                config.map_children(|at, child| if at == *step { restore(before, child, rest) } else { child.clone() })
            }
            None => config.clone(),
        },
    }
}

fn restore_key(prior: &Value, config: &Value, key: &Str) -> Value {
    let (Some(element), true) = (config.type_ref().element(), config.is_known()) else { return config.clone() };
    let mut entries = config.fields().cloned().unwrap_or_default();
    match prior.get(key) {
        Some(before) => entries.insert(key.clone(), before.clone().marked(prior.marks())),
        None => entries.remove(key),
    };
    if entries.is_empty() && config.is_null() {
        return config.clone();
    }
    Value::map(element.clone(), entries).marked(config.marks())
}

/// An object without the attributes that only its provider may set.
fn configurable(schema: &BlockSchema, object: &Value) -> Value {
    object.map_children(|step, value| {
        let Some(name) = step.name() else { return value.clone() };
        let nested = match (schema.attributes.get(name), schema.blocks.get(name)) {
            (Some(attribute), _) if attribute.computed && !attribute.optional => return Value::null(value.ty()),
            (Some(attribute), _) => attribute.nested.as_ref().map(|nested| (nested.nesting, &nested.block)),
            (_, block) => block.map(|block| (block.nesting, &block.block)),
        };
        match nested {
            Some((nesting, inner)) => map_nested(nesting, value, |object| configurable(inner, object)),
            None => value.clone(),
        }
    })
}
