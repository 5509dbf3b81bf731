//! The text of a plan.

use crate::support::{Folder, assert_has};

/// The plan that changes a `terraform_data`'s input from one expression to another.
fn changed(before: &str, after: &str) -> String {
    let module = |input| format!("resource \"terraform_data\" \"d\" {{\n  input = {input}\n}}\n");
    let folder = Folder::applied(&module(before));
    folder.write("main.tf", &module(after));
    folder.ok("plan")
}

#[test]
fn collections_show_what_changed_and_a_little_around_it() {
    let plan = changed(
        r#"{ list = ["a", "b", "c", "d", "e", "f"], map = tomap({ a = 1, b = 2, same = 3 }), set = toset([1, 2]),
             rows = [{ name = "p", n = 1, z = 0 }], kind = 1, same = true }"#,
        r#"{ list = ["a", "b", "c", "X", "e", "f"], map = tomap({ b = 3, "c d" = 4, same = 3 }), set = toset([2, 3]),
             rows = [{ name = "p", n = 2, z = 0 }], kind = [], same = true }"#,
    );
    let expected = r#"
      ~ input  = {
          ~ kind = 1 -> []
          ~ list = [
                # (2 unchanged elements hidden)
                "c",
              - "d",
              + "X",
                "e",
                # (1 unchanged element hidden)
            ]
          ~ map  = {
              - "a"    = 1 -> null
              ~ "b"    = 2 -> 3
              + "c d"  = 4
                # (1 unchanged element hidden)
            }
          ~ rows = [
              ~ {
                  ~ n    = 1 -> 2
                    name = "p"
                    # (1 unchanged attribute hidden)
                },
            ]
          ~ set  = [
              - 1,
              + 3,
                # (1 unchanged element hidden)
            ]
            # (1 unchanged attribute hidden)
        }
"#;
    assert_has(&plan, expected);
}

#[test]
fn strings_are_opened_up_but_cannot_drive_the_terminal() {
    let plan = changed(
        r#"{ json = jsonencode({ a = 1, b = 2 }), lines = "a\nb\nc\n", raw = "", space = "[ 1 ]" }"#,
        r#"{ json = jsonencode({ a = 3, b = 2 }), lines = "a\nB\nc\n", raw = "a\n\u001b[2J", space = "[1]" }"#,
    );
    let expected = r#"
          ~ json  = jsonencode(
              ~ {
                  ~ a = 1 -> 3
                    # (1 unchanged attribute hidden)
                }
            )
          ~ lines = <<-EOT
                a
              - b
              + B
                c
            EOT
          ~ raw   = "" -> "a\n\u001b[2J"
          ~ space = jsonencode( # whitespace changes
                [
                    1,
                ]
            )
"#;
    assert_has(&plan, expected);
}

#[test]
fn a_secret_stays_hidden_even_in_a_providers_copy() {
    let before = r#"{ key = sensitive("CANARY-1"), text = "a\n${sensitive("CANARY-2")}", late = "CANARY-3" }"#;
    let plan = changed(before, r#"{ key = sensitive("CANARY-4"), late = sensitive("CANARY-3") }"#);
    assert_has(
        &plan,
        "# Warning: this becomes sensitive. The value is unchanged.\n          ~ late = (sensitive value)",
    );
    assert!(!plan.contains("CANARY"), "{plan}");

    let folder = Folder::new(
        r#"
resource "random_password" "p" { length = 20 }
resource "terraform_data" "d" { input = "CANARY-${random_password.p.result}" }
output "copy" { value = terraform_data.d.output }
"#,
    );
    folder.ok("init -plugin-dir=PLUGINS");
    for line in ["apply -auto-approve", "show", "state show terraform_data.d", "destroy -auto-approve"] {
        assert!(!folder.ok(line).contains("CANARY"), "{line}");
    }
}

/// From the first change to the end.
fn actions(plan: &str) -> &str {
    let (_, actions) = plan.split_once("will perform the following actions:").unwrap();
    actions.split("\n─").next().unwrap().trim()
}

#[test]
fn replacements_moves_imports_and_blocks_read_as_in_opentofu() {
    let folder = Folder::applied(
        r#"
resource "tls_private_key" "key" { algorithm = "ED25519" }
resource "tls_cert_request" "request" {
  private_key_pem = tls_private_key.key.private_key_pem
  subject {
    common_name  = "old"
    organization = "same"
  }
}
resource "null_resource" "many" {
  count    = 2
  triggers = { v = 1, same = "x" }
}
resource "terraform_data" "before" { input = "x" }
resource "terraform_data" "asked" {}
output "gone" { value = 1 }
output "grows" { value = { a = 1 } }
"#,
    );
    folder.write(
        "main.tf",
        r#"
resource "tls_private_key" "key" { algorithm = "ED25519" }
resource "tls_cert_request" "request" {
  private_key_pem = tls_private_key.key.private_key_pem
  subject {
    common_name  = "new"
    organization = "same"
  }
}
resource "null_resource" "many" {
  count    = 1
  triggers = { v = 2, same = "x" }
  lifecycle { create_before_destroy = true }
}
resource "terraform_data" "after" { input = "x" }
resource "terraform_data" "asked" {}
moved {
  from = terraform_data.before
  to   = terraform_data.after
}
import {
  to = random_integer.i
  id = "5,1,9"
}
resource "random_integer" "i" {
  min = 1
  max = 10
}
data "archive_file" "zip" {
  type        = "zip"
  output_path = "out.zip"
  source {
    filename = "a"
    content  = random_integer.i.id
  }
}
output "grows" { value = { a = 1, b = random_integer.i.result } }
"#,
    );
    let plan = "plan -no-color -replace=terraform_data.asked";
    folder.ok("init -plugin-dir=PLUGINS");
    folder.tofu_ok("init -plugin-dir=PLUGINS");
    assert_eq!(actions(&folder.ok(plan)), actions(&folder.tofu_ok(plan)));
}

#[test]
fn drift_is_shown_apart_from_changes() {
    let folder = Folder::applied("resource \"local_file\" \"f\" {\n  filename = \"f.txt\"\n  content  = \"x\"\n}");
    std::fs::remove_file(folder.path("f.txt")).unwrap();
    let plan = folder.ok("plan");
    let (drift, changes) = plan.split_once('─').unwrap();
    assert_has(drift, "changed outside of loam\n\n  # local_file.f has been deleted\n");
    assert_has(changes, "# local_file.f will be created");
    let refresh = folder.run("plan -refresh-only -detailed-exitcode").exits(2).out;
    assert!(refresh.contains("has been deleted") && !refresh.contains("will be created"), "{refresh}");
}

#[test]
fn forgotten_and_deposed_objects_are_explained() {
    let folder = Folder::applied("resource \"terraform_data\" \"kept\" {}\nresource \"terraform_data\" \"old\" {}");
    let mut state = crate::support::json(&folder.read("terraform.tfstate"));
    state["resources"][1]["instances"][0]["deposed"] = "0123abcd".into();
    folder.write("terraform.tfstate", &state.to_string());
    folder.write("main.tf", "removed {\n  from = terraform_data.kept\n  lifecycle { destroy = false }\n}");
    let plan = folder.ok("plan");
    assert_has(&plan, "# terraform_data.kept will be removed from the state but will not be destroyed\n");
    assert_has(&plan, "# terraform_data.old (deposed object 0123abcd) will be destroyed\n");
    assert_has(&plan, "Plan: 0 to add, 0 to change, 1 to destroy, 1 to forget.");
}
