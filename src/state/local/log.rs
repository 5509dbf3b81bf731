//! The journal file: a header line, then for each write a line with a checksum and a JSON list of records.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::files;
use crate::diagnostic::{Diagnostic, Result};
use crate::state::Record;

const HEADER: &[u8] = b"loam journal 1\n";

pub struct Log {
    file: File,
    path: PathBuf,
    length: u64,
}

impl Log {
    /// Fails if there is a journal already: it may end in a torn line, so it must be committed first.
    pub fn create(path: PathBuf) -> Result<Self> {
        files::create_folder(&path)?;
        let file = files::private().create_new(true).open(&path).map_err(files::failed("create", &path))?;
        Ok(Self { file, path, length: 0 })
    }

    pub fn append(&mut self, line: &[u8]) -> Result<()> {
        let first = self.length == 0;
        let bytes = [if first { HEADER } else { b"" }, line].concat();
        let written = self.file.write_all_at(&bytes, self.length).and_then(|()| self.file.sync_data());
        written.inspect_err(|_| drop(self.file.set_len(self.length))).map_err(files::failed("write", &self.path))?;
        if first {
            files::sync_folder(&self.path)?;
        }
        self.length += bytes.len() as u64;
        Ok(())
    }

    pub fn length(&self) -> u64 {
        self.length
    }
}

pub fn encode(records: &[Record]) -> Vec<u8> {
    let mut json = serde_json::to_string(records).expect("records have only text keys");
    // Attributes keep their stored layout, and in JSON a line break is only ever white space.
    if json.contains('\n') {
        json = json.replace('\n', " ");
    }
    format!("{} {json}\n", checksum(json.as_bytes())).into_bytes()
}

/// Leaves out a torn last line: its write never returned, so nothing was done on the strength of it.
pub fn decode(bytes: &[u8], path: &Path) -> Result<Vec<Record>> {
    let unreadable = |line: usize| {
        Diagnostic::error("The journal is damaged, or from a later release")
            .detail(format!("Line {line} cannot be read."))
            .hint("It holds changes that the state lacks. Import the objects that it names before you remove it.")
            .about(path.display())
    };
    let Some(body) = bytes.strip_prefix(HEADER) else {
        return if bytes.contains(&b'\n') { Err(unreadable(1).into()) } else { Ok(Vec::new()) };
    };
    let mut records = Vec::new();
    for (number, line) in (2..).zip(body.split_inclusive(|&byte| byte == b'\n')) {
        let Some(line) = line.strip_suffix(b"\n") else { break };
        records.extend(decode_line(line).ok_or_else(|| unreadable(number))?);
    }
    Ok(records)
}

fn decode_line(line: &[u8]) -> Option<Vec<Record>> {
    let (sum, json) = str::from_utf8(line).ok()?.split_once(' ')?;
    serde_json::from_str(json).ok().filter(|_| sum == checksum(json.as_bytes()))
}

fn checksum(json: &[u8]) -> String {
    hex::encode(&Sha256::digest(json)[..8])
}
