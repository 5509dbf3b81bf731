//! New revisions of git and Flux sources, and credentials that change.

use std::net::TcpListener;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::Patch;
use loam::api::{Phase, Workspace, WorkspaceStatus};
use serde_json::{Value, json};

use super::operated;
use crate::servers::packages::{GitServer, Web, digest, tar_gz};
use crate::support::eventually;
use crate::team::{NAME, Team, assert_has, manifest, message, succeeded, with};

fn version(number: u32) -> String {
    format!("output \"version\" {{ value = {number} }}")
}

fn git(url: &str, more: Value) -> Value {
    json!({"source": {"git": with(json!({"url": url}), more), "interval": "1s"}, "approval": {"policy": "Auto"}})
}

async fn until_version(team: &Team, number: u32) -> WorkspaceStatus {
    team.status_of(NAME, |status| status.holds("Ready") && status.outputs["version"] == number).await
}

async fn until_source(team: &Team, reason: &str) -> WorkspaceStatus {
    team.status_of(NAME, |status| status.source_ready().is_some_and(|source| source.reason == reason)).await
}

async fn versions(team: &Team) -> Vec<Option<String>> {
    let secrets = team.api::<Secret>().list_metadata(&Default::default()).await.unwrap();
    let workspace = team.api::<Workspace>().get(NAME).await.unwrap();
    secrets.iter().map(ResourceExt::resource_version).chain([workspace.resource_version()]).collect()
}

#[tokio::test]
async fn a_branch_is_followed_past_a_hanging_host_and_nothing_is_written_while_it_rests() {
    let ((team, _controller), server) = (operated("look").await, GitServer::start());
    let repository = server.repository("infra");
    let first = repository.commit(&[("main.tf", &version(1))]);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let hanging = git(&format!("http://{}/infra", silent.local_addr().unwrap()), json!({}));
    team.named("hanging", with(hanging, json!({"suspend": true}))).await;
    team.workspace(git(&server.http("infra"), json!({"ref": "main"}))).await;
    assert_eq!(until_version(&team, 1).await.last_applied_revision, Some(format!("main@sha1:{first}")));

    let second = repository.commit(&[("main.tf", &version(2))]);
    assert_eq!(until_version(&team, 2).await.last_attempted_revision, Some(format!("main@sha1:{second}")));
    repository.git(&["reset", "--hard", &first]);
    until_version(&team, 1).await;
    succeeded(team.kubectl(&["delete", "workspace", "hanging"]));
    team.until_tidy().await;

    let rests = async || {
        let (before, asked) = (versions(&team).await, server.requests().len());
        eventually("more looks", async || (server.requests().len() > asked + 4).then_some(())).await;
        (versions(&team).await == before).then_some(())
    };
    eventually("looks that write nothing", rests).await;
    assert_eq!(team.plans().await.len(), 3);

    team.edit(json!({"source": {"git": {"ref": second}}})).await;
    assert!(until_version(&team, 2).await.source_ready().is_none());
    let no_look = async || team.secret_names().await.iter().all(|name| !name.starts_with("loam-look")).then_some(());
    eventually("the look to end", no_look).await;
}

#[tokio::test]
async fn a_rotated_credential_retries_a_failure_and_voids_no_plan() {
    let ((team, controller), server) = (operated("rotation").await, GitServer::start());
    server.repository("infra").commit(&[("main.tf", &version(1))]);
    let login =
        |password: &str| json!({"metadata": {"name": "git"}, "stringData": {"username": "u", "password": password}});
    let rotate = async |password| {
        team.api::<Secret>().patch("git", &Default::default(), &Patch::Merge(login(password))).await.unwrap();
    };
    server.require_login("u", "second-password");
    team.workspace(with(git(&server.http("infra"), json!({"secretRef": {"name": "git"}})), json!({"approval": {}})))
        .await;
    assert_has(message(&team.until("InputMissing").await), &["Secret \"git\"", "spec.source"]);

    team.create::<Secret>(login("first-password")).await;
    team.until("PlanFailed").await;
    let failing = until_source(&team, "LookFailed").await;
    assert_has(&failing.source_ready().unwrap().message, &[&server.plain_host()]);
    assert!(!format!("{failing:?}{}", controller.log()).contains("first-password"));
    rotate("second-password").await;
    let (plan, _) = team.review().await;
    assert!(team.plans().await.iter().any(|it| it.name_any() == plan && it.retries() == 0));
    until_source(&team, "RevisionFound").await;

    rotate("third-password").await;
    assert_eq!(until_source(&team, "LookFailed").await.current_plan.as_ref(), Some(&plan));
    succeeded(team.kubectl(&["delete", "secret", "git"]));
    until_source(&team, "InputMissing").await;
    team.approve(&plan).await;
    team.phase(&plan, Phase::Applied).await;
}

/// Flux's own definition, but for its schema. No other test uses this kind, so it starts out not installed.
fn definition(kind: &str, plural: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.source.toolkit.fluxcd.io")},
        "spec": {
            "group": "source.toolkit.fluxcd.io",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

#[tokio::test]
async fn flux_may_be_installed_later_and_each_artifact_is_planned() {
    tokio::join!(follow_flux("Bucket", "buckets"), follow_flux("OCIRepository", "ocirepositories"));
}

async fn follow_flux(kind: &str, plural: &str) {
    let ((team, _controller), web) = (operated("flux").await, Web::start());
    let source = json!({"flux": {"kind": kind, "name": "infra"}});
    team.workspace(json!({"source": source, "approval": {"policy": "Auto"}})).await;
    assert_has(message(&team.until("SourceNotReady").await), &[&format!("{kind} \"infra\""), "installed"]);
    succeeded(team.kubectl_apply(&definition(kind, plural).to_string()));
    succeeded(team.kubectl(&[
        "wait",
        "--for=condition=Established",
        &format!("crd/{plural}.source.toolkit.fluxcd.io"),
    ]));

    let publish = |number: u32, ready: &str| {
        let (path, archive) = (format!("{number}.tar.gz"), tar_gz(&[("main.tf", &version(number))]));
        let artifact =
            json!({"url": web.http(&path), "digest": digest(&archive), "revision": format!("sha256:{number}")});
        web.publish(&path, archive);
        let conditions = json!([{"type": "Ready", "status": ready, "message": "access denied"}]);
        let mut object = manifest(kind, "infra", json!({}));
        object["apiVersion"] = json!("source.toolkit.fluxcd.io/v1");
        object["status"] = json!({"artifact": artifact, "conditions": conditions});
        succeeded(team.kubectl_apply(&object.to_string()));
    };
    publish(1, "False");
    team.status_of(NAME, |status| message(status).contains("is not ready: access denied")).await;
    publish(1, "True");
    until_version(&team, 1).await;
    publish(2, "True");
    assert_eq!(until_version(&team, 2).await.last_applied_revision.unwrap(), "sha256:2");
    publish(2, "False");
    assert!(until_source(&team, "SourceNotReady").await.holds("Ready"));
    assert_eq!(team.plans().await.len(), 2);
}
