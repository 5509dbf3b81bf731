//! No secret reaches anything that a Plan publishes, by whichever way it came into the module.

use std::io::Read;

use base64::Engine;
use k8s_openapi::api::core::v1::ConfigMap;
use loam::api::Workspace;
use loam::api::review::{GRAPH, PLAN_JSON, part};
use serde_json::{Value, json};

use super::plugin;
use crate::controller::operated;
use crate::team::{NAME, Team, auto, module, succeeded, with};

const FROM_SECRET: &str = "canarytoken";

/// Each secret has `canary` in it.
const MAIN: &str = r#"
variable "token" {}
variable "public" {}
variable "size" {}
variable "declared" {
  sensitive = true
  default   = "canary-default"
}
variable "from_file" {}
variable "for_a_provider" { default = "canary-unmarked-default" }

provider "tls" {
  proxy {
    url      = "http://127.0.0.1:1"
    username = var.for_a_provider
    password = "canary-provider-${var.from_file}"
  }
}
resource "tls_cert_request" "unused" {
  count           = 0
  private_key_pem = "canary-no-instance"
}
resource "terraform_data" "source" { input = "canary-by-its-output" }
output "password" {
  sensitive = true
  value     = terraform_data.source.input
}
module "child" {
  source   = "./child"
  password = "canary-argument"
}
data "local_sensitive_file" "read" { filename = "secret.txt" }

resource "terraform_data" "marked" {
  input            = { a = var.token, b = var.declared, c = sensitive("canary-constant"), size = var.size }
  triggers_replace = sensitive({ "canary-key" = "canary-${var.public}", "canary-unknown" = terraform_data.plain.id })
}
resource "terraform_data" "copies" {
  for_each = toset([nonsensitive(var.token)])
  input = {
    inside = "https://user:${each.key}@host"
    keyed  = { (each.key) = 1 }
    coded  = "Basic ${base64encode(each.key)}"
    listed = toset([each.key, "other"])
    number = nonsensitive(tonumber(var.size))
    read   = nonsensitive(data.local_sensitive_file.read.content)
  }
  provisioner "local-exec" { command = sensitive("true canary-command") }
  lifecycle {
    precondition {
      condition     = each.key != ""
      error_message = "Empty."
    }
  }
}
resource "terraform_data" "keys" { input = sensitive({ "canary-copied-key" = true }) }
resource "terraform_data" "plain" { input = var.public }
output "secret" {
  sensitive = true
  value     = { "canary-output-key" = "canary-output" }
}
output "copy" { value = nonsensitive(var.token) }
output "inside" { value = "https://user:${terraform_data.source.output}@host" }
output "keyed" { value = { (nonsensitive(var.token)) = 1 } }
output "coded" { value = base64encode(nonsensitive(var.token)) }
output "plain" { value = var.public }
"#;

const CHILD: &str = r#"
variable "password" { sensitive = true }
resource "terraform_data" "inner" { input = var.password }
"#;

/// The Plans, the Workspace's status, and every part of every ConfigMap.
async fn assert_nothing_leaks(team: &Team) {
    let mut all = json!(team.plans().await).to_string();
    all += &json!(team.api::<Workspace>().get(NAME).await.unwrap().status).to_string();
    for map in team.api::<ConfigMap>().list(&Default::default()).await.unwrap() {
        all += &json!(map.data).to_string();
        for zipped in map.binary_data.iter().flat_map(|data| data.values()) {
            flate2::read::GzDecoder::new(&zipped.0[..]).read_to_string(&mut all).unwrap();
        }
    }
    assert!(all.contains("resource_changes"));
    let coded = base64::engine::general_purpose::STANDARD_NO_PAD.encode(FROM_SECRET);
    for secret in ["canary", "987654321", &coded] {
        let around =
            all.find(secret).map(|at| &all[all.floor_char_boundary(at.saturating_sub(300))..at + secret.len()]);
        assert_eq!(around, None);
    }
}

fn json_plan(team: &Team) -> Value {
    serde_json::from_str(&succeeded(plugin(team, "admin", &["diff", NAME, "-o", "json"]))).unwrap()
}

fn change<'a>(plan: &'a Value, name: &str) -> &'a Value {
    &plan["resource_changes"].as_array().unwrap().iter().find(|change| change["name"] == name).unwrap()["change"]
}

#[tokio::test]
async fn no_canary_is_published_before_or_after_an_apply() {
    let (team, controller) = operated("hidden").await;
    let data = json!({"token": FROM_SECRET, "size": "987654321"});
    team.secret("s", data).await;
    let files = json!({"main.tf": MAIN, "child/main.tf": CHILD, "secret.txt": "canary-data-source",
        "terraform.tfvars": "from_file = \"canary-file\""});
    let public = |value: &str| json!([{"name": "public", "value": value}]);
    let from = json!([{"secretRef": {"name": "s"}}]);
    team.workspace(json!({"source": {"files": files}, "variablesFrom": from, "variables": public("one")})).await;
    let (first, status) = team.review().await;
    assert_nothing_leaks(&team).await;
    let plan = json_plan(&team);
    assert_eq!(plan["variables"]["public"]["value"], "one");
    assert_eq!(plan["output_changes"]["plain"]["after"], "one");
    assert_eq!(change(&plan, "plain")["after"]["input"], "one");
    assert_eq!(change(&plan, "copies")["after_sensitive"]["input"]["inside"], true);

    // A small Plan costs one write.
    let map = team.api::<ConfigMap>().get(&status.documents[GRAPH].config_maps[0]).await.unwrap();
    assert!(part(&map, PLAN_JSON).is_some() && status.config_maps.is_empty());
    let graph: Value = serde_json::from_reader(flate2::read::GzDecoder::new(part(&map, GRAPH).unwrap())).unwrap();
    let block = |end: usize| &graph["blocks"][graph["edges"][0][end].as_u64().unwrap() as usize];
    assert_eq!((block(0), block(1)), (&json!("terraform_data.marked"), &json!("terraform_data.plain")));

    // The provider has now copied each input to `output`, with no mark.
    team.approve(&first).await;
    assert_eq!(json!(team.until("UpToDate").await.outputs), json!({"plain": "one"}));
    team.edit(json!({"variables": public("two")})).await;
    team.until_after(&first, "AwaitingApproval").await;
    assert_nothing_leaks(&team).await;
    let plan = json_plan(&team);
    assert_eq!(change(&plan, "marked")["replace_paths"], json!([["triggers_replace"]]));
    assert_eq!(change(&plan, "inner")["before_sensitive"]["output"], true);

    succeeded(plugin(&team, "admin", &["replan", NAME, "--destroy", "--wait"]));
    assert_nothing_leaks(&team).await;
    let log = controller.log();
    assert!(log.contains("terraform_data.copies[") && !log.contains("canary"), "{log}");
}

#[tokio::test]
async fn what_a_secret_replaces_is_hidden_and_what_is_held_back_is_listed_without_secrets() {
    let (team, _controller) = operated("rotated").await;
    let main = r#"
    variable "long" {}
    variable "short" {}
    resource "terraform_data" "a" {
      input            = var.long
      triggers_replace = var.short
    }"#;
    let open = json!([{"name": "long", "value": "canary-old"}, {"name": "short", "value": "canary"}]);
    team.workspace(with(auto(main), json!({"variables": open}))).await;
    let first = team.until("UpToDate").await.current_plan.unwrap();
    team.secret("s", json!({"long": FROM_SECRET, "short": "4711"})).await;
    let later = r#"
    resource "terraform_data" "keys" { for_each = toset([terraform_data.a.id]) }
    resource "terraform_data" "later" {
      for_each = toset([nonsensitive(var.long)])
      input    = terraform_data.keys
    }"#;
    let secret = json!({"variables": [], "variablesFrom": [{"secretRef": {"name": "s"}}], "approval": null});
    team.edit(with(module(&format!("{main}{later}")), secret)).await;
    team.until_after(&first, "AwaitingApproval").await;

    let plan = json_plan(&team);
    let both = format!("{plan}{}", succeeded(plugin(&team, "admin", &["diff", NAME])));
    assert!(!both.contains("canary"), "{both}");
    assert_eq!(change(&plan, "a")["before_sensitive"]["triggers_replace"], true);
    assert_eq!(plan["deferred"][0]["address"], "terraform_data.keys");
}
