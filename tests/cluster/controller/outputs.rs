//! Outputs that go to other Workspaces, and to a Secret.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use loam::api::Workspace;
use serde_json::{Value, json};

use super::{Controller, operated, team};
use crate::team::{NAME, Team, assert_has, auto, message, module, project, succeeded, with};

const CANARY: &str = "canary-7d41c0e5b2";

/// `copied` holds the password with no mark, as a provider's copy does.
fn producer(zone: &str) -> String {
    format!(
        r#"variable "password" {{}}
        resource "terraform_data" "db" {{ input = var.password }}
        output "zones" {{ value = toset(["b", "{zone}"]) }}
        output "big" {{ value = 123456789012345678901234567890 }}
        output "login" {{ value = {{ user = "admin", password = var.password }} }}
        output "copied" {{ value = nonsensitive(sensitive(terraform_data.db.output)) }}"#
    )
}

async fn produce(team: &Team, more: Value) {
    team.secret("db", json!({"password": CANARY})).await;
    let spec = with(auto(&producer("a")), json!({"variablesFrom": [{"secretRef": {"name": "db"}}]}));
    team.named("base", with(spec, more)).await;
}

fn taking(keys: &[&str], namespace: Option<&str>) -> Value {
    let from = |key| json!({"outputRef": {"name": "base", "key": key, "namespace": namespace}});
    json!({"variables": keys.iter().map(|key| json!({"name": key, "valueFrom": from(key)})).collect::<Value>()})
}

async fn secret(team: &Team, name: &str) -> Option<BTreeMap<String, String>> {
    let data = team.api::<Secret>().get_opt(name).await.unwrap()?.data?;
    Some(data.into_iter().map(|(key, value)| (key, String::from_utf8(value.0).unwrap())).collect())
}

#[tokio::test]
async fn outputs_keep_their_type_and_their_secrecy_and_a_new_one_is_planned_at_once() {
    let (team, controller) = operated("passing").await;
    let consumer = r#"variable "zones" {}
        variable "big" {}
        variable "login" {}
        variable "copied" {}
        resource "terraform_data" "zone" { for_each = var.zones }
        resource "terraform_data" "app" { input = [var.login.password, var.copied] }
        output "next" { value = tostring(var.big + 1) }
        output "url" { value = "db://${var.login.user}" }
        output "short" { value = substr(var.copied, 0, 9) }"#;
    team.workspace(with(module(consumer), taking(&["zones", "big", "login", "copied"], None))).await;
    assert_has(message(&team.until("DependencyNotReady").await), &["base, which does not exist"]);
    produce(&team, json!({})).await;
    let (first, _) = team.review().await;
    team.approve(&first).await;
    assert_eq!(json!(team.until("UpToDate").await.outputs), json!({"next": "123456789012345678901234567891"}));
    assert_eq!(team.state().await.outputs["short"].value.as_str(), Some(&CANARY[..9]));

    team.edit_of("base", module(&producer("c"))).await;
    let plan = team.until_after(&first, "AwaitingApproval").await;
    assert_has(message(&plan), &["1 to add, 0 to change, 1 to destroy"]);
    assert!(!(team.visible() + &controller.log()).contains(&CANARY[..9]));

    team.edit(taking(&["zone"], None)).await;
    assert_has(message(&team.until("InputMissing").await), &[r#"no output "zone""#, r#""zones""#]);
    let back = json!([{"name": "x", "valueFrom": {"outputRef": {"name": NAME, "key": "absent"}}}]);
    team.edit_of("base", json!({"variables": back})).await;
    assert_has(message(&team.until("DependencyCycle").await), &["app -> base -> app"]);
}

#[tokio::test]
async fn another_namespace_reads_only_what_its_producer_allows_and_is_destroyed_first() {
    let (ours, theirs) = (team("producer").await, team("consumer").await);
    let _controller = Controller::start_everywhere(&ours);
    let create = async |team: &Team, name: &str, spec: Value| {
        team.in_shard(&ours.name, name, with(spec, json!({"deletionPolicy": "Destroy"}))).await;
    };
    let passes_on = auto("variable \"id\" {}\noutput \"id\" { value = var.id }");
    create(&theirs, NAME, with(passes_on, taking(&["id"], Some(&ours.name)))).await;
    let before = theirs.until("DependencyNotReady").await;
    create(&ours, "base", auto("resource \"terraform_data\" \"a\" {}\noutput \"id\" { value = terraform_data.a.id }"))
        .await;
    let made = ours.until_of("base", "UpToDate").await;
    theirs.edit(json!({"interval": "2h"})).await;
    assert_eq!(message(&theirs.until("DependencyNotReady").await), message(&before));
    assert_has(message(&before), &["allowedNamespaces"]);

    ours.edit_of("base", json!({"outputs": {"allowedNamespaces": [theirs.name]}})).await;
    assert_eq!(theirs.until("UpToDate").await.outputs, made.outputs);
    ours.delete("base").await;
    assert_has(message(&ours.until_of("base", "DependentsRemain").await), &[&format!("{}/app", theirs.name)]);
    theirs.delete(NAME).await;
    ours.until_gone("base").await;
}

#[tokio::test]
async fn the_secret_follows_the_outputs_and_replaces_nobodys() {
    let (team, _controller) = operated("published").await;
    team.secret("taken", json!({"mine": "yes"})).await;
    produce(&team, json!({"outputs": {"secretName": "taken"}})).await;
    let refused = team.until_of("base", "OutputsFailed").await;
    assert!(refused.holds("Stalled") && refused.resource_count == Some(1));
    assert_eq!(json!(secret(&team, "taken").await), json!({"mine": "yes"}));

    team.edit_of("base", json!({"outputs": {"secretName": "first"}})).await;
    team.until_of("base", "UpToDate").await;
    let login = json!({"password": CANARY, "user": "admin"}).to_string();
    let expected =
        json!({"zones": r#"["a","b"]"#, "big": "123456789012345678901234567890", "login": login, "copied": CANARY});
    assert_eq!(json!(secret(&team, "first").await), expected);

    team.edit_of("base", with(module(&producer("c")), json!({"outputs": {"secretName": "second"}}))).await;
    team.until_of("base", "UpToDate").await;
    assert_eq!(secret(&team, "second").await.unwrap()["zones"], r#"["b","c"]"#);
    assert!(secret(&team, "first").await.is_none() && secret(&team, "taken").await.is_some());
    assert!(!team.visible().contains(CANARY));
}

#[tokio::test]
async fn outputs_are_read_from_the_front_of_a_state_in_parts() {
    let (team, _controller) = operated("front").await;
    let bulk = r#"resource "random_bytes" "bulk" { length = 1500000 }
        output "id" { value = "found" }"#;
    team.workspace(with(auto(bulk), json!({"outputs": {"secretName": "out"}}))).await;
    team.until("UpToDate").await;
    assert!(team.secret_names().await.contains(&"loam-part-3-tfstate-default-app".into()));
    assert_eq!(secret(&team, "out").await.unwrap()["id"], "found");
}

#[tokio::test]
async fn the_example_stack_comes_up_and_goes_down_in_order() {
    let ((team, _controller), example) = (operated("stack").await, project("examples/stack"));
    let approve = async |name| team.approve(&team.until_of(name, "AwaitingApproval").await.current_plan.unwrap()).await;
    succeeded(team.kubectl(&["apply", "-f", &example]));
    approve("network").await;
    assert!(team.until_of("service", "UpToDate").await.outputs.is_empty());
    assert_has(
        &secret(&team, "service-env").await.unwrap()["DATABASE_URL"],
        &["postgres://admin:", ".db.example.com,"],
    );

    succeeded(team.kubectl(&["delete", "-f", &example, "--wait=false"]));
    approve("database").await;
    approve("network").await;
    team.until_gone("network").await;
    assert!(team.api::<Workspace>().list(&Default::default()).await.unwrap().items.is_empty());
}
