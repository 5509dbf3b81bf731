//! `show`, `output`, `console`, `graph` and `validate`, beside OpenTofu's.

use crate::support::{Folder, assert_has, feed, json};

const MODULE: &str = r#"
variable "size" {
  default = 123456789012345678901234567890.5
  validation {
    condition     = var.size > 0
    error_message = "Too small."
  }
}
resource "tls_private_key" "key" { algorithm = "ED25519" }
resource "tls_cert_request" "request" {
  private_key_pem = tls_private_key.key.private_key_pem
  dns_names       = ["a", "b"]
  subject { common_name = "a" }
}
resource "null_resource" "n" {
  for_each = toset(["x"])
  triggers = { open = jsonencode({ a = [1] }), shut = sensitive("CANARY") }
}
output "text" { value = "two\nlines" }
output "mixed" { value = { size = var.size, set = toset([true]), none = null } }
output "secret" {
  value     = "CANARY"
  sensitive = true
}
"#;

#[test]
fn the_state_reads_as_it_does_in_opentofu() {
    let folder = Folder::applied(MODULE);
    folder.tofu_ok("init -plugin-dir=PLUGINS");
    for line in [
        "output",
        "output -json",
        "output text",
        "output secret",
        "output -raw text",
        "output -json mixed",
        "output -show-sensitive",
        "state show -no-color tls_cert_request.request",
        "state show -no-color 'null_resource.n[\"x\"]'",
    ] {
        assert_eq!(folder.ok(line), folder.tofu_ok(line), "{line}");
    }
    let [mut ours, mut theirs] = [folder.ok("show -json"), folder.tofu_ok("show -json")].map(|text| json(&text));
    assert!(ours["terraform_version"].take().is_string() && theirs["terraform_version"].take().is_string());
    assert_eq!(ours, theirs);
    assert_has(&folder.ok("show -json terraform.tfstate"), "123456789012345678901234567890.5");

    let shown = folder.ok("show");
    assert_has(&shown, "secret = (sensitive value)");
    assert!(!shown.contains("CANARY") && !shown.contains("PRIVATE KEY"), "{shown}");
    folder.fails("output txt", "Did you mean \"text\"?");
    folder.fails("output -raw mixed", "-raw cannot print");
}

#[test]
fn the_console_prints_what_opentofus_does() {
    let folder = Folder::applied("variable \"v\" { default = 1 }\nresource \"terraform_data\" \"d\" { input = [1] }");
    for input in ["var.v\n\nterraform_data.d\n", "[1,\r\n2]", "type(toset([\"a\"]))\nexit\n1\n", "1\nnothing\n2\n"] {
        let (ours, theirs) = (folder.typing("console -var=v=2", input), feed(folder.tofu("console -var=v=2"), input));
        assert_eq!((ours.code, ours.out), (theirs.code, theirs.out), "{input}");
    }
}

#[test]
fn the_graph_comes_in_two_languages() {
    let folder = Folder::new(
        "resource \"terraform_data\" \"a\" {}\nresource \"terraform_data\" \"b\" { input = terraform_data.a.id }",
    );
    assert_has(&folder.ok("graph"), "  \"terraform_data.b\" -> \"terraform_data.a\";\n");
    let mermaid = folder.ok("graph -format=mermaid");
    let id = |name: &str| mermaid.lines().find_map(|line| line.strip_suffix(&format!("[\"{name}\"]"))).unwrap().trim();
    assert_has(&mermaid, &format!("{} --> {}\n", id("terraform_data.b"), id("terraform_data.a")));
}

#[test]
fn validate_locates_errors_as_opentofu_does() {
    let folder = Folder::new("variable \"needed\" {}\noutput \"o\" { value = var.needed }\n");
    assert_has(&folder.ok("validate"), "Success!");
    assert_eq!(json(&folder.ok("validate -json")), json(&folder.tofu_ok("validate -json")));

    folder.write("more.tf", "\noutput \"p\" { value = var.neded }\n");
    folder.fails("validate", "Did you mean");
    let ours = json(&folder.run("validate -json").exits(1).out);
    let theirs = json(&feed(folder.tofu("validate -json"), "").out);
    for place in
        ["/valid", "/error_count", "/diagnostics/0/severity", "/diagnostics/0/range", "/diagnostics/0/snippet/code"]
    {
        assert_eq!(ours.pointer(place).unwrap(), theirs.pointer(place).unwrap(), "{place}");
    }
}
