//! Reading and answering Plans from a terminal.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::api::Patch;
use loam::api::{Phase, Plan, PlanMode, Workspace};
use serde_json::{Value, json};

use super::{PLUGIN, command, grant_roles, hostile_status, plugin, refused, stage};
use crate::controller::{Gate, operated, team};
use crate::servers::packages::GitServer;
use crate::support::kubeconfig;
use crate::team::{NAME, assert_has, auto, module, succeeded, with};

/// Reads up to the line that holds `wanted`.
fn read_until(output: &mut impl BufRead, wanted: &str) -> String {
    let mut text = String::new();
    while !text.contains(wanted) {
        assert_ne!(output.read_line(&mut text).unwrap(), 0, "{wanted:?} is not in:\n{text}");
    }
    text
}

#[tokio::test]
async fn a_viewer_reads_a_plan_and_an_approver_follows_its_apply() {
    let ((team, _controller), gate) = (operated("review").await, Gate::new());
    grant_roles(&team).await;
    team.workspace(module(&gate.module())).await;
    let (plan, status) = team.review().await;

    let table = succeeded(plugin(&team, "bob", &["status"]));
    assert_has(&table, &[&plan, "AwaitingApproval", "+3 ~0 -0", "1 awaiting approval"]);
    let items: Value = serde_json::from_str(&succeeded(plugin(&team, "bob", &["status", "-o", "json"]))).unwrap();
    assert_eq!((&items["items"][0]["plan"], &items["items"][0]["summary"]["add"]), (&json!(plan), &json!(3)));
    assert_has(&succeeded(plugin(&team, "bob", &["status", &plan, "-o", "yaml"])), &["standing: AwaitingApproval"]);
    assert!(succeeded(plugin(&team, "bob", &["diff", NAME])).ends_with(&status.diff.unwrap()));
    assert_has(&succeeded(plugin(&team, "bob", &["diff", &plan, "--color=always"])), &["\u{1b}[32m  + resource"]);
    assert_has(&succeeded(plugin(&team, "bob", &["diff", NAME, "-o", "markdown"])), &["3 to add", "\n+   resource"]);
    refused(plugin(&team, "bob", &["approve", NAME, "--yes"]), &["You may not patch plans"]);
    refused(plugin(&team, "bob", &["state", "list", NAME]), &["cannot get resource \"secrets\""]);
    refused(plugin(&team, "bob", &["status", "-A"]), &["You may not list workspaces in all namespaces"]);
    refused(plugin(&team, "bob", &["logs", NAME, "-f"]), &["has no logs", "--runner process"]);
    refused(plugin(&team, "alice", &["approve", NAME]), &["Nothing was approved"]);
    refused(plugin(&team, "alice", &["approve", NAME, "--yes", "--digest", "other"]), &["another digest"]);

    let mut approve = command(&team, "alice", &["approve", NAME, "--wait", "--digest", &status.digest.unwrap()]);
    let mut approve = approve.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    approve.stdin.take().unwrap().write_all(b"yes\n").unwrap();
    let mut output = BufReader::new(approve.stdout.take().unwrap());
    let so_far = read_until(&mut output, "terraform_data.second: creating");
    assert_has(&so_far, &["create   terraform_data.third", "terraform_data.first: created"]);
    refused(plugin(&team, "admin", &["unlock", NAME]), &["holder is alive"]);
    refused(plugin(&team, "admin", &["state", "rm", NAME, "terraform_data.first"]), &["The state is locked"]);
    gate.open();
    assert_has(&read_until(&mut output, "Applied: 3 to add"), &["terraform_data.third: created", "3 of 3 done"]);
    assert!(approve.wait().unwrap().success());
    assert_has(&succeeded(plugin(&team, "bob", &["status", NAME])), &[&plan, "Applied", "alice"]);
    refused(plugin(&team, "alice", &["approve", &plan, "--yes"]), &["does not await approval: it is Applied"]);
}

#[tokio::test]
async fn waiting_starts_before_the_plan_is_made_and_fails_with_the_apply() {
    let (team, _controller) = operated("wait").await;
    team.workspace(module(
        "resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = \"exit 7\" }\n}",
    ))
    .await;
    assert_has(&succeeded(plugin(&team, "admin", &["diff", NAME, "--wait"])), &["1 to add"]);
    team.edit(json!({"runner": {"parallelism": 2}})).await;
    let output = plugin(&team, "admin", &["approve", NAME, "--yes", "--wait"]);
    assert_has(&String::from_utf8_lossy(&output.stdout), &["terraform_data.a: failed after"]);
    refused(output, &["ended as Failed"]);
}

#[tokio::test]
async fn plans_are_asked_for_rejected_and_cancelled() {
    let (team, _controller) = operated("replan").await;
    team.workspace(auto("resource \"terraform_data\" \"a\" {}\nresource \"terraform_data\" \"b\" {}")).await;
    team.until("UpToDate").await;
    let admin = |arguments: &[&str]| plugin(&team, "admin", arguments);
    assert_has(&succeeded(admin(&["replan", NAME, "--wait"])), &["No changes."]);
    assert_has(&succeeded(admin(&["diff", NAME, "-o", "json"])), &["\"resource_changes\":[]"]);
    refused(admin(&["cancel", NAME]), &["nothing to cancel"]);
    refused(admin(&["replan", NAME, "--target", "nonsense"]), &["nonsense"]);

    let diff = succeeded(admin(&["replan", NAME, "--replace", "terraform_data.a", "--upgrade", "--wait"]));
    assert_has(&diff, &["(upgrade, replace terraform_data.a)", "will be replaced, as requested"]);
    assert_has(&succeeded(admin(&["status"])), &["AwaitingApproval", "+1 ~0 -1"]);
    let diff = succeeded(admin(&["replan", NAME, "--destroy", "--target", "terraform_data.b", "--wait"]));
    assert_has(&diff, &["0 to add, 0 to change, 1 to destroy"]);
    refused(admin(&["approve", NAME, "--yes"]), &["has 2 open Plans"]);
    let plans = team.plans().await;
    let named = |wanted: fn(&Plan) -> bool| plans.iter().find(|plan| wanted(plan)).unwrap().name_any();
    let (destroy, replace) = (named(|plan| plan.spec.mode == PlanMode::Destroy), named(|plan| plan.spec.upgrade));
    succeeded(admin(&["reject", &format!("plan/{destroy}")]));
    assert_has(team.phase(&destroy, Phase::Rejected).await.message(), &["Rejected by admin"]);
    succeeded(admin(&["cancel", NAME]));
    team.phase(&replace, Phase::Cancelled).await;

    succeeded(admin(&["suspend", NAME]));
    team.until("Suspended").await;
    assert_has(&succeeded(admin(&["replan", NAME, "--refresh-only", "--wait"])), &["still matches the state"]);
    team.edit(json!({"suspend": true})).await;
    succeeded(admin(&["resume", NAME]));
    team.until("UpToDate").await;
}

#[tokio::test]
async fn replanning_waits_for_a_new_plan_after_a_rejection_and_for_a_dependency() {
    let (team, _controller) = operated("again").await;
    team.workspace(module("resource \"terraform_data\" \"a\" {}")).await;
    team.review().await;
    let admin = |arguments: &[&str]| succeeded(plugin(&team, "admin", arguments));
    admin(&["reject", NAME]);
    team.until("Rejected").await;
    assert_has(&admin(&["status"]), &["Rejected", "1 held"]);
    assert_has(&admin(&["replan", NAME, "--wait"]), &["AwaitingApproval", "1 to add"]);

    team.edit(json!({"dependsOn": [{"name": "base"}]})).await;
    let mut replan = command(&team, "admin", &["replan", NAME, "--wait"]);
    let mut replan = replan.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    read_until(&mut BufReader::new(replan.stderr.as_mut().unwrap()), "Workspace base, which does not exist");
    assert_has(&admin(&["status"]), &["DEPENDENCIES\nbase  (not listed)\n└─ app  DependencyNotReady"]);
    team.named("base", auto("output \"id\" { value = 1 }")).await;
    assert_has(&succeeded(replan.wait_with_output().unwrap()), &["AwaitingApproval", "1 to add"]);
    team.review().await;
    assert_has(&admin(&["status", "base"]), &["base  UpToDate\n└─ app  AwaitingApproval"]);
    let items: Value = serde_json::from_str(&admin(&["status", NAME, "-o", "json"])).unwrap();
    assert_eq!(items["items"][0]["dependsOn"], json!([{"namespace": team.name, "name": "base"}]));
}

#[tokio::test]
async fn a_preview_is_read_and_never_stands_for_its_workspace() {
    let ((team, _controller), server) = (operated("previewed").await, GitServer::start());
    let repository = server.repository("infra");
    let base = repository.commit(&[("main.tf", "output \"a\" { value = 1 }")]);
    repository.commit(&[("more.tf", "resource \"terraform_data\" \"proposed\" {}")]);
    let source = json!({"git": {"url": server.http("infra"), "ref": base}});
    team.workspace(json!({"source": source, "approval": {"policy": "Auto"}})).await;
    team.until("UpToDate").await;
    let admin = |arguments: &[&str]| plugin(&team, "admin", arguments);
    refused(admin(&["replan", NAME, "--preview", "main", "--wait"]), &["spec.allowPreviews"]);

    team.edit(json!({"allowPreviews": true})).await;
    let diff = succeeded(admin(&["replan", NAME, "--preview", "main", "--wait"]));
    assert_has(&diff, &["(preview of main): Previewed", "terraform_data.proposed will be created"]);
    let name = diff.trim_start_matches("plan.loam.dev/").split(' ').next().unwrap();
    assert_has(&succeeded(admin(&["diff", name, "-o", "json"])), &["terraform_data.proposed"]);
    refused(admin(&["approve", name, "--yes"]), &["it is Previewed"]);
    assert!(!succeeded(admin(&["diff", NAME])).contains("proposed"));
}

#[tokio::test]
async fn values_that_look_like_headings_move_no_change_and_warnings_are_shown() {
    let (team, _controller) = operated("headings").await;
    let main = r#"
    variable "names" {}
    locals { text = "\n    }\n\n  # fake will be created\nloam will perform the following actions:\n\nWhy:\n\nEOT\n" }
    resource "terraform_data" "each" {
      for_each = toset([for name in var.names : "${name}: ${local.text}"])
      input    = { (local.text) = local.text, json = jsonencode([local.text]) }
    }
    output "text" { value = [local.text, var.names] }
    check "few" {
      assert {
        condition     = length(var.names) < 2
        error_message = "There are too many."
      }
    }"#;
    let names = |names: Value| json!({"variables": [{"name": "names", "value": names}]});
    team.workspace(with(module(main), names(json!(["b"])))).await;
    let (first, _) = team.review().await;
    team.approve(&first).await;
    team.until("UpToDate").await;
    team.edit(names(json!(["a", "c"]))).await;
    team.until_after(&first, "AwaitingApproval").await;

    assert_has(&succeeded(plugin(&team, "admin", &["diff", NAME, "-o", "markdown"])), &["There are too many."]);
    let summary = succeeded(plugin(&team, "admin", &["approve", NAME, "--yes"]));
    let rows: Vec<_> = summary.lines().filter(|line| line.contains("terraform_data.each[")).collect();
    assert_eq!(rows.len(), 3, "{summary}");
    assert_has(rows[0], &["destroy   terraform_data.each[\"b: ", "because key [\"b: "]);
    assert_has(rows[2], &["create    terraform_data.each[\"c: "]);
    assert_has(
        &summary,
        &["There are too many.", "\nPlan: 2 to add, 0 to change, 1 to destroy.\n\nChanges to Outputs:"],
    );
}

#[tokio::test]
async fn a_long_diff_is_read_whole_and_an_edited_one_is_refused() {
    let (team, _controller) = operated("long").await;
    grant_roles(&team).await;
    let main = r#"resource "terraform_data" "a" {
      count = 60
      input = join("é", range(1000, 2024), range(1000, 2024))
    }"#;
    team.workspace(module(main)).await;
    let (_, status) = team.review().await;
    assert!(status.truncated && status.documents["diff"].config_maps.len() > 1, "{:?}", status.documents);
    let diff = succeeded(plugin(&team, "bob", &["diff", NAME]));
    assert_eq!((diff.matches("will be created").count(), diff.matches("é2023\"").count()), (60, 60));
    let json: Value = serde_json::from_str(&succeeded(plugin(&team, "bob", &["diff", NAME, "-o", "json"]))).unwrap();
    assert_eq!(json["resource_changes"].as_array().unwrap().len(), 60);

    let edit = Patch::Merge(json!({"data": {"diff": "No changes.\n"}}));
    team.api::<ConfigMap>().patch(&status.config_maps[0], &Default::default(), &edit).await.unwrap();
    refused(plugin(&team, "alice", &["approve", NAME, "--yes"]), &["were edited after the run wrote them"]);
}

#[tokio::test]
async fn a_diff_that_no_text_parts_can_hold_is_zipped() {
    let (team, _controller) = operated("huge").await;
    // Each line is indented in the diff, which so outgrows the plan.
    let main = r#"resource "terraform_data" "a" {
      count = 16
      input = [[[[[[[[[[[[[[[[[[[[[[join("\n", [for _ in range(20) : join("\n", range(1000))])]]]]]]]]]]]]]]]]]]]]]]
    }"#;
    team.workspace(module(main)).await;
    let (_, status) = team.review().await;
    assert!(status.truncated && status.documents.contains_key("diff.gz"), "{:?}", status.documents);
    let diff = succeeded(plugin(&team, "admin", &["diff", NAME]));
    assert_eq!(diff.matches(" 999\n").count(), 16 * 20);
    assert_has(&succeeded(plugin(&team, "admin", &["approve", NAME, "--yes"])), &["create   terraform_data.a[15]"]);
}

#[tokio::test]
async fn a_plan_of_the_first_release_is_read() {
    let team = team("released").await;
    let changes = json!([{"address": "a.b", "type": "a", "action": "Delete"}]).to_string();
    let start = "loam will perform the following actions:\n\n  # a.b will be destroyed\n  # (because a.b is not in";
    let end = " configuration)\n  - resource \"a\" \"b\" {\n    }\n";
    for (name, key, text) in [("p-0", "diff", start), ("p-1", "diff", end), ("p-2", "changes", &changes)] {
        team.create::<ConfigMap>(json!({"metadata": {"name": name}, "data": {key: text}})).await;
    }
    let maps = ["p-0", "p-1", "p-2"];
    stage(&team, "p", json!({"phase": "AwaitingApproval", "diff": "cut", "truncated": true, "configMaps": maps})).await;
    assert!(succeeded(plugin(&team, "admin", &["diff", "p"])).ends_with(&format!("{start}{end}")));
    refused(plugin(&team, "admin", &["diff", "p", "-o", "json"]), &["has no JSON form"]);
    let summary = succeeded(plugin(&team, "admin", &["approve", "p", "--yes"]));
    assert_has(&summary, &["destroy   a.b   because a.b is not in configuration"]);
}

#[tokio::test]
async fn only_the_plan_that_was_shown_is_approved() {
    let team = team("shown").await;
    stage(&team, "p", hostile_status()).await;
    let mut approve = command(&team, "admin", &["approve", "p"]);
    let mut approve = approve.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(approve.stdout.take().unwrap());
    read_until(&mut output, "Approve Plan p?");
    team.api::<Plan>().delete("p", &Default::default()).await.unwrap();
    stage(&team, "p", hostile_status()).await;
    approve.stdin.take().unwrap().write_all(b"yes\n").unwrap();
    output.read_to_end(&mut Vec::new()).unwrap();
    refused(approve.wait_with_output().unwrap(), &["no longer the one that was shown"]);
    assert_eq!(team.plans().await[0].spec.approved, None);
}

#[tokio::test]
async fn text_from_the_cluster_stays_text() {
    let team = team("text").await;
    team.workspace(module("")).await;
    let mut drifted = hostile_status()["conditions"][0].clone();
    (drifted["type"], drifted["status"]) = ("Drifted".into(), "True".into());
    let status = Patch::Merge(json!({"status": {"conditions": [drifted]}}));
    team.api::<Workspace>().patch_status(NAME, &Default::default(), &status).await.unwrap();
    assert_has(&succeeded(plugin(&team, "admin", &["status"])), &["Drifted", "\\u001b[2J", "1 drifted"]);
    stage(&team, "p", hostile_status()).await;
    for line in ["status app", "status -o json", "diff p", "diff p -o markdown", "approve p -y", "approve p -y"] {
        let output = plugin(&team, "admin", &line.split(' ').collect::<Vec<_>>());
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(text.contains("\\u001b[2J") && !text.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{line}: {text:?}");
    }

    let (mut fence, mut outside) = (None, String::new());
    for line in succeeded(plugin(&team, "admin", &["diff", "p", "-o", "markdown"])).lines() {
        let ticks = line.trim_start().chars().take_while(|&each| each == '`').count();
        match fence {
            None if ticks >= 3 => fence = Some(ticks),
            None => outside += line,
            Some(length) => fence = (ticks < length).then_some(length),
        }
    }
    assert!(fence.is_none() && outside.ends_with("</details>") && !outside.contains(['@', '\\']), "{outside}");
}

#[tokio::test]
async fn what_is_missing_is_named() {
    let team = team("missing").await;
    team.workspace(module("")).await;
    refused(plugin(&team, "bob", &["diff", NAME]), &["You may not get workspaces in namespace missing-"]);
    refused(plugin(&team, "admin", &["diff", NAME, "--as", "nobody"]), &["User \"nobody\" cannot get"]);
    refused(plugin(&team, "admin", &["diff", NAME]), &["has no Plan", "No controller"]);
    refused(plugin(&team, "admin", &["diff", "other"]), &["no Workspace or Plan named other"]);
    refused(plugin(&team, "admin", &["diff", "plan/../x"]), &["is not a name"]);
    refused(plugin(&team, "admin", &["status", "--context", "absent"]), &["kubeconfig", "absent"]);
    stage(&team, "kept", json!({"phase": "Applied", "diff": "text"})).await;
    stage(&team, "later", json!({"phase": "Superseded", "diff": "text"})).await;
    assert_has(&succeeded(plugin(&team, "admin", &["diff", NAME])), &["Plan kept of"]);
    stage(&team, NAME, json!({})).await;
    refused(plugin(&team, "admin", &["diff", NAME]), &["Say workspace/app or plan/app"]);

    let (dir, listener) = (tempfile::tempdir().unwrap(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (file, address) = (dir.path().join("config"), listener.local_addr().unwrap());
    let config = json!({"current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": format!("http://{address}")}}]});
    std::fs::write(&file, config.to_string()).unwrap();
    let run = async |verb: &str| {
        let mut command = command(&team, "admin", &[verb, NAME, "--kubeconfig", file.to_str().unwrap()]);
        tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap()
    };
    // As an API server answers for a group that it does not have.
    let bare = axum::Router::new().fallback(async || (http::StatusCode::NOT_FOUND, "404 page not found\n"));
    let server = tokio::spawn(axum::serve(listener, bare).into_future());
    for verb in ["status", "diff"] {
        refused(run(verb).await, &["has no CRD workspaces.loam.dev"]);
    }
    server.abort();
    server.await.unwrap_err();
    refused(run("status").await, &[&format!("Cannot reach the cluster at {address}")]);
}

#[tokio::test]
async fn kubectl_runs_and_completes_it() {
    let (team, links) = (team("complete").await, tempfile::tempdir().unwrap());
    team.workspace(module("")).await;
    for name in ["kubectl-loam", "kubectl_complete-loam"] {
        std::os::unix::fs::symlink(PLUGIN, links.path().join(name)).unwrap();
    }
    let kubectl = |line: String| {
        let mut kubectl = Command::new("kubectl");
        kubectl.env("PATH", format!("{}:{}", links.path().display(), std::env::var("PATH").unwrap()));
        succeeded(kubectl.env("KUBECONFIG", kubeconfig()).args(line.split(' ')).output().unwrap())
    };
    assert_has(&kubectl(format!("loam status -n {}", team.name)), &[NAME, "Unseen"]);
    for (typed, expected) in [
        ("re".into(), "reject\nreplan\nresume\n:4\n"),
        ("state p".into(), "pull\npush\n:4\n"),
        ("replan --re".into(), "--replace\n--refresh-only\n:4\n"),
        ("diff -o m".into(), "markdown\n:4\n"),
        (format!("diff -n {} ", team.name), "app\n:4\n"),
    ] {
        assert_eq!(kubectl(format!("__complete loam {typed}")), expected, "{typed}");
    }
    assert_has(&kubectl("loam completions bash".into()), &["--refresh-only", "complete -F"]);
}
