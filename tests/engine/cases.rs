//! The scenarios in `cases/`. `CASE=NAME` runs only those whose file name holds NAME.

use std::fs;

#[test]
fn every_case_agrees_with_opentofu() {
    let only = std::env::var("CASE").unwrap_or_default();
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/engine/cases")).unwrap().map(Result::unwrap);
    let mut cases: Vec<(String, String)> = files
        .map(|file| (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap()))
        .filter(|(name, _)| name.contains(&only))
        .collect();
    assert!(!cases.is_empty(), "no case matches {only:?}");
    cases.sort();
    crate::scenario::assert_all_agree(cases.into_iter());
}
