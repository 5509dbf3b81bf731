//! Every version of a Workspace and its Plans, from creation to deletion, as each tool judges it.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ApiResource, DynamicObject, WatchEvent, WatchParams};
use kube::{Api, Resource};
use loam::api::{Phase, Plan, PlanStatus, Workspace, names};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::argo;
use super::flux::{Expressions, condition, holds, is_deleted, is_stale, kstatus};
use crate::controller::operated;
use crate::team::{NAME, Team, manifest, module, succeeded, with};

/// The reason of `Ready`, then the verdicts of kstatus, of the example's expressions and of Argo CD.
const WORKSPACES: [[&str; 4]; 10] = [
    ["UpToDate", "Current", "Current", "Healthy"],
    ["Planning", "InProgress", "InProgress", "Progressing"],
    ["Applying", "InProgress", "InProgress", "Progressing"],
    ["AwaitingApproval", "InProgress", "Failed", "Suspended"],
    ["Suspended", "InProgress", "Failed", "Suspended"],
    ["InputMissing", "Failed", "Failed", "Degraded"],
    ["Rejected", "Failed", "Failed", "Degraded"],
    ["Cancelled", "Failed", "Failed", "Degraded"],
    ["PlanFailed", "Failed", "Failed", "Degraded"],
    ["ApplyFailed", "Failed", "Failed", "Degraded"],
];

/// The phase, then the verdicts of kstatus and of Argo CD, and the actions on offer.
const PLANS: [[&str; 4]; 12] = [
    ["Pending", "InProgress", "Progressing", ""],
    ["Planning", "InProgress", "Progressing", ""],
    ["AwaitingApproval", "InProgress", "Suspended", "approve reject"],
    ["AwaitingApproval, answered", "InProgress", "Progressing", ""],
    ["Applying", "InProgress", "Progressing", ""],
    ["Applied", "Current", "Healthy", ""],
    ["NoChanges", "Current", "Healthy", ""],
    ["Superseded", "InProgress", "Healthy", ""],
    ["Superseded, one-off", "InProgress", "Degraded", ""],
    ["Rejected", "Failed", "Degraded", ""],
    ["Cancelled", "Failed", "Degraded", ""],
    ["Failed", "Failed", "Degraded", ""],
];

const MAIN: &str = r#"variable "step" { type = number }
    resource "terraform_data" "a" {
      triggers_replace = var.step
      provisioner "local-exec" { command = "test ${var.step} != 0" }
    }
    output "step" { value = var.step }"#;

fn step(value: Value) -> Value {
    json!({"variables": [{"name": "step", "value": value}]})
}

async fn live_a_life(team: &Team) {
    let from = json!({"variablesFrom": [{"configMapRef": {"name": "late"}}]});
    team.workspace(with(with(module(MAIN), step(json!(1))), from)).await;
    team.until("InputMissing").await;
    team.create::<ConfigMap>(json!({"metadata": {"name": "late"}})).await;
    team.answer(&team.review().await.0, json!({"approved": false})).await.unwrap();
    team.until("Rejected").await;
    team.annotate(names::REQUESTED_AT, json!("1")).await;
    team.answer(&team.review().await.0, json!({"cancel": true})).await.unwrap();
    team.until("Cancelled").await;

    team.edit(step(json!(2))).await;
    team.review().await;
    team.one_off("one-off", json!({}), Phase::AwaitingApproval).await;
    for value in [3, 4] {
        team.edit(step(json!(value))).await;
        team.approve(&team.review().await.0).await;
        team.until("UpToDate").await;
    }
    team.edit(json!({"suspend": true})).await;
    let applied = team.until("Suspended").await.current_plan.unwrap();
    team.edit(json!({"suspend": false})).await;
    team.annotate(names::FLUX_REQUESTED_AT, json!("2")).await;
    team.until_after(&applied, "UpToDate").await;

    team.edit(step(json!("no number"))).await;
    team.until("PlanFailed").await;
    team.edit(step(json!(0))).await;
    team.approve(&team.review().await.0).await;
    team.until("ApplyFailed").await;
    team.edit(step(json!(5))).await;
    team.approve(&team.review().await.0).await;
    team.until("UpToDate").await;
}

/// Every write to the objects of one kind, from now on.
struct History(UnboundedReceiver<Value>);

impl History {
    async fn of<K: Resource<DynamicType = ()>>(team: &Team) -> Self {
        let api = Api::<DynamicObject>::namespaced_with(team.client.clone(), &team.name, &ApiResource::erase::<K>(&()));
        let since = api.list(&Default::default()).await.unwrap().metadata.resource_version.unwrap();
        let mut events = api.watch(&WatchParams::default(), &since).await.unwrap().boxed();
        let (sender, receiver) = unbounded_channel();
        tokio::spawn(async move {
            while let Some(event) = events.try_next().await.unwrap() {
                if let WatchEvent::Added(object) | WatchEvent::Modified(object) = event {
                    let _ = sender.send(json!(object));
                }
            }
        });
        Self(receiver)
    }

    /// Up to the first that is `last`.
    async fn until(mut self, last: impl Fn(&Value) -> bool) -> Vec<Value> {
        let mut versions = Vec::new();
        while !versions.last().is_some_and(&last) {
            versions.push(self.0.recv().await.expect("the watch ended"));
        }
        versions
    }
}

/// What Argo CD says of it, which comes with the message of `Ready`.
fn argo_health(object: &Value) -> String {
    let health = argo::health(object);
    if health["status"] != "Progressing" {
        assert_eq!(health["message"], condition(object, "Ready").unwrap()["message"]);
    }
    health["status"].as_str().unwrap().into()
}

fn row(table: &[[&'static str; 4]], name: &str) -> [&'static str; 4] {
    *table.iter().find(|row| row[0] == name).unwrap_or_else(|| panic!("nothing is expected of {name}"))
}

#[tokio::test]
async fn every_status_of_a_life_is_read_rightly() {
    let (team, _controller) = operated("health").await;
    let expressions = Expressions::install(&team);
    let (workspaces, plans) = (History::of::<Workspace>(&team).await, History::of::<Plan>(&team).await);
    live_a_life(&team).await;
    let last_plan = team.until("UpToDate").await.current_plan.unwrap();
    succeeded(team.kubectl(&["delete", "workspace", NAME, "--cascade=foreground", "--wait=false"]));
    let mut workspaces = workspaces.until(is_deleted).await;
    let plans = plans.until(|plan| plan["metadata"]["name"] == last_plan && plan["status"]["phase"] == "Applied").await;

    for object in workspaces.iter().chain(&plans) {
        let claims = ["Ready", "Reconciling", "Stalled"].into_iter().filter(|kind| holds(object, kind));
        assert!(claims.count() <= 1, "{object:#}");
    }

    let deleted = workspaces.pop().unwrap();
    assert_eq!(expressions.verdict(&deleted).await, "InProgress");
    assert!(is_stale(&workspaces[0]), "a new Workspace must not look observed");
    let mut seen = BTreeSet::new();
    for workspace in &workspaces {
        let verdicts = [kstatus(workspace), &expressions.verdict(workspace).await, &argo_health(workspace)];
        if is_stale(workspace) {
            assert_eq!(verdicts, ["InProgress", "InProgress", "Progressing"], "{workspace:#}");
            continue;
        }
        let reason = condition(workspace, "Ready").unwrap()["reason"].as_str().unwrap();
        // The controller may meet a slow API server, or a lock that the last run has yet to give back.
        let reason = if matches!(reason, "ReconcileFailed" | "StateLocked") { "Planning" } else { reason };
        assert_eq!(verdicts, row(&WORKSPACES, reason)[1..], "{workspace:#}");
        if verdicts[0] == "Current" {
            assert_eq!(workspace["status"]["outputs"]["step"], workspace["spec"]["variables"][0]["value"]);
        }
        seen.insert(reason);
    }
    assert_eq!(seen, WORKSPACES.iter().map(|row| row[0]).collect());

    let mut seen = BTreeSet::new();
    for plan in &plans {
        let answered = plan["spec"].get("approved").is_some() || plan["spec"]["cancel"] == true;
        let name = match plan["status"]["phase"].as_str().unwrap() {
            "AwaitingApproval" if answered => "AwaitingApproval, answered",
            "Superseded" if plan["metadata"]["name"] == "one-off" => "Superseded, one-off",
            phase => phase,
        };
        assert_eq!([kstatus(plan), &argo_health(plan), &argo::offered(plan)], row(&PLANS, name)[1..], "{plan:#}");
        seen.insert(name);
    }
    assert_eq!(seen, PLANS.iter().map(|row| row[0]).collect());
}

#[test]
fn a_finished_preview_is_healthy() {
    let mut status = PlanStatus::default();
    status.enter(Phase::Previewed, "No changes.", k8s_openapi::jiff::Timestamp::now());
    let plan = with(manifest("Plan", "look", json!({"workspace": NAME})), json!({"status": status}));
    assert_eq!([kstatus(&plan), &argo_health(&plan), &argo::offered(&plan)], ["Current", "Healthy", ""]);
}
