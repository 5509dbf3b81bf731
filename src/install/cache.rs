//! Folders that never change once they are published, shared by every run that has the same cache.
//!
//! An entry is `entries/NAME/{lease,content/}`. It appears and goes by one rename, so a kill leaves no half of one.
//! `lease` holds the content's size. Whoever uses the entry has a shared lock on it, and eviction needs the exclusive one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::files;
use crate::provider::SCHEMA_FOLDER;

const DEFAULT_LIMIT: u64 = 10 << 30;
const LEASE: &str = "lease";
const CONTENT: &str = "content";

/// A draft this young may not have taken its lock yet.
const DRAFT_GRACE: Duration = Duration::from_secs(60);

/// Cheap to clone. Everything in it can be made again, and loam works with one that is absent or read-only.
/// Whoever can write to it is trusted. Its methods block.
#[derive(Clone, Default)]
pub struct Cache {
    root: Option<PathBuf>,
    limit: Option<u64>,
    held: Arc<Mutex<Vec<Entry>>>,
    published_bytes: Arc<AtomicU64>,
}

/// A folder that stays as it is for as long as this lives.
pub struct Entry {
    path: PathBuf,
    _lease: File,
    /// Where the content is, if the cache could not take it.
    temporary: Option<TempDir>,
}

/// A private folder to fill. Dropping it removes it.
pub struct Draft {
    cache: Cache,
    folder: TempDir,
    lease: File,
}

impl Cache {
    /// `limit` is in bytes, 10 GiB by default.
    pub fn new(root: PathBuf, limit: Option<u64>) -> Self {
        Self::at(Some(root), limit)
    }

    /// Another cache, with this one's limit.
    pub fn moved_to(&self, root: PathBuf) -> Self {
        Self::new(root, self.limit)
    }

    pub(super) fn at(root: Option<PathBuf>, limit: Option<u64>) -> Self {
        Self { root, limit, held: Arc::default(), published_bytes: Arc::default() }
    }

    pub fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    /// `key` is any text that settles the content, such as a digest or a commit id with what it is of.
    pub fn get(&self, key: &str) -> Option<Entry> {
        let folder = self.place("entries", key)?;
        let lease = File::open(folder.join(LEASE)).ok()?;
        lease.lock_shared().ok()?;
        // It may have been evicted between the opening and the lock.
        if fs::metadata(folder.join(LEASE)).ok()?.ino() != lease.metadata().ok()?.ino() {
            return None;
        }
        // A machine that loses power may keep the rename and not the data. An emptied module would plan a destroy.
        if io::read_to_string(&lease).ok()? != files::size(&folder.join(CONTENT)).to_string() {
            self.remove(&folder);
            return None;
        }
        let _ = lease.set_modified(SystemTime::now());
        Some(Entry { path: folder.join(CONTENT), _lease: lease, temporary: None })
    }

    /// The draft is made in `spare`, such as the data folder, if the cache cannot be written.
    pub fn draft(&self, spare: &Path) -> io::Result<Draft> {
        let start = |cache: Cache, parent: &Path| {
            fs::create_dir_all(parent)?;
            let folder = tempfile::Builder::new().prefix(".draft-").tempdir_in(parent)?;
            let lease = File::options().read(true).write(true).create_new(true).open(folder.path().join(LEASE))?;
            lease.lock_shared()?;
            fs::create_dir(folder.path().join(CONTENT))?;
            Ok(Draft { cache, folder, lease })
        };
        let inside = self.root.as_ref().and_then(|root| start(self.clone(), &root.join("drafts")).ok());
        inside.map_or_else(|| start(Cache::default(), spare), Ok)
    }

    /// Keeps `entry` from eviction for as long as this cache or a clone of it lives.
    pub fn hold(&self, entry: Entry) {
        let mut held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        held.retain(|other| other.path != entry.path);
        held.push(entry);
    }

    /// Removes an entry that was found damaged, so that it can be published again.
    pub fn discard(&self, key: &str) {
        if let Some(folder) = self.place("entries", key) {
            self.remove(&folder);
        }
    }

    /// A short fact that [`Self::remember`] was given.
    pub fn recall(&self, key: &str) -> Option<String> {
        let note = File::open(self.place("notes", key)?).ok()?;
        let _ = note.set_modified(SystemTime::now());
        io::read_to_string(note).ok()
    }

    pub fn remember(&self, key: &str, text: &str) {
        if let Some(Err(error)) = self.place("notes", key).map(|path| files::replace(&path, text.as_bytes())) {
            tracing::debug!(%error, "cannot write to the cache");
        }
    }

    fn place(&self, kind: &str, key: &str) -> Option<PathBuf> {
        Some(self.root.as_ref()?.join(kind).join(hex::encode(Sha256::digest(key))))
    }

    /// Trimming reads every entry, so a run does it at its first entry and then once per hundredth of the limit.
    fn grew_by(&self, size: u64) {
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
        let (before, step) = (self.published_bytes.fetch_add(size, Ordering::Relaxed), limit / 100 + 1);
        if before == 0 || before / step != (before + size) / step {
            self.trim(limit);
        }
    }

    /// Removes what killed runs left, then whatever was used longest ago until the rest fits the limit.
    fn trim(&self, limit: u64) {
        let Some(root) = &self.root else { return };
        for draft in files::children(&root.join("drafts")) {
            let age = fs::metadata(&draft).and_then(|stat| stat.modified()).ok().and_then(|time| time.elapsed().ok());
            let in_use = || claim(&draft).is_err_and(|error| error.kind() != io::ErrorKind::NotFound);
            if age.is_some_and(|age| age > DRAFT_GRACE) && !in_use() {
                let _ = fs::remove_dir_all(&draft);
            }
        }
        let kinds = ["entries", "notes", "hashes", SCHEMA_FOLDER].map(|kind| root.join(kind));
        let mut items: Vec<_> = kinds.iter().flat_map(|kind| files::children(kind)).filter_map(measure).collect();
        items.sort();
        let mut total: u64 = items.iter().map(|(_, size, _)| size).sum();
        for (_, size, path) in items {
            if total <= limit {
                break;
            }
            if fs::remove_file(&path).is_ok() || claim(&path).is_ok_and(|_lease| self.remove(&path)) {
                total -= size;
            }
        }
    }

    fn remove(&self, entry: &Path) -> bool {
        let bin = self.root.as_ref().and_then(|root| tempfile::tempdir_in(root.join("drafts")).ok());
        bin.is_some_and(|bin| fs::rename(entry, bin.path().join(CONTENT)).is_ok())
    }
}

/// The exclusive lock on an entry or a draft, if nobody uses it.
fn claim(folder: &Path) -> io::Result<File> {
    let lease = File::options().write(true).open(folder.join(LEASE))?;
    lease.try_lock()?;
    Ok(lease)
}

/// When an entry or a loose file was last used, and its size.
fn measure(path: PathBuf) -> Option<(SystemTime, u64, PathBuf)> {
    let stat = fs::metadata(&path).ok()?;
    if stat.is_file() {
        return Some((stat.modified().ok()?.max(stat.accessed().ok()?), stat.blocks() * 512, path));
    }
    let lease = path.join(LEASE);
    let size = fs::read_to_string(&lease).ok()?.parse().unwrap_or_default();
    Some((fs::metadata(lease).ok()?.modified().ok()?, size, path))
}

impl Entry {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// False if the folder goes when this is dropped.
    pub fn is_cached(&self) -> bool {
        self.temporary.is_none()
    }
}

impl Draft {
    /// The folder to fill. It exists, and is empty at first.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join(CONTENT)
    }

    /// A place for a file that is not part of the content, such as an archive. Publishing removes it.
    pub fn scratch_file(&self) -> PathBuf {
        self.folder.path().join("scratch")
    }

    /// If another run published `key` first, that run's entry is the result.
    pub fn publish(mut self, key: &str) -> Entry {
        let _ = fs::remove_file(self.scratch_file());
        if let Some(target) = self.cache.place("entries", key) {
            match self.move_to(&target) {
                Ok(size) => {
                    self.folder.disable_cleanup(true);
                    self.cache.grew_by(size);
                    return Entry { path: target.join(CONTENT), _lease: self.lease, temporary: None };
                }
                Err(error) => tracing::debug!(%error, "cannot publish to the cache"),
            }
        }
        let path = self.path();
        self.cache.get(key).unwrap_or(Entry { path, _lease: self.lease, temporary: Some(self.folder) })
    }

    /// Gives the entry's size.
    fn move_to(&mut self, target: &Path) -> io::Result<u64> {
        let size = files::size(&self.path());
        write!(self.lease, "{size}")?;
        fs::create_dir_all(target.parent().unwrap_or(target))?;
        fs::rename(self.folder.path(), target).map(|()| size)
    }
}
