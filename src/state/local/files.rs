//! Private, durable files.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Diagnostics, Result, cannot};

/// Options for writing a file that, if it is new, only its owner can read.
pub fn private() -> OpenOptions {
    let mut options = File::options();
    options.write(true).mode(0o600);
    options
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    unless_missing(fs::read(path)).map_err(failed("read", path))
}

pub fn remove(path: &Path) -> Result<()> {
    unless_missing(fs::remove_file(path)).map(drop).map_err(failed("remove", path))
}

/// Replaces the file atomically. The new name is durable after `sync_folder`.
pub fn replace(path: &Path, parts: &[&[u8]]) -> Result<()> {
    // One fixed name, so that killed runs do not pile up copies of the state.
    let draft = path.with_added_extension("tmp");
    let write = || {
        let mut file = private().create(true).truncate(true).open(&draft)?;
        parts.iter().try_for_each(|part| file.write_all(part))?;
        file.sync_data()?;
        fs::rename(&draft, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft))).map_err(failed("write", path))
}

pub fn create_folder(file: &Path) -> Result<()> {
    let folder = folder_of(file);
    fs::create_dir_all(&folder).map_err(failed("create", &folder))
}

pub fn sync_folder(file: &Path) -> Result<()> {
    let folder = folder_of(file);
    File::open(&folder).and_then(|opened| opened.sync_all()).map_err(failed("flush", &folder))
}

fn folder_of(file: &Path) -> PathBuf {
    file.parent().filter(|parent| !parent.is_empty()).unwrap_or(Path::new(".")).into()
}

pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub fn failed(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Diagnostics {
    move |error| cannot(verb, path, error).into()
}

/// Names the file that the messages are about.
pub fn about(path: &Path) -> impl FnOnce(Diagnostics) -> Diagnostics {
    move |diagnostics| diagnostics.map(|each| each.about(path.display()))
}
