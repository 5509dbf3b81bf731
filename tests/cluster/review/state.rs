//! `kubectl loam state` and `unlock`.

use k8s_openapi::api::coordination::v1::Lease;
use kube::api::Patch;
use loam::state::{LockInfo, Store};
use serde_json::{Value, json};

use super::{plugin, refused};
use crate::controller::operated;
use crate::team::{NAME, assert_has, auto, module, succeeded, with};

const MAIN: &str = r#"
resource "terraform_data" "a" { input = "plain" }
resource "terraform_data" "b" { input = { user = "me", logins = [sensitive("hunter2-hunter2")] } }
"#;

#[tokio::test]
async fn the_state_is_read_edited_restored_and_unlocked() {
    let (team, controller) = operated("edit").await;
    team.workspace(auto(MAIN)).await;
    team.until("UpToDate").await;
    let twin = with(module(""), json!({"state": {"secretSuffix": NAME}}));
    team.named("twin", twin).await;
    team.until_of("twin", "StateConflict").await;
    drop(controller);
    let run = |line: &str| plugin(&team, "admin", &line.split(' ').collect::<Vec<_>>());
    refused(run("state rm twin terraform_data.a"), &["is not Workspace twin's own", "Workspace app already uses"]);
    let both = "terraform_data.a\nterraform_data.b\n";
    assert_eq!(succeeded(run("state list app")), both);
    assert_has(&succeeded(run("state show app terraform_data.a")), &["\"plain\""]);
    let shown = succeeded(run("state show app terraform_data.b"));
    assert!(shown.contains("(sensitive value)") && shown.contains("\"me\"") && !shown.contains("hunter2"), "{shown}");
    let (file, serial) = (tempfile::NamedTempFile::new().unwrap(), team.state().await.serial);
    std::fs::write(&file, succeeded(run("state pull app"))).unwrap();

    assert_has(&succeeded(run("state rm app terraform_data.b --dry-run")), &["Would remove"]);
    succeeded(run("state mv app terraform_data.a terraform_data.c"));
    succeeded(run("state rm app terraform_data.b"));
    assert_eq!(team.addresses().await, ["terraform_data.c"]);
    assert_has(&succeeded(run("state history app")), &[&format!("\n{serial} ")]);
    succeeded(run(&format!("state restore app {serial}")));
    assert_eq!(succeeded(run("state list app")), both);
    succeeded(run("state rm app terraform_data.a"));
    let push = format!("state push app {}", file.path().display());
    refused(run(&push), &["serial is not higher", "Pass --force"]);
    succeeded(run(&format!("{push} --force")));
    assert_eq!(succeeded(run("state list app")), both);

    let pulled: Value = serde_json::from_str(&succeeded(run("state pull app"))).unwrap();
    std::fs::write(&file, format!("{pulled:#}").replace('\n', "\r\n")).unwrap();
    succeeded(run(&format!("{push} --force")));
    let again: Value = serde_json::from_str(&succeeded(run("state pull app"))).unwrap();
    assert_eq!(again["resources"], pulled["resources"]);

    assert_has(&succeeded(run("unlock app")), &["not locked"]);
    let dead = team.store(NAME).with_lease_seconds(1);
    dead.lock(&LockInfo { who: "gone@laptop".into(), ..LockInfo::new("OperationTypeApply") }).await.unwrap();
    drop(dead);
    assert_has(&succeeded(run("unlock app")), &["held by gone@laptop", "is unlocked"]);

    let stock = Patch::Merge(json!({"spec": {"holderIdentity": "of-tofu"}}));
    team.api::<Lease>().patch("lock-tfstate-default-app", &Default::default(), &stock).await.unwrap();
    refused(run("unlock app"), &["The lock stays"]);
    assert_has(&succeeded(run("unlock app --yes")), &["of-tofu", "is unlocked"]);
    assert_eq!(team.store(NAME).holder().await.unwrap(), None);
}
