//! The Plan: one saved plan, its review and its approval.

mod status;

use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::status::{
    AutoWhen, ChangeAction, ChangeEntry, Drift, Failure, Hold, Marks, Phase, PlanStatus, RoomRequest, Round,
    StateReport, Summary,
};
use super::names;
use super::schema::{NAME, immutable, rule};

/// What to plan. It is immutable, but for one write of `approved` with `approvedBy`, and one of `cancel`.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "loam.dev", version = "v1alpha1", kind = "Plan", namespaced, status = "PlanStatus")]
#[kube(shortname = "lplan", category = "loam", selectable = ".spec.workspace", selectable = ".status.phase")]
#[kube(doc = "One saved plan of a Workspace. The controller makes Plans; a person makes one for a one-off.")]
#[kube(validation = Rule::new(APPROVED_IN_TIME)
    .message("approved can be set only while the Plan is AwaitingApproval")
    .optional_old_self(true))]
#[kube(printcolumn(name = "Workspace", type_ = "string", json_path = ".spec.workspace"))]
#[kube(printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"))]
#[kube(printcolumn(name = "Add", type_ = "integer", json_path = ".status.summary.add"))]
#[kube(printcolumn(name = "Change", type_ = "integer", json_path = ".status.summary.change"))]
#[kube(printcolumn(name = "Destroy", type_ = "integer", json_path = ".status.summary.destroy"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Mode", type_ = "string", priority = 1, json_path = ".spec.mode"))]
#[kube(printcolumn(name = "Revision", type_ = "string", priority = 1, json_path = ".status.revision"))]
#[kube(printcolumn(name = "Approver", type_ = "string", priority = 1, json_path = ".spec.approvedBy"))]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule("!has(oldSelf.approved) || has(self.approved) && self.approved == oldSelf.approved", "approved is set once"),
    rule("!has(self.approvedBy) || has(self.approved)", "approvedBy is set together with approved"),
    rule("!has(oldSelf.approved) || (has(self.approvedBy) ? has(oldSelf.approvedBy) \
          && self.approvedBy == oldSelf.approvedBy : !has(oldSelf.approvedBy))", "approvedBy is set once, with approved"),
    rule("self.cancel || !oldSelf.cancel", "cancel cannot be taken back"),
    rule("size(self.targets) == 0 || size(self.excludes) == 0", "set targets or excludes, not both"),
    rule("size(self.replace) == 0 || self.mode == 'Normal'", "replace needs the mode Normal"),
    rule("self.refresh || self.mode != 'RefreshOnly'", "the mode RefreshOnly needs refresh"),
    rule("has(self.preview) == has(oldSelf.preview)", "preview is immutable"),
    rule("!has(self.preview) || !has(self.approved)", "a preview cannot be approved"),
]))]
pub struct PlanSpec {
    /// The name of a Workspace in the same namespace.
    #[schemars(length(max = 63), pattern(NAME), extend("x-kubernetes-validations" = [immutable()]))]
    pub workspace: String,
    /// `Normal` follows the module, `Destroy` removes everything, and `RefreshOnly` updates only the state.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-validations" = [immutable()]))]
    pub mode: PlanMode,
    /// Plans only these addresses and what they depend on.
    #[serde(default)]
    #[schemars(length(max = 256), inner(length(max = 1024)), extend("x-kubernetes-validations" = [immutable()]))]
    pub targets: Vec<String>,
    /// Leaves out these addresses and what depends on them.
    #[serde(default)]
    #[schemars(length(max = 256), inner(length(max = 1024)), extend("x-kubernetes-validations" = [immutable()]))]
    pub excludes: Vec<String>,
    /// Replaces these resource instances although nothing forces it.
    #[serde(default)]
    #[schemars(length(max = 256), inner(length(max = 1024)), extend("x-kubernetes-validations" = [immutable()]))]
    pub replace: Vec<String>,
    /// Whether to read every object from its provider first.
    #[serde(default = "yes")]
    #[schemars(extend("x-kubernetes-validations" = [immutable()]))]
    pub refresh: bool,
    /// Takes the newest module and provider versions that the constraints allow, not those last applied.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-validations" = [immutable()]))]
    pub upgrade: bool,
    /// Lifts the remembered `prevent_destroy` of these resources or modules, whose blocks are gone. In the destroy of a
    /// deleted Workspace, the blocks may be there.
    #[serde(default)]
    #[schemars(length(max = 256), inner(length(max = 1024)), extend("x-kubernetes-validations" = [immutable()]))]
    pub unprotect: Vec<String>,
    /// Plans another revision, for reading only. The Workspace needs `allowPreviews`, and a `git` or `oci` source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<Preview>,
    /// `true` applies the Plan and `false` rejects it. Set once, and only while it is AwaitingApproval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved: Option<bool>,
    /// Who set `approved`. The chart's admission policy makes sure that it is the requesting user.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub approved_by: Option<String>,
    /// Stops the Plan. An apply finishes the calls in flight and saves the state first.
    #[serde(default)]
    pub cancel: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    /// Stands in for the source's `ref`. For Git it may also be a name such as `pull/12/head`.
    #[serde(rename = "ref")]
    #[schemars(length(min = 1, max = 255), extend("x-kubernetes-validations" = [immutable()]))]
    pub reference: String,
}

const APPROVED_IN_TIME: &str = "!has(self.spec.approved) || oldSelf.hasValue() && \
    (has(oldSelf.value().spec.approved) || oldSelf.?status.?phase.orValue('') == 'AwaitingApproval')";

fn yes() -> bool {
    true
}

impl PlanSpec {
    /// A whole, normal plan.
    pub fn of(workspace: impl Into<String>) -> Self {
        Self {
            workspace: workspace.into(),
            mode: PlanMode::Normal,
            targets: Vec::new(),
            excludes: Vec::new(),
            replace: Vec::new(),
            refresh: true,
            upgrade: false,
            unprotect: Vec::new(),
            preview: None,
            approved: None,
            approved_by: None,
            cancel: false,
        }
    }

    /// The spec without the answers that were written to it later.
    pub fn request(&self) -> Self {
        Self { approved: None, approved_by: None, cancel: false, ..self.clone() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PlanMode {
    #[default]
    Normal,
    Destroy,
    RefreshOnly,
}

/// Why the controller makes a Plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Change,
    DriftCheck,
    Deletion,
}

impl Purpose {
    pub fn annotation(self) -> Option<&'static str> {
        match self {
            Self::Change => None,
            Self::DriftCheck => Some("drift-check"),
            Self::Deletion => Some("deletion"),
        }
    }

    pub fn spec(self, workspace: &str) -> PlanSpec {
        let mode = if self == Self::Deletion { PlanMode::Destroy } else { PlanMode::Normal };
        PlanSpec { mode, ..PlanSpec::of(workspace) }
    }
}

impl Plan {
    pub fn phase(&self) -> Phase {
        self.status.as_ref().map_or(Phase::Pending, |status| status.phase)
    }

    pub fn message(&self) -> &str {
        self.status.as_ref().map_or("", PlanStatus::message)
    }

    /// Its place among the Plans that the controller made. A one-off has none, whatever its annotations claim.
    pub fn sequence(&self) -> Option<u64> {
        let whole = self.spec.request() == self.stated_purpose().spec(&self.spec.workspace);
        self.annotations().get(names::SEQUENCE)?.parse().ok().filter(|_| whole)
    }

    /// `None` for a one-off.
    pub fn purpose(&self) -> Option<Purpose> {
        self.sequence().map(|_| self.stated_purpose())
    }

    fn stated_purpose(&self) -> Purpose {
        let stated = self.annotations().get(names::PURPOSE).map(String::as_str);
        let known = [Purpose::DriftCheck, Purpose::Deletion].into_iter().find(|it| it.annotation() == stated);
        known.unwrap_or(Purpose::Change)
    }

    pub fn awaits_answer(&self) -> bool {
        self.phase() == Phase::AwaitingApproval && self.spec.approved.is_none() && !self.spec.cancel
    }

    pub fn is_check(&self) -> bool {
        self.purpose() == Some(Purpose::DriftCheck)
    }

    /// Whether it is a drift check with nothing to show, yet or ever. Such a one does not speak for its Workspace.
    pub fn is_quiet_check(&self) -> bool {
        let has_news = |status: &PlanStatus| match status.phase {
            Phase::NoChanges => false,
            _ => status.summary.is_some() || status.failure == Some(Failure::StateDamaged),
        };
        self.is_check() && !self.status.as_ref().is_some_and(has_news)
    }

    pub fn is_preview(&self) -> bool {
        self.spec.preview.is_some()
    }

    /// The keys of the rounds that were applied before it.
    pub fn earlier_rounds(&self) -> impl Iterator<Item = &str> {
        self.annotations().get(names::ROUNDS).into_iter().flat_map(|keys| keys.split_whitespace())
    }

    pub fn retries(&self) -> u32 {
        self.annotations().get(names::RETRIES).and_then(|count| count.parse().ok()).unwrap_or(0)
    }
}
