//! Labels, annotations, and the names of the objects that belong to a Plan.

use std::collections::BTreeMap;

use kube::ResourceExt;
use sha2::{Digest, Sha256};

use super::{Plan, Stage};

pub const WORKSPACE_LABEL: &str = "loam.dev/workspace";
/// Holds the Plan's name, or its [`stem`] if that is too long for a label.
pub const PLAN_LABEL: &str = "loam.dev/plan";
pub const STAGE_LABEL: &str = "loam.dev/stage";

pub const SUSPEND: &str = "loam.dev/suspend";
pub const REQUESTED_AT: &str = "loam.dev/requestedAt";
pub const FLUX_REQUESTED_AT: &str = "reconcile.fluxcd.io/requestedAt";
/// On a Plan: tells its Workspace from an earlier one of the same name.
pub const WORKSPACE_UID: &str = "loam.dev/workspace-uid";
/// On a Plan that the controller made: its place among those of its Workspace.
pub const SEQUENCE: &str = "loam.dev/sequence";
/// On a Plan that the controller made: how many failed in a row before it, from the same inputs.
pub const RETRIES: &str = "loam.dev/retries";
/// On a Plan that the controller made: the keys of the rounds that were applied before it.
pub const ROUNDS: &str = "loam.dev/rounds";
/// On a Plan that the controller made for no change of the Workspace: its [`Purpose`](super::Purpose).
pub const PURPOSE: &str = "loam.dev/purpose";

/// On a Workspace whose `deletionPolicy` is `Destroy`.
pub const DESTROY_FINALIZER: &str = "loam.dev/destroy";

/// The key of the [`Ticket`](super::Ticket) in a run's Secret.
pub const TICKET_KEY: &str = "ticket";
/// How many ConfigMaps a run may fill with a whole diff and list of changes.
const MAX_REVIEW_PARTS: usize = 64;

/// `name`, cut to leave room for suffixes within a label's 63 characters, and a hash of `seed`.
pub fn derived(name: &str, seed: &str) -> String {
    let readable: String = name.chars().take(44).map(|each| if each == '.' { '-' } else { each }).collect();
    format!("{}-{}", readable.trim_end_matches('-'), hex::encode(&Sha256::digest(seed)[..4]))
}

/// What the names of a Plan's objects start with. No other Plan has it, not even a later one of the same name.
pub fn stem(plan: &Plan) -> String {
    derived(&plan.name_any(), &plan.uid().unwrap_or_default())
}

/// For the objects of a Plan.
pub fn labels(workspace: &str, plan: &str, stem: &str) -> BTreeMap<String, String> {
    let plan = if plan.len() <= 63 { plan } else { stem };
    [(WORKSPACE_LABEL.into(), workspace.into()), (PLAN_LABEL.into(), plan.into())].into()
}

/// Whether it could be an object's name. Other text must not become part of a request's path.
pub fn is_valid(name: &str) -> bool {
    let plain = |each: char| each.is_ascii_lowercase() || each.is_ascii_digit();
    name.starts_with(plain) && name.chars().all(|each| plain(each) || each == '-' || each == '.')
}

/// The suffix of a Workspace's state, unless it names another.
pub fn default_suffix(workspace: &str) -> String {
    // Terraform takes such a name for a part of a split state.
    let numbered = workspace.rsplit_once('-').is_some_and(|(_, last)| last.bytes().all(|each| each.is_ascii_digit()));
    format!("{workspace}{}", if numbered { "-state" } else { "" })
}

/// A run's Job, and its ServiceAccount, Role, RoleBinding and Secret.
pub fn run(stem: &str, stage: Stage) -> String {
    format!("{stem}-{stage}")
}

pub fn saved_plan(stem: &str) -> String {
    format!("{stem}-saved")
}

/// The Secret with the source and variables that a Workspace last applied.
pub fn last_applied(workspace: &str) -> String {
    format!("loam-applied-{workspace}")
}

/// The ConfigMaps that may hold what does not fit in a Plan's status, in order.
pub fn review_parts(stem: &str) -> impl Iterator<Item = String> {
    (0..MAX_REVIEW_PARTS).map(move |part| format!("{stem}-review-{part:02}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_name_still_fits_a_label() {
        let long = format!("{}.{}", "a".repeat(43), "b".repeat(19));
        let name = run(&derived(&long, "seed"), Stage::Apply);
        assert!(name.len() <= 63 && !name.contains('.') && !name.contains("--"), "{name}");
        assert_ne!(derived(&long, "seed"), derived(&long, "another"));
    }
}
