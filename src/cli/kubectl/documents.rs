//! The whole of what a Plan publishes, from its status and its ConfigMaps.

use std::io::Read;

use flate2::read::GzDecoder;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;

use super::cluster::Cluster;
use crate::api::review::{self, CHANGES, DIFF, Document, GRAPH, Graph, PLAN_JSON, ZIPPED_CHANGES, ZIPPED_DIFF};
use crate::api::{ChangeEntry, Plan, PlanStatus};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};

const MAX_UNZIPPED_BYTES: u64 = 1 << 30;
const NO_CHANGES: &str = r#"{"format_version":"1.2","resource_changes":[],"errored":false}"#;

pub struct Published<'a> {
    cluster: &'a Cluster,
    name: String,
    pub status: &'a PlanStatus,
}

impl<'a> Published<'a> {
    /// Fails unless planning gave a result.
    pub fn of(cluster: &'a Cluster, plan: &'a Plan) -> Result<Self> {
        let name = plan.name_any();
        match &plan.status {
            Some(status) if status.diff.is_some() => Ok(Self { cluster, name, status }),
            status => Err(Diagnostic::error(format!("Plan {name} is {}, and has no diff", plan.phase()))
                .detail(status.as_ref().map_or("", PlanStatus::message))
                .into()),
        }
    }

    pub async fn diff(&self) -> Result<String> {
        Ok(self.uncut(DIFF, ZIPPED_DIFF).await?.or_else(|| self.status.diff.clone()).unwrap_or_default())
    }

    pub async fn changes(&self) -> Result<Vec<ChangeEntry>> {
        match self.uncut(CHANGES, ZIPPED_CHANGES).await? {
            Some(json) => serde_json::from_str(&json).map_err(|why| self.damaged(CHANGES, why)),
            None => Ok(self.status.changes.clone()),
        }
    }

    pub async fn graph(&self) -> Result<Graph> {
        let Some(json) = self.unzip(GRAPH).await? else { return Ok(Graph::default()) };
        serde_json::from_str(&json).map_err(|why| self.damaged(GRAPH, why))
    }

    pub async fn json(&self) -> Result<String> {
        let json = self.unzip(PLAN_JSON).await?;
        let none = || {
            Diagnostic::error(format!("Plan {} has no JSON form", self.name))
                .detail("An earlier release planned it, or its run could not write a ConfigMap.")
                .hint("Plan again with `kubectl loam replan`.")
        };
        let is_empty = self.status.diff.as_ref().is_some_and(|diff| diff.starts_with("No changes."));
        Ok(json.or_else(|| is_empty.then(|| NO_CHANGES.into())).ok_or_else(none)?)
    }

    /// `None` if the status holds it all.
    async fn uncut(&self, key: &str, zipped_key: &str) -> Result<Option<String>> {
        match self.unzip(zipped_key).await? {
            None => Ok(self.read(key).await?.map(String::from_utf8_lossy_owned)),
            text => Ok(text),
        }
    }

    async fn unzip(&self, key: &str) -> Result<Option<String>> {
        let Some(zipped) = self.read(key).await? else { return Ok(None) };
        let mut text = String::new();
        let mut reader = GzDecoder::new(zipped.as_slice()).take(MAX_UNZIPPED_BYTES);
        reader.read_to_string(&mut text).map_err(|why| self.damaged(key, why))?;
        if reader.limit() == 0 { Err(self.damaged(key, "It is over 1 GiB.")) } else { Ok(Some(text)) }
    }

    async fn read(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let document = self.status.documents.get(key);
        let names = match document {
            Some(document) => &document.config_maps,
            // Plans of the first release list only these, and have no digests.
            None if self.status.truncated && [DIFF, CHANGES].contains(&key) => &self.status.config_maps,
            None => return Ok(None),
        };
        let fetch = async |name: &String| {
            let map = self.cluster.get::<ConfigMap>(name).await?;
            map.ok_or_else(|| self.damaged(key, format!("ConfigMap {name} is gone.")))
        };
        let maps = try_join_all(names.iter().map(fetch).collect::<Vec<_>>()).await?;
        let bytes = maps.iter().filter_map(|map| review::part(map, key)).collect::<Vec<_>>().concat();
        if document.is_some_and(|document| document.sha256 != Document::digest(&bytes)) {
            return Err(self.damaged(key, "Its ConfigMaps were edited after the run wrote them."));
        }
        Ok(Some(bytes))
    }

    fn damaged(&self, key: &str, why: impl std::fmt::Display) -> Diagnostics {
        let error = Diagnostic::error(format!("Cannot read the {key} of Plan {}", self.name)).detail(why);
        error.hint("Plan again with `kubectl loam replan`.").into()
    }
}
