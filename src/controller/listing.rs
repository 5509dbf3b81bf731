//! Listing what grows with a fleet. Only one page is in memory whole.

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{ListParams, PartialObjectMeta};

use super::context::Object;
use super::error::{Result, call};

/// A Plan or a Workspace can take a megabyte.
pub const PAGE: u32 = 100;

/// A Secret without its data.
pub type Listed = PartialObjectMeta<Secret>;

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

/// Without the record of who set each field, which is most of one.
pub async fn secrets(api: &Api<Listed>, labels: &str, wanted: impl Fn(&Listed) -> bool) -> Result<Vec<Listed>> {
    let pick = |mut secret: Listed| {
        secret.metadata.managed_fields = None;
        Some(secret).filter(&wanted)
    };
    list("list Secrets", api, labels, pick).await
}
