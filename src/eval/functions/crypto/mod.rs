//! Hashes, identifiers and decryption.

mod private_key;

use std::io::Read;

use sha2::Digest;
use uuid::Uuid;

use super::call::{Call, Failure, Result};
use super::encoding::{base64_argument, decoded_text, to_base64};
use super::filesystem;
use crate::value::Value;

const DEFAULT_BCRYPT_COST: u32 = 10;
/// Each step doubles the work, and this one takes about a minute.
const MAX_BCRYPT_COST: u32 = 20;

pub fn hex<Hash: Digest>(call: &Call) -> Result<Value> {
    Ok(Value::string(hex::encode(Hash::digest(call.text(0)))))
}

pub fn base64<Hash: Digest>(call: &Call) -> Result<Value> {
    Ok(to_base64(Hash::digest(call.text(0))))
}

pub fn file_hex<Hash: Digest>(call: &Call) -> Result<Value> {
    Ok(Value::string(hex::encode(file_digest::<Hash>(call)?)))
}

pub fn file_base64<Hash: Digest>(call: &Call) -> Result<Value> {
    file_digest::<Hash>(call).map(to_base64)
}

fn file_digest<Hash: Digest>(call: &Call) -> Result<Vec<u8>> {
    let (mut file, mut hash, mut buffer) = (filesystem::open(call)?, Hash::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer).map_err(|error| filesystem::unreadable(call, &error))? {
            0 => return Ok(hash.finalize().to_vec()),
            length => hash.update(&buffer[..length]),
        }
    }
}

pub fn bcrypt(call: &Call) -> Result<Value> {
    let cost = match call.arguments.get(1).map(|_| call.integer(1)).transpose()? {
        None | Some(..4) => DEFAULT_BCRYPT_COST,
        Some(cost) if cost <= MAX_BCRYPT_COST.into() => cost as u32,
        Some(_) => return Err(Failure::at(1, format!("must be at most {MAX_BCRYPT_COST}"))),
    };
    if call.text(0).len() > 72 {
        return Err(Failure::at(0, "must be at most 72 bytes long"));
    }
    let hash =
        bcrypt::hash_with_result(call.text(0), cost).map_err(|error| Failure::new("hashing failed").because(error))?;
    Ok(Value::string(hash.format_for_version(bcrypt::Version::TwoA)))
}

pub fn uuid(_: &Call) -> Result<Value> {
    Ok(Value::string(Uuid::new_v4().to_string()))
}

pub fn uuidv5(call: &Call) -> Result<Value> {
    let namespace = match call.text(0) {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => other.parse().map_err(|_| Failure::at(0, "must be \"dns\", \"url\", \"oid\", \"x500\" or a UUID"))?,
    };
    Ok(Value::string(Uuid::new_v5(&namespace, call.text(1).as_bytes()).to_string()))
}

pub fn rsadecrypt(call: &Call) -> Result<Value> {
    let ciphertext = base64_argument(call)?;
    let key = private_key::parse(call.text(1)).ok_or_else(|| {
        Failure::at(1, "must be an RSA private key with no passphrase, in PKCS #1, PKCS #8 or OpenSSH PEM form")
    })?;
    decoded_text(&key.pkcs1v15_decrypt(&ciphertext).map_err(|_| Failure::at(0, "cannot be decrypted with this key"))?)
}
