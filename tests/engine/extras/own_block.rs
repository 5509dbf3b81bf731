//! Provisioners that name their own block, where OpenTofu refuses or gives no steady answer.

use super::{applied, assert_has, project};
use crate::support::{LOAM, Project};

fn nodes(repetition: &str, expression: &str) -> String {
    format!(
        r#"
        resource "terraform_data" "node" {{
          {repetition}
          input = "made"
          provisioner "local-exec" {{ command = "echo ${{{expression}}} >> ran.log" }}
        }}"#
    )
}

#[test]
fn the_only_instance_is_the_whole_block() {
    let both = r#"join(",", terraform_data.node[*].output, [terraform_data.node[count.index].output])"#;
    assert_eq!(applied(&nodes("count = 1", both)).read("ran.log"), "made,made\n");
}

#[test]
fn each_instance_of_a_module_has_its_own_leader() {
    let project =
        Project::new("module \"m\" {\n source = \"./m\"\n count = 2\n}\noutput \"ids\" { value = module.m[*].id }");
    let module = nodes(r#"for_each = toset(["a", "b", "c"])"#, r#"terraform_data.node["b"].id"#);
    project.write("m/main.tf", &(module + "\noutput \"id\" { value = terraform_data.node[\"b\"].id }"));
    project.init(LOAM);
    project.run(LOAM, "apply -auto-approve");
    let ids: Vec<String> = serde_json::from_str(&project.run(LOAM, "output -json ids")).unwrap();
    let ran = project.read("ran.log");
    assert_eq!(ids.iter().map(|id| ran.matches(id).count()).collect::<Vec<_>>(), [3, 3], "{ran}");
}

#[test]
fn instances_that_would_wait_for_each_other_are_refused_in_the_plan() {
    for expression in [
        "terraform_data.node[count.index].id",
        "length(terraform_data.node)",
        "coalesce(terraform_data.node[0].id, terraform_data.node[1].id)",
    ] {
        let said = project(&nodes("count = 2", expression)).fail(LOAM, "plan");
        assert_has(&said, &["A provisioner names its own block", expression, "Use self"]);
        assert_eq!(said.matches("Error:").count(), 1, "{said}");
    }
}

#[test]
fn a_follower_is_not_planned_without_its_leader() {
    let project = project(&nodes("count = 2", "terraform_data.node[0].output"));
    let follower = "apply -auto-approve -target=terraform_data.node[1]";
    assert_has(&project.fail(LOAM, follower), &["terraform_data.node[0] does not exist yet"]);
    project.run(LOAM, "apply -auto-approve -target=terraform_data.node[0]");
    project.run(LOAM, follower);
    assert_eq!(project.read("ran.log"), "made\nmade\n");
}
