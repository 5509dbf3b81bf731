//! `outputs.secretName`.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, PostParams, Preconditions};
use kube::{Resource, ResourceExt};

use crate::api::{Reason, Workspace};
use crate::cluster::StateName;
use crate::controller::context::{Scope, locked};
use crate::controller::decide::{Obstacle, Published};
use crate::controller::error::{Result, call};
use crate::controller::references::Kind;
use crate::state::State;
use crate::value::json;

/// Holds the Workspace's name. Without it a Secret is someone else's.
const LABEL: &str = "loam.dev/outputs-of";

/// Brings the Secret up to date, and deletes one that is no longer asked for. Call it with the claim on `state`.
pub async fn publish(scope: Scope<'_>, workspace: &Workspace, state: &StateName) -> Result<Published> {
    let wanted = workspace.spec.outputs.as_ref().and_then(|outputs| outputs.secret_name.clone());
    let before = workspace.status.as_ref().and_then(|status| status.outputs_secret.clone());
    if let Some(old) = before.filter(|old| Some(old) != wanted.as_ref()) {
        withdraw(scope, &old).await?;
    }
    let Some(name) = wanted else { return Ok(Published::default()) };
    locked(&scope.context.references).add(scope.key, [(Kind::Secret, name.clone())]);
    let trouble = write(scope, workspace, state, &name).await?.err().map(|why| Obstacle {
        reason: Reason::OutputsFailed,
        message: format!("Cannot write the outputs to Secret {name}. {why}"),
    });
    Ok(Published { secret: Some(name), trouble })
}

async fn write(
    scope: Scope<'_>,
    workspace: &Workspace,
    state: &StateName,
    name: &str,
) -> Result<std::result::Result<(), String>> {
    let (api, params) = (scope.api::<Secret>(), PostParams::default());
    let (found, stored) = futures::try_join!(call("read a Secret", api.get_opt(name)), super::read(scope, state))?;
    let ours = [Some(&scope.key.name), workspace.spec.state.adopt_from.as_ref()];
    if found.as_ref().is_some_and(|found| found.labels().get(LABEL).is_none_or(|of| !ours.contains(&Some(of)))) {
        let advice = "Delete it, or choose another spec.outputs.secretName.";
        return Ok(Err(format!("It exists, and loam did not make it for this Workspace. {advice}")));
    }
    let data = match stored.and_then(|state| data(&state)) {
        // A Pod that needs the Secret waits for it, and would not wait for its keys.
        Ok(None) => return Ok(Ok(())),
        Ok(Some(data)) if data.is_empty() && found.is_none() => return Ok(Ok(())),
        Ok(data) => data.filter(|data| !data.is_empty()),
        Err(why) => return Ok(Err(why)),
    };
    let mut secret = Secret { data, ..found.clone().unwrap_or_default() };
    secret.metadata.name = Some(name.into());
    secret.metadata.owner_references = Some(workspace.controller_owner_ref(&()).into_iter().collect());
    secret.labels_mut().insert(LABEL.into(), scope.key.name.clone());
    let written = match found {
        Some(found) if found == secret => return Ok(Ok(())),
        Some(_) => call("update it", api.replace(name, &params, &secret)).await,
        None => call("create it", api.create(&params, &secret)).await,
    };
    match written {
        Err(error) if matches!(error.code(), Some(403 | 413 | 422)) => Ok(Err(error.to_string())),
        other => other.map(|_| Ok(())),
    }
}

/// `None` while there is no state.
fn data(state: &State) -> std::result::Result<Option<BTreeMap<String, ByteString>>, String> {
    let mut data = BTreeMap::new();
    for (name, output) in &state.outputs {
        let text = output.value.as_str().map_or_else(|| json::encode_plain(&output.value), |text| Ok(text.into()));
        let text = text.map_err(|_| format!("The output {name:?} has no form in JSON."))?;
        data.insert(name.to_string(), ByteString(text.into()));
    }
    Ok(state.exists().then_some(data))
}

async fn withdraw(scope: Scope<'_>, name: &str) -> Result<()> {
    let api = scope.api::<Secret>();
    let found = call("read a Secret", api.get_metadata_opt(name)).await?;
    let Some(found) = found.filter(|found| found.labels().get(LABEL) == Some(&scope.key.name)) else { return Ok(()) };
    let as_read = Preconditions { resource_version: found.resource_version(), uid: found.uid() };
    let params = DeleteParams::default().preconditions(as_read);
    call("delete the old Secret of outputs", api.delete_opt(name, &params)).await.map(drop)
}
