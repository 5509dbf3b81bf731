//! Expressions chosen by hand.

use crate::oracle::compare_lines;

#[test]
fn a_tour_of_the_language_matches_opentofu() {
    compare_lines(include_str!("data/tour.exprs"));
}

#[test]
fn numbers_match_opentofu() {
    compare_lines(include_str!("data/numbers.exprs"));
}

#[test]
fn operators_and_conditionals_match_opentofu() {
    compare_lines(include_str!("data/operators.exprs"));
}

#[test]
fn accesses_loops_templates_and_calls_match_opentofu() {
    compare_lines(include_str!("data/structures.exprs"));
}

#[test]
fn an_attribute_is_found_however_its_accent_is_encoded() {
    compare_lines("{e\u{301} = 1}.e\u{301}\n{\u{e9} = 1}.e\u{301}\n{e\u{301} = 1}.\u{e9}\n{e = 1}.e\u{301}");
}
