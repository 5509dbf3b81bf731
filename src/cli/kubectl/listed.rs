//! Workspaces and Plans as a long list needs them. Sources, diffs and managed fields are most of the bytes, and are
//! skipped unread.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use kube::api::ObjectMeta;
use serde::{Deserialize, Deserializer};

use crate::api::{Links, Phase, Plan, PlanSpec, PlanStatus, Summary, Workspace, WorkspaceStatus};

/// A field selector. Finished Plans are most of them, and each holds a diff.
pub const AWAITING_APPROVAL: &str = "status.phase=AwaitingApproval";

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = Workspace)]
pub struct ListedWorkspace {
    #[serde(deserialize_with = "brief_metadata")]
    metadata: ObjectMeta,
    pub spec: Links,
    #[serde(default)]
    pub status: WorkspaceStatus,
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = Plan)]
pub struct ListedPlan {
    #[serde(deserialize_with = "brief_metadata")]
    metadata: ObjectMeta,
    spec: PlanSpec,
    status: Counted,
}

#[derive(Clone, Debug, Deserialize)]
struct Counted {
    phase: Phase,
    summary: Option<Summary>,
}

impl ListedPlan {
    pub fn to_plan(&self) -> Plan {
        let Self { metadata, spec, status: Counted { phase, summary } } = self.clone();
        Plan { metadata, spec, status: Some(PlanStatus { phase, summary, ..PlanStatus::default() }) }
    }
}

fn brief_metadata<'de, D: Deserializer<'de>>(input: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Brief {
        name: Option<String>,
        namespace: Option<String>,
        resource_version: Option<String>,
        creation_timestamp: Option<Time>,
        annotations: Option<BTreeMap<String, String>>,
    }
    let Brief { name, namespace, resource_version, creation_timestamp, annotations } = Brief::deserialize(input)?;
    Ok(ObjectMeta { name, namespace, resource_version, creation_timestamp, annotations, ..ObjectMeta::default() })
}
