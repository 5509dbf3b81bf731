//! `yamldecode` and `yamlencode`.

mod decode;
mod encode;
mod scalar;

pub use decode::yamldecode;
pub use encode::yamlencode;

/// What YAML lets a document hold unescaped, in the Basic Multilingual Plane and apart from white space.
fn is_printable(character: char) -> bool {
    matches!(character, ' '..='~' | '\u{a0}'..='\u{fffd}')
}
