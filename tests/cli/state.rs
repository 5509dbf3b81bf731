//! `loam state`.

use crate::support::{Folder, assert_has, feed, json};

fn sample() -> Folder {
    let folder = Folder::new(
        r#"
resource "terraform_data" "a" {}
resource "terraform_data" "n" { count = 11 }
resource "terraform_data" "user" { input = terraform_data.a.id }
module "m" {
  source   = "./m"
  for_each = toset(["x", "y"])
}
"#,
    );
    folder.write("m/main.tf", "resource \"terraform_data\" \"inner\" {}");
    folder.ok("init");
    folder.ok("apply -auto-approve");
    folder
}

#[test]
fn list_filters_by_address_and_id() {
    let folder = sample();
    folder.tofu_ok("init");
    for filter in ["", "terraform_data.n", "module.m", "terraform_data.a 'module.m[\"y\"]'"] {
        assert_eq!(folder.ok(&format!("state list {filter}")), folder.tofu_ok(&format!("state list {filter}")));
    }
    let id = &json(&folder.ok("state pull"))["resources"][0]["instances"][0]["attributes"]["id"];
    assert_eq!(folder.ok(&format!("state list -id={id}")), "terraform_data.a\n");
    folder.fails("state list terraform_data.usr", "Did you mean \"terraform_data.user\"?");
}

#[test]
fn each_address_selects_all_of_its_instances_and_no_neighbour() {
    let folder = sample();
    folder.ok("state mv terraform_data.n 'module.m[\"x\"].module.deep.terraform_data.n'");
    folder.ok("state mv terraform_data.a module.m2.terraform_data.a");
    for (filter, count) in [
        ("module.m", 13),
        ("'module.m[\"x\"]'", 12),
        ("'module.m[\"x\"].terraform_data.inner'", 1),
        ("'module.m[\"x\"].module.deep.terraform_data.n'", 11),
        ("'module.m[\"x\"].module.deep.terraform_data.n[1]'", 1),
        ("module.m2 terraform_data.user module.m2.terraform_data.a", 2),
    ] {
        assert_eq!(folder.ok(&format!("state list {filter}")).lines().count(), count, "{filter}");
    }
    folder.fails("state list module.m module.m3", "nothing at module.m3");
}

#[test]
fn moves_and_removals_end_as_opentofus_do() {
    let (ours, theirs) = (sample(), Folder::new(""));
    theirs.write("terraform.tfstate", &ours.read("terraform.tfstate"));
    for line in [
        "mv -dry-run terraform_data.a terraform_data.z",
        "mv terraform_data.a terraform_data.user",
        "mv terraform_data.a null_resource.a",
        "mv terraform_data.absent terraform_data.z",
        "mv terraform_data.a terraform_data.b[0]",
        "mv terraform_data.n[3] terraform_data.single",
        "mv terraform_data.n module.new.terraform_data.n",
        "mv 'module.m[\"x\"]' module.new.module.deep",
        "mv terraform_data.single module.other",
        "mv module.new terraform_data.z",
        "rm module.new.terraform_data.n[1] module.m",
        "rm terraform_data.absent",
    ] {
        let line = format!("state {line}");
        assert_eq!(ours.run(&line).code, feed(theirs.tofu(&line), "").code, "{line}");
        assert_eq!(ours.ok("state list"), theirs.ok("state list"), "{line}");
    }
    assert_has(&json(&ours.ok("state pull")).to_string(), r#""dependencies":["terraform_data.b"]"#);
}

#[test]
fn push_refuses_an_older_or_unrelated_state() {
    let folder = sample();
    let old = folder.ok("state pull");
    folder.ok("state rm terraform_data.n");
    let serial = || json(&folder.ok("state pull"))["serial"].as_u64().unwrap();
    let before = serial();
    assert_has(&folder.typing("state push -", &old).exits(1).err, "serial is not higher");
    assert_has(&folder.typing("state push -", &sample().ok("state pull")).exits(1).err, "another lineage");
    folder.typing("state push -force -", "").exits(1);
    folder.typing("state push -force -", &old).exits(0);
    assert_eq!(serial(), before + 1);
    folder.ok("plan -detailed-exitcode");
}

#[test]
fn the_last_states_can_be_restored() {
    let folder = sample();
    let serials = || -> Vec<u64> {
        folder.ok("state history").lines().skip(1).map(|row| row.split(' ').next().unwrap().parse().unwrap()).collect()
    };
    (0..5).for_each(|index| drop(folder.ok(&format!("state rm terraform_data.n[{index}]"))));
    assert_eq!(serials(), [7, 6, 5, 4, 3]);
    folder.fails("state restore 2", "The history has no serial 2");
    assert_eq!(folder.ok("state restore 3"), "Restored serial 3 as serial 8.\n");
    assert_has(&folder.ok("plan"), "1 to add");
    assert_has(&folder.ok("state restore 7"), "No longer tracked: terraform_data.n[4]");

    folder.write("terraform.tfstate", "{ torn");
    folder.fails("state restore 8", "Pass -force");
    folder.ok("state restore -force 8");
    assert_has(&folder.ok("plan"), "1 to add");
}

#[test]
fn protection_follows_a_move() {
    let folder = Folder::applied("resource \"terraform_data\" \"a\" {\nlifecycle { prevent_destroy = true }\n}");
    folder.ok("state mv terraform_data.a terraform_data.b");
    folder.write("main.tf", "locals {}");
    folder.run("apply -auto-approve -keep-protection").exits(1);
    assert_eq!(folder.ok("state list"), "terraform_data.b\n");
    folder.ok("apply -auto-approve -unprotect=terraform_data.b");
}
