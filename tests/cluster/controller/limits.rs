//! The operator's limits on providers and provisioners.

use std::process::Command;

use loam::api::Phase;
use serde_json::json;

use super::{Controller, chart, operated, team};
use crate::team::{assert_has, auto, message, module, project};

const PROVISIONS: &str = r#"resource "terraform_data" "a" {
  provisioner "local-exec" { command = "true" }
}"#;

#[tokio::test]
async fn a_module_runs_only_the_providers_that_are_allowed_and_no_provisioner() {
    let (team, ran) = (team("allowed").await, tempfile::tempdir().unwrap());
    let _controller = Controller::start(&team, &["--allow-provider=hashicorp/random", "--forbid-provisioners"]);
    let program = format!(r#"data "external" "a" {{ program = ["mkdir", "{}/ran"] }}"#, ran.path().display());
    let nested = |text: &str| json!({"main.tf": "module \"a\" { source = \"./a\" }", "a/main.tf": text});
    let bundled =
        json!({"main.tf": "", "terraform.d/plugins/example.com/a/b/1.0.0/linux_amd64/terraform-provider-b": ""});
    for (name, files, why) in [
        ("provider", nested(&program), ["hashicorp/external is not allowed", "It allows hashicorp/random"]),
        ("provisioner", nested(PROVISIONS), ["Provisioners are not allowed", "a/main.tf"]),
        ("bundled", bundled, ["may not bring providers", "--allow-provider"]),
    ] {
        team.named(name, json!({"source": {"files": files}})).await;
        assert_has(message(&team.until_of(name, "PlanFailed").await), &why);
    }
    assert!(!ran.path().join("ran").exists());
    team.workspace(auto("resource \"random_pet\" \"a\" {}\nresource \"terraform_data\" \"b\" {}")).await;
    team.until("UpToDate").await;
}

#[tokio::test]
async fn a_limit_also_holds_for_a_plan_that_was_made_before_it() {
    let (team, mut lenient) = operated("tightened").await;
    team.workspace(module(PROVISIONS)).await;
    let (plan, _) = team.review().await;
    lenient.signal(rustix::process::Signal::TERM);
    lenient.process.wait().unwrap();
    let _strict = Controller::start(&team, &["--forbid-provisioners"]);
    team.approve(&plan).await;
    assert_has(team.phase(&plan, Phase::Failed).await.message(), &["Provisioners are not allowed"]);
    assert!(team.addresses().await.is_empty());
}

#[tokio::test]
async fn the_chart_passes_its_values_on_and_refuses_wrong_ones() {
    let team = team("values").await;
    let runner = json!({"allowedProviders": ["hashicorp/*"], "forbidProvisioners": true});
    let values =
        format!("--set-json={}", json!({"runner": runner, "controller": {"otlpEndpoint": "http://otel:4318"}}));
    assert_has(
        &chart(&team, &[&values, "-s", "templates/deployment.yaml"]),
        &[
            "--allow-provider=hashicorp/*",
            "--forbid-provisioners",
            "--log-format=json",
            "--runner-env=OTEL_EXPORTER_OTLP_ENDPOINT=http://otel:4318",
            r#"{name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://otel:4318"}"#,
        ],
    );
    for (wrong, named) in [("runner.allowedProviders={aws}", "allowedProviders"), ("runner.maxruns=1", "maxruns")] {
        let output = Command::new("helm").args(["template", &project("charts/loam"), "--set", wrong]).output().unwrap();
        assert!(!output.status.success());
        assert_has(&String::from_utf8_lossy(&output.stderr), &[named]);
    }
}
