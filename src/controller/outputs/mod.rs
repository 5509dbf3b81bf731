//! Outputs, for other Workspaces and for a Secret. They are read from the state, which alone has their types and the
//! sensitive ones.

mod secret;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde_json::Value as Json;

pub use self::secret::publish;
use super::claim;
use super::context::{Key, Scope, locked};
use super::decide::Obstacle;
use super::dependencies::Upstream;
use super::error::Result;
use super::inputs::{Checked, missing};
use super::references::Kind;
use crate::api::{Reason, VariableInput, VariableSource, Workspace};
use crate::cluster::StateName;
use crate::state::{Output, ReadError, State};
use crate::value::{Type, json};

/// By the variable's name.
pub type Passed = BTreeMap<String, Checked<VariableInput>>;

/// What the Workspace's `outputRef`s give.
pub async fn passed(scope: Scope<'_>, workspace: &Workspace, upstream: &Upstream) -> Result<Passed> {
    let (mut states, mut passed) = (BTreeMap::new(), Passed::new());
    let awaited = OnceLock::new();
    for (variable, output) in workspace.output_refs() {
        let namespace = output.namespace.clone().unwrap_or_else(|| scope.key.namespace.clone());
        let key = Key { namespace, name: output.name.clone() };
        let (producer, shown) = (upstream.get(&key, scope.key), key.seen_from(scope.key));
        if let Some(producer) = producer.filter(|_| !states.contains_key(&key)) {
            states.insert(key.clone(), applied(scope, producer).await?);
        }
        let found = match producer.zip(states.get(&key)) {
            Some((producer, Ok(Some(state)))) => pass(variable, &output.key, state, producer, &shown),
            Some((_, Err(why))) => Err(missing(format!("Cannot read the outputs of Workspace {shown}. {why}"))),
            _ => {
                let message = format!("Waiting for Workspace {shown} to be applied, for its output {:?}.", output.key);
                Err(Obstacle { reason: Reason::DependencyNotReady, message })
            }
        };
        // That it is not ready is the better explanation of an output that is not there.
        let explain = |obstacle| awaited.get_or_init(|| upstream.awaited(workspace)).clone().unwrap_or(obstacle);
        passed.insert(variable.into(), found.map_err(explain));
    }
    Ok(passed)
}

/// `None` unless the state is one that `producer` has reported as its own.
async fn applied(scope: Scope<'_>, producer: &Workspace) -> Result<std::result::Result<Option<State>, String>> {
    let lineage = producer.status.as_ref().and_then(|status| status.state_lineage.as_ref());
    let Some((lineage, state)) = lineage.zip(claim::state_of(producer).ok()) else { return Ok(Ok(None)) };
    let key = Key::of(producer);
    locked(&scope.context.references).add_in(scope.key, &key.namespace, (Kind::Secret, state.secret()));
    Ok(read(Scope { key: &key, ..scope }, &state).await?.map(|state| Some(state).filter(|it| it.lineage == *lineage)))
}

/// Damage is told as text.
async fn read(scope: Scope<'_>, state: &StateName) -> Result<std::result::Result<State, String>> {
    match scope.store(state).outputs().await {
        Ok(state) => Ok(Ok(state)),
        Err(ReadError::Damaged(problems)) => Ok(Err(problems.to_string())),
        Err(ReadError::Failed(problems)) => Err(problems.into()),
    }
}

fn pass(variable: &str, name: &str, state: &State, producer: &Workspace, shown: &str) -> Checked<VariableInput> {
    let absent = || {
        let names: Vec<_> = state.outputs.keys().take(50).collect();
        missing(format!(
            "Workspace {shown} has no output {name:?}, which spec.variables asks for. It has {names:?}. An output \
             that is null is not stored."
        ))
    };
    let output = state.outputs.get(name).ok_or_else(absent)?;
    let published = producer.status.as_ref().and_then(|status| status.outputs.get(name));
    Ok(VariableInput {
        name: variable.into(),
        text: json::encode(&output.value, &Type::Dynamic).map_err(|_| absent())?,
        source: VariableSource::Typed,
        sensitive: !published.is_some_and(|published| is_public(output, published)),
        offered_by: None,
    })
}

/// Only the run knew which unmarked outputs hold a copy of a secret, and it kept those out of the status.
fn is_public(output: &Output, published: &Json) -> bool {
    let stored = json::encode_plain(&output.value).ok().and_then(|text| serde_json::from_str(&text).ok());
    !output.sensitive && stored.is_some_and(|stored| is_same(&stored, published))
}

/// The API server keeps a number only as well as a float does, and may drop a field that is null.
fn is_same(stored: &Json, published: &Json) -> bool {
    match (stored, published) {
        (Json::Number(_), Json::Number(_)) => stored.as_f64() == published.as_f64(),
        (Json::Array(ours), Json::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| is_same(ours, theirs))
        }
        (Json::Object(ours), Json::Object(_)) => ours.iter().all(|(name, ours)| is_same(ours, &published[name])),
        _ => stored == published,
    }
}
