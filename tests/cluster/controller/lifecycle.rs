//! From a manifest through review to `Ready`, and on through edits.

use kube::ResourceExt;
use loam::api::{ChangeAction, Phase, Plan, PlanStatus, Workspace};
use serde_json::json;

use super::{Gate, operated};
use crate::support::eventually;
use crate::team::{NAME, assert_has, auto, module, project, succeeded, with};

fn changes(plan: &PlanStatus) -> Vec<(&str, ChangeAction)> {
    plan.changes.iter().map(|change| (change.address.as_str(), change.action)).collect()
}

#[tokio::test]
async fn the_quickstart_is_applied_only_once_approved_and_takes_a_one_off() {
    let (team, _controller) = operated("quickstart").await;
    succeeded(team.kubectl(&["apply", "-f", &project("examples/quickstart")]));
    let waiting = team.until_of("quickstart", "AwaitingApproval").await;
    let name = waiting.current_plan.clone().unwrap();
    let plan = team.phase(&name, Phase::AwaitingApproval).await;
    assert!(!waiting.holds("Ready") && !waiting.holds("Stalled"));
    assert_eq!((plan.summary.unwrap().add, plan.changes.len(), plan.truncated), (6, 6, false));
    assert_has(&plan.diff.unwrap(), &["random_pet.cluster will be created", "Plan: 6 to add"]);
    assert_has(&succeeded(team.kubectl(&["get", "lplan"])), &["PHASE", "DESTROY", &name, "AwaitingApproval"]);
    let store = team.store("quickstart");
    assert!(loam::state::Store::read(&store).await.unwrap().state.objects.is_empty());

    team.approve(&name).await;
    let ready = team.until_of("quickstart", "UpToDate").await;
    let conditions: Vec<_> = ready.conditions.iter().map(|it| (&*it.type_, &*it.status)).collect();
    assert_eq!(conditions, [("Ready", "True"), ("Drifted", "False")]);
    assert_eq!((ready.resource_count, ready.last_applied_plan.as_ref()), (Some(6), Some(&name)));
    assert_eq!(ready.outputs.keys().collect::<Vec<_>>(), ["cluster", "members"]);
    assert_eq!(ready.outputs["members"][0], format!("{}-api", ready.outputs["cluster"].as_str().unwrap()));
    assert_has(&succeeded(team.kubectl(&["get", "lws"])), &["READY", "RESOURCES", "True", "UpToDate", &name]);
    team.until_event("AwaitingApproval").await;
    team.until_event("Applied").await;
    let applied = team.api::<Plan>().get(&name).await.unwrap();
    let writers = applied.managed_fields().iter().filter(|entry| entry.subresource.as_deref() == Some("status"));
    assert_eq!(writers.filter_map(|entry| entry.manager.as_deref()).collect::<Vec<_>>(), ["loam"]);

    succeeded(team.kubectl(&["apply", "-f", &project("examples/one-off")]));
    let rotation = team.phase("rotate-password", Phase::AwaitingApproval).await;
    assert_eq!(changes(&rotation), [("random_password.database", ChangeAction::Replace)]);
    team.approve("rotate-password").await;
    team.phase("rotate-password", Phase::Applied).await;
    let after = team.status_of("quickstart", |now| now.current_plan != ready.current_plan && now.holds("Ready")).await;
    assert_eq!((after.outputs, after.last_applied_plan.as_deref()), (ready.outputs, Some("rotate-password")));
    team.until_tidy().await;
}

#[tokio::test]
async fn edits_supersede_the_open_plan_and_update_replace_and_delete() {
    let (team, _controller) = operated("edits").await;
    let version = |text: &str, more: &str| {
        module(&format!(
            r#"resource "terraform_data" "kept" {{ input = "{text}" }}
            resource "null_resource" "replaced" {{ triggers = {{ text = "{text}" }} }}
            output "text" {{ value = terraform_data.kept.output }}
            {more}"#
        ))
    };
    team.workspace(version("draft", "")).await;
    let (draft, _) = team.review().await;
    team.edit(version("one", r#"resource "terraform_data" "dropped" {}"#)).await;
    team.phase(&draft, Phase::Superseded).await;
    assert_has(&team.answer(&draft, json!({"approved": true})).await.unwrap_err().to_string(), &["AwaitingApproval"]);
    team.until_event("Superseded").await;
    team.approve(&team.review().await.0).await;
    assert_eq!(team.until("UpToDate").await.outputs["text"], "one");

    team.edit(version("two", "")).await;
    let (second, plan) = team.review().await;
    let expected = [
        ("null_resource.replaced", ChangeAction::Replace),
        ("terraform_data.dropped", ChangeAction::Delete),
        ("terraform_data.kept", ChangeAction::Update),
    ];
    assert_eq!((changes(&plan), plan.changes[0].reason.as_deref()), (expected.into(), Some("triggers")));
    assert_eq!(plan.summary.unwrap().to_string(), "1 to add, 1 to change, 2 to destroy");

    team.edit(json!({"approval": {"policy": "Auto"}})).await;
    let ready = team.until("UpToDate").await;
    assert_eq!((&ready.outputs["text"], ready.last_applied_plan), (&json!("two"), Some(second)));
    assert_eq!(team.addresses().await, ["null_resource.replaced", "terraform_data.kept"]);
}

#[tokio::test]
async fn outputs_and_bookkeeping_keep_up_when_no_resource_changes() {
    let (team, _controller) = operated("outputs").await;
    let version = |inside: &str, outputs: &str| {
        auto(&format!(
            "resource \"terraform_data\" \"a\" {{}}\nresource \"terraform_data\" \"b\" {{ {inside} }}\n{outputs}"
        ))
    };
    team.workspace(version("", "output \"old\" { value = path.cwd }\noutput \"hidden\" { value = 1 }")).await;
    let folder = team.until("UpToDate").await.outputs["old"].clone();

    let outputs = "output \"new\" { value = path.cwd }\noutput \"hidden\" {\nvalue = 1\nsensitive = true\n}";
    team.edit(version("", outputs)).await;
    assert_eq!(json!(team.until("UpToDate").await.outputs), json!({"new": folder}));

    team.edit(version("depends_on = [terraform_data.a]", outputs)).await;
    let ready = team.until("UpToDate").await;
    team.phase(ready.current_plan.as_ref().unwrap(), Phase::NoChanges).await;
    let state = team.state().await;
    assert_eq!(state.objects.values().last().unwrap().dependencies.len(), 1);

    let mut last = ready.current_plan.unwrap();
    for (round, key) in ["loam.dev/requestedAt", "reconcile.fluxcd.io/requestedAt"].iter().cycle().take(5).enumerate() {
        team.annotate(key, json!(round.to_string())).await;
        let again = team.until_after(&last, "UpToDate").await;
        assert_eq!((&again.outputs, again.last_handled_reconcile_at), (&ready.outputs, Some(round.to_string())));
        last = again.current_plan.unwrap();
    }
    assert_eq!(team.state().await.serial, state.serial);
    eventually("old Plans to be collected", async || (team.plans().await.len() == 6).then_some(())).await;
    assert!(team.plans().await.iter().any(|plan| Some(plan.name_any()) == ready.last_applied_plan));
}

#[tokio::test]
async fn a_rejected_plan_stays_rejected_and_a_suspended_one_is_held() {
    let (team, _controller) = operated("holds").await;
    team.workspace(module(r#"resource "terraform_data" "a" {}"#)).await;
    let (first, _) = team.review().await;
    team.answer(&first, json!({"approved": false})).await.unwrap();
    assert!(team.until("Rejected").await.holds("Stalled"));
    team.until_tidy().await;
    assert_eq!(team.plans().await.len(), 1);

    team.annotate("loam.dev/requestedAt", json!("now")).await;
    let (second, _) = team.review().await;
    team.annotate("loam.dev/suspend", json!("true")).await;
    team.until("Suspended").await;
    team.approve(&second).await;
    // A one-off is served after an approved Plan would have been.
    team.one_off("look", json!({"mode": "RefreshOnly"}), Phase::NoChanges).await;
    assert!(team.addresses().await.is_empty());

    team.annotate("loam.dev/suspend", json!(null)).await;
    assert_eq!(team.until("UpToDate").await.last_applied_plan, Some(second));
}

#[tokio::test]
async fn an_approval_that_follows_an_edit_at_once_applies_nothing() {
    let (team, _controller) = operated("hasty").await;
    let version = |number: u32| module(&format!(r#"resource "terraform_data" "a" {{ input = {number} }}"#));
    team.workspace(version(0)).await;
    for number in 1..=8 {
        let (old, _) = team.review().await;
        // A reconcile is then under way while the edit and the approval arrive.
        team.annotate("example.com/nudge", json!(number.to_string())).await;
        team.edit(version(number)).await;
        // It is refused if the Plan has been superseded already.
        let _ = team.answer(&old, json!({"approved": true})).await;
        team.phase(&old, Phase::Superseded).await;
    }
    assert!(team.addresses().await.is_empty());
}

#[tokio::test]
async fn a_module_that_never_converges_is_applied_once_under_auto() {
    let (team, _controller) = operated("restless").await;
    team.workspace(auto(r#"resource "terraform_data" "a" { triggers_replace = uuid() }"#)).await;
    team.until("UpToDate").await;
    team.until_tidy().await;
    let phases: Vec<_> = team.plans().await.iter().map(Plan::phase).collect();
    assert_eq!(phases, [Phase::Applied]);
}

#[tokio::test]
async fn one_offs_need_a_person_and_auto_does_not_undo_a_destroy() {
    let (team, _controller) = operated("one-offs").await;
    team.workspace(auto("resource \"terraform_data\" \"a\" {}\nresource \"terraform_data\" \"b\" {}")).await;
    team.until("UpToDate").await;
    for (name, spec) in [
        ("only-a", json!({"targets": ["terraform_data.a"]})),
        ("but-a", json!({"excludes": ["terraform_data.a"], "refresh": false})),
        ("typo", json!({"targets": ["terraform_data"]})),
    ] {
        team.ask(name, with(spec, json!({"mode": "Destroy"}))).await;
    }
    assert_has(team.phase("typo", Phase::Failed).await.message(), &["spec.targets"]);
    assert_eq!(
        changes(&team.phase("but-a", Phase::AwaitingApproval).await),
        [("terraform_data.b", ChangeAction::Delete)]
    );
    team.phase("only-a", Phase::AwaitingApproval).await;
    team.approve("only-a").await;
    team.phase("but-a", Phase::Superseded).await;

    assert_eq!(changes(&team.review().await.1), [("terraform_data.a", ChangeAction::Create)]);
    assert_eq!(team.addresses().await, ["terraform_data.b"]);
}

#[tokio::test]
async fn deleting_a_workspace_ends_no_apply_and_keeps_the_state() {
    let ((team, _controller), gate) = (operated("deletion").await, Gate::new());
    team.workspace(auto(&gate.module())).await;
    gate.reached().await;
    succeeded(team.kubectl(&["delete", "workspace", NAME, "--cascade=foreground"]));
    assert!(team.api::<Workspace>().get_opt(NAME).await.unwrap().is_none());
    gate.open();
    eventually("the Plan to go", async || team.plans().await.is_empty().then_some(())).await;
    team.until_tidy().await;
    assert_eq!(team.addresses().await.len(), 3);
    assert_eq!(
        team.secret_names().await,
        ["loam-annex-tfstate-default-app", "loam-journal-tfstate-default-app", "tfstate-default-app"]
    );

    team.workspace(module(&gate.module())).await;
    assert_eq!((team.until("UpToDate").await.resource_count, gate.passes()), (Some(3), 1));
}
