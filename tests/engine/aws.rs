//! The cycle on the AWS provider, which runs only where it can reach nothing but moto.

use std::env;
use std::process::Command;

use crate::cycle::cycle;
use crate::support::{LOAM, Project, succeed};

const ISOLATED: &str = "LOAM_TEST_ISOLATED";

/// Runs the calling test again, inside the namespaces of `with-moto`.
fn on_moto(first: &str, second: &str) {
    if env::var_os(ISOLATED).is_some() {
        return cycle(&Project::new(include_str!("cycle/aws.tf")), first, second, 33);
    }
    let mut isolated = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/lib/with-moto"));
    isolated.args(["env", &format!("{ISOLATED}=1")]).arg(env::current_exe().unwrap());
    let report = succeed(isolated.args(["--exact", std::thread::current().name().unwrap()]));
    assert!(report.contains("1 passed"), "{report}");
}

#[test]
fn opentofu_finds_nothing_to_change_after_loam() {
    on_moto(LOAM, "tofu");
}

#[test]
fn loam_finds_nothing_to_change_after_opentofu() {
    on_moto("tofu", LOAM);
}
