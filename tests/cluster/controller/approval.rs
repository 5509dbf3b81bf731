//! `approval.autoWhen`, and noticing that the chart's policy is missing.

use loam::api::Phase;
use serde_json::json;

use super::{Controller, install, operated, team};
use crate::support::eventually;
use crate::team::{NAME, assert_has, manifest, message, module, with};

fn ruled(main_tf: &str, rule: &str) -> serde_json::Value {
    with(module(main_tf), json!({"approval": {"policy": "Auto", "autoWhen": rule}}))
}

#[tokio::test]
async fn auto_when_applies_what_it_allows_and_fails_closed() {
    let (team, _controller) = operated("rule").await;
    let rule = "summary.destroy == 0 && changes.all(c, c.type != 'random_pet')";
    team.workspace(ruled(r#"resource "terraform_data" "a" {}"#, rule)).await;
    assert_eq!(team.until("UpToDate").await.resource_count, Some(1));

    team.edit(module(r#"resource "terraform_data" "b" {}"#)).await;
    assert_has(message(&team.until("AwaitingApproval").await), &["autoWhen is false"]);
    let (plan, _) = team.review().await;
    team.edit(json!({"approval": {"autoWhen": "summary.destory <= 1"}})).await;
    assert_has(message(&team.until("AwaitingApproval").await), &[&plan, "cannot be evaluated", "destory"]);
    team.edit(json!({"approval": {"autoWhen": "summary.destroy <= 1"}})).await;
    team.phase(&plan, Phase::Applied).await;
}

#[tokio::test]
async fn auto_when_sees_a_change_that_the_status_has_no_room_for() {
    let (team, _controller) = operated("long-rule").await;
    let main_tf = r#"resource "terraform_data" "a" { for_each = toset([for n in range(300) : format("%0500d", n)]) }
        resource "terraform_data" "last" {}"#;
    team.workspace(ruled(main_tf, "changes.all(c, c.address != 'terraform_data.last')")).await;
    let (_, status) = team.review().await;
    assert!(status.truncated && status.changes.iter().all(|change| change.address != "terraform_data.last"));
    assert_eq!(status.auto_when.map(|verdict| (verdict.holds, verdict.error)), Some((false, None)));
}

#[tokio::test]
async fn the_controller_says_when_approvals_are_unguarded() {
    const MISSING: &str = "admission policy for approvals is not in force";
    let ((bare, unguarded), guarded) = (operated("unguarded").await, team("guarded").await);
    install(&guarded, &["approval-policy.yaml"]);
    let mut probe = manifest("Plan", "probe", json!({"workspace": "none"}));
    probe["metadata"]["annotations"] = json!({"loam.dev/policy-probe": "true"});
    let refused = async || (!guarded.kubectl_apply(&probe.to_string()).status.success()).then_some(());
    eventually("the policy to take effect", refused).await;
    let controller = Controller::start(&guarded, &[]);

    unguarded.logged(MISSING).await;
    for team in [&bare, &guarded] {
        team.workspace(module(r#"resource "terraform_data" "a" {}"#)).await;
        team.approve(&team.review().await.0).await;
        team.until_of(NAME, "UpToDate").await;
    }
    bare.until_event("ApprovalPolicyMissing").await;
    assert!(!controller.log().contains(MISSING));
}
