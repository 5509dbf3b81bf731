//! Modules that are wrong, and runs that are cut short.

use loam::api::{Failure, Phase};
use rustix::process::Signal;
use serde_json::json;

use super::{Gate, operated};
use crate::support::eventually;
use crate::team::{NAME, Team, assert_has, auto, manifest, message, module, succeeded, with};

const READS: &str = "data \"local_file\" \"a\" { filename = \"main.tf\" }\n";
const TOO_SMALL: &str = "validation {\ncondition = var.n > 1\nerror_message = \"too small\"\n}";
const UNMET: &str = "lifecycle {\nprecondition {\ncondition = path.root == \"x\"\nerror_message = \"unmet\"\n}\n}";

#[tokio::test]
async fn a_module_error_stalls_with_its_place_and_leaves_the_state() {
    let (team, _controller) = operated("errors").await;
    let good = "resource \"terraform_data\" \"a\" {}\n";
    team.workspace(auto(good)).await;
    team.until("UpToDate").await;
    let state = team.state().await;
    let broken = |more: &str| module(&format!("{good}{more}"));
    let backend = "terraform {\n  backend \"s3\" {}\n}";
    for (spec, parts) in [
        (broken("output \"x\" {\n  value = \n}"), ["main.tf:3:", "expression"]),
        (broken("output \"x\" { value = var.nope }"), ["main.tf:2:22", "nope"]),
        (broken("resource \"null_resource\" \"b\" {\n  trigger = {}\n}"), ["main.tf:3:3", "triggers"]),
        (broken("variable \"needed\" {}"), ["main.tf:2:", "needed"]),
        (broken("variable \"n\" { default = \"x\" }\noutput \"n\" { value = var.n + 1 }"), ["main.tf:3:", "number"]),
        (broken(&format!("{READS}variable \"n\" {{\ndefault = 1\n{TOO_SMALL}\n}}")), ["main.tf:6:", "too small"]),
        (broken(&format!("resource \"terraform_data\" \"b\" {{\n{UNMET}\n}}")), ["main.tf:5:", "unmet"]),
        (
            broken("variable \"l\" { default = [] }\nresource \"terraform_data\" \"b\" { input = var.l[3] }"),
            ["main.tf:3:", "Invalid index"],
        ),
        (json!({"source": {"files": {"main.tf": good, "./main.tf": ""}}}), ["\"main.tf\"", "another key"]),
        (json!({"source": {"files": {"./main.tf": null}, "path": "nope"}}), ["\"nope\"", "spec.source.path"]),
        (json!({"source": {"path": null}, "varFiles": ["/etc/passwd"]}), ["/etc/passwd", "spec.varFiles"]),
        (
            json!({"source": {"files": {"main.tf": null, "main.txt": ""}}, "varFiles": null}),
            ["No configuration", ".tf"],
        ),
    ] {
        team.edit(spec).await;
        let failed = team.until("PlanFailed").await;
        assert!(failed.holds("Stalled") && !failed.holds("Ready") && !failed.holds("Reconciling"));
        assert_has(message(&failed), &parts);
        // Which the decision's table shows is never retried.
        assert_eq!(team.phase(&failed.current_plan.unwrap(), Phase::Failed).await.failure, Some(Failure::Invalid));
    }
    assert_eq!(team.state().await, state);
    team.until_event("PlanFailed").await;

    team.edit(broken("resource \"absent_thing\" \"a\" {}")).await;
    assert_has(message(&team.until("PlanFailed").await), &["hashicorp/absent", "runner.pluginDir", "after 30s"]);

    // A provider's error may pass by itself.
    team.edit(broken(
        "resource \"random_integer\" \"b\" {\nmin = 1\nmax = 2\n}\nimport {\nto = random_integer.b\nid = \"x\"\n}",
    ))
    .await;
    assert_has(message(&team.until("PlanFailed").await), &["random_integer.b", "after 30s"]);

    team.edit(with(broken(backend), json!({"state": {"ignoreBackend": true}}))).await;
    assert!(!team.until("UpToDate").await.holds("Stalled"));
}

#[tokio::test]
async fn a_plan_for_no_workspace_says_so() {
    let (team, _controller) = operated("nobody").await;
    team.ask("early", json!({})).await;
    let noted = async || team.phase("early", Phase::Pending).await.message().contains("named \"app\"").then_some(());
    eventually("a note on the Plan", noted).await;
    team.workspace(module(r#"resource "terraform_data" "a" {}"#)).await;
    team.phase("early", Phase::AwaitingApproval).await;
}

/// The change in flight has finished, the next has not started, and the lock is free.
async fn assert_drained(team: &Team) {
    let state = team.state().await;
    assert_eq!(team.addresses().await, ["terraform_data.first", "terraform_data.second"]);
    assert!(state.objects.values().all(|object| !object.tainted));
    assert_eq!(team.store(NAME).holder().await.unwrap(), None);
}

#[tokio::test]
async fn cancel_drains_and_saves() {
    let ((team, controller), gate) = (operated("cancel").await, Gate::new());
    team.workspace(auto(&gate.module())).await;
    gate.reached().await;
    let plan = team.until("Applying").await.current_plan.unwrap();
    team.answer(&plan, json!({"cancel": true})).await.unwrap();
    controller.logged("stopping cause=Cancel").await;
    gate.open();
    assert_eq!(team.until("Cancelled").await.resource_count, Some(2));
    assert_drained(&team).await;
}

#[tokio::test]
async fn a_timeout_drains_and_saves() {
    let ((team, controller), gate) = (operated("timeout").await, Gate::new());
    team.workspace(with(auto(&gate.module()), json!({"runner": {"timeout": "5s"}}))).await;
    controller.logged("stopping cause=Timeout").await;
    gate.open();
    assert_has(message(&team.until("ApplyFailed").await), &["spec.runner.timeout"]);
    assert_drained(&team).await;
}

#[tokio::test]
async fn sigterm_drains_and_a_new_plan_does_the_rest() {
    let ((team, controller), gate) = (operated("sigterm").await, Gate::new());
    team.workspace(auto(&gate.module())).await;
    gate.reached().await;
    let first = team.until("Applying").await.current_plan.unwrap();
    controller.signal_apply(Signal::TERM).await;
    controller.logged("stopping cause=Signal").await;
    gate.open();
    let cut = team.phase(&first, Phase::Failed).await;
    assert_eq!((cut.failure, cut.state.unwrap().resource_count), (Some(Failure::Interrupted), 2));
    assert_eq!((team.until("UpToDate").await.resource_count, gate.passes()), (Some(3), 1));
}

#[tokio::test]
async fn a_killed_apply_fails_its_plan_and_what_was_in_flight_needs_a_person() {
    let ((team, controller), gate) = (operated("killed").await, Gate::new());
    team.workspace(auto(&gate.module())).await;
    gate.reached().await;
    let first = team.until("Applying").await.current_plan.unwrap();
    controller.signal_apply(Signal::KILL).await;
    assert_has(team.phase(&first, Phase::Failed).await.message(), &["without a report"]);
    gate.open();
    // Waiting for the dead holder's lock to expire is the store's to test.
    let store = team.store(NAME);
    loam::state::Store::force_unlock(&store, &store.holder().await.unwrap().unwrap().info.id).await.unwrap();

    let (second, plan) = team.review().await;
    assert_eq!(plan.in_doubt, ["terraform_data.second"]);
    assert!(plan.changes.iter().all(|change| change.address != "terraform_data.first"));
    team.approve(&second).await;
    assert_eq!(team.until("UpToDate").await.resource_count, Some(3));
}

#[tokio::test]
async fn a_spec_that_cannot_be_used_stalls_only_its_own_workspace() {
    let (team, _controller) = operated("unusable").await;
    let deep = (0..150).fold(json!(1), |inner, _| json!([inner]));
    let spec = with(module(""), json!({"variables": [{"name": "a", "value": deep}]}));
    succeeded(team.kubectl_apply(&manifest("Workspace", "deep", spec).to_string()));
    succeeded(team.kubectl(&["wait", "workspace/deep", "--for=condition=Stalled", "--timeout=60s"]));
    assert_has(&succeeded(team.kubectl(&["get", "lws", "-o", "wide"])), &["InvalidSpec", "nested"]);

    team.workspace(with(module(""), json!({"runner": {"envFrom": [{"secretRef": {"name": "Not/A-Name"}}]}}))).await;
    assert_has(message(&team.until("InputMissing").await), &["Not/A-Name", "spec.runner.envFrom"]);
}
