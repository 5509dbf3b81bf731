//! Rounds, protection that outlives its block, and modules that take their provider block with them.

use k8s_openapi::api::core::v1::ConfigMap;
use loam::api::{Phase, names};
use serde_json::{Value, json};

use super::operated;
use crate::support::kubeconfig;
use crate::team::{NAME, assert_has, auto, message, module, project, succeeded, with};

const UNKNOWN_KEYS: &str = r#"
resource "terraform_data" "seed" { input = ["x", "y"] }
resource "terraform_data" "each" { for_each = toset(terraform_data.seed.output) }"#;

fn example(path: &str) -> String {
    std::fs::read_to_string(project(&format!("examples/{path}"))).unwrap()
}

fn on_this_cluster(name: &str, value: &str) -> Value {
    json!({"variables": [{"name": "kubeconfig", "value": kubeconfig()}, {"name": name, "value": value}]})
}

#[tokio::test]
async fn each_round_is_approved_and_a_dependent_waits_for_the_last() {
    let (team, _controller) = operated("rounds").await;
    team.workspace(module(UNKNOWN_KEYS)).await;
    let dependent = with(auto("output \"a\" { value = 1 }"), json!({"dependsOn": [{"name": NAME}]}));
    team.named("second", dependent).await;
    let (first, status) = team.review().await;
    assert_has(status.message(), &["1 to add", "1 held back", "next Plan"]);
    assert_eq!(
        json!(status.deferred),
        json!([{"address": "terraform_data.each", "reason": "its for_each is not known yet"}])
    );
    team.approve(&first).await;
    let between = team.until_after(&first, "AwaitingApproval").await;
    assert_eq!((between.resource_count, between.deferred), (Some(1), Some(1)));

    team.edit(json!({"suspend": true})).await;
    team.status_of("second", |status| message(status).contains("not ready (Suspended)")).await;
    assert_eq!(team.plans().await.len(), 2);
    team.edit(json!({"suspend": false})).await;
    let (last, status) = team.review().await;
    assert_eq!((status.summary.unwrap().add, status.round.unwrap().number), (2, 2));
    team.approve(&last).await;
    assert_eq!(team.until("UpToDate").await.deferred, None);
    team.until_of("second", "UpToDate").await;
}

#[tokio::test]
async fn the_workspace_takes_up_what_a_one_off_holds_back() {
    let (team, _controller) = operated("rest").await;
    team.workspace(with(auto(UNKNOWN_KEYS), json!({"suspend": true}))).await;
    team.ask("mine", json!({"replace": ["terraform_data.each[\"x\"]"]})).await;
    let status = team.phase("mine", Phase::AwaitingApproval).await;
    assert_has(status.message(), &["1 held back", "Neither Plan replaces terraform_data.each"]);
    team.approve("mine").await;
    team.phase("mine", Phase::Applied).await;
    team.edit(json!({"suspend": false})).await;
    assert_eq!(team.until("UpToDate").await.resource_count, Some(3));
}

#[tokio::test]
async fn rounds_that_go_in_a_circle_stop_under_auto() {
    let (team, _controller) = operated("circle").await;
    let restless = UNKNOWN_KEYS.replace(r#"["x", "y"]"#, "[uuid()]");
    team.workspace(auto(&restless)).await;
    let stuck = team.until("NoProgress").await;
    assert!(stuck.holds("Stalled"));
    assert_has(message(&stuck), &["the same things still wait", "terraform_data.each"]);
    team.until_tidy().await;
    assert_eq!((team.plans().await.len(), stuck.apply_attempts), (2, Some(1)));

    team.edit(auto(UNKNOWN_KEYS)).await;
    assert_eq!(team.until("UpToDate").await.resource_count, Some(3));
}

#[tokio::test]
async fn rounds_stop_at_their_limit_even_while_each_makes_progress() {
    let (team, _controller) = operated("endless").await;
    let third = r#"resource "terraform_data" "third" { for_each = toset(values(terraform_data.each)[*].id) }"#;
    team.workspace(module(&format!("{UNKNOWN_KEYS}\n{third}"))).await;
    let (first, status) = team.review().await;
    // The first round stands for the 32nd.
    let key = status.round.unwrap().key.unwrap();
    let earlier: Vec<String> = (1..32).map(|number| format!("{key}-{number}")).collect();
    succeeded(team.kubectl(&["annotate", "lplan", &first, &format!("{}={}", names::ROUNDS, earlier.join(" "))]));
    team.approve(&first).await;
    let stuck = team.until("NoProgress").await;
    assert_has(message(&stuck), &["after 32 rounds"]);
    assert_eq!(stuck.resource_count, Some(1));
}

#[tokio::test]
async fn the_example_makes_a_definition_and_its_objects_in_three_rounds() {
    let (team, _controller) = operated("kinds").await;
    let group = format!("{}.test", team.name);
    team.workspace(with(auto(&example("rounds/main.tf")), on_this_cluster("group", &group))).await;
    let done = team.until("UpToDate").await;
    assert_eq!((&done.outputs["depths"], done.apply_attempts), (&json!({"bean": 5, "pea": 3}), Some(3)));
    succeeded(team.kubectl(&["delete", "crd", &format!("seeds.{group}"), "--wait=false"]));
}

#[tokio::test]
async fn a_protected_object_is_destroyed_only_by_a_plan_that_names_it() {
    let (team, _controller) = operated("protected").await;
    let protected = example("protection/main.tf");
    team.workspace(auto(&protected)).await;
    team.until("UpToDate").await;

    for (main_tf, advice, reason) in [
        (protected.replace("= 8", "= 9"), "spec.excludes", "A change to byte_length"),
        ("output \"a\" { value = 1 }".into(), "spec.unprotect", "it was last applied with"),
    ] {
        team.edit(auto(&main_tf)).await;
        let stopped = team.until("PlanFailed").await;
        assert!(stopped.holds("Stalled") && !message(&stopped).contains(" -"), "{stopped:#?}");
        assert_has(message(&stopped), &["random_id.database", advice]);
        let plan = stopped.current_plan.unwrap();
        let status = team.phase(&plan, Phase::Failed).await;
        assert_has(&status.blocked[0].reason, &[reason]);
        assert_has(&status.diff.unwrap(), &["random_id.database", "This plan cannot be applied"]);
        assert_eq!((status.digest, status.summary.unwrap().destroy), (None, 1));
        assert_has(&team.answer(&plan, json!({"approved": true})).await.unwrap_err().to_string(), &["only while"]);
    }
    team.ask("teardown", json!({"mode": "Destroy"})).await;
    assert_eq!(team.phase("teardown", Phase::Failed).await.blocked.len(), 1);
    assert_eq!((team.addresses().await, team.plans().await.len()), (vec!["random_id.database".to_owned()], 4));

    team.one_off("lift", json!({"unprotect": ["random_id.database"]}), Phase::AwaitingApproval).await;
    team.approve("lift").await;
    assert_eq!(team.until("UpToDate").await.resource_count, Some(0));
}

#[tokio::test]
async fn a_module_with_its_own_provider_block_is_removed() {
    let (team, _controller) = operated("recall").await;
    let root = example("removable-module/main.tf");
    let child = example("removable-module/greeting/main.tf")
        .replace("name = var.name", &format!("name = var.name\nnamespace = {:?}", team.name));
    let source = json!({"source": {"files": {"main.tf": root, "greeting/main.tf": child}}});
    team.workspace(with(with(auto(""), source), on_this_cluster("name", "hello"))).await;
    team.until("UpToDate").await;
    team.api::<ConfigMap>().get("hello").await.unwrap();

    let without = root.split_once("module \"greeting\"").unwrap().0;
    team.edit(json!({"source": {"files": {"main.tf": without, "greeting/main.tf": null}}})).await;
    assert_eq!(team.until("UpToDate").await.resource_count, Some(0));
    assert!(team.api::<ConfigMap>().get_opt("hello").await.unwrap().is_none());
}
