//! The local store beside OpenTofu and Terraform.

use std::fs;
use std::process::Stdio;

use loam::state::{LocalStore, LockError, LockInfo, State, Store};

use crate::support::{Project, until};

const MODULE: &str = r#"
variable "secret" {
  default   = "x"
  sensitive = true
  validation {
    condition     = var.secret != ""
    error_message = "Empty."
  }
}
resource "random_password" "p" { length = 3 }
resource "terraform_data" "a" {
  for_each = toset(["a\"b", "é"])
  input    = { list = [var.secret], map = tomap({ k = random_password.p.result }) }
  lifecycle { create_before_destroy = true }
}
output "mixed" { value = { n = 1 / 3, set = toset(["<"]), none = null } }
output "secret" {
  value     = var.secret
  sensitive = true
}
"#;

fn store(project: &Project) -> LocalStore {
    LocalStore::new(project.path().join("terraform.tfstate"))
}

#[tokio::test]
async fn a_stock_state_that_loam_rewrote_is_the_same_state() {
    for tool in ["tofu", "terraform"] {
        let project = Project::new(MODULE);
        project.init(tool);
        project.run(tool, "apply -auto-approve");
        let (theirs, store) = (project.read("terraform.tfstate"), store(&project));
        let state = store.read().await.unwrap().state;
        store.commit(&state, &[]).await.unwrap();
        project.run(tool, "plan -detailed-exitcode");
        let json = |text: &str| {
            let mut state: serde_json::Value = serde_json::from_str(text).unwrap();
            state["terraform_version"].take();
            // Terraform writes this even for an object that has no identity.
            state.to_string().replace(r#""identity_schema_version":0,"#, "")
        };
        assert_eq!(json(&project.read("terraform.tfstate")), json(&theirs), "{tool}");
    }
}

#[tokio::test]
async fn opentofu_honours_the_lock_and_one_that_waited_sees_the_commit() {
    let (project, info) = (Project::new(r#"resource "terraform_data" "a" {}"#), LockInfo::new("apply"));
    let store = store(&project);
    store.lock(&info).await.unwrap();
    store.read().await.unwrap();
    assert!(project.fail("tofu", "plan").contains(&info.id));

    let mut waiting = project.command("tofu", "apply -auto-approve -lock-timeout=60s");
    let mut waiting = waiting.stdout(Stdio::null()).spawn().unwrap();
    let descriptors = || fs::read_dir(format!("/proc/{}/fd", waiting.id())).unwrap().flatten();
    let is_state = |file: fs::DirEntry| fs::read_link(file.path()).is_ok_and(|to| to.ends_with("terraform.tfstate"));
    until("OpenTofu has opened the state", || descriptors().any(is_state)).await;
    store.commit(&State { lineage: "ours".into(), serial: 7, ..State::default() }, &[]).await.unwrap();
    store.unlock().await.unwrap();
    assert!(waiting.wait().unwrap().success());
    let state = store.read().await.unwrap().state;
    assert_eq!((&*state.lineage, state.serial, state.objects.len()), ("ours", 8, 1));
}

#[tokio::test]
async fn loam_honours_opentofus_lock() {
    let project = Project::new(
        r#"resource "terraform_data" "a" {
             provisioner "local-exec" { command = "touch started; while [ -e started ]; do sleep 0.05; done" }
           }"#,
    );
    let mut tofu = project.command("tofu", "apply -auto-approve").stdout(Stdio::null()).spawn().unwrap();
    let (started, store) = (project.path().join("started"), store(&project));
    until("OpenTofu is applying", || started.exists()).await;
    let refused = store.lock(&LockInfo::new("plan")).await;
    fs::remove_file(started).unwrap();
    assert!(tofu.wait().unwrap().success());
    assert!(matches!(refused, Err(LockError::Held(holder)) if holder.operation == "OperationTypeApply"));
    store.lock(&LockInfo::new("plan")).await.unwrap();
}
