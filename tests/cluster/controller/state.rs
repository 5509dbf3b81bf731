//! The state and its lock, shared with stock OpenTofu.

use std::process::Stdio;

use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, ObjectMeta, Patch};
use loam::api::Phase;
use serde_json::json;

use super::{Gate, operated};
use crate::team::{NAME, ONE, assert_has, auto, message, module, succeeded, with};

const STATE: &str = "tfstate-default-app";

#[tokio::test]
async fn tofu_finds_no_changes_in_what_a_workspace_applied() {
    let (team, _controller) = operated("stock").await;
    let main = r#"resource "random_pet" "name" {}
        resource "random_password" "db" { length = 24 }
        resource "tls_private_key" "ca" { algorithm = "ED25519" }
        resource "null_resource" "member" {
          count    = 2
          triggers = { name = "${random_pet.name.id}-${count.index}" }
        }
        output "name" { value = random_pet.name.id }"#;
    team.workspace(auto(main)).await;
    let ready = team.until("UpToDate").await;
    let tofu = team.tofu(NAME, main);
    assert_has(&tofu.succeeds(&["plan", "-detailed-exitcode"]), &["No changes"]);
    assert_eq!(tofu.succeeds(&["output", "-raw", "name"]), ready.outputs["name"].as_str().unwrap());
}

#[tokio::test]
async fn tofu_honours_the_lock_of_an_apply() {
    let ((team, _controller), gate) = (operated("our-lock").await, Gate::new());
    let tofu = team.tofu(NAME, &gate.module());
    team.workspace(auto(&gate.module())).await;
    gate.reached().await;
    assert_has(&tofu.fails(&["plan"]), &["Error acquiring the state lock", "OperationTypeApply"]);
    gate.open();
    team.until("UpToDate").await;
    tofu.succeeds(&["plan", "-detailed-exitcode"]);
}

#[tokio::test]
async fn tofus_lock_is_waited_for_and_a_stale_plan_is_planned_afresh() {
    let ((team, _controller), gate) = (operated("their-lock").await, Gate::new());
    let tofu = team.tofu(NAME, &gate.module());
    team.workspace(module(&gate.module())).await;
    let (stale, _) = team.review().await;
    let mut apply = tofu.command(&["apply", "-auto-approve"]).stdout(Stdio::null()).spawn().unwrap();
    gate.reached().await;
    team.approve(&stale).await;
    let holder = team.store(NAME).holder().await.unwrap().unwrap().info;
    assert_has(
        message(&team.until("StateLocked").await),
        &[&holder.who, &format!("since {:.0}", holder.created), &holder.id],
    );

    gate.open();
    assert!(apply.wait().unwrap().success());
    assert_has(team.phase(&stale, Phase::Superseded).await.message(), &["stale"]);
    let ready = team.until("UpToDate").await;
    assert_eq!((ready.resource_count, ready.last_applied_plan, gate.passes()), (Some(3), None, 1));
}

#[tokio::test]
async fn a_saved_plan_other_than_the_reviewed_one_is_not_applied() {
    let (team, _controller) = operated("swapped").await;
    team.workspace(module(ONE)).await;
    let (reviewed, _) = team.review().await;
    team.one_off("other", json!({"refresh": false}), Phase::AwaitingApproval).await;
    let saved = team.api::<Secret>().list(&ListParams::default().labels("loam.dev/stage=plan")).await.unwrap();
    let of =
        |plan: &str| saved.iter().find(|it| it.metadata.owner_references.iter().flatten().any(|by| by.name == plan));
    let swap = Patch::Merge(json!({"data": of("other").unwrap().data}));
    let name = of(&reviewed).unwrap().metadata.name.as_ref().unwrap();
    team.api::<Secret>().patch(name, &Default::default(), &swap).await.unwrap();

    team.approve(&reviewed).await;
    assert_has(message(&team.until("ApplyFailed").await), &["not the one that was approved"]);
    assert!(team.addresses().await.is_empty());
}

#[tokio::test]
async fn a_vanished_state_stops_the_workspace_until_it_is_restored() {
    let (team, _controller) = operated("vanished").await;
    team.workspace(auto(ONE)).await;
    let ready = team.until("UpToDate").await;
    let backup = team.api::<Secret>().get(STATE).await.unwrap();
    succeeded(team.kubectl(&["delete", "secret", STATE, "loam-journal-tfstate-default-app"]));
    team.annotate("loam.dev/requestedAt", json!("now")).await;
    let stopped = team.until("StateMissing").await;
    assert!(stopped.holds("Stalled") && team.plans().await.len() == 1);
    assert_has(message(&stopped), &[STATE, "vanished"]);

    let metadata =
        ObjectMeta { name: Some(STATE.into()), labels: backup.metadata.labels.clone(), ..Default::default() };
    team.create::<Secret>(json!(Secret { metadata, ..backup })).await;
    let restored = team.until("UpToDate").await;
    assert_eq!((restored.resource_count, restored.last_applied_plan), (Some(1), ready.last_applied_plan));
}

#[tokio::test]
async fn must_exist_waits_for_a_state_and_adopts_it() {
    let (team, _controller) = operated("adopt").await;
    let tofu = team.tofu("older", ONE);
    tofu.succeeds(&["apply", "-auto-approve"]);
    team.workspace(with(auto(ONE), json!({"state": {"mustExist": true}}))).await;
    assert_has(message(&team.until("StateMissing").await), &["mustExist"]);

    let data = team.api::<Secret>().get("tfstate-default-older").await.unwrap().data;
    team.create::<Secret>(json!({"metadata": {"name": STATE}, "data": data})).await;
    let ready = team.until("UpToDate").await;
    assert_eq!((ready.resource_count, ready.last_applied_plan), (Some(1), None));
}

#[tokio::test]
async fn a_second_workspace_on_one_state_waits_for_the_first_to_go() {
    let (team, _controller) = operated("shared").await;
    team.workspace(auto(ONE)).await;
    team.until("UpToDate").await;
    let spec = with(auto(ONE), json!({"state": {"secretSuffix": NAME}}));
    team.named("another", spec).await;
    let stopped = team.until_of("another", "StateConflict").await;
    assert!(stopped.holds("Stalled") && stopped.current_plan.is_none());
    assert_has(message(&stopped), &["Workspace app", STATE]);

    succeeded(team.kubectl(&["delete", "workspace", NAME]));
    assert_eq!(team.until_of("another", "UpToDate").await.resource_count, Some(1));
}

#[tokio::test]
async fn two_spellings_of_one_state_conflict() {
    let (team, _controller) = operated("spellings").await;
    let spelt = |workspace, suffix| {
        with(auto(ONE), json!({"terraformWorkspace": workspace, "state": {"secretSuffix": suffix}}))
    };
    team.workspace(spelt("eu", "west-db")).await;
    team.until("UpToDate").await;
    team.named("another", spelt("eu-west", "db")).await;
    assert_has(message(&team.until_of("another", "StateConflict").await), &["tfstate-eu-west-db"]);
    assert_eq!(team.plans().await.len(), 1);
}

#[tokio::test]
async fn the_longest_name_that_ends_in_a_number_has_its_state() {
    let (team, _controller) = operated("longest").await;
    let name = format!("{}-1", "a".repeat(61));
    team.named(&name, auto(ONE)).await;
    assert_eq!(team.until_of(&name, "UpToDate").await.resource_count, Some(1));
    assert!(team.secret_names().await.contains(&format!("tfstate-default-{name}-state")));
}
