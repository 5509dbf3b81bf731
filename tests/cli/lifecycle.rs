//! `plan`, `apply`, `destroy` and `import`.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Folder, assert_has, finish};

const ONE: &str = r#"
variable "v" { default = "a" }
resource "terraform_data" "one" { input = var.v }
output "o" { value = terraform_data.one.output }
"#;

#[test]
fn a_module_goes_from_plan_to_destroy() {
    let folder = Folder::new(ONE);
    assert_has(&folder.run("plan -detailed-exitcode").exits(2).out, "Plan: 1 to add, 0 to change, 0 to destroy.");
    let applied = folder.ok("apply -auto-approve");
    assert_has(&applied, "terraform_data.one: Creating...\nterraform_data.one: Creation complete after");
    assert_has(&applied, "Apply complete! Resources: 1 added, 0 changed, 0 destroyed.\n\nOutputs:\n\no = \"a\"\n");
    assert_has(&folder.ok("plan -detailed-exitcode"), "No changes.");
    folder.tofu_ok("plan -detailed-exitcode");
    assert_has(&folder.ok("destroy -auto-approve"), "Destroy complete! Resources: 1 destroyed.");
    assert_eq!(folder.ok("state list"), "");
}

#[test]
fn a_saved_plan_is_private_and_applies_once_as_it_was_made() {
    let folder = Folder::new(ONE);
    folder.write("saved", "readable by all");
    let planned = folder.ok("plan -var=v=b -out=saved");
    assert_eq!(folder.path("saved").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_has(&planned, &folder.ok("show saved"));
    folder.write("main.tf", "no longer valid");
    folder.fails("apply -var=v=c saved", "var.v had another value");
    folder.fails("apply -target=a.b saved", "cannot be used with");
    folder.fails("destroy saved", "another mode");
    folder.fails("TF_WORKSPACE=other apply saved", "is for workspace \"default\"");
    folder.fails("apply main.tf", "not a plan that loam saved");
    assert_has(&folder.ok("TF_VAR_v=ignored apply -var=v=b saved"), "o = \"b\"");
    folder.fails("apply saved", "stale");
}

#[test]
fn an_empty_folder_plans_only_a_destroy() {
    let folder = Folder::applied(ONE);
    std::fs::remove_file(folder.path("main.tf")).unwrap();
    folder.fails("apply -auto-approve", "No configuration files");
    assert_has(&folder.ok("destroy -auto-approve"), "1 destroyed");
}

#[test]
fn an_apply_finishes_when_nobody_reads_its_output() {
    let folder = Folder::new(ONE);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(finish(folder.loam("apply -auto-approve").stdout(writer).spawn().unwrap()).exits(0).err, "");
    assert_eq!(folder.ok("output -raw o"), "a");
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let folder = Folder::applied(ONE);
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    assert_has(&finish(folder.loam("state pull").stdout(full).spawn().unwrap()).exits(1).err, "Cannot write");
}

#[test]
fn import_takes_an_id_that_begins_with_a_dash() {
    let folder = Folder::new("resource \"random_string\" \"s\" { length = 4 }");
    folder.ok("init -plugin-dir=PLUGINS");
    assert_has(&folder.ok("import -no-color random_string.s -abc"), "Import successful!");
    assert_has(&folder.ok("state show random_string.s"), "\"-abc\"");
    folder.ok("plan -detailed-exitcode");
}

#[test]
fn generated_configuration_imports_with_no_change() {
    let folder = Folder::new(
        r#"
terraform {
  required_providers {
    chance = { source = "hashicorp/random" }
  }
}
provider "chance" { alias = "other" }
import {
  to       = random_integer.i
  id       = "5,1,9,$${x} \"y\""
  provider = chance.other
}
"#,
    );
    folder.ok("init -plugin-dir=PLUGINS");
    assert_has(&folder.ok("plan -generate-config-out=new.tf"), "# (config will be generated)");
    let block = r#"resource "random_integer" "i" {
  provider = chance.other
  keepers  = null
  max      = 9
  min      = 1
  seed     = "$${x} \"y\""
}
"#;
    assert_has(&folder.read("new.tf"), block);
    folder.fails("plan -generate-config-out=new.tf", "already exists");
    assert_has(&folder.ok("apply -auto-approve"), "1 imported, 0 added, 0 changed, 0 destroyed.");
}

#[test]
fn similar_warnings_are_shown_once() {
    let check =
        |name| format!("check \"{name}\" {{\n assert {{\n condition = var.v == 1\n error_message = \"No.\"\n }}\n}}\n");
    let folder = Folder::new(&format!("{ONE}{}{}", check("a"), check("b")));
    assert_has(&folder.ok("plan"), "(and 1 more like it)");
    assert_eq!(folder.ok("plan -consolidate-warnings=false").matches("Warning:").count(), 2);
    let compact = folder.ok("plan -compact-warnings");
    assert!(compact.contains("Warnings:\n\n- ") && !compact.contains("var.v == 1"), "{compact}");
}
