//! Whether a provider's plan respects the configuration.

use super::{Checked, Problem, at_attribute, check_pairs, member, same};
use crate::provider::{AttributeSchema, BlockSchema, Nesting};
use crate::value::Value;

/// All three values are unmarked.
pub fn check_plan(schema: &BlockSchema, prior: &Value, config: &Value, planned: &Value) -> Checked {
    object(schema, prior, &config.without_refinements(), &planned.without_refinements())
}

fn object(schema: &BlockSchema, prior: &Value, config: &Value, planned: &Value) -> Checked {
    if same(config, planned) || !config.is_known() {
        return Ok(());
    }
    check_presence(config, planned)?;
    for (name, attribute) in &schema.attributes {
        let [prior, config, planned] = [prior, config, planned].map(|object| member(object, name, &attribute.ty));
        value(attribute, &prior, &config, &planned).map_err(at_attribute(name))?;
    }
    for (name, block) in &schema.blocks {
        let (Some(config), Some(planned)) = (config.get(name), planned.get(name)) else { continue };
        let prior = member(prior, name, config.type_ref());
        nested(block.nesting, &block.block, &prior, config, planned).map_err(at_attribute(name))?;
    }
    Ok(())
}

fn value(schema: &AttributeSchema, prior: &Value, config: &Value, planned: &Value) -> Checked {
    // A provider may keep the prior value to say that the configured one means the same.
    let kept = planned == prior && !prior.is_null() && !config.is_null();
    match &schema.nested {
        _ if schema.write_only && planned.is_null() => Ok(()),
        _ if same(planned, config) || kept || (schema.computed && config.is_null()) => Ok(()),
        // It is in the configuration only because `ignore_changes` put it there.
        _ if schema.computed && !schema.optional => Ok(()),
        _ if config.is_null() => Err(Problem::new("it planned a value for an attribute that is not computed")),
        Some(inner) => nested(inner.nesting, &inner.block, prior, config, planned),
        None => Err(Problem::new("the planned value is neither the configured nor the prior one")),
    }
}

fn nested(nesting: Nesting, schema: &BlockSchema, prior: &Value, config: &Value, planned: &Value) -> Checked {
    if same(config, planned) || !config.is_known() {
        return Ok(());
    }
    check_presence(config, planned)?;
    match nesting {
        Nesting::Single | Nesting::Group => object(schema, prior, config, planned),
        Nesting::List | Nesting::Map => check_pairs(config, planned, |step, config, planned| {
            let absent = Value::null(config.ty());
            object(schema, prior.child(&step).unwrap_or(&absent), config, planned)
        }),
        // The elements of two sets cannot be paired.
        Nesting::Set => Ok(()),
    }
}

fn check_presence(config: &Value, planned: &Value) -> Checked {
    match (config.is_null(), planned.is_null()) {
        (false, true) => Err(Problem::new("it left out what is configured")),
        (true, false) => Err(Problem::new("it planned what is not configured")),
        _ if !planned.is_known() => Err(Problem::new("it planned an unknown in place of what is configured")),
        _ => Ok(()),
    }
}
