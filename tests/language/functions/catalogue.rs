//! Which functions exist.

use std::collections::BTreeSet;
use std::process::Command;

use loam::eval::functions;

fn listed_by(tool: &str) -> Vec<String> {
    let output = Command::new(tool).args(["metadata", "functions", "-json"]).env("CHECKPOINT_DISABLE", "1").output();
    let listing: serde_json::Value = serde_json::from_slice(&output.expect("the tool runs").stdout).expect("JSON");
    listing["function_signatures"].as_object().expect("signatures by name").keys().cloned().collect()
}

#[test]
fn the_functions_are_those_of_opentofu_and_terraform() {
    let theirs: BTreeSet<String> = ["tofu", "terraform"].into_iter().flat_map(listed_by).collect();
    let ours: BTreeSet<String> =
        functions::names().flat_map(|name| [name.to_owned(), format!("core::{name}")]).collect();
    assert_eq!(ours, theirs);
}

#[test]
fn the_matrix_covers_each_function_whose_result_follows_from_plain_values() {
    let covered: BTreeSet<&str> = super::matrix::valid_calls().map(|(name, _)| name).collect();
    let others: BTreeSet<&str> = functions::names().filter(|name| !covered.contains(name)).collect();
    let tested_apart = ["bcrypt", "can", "convert", "plantimestamp", "rsadecrypt", "timestamp", "try", "uuid"];
    assert_eq!(others, BTreeSet::from(tested_apart));
}
