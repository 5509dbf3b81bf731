//! Listing what grows with a fleet. Only one page is in memory whole.

use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, PartialObjectMeta};
use kube::{Api, ResourceExt};

use super::context::{Object, Scope};
use super::error::{Result, call};
use crate::cluster::StateName;

/// A Plan or a Workspace can take a megabyte.
pub const PAGE: u32 = 100;

/// A Secret without its data.
pub type SecretMeta = PartialObjectMeta<Secret>;

/// What `pick` keeps of each object that has `labels`. All pages are of one moment.
pub async fn list<K: Object, T>(
    what: &'static str,
    api: &Api<K>,
    labels: &str,
    pick: impl Fn(K) -> Option<T>,
) -> Result<Vec<T>> {
    let (mut params, mut picked) = (ListParams::default().labels(labels).limit(PAGE), Vec::new());
    loop {
        let page = call(what, api.list(&params)).await?;
        picked.extend(page.items.into_iter().filter_map(&pick));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(picked);
        }
    }
}

/// The name and `resourceVersion` of each Secret of a state.
pub async fn versions_of(scope: Scope<'_>, state: &StateName) -> Result<Vec<(String, Option<String>)>> {
    let own = |secret: SecretMeta| Some((secret.name_any(), secret.resource_version())).filter(|it| state.owns(&it.0));
    list("list Secrets", &scope.api(), "", own).await
}
