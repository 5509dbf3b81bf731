//! RSA private keys in PEM form.

use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::DecodePrivateKey;
use rsa::{BoxedUint, PrivateKey};

use crate::eval::functions::encoding::from_base64;

/// Text around the key and white space inside it are passed over, which the `rsa` crate's own reader refuses.
pub fn parse(pem: &str) -> Option<PrivateKey> {
    let (label, rest) = pem.split_once("-----BEGIN ")?.1.split_once("-----")?;
    let bytes = from_base64(&rest.split_once("-----END ")?.0.replace([' ', '\t'], ""))?;
    match label {
        "RSA PRIVATE KEY" => PrivateKey::from_pkcs1_der(&bytes).ok(),
        "PRIVATE KEY" => PrivateKey::from_pkcs8_der(&bytes).ok(),
        "OPENSSH PRIVATE KEY" => openssh(&bytes),
        _ => None,
    }
}

fn openssh(bytes: &[u8]) -> Option<PrivateKey> {
    let ([cipher, _derivation, _options], rest) = fields(bytes.strip_prefix(b"openssh-key-v1\0")?)?;
    let ([_public, private], _) = fields(rest.strip_prefix(&1u32.to_be_bytes())?)?;
    // Two check words come first.
    let ([algorithm, n, e, d, _coefficient, p, q], _) = fields(private.get(8..)?)?;
    if cipher != b"none" || algorithm != b"ssh-rsa" {
        return None;
    }
    let number = |bytes: &[u8]| BoxedUint::from_be_slice_vartime(bytes.trim_prefix(&[0]));
    PrivateKey::from_components(number(n), number(e), number(d), vec![number(p), number(q)]).ok()
}

/// Reads fields that each start with their length.
fn fields<const N: usize>(mut bytes: &[u8]) -> Option<([&[u8]; N], &[u8])> {
    let mut fields = [&[][..]; N];
    for field in &mut fields {
        let (length, rest) = bytes.split_first_chunk()?;
        (*field, bytes) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    }
    Some((fields, bytes))
}
