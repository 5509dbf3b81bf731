//! Sources and variables, what stays secret, and plans too large for one object.

use base64::Engine;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::Patch;
use loam::api::Phase;
use serde_json::{Value, json};

use super::operated;
use crate::team::{NAME, assert_has, auto, manifest, message, module, project, succeeded, with};

#[tokio::test]
async fn an_edit_of_a_referenced_object_supersedes_and_no_secret_shows() {
    let (team, controller) = operated("references").await;
    succeeded(team.kubectl(&["apply", "-f", &project("examples/inputs")]));
    let mut plan = team.until_of("service", "AwaitingApproval").await.current_plan.unwrap();
    for (kind, name, patch) in [
        ("configmap", "service-settings", r#"{"data": {"ports": "[8080]"}}"#),
        ("secret", "service", r#"{"stringData": {"token": "a-rotated-token"}}"#),
        ("configmap", "service-module", r##"{"data": {"more.tf": "# nothing"}}"##),
    ] {
        succeeded(team.kubectl(&["patch", kind, name, "--type=merge", "-p", patch]));
        team.phase(&plan, Phase::Superseded).await;
        plan = team.status_of("service", |now| now.current_plan.as_ref() != Some(&plan)).await.current_plan.unwrap();
        team.phase(&plan, Phase::AwaitingApproval).await;
    }
    succeeded(team.kubectl(&["label", "secret", "service", "changes=nothing"]));
    team.approve(&plan).await;
    assert_eq!(json!(team.until_of("service", "UpToDate").await.outputs), json!({"addresses": ["shop:8080"]}));

    let visible = succeeded(team.kubectl(&["get", "loam,events,configmaps,serviceaccounts,roles", "-o", "yaml"]));
    for secret in ["not-a-real-token", "a-rotated-token"] {
        assert!(!visible.contains(secret) && !controller.log().contains(secret), "{secret} shows");
    }
}

#[tokio::test]
async fn variables_win_in_order_under_a_path_with_modules() {
    let (team, _controller) = operated("variables").await;
    let names = ["a", "b", "c", "d", "e"];
    let declared: String = names.map(|name| format!("variable \"{name}\" {{}}\n")).concat();
    let set =
        |from: usize, text: &str| names[from..].iter().map(|name| format!("{name} = \"{text}\"\n")).collect::<String>();
    let root = r#"module "m" { source = "../../modules/m" }
        output "all" { value = [var.a, var.b, var.c, var.d, var.e, module.m.text, terraform.workspace] }"#;
    let files = json!({
        "envs/prod/main.tf": format!("\u{feff}{declared}{root}").replace('\n', "\r\n"),
        "envs/prod/terraform.tfvars": set(1, "auto"),
        "envs/common.tfvars": set(2, "file"),
        "modules/m/main.tf": r#"output "text" { value = file("${path.module}/text") }"#,
        "modules/m/text": "$${not a template}",
    });
    let spec = json!({
        "source": {"files": files, "path": "envs/prod/"},
        "terraformWorkspace": "live",
        "runner": {"env": names.map(|name| json!({"name": format!("TF_VAR_{name}"), "value": "env"}))},
        "varFiles": ["../common.tfvars"],
        "variablesFrom": [{"configMapRef": {"name": "settings"}}],
        "variables": [{"name": "e", "value": {"any": [1.5, true, "${json}"]}}],
    });
    team.workspace(with(auto(""), spec)).await;
    let waiting = team.until("InputMissing").await;
    assert!(waiting.holds("Stalled") && team.plans().await.is_empty());
    assert_has(message(&waiting), &["ConfigMap \"settings\"", "spec.variablesFrom"]);

    team.create::<ConfigMap>(json!({"metadata": {"name": "settings"}, "data": {"d": "map", "e": "map", "other": ""}}))
        .await;
    let expected = json!(["env", "auto", "file", "map", {"any": [1.5, true, "${json}"]}, "$${not a template}", "live"]);
    assert_eq!(team.until("UpToDate").await.outputs["all"], expected);
    assert!(team.secret_names().await.contains(&"tfstate-live-app".into()));
}

#[tokio::test]
async fn credentials_are_read_live_and_kept_out_of_errors() {
    let (team, controller) = operated("credentials").await;
    team.secret("cloud", json!({"KEY": "the-first-key"})).await;
    let main = r#"resource "terraform_data" "a" {
      provisioner "local-exec" { command = "echo saw $KEY, $${#KEY} long; false" }
    }"#;
    team.workspace(with(module(main), json!({"runner": {"envFrom": [{"secretRef": {"name": "cloud"}}]}}))).await;
    let (plan, _) = team.review().await;
    let rotation = Patch::Merge(json!({"stringData": {"KEY": "the-key-after-that"}}));
    team.api::<Secret>().patch("cloud", &Default::default(), &rotation).await.unwrap();
    team.approve(&plan).await;

    let failed = team.until("ApplyFailed").await;
    assert_eq!((failed.holds("Stalled"), failed.resource_count), (true, Some(1)));
    assert_has(&controller.log(), &["saw (sensitive value), 18 long"]);
    assert!(!format!("{failed:?}{}", controller.log()).contains("the-key-after-that"));
}

#[tokio::test]
async fn a_providers_copy_of_a_secret_stays_out_of_the_status_and_an_ephemeral_one_out_of_the_state() {
    let (team, controller) = operated("copies").await;
    let data = json!({"kept": "a-kept-secret", "brief": "a-brief-secret"});
    team.secret("values", data).await;
    let main = r#"variable "kept" {}
    variable "brief" { ephemeral = true }
    resource "terraform_data" "copy" {
      input = var.kept
      provisioner "local-exec" { command = "test $(printf ${var.brief} | wc -c) = 14" }
    }
    output "copy" { value = terraform_data.copy.output }
    output "plain" { value = "plain" }"#;
    team.workspace(with(auto(main), json!({"variablesFrom": [{"secretRef": {"name": "values"}}]}))).await;
    assert_eq!(json!(team.until("UpToDate").await.outputs), json!({"plain": "plain"}));
    assert!(!String::from_utf8(team.state().await.to_json()).unwrap().contains("a-brief-secret"));
    let record = team.last_applied().await;
    assert!(record.contains("a-kept-secret") && !record.contains("a-brief-secret"));

    // The old value is then only in the state, and its copy has no mark.
    let rotation = Patch::Merge(json!({"stringData": {"kept": "a-later-secret"}}));
    let applied = team.until("UpToDate").await.current_plan.unwrap();
    team.api::<Secret>().patch("values", &Default::default(), &rotation).await.unwrap();
    team.until_after(&applied, "UpToDate").await;
    let visible = succeeded(team.kubectl(&["get", "loam,events", "-o", "yaml"])) + &controller.log();
    assert!(["kept", "brief", "later"].iter().all(|it| !visible.contains(&format!("a-{it}-secret"))), "{visible}");
}

#[tokio::test]
async fn files_written_while_planning_reach_the_apply() {
    let (team, _controller) = operated("files").await;
    let main = r#"data "archive_file" "code" {
      type = "zip"
      source_file = "${path.module}/code.txt"
      output_path = "${path.module}/out/code.zip"
    }
    resource "terraform_data" "upload" {
      provisioner "local-exec" { command = "test -s ${data.archive_file.code.output_path}" }
    }"#;
    team.workspace(with(auto(""), json!({"source": {"files": {"main.tf": main, "code.txt": "hello"}}}))).await;
    assert_eq!(team.until("UpToDate").await.resource_count, Some(1));
}

#[tokio::test]
async fn a_large_plan_and_state_get_more_secrets_and_the_whole_diff_is_in_config_maps() {
    let (team, _controller) = operated("large").await;
    let noise =
        || base64::engine::general_purpose::STANDARD.encode((0..510_000).map(|_| rand::random()).collect::<Vec<u8>>());
    for name in ["a", "b"] {
        team.create::<ConfigMap>(json!({"metadata": {"name": name}, "data": {name: noise()}})).await;
    }
    let main = ["a", "b"].map(|name| {
        format!(
            "variable \"{name}\" {{}}\nresource \"terraform_data\" \"{name}\" {{ triggers_replace = var.{name} }}\n"
        )
    });
    let from = ["a", "b"].map(|name| json!({"configMapRef": {"name": name}}));
    team.workspace(with(module(&main.concat()), json!({"variablesFrom": from}))).await;
    let (name, plan) = team.review().await;
    assert!(plan.truncated && plan.diff.unwrap().len() < 200_000);
    let (mut diff, mut changes) = (String::new(), String::new());
    for name in &plan.config_maps {
        let data = team.api::<ConfigMap>().get(name).await.unwrap().data.unwrap();
        diff.extend(data.get("diff").cloned());
        changes.extend(data.get("changes").cloned());
    }
    assert!(diff.len() > 1_300_000 && diff.contains("Plan: 2 to add"));
    assert_eq!(serde_json::from_str::<Value>(&changes).unwrap(), json!(plan.changes));

    team.approve(&name).await;
    assert_eq!(team.until("UpToDate").await.resource_count, Some(2));
    assert!(team.secret_names().await.contains(&"loam-part-2-tfstate-default-app".into()));
    team.until_tidy().await;
}

#[tokio::test]
async fn secrets_in_the_environment_stay_out_of_diffs_and_outputs_and_settings_do_not() {
    let (team, controller) = operated("environment").await;
    let data = json!({
        "TF_VAR_word": "tiny", "TF_VAR_pin": "48151623", "CLOUD_TOKEN": "a-cloud-token\n", "CLOUD_REGION": "eu-central-1",
    });
    team.secret("cloud", data).await;
    let main = r#"variable "word" {}
    variable "pin" { type = number }
    variable "joined" {}
    data "local_file" "environment" { filename = "/proc/self/environ" }
    locals {
      token = regex("CLOUD_TOKEN=([a-z-]+)", data.local_file.environment.content)[0]
      region = regex("CLOUD_REGION=([a-z0-9-]+)", data.local_file.environment.content)[0]
    }
    resource "terraform_data" "pin" { input = var.pin }
    resource "terraform_data" "all" { input = [upper(var.word), "Bearer ${local.token}", local.region] }
    output "word" { value = upper(var.word) }
    output "joined" { value = var.joined }
    output "pin" { value = terraform_data.pin.output }
    output "token" { value = local.token }
    output "region" { value = local.region }"#;
    let env = json!([{"name": "TF_VAR_joined", "value": "$(TF_VAR_word)!"}]);
    team.workspace(with(auto(main), json!({"runner": {"env": env, "envFrom": [{"secretRef": {"name": "cloud"}}]}})))
        .await;
    let ready = team.until("UpToDate").await;
    assert_eq!(json!(ready.outputs), json!({"region": "eu-central-1"}));
    let plan = team.phase(&ready.current_plan.unwrap(), Phase::Applied).await;
    assert_has(&plan.diff.unwrap(), &["+ \"eu-central-1\","]);
    let visible = succeeded(team.kubectl(&["get", "loam,events", "-o", "yaml"])) + &controller.log();
    assert!(["TINY", "48151623", "a-cloud-token"].iter().all(|secret| !visible.contains(secret)), "{visible}");
}

#[tokio::test]
async fn a_null_survives_client_side_apply() {
    let (team, _controller) = operated("null").await;
    let main = "variable \"a\" { default = 1 }\noutput \"unset\" { value = var.a == null }";
    let spec = with(auto(main), json!({"variables": [{"name": "a", "value": null}]}));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, manifest("Workspace", NAME, spec).to_string()).unwrap();
    succeeded(team.kubectl(&["apply", "-f", file.path().to_str().unwrap()]));
    assert_eq!(team.until("UpToDate").await.outputs["unset"], true);
}

#[tokio::test]
async fn a_secret_of_the_wrong_type_is_not_quoted() {
    let (team, controller) = operated("mistyped").await;
    let data = json!({"port": "canary-in-a-number", "zones": "[\"canary-in-a-list\"", "token": "canary-beside-them"});
    team.secret("all", data).await;
    for (name, ty) in [("port", "number"), ("zones", "list(string)")] {
        let main_tf = format!("variable \"token\" {{}}\nvariable {name:?} {{ type = {ty} }}");
        team.named(name, with(module(&main_tf), json!({"variablesFrom": [{"secretRef": {"name": "all"}}]}))).await;
        assert_has(&team.until_of(name, "PlanFailed").await.ready().unwrap().message, &[name]);
    }
    assert!(!(team.visible() + &controller.log()).contains("canary"));
}
