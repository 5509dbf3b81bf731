//! Replicas, restarts, limits and metrics.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use loam::api::{Phase, Plan, Workspace, WorkspaceStatus};
use rustix::process::Signal;
use serde_json::json;

use super::{Controller, Gate, install, operated, team};
use crate::support::{eventually, kubeconfig};
use crate::team::{ONE, assert_has, auto, manifest, module, succeeded};

async fn get(controller: &Controller, path: &str) -> String {
    let mut stream = TcpStream::connect(controller.logged("metrics on ").await).unwrap();
    write!(stream, "GET {path} HTTP/1.1\r\nHost: loam\r\n\r\n").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

async fn until_metric(controller: &Controller, text: &str) {
    eventually(text, async || get(controller, "/metrics").await.contains(text).then_some(())).await;
}

#[tokio::test]
async fn a_standby_acts_only_once_the_leader_is_gone_and_the_apply_goes_on() {
    let ((team, mut leader), gate) = (operated("replicas").await, Gate::new());
    leader.logged("leading").await;
    let elsewhere = tempfile::tempdir().unwrap();
    let standby = Controller::start_with(&team, &[], &[("XDG_CACHE_HOME", elsewhere.path().to_str().unwrap())]);
    team.workspace(auto(&gate.module())).await;
    gate.reached().await;
    assert_has(&get(&leader, "/metrics").await, &["loam_leader 1", r#"loam_runs_started_total{stage="apply"} 1"#]);
    let idle = get(&standby, "/metrics").await;
    assert!(idle.contains("loam_leader 0") && !idle.contains("loam_reconciles_total{"), "{idle}");
    assert_has(&get(&standby, "/healthz").await, &["200 OK"]);

    leader.signal(Signal::TERM);
    assert!(leader.process.wait().unwrap().success());
    until_metric(&standby, r#"loam_reconciles_total{result="ok"}"#).await;
    gate.open();
    assert_eq!(team.until("UpToDate").await.resource_count, Some(3));
    assert_eq!((team.plans().await.len(), gate.passes()), (1, 1));
    assert_has(&get(&standby, "/metrics").await, &[r#"loam_workspaces{reason="UpToDate"} 1"#]);
}

#[tokio::test]
async fn a_restart_writes_nothing_and_finds_the_plans_that_came_and_went_meanwhile() {
    let (team, mut first) = operated("restart").await;
    for name in ["resting", "asked", "emptied"] {
        team.named(name, module(ONE)).await;
        team.until_of(name, "AwaitingApproval").await;
    }
    let before = team.api::<Workspace>().get("resting").await.unwrap();
    first.signal(Signal::TERM);
    first.process.wait().unwrap();
    let lost = team.until_of("emptied", "AwaitingApproval").await.current_plan.unwrap();
    succeeded(team.kubectl(&["delete", "plan", &lost]));
    team.create::<Plan>(manifest("Plan", "mine", json!({"workspace": "asked"}))).await;

    let second = Controller::start(&team, &[]);
    team.phase("mine", Phase::AwaitingApproval).await;
    let is_new = |status: &WorkspaceStatus| status.current_plan.as_ref().is_some_and(|plan| *plan != lost);
    team.status_of("emptied", is_new).await;
    until_metric(&second, r#"loam_workspaces{reason="AwaitingApproval"} 3"#).await;
    assert_has(&get(&second, "/metrics").await, &[r#"loam_runs_started_total{stage="plan"} 2"#]);
    assert_eq!(team.api::<Workspace>().get("resting").await.unwrap().metadata, before.metadata);
}

#[tokio::test]
async fn a_silent_leader_is_replaced_and_steps_down_when_it_wakes() {
    let (team, leader) = operated("failover").await;
    leader.logged("leading").await;
    leader.signal(Signal::STOP);
    let _standby = Controller::start(&team, &[]);
    team.workspace(auto(ONE)).await;
    team.until("UpToDate").await;
    leader.signal(Signal::CONT);
    leader.logged("no longer leading").await;
    assert!(!get(&leader, "/metrics").await.contains("loam_reconciles_total{"));
}

#[tokio::test]
async fn max_runs_queues_and_the_selector_leaves_others_alone() {
    let (team, gate) = (team("limits").await, Gate::new());
    let controller = Controller::start(&team, &["--max-runs", "1", "--selector", "shard!=other"]);
    team.in_shard("other", "foreign", auto(ONE)).await;
    team.workspace(auto(&gate.module())).await;
    gate.reached().await;
    team.named("second", auto(ONE)).await;
    team.until_of("second", "Queued").await;
    team.named("broken", json!({"source": {"configMap": {"name": "absent"}}})).await;
    team.until_of("broken", "InputMissing").await;
    let runs = [r#"loam_runs{state="queued"} 1"#, r#"loam_runs{state="stuck"} 0"#, "loam_approval_policy_missing 1"];
    assert_has(
        &get(&controller, "/metrics").await,
        &[&runs[..], &[r#"loam_workspace_conditions{type="Stalled"} 1"#]].concat(),
    );
    succeeded(team.kubectl(&["label", "workspace", "broken", "shard=other"]));
    until_metric(&controller, r#"loam_workspace_conditions{type="Stalled"} 0"#).await;
    gate.open();
    team.until_of("second", "UpToDate").await;
    assert_eq!(team.api::<Workspace>().get("foreign").await.unwrap().status.unwrap().observed_generation, -1);
}

#[tokio::test]
async fn wrong_flags_end_the_command_with_advice() {
    let _crds = team("flags").await;
    for (arguments, advice) in [
        (&[][..], "--runner-image"),
        (&["--runner", "process", "--plugin-dir", "/nowhere"], "--plugin-dir"),
        (&["--runner", "process", "--selector", "a in"], "Check --selector"),
        (&["--runner", "process", "--max-runs", "0"], "--max-runs"),
        (&["--runner", "process", "--allow-provider", "aws"], "NAMESPACE/NAME"),
    ] {
        let mut loam = Command::new(env!("CARGO_BIN_EXE_loam"));
        let output = loam.env("KUBECONFIG", kubeconfig()).arg("controller").args(arguments).output().unwrap();
        assert!(!output.status.success());
        assert_has(&String::from_utf8_lossy(&output.stderr), &[advice]);
    }
}

#[tokio::test]
async fn runs_need_no_usable_home() {
    let (team, temporary) = (team("homeless").await, tempfile::tempdir().unwrap());
    let env = [("XDG_CACHE_HOME", "/dev/null"), ("HOME", "relative"), ("TMPDIR", temporary.path().to_str().unwrap())];
    let _controller = Controller::start_with(&team, &[], &env);
    team.workspace(auto(r#"resource "null_resource" "a" {}"#)).await;
    assert_eq!(team.until("UpToDate").await.resource_count, Some(1));
}

#[tokio::test]
async fn a_queued_workspace_that_becomes_unreadable_gives_up_its_turn() {
    let (team, gate) = (team("turns").await, Gate::new());
    let controller = Controller::start(&team, &["--max-runs", "1"]);
    team.workspace(auto(&gate.module())).await;
    gate.reached().await;
    for name in ["deep", "last"] {
        team.named(name, auto(ONE)).await;
        team.until_of(name, "Queued").await;
    }
    let deep = (0..150).fold(json!(1), |inner, _| json!([inner]));
    let patch = json!({"spec": {"variables": [{"name": "a", "value": deep}]}}).to_string();
    succeeded(team.kubectl(&["patch", "workspace", "deep", "--type=merge", "-p", &patch]));
    gate.open();
    team.until_of("last", "UpToDate").await;
    until_metric(&controller, r#"loam_workspace_conditions{type="Stalled"} 1"#).await;
}

#[tokio::test]
async fn a_controller_waits_a_moment_for_its_rights() {
    let team = team("early").await;
    install(&team, &["rbac.yaml"]);
    succeeded(team.kubectl(&["delete", "rolebinding", "--all"]));
    let controller = Controller::serve(&team, &team, &[], &[]);
    controller.logged("waiting to list Workspaces").await;
    install(&team, &["rbac.yaml"]);
    controller.logged("leading").await;
}
