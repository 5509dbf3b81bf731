//! Older providers answer null where they mean "no blocks", which would show as a change in the next plan.

use super::map_nested;
use crate::provider::{BlockSchema, NestedBlock, Nesting};
use crate::value::Value;

pub fn normalize_blocks(schema: &BlockSchema, object: &Value) -> Value {
    if schema.blocks.is_empty() {
        return object.clone();
    }
    object.map_children(|step, value| match step.name().and_then(|name| schema.blocks.get(name)) {
        Some(nested) if !nested.block.ty().has_dynamic() => blocks(nested, value),
        _ => value.clone(),
    })
}

fn blocks(schema: &NestedBlock, value: &Value) -> Value {
    if value.is_null() && schema.nesting != Nesting::Single {
        return schema.empty_value();
    }
    map_nested(schema.nesting, value, |object| normalize_blocks(&schema.block, object))
}
