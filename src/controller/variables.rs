//! The values of a Workspace's variables, in rising order.

use super::decide::Obstacle;
use super::inputs::{Checked, MAX_INPUT_BYTES, Objects, show, text, too_large, variables_object};
use super::outputs::Passed;
use super::references::{Kind, Reference};
use crate::api::{Variable, VariableInput, VariableSource, Workspace};

/// What a deleted Workspace names and no longer finds. For any other, that is an obstacle.
pub struct Pruned(pub Option<Vec<String>>);

impl Pruned {
    pub fn of(workspace: &Workspace) -> Self {
        Self(workspace.is_being_deleted().then(Vec::new))
    }

    pub fn allow<T>(&mut self, found: Checked<T>) -> Checked<Option<T>> {
        match (found, &mut self.0) {
            (Err(Obstacle { message, .. }), Some(pruned)) => {
                pruned.push(message);
                Ok(None)
            }
            (found, _) => found.map(Some),
        }
    }
}

pub fn resolve(
    workspace: &Workspace,
    objects: &Objects,
    passed: &Passed,
    pruned: &mut Pruned,
) -> Checked<Vec<VariableInput>> {
    let (mut all, mut size) = (Vec::new(), 0);
    let mut add = |variable: VariableInput| {
        size += variable.text.len();
        all.push(variable);
        if size > MAX_INPUT_BYTES { Err(too_large()) } else { Ok(()) }
    };
    for object in workspace.spec.variables_from.iter().filter_map(variables_object) {
        let offer = |variable| VariableInput { offered_by: Some(show(&object)), ..variable };
        let Some(data) = pruned.allow(objects.data(&object, "variablesFrom"))? else {
            add(offer(input("", String::new(), VariableSource::Pruned)))?;
            continue;
        };
        // A key such as `keystore.p12` is no variable's name.
        for (key, bytes) in data.iter().filter(|(key, _)| !key.contains('.')) {
            add(offer(kept_in(&object, input(key, text(&object, key, bytes)?, VariableSource::Offered))))?;
        }
    }
    let (referring, literal): (Vec<_>, Vec<_>) =
        workspace.spec.variables.iter().partition(|it| it.value_from.is_some());
    for variable in referring {
        let found = match key_of(variable) {
            Some((object, key)) => (objects.value(&object, key, "variables"))
                .and_then(|bytes| text(&object, key, bytes))
                .map(|text| kept_in(&object, input(&variable.name, text, VariableSource::Named))),
            None => passed.get(&variable.name).cloned().unwrap_or_else(|| Ok(literally(variable))),
        };
        add(pruned.allow(found)?.unwrap_or_else(|| input(&variable.name, String::new(), VariableSource::Pruned)))?;
    }
    literal.into_iter().map(literally).try_for_each(add)?;
    Ok(all)
}

fn input(name: &str, text: String, source: VariableSource) -> VariableInput {
    VariableInput { name: name.into(), text, source, sensitive: false, offered_by: None }
}

fn literally(variable: &Variable) -> VariableInput {
    input(&variable.name, variable.value.clone().unwrap_or_default().to_string(), VariableSource::Json)
}

fn kept_in((kind, _): &Reference, variable: VariableInput) -> VariableInput {
    VariableInput { sensitive: *kind == Kind::Secret, ..variable }
}

/// The Secret or ConfigMap that a variable names, and its key.
pub fn key_of(variable: &Variable) -> Option<(Reference, &str)> {
    let from = variable.value_from.as_ref()?;
    let secret = from.secret_key_ref.as_ref().map(|key| (Kind::Secret, key));
    let (kind, key) = secret.or(from.config_map_key_ref.as_ref().map(|key| (Kind::ConfigMap, key)))?;
    Some(((kind, key.name.clone()), &key.key))
}
