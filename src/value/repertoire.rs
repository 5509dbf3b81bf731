//! Characters as OpenTofu knows them. Its tables are of Unicode 15.0, and Rust's move on with each release.

use std::sync::LazyLock;

use regex::Regex;

/// A letter, mark, number, punctuation or symbol.
pub fn is_printable(character: char) -> bool {
    static PRINTABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\pL\pM\pN\pP\pS&&\p{Age=15.0}]").expect("a valid pattern"));
    character.is_ascii_graphic() || !character.is_ascii() && PRINTABLE.is_match(character.encode_utf8(&mut [0; 4]))
}

/// `other`, which is `character` in another case, unless either of them is too new to have a case.
pub fn recased(character: char, other: char) -> char {
    if other != character && is_printable(character) && is_printable(other) { other } else { character }
}
