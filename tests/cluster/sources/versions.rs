//! Registries: the versions that a Workspace keeps, its cache, and providers that it configures.

use loam::api::{Failure, Phase};
use loam::state::Store;
use serde_json::{Value, json};

use super::auto_from;
use crate::controller::{Controller, operated, team};
use crate::servers::packages::Web;
use crate::servers::registry::Registry;
use crate::team::{NAME, Team, assert_has, auto, module, succeeded, with};

const TOKEN: &str = "registry-token-1234";

async fn kept(team: &Team) -> String {
    team.store(NAME).read().await.unwrap().notes.get::<Value>("versions").unwrap().unwrap().to_string()
}

#[tokio::test]
async fn versions_stay_until_a_plan_upgrades_them() {
    let (team, registry) = (team("versions").await, Registry::start());
    let (controller, host) = (Controller::start_downloading(&team, &[]), registry.host());
    registry.require_token(TOKEN);
    let root = |text| {
        format!(
            r#"terraform {{
              required_providers {{ null = {{ source = "{host}/acme/null" }} }}
            }}
            resource "null_resource" "a" {{}}
            module "part" {{ source = "{host}/acme/part/null" }}
            output "said" {{ value = "{text}" }}"#
        )
    };
    let publish = |version, text| {
        registry.publish_real_provider("acme/null", version);
        registry.publish_module("acme/part/null", version, &[("main.tf", "locals {}")]);
        registry.publish_module("acme/root/null", version, &[("app/main.tf", &root(text))]);
    };
    publish("1.0.0", "one");
    team.secret("registry", json!({"token": TOKEN, "ca.crt": registry.ca()})).await;
    let source = json!({"module": {"address": format!("{host}/acme/root/null//app"), "version": "~> 1.0"}});
    let credentials = json!({"credentials": [{"host": host, "secretRef": {"name": "registry"}}]});
    team.workspace(with(auto_from(source), credentials)).await;
    assert_eq!(team.until_said("one").await, "1.0.0");

    publish("1.1.0", "one");
    let before = kept(&team).await;
    assert_eq!(team.one_off("same", json!({}), Phase::NoChanges).await.revision.unwrap(), "1.0.0");
    assert_eq!((kept(&team).await, registry.count(".zip")), (before.clone(), 3));

    let upgrade = team.one_off("upgrade", json!({"upgrade": true}), Phase::AwaitingApproval).await;
    assert_eq!(upgrade.message().matches("moves from 1.0.0 to 1.1.0").count(), 3, "{}", upgrade.message());
    assert_eq!((upgrade.changes.len(), kept(&team).await), (0, before));
    assert!(team.saved("upgrade").await.files.keys().all(|name| !name.contains("terraform-provider")));
    team.approve("upgrade").await;
    team.phase("upgrade", Phase::Applied).await;
    assert_eq!(kept(&team).await.matches("1.1.0").count(), 3);
    team.one_off("newest", json!({"upgrade": true}), Phase::NoChanges).await;

    registry.publish_module("acme/root/null", "2.0.0", &[("app/main.tf", &root("two"))]);
    let version = |version| json!({"source": {"module": {"version": version}}});
    team.refuses(version("~> 3.0"), Failure::Error, &["~> 3.0", "2.0.0"]).await;
    team.edit(version("~> 2.0")).await;
    assert_eq!(team.until_said("two").await, "2.0.0");
    team.assert_shows_none_of(&controller, &[TOKEN]);
}

#[tokio::test]
async fn a_lock_file_holds_what_it_lists_and_each_namespace_downloads_for_itself() {
    let registry = Registry::start();
    for (provider, version) in [("null", "1.0.0"), ("null", "2.0.0"), ("local", "1.0.0")] {
        registry.publish_real_provider(&format!("hashicorp/{provider}"), version);
    }
    let (mirror, ca) = (registry.mirror_url(), registry.ca_file().display().to_string());
    let main = "resource \"null_resource\" \"a\" {}\ndata \"local_file\" \"a\" { filename = \"main.tf\" }";
    let locked = |hashes: &str| {
        let lock = format!("provider \"registry.opentofu.org/hashicorp/null\" {{\nversion = \"1.0.0\"\n{hashes}\n}}");
        json!({"source": {"files": {"main.tf": main, ".terraform.lock.hcl": lock}}})
    };
    let (first, second) = (team("mirror").await, team("mirror").await);
    let arguments = ["--provider-mirror", &mirror, "--ca-file", &ca];
    let _controllers = [&first, &second].map(|team| Controller::start_downloading(team, &arguments));

    first.workspace(with(auto(""), locked(""))).await;
    first.until("UpToDate").await;
    assert_has(&kept(&first).await, &["hashicorp/null\":\"1.0.0", "hashicorp/local\":\"1.0.0"]);
    first.one_off("upgrade", json!({"upgrade": true}), Phase::NoChanges).await;
    assert_eq!(registry.count(".zip"), 2);

    second.workspace(locked("")).await;
    second.review().await;
    assert_eq!(registry.count(".zip"), 4);
    let wrong = format!("hashes = [\"zh:{}\"]", "0".repeat(64));
    second.refuses(locked(&wrong), Failure::Error, &["hashicorp/null", ".terraform.lock.hcl"]).await;
}

#[tokio::test]
async fn a_workspace_configures_a_provider_and_its_secret_is_read_live() {
    let ((team, controller), service) = (operated("providers").await, Web::start());
    ["things", "things/1"].iter().for_each(|path| service.publish(path, r#"{"id":"1"}"#));
    let main = r#"resource "restapi_object" "a" {
          path = "/things"
          data = jsonencode({ id = "1" })
        }"#;
    team.secret("login", json!({"username": "deployer", "password": "before-rotation"})).await;
    let config = json!({"uri": service.http(""), "headers": {"X-Text": "${plain}"}});
    let settings = json!({"name": "restapi", "config": config, "configFrom": [{"secretRef": {"name": "login"}}]});
    team.workspace(with(module(main), json!({"providers": [settings]}))).await;
    let (plan, _) = team.review().await;
    let saved = rmp_serde::to_vec(&team.saved(&plan).await).unwrap();
    assert!(!String::from_utf8_lossy(&saved).contains("before-rotation"));

    service.require_login("deployer", "after-rotation");
    let rotated = json!({"stringData": {"password": "after-rotation"}}).to_string();
    succeeded(team.kubectl(&["patch", "secret", "login", "-p", &rotated]));
    team.approve(&plan).await;
    assert_eq!(team.phase(&plan, Phase::Applied).await.state.unwrap().resource_count, 1);
    let record = team.last_applied().await;
    assert!(record.contains("X-Text") && !record.contains("-rotation"));

    let misspelt = json!({"providers": [with(settings, json!({"config": {"url": "x"}}))]});
    team.refuses(misspelt, Failure::Invalid, &["url", "uri"]).await;
    team.assert_shows_none_of(&controller, &["before-rotation", "after-rotation"]);
}
