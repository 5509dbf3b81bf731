//! Workspaces that wait for others, and approval from Git.

use loam::api::Phase;
use serde_json::json;

use super::operated;
use crate::servers::packages::GitServer;
use crate::team::{NAME, ONE, assert_has, auto, message, module, with};

#[tokio::test]
async fn a_dependent_waits_and_a_cycle_is_named() {
    let (team, _controller) = operated("depends").await;
    let after = |name: &str| json!({"dependsOn": [{"name": name}]});
    team.named("second", with(auto(ONE), after(NAME))).await;
    assert_has(message(&team.until_of("second", "DependencyNotReady").await), &["app, which does not exist"]);
    team.workspace(with(module(ONE), after("second"))).await;
    let stuck = team.until_of("second", "DependencyCycle").await;
    assert!(stuck.holds("Stalled") && team.plans().await.is_empty());
    assert_has(message(&stuck), &["second -> app -> second"]);

    team.edit(json!({"dependsOn": null})).await;
    let (plan, _) = team.review().await;
    team.status_of("second", |status| message(status).contains("AwaitingApproval")).await;
    assert_eq!(team.plans().await.len(), 1);
    team.approve(&plan).await;
    assert_eq!(team.until_of("second", "UpToDate").await.resource_count, Some(1));
}

#[tokio::test]
async fn a_digest_approves_its_plan_after_the_commit_that_holds_it_and_no_other() {
    let ((team, _controller), server) = (operated("digest").await, GitServer::start());
    let repository = server.repository("all");
    repository.commit(&[("infra/main.tf", ONE)]);
    team.workspace(json!({"source": {"git": {"url": server.http("all")}, "path": "infra", "interval": "1s"}})).await;
    let (first, reviewed) = team.review().await;
    let mut newest = None;
    for text in ["unrelated", "approval: ..."] {
        newest = Some(format!("main@sha1:{}", repository.commit(&[("cluster/workspace.yaml", text)])));
        team.status_of(NAME, |status| status.last_attempted_revision == newest).await;
        assert_eq!(team.review().await.0, first);
    }
    team.edit(json!({"approval": {"digest": reviewed.digest}})).await;
    team.phase(&first, Phase::Applied).await;
    assert_eq!(team.until("UpToDate").await.last_applied_revision, newest);
    assert_eq!(team.plans().await.len(), 4);

    repository.commit(&[("infra/more.tf", r#"resource "terraform_data" "b" {}"#)]);
    let (second, _) = team.review().await;
    repository.commit(&[("infra/more.tf", r#"resource "terraform_data" "c" {}"#)]);
    assert_eq!(team.until_after(&second, "AwaitingApproval").await.resource_count, Some(1));
    team.phase(&second, Phase::Superseded).await;
}
