//! The known differences from OpenTofu, which the comparisons leave out.

use loam::value::{format_console, json};

use crate::{oracle, world};

pub fn known() -> impl Iterator<Item = (&'static str, &'static str)> {
    super::lines(include_str!("cases/differences.txt")).map(|line| line.rsplit_once(" => ").expect("a result"))
}

#[test]
fn each_known_difference_is_as_recorded() {
    let folder = super::folder();
    std::fs::write(folder.path().join("variables.tf"), world::VARIABLES).expect("the folder is writable");
    let answers = oracle::ask(folder.path(), &known().map(|(text, _)| text).collect::<Vec<_>>());
    for ((text, expected), theirs) in known().zip(answers) {
        let ours = world::evaluate_in(folder.path(), &world::parse(text).expect("it parses"));
        let summary = match &ours {
            Err(_) => "fails".to_owned(),
            Ok(value) if !value.is_wholly_known() => "unknown".to_owned(),
            Ok(value) if !value.marks().is_empty() => "marked".to_owned(),
            Ok(value) => json::encode_plain(value).expect("a plain value"),
        };
        assert_eq!(summary, expected, "{text}");
        assert_ne!(ours.ok().as_ref().map(format_console), theirs.ok(), "{text} no longer differs");
    }
}
