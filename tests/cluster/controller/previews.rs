//! Plans of another revision, which change nothing.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::Role;
use kube::ResourceExt;
use loam::api::{Phase, PlanStatus, Workspace};
use serde_json::json;

use super::operated;
use crate::servers::packages::{Access, GitServer, OciRegistry};
use crate::team::{NAME, ONE, Team, assert_has, module, with};

async fn preview(team: &Team, name: &str, reference: &str, phase: Phase) -> PlanStatus {
    team.one_off(name, json!({"preview": {"ref": reference}}), phase).await
}

/// Of the Workspace, and of every Secret but those of previews' runs and of looks.
async fn versions(team: &Team) -> Vec<Option<String>> {
    let secrets = team.api::<Secret>().list_metadata(&Default::default()).await.unwrap();
    let lasting = secrets.iter().filter(|it| !it.name_any().ends_with("-plan") && !it.name_any().contains("look"));
    let workspace = team.api::<Workspace>().get(NAME).await.unwrap();
    lasting.map(ResourceExt::resource_version).chain([workspace.resource_version()]).collect()
}

#[tokio::test]
async fn a_pull_request_is_previewed_beside_the_open_plan() {
    let ((team, _controller), server) = (operated("preview").await, GitServer::start());
    let repository = server.repository("infra");
    let base = repository.commit(&[("main.tf", ONE)]);
    let proposed = repository.commit(&[("more.tf", r#"resource "terraform_data" "b" {}"#)]);
    repository.git(&["update-ref", "refs/pull/12/head", &proposed]);
    repository.git(&["reset", "--hard", &base]);
    team.workspace(json!({"source": {"git": {"url": server.http("infra"), "ref": base}}})).await;
    let (open, _) = team.review().await;
    assert_has(preview(&team, "early", "pull/12/head", Phase::Failed).await.message(), &["spec.allowPreviews"]);

    team.edit(json!({"allowPreviews": true})).await;
    assert_eq!(team.review().await.0, open);
    let before = versions(&team).await;
    let status = preview(&team, "pr", "pull/12/head", Phase::Previewed).await;
    assert_eq!((status.summary.unwrap().add, status.digest, status.state), (2, None, None));
    assert_has(&status.diff.unwrap(), &["terraform_data.b"]);
    assert_has(&status.revision.unwrap(), &[&proposed]);
    assert_has(preview(&team, "absent", "pull/13/head", Phase::Failed).await.message(), &["pull/13/head"]);
    assert_has(preview(&team, "odd", "--all", Phase::Failed).await.message(), &["spec.preview.ref"]);
    assert_eq!(versions(&team).await, before);

    team.approve(&open).await;
    team.until("UpToDate").await;
    team.until_tidy().await;
    let before = versions(&team).await;
    assert_eq!(preview(&team, "same", &base, Phase::Previewed).await.message(), "No changes.");
    team.until_tidy().await;
    assert_eq!(versions(&team).await, before);
}

#[tokio::test]
async fn a_preview_may_only_read_the_state_and_stops_when_previews_are_forbidden() {
    let ((team, _controller), server) = (operated("readonly").await, GitServer::start());
    let slow = r#"data "external" "slow" { program = ["sh", "-c", "sleep 60; echo {}"] }"#;
    server.repository("infra").commit(&[("main.tf", slow)]);
    team.workspace(json!({"source": {"git": {"url": server.http("infra")}}, "allowPreviews": true, "suspend": true}))
        .await;
    preview(&team, "slow", "main", Phase::Planning).await;
    let roles = team.api::<Role>().list(&Default::default()).await.unwrap();
    let role = roles.into_iter().find(|it| it.name_any().starts_with("slow")).unwrap();
    let writes = role.rules.unwrap().into_iter().filter(|rule| rule.verbs.iter().any(|verb| verb == "update"));
    assert_eq!(writes.flat_map(|rule| rule.resources.unwrap()).collect::<Vec<_>>(), ["plans/status"]);
    team.edit(json!({"allowPreviews": false})).await;
    assert_has(team.phase("slow", Phase::Failed).await.message(), &["allows no previews"]);
}

#[tokio::test]
async fn another_tag_is_previewed_and_files_have_none() {
    let ((team, _controller), registry) = (operated("tag").await, OciRegistry::start(Access::Token));
    let digest = registry.push_flux("infra", "v2", &[("main.tf", ONE)]);
    team.workspace(with(module(ONE), json!({"allowPreviews": true, "suspend": true}))).await;
    assert_has(preview(&team, "files", "v2", Phase::Failed).await.message(), &["git or oci"]);

    let login = json!({".dockerconfigjson": registry.docker_config(), "ca.crt": registry.ca()});
    team.secret("pull", login).await;
    let oci = json!({"url": registry.url("infra"), "ref": "v1", "secretRef": {"name": "pull"}});
    team.edit(json!({"source": {"files": null, "oci": oci}})).await;
    assert_eq!(preview(&team, "next", "v2", Phase::Previewed).await.revision, Some(format!("v2@{digest}")));
    assert_eq!(team.until("Suspended").await.last_attempted_revision, None);
}
