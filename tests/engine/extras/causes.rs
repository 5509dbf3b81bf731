//! Why a change is planned.

use super::applied;
use crate::support::{LOAM, Project};

const EXAMPLE: &str = include_str!("../../../examples/causes/main.tf");

fn why(project: &Project, command: &str) -> Vec<String> {
    let said = project.run(LOAM, command);
    assert!(!said.contains("CANARY"), "{said}");
    let lines = said.split_once("Why:\n\n").map_or("", |(_, rest)| rest).lines();
    lines.map_while(|line| line.strip_prefix("  # ")).map(str::to_owned).collect()
}

#[test]
fn a_variable_an_edit_and_drift_are_told_apart() {
    let project = applied(EXAMPLE);
    let promised: Vec<_> = EXAMPLE.lines().filter_map(|line| line.strip_prefix("#   # ")).collect();
    assert_eq!(why(&project, "plan -var=stage=live"), promised);
    assert_eq!(
        why(&project, "plan -replace=random_pet.server"),
        ["local_file.hosts: content <- random_pet.server.id <- the request for random_pet.server"]
    );

    project.write("main.tf", &EXAMPLE.replace("shop-", "store-"));
    assert_eq!(why(&project, "plan")[1], "random_pet.server: prefix <- local.prefix <- an edit at main.tf:16");
    project.write("main.tf", &EXAMPLE.replace("hosts.txt", "names.txt"));
    assert_eq!(why(&project, "plan"), ["local_file.hosts: filename <- an edit at main.tf:24"]);
    project.write("main.tf", EXAMPLE);
    project.write("hosts.txt", "scribbled");
    assert_eq!(why(&project, "plan"), ["local_file.hosts: a change to local_file.hosts outside of loam"]);
}

#[test]
fn after_another_tool_a_cause_is_only_likely() {
    let project = Project::new(EXAMPLE);
    project.init("tofu");
    project.run("tofu", "apply -auto-approve");
    let expected = "random_pet.server: prefix <- local.prefix <- perhaps a new value of var.stage";
    assert_eq!(why(&project, "plan -var=stage=live")[1], expected);
}

#[test]
fn causes_pass_through_modules_keys_data_sources_and_files() {
    let project = Project::new(
        r#"
        variable "same" { default = 1 }
        variable "size" { default = 1 }
        variable "secret" {
          default   = "CANARY-1"
          sensitive = true
        }
        module "m" {
          source = "./m"
          in     = var.secret
        }
        data "local_file" "read" { filename = "a.txt" }
        resource "null_resource" "many" { count = var.size }
        resource "null_resource" "user" {
          triggers = { same = var.same, out = module.m.out }
        }
        resource "terraform_data" "each" {
          for_each = { data = data.local_file.read.content }
          input    = each.value
        }
        resource "terraform_data" "file" { input = [var.same, file("b.txt")] }
        "#,
    );
    project.write("m/main.tf", "variable \"in\" {}\noutput \"out\" { value = var.in }");
    ["a.txt", "b.txt"].iter().for_each(|name| project.write(name, "one"));
    project.init(LOAM);
    project.run(LOAM, "apply -auto-approve");
    ["a.txt", "b.txt"].iter().for_each(|name| project.write(name, "two"));
    let expected = [
        "null_resource.many[1]: a new value of var.size",
        "null_resource.user: triggers <- module.m.output.out <- module.m.var.in <- a new value of var.secret",
        "terraform_data.each[\"data\"]: input <- each.value <- data.local_file.read.content <- a new result of data.local_file.read",
        "terraform_data.file: input <- a new result of file()",
    ];
    assert_eq!(why(&project, "plan -var=size=2 -var=secret=CANARY-2"), expected);
}

#[test]
fn a_long_chain_is_cut_short_and_keeps_its_origin() {
    let link = |at| format!("resource \"terraform_data\" \"r{at}\" {{ input = terraform_data.r{}.output }}\n", at - 1);
    let first = "variable \"v\" { default = 1 }\nresource \"terraform_data\" \"r0\" { input = var.v }\n";
    let project = applied(&(1..10).map(link).fold(first.to_owned(), |all, link| all + &link));
    let last = why(&project, "plan -var=v=2").pop().unwrap();
    assert!(last.ends_with("terraform_data.r5.output <- (5 more) <- a new value of var.v"), "{last}");
}
