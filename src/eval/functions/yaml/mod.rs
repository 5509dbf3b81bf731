//! `yamldecode` and `yamlencode`.

mod decode;
mod encode;
mod scalar;

pub use decode::yamldecode;
pub use encode::yamlencode;
