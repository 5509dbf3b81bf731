//! The Workspace: a module, its variables and its state.

use std::time::Duration;

use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema::{NAME, any_json, immutable, interval, rule};
use super::{HostCredentials, ProviderSettings, Runner, Source, WorkspaceStatus, names};

/// The module to run, and how.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "loam.dev", version = "v1alpha1", kind = "Workspace", namespaced, status = "WorkspaceStatus")]
#[kube(shortname = "lws", category = "loam")]
#[kube(doc = "A Terraform module with its variables and state. loam plans it, and applies each Plan that is approved.")]
#[kube(validation = Rule::new("size(self.metadata.name) <= 63").message("a Workspace's name is at most 63 characters"))]
#[kube(validation = Rule::new("!has(self.spec.state.adoptFrom) || self.spec.state.adoptFrom != self.metadata.name")
    .message("spec.state.adoptFrom must name another Workspace"))]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#))]
#[kube(printcolumn(name = "Status", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#))]
#[kube(printcolumn(
    name = "Drifted",
    type_ = "string",
    priority = 1,
    json_path = r#".status.conditions[?(@.type=="Drifted")].status"#
))]
#[kube(printcolumn(name = "Plan", type_ = "string", json_path = ".status.currentPlan"))]
#[kube(printcolumn(name = "Resources", type_ = "integer", json_path = ".status.resourceCount"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Revision", type_ = "string", priority = 1, json_path = ".status.lastAppliedRevision"))]
#[kube(printcolumn(
    name = "Message",
    type_ = "string",
    priority = 1,
    json_path = r#".status.conditions[?(@.type=="Ready")].message"#
))]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceSpec {
    /// Where the module comes from.
    pub source: Source,
    /// Credentials, by host, for the modules and providers that it calls. They are read anew for each run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub credentials: Vec<HostCredentials>,
    /// Values of the root module's variables. They win over `variablesFrom` and `varFiles`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub variables: Vec<Variable>,
    /// Secrets and ConfigMaps whose keys set the variables of the same names. Other keys are ignored, and later
    /// entries win.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub variables_from: Vec<VariablesFrom>,
    /// Variable files, relative to the root module. They win over those that are loaded by themselves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub var_files: Vec<String>,
    /// The value of `terraform.workspace`, and a part of the state's name. Immutable.
    #[serde(default = "default_terraform_workspace")]
    #[schemars(length(max = 63), pattern(NAME), extend("x-kubernetes-validations" = [immutable()]))]
    pub terraform_workspace: String,
    /// Provider configurations, merged under the root module's own `provider` blocks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = [rule(
        "self.all(a, self.exists_one(b, a.name == b.name \
         && (has(a.alias) ? has(b.alias) && a.alias == b.alias : !has(b.alias))))",
        "each name and alias may appear once")]))]
    pub providers: Vec<ProviderSettings>,
    /// Who decides that a Plan is applied.
    #[serde(default)]
    pub approval: Approval,
    /// The time between drift checks.
    #[serde(default = "default_interval")]
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [interval()]))]
    pub interval: kube::core::Duration,
    /// `Report` leaves a Plan that undoes drift to a person, even under `Auto`. `Correct` applies it, even under
    /// `Manual`. `Ignore` makes no checks.
    #[serde(default)]
    pub drift_policy: DriftPolicy,
    /// Workspaces of this namespace that must be ready before a Plan is made or applied. One-off Plans do not wait.
    /// An `outputRef` implies one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub depends_on: Vec<NameRef>,
    /// Who else gets the root module's outputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outputs: Option<Outputs>,
    /// What deleting the Workspace does. `Retain` keeps the infrastructure. `Destroy` makes a destroy Plan, under the
    /// approval policy, once no Workspace depends on this one. The state stays with both.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
    /// Lets a Plan with `spec.preview` run another revision of the source. That is unreviewed code, with this
    /// Workspace's variables, credentials and state.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_previews: bool,
    /// Makes no new Plan, and holds an approved one whose apply has not started. One-off Plans still run.
    #[serde(default)]
    pub suspend: bool,
    /// Which state the Workspace uses.
    #[serde(default)]
    pub state: StateSettings,
    /// How runs are carried out.
    #[serde(default)]
    pub runner: Runner,
}

fn default_terraform_workspace() -> String {
    "default".into()
}

fn default_interval() -> kube::core::Duration {
    Duration::from_hours(1).into()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NameRef {
    /// The name of an object in the Workspace's namespace.
    #[schemars(length(max = 253), pattern(NAME))]
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeyRef {
    /// The name of an object in the Workspace's namespace.
    #[schemars(length(max = 253), pattern(NAME))]
    pub name: String,
    /// One of its keys.
    pub key: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
// CEL cannot see a field that has no type. Neither is allowed, since `kubectl apply` drops a `value: null`.
#[schemars(extend("not" = {"required": ["value", "valueFrom"]}))]
pub struct Variable {
    /// A variable that the root module declares.
    #[schemars(length(min = 1, max = 256))]
    pub name: String,
    /// Any JSON. Set this or `valueFrom`; with neither, the value is null.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_json")]
    pub value: Option<serde_json::Value>,
    /// Another Workspace's output, or text that is read as `-var` reads it: as it is for a string, and as HCL or JSON
    /// for a collection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_from: Option<ValueFrom>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "[has(self.secretKeyRef), has(self.configMapKeyRef), has(self.outputRef)].exists_one(given, given)",
    "set exactly one of secretKeyRef, configMapKeyRef and outputRef")]))]
pub struct ValueFrom {
    /// A key of a Secret. The value is sensitive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_key_ref: Option<KeyRef>,
    /// A key of a ConfigMap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_map_key_ref: Option<KeyRef>,
    /// An output of another Workspace, as it was last applied. It keeps its type, and stays sensitive if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_ref: Option<OutputRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OutputRef {
    /// The Workspace's name.
    #[schemars(length(max = 63), pattern(NAME))]
    pub name: String,
    /// The output's name.
    #[schemars(length(min = 1, max = 256))]
    pub key: String,
    /// Another namespace than this one. That Workspace must name this one's in `outputs.allowedNamespaces`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(NAME))]
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// A Secret to keep every output in, sensitive or not: a string as it is, and anything else as JSON. It goes with
    /// the Workspace. One that loam did not make for this Workspace is never overwritten.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(NAME), extend("x-kubernetes-validations" = [rule(
        "!self.matches('^(tfstate-|loam-((journal|annex|part|claim|applied)-|look($|-)))')",
        "may not be named as the Secrets of states and of loam are")]))]
    pub secret_name: Option<String>,
    /// Namespaces whose Workspaces may read every output, sensitive or not, with an `outputRef`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(max = 63), pattern(NAME)))]
    pub allowed_namespaces: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DriftPolicy {
    #[default]
    Report,
    Correct,
    Ignore,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Retain,
    Destroy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "has(self.secretRef) != has(self.configMapRef)", "set exactly one of secretRef and configMapRef")]))]
pub struct VariablesFrom {
    /// A Secret. Its values are sensitive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
    /// A ConfigMap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_map_ref: Option<NameRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    /// `Manual` waits for a person to approve each Plan. `Auto` lets the controller approve those that it makes.
    #[serde(default)]
    pub policy: ApprovalPolicy,
    /// A CEL expression over `summary` and `changes`. The controller approves a Plan only if it gives true.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4096))]
    pub auto_when: Option<String>,
    /// Approves the Plan that has this `status.digest`, so that an approval can be a commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    pub digest: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ApprovalPolicy {
    #[default]
    Manual,
    Auto,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "has(self.secretSuffix) ? has(oldSelf.secretSuffix) && self.secretSuffix == oldSelf.secretSuffix \
     : !has(oldSelf.secretSuffix)",
    "secretSuffix is immutable")]))]
pub struct StateSettings {
    /// The state is the Secret `tfstate-<terraformWorkspace>-<secretSuffix>`. Immutable. Defaults to the Workspace's
    /// name, with `-state` added if that ends in a dash and a number.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(NAME), extend("x-kubernetes-validations" = [rule(
        "!self.matches('-[0-9]+$')", "may not end in a dash and a number, as the parts of a split state do")]))]
    pub secret_suffix: Option<String>,
    /// Waits for a state to appear, and never plans from nothing.
    pub must_exist: bool,
    /// Renames a Workspace: takes over the state of the one of this name, which may be gone, and stops that one. It
    /// waits as `mustExist` does. With the chart's policy, setting it needs the verb `approve` on the other Workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(NAME))]
    pub adopt_from: Option<String>,
    /// Runs although the module declares a backend that keeps its state elsewhere.
    pub ignore_backend: bool,
}

impl Workspace {
    pub fn is_being_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Whether it has the finalizer that holds it for a destroy.
    pub fn is_held(&self) -> bool {
        self.finalizers().iter().any(|finalizer| finalizer == names::DESTROY_FINALIZER)
    }

    /// Whether it exists, and is not merely waiting for others' finalizers.
    pub fn is_served(&self) -> bool {
        !self.is_being_deleted() || self.is_held()
    }

    /// Unless it is of an earlier generation.
    pub fn present_status(&self) -> Option<&WorkspaceStatus> {
        self.status.as_ref().filter(|status| Some(status.observed_generation) == self.metadata.generation)
    }

    /// Each variable's name, and the output that it takes.
    pub fn output_refs(&self) -> impl Iterator<Item = (&str, &OutputRef)> {
        self.spec.variables.iter().filter_map(|it| Some((&*it.name, it.value_from.as_ref()?.output_ref.as_ref()?)))
    }

    /// The other namespaces that may read its outputs.
    pub fn allowed_namespaces(&self) -> &[String] {
        self.spec.outputs.as_ref().map_or(&[], |outputs| &outputs.allowed_namespaces)
    }

    pub fn is_suspended(&self) -> bool {
        self.spec.suspend || self.annotations().get(names::SUSPEND).is_some_and(|value| value != "false")
    }

    /// The values of the annotations that ask for a new plan.
    pub fn requests(&self) -> impl Iterator<Item = &String> {
        [names::REQUESTED_AT, names::FLUX_REQUESTED_AT].into_iter().filter_map(|key| self.annotations().get(key))
    }

    pub fn secret_suffix(&self) -> String {
        self.spec.state.secret_suffix.clone().unwrap_or_else(|| names::default_suffix(&self.name_any()))
    }

    pub fn required_lineage(&self) -> Option<&str> {
        self.status.as_ref()?.required_lineage()
    }
}
