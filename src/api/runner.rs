//! How a Workspace's runs are carried out.

use std::time::Duration;

use k8s_openapi::api::core::v1::{EnvFromSource, EnvVar, ResourceRequirements};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema::{any_object, rule};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Runner {
    /// The Pods' ServiceAccount, which is the identity that providers see. Without one, no token is mounted for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
    /// The ServiceAccount for planning, which runs before any approval. Defaults to `serviceAccountName`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan_service_account_name: Option<String>,
    /// Environment variables, as in a container. What they refer to is read anew for each run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// Secrets and ConfigMaps whose keys become environment variables, as in a container.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env_from: Vec<EnvFromSource>,
    /// The CPU and memory of a run's container.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourceRequirements>,
    /// How long a run may take before it finishes the calls in flight, saves and fails.
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [rule(
        "duration(self) >= duration('1s') && duration(self) <= duration('168h')",
        "must be a duration from 1s to 168h, such as 90m")]))]
    pub timeout: kube::core::Duration,
    /// How long a run that was told to stop has to finish the calls in flight.
    #[schemars(range(min = 1, max = 86400))]
    pub termination_grace_period_seconds: i32,
    /// How many provider calls run at once.
    #[schemars(range(min = 1, max = 1024))]
    pub parallelism: i32,
    /// A Pod template that is merged over loam's. The run's container is named `loam`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub pod_template: Option<serde_json::Value>,
}

impl Default for Runner {
    fn default() -> Self {
        Self {
            service_account_name: None,
            plan_service_account_name: None,
            env: Vec::new(),
            env_from: Vec::new(),
            resources: None,
            timeout: Duration::from_hours(2).into(),
            termination_grace_period_seconds: 600,
            parallelism: 10,
            pod_template: None,
        }
    }
}

impl Runner {
    pub fn grace(&self) -> Duration {
        Duration::from_secs(self.termination_grace_period_seconds.unsigned_abs().into())
    }

    /// The longest that a run lives.
    pub fn lifetime(&self) -> Duration {
        Duration::from(self.timeout) + self.grace()
    }
}
