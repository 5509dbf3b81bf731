//! `-allow-deferral`.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use super::{assert_has, project};
use crate::support::{LOAM, kubeconfig};

const APPLY: &str = "apply -auto-approve -allow-deferral";

fn counted(seed: u32, lifecycle: &str) -> String {
    format!(
        r#"
        resource "random_integer" "size" {{
          min     = 2
          max     = 2
          keepers = {{ seed = {seed} }}
          {lifecycle}
        }}
        resource "null_resource" "each" {{ count = random_integer.size.result }}
        output "count" {{ value = length(null_resource.each) }}
        "#
    )
}

#[test]
fn a_cluster_a_definition_and_its_objects_take_three_rounds() {
    let project = project(include_str!("../../../examples/rounds/main.tf"));
    let variables = json!({"kubeconfig": kubeconfig(), "group": format!("rounds-{}.test", std::process::id())});
    project.write("terraform.tfvars.json", &variables.to_string());

    let said = project.run(LOAM, APPLY);
    let parts = [
        "# kubernetes_manifest.definition: the configuration of provider[",
        "Round 1 complete! Resources: 1 added",
        "# kubernetes_manifest.seed[\"pea\"]: its provider cannot plan it yet",
        "Round 2 complete! Resources: 1 added",
        "Apply complete! Resources: 4 added",
        "\"bean\" = 5",
    ];
    assert_has(&said, &parts);
    project.init("tofu");
    project.run("tofu", "plan -detailed-exitcode");
    assert_has(&project.run(LOAM, "destroy -auto-approve -allow-deferral"), &["4 destroyed"]);
}

#[test]
fn a_saved_plan_is_one_round_that_an_older_release_refuses() {
    let project = project(&counted(1, ""));
    assert_has(&project.fail(LOAM, "plan"), &["-allow-deferral"]);
    let said = project.run(LOAM, "plan -allow-deferral -out=saved");
    assert_has(&said, &["Plan: 1 to add", "# null_resource.each: its count is not known yet"]);
    assert!(std::fs::read(project.path().join("saved")).unwrap().starts_with(b"loam plan 2\n"));
    let shown: serde_json::Value = serde_json::from_str(&project.run(LOAM, "show -json saved")).unwrap();
    let held = json!({"address": "null_resource.each", "reason": "instances_unknown", "message": "its count is not known yet"});
    assert_eq!(shown["deferred"], json!([held]));
    assert_has(&project.run(LOAM, "apply saved"), &["not the last round", "1 added"]);

    assert_has(&project.run(LOAM, "plan -allow-deferral -out=saved"), &["Plan: 2 to add"]);
    assert!(std::fs::read(project.path().join("saved")).unwrap().starts_with(b"loam plan 1\n"));
}

#[test]
fn each_round_is_approved_by_itself() {
    let project = project(&counted(1, ""));
    let mut command = project.command(LOAM, "apply -allow-deferral");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"yes\nno\n").unwrap();
    let said = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert_has(&said, &["Round 1 complete!", "Apply cancelled."]);
    assert_eq!(project.run(LOAM, "state list"), "random_integer.size\n");
}

#[test]
fn what_held_objects_depend_on_is_replaced_only_if_the_old_one_can_stay() {
    let project = project(&counted(1, ""));
    assert_has(&project.run(LOAM, APPLY), &["Apply complete! Resources: 3 added", "count = 2"]);
    let before = project.read("terraform.tfstate");

    project.write("main.tf", &counted(2, ""));
    let parts = ["no progress", "not replaced while null_resource.each depends on it", "create_before_destroy"];
    assert_has(&project.fail(LOAM, APPLY), &parts);
    assert_eq!(project.read("terraform.tfstate"), before);

    project.write("main.tf", &counted(1, "lifecycle { create_before_destroy = true }"));
    let parts = [
        "Round 1 complete! Resources: 1 added, 0 changed, 0 destroyed",
        "Apply complete! Resources: 1 added, 0 changed, 1 destroyed",
    ];
    assert_has(&project.run(LOAM, &format!("{APPLY} -replace=random_integer.size")), &parts);
}

#[test]
fn a_count_that_is_unknown_in_every_plan_stops_the_rounds() {
    let project = project("resource \"null_resource\" \"each\" { count = length(uuid()) }");
    assert_has(&project.fail(LOAM, APPLY), &["Invalid count argument"]);
    let restless = "resource \"terraform_data\" \"now\" { input = uuid() }\n";
    project.write(
        "main.tf",
        &format!("{restless}resource \"null_resource\" \"each\" {{ count = length(terraform_data.now.output) }}"),
    );
    assert_has(&project.fail(LOAM, APPLY), &["no progress", "the same things still wait"]);
}

#[test]
fn a_module_waits_whole_and_keeps_its_objects_and_its_moves() {
    let main = |input: &str| {
        format!(
            r#"
            resource "terraform_data" "keys" {{ input = {input} }}
            module "m" {{
              source   = "./m"
              for_each = toset(terraform_data.keys.output)
            }}
            resource "terraform_data" "after" {{ input = keys(module.m) }}
            "#
        )
    };
    let project = crate::support::Project::new(&main("[\"a\", \"b\"]"));
    project.write("m/main.tf", "resource \"null_resource\" \"old\" {}\nresource \"null_resource\" \"gone\" {}");
    project.init(LOAM);
    assert_has(&project.run(LOAM, APPLY), &["Apply complete! Resources: 6 added"]);
    let before = project.run(LOAM, "state list");

    project.write("main.tf", &main("[\"a\"]"));
    let moved = "moved {\nfrom = null_resource.old\nto = terraform_data.new\n}";
    project.write("m/main.tf", &format!("resource \"terraform_data\" \"new\" {{}}\n{moved}"));
    let parts = [
        "Plan: 0 to add, 1 to change, 0 to destroy",
        "# module.m: its for_each is not known yet",
        "# module.m.null_resource.gone: it waits for module.m",
    ];
    assert_has(&project.run(LOAM, "plan -allow-deferral -out=saved"), &parts);
    project.run(LOAM, "apply saved");
    assert_eq!(project.run(LOAM, "state list"), before);
    assert_has(&project.run(LOAM, APPLY), &["has moved to module.m[\"a\"].terraform_data.new", "3 destroyed"]);
}
