//! `kubectl loam ui`, in a browser and as other sites and users meet it.

use std::io::{Read, Write};
use std::net::TcpStream;

use loam::api::{Phase, Plan};
use serde_json::{Value, json};

use super::browser::{Browser, Server};
use super::{command, grant_roles, hostile_status, plugin, refused, stage};
use crate::controller::{Gate, operated, team};
use crate::team::{NAME, Team, assert_has, auto, module, succeeded, with};

const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";
const ESCAPE: &str = "\u{e00c}";

const SERVICE: &str = r#"
variable "stage" {}
resource "random_pet" "cluster" { prefix = var.stage }
resource "random_password" "database" { length = 24 }
resource "terraform_data" "settings" {
  input = { cluster = random_pet.cluster.id, password = random_password.database.result, replicas = 3 }
}
"#;

fn service(stage: &str, more: &str) -> Value {
    with(module(&format!("{SERVICE}{more}")), json!({"variables": [{"name": "stage", "value": stage}]}))
}

/// The server, and its address without the scheme.
fn serve(team: &Team, user: &str, name: &[&str]) -> (Server, String) {
    Server::start(command(team, user, &["ui", "--no-browser"]).args(name), "http://")
}

#[tokio::test]
async fn a_plan_is_opened_read_approved_and_applied() {
    let ((team, _controller), gate) = (operated("page").await, Gate::new());
    grant_roles(&team).await;
    team.workspace(service("staging", r#"resource "terraform_data" "legacy" { input = random_pet.cluster.id }"#)).await;
    team.named("broken", module("resource {")).await;
    team.named("network", auto(r#"output "id" { value = 1 }"#)).await;
    let (first, _) = team.review().await;
    team.approve(&first).await;
    team.until("UpToDate").await;
    let (_server, address) = serve(&team, "alice", &[]);
    let browser = Browser::open(&format!("http://{address}")).await;
    browser.until("#others", "app").await;

    let gated = gate.module().replace("\"first\" {}", "\"first\" { input = terraform_data.settings.id }");
    team.edit(with(service("production", &gated), json!({"dependsOn": [{"name": "network"}]}))).await;
    browser.until("#urgent .row:first-child", "AwaitingApproval").await;
    browser.until("#urgent .row:last-child", "PlanFailed").await;
    assert_eq!(browser.texts("#graph .label").await, ["app", "network"]);
    assert_eq!(browser.evaluate("document.querySelectorAll('#graph .edge').length").await, 1);
    browser.screenshot("fleet").await;
    browser.press(&format!("j{ENTER}")).await;
    browser.until("#phase", "AwaitingApproval").await;
    browser.screenshot("plan").await;
    let listed = browser.texts("summary").await;
    assert_has(&listed[0], &["destroy", "terraform_data.legacy", "is not in configuration"]);
    assert_has(&listed[1], &["replace", "random_pet.cluster", "forced by prefix", "prefix ← a new value of var.stage"]);
    browser.until("details pre", "\"staging\" -> \"production\"").await;
    assert_eq!((listed.len(), browser.texts(".node").await.len()), (6, 6));

    browser.click(".node[href='#random_pet.cluster']").await;
    assert_eq!(browser.texts("summary code").await, ["random_pet.cluster"]);
    browser.click("#block").await;
    browser.click("[data-only=create]").await;
    assert_eq!(browser.texts("summary").await.len(), 3);
    browser.press(&format!("/third{ESCAPE}e")).await;
    assert_eq!(browser.texts("details[open] code").await, ["terraform_data.third"]);
    browser.client.refresh().await.unwrap();
    let background = async || browser.evaluate("getComputedStyle(document.documentElement).backgroundColor").await;
    let light = background().await;
    browser.press("t").await;
    assert_ne!(background().await, light);

    browser.press("a").await;
    browser.until("#confirm-approve", "2 to destroy").await;
    browser.screenshot("approve").await;
    browser.press(&format!("{TAB}{ENTER}")).await;
    browser.until("#progress li", "terraform_data.secondcreating").await;
    browser.screenshot("progress").await;
    gate.open();
    browser.until("#phase", "Applied").await;
    browser.until("#progress", "7 of 7").await;
    assert_has(&browser.texts("#history").await[0], &[&first, "Applied · alice"]);
    assert!(browser.texts("#approve").await.is_empty());
    assert_eq!(team.addresses().await.len(), 6);
    browser.click("#head nav a:last-child").await;
    browser.until("h1", "UpToDate").await;
    browser.screenshot("workspace").await;
}

#[tokio::test]
async fn the_page_shows_text_follows_planning_and_answers_only_as_rbac_allows() {
    let team = team("markup").await;
    grant_roles(&team).await;
    stage(&team, "p", json!({"phase": "Planning"})).await;
    let (server, address) = serve(&team, "bob", &["p"]);
    let browser = Browser::open(&format!("http://{address}")).await;
    browser.until("#phase", "Planning").await;
    let planned = kube::api::Patch::Merge(json!({"status": hostile_status()}));
    team.api::<Plan>().patch_status("p", &Default::default(), &planned).await.unwrap();
    browser.until("summary", "\\u202e<img src=x onerror=alert(1)>").await;
    assert_eq!(browser.evaluate("document.querySelectorAll('main img').length").await, 0);
    browser.press(&format!("a{TAB}{ENTER}")).await;
    browser.until(".refusal", "You may not patch plans").await;
    drop(server);
    browser.until("#offline", "Not connected").await;

    let (_server, address) = serve(&team, "alice", &["p"]);
    browser.client.goto(&format!("http://{address}")).await.unwrap();
    browser.click("#reject").await;
    browser.click("[data-answer=reject]").await;
    browser.until(".facts", "Rejected by alice").await;
    assert_eq!(team.plans().await[0].spec.approved, Some(false));
}

#[tokio::test]
async fn a_blocked_plan_is_only_read_until_its_protection_is_lifted() {
    let (team, _controller) = operated("blocked").await;
    team.workspace(auto("resource \"terraform_data\" \"kept\" {\n lifecycle { prevent_destroy = true }\n}")).await;
    team.until("UpToDate").await;
    let later = r#"resource "terraform_data" "a" {}
        resource "terraform_data" "later" { for_each = toset([terraform_data.a.id]) }"#;
    team.edit(module(later)).await;
    team.until("PlanFailed").await;
    let admin = |arguments: &[&str]| plugin(&team, "admin", arguments);
    let replanned = admin(&["replan", NAME, "--wait"]);
    assert_has(&String::from_utf8_lossy(&replanned.stdout), &["terraform_data.kept will be destroyed"]);
    refused(replanned, &["ended as Failed"]);
    let blocked = team.until("PlanFailed").await.current_plan.unwrap();
    refused(admin(&["approve", &blocked, "--yes"]), &["does not await approval", "prevent_destroy"]);

    let (_server, address) = serve(&team, "admin", &[&blocked]);
    let browser = Browser::open(&format!("http://{address}")).await;
    browser.until("#changes > :first-child", "This plan cannot be applied").await;
    browser.screenshot("blocked").await;
    assert_has(&browser.texts("summary").await[0], &["destroy", "terraform_data.kept"]);
    assert!(browser.texts("#approve").await.is_empty());

    let diff = succeeded(admin(&["replan", NAME, "--unprotect", "terraform_data.kept", "--wait"]));
    assert_has(&diff, &["(unprotect terraform_data.kept, round 1): AwaitingApproval"]);
    browser.click("#successor").await;
    browser.until(".facts", "unprotect terraform_data.kept").await;
    browser.until("#changes > :first-child", "terraform_data.later: its for_each is not known yet").await;
    browser.screenshot("held").await;
    assert_has(&succeeded(admin(&["approve", NAME, "--yes", "--wait"])), &["Held back", "kept: destroyed"]);
}

#[tokio::test]
async fn a_request_needs_the_token_the_host_and_the_origin() {
    let team = team("guard").await;
    stage(&team, "p", hostile_status()).await;
    let (_server, address) = serve(&team, "admin", &["p"]);
    let (host, path) = address.split_at(address.find('/').unwrap());
    let ask = |line: String, headers: String, body: &str| {
        let (mut stream, mut response) = (TcpStream::connect(host).unwrap(), String::new());
        let rest = format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
        stream.write_all(format!("{line} HTTP/1.1\r\n{headers}\r\n{rest}\r\n\r\n{body}").as_bytes()).unwrap();
        stream.read_to_string(&mut response).unwrap();
        response
    };
    let page = ask(format!("GET {path}"), format!("Host: {host}"), "");
    assert_has(&page, &["200 OK", "content-security-policy: default-src 'none'"]);
    let shown = page.split("data-identity=\"").nth(1).unwrap().split('"').next().unwrap();
    let answer = |shown: &str| json!({"approved": true, "shown": shown}).to_string();
    let (post, ours) = (format!("POST {path}/answer"), format!("Host: {host}\r\nOrigin: http://{host}"));
    for (line, headers) in [
        ("GET /".into(), ours.clone()),
        (format!("POST /{}/plans/{}/p/answer", "0".repeat(32), team.name), ours.clone()),
        (format!("GET {path}"), "Host: rebound.example".into()),
        (post.clone(), format!("Host: {host}")),
        (post.clone(), format!("Host: {host}\r\nOrigin: http://127.0.0.1:1")),
    ] {
        assert_has(&ask(line, headers, &answer(shown)), &["403 Forbidden"]);
    }
    assert_has(&ask(post.clone(), ours.clone(), &answer("another")), &["409", "no longer the one that was shown"]);
    assert_eq!(team.plans().await[0].spec.approved, None);
    assert_has(&ask(post, ours, &answer(shown)), &["204"]);
    let plan = &team.plans().await[0];
    assert_eq!((plan.spec.approved, plan.phase()), (Some(true), Phase::AwaitingApproval));
}
