//! The stock lock: a record lock on the state file, and a note beside it that names the holder.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::files;
use crate::state::{LockError, LockInfo};

/// Held until dropped, or until the process ends.
pub struct FileLock {
    file: File,
    path: PathBuf,
    /// The file was made only to carry the lock.
    created: bool,
}

impl FileLock {
    pub fn take(path: &Path, info: &LockInfo) -> Result<Self, LockError> {
        files::create_folder(path)?;
        let Some(lock) = Self::try_lock(path).map_err(files::failed("lock", path))? else {
            let holder = fs::read(note_path(path)).ok().and_then(|note| serde_json::from_slice(&note).ok());
            return Err(LockError::Held(holder.unwrap_or_default()));
        };
        let (note, info) = (note_path(path), LockInfo { path: path.display().to_string(), ..info.clone() });
        (files::private().create(true).truncate(true).open(&note))
            .and_then(|mut file| file.write_all(&serde_json::to_vec(&info)?))
            .map_err(files::failed("write", &note))?;
        Ok(lock)
    }

    fn try_lock(path: &Path) -> io::Result<Option<Self>> {
        loop {
            let created = fs::symlink_metadata(path).is_err();
            let file = files::private().create(true).open(path)?;
            match set_lock(&file, libc::F_WRLCK as _) {
                Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => return Ok(None),
                other => other?,
            }
            // The last holder may have removed the file after it was opened here.
            let locked = file.metadata()?.ino();
            if files::unless_missing(fs::metadata(path))?.is_some_and(|named| named.ino() == locked) {
                return Ok(Some(Self { file, path: path.into(), created }));
            }
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(note_path(&self.path));
        if self.created && fs::metadata(&self.path).is_ok_and(|file| file.len() == 0) {
            let _ = fs::remove_file(&self.path);
        }
        // Closing is not enough while a child that is being started still shares the descriptor.
        let _ = set_lock(&self.file, libc::F_UNLCK as _);
    }
}

fn note_path(state: &Path) -> PathBuf {
    let name = state.file_name().unwrap_or_default();
    let mut note = OsString::from(if name.as_encoded_bytes().starts_with(b".") { "" } else { "." });
    note.extend([name, ".lock.info".as_ref()]);
    state.with_file_name(note)
}

/// Takes an open file description lock. It conflicts with the stock tools' POSIX lock, but unlike theirs it survives
/// the closing of another descriptor, as when a module reads its own state.
#[expect(unsafe_code, reason = "neither std nor rustix offers this kind of lock")]
fn set_lock(file: &File, kind: libc::c_short) -> io::Result<()> {
    let whole_file = libc::flock { l_type: kind, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: the descriptor is open, and `whole_file` outlives the call, which only reads it.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &raw const whole_file) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
