//! `deletionPolicy: Destroy`.

use std::fs;

use k8s_openapi::api::core::v1::ConfigMap;
use loam::api::{Phase, Plan, PlanMode};
use loam::state::{LockInfo, Store};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Controller, Gate, operated, team};
use crate::review::plugin;
use crate::servers::packages::GitServer;
use crate::support::eventually;
use crate::team::{NAME, ONE, assert_has, auto, manifest, message, module, succeeded, with};

const WAY_OUT: &str = "set spec.deletionPolicy to Retain";

fn doomed(spec: Value) -> Value {
    with(spec, json!({"deletionPolicy": "Destroy"}))
}

/// A file in which destroy-time provisioners leave a line.
struct Trace(TempDir);

impl Trace {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn resource(&self, command: &str) -> String {
        let log = self.0.path().join("log");
        format!(
            r#"resource "terraform_data" "traced" {{
              provisioner "local-exec" {{
                when    = destroy
                command = "{command} >> {}"
              }}
            }}"#,
            log.display()
        )
    }

    fn lines(&self) -> Vec<String> {
        fs::read_to_string(self.0.path().join("log")).unwrap_or_default().lines().map(String::from).collect()
    }
}

#[tokio::test]
async fn a_pruned_workspace_is_destroyed_from_what_it_last_applied_once_approved() {
    let ((team, controller), trace) = (operated("pruned").await, Trace::new());
    let checks = r#"variable "token" {
          validation {
            condition     = var.token == "canary-51be0c"
            error_message = "Not the one that was applied."
          }
        }
        variable "size" {
          validation {
            condition     = var.size == "large"
            error_message = "Not the one that won."
          }
        }
        resource "random_pet" "a" { keepers = { size = var.size } }"#;
    let files = json!({"main.tf": format!("{checks}\n{}", trace.resource("sh bye.sh")), "bye.sh": "echo applied", "a.tfvars": "size = \"small\""});
    team.create::<ConfigMap>(json!({"metadata": {"name": "source"}, "data": files})).await;
    team.create::<ConfigMap>(json!({"metadata": {"name": "sizes"}, "data": {"size": "large"}})).await;
    team.secret("api", json!({"token": "canary-51be0c"})).await;
    team.workspace(json!({
        "source": {"configMap": {"name": "source"}},
        "varFiles": ["a.tfvars"],
        "variablesFrom": [{"configMapRef": {"name": "sizes"}}],
        "variables": [{"name": "token", "valueFrom": {"secretKeyRef": {"name": "api", "key": "token"}}}],
    }))
    .await;
    team.approve(&team.review().await.0).await;
    team.until("UpToDate").await;
    team.edit(doomed(json!({}))).await;
    team.until("UpToDate").await;

    succeeded(team.kubectl(&["delete", "configmap/source", "configmap/sizes", "secret/api"]));
    team.delete(NAME).await;
    let (plan, _) = team.review().await;
    let waiting = team.until("AwaitingApproval").await;
    assert_has(message(&waiting), &["Destroying before deletion", "2 to destroy", WAY_OUT]);
    assert_eq!(team.api::<Plan>().get(&plan).await.unwrap().spec.mode, PlanMode::Destroy);
    assert!(!(team.visible() + &controller.log()).contains("canary-51be0c"));
    team.approve(&plan).await;
    team.until_gone(NAME).await;
    assert_eq!((trace.lines(), team.addresses().await), (vec!["applied".into()], vec![]));
    let only_the_state = async || {
        team.secret_names()
            .await
            .iter()
            .all(|it| it.ends_with("tfstate-default-app") && !it.contains("claim"))
            .then_some(())
    };
    eventually("all but the state to go", only_the_state).await;
}

#[tokio::test]
async fn the_destroy_ignores_a_commit_that_was_never_applied_and_needs_no_repository() {
    let ((team, _controller), server, trace) = (operated("moved").await, GitServer::start(), Trace::new());
    server
        .repository("parts")
        .commit(&[("main.tf", &trace.resource("cat ${path.module}/word")), ("word", "applied\n")]);
    let (infra, call) =
        (server.repository("infra"), format!("module \"a\" {{ source = \"git::{}\" }}", server.http("parts")));
    let noise: String = (0..1_500_000).map(|_| rand::random_range('0'..='z')).collect();
    infra.commit(&[("env/main.tf", &call), ("env/large", &noise)]);
    let source = json!({"git": {"url": server.http("infra")}, "path": "env", "interval": "1s"});
    team.workspace(doomed(with(auto(""), json!({"source": source})))).await;
    team.until("UpToDate").await;
    infra.commit(&[("env/main.tf", "not a module")]);
    team.until("PlanFailed").await;
    drop(server);
    team.delete(NAME).await;
    team.until_gone(NAME).await;
    assert_eq!(trace.lines(), ["applied"]);
    let is_dropped = async || team.secret_names().await.iter().all(|it| !it.contains("loam-applied")).then_some(());
    eventually("the record and its parts to go", is_dropped).await;
}

#[tokio::test]
async fn a_chain_is_destroyed_from_its_end_even_through_a_link_with_no_resources() {
    let ((team, _controller), trace) = (operated("reverse").await, Trace::new());
    let after =
        |name: &str| json!({"variables": [{"name": "id", "valueFrom": {"outputRef": {"name": name, "key": "id"}}}]});
    let passes_on = "variable \"id\" { default = 1 }\noutput \"id\" { value = var.id }\n";
    let link = |resource: String| doomed(auto(&format!("{passes_on}{resource}")));
    team.named("first", link(trace.resource("echo first"))).await;
    team.named("middle", with(link(String::new()), after("first"))).await;
    team.named("last", with(link(trace.resource("sleep 1; echo last")), after("middle"))).await;
    team.until_of("last", "UpToDate").await;

    team.delete("first").await;
    team.delete("middle").await;
    assert_has(message(&team.until_of("first", "DependentsRemain").await), &["go first: middle.", WAY_OUT]);
    team.until_of("middle", "DependentsRemain").await;
    team.delete("last").await;
    team.until_gone("first").await;
    assert_eq!(trace.lines(), ["last", "first"]);
}

#[tokio::test]
async fn what_never_made_anything_goes_without_a_run_and_half_an_apply_is_destroyed() {
    let ((team, controller), trace) = (operated("unmade").await, Trace::new());
    team.named("broken", doomed(auto("not a module"))).await;
    team.named("waiting", doomed(with(auto(ONE), json!({"variablesFrom": [{"secretRef": {"name": "absent"}}]})))).await;
    team.until_of("broken", "PlanFailed").await;
    team.until_of("waiting", "InputMissing").await;
    for name in ["broken", "waiting"] {
        team.delete(name).await;
        team.until_gone(name).await;
    }
    assert_eq!(controller.log().matches("started a process").count(), 1);

    let fails = r#"resource "terraform_data" "fails" {
        depends_on = [terraform_data.traced]
        provisioner "local-exec" { command = "exit 1" }
    }"#;
    team.workspace(doomed(auto(&format!("{}\n{fails}", trace.resource("echo gone"))))).await;
    team.until("ApplyFailed").await;
    team.delete(NAME).await;
    team.until_gone(NAME).await;
    assert_eq!((trace.lines(), team.addresses().await), (vec!["gone".into()], vec![]));
}

#[tokio::test]
async fn an_apply_finishes_before_its_workspace_is_destroyed() {
    let ((team, _controller), gate) = (operated("midway").await, Gate::new());
    team.workspace(doomed(auto(&gate.module()))).await;
    gate.reached().await;
    team.delete(NAME).await;
    team.until("Applying").await;
    gate.open();
    team.until_gone(NAME).await;
    assert!(team.addresses().await.is_empty() && gate.passes() == 1);
}

#[tokio::test]
async fn a_destroy_that_cannot_go_on_says_why_and_can_be_unlocked_or_let_go() {
    let (team, _controller) = operated("stuck").await;
    team.secret("cloud", json!({"KEY": "made-up"})).await;
    let runner = json!({"runner": {"envFrom": [{"secretRef": {"name": "cloud"}}]}});
    team.workspace(doomed(with(auto(ONE), runner))).await;
    team.until("UpToDate").await;
    team.until_tidy().await;
    let lock = json!({"spec": {"holderIdentity": "of-a-dead-tofu"}}).to_string();
    succeeded(team.kubectl(&["patch", "lease", "lock-tfstate-default-app", "--type=merge", "-p", &lock]));
    team.edit(json!({"approval": {"policy": "Manual"}})).await;
    team.delete(NAME).await;
    assert_has(message(&team.until("StateLocked").await), &["of-a-dead-tofu", WAY_OUT]);
    succeeded(plugin(&team, "admin", &["unlock", NAME, "--yes"]));
    team.review().await;

    succeeded(team.kubectl(&["delete", "secret", "cloud"]));
    assert_has(message(&team.until("InputMissing").await), &[r#"Secret "cloud""#, WAY_OUT]);
    team.edit(json!({"deletionPolicy": "Retain"})).await;
    team.until_gone(NAME).await;
    assert_eq!(team.addresses().await, ["terraform_data.a"]);
    team.store(NAME).try_lock(&LockInfo::new("test")).await.unwrap();
}

#[tokio::test]
async fn what_is_protected_goes_with_its_workspace_only_when_a_plan_names_it() {
    let (team, _controller) = operated("guarded").await;
    let guarded =
        |name| format!("resource \"terraform_data\" \"{name}\" {{\nlifecycle {{ prevent_destroy = true }}\n}}\n");
    team.workspace(doomed(auto(&(guarded("a") + &guarded("b"))))).await;
    team.until("UpToDate").await;
    let lift = |addresses: &[&str]| json!({"mode": "Destroy", "unprotect": addresses});
    let both = lift(&["terraform_data.a", "terraform_data.b"]);
    assert_eq!(team.one_off("early", both.clone(), Phase::Failed).await.blocked.len(), 2);

    team.delete(NAME).await;
    assert_has(message(&team.until("PlanFailed").await), &["spec.unprotect", "mode Destroy", WAY_OUT]);
    let blocked = team.one_off("half", lift(&["terraform_data.a"]), Phase::Failed).await.blocked;
    assert_eq!(blocked.iter().map(|each| &*each.address).collect::<Vec<_>>(), ["terraform_data.b"]);
    team.one_off("whole", both, Phase::AwaitingApproval).await;
    assert_eq!(team.addresses().await.len(), 2);
    team.approve("whole").await;
    team.until_gone(NAME).await;
    assert!(team.addresses().await.is_empty());
}

#[tokio::test]
async fn a_rename_and_a_second_claim_cancel_the_destroy() {
    let (team, _controller) = operated("heir").await;
    team.workspace(doomed(module(ONE))).await;
    team.approve(&team.review().await.0).await;
    team.until("UpToDate").await;
    team.named("twin", doomed(with(auto(ONE), json!({"state": {"secretSuffix": NAME}})))).await;
    team.until_of("twin", "StateConflict").await;
    team.delete("twin").await;
    team.until_gone("twin").await;

    team.delete(NAME).await;
    team.review().await;
    team.named("heir", with(module(ONE), json!({"state": {"adoptFrom": NAME}}))).await;
    team.until_gone(NAME).await;
    assert_eq!(team.until_of("heir", "UpToDate").await.resource_count, Some(1));
}

#[tokio::test]
async fn with_no_record_a_person_decides_and_a_forged_destroy_is_not_applied() {
    let (team, _controller) = operated("unrecorded").await;
    team.workspace(doomed(auto(ONE))).await;
    team.until("UpToDate").await;
    let mut forged = manifest("Plan", "forged", json!({"workspace": NAME, "mode": "Destroy"}));
    forged["metadata"]["annotations"] = json!({"loam.dev/sequence": "7", "loam.dev/purpose": "deletion"});
    team.create::<Plan>(forged).await;
    team.phase("forged", Phase::Superseded).await;
    team.status_of(NAME, |status| message(status).contains("found no changes")).await;

    succeeded(team.kubectl(&["delete", "secret", "loam-applied-app"]));
    team.delete(NAME).await;
    let (plan, _) = team.review().await;
    assert_has(message(&team.until("AwaitingApproval").await), &["planned from the present source"]);
    team.approve(&plan).await;
    team.until_gone(NAME).await;
}

#[tokio::test]
async fn a_namespace_that_is_deleted_is_not_held_and_nothing_in_it_is_destroyed() {
    let (home, tenant, trace) = (team("operator").await, team("tenant").await, Trace::new());
    let controller = Controller::start_everywhere(&home);
    tenant.in_shard(&home.name, NAME, doomed(auto(&trace.resource("echo gone")))).await;
    tenant.until("UpToDate").await;
    succeeded(home.kubectl(&["delete", "namespace", &tenant.name, "--wait=false"]));
    tenant.until_gone(NAME).await;
    controller.logged("Nothing is destroyed").await;
    assert!(trace.lines().is_empty());
}
