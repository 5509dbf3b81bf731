//! Reading and committing the state file.
//!
//! The file is rewritten in place, never renamed over. A stock tool that waits for the lock keeps the file open, and
//! after a rename it would read a stale state and write its own to a file with no name. What makes a commit atomic is
//! `.next`: it holds the whole commit before the state is touched, and a reader that finds it goes by it.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::log::{self, Log};
use super::{files, history, notes};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::state::{InDoubt, Notes, ReadError, State, Stored};

const FORMAT: u32 = 1;

/// How often a reader without the lock starts again because a commit overtook it.
const READ_ATTEMPTS: usize = 10;

/// The whole of `.in-doubt`, and the first line of `.next`.
#[derive(Serialize, Deserialize)]
struct Doubts {
    format: u32,
    in_doubt: Vec<InDoubt>,
    /// The hash of the state file that this commit replaces.
    replaces: String,
}

impl Doubts {
    fn read(bytes: &[u8], path: &Path) -> Result<Self> {
        serde_json::from_slice(bytes).ok().filter(|doubts: &Self| doubts.format == FORMAT).ok_or_else(|| {
            Diagnostic::error("The record of unfinished changes is damaged, or from a later release")
                .hint("Check the objects that it names before you remove it.")
                .about(path.display())
                .into()
        })
    }
}

/// Enough to tell whether another writer has been at work.
#[derive(PartialEq)]
struct Fingerprint {
    state_hash: String,
    journal_length: u64,
}

pub struct StateFile {
    path: PathBuf,
    seen: Fingerprint,
    log: Option<Log>,
    backed_up: bool,
}

impl StateFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, seen: Fingerprint { state_hash: hash(b""), journal_length: 0 }, log: None, backed_up: false }
    }

    pub fn read(&mut self) -> std::result::Result<Stored, ReadError> {
        self.backed_up = false;
        for _ in 1..READ_ATTEMPTS {
            let before = self.stamp();
            let stored = self.read_once();
            if self.stamp() == before {
                return stored;
            }
        }
        self.read_once()
    }

    pub fn salvage(&mut self, state: State) -> Result<Stored> {
        let (journal, doubts_path) = (self.beside("journal"), self.beside("in-doubt"));
        let (log, _) = self.look()?;
        let in_doubt = files::read(&doubts_path)?
            .and_then(|doubts| Doubts::read(&doubts, &doubts_path).ok())
            .map(|doubts| doubts.in_doubt);
        let notes = match notes::read(&self.beside("notes")) {
            Err(ReadError::Damaged(_)) => {
                notes::write(&self.beside("notes"), Notes::default()).map(|()| Notes::default())?
            }
            other => other?,
        };
        let snapshot = Stored { state, in_doubt: in_doubt.unwrap_or_default(), notes, pending_journal: true };
        Ok(Stored::salvage(snapshot, log::decode(&log.unwrap_or_default(), &journal).unwrap_or_default()))
    }

    pub fn write_notes(&self, changes: &Notes) -> Result<()> {
        let path = self.beside("notes");
        notes::read(&path)?.changed_by(changes).map_or(Ok(()), |notes| notes::write(&path, notes))
    }

    pub fn append(&mut self, line: &[u8]) -> Result<()> {
        let log = match self.log.take() {
            Some(log) => log,
            None => Log::create(self.beside("journal"))?,
        };
        let log = self.log.insert(log);
        log.append(line)?;
        self.seen.journal_length = log.length();
        Ok(())
    }

    pub fn commit(&mut self, state: &[u8], in_doubt: Vec<InDoubt>) -> Result<()> {
        let (next, journal, doubts_path) = (self.beside("next"), self.beside("journal"), self.beside("in-doubt"));
        let previous = files::read(&self.path)?.unwrap_or_default();
        let journal_length = fs::metadata(&journal).map_or(0, |file| file.len());
        let found = Fingerprint { state_hash: hash(&previous), journal_length };
        if found != self.seen {
            return Err(overtaken(&self.path));
        }
        files::create_folder(&self.path)?;
        // Beside a `.next` the file may be torn, and the last backup is the better one.
        if !self.backed_up && !previous.is_empty() && !next.exists() {
            history::back_up(&self.path, &previous)?;
        }
        self.backed_up = true;

        let doubts = Doubts { format: FORMAT, in_doubt, replaces: found.state_hash };
        let doubts_json = serde_json::to_vec(&doubts).expect("doubts have only text keys");
        files::replace(&next, &[&doubts_json, b"\n", state])?;
        files::sync_folder(&next)?;

        self.overwrite(state).map_err(files::failed("write", &self.path))?;
        if doubts.in_doubt.is_empty() {
            files::remove(&doubts_path)
        } else {
            files::replace(&doubts_path, &[&doubts_json])
        }?;
        files::remove(&journal)?;
        self.log = None;
        self.seen = Fingerprint { state_hash: hash(state), journal_length: 0 };
        files::remove(&next)?;
        files::sync_folder(&next)
    }

    /// Never lets the file be empty or a mix of two states, either of which a stock tool would believe.
    fn overwrite(&self, state: &[u8]) -> std::io::Result<()> {
        let file = files::private().create(true).open(&self.path)?;
        file.set_len(1)?;
        file.write_all_at(state, 0)?;
        file.sync_data()
    }

    /// The journal and the state file, which the next commit expects to find unchanged.
    fn look(&mut self) -> Result<(Option<Vec<u8>>, Vec<u8>)> {
        let log = files::read(&self.beside("journal"))?;
        let bytes = files::read(&self.path)?.unwrap_or_default();
        self.seen = Fingerprint { state_hash: hash(&bytes), journal_length: log.as_ref().map_or(0, Vec::len) as u64 };
        Ok((log, bytes))
    }

    fn read_once(&mut self) -> std::result::Result<Stored, ReadError> {
        let (next, journal, doubts_path) = (self.beside("next"), self.beside("journal"), self.beside("in-doubt"));
        let unfinished = files::read(&next)?;
        let (log, bytes) = self.look()?;
        let (doubts, notes) = (files::read(&doubts_path)?, notes::read(&self.beside("notes"))?);
        let decode = || {
            if let Some(unfinished) = unfinished {
                return Ok(Stored { notes, ..self.recover(&unfinished, &bytes)? });
            }
            let doubts = doubts.map(|doubts| Doubts::read(&doubts, &doubts_path)).transpose()?;
            let snapshot = Stored {
                state: State::from_json(&bytes).map_err(files::about(&self.path))?,
                in_doubt: doubts.map_or_default(|doubts| doubts.in_doubt),
                notes,
                pending_journal: log.is_some(),
            };
            Stored::replay(snapshot, log::decode(&log.unwrap_or_default(), &journal)?).map_err(files::about(&journal))
        };
        decode().map_err(ReadError::Damaged)
    }

    /// Reads a commit that was cut short. It already includes the journal.
    fn recover(&self, unfinished: &[u8], current: &[u8]) -> Result<Stored> {
        let next = self.beside("next");
        let (doubts, state) = unfinished.split_at(memchr::memchr(b'\n', unfinished).map_or(0, |newline| newline + 1));
        let doubts = Doubts::read(doubts, &next)?;
        let ours = doubts.replaces == self.seen.state_hash || state.starts_with(current);
        if !ours && State::from_json(current).is_ok() {
            return Err(diverged(&self.path, &next));
        }
        let state = State::from_json(state).map_err(files::about(&next))?;
        Ok(Stored { state, in_doubt: doubts.in_doubt, pending_journal: true, ..Stored::default() })
    }

    fn stamp(&self) -> impl PartialEq + use<> {
        (fs::metadata(&self.path).ok().map(|file| (file.len(), file.modified().ok())), self.beside("next").exists())
    }

    fn beside(&self, extension: &str) -> PathBuf {
        self.path.with_added_extension(extension)
    }
}

fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn overtaken(path: &Path) -> Diagnostics {
    Diagnostic::error("Another writer changed the state")
        .detail(format!("{} is no longer as this run read it, so it was left alone.", path.display()))
        .hint("Let one run at a time use a state, and keep locking on.")
        .into()
}

fn diverged(path: &Path, next: &Path) -> Diagnostics {
    Diagnostic::error("There are two versions of the state")
        .detail(format!("A run was cut short while saving, and another tool has since written {}.", path.display()))
        .hint(format!(
            "That run's state follows the first line of {}. Keep the right one, then remove that file and the journal.",
            next.display()
        ))
        .into()
}
