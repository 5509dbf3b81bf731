//! Which of the attributes that a provider cannot update have really changed.

use super::Problem;
use crate::diagnostic::Path;
use crate::value::{Type, Value};

/// Providers also list attributes that are unchanged; trusting the list would destroy healthy objects.
pub fn changed_paths(
    listed: Vec<Path>,
    write_only: &[Path],
    prior: &Value,
    planned: &Value,
) -> Result<Vec<Path>, Problem> {
    let mut changed = Vec::new();
    for path in listed {
        let differs = match (descend(prior, &path), descend(planned, &path)) {
            (None, None) => {
                return Err(Problem { path, message: "it names no attribute, yet forces replacement".into() });
            }
            (Some(before), Some(after)) => before.equals(&after) != Some(true),
            (Some(only), None) | (None, Some(only)) => !only.is_null(),
        };
        if differs || write_only.contains(&path) {
            changed.push(path);
        }
    }
    changed.sort();
    changed.dedup();
    Ok(changed)
}

fn descend(value: &Value, path: &Path) -> Option<Value> {
    let mut at = value;
    for step in &path.0 {
        if !at.is_known() {
            return Some(Value::unknown(Type::Dynamic));
        }
        at = at.child(step)?;
    }
    Some(at.clone())
}
