//! `kubectl loam` and its page. alice has only the chart's approver role, and bob only its viewer role.

mod browser;
mod commands;
mod page;
mod redaction;
mod state;

use std::process::{Command, Output, Stdio};

use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::api::Patch;
use loam::api::Plan;
use serde_json::{Value, json};

use crate::controller::install;
use crate::support::{eventually, kubeconfig};
use crate::team::{Team, assert_has};

const PLUGIN: &str = env!("CARGO_BIN_EXE_kubectl-loam");

fn command(team: &Team, user: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(PLUGIN);
    command.env("KUBECONFIG", kubeconfig().with_file_name(format!("{user}.kubeconfig"))).env_remove("CLICOLOR_FORCE");
    command.args(["-n", &team.name]).args(arguments).stdin(Stdio::null());
    command
}

pub fn plugin(team: &Team, user: &str, arguments: &[&str]) -> Output {
    command(team, user, arguments).output().unwrap()
}

#[track_caller]
fn refused(output: Output, why: &[&str]) {
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert_has(&String::from_utf8(output.stderr).unwrap(), why);
}

async fn grant_roles(team: &Team) {
    install(team, &["user-roles.yaml", "approval-policy.yaml"]);
    for (user, role) in [("alice", "loam-approver"), ("bob", "loam-viewer")] {
        let (subjects, role) = (json!([{"kind": "User", "name": user}]), json!({"kind": "ClusterRole", "name": role}));
        team.create::<RoleBinding>(json!({"metadata": {"name": user}, "subjects": subjects, "roleRef": role})).await;
        eventually("a role", async || plugin(team, user, &["status"]).status.success().then_some(())).await;
    }
}

/// A Plan with this status, for a namespace with no controller.
async fn stage(team: &Team, name: &str, status: Value) {
    team.ask(name, json!({})).await;
    let status = Patch::Merge(json!({"status": status}));
    team.api::<Plan>().patch_status(name, &Default::default(), &status).await.unwrap();
}

/// A Plan's status in which everything that a module can word is an escape, markup, or both.
fn hostile_status() -> Value {
    let text = "\u{1b}[2J\u{9b}\u{202e}<img src=x onerror=alert(1)> ``` @all";
    let address = format!("a.b[\"{text}\"]");
    let diff = format!(
        "loam will perform the following actions:\n\n  # {address} will be destroyed\n  # (because {text})\n  \
         - resource \"a\" \"b\" {{\n````\n</details>{text}\n    }}\n"
    );
    let ready = json!({"type": "Ready", "status": "False", "reason": "AwaitingApproval", "message": text,
        "lastTransitionTime": "2026-01-01T00:00:00Z"});
    json!({"phase": "AwaitingApproval", "digest": "first", "diff": diff, "revision": text, "conditions": [ready],
        "summary": {"destroy": 1}, "changes": [{"address": address, "type": "a", "action": "Delete", "reason": text}]})
}
