//! Checksums, written as `ALGORITHM:HEX`.

use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

use super::messages;
use crate::diagnostic::{Diagnostics, Result};
use crate::install::files::hash;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Digest {
    algorithm: &'static str,
    hex: String,
}

/// With their lengths in hex. A checksum with no name is of the first that has its length.
const ALGORITHMS: [(&str, usize); 6] =
    [("md5", 32), ("sha1", 40), ("sha256", 64), ("sha384", 96), ("sha512", 128), ("blake3", 64)];

impl Digest {
    /// The digest at the end of a revision such as `main@sha1:...`.
    pub fn of_revision(revision: &str) -> Option<Self> {
        revision.rsplit('@').next()?.parse().ok()
    }

    pub fn hex(&self) -> &str {
        &self.hex
    }

    /// The digest of `content` by the algorithm of `like`, or else by SHA-256.
    pub fn measure(content: impl Read, like: Option<&Self>) -> io::Result<Self> {
        let algorithm = like.map_or("sha256", |like| like.algorithm);
        let hex = match algorithm {
            "md5" => hash::<md5::Md5>(content)?,
            "sha1" => hash::<sha1::Sha1>(content)?,
            "sha384" => hash::<sha2::Sha384>(content)?,
            "sha512" => hash::<sha2::Sha512>(content)?,
            "blake3" => blake3::Hasher::new().update_reader(content)?.finalize().to_string(),
            _ => hash::<sha2::Sha256>(content)?,
        };
        Ok(Self { algorithm, hex })
    }
}

impl FromStr for Digest {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        let (name, hex) = text.split_once(':').map_or((None, text), |(name, hex)| (Some(name), hex));
        if name == Some("file") {
            return Err(messages::unimplemented("A checksum in a file", "Write the checksum itself."));
        }
        let fits = |(known, length): &(&str, usize)| name.is_none_or(|name| name == *known) && hex.len() == *length;
        let found = ALGORITHMS.into_iter().find(fits).filter(|_| hex.bytes().all(|it| it.is_ascii_hexdigit()));
        found.map(|(algorithm, _)| Self { algorithm, hex: hex.to_lowercase() }).ok_or_else(messages::invalid_digest)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.algorithm, self.hex)
    }
}
