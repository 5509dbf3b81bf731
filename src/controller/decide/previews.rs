//! Previews run when nothing else would, and a Workspace takes no notice of what they report.

use kube::ResourceExt;

use super::{Subject, Turn};
use crate::api::{Phase, Plan, Stage, Workspace};

impl Turn<'_> {
    /// All but the previews.
    pub(super) fn real_plans(&self) -> impl Iterator<Item = &Plan> {
        self.plans.iter().filter(|plan| !plan.is_preview())
    }

    /// Whether there is one to start.
    pub(super) fn start_preview(&mut self, subject: &Subject) -> bool {
        let pending = self.plans.iter().find(|plan| plan.is_preview() && plan.phase() == Phase::Pending);
        pending.map(Plan::name_any).map(|plan| self.launch(plan, Stage::Plan, subject)).is_some()
    }

    /// The processes of a Workspace have one folder, which the lock guards for all but a preview.
    pub(super) fn would_share_folder(&self, plan: &str) -> bool {
        let is_preview = self.plans.iter().any(|each| each.is_preview() && each.name_any() == plan);
        let mut alive = self.runs.iter().filter(|run| run.is_alive());
        alive.any(|run| run.record.tickets.is_some() && (is_preview || run.record.preview))
    }
}

/// Why the Workspace runs no preview.
pub(super) fn refusal(workspace: &Workspace) -> Option<&'static str> {
    let source = &workspace.spec.source;
    if !workspace.spec.allow_previews {
        return Some(
            "The Workspace allows no previews, which run unreviewed code. An approver can set spec.allowPreviews.",
        );
    }
    (source.git.is_none() && source.oci.is_none()).then_some("Only a Workspace with a git or oci source has previews.")
}
