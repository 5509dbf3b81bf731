//! Drift checks, on a file that the test changes behind the Workspace's back.

use std::fs;
use std::path::PathBuf;

use k8s_openapi::api::events::v1::Event;
use loam::api::Phase;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::operated;
use crate::team::{NAME, Team, assert_has, auto, message, module, with};

struct Managed(TempDir);

impl Managed {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("managed")
    }

    fn module(&self) -> String {
        format!(
            r#"resource "local_file" "a" {{
              filename = {:?}
              content  = "as applied"
            }}
            resource "terraform_data" "follows" {{ input = local_file.a.id }}
            output "id" {{ value = local_file.a.id }}"#,
            self.path()
        )
    }

    fn write(&self, text: &str) {
        fs::write(self.path(), text).unwrap();
    }

    fn read(&self) -> String {
        fs::read_to_string(self.path()).unwrap_or_default()
    }
}

fn checked(spec: Value, policy: &str) -> Value {
    with(spec, json!({"interval": "1s", "driftPolicy": policy}))
}

async fn events(team: &Team) -> usize {
    team.api::<Event>().list(&Default::default()).await.unwrap().items.len()
}

#[tokio::test]
async fn checks_that_find_nothing_leave_ready_a_one_off_and_the_state_alone() {
    let ((team, _controller), file) = (operated("calm").await, Managed::new());
    let scratch = "resource \"local_file\" \"scratch\" {\nfilename = \"made.txt\"\ncontent = \"x\"\n}";
    team.workspace(checked(auto(&format!("{}\n{scratch}", file.module())), "Report")).await;
    let applied = team.until("UpToDate").await;
    team.one_off("mine", json!({"replace": ["terraform_data.follows"]}), Phase::AwaitingApproval).await;
    let before = (events(&team).await, team.state().await.serial);

    team.after_a_check().await;
    let later = team.after_a_check().await;
    assert_eq!((later.ready(), &later.current_plan), (applied.ready(), &applied.current_plan));
    assert_eq!(later.drifted().unwrap().status, "False");
    assert_eq!((events(&team).await, team.state().await.serial), before);
    // The applied one, the one-off, the last check and the next.
    assert!(team.plans().await.len() <= 4);
    team.approve("mine").await;
    team.phase("mine", Phase::Applied).await;
}

#[tokio::test]
async fn reported_drift_waits_for_a_person_and_holds_up_no_dependent() {
    let ((team, _controller), file) = (operated("report").await, Managed::new());
    team.workspace(checked(auto(&file.module()), "Report")).await;
    let applied = team.until("UpToDate").await;
    file.write("by hand");
    let drifted = team.until("AwaitingApproval").await;
    assert!(drifted.holds("Drifted"));
    assert_has(&drifted.drifted().unwrap().message, &["Changed outside loam: local_file.a."]);
    assert_has(message(&drifted), &["needs a person under driftPolicy Report"]);
    team.until_event("DriftFound").await;

    let id = json!([{"name": "id", "valueFrom": {"outputRef": {"name": NAME, "key": "id"}}}]);
    let takes_id = auto("variable \"id\" {}\noutput \"id\" { value = var.id }");
    team.named("dependent", with(takes_id, json!({"variables": id}))).await;
    assert_eq!(team.until_of("dependent", "UpToDate").await.outputs, applied.outputs);
    let open = team.after_a_check().await.current_plan;
    assert_eq!((&open, &*file.read()), (&drifted.current_plan, "by hand"));

    team.answer(open.as_ref().unwrap(), json!({"approved": false})).await.unwrap();
    team.until("Rejected").await;
    let rejected = team.after_a_check().await;
    assert!(rejected.holds("Drifted") && rejected.current_plan == open);
    file.write("as applied");
    assert!(!team.until("UpToDate").await.holds("Drifted"));

    // Asking for a new Plan is no way round the policy.
    file.write("by hand again");
    let (first, _) = team.review().await;
    team.annotate("loam.dev/requestedAt", json!("now")).await;
    let asked = team.until_after(&first, "AwaitingApproval").await;
    assert_has(message(&asked), &["also undoes drift"]);
    team.approve(&asked.current_plan.unwrap()).await;
    assert!(!team.until("UpToDate").await.holds("Drifted") && file.read() == "as applied");
}

#[tokio::test]
async fn correct_undoes_drift_under_manual_and_ignore_stops_looking() {
    let ((team, _controller), file) = (operated("correct").await, Managed::new());
    team.workspace(checked(module(&file.module()), "Correct")).await;
    team.approve(&team.review().await.0).await;
    let first = team.until("UpToDate").await.current_plan.unwrap();
    file.write("by hand");
    team.until_after(&first, "UpToDate").await;
    assert_eq!(file.read(), "as applied");

    team.edit(json!({"driftPolicy": "Report"})).await;
    team.until("UpToDate").await;
    file.write("by hand");
    let (plan, _) = team.review().await;
    team.edit(json!({"driftPolicy": "Ignore", "approval": {"policy": "Auto"}})).await;
    assert!(team.until("UpToDate").await.drifted().is_none());
    team.until_tidy().await;
    let mut plans = team.plans().await.into_iter();
    assert!(plans.all(|it| it.phase().is_final() && (it.metadata.name.as_ref() != Some(&plan) || it.spec.approved.is_none())));
    assert_eq!(file.read(), "by hand");
}

#[tokio::test]
async fn a_module_that_never_converges_is_applied_once_even_under_auto_and_correct() {
    let (team, _controller) = operated("restless").await;
    team.workspace(checked(auto(r#"resource "terraform_data" "a" { triggers_replace = uuid() }"#), "Correct")).await;
    let held = team.until("AwaitingApproval").await;
    assert_has(message(&held), &["may never converge"]);
    let later = team.after_a_check().await;
    assert_eq!((later.apply_attempts, later.current_plan), (Some(1), held.current_plan));
}

#[tokio::test]
async fn a_check_that_fails_says_so_and_leaves_ready_alone() {
    let ((team, _controller), file) = (operated("blind").await, Managed::new());
    file.write("there");
    let reads = format!(r#"data "local_file" "a" {{ filename = {:?} }}"#, file.path());
    team.workspace(checked(auto(&reads), "Report")).await;
    team.until("UpToDate").await;
    fs::remove_file(file.path()).unwrap();
    let failed = team.status_of(NAME, |status| status.drifted().unwrap().reason == "CheckFailed").await;
    assert!(failed.holds("Ready") && failed.drifted().unwrap().status == "Unknown");
    assert_has(&failed.drifted().unwrap().message, &["data.local_file.a"]);
    file.write("there");
    team.status_of(NAME, |status| status.drifted().unwrap().status == "False").await;
}
