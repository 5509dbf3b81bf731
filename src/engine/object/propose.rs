//! The value that a provider is asked to plan from: the configuration, with computed attributes kept from before.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::{member, same};
use crate::provider::{AttributeSchema, BlockSchema, Nesting};
use crate::value::Value;

/// Both values are unmarked. `prior` is null for a new object.
pub fn propose(schema: &BlockSchema, prior: &Value, config: &Value) -> Value {
    if prior.is_null() { config.clone() } else { object(schema, prior, config) }
}

/// What a data source whose read has to wait is known to be: its computed attributes are unknown.
pub fn propose_read(schema: &BlockSchema, config: &Value) -> Value {
    object(schema, &Value::unknown(schema.ty().clone()), config)
}

fn object(schema: &BlockSchema, prior: &Value, config: &Value) -> Value {
    if prior.is_null() || config.is_null() || !config.is_known() || prior == config {
        return config.clone();
    }
    config.map_children(|step, configured| {
        let Some(name) = step.name() else { return configured.clone() };
        if let Some(block) = schema.blocks.get(name) {
            return nested(block.nesting, &block.block, &member(prior, name, configured.type_ref()), configured);
        }
        let Some(attribute) = schema.attributes.get(name) else { return configured.clone() };
        let before = member(prior, name, &attribute.ty);
        match &attribute.nested {
            _ if attribute.computed && configured.is_null() && !was_configured(attribute, &before) => before,
            Some(inner) => nested(inner.nesting, &inner.block, &before, configured),
            None => configured.clone(),
        }
    })
}

fn nested(nesting: Nesting, schema: &BlockSchema, prior: &Value, config: &Value) -> Value {
    match nesting {
        Nesting::Single | Nesting::Group => object(schema, prior, config),
        Nesting::List if !prior.is_known() => config.map_children(|_, element| propose_read(schema, element)),
        Nesting::List | Nesting::Map => config.map_children(|step, element| {
            prior.child(&step).map_or_else(|| element.clone(), |before| object(schema, before, element))
        }),
        Nesting::Set => set(schema, prior, config),
    }
}

/// Set elements have no keys, so each takes the first unused prior one that it could have become.
fn set(schema: &BlockSchema, prior: &Value, config: &Value) -> Value {
    // Attributes that a provider cannot fill in must be equal, which narrows the search to a few candidates.
    let fixed = |element: &Value| -> Vec<Option<Value>> {
        let plain = schema.attributes.iter().filter(|(_, attribute)| !attribute.computed && attribute.nested.is_none());
        plain.map(|(name, _)| element.get(name).filter(|value| !value.is_null()).cloned()).collect()
    };
    let mut unused: FxHashMap<_, VecDeque<&Value>> = FxHashMap::default();
    for element in prior.members() {
        unused.entry(fixed(element)).or_default().push_back(element);
    }
    config.map_children(|_, element| {
        let before = unused.get_mut(&fixed(element)).and_then(|candidates| {
            candidates.remove(candidates.iter().position(|before| could_become(schema, element, before))?)
        });
        before.map_or_else(|| element.clone(), |before| object(schema, before, element))
    })
}

/// Whether `prior` differs from `config` only in computed attributes that are not set.
fn could_become(schema: &BlockSchema, config: &Value, prior: &Value) -> bool {
    let inside = |nesting, schema: &BlockSchema, config: &Value, prior: &Value| match nesting {
        Nesting::Single | Nesting::Group => could_become(schema, config, prior),
        Nesting::Set => false,
        Nesting::List | Nesting::Map => prior
            .children()
            .all(|(step, before)| config.child(&step).is_some_and(|element| could_become(schema, element, before))),
    };
    prior.children().all(|(step, before)| {
        let (Some(name), Some(configured)) = (step.name(), config.child(&step)) else { return false };
        same(configured, before)
            || match (schema.attributes.get(name), schema.blocks.get(name)) {
                (Some(AttributeSchema { nested: Some(inner), .. }), _) => {
                    inside(inner.nesting, &inner.block, configured, before)
                }
                (Some(attribute), _) => attribute.computed && configured.is_null(),
                (_, block) => block.is_some_and(|block| inside(block.nesting, &block.block, configured, before)),
            }
    })
}

/// Whether an optional nested attribute holds something that only a person can have set.
fn was_configured(attribute: &AttributeSchema, prior: &Value) -> bool {
    attribute.optional && holds_configured_member(attribute, prior)
}

fn holds_configured_member(attribute: &AttributeSchema, value: &Value) -> bool {
    let Some(nested) = &attribute.nested else { return false };
    let in_object = |object: &Value| {
        nested.block.attributes.iter().any(|(name, inner)| {
            let set = object.get(name).filter(|value| !value.is_null());
            set.is_some_and(|value| !inner.computed || holds_configured_member(inner, value))
        })
    };
    match nested.nesting {
        Nesting::Single | Nesting::Group => in_object(value),
        Nesting::List | Nesting::Set | Nesting::Map => value.members().any(in_object),
    }
}
