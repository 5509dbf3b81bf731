//! Runs that wait, runs that are large, and what a run finds wrong with the state.

use k8s_openapi::api::core::v1::Secret;
use kube::api::Patch;
use loam::api::{Failure, Phase};
use loam::state::{InDoubt, LockInfo, Mutation, Store};
use rustix::process::Signal;
use serde_json::json;

use crate::controller::operated;
use crate::servers::packages::GitServer;
use crate::team::{NAME, ONE, assert_has, auto, module, with};

#[tokio::test]
async fn a_run_that_waits_for_the_lock_heeds_cancel_and_sigterm() {
    let (team, controller) = operated("waiting").await;
    team.workspace(module(ONE)).await;
    let (reviewed, _) = team.review().await;
    let (store, lock) = (team.store(NAME), LockInfo::new("OperationTypePlan"));
    store.lock(&lock).await.unwrap();

    team.ask("cancelled", json!({})).await;
    controller.logged("waiting for the state's lock stage=plan").await;
    team.answer("cancelled", json!({"cancel": true})).await.unwrap();
    controller.logged("stopping cause=Cancel").await;
    team.phase("cancelled", Phase::Cancelled).await;

    team.approve(&reviewed).await;
    controller.logged("waiting for the state's lock stage=apply").await;
    controller.signal_apply(Signal::TERM).await;
    let stopped = team.phase(&reviewed, Phase::Failed).await;
    assert_has(stopped.message(), &["told to terminate"]);
    assert_eq!((stopped.failure, stopped.apply_started_at), (Some(Failure::Interrupted), None));
    assert_eq!(store.holder().await.unwrap().unwrap().info.id, lock.id);
    store.unlock().await.unwrap();
}

#[tokio::test]
async fn a_doubt_with_no_other_change_stays_until_a_person_approves() {
    let (team, _controller) = operated("doubt").await;
    team.workspace(auto(ONE)).await;
    let first = team.until("UpToDate").await.current_plan.unwrap();
    let store = team.store(NAME);
    let address = store.read().await.unwrap().state.objects.keys().next().unwrap().clone();
    let doubts = [InDoubt { address, action: Mutation::Create }];
    loam::run::lock(&store, "test", std::time::Duration::MAX, &Default::default()).await.unwrap();
    store.commit(&store.read().await.unwrap().state, &doubts).await.unwrap();
    store.unlock().await.unwrap();

    team.annotate("loam.dev/requestedAt", json!("1")).await;
    let rejected = team.until_after(&first, "AwaitingApproval").await.current_plan.unwrap();
    team.answer(&rejected, json!({"approved": false})).await.unwrap();
    team.annotate("loam.dev/requestedAt", json!("2")).await;
    let second = team.until_after(&rejected, "AwaitingApproval").await.current_plan.unwrap();
    let plan = team.phase(&second, Phase::AwaitingApproval).await;
    assert!(plan.changes.is_empty() && plan.in_doubt == ["terraform_data.a"]);
    assert_has(plan.message(), &["In doubt: terraform_data.a", "import"]);
    assert_eq!(store.read().await.unwrap().in_doubt, doubts);

    team.approve(&second).await;
    team.phase(&second, Phase::Applied).await;
    assert_eq!(store.read().await.unwrap().in_doubt, []);
}

#[tokio::test]
async fn damage_that_an_apply_finds_is_a_failure_of_its_own_kind() {
    let (team, controller) = operated("damaged").await;
    team.workspace(auto(ONE)).await;
    team.until("UpToDate").await;
    team.one_off("destroy", json!({"mode": "Destroy"}), Phase::AwaitingApproval).await;
    // Held, so that the run starts on a sound state and reads a damaged one.
    let store = team.store(NAME);
    loam::run::lock(&store, "test", std::time::Duration::MAX, &Default::default()).await.unwrap();
    team.approve("destroy").await;
    controller.logged("waiting for the state's lock stage=apply").await;
    let garbage = Patch::Merge(json!({"stringData": {"tfstate": "not gzip"}}));
    team.api::<Secret>().patch("tfstate-default-app", &Default::default(), &garbage).await.unwrap();
    store.unlock().await.unwrap();
    let failed = team.phase("destroy", Phase::Failed).await;
    assert_has(failed.message(), &["tfstate-default-app"]);
    assert_eq!((failed.failure, failed.apply_started_at), (Some(Failure::StateDamaged), None));
}

#[tokio::test]
async fn a_saved_plan_of_100_mb_applies() {
    let (team, _controller) = operated("large").await;
    let outside = tempfile::tempdir().unwrap();
    // Noise in each megabyte, so that the plan needs many Secrets.
    let megabyte = |_| [(0..50_000).map(|_| rand::random()).collect(), vec![0u8; 950_000]].concat();
    std::fs::write(outside.path().join("large"), (0..100).flat_map(megabyte).collect::<Vec<_>>()).unwrap();
    let git = GitServer::start();
    let repository = git.repository("large");
    let main = format!(
        r#"resource "terraform_data" "a" {{
          provisioner "local-exec" {{ command = "cmp ./large {}/large" }}
        }}"#,
        outside.path().display()
    );
    std::fs::copy(outside.path().join("large"), repository.path.join("large")).unwrap();
    repository.commit(&[("main.tf", &main)]);
    team.workspace(with(auto(""), json!({"source": {"git": {"url": git.http("large")}}}))).await;
    assert_eq!(team.until("UpToDate").await.resource_count, Some(1));
}
