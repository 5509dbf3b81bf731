//! Expressions chosen by hand.

use crate::oracle::compare_lines;

#[test]
fn numbers_match_opentofu() {
    compare_lines(include_str!("data/numbers.exprs"));
}
