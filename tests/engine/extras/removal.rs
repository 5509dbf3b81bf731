//! Deletions that OpenTofu cannot order or configure.

use super::{assert_has, project};
use crate::support::{LOAM, Project, kubeconfig};

const APPLY: &str = "apply -auto-approve";

fn with_module(module: &str) -> Project {
    let project = Project::new("module \"m\" { source = \"./m\" }");
    project.write("m/main.tf", module);
    project.init(LOAM);
    project.run(LOAM, APPLY);
    project.write("main.tf", "locals {}");
    project
}

#[test]
fn a_dependency_is_turned_round() {
    let before = include_str!("../../../examples/turned-round/main.tf");
    let project = project(before);
    project.run(LOAM, APPLY);
    project
        .write("main.tf", &before.replace("\"nothing\"", "random_id.b.hex").replace("random_id.a.hex", "\"nothing\""));
    project.init("tofu");
    assert_has(&project.fail("tofu", APPLY), &["Cycle"]);

    let said = project.run(LOAM, APPLY);
    let steps = said.lines().filter_map(|line| Some(line.split_once(" complete after")?.0));
    let expected =
        ["random_id.b: Destruction", "random_id.a: Destruction", "random_id.b: Creation", "random_id.a: Creation"];
    assert_eq!(steps.collect::<Vec<_>>(), expected);
    project.run("tofu", "plan -detailed-exitcode");
}

#[test]
fn a_removed_module_is_destroyed_with_its_last_provider_configuration() {
    let project = Project::new(include_str!("../../../examples/removable-module/main.tf"));
    project.write("greeting/main.tf", include_str!("../../../examples/removable-module/greeting/main.tf"));
    project.write("CANARY.kubeconfig", &std::fs::read_to_string(kubeconfig()).unwrap());
    let name = format!("removable-{}", std::process::id());
    let exists = || {
        let mut get = std::process::Command::new("kubectl");
        let found = crate::support::succeed(get.args([
            "--kubeconfig",
            &kubeconfig(),
            "get",
            "configmap",
            &name,
            "--ignore-not-found",
        ]));
        !found.is_empty()
    };
    project.init(LOAM);
    project.run(LOAM, &format!("{APPLY} -var=kubeconfig=CANARY.kubeconfig -var=name={name}"));
    assert!(exists());

    project.write("main.tf", "locals {}");
    let said =
        ["plan -out=saved", "show -json saved", "apply saved"].map(|command| project.run(LOAM, command)).concat();
    assert!(said.contains("1 destroyed") && !said.contains("CANARY") && !exists(), "{said}");
    assert!(!is_on_disk(&project, "CANARY"), "the configuration is kept only while an object needs it");
}

#[test]
fn an_ephemeral_or_empty_provider_configuration_is_never_used_again() {
    let secret = "variable \"secret\" {\ndefault = \"CANARY\"\nephemeral = true\n}\n";
    let proxy = "proxy {\nurl = \"http://127.0.0.1:1\"\nusername = \"u\"\npassword = var.secret\n}";
    for body in [proxy, ""] {
        let key = "resource \"tls_private_key\" \"key\" { algorithm = \"ED25519\" }";
        let project = with_module(&format!("{secret}provider \"tls\" {{\n{body}\n}}\n{key}"));
        assert_has(&project.fail(LOAM, APPLY), &["Provider configuration not present"]);
        assert!(!is_on_disk(&project, "CANARY"));
    }
}

#[test]
fn a_configuration_that_was_unknown_in_the_plan_is_kept_from_the_apply() {
    let project = with_module(
        r#"
        resource "random_pet" "user" {}
        provider "tls" {
          proxy {
            url      = "http://127.0.0.1:1"
            username = random_pet.user.id
          }
        }
        resource "tls_private_key" "key" { algorithm = "ED25519" }
        "#,
    );
    assert_has(&project.run(LOAM, APPLY), &["2 destroyed"]);
}

/// Whether the state, or a file beside it, holds `text`.
fn is_on_disk(project: &Project, text: &str) -> bool {
    let files = walkdir::WalkDir::new(project.path()).into_iter().map(|entry| entry.unwrap().into_path());
    let mut files = files.filter(|path| path.is_file() && path.to_string_lossy().contains("terraform.tfstate"));
    files.any(|path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains(text))
}
