//! What is left when loam itself is killed.

use std::fs;
use std::process::Stdio;

use loam::state::{LocalStore, Mutation, Store};

use crate::support::{LOAM, Project, is_running, until};

const MODULE: &str = r#"
variable "wait" { default = "10m" }
resource "random_pet" "finished" { count = 3 }
resource "time_sleep" "in_flight" {
  create_duration = var.wait
  depends_on      = [random_pet.finished]
}
"#;

fn children(pid: u32) -> Vec<i32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().map(|child| child.parse().unwrap()).collect()
}

#[tokio::test]
async fn a_kill_ends_the_providers_and_loses_no_finished_change() {
    let project = Project::new(MODULE);
    project.init(LOAM);
    let too_long_for_a_socket = project.path().join("t".repeat(120));
    fs::create_dir(&too_long_for_a_socket).unwrap();
    let mut apply = project.command(LOAM, "apply -auto-approve");
    let mut apply = apply.env("TMPDIR", too_long_for_a_socket).stdout(Stdio::null()).spawn().unwrap();
    let journal = || fs::read_to_string(project.path().join("terraform.tfstate.journal")).unwrap_or_default();
    until("the sleep has started", || journal().contains("time_sleep.in_flight") && journal().ends_with('\n')).await;
    let providers = children(apply.id());
    apply.kill().unwrap();
    apply.wait().unwrap();
    assert!(!providers.is_empty());
    until("the providers have ended", || !providers.iter().copied().any(is_running)).await;

    let store = LocalStore::new(project.path().join("terraform.tfstate"));
    let killed = store.read().await.unwrap();
    let doubts: Vec<_> = killed.in_doubt.iter().map(|doubt| (doubt.address.to_string(), doubt.action)).collect();
    assert_eq!((killed.state.objects.len(), doubts), (3, vec![("time_sleep.in_flight".into(), Mutation::Create)]));

    project.run(LOAM, "apply -auto-approve -var=wait=1ms");
    let resumed = store.read().await.unwrap();
    assert!(killed.state.objects.iter().all(|(address, object)| resumed.state.objects[address] == *object));
    assert_eq!((resumed.state.objects.len(), resumed.pending_journal), (4, false));
}
