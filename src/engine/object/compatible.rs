//! Whether a later value keeps all that an earlier plan said was known.

use rustc_hash::FxHashSet;

use super::{Checked, Problem, at_attribute, check_pairs, same};
use crate::provider::{BlockSchema, Nesting};
use crate::value::{Kind, Value};

/// Both values are unmarked.
pub fn check_compatible(schema: &BlockSchema, planned: &Value, actual: &Value) -> Checked {
    let (Some(before), Some(after)) = (planned.fields(), actual.fields()) else { return value(planned, actual) };
    for (name, planned) in before {
        let Some(actual) = after.get(name) else { continue };
        match schema.blocks.get(name) {
            Some(block) => blocks(block.nesting, &block.block, planned, actual),
            None => value(planned, actual),
        }
        .map_err(at_attribute(name))?;
    }
    Ok(())
}

fn blocks(nesting: Nesting, schema: &BlockSchema, planned: &Value, actual: &Value) -> Checked {
    match nesting {
        _ if planned == actual || !planned.is_known() => Ok(()),
        Nesting::Single | Nesting::Group => check_compatible(schema, planned, actual),
        _ if planned.is_null() || actual.is_null() || !actual.is_known() => Ok(()),
        Nesting::List | Nesting::Map => {
            check_pairs(planned, actual, |_, planned, actual| check_compatible(schema, planned, actual))
        }
        // Blocks with unknowns may turn out equal and merge.
        Nesting::Set if !planned.is_wholly_known() => Ok(()),
        Nesting::Set => set(planned, actual, |planned, actual| check_compatible(schema, planned, actual).is_ok()),
    }
}

fn value(planned: &Value, actual: &Value) -> Checked {
    match planned.kind() {
        _ if same(planned, actual) => Ok(()),
        Kind::Unknown(unknown) if actual.is_known() && unknown.refinements().exclude(actual) => {
            Err(Problem::new("the value is outside what the plan allowed for"))
        }
        Kind::Unknown(_) => Ok(()),
        _ if !actual.is_known() => Err(Problem::new("the value was known, and is now unknown")),
        _ if planned.is_null() => Err(Problem::new("the value was null, and is now set")),
        _ if actual.is_null() => Err(Problem::new("the value was set, and is now null")),
        Kind::Set(_) => set(planned, actual, |planned, actual| value(planned, actual).is_ok()),
        Kind::List(_) | Kind::Tuple(_) | Kind::Map(_) | Kind::Object(_) => {
            check_pairs(planned, actual, |_, planned, actual| value(planned, actual))
        }
        _ => Err(Problem::new("the value differs")),
    }
}

/// Each element on either side must have a counterpart. Several may share one, as unknown elements can merge.
fn set(planned: &Value, actual: &Value, matches: impl Fn(&Value, &Value) -> bool) -> Checked {
    let (before, after): (Vec<&Value>, Vec<&Value>) = (planned.members().collect(), actual.members().collect());
    let covered = |these: &[&Value], those: &[&Value], matches: &dyn Fn(&Value, &Value) -> bool| {
        let exact: FxHashSet<&Value> = those.iter().copied().collect();
        // The two orders are mostly alike, so each search starts where the last one ended.
        let mut last = 0;
        these.iter().filter(|element| !exact.contains(*element)).all(|element| {
            let found = (last..those.len()).chain(0..last).find(|&index| matches(element, those[index]));
            found.inspect(|&index| last = index).is_some()
        })
    };
    let agree = after.len() <= before.len()
        && covered(&before, &after, &matches)
        && covered(&after, &before, &|actual, planned| matches(planned, actual));
    if agree { Ok(()) } else { Err(Problem::new("the elements of the set differ")) }
}
