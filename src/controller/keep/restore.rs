//! Putting a state's copy back, with the rights of the person who asks.

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};

use super::copy::{FROM, OF, state_named};
use crate::cluster::{KubernetesStore, STOCK_WORKSPACE_LABEL};
use crate::controller::error::{Result, call};
use crate::diagnostic::{Diagnostic, Diagnostics};

/// Restores the copy `name` in `home` under its old name, and returns where that is. It replaces no state.
pub async fn restore(client: Client, home: &str, name: &str, into: Option<&str>) -> Result<String> {
    let found = call("read the copy", Api::<Secret>::namespaced(client.clone(), home).get_opt(name)).await?;
    let origin = found.as_ref().and_then(|copy| Some((copy, copy.labels().get(FROM)?, copy.annotations().get(OF)?)));
    let Some((copy, from, head)) = origin.filter(|_| name.starts_with("tfstate-")) else {
        let error = Diagnostic::error(format!("Secret {home}/{name} is not a copy of a state"));
        let hint = format!("List them: kubectl get secrets -n {home} -l {FROM} -o name | grep /tfstate-");
        return Err(Diagnostics::from(error.hint(hint)).into());
    };
    let namespace = into.unwrap_or(from);
    let state = state_named(head, copy.labels().get(STOCK_WORKSPACE_LABEL).map(String::as_str))?;
    let source = KubernetesStore::new(client.clone(), home, state_named(name, None)?);
    source.copy_to(&KubernetesStore::new(client, namespace, state)).await?;
    Ok(format!("{namespace}/{head}"))
}
