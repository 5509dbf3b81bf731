//! Each engine carries on from the other's state, on the AWS and Kubernetes providers.

use loam::address::Mode;
use loam::state::State;

use crate::support::{LOAM, Project, kubeconfig};

/// One engine creates, the other finds nothing to do, and the first destroys.
pub fn cycle(project: &Project, first: &str, second: &str, resources: usize) {
    let managed = || {
        let state = State::from_json(project.read("terraform.tfstate").as_bytes()).unwrap();
        state.objects.keys().filter(|address| address.instance.resource.mode == Mode::Managed).count()
    };
    project.init("tofu");
    project.run(first, "apply -auto-approve");
    assert_eq!(managed(), resources);
    assert!(!project.read("terraform.tfstate").contains("NEVER-STORED"));
    project.run(second, "plan -detailed-exitcode");
    project.run(first, "destroy -auto-approve");
    assert_eq!(managed(), 0);
}

fn on_kubernetes(name: &str, first: &str, second: &str) {
    let project = Project::new(include_str!("cycle/kubernetes.tf"));
    let variables = serde_json::json!({"kubeconfig": kubeconfig(), "name": format!("{name}-{}", std::process::id())});
    project.write("terraform.tfvars.json", &variables.to_string());
    cycle(&project, first, second, 6);
}

#[test]
fn opentofu_finds_nothing_to_change_after_loam_on_kubernetes() {
    on_kubernetes("by-loam", LOAM, "tofu");
}

#[test]
fn loam_finds_nothing_to_change_after_opentofu_on_kubernetes() {
    on_kubernetes("by-tofu", "tofu", LOAM);
}
