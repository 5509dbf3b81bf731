//! Carrying a working folder from the machine that plans to the one that applies.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use crate::diagnostic::{Diagnostic, Result, cannot};
use crate::plan::File;

/// What a folder held at one moment, by path inside it.
pub struct Listing {
    /// With no link in it.
    pub root: PathBuf,
    pub entries: BTreeMap<PathBuf, Entry>,
}

#[derive(PartialEq, Eq)]
pub struct Entry {
    pub kind: fs::FileType,
    pub size: u64,
    /// Differs after any write.
    changed: (i64, i64),
}

impl Listing {
    /// Leaves out git's own files, and providers, which an apply installs for itself.
    pub fn of(root: &Path) -> Result<Self> {
        let root = root.canonicalize().map_err(|error| cannot("read", root, error))?;
        let carried = |path: &Path| !path.ends_with(".git") && !path.ends_with(".terraform/providers");
        let mut entries = BTreeMap::new();
        for found in walkdir::WalkDir::new(&root).min_depth(1).into_iter().filter_entry(|found| carried(found.path())) {
            let found = found.map_err(|error| Diagnostic::error("Cannot list the working folder").detail(error))?;
            let path = found.path();
            let metadata = path.symlink_metadata().map_err(|error| cannot("read", path, error))?;
            let size = if metadata.is_file() { metadata.len() } else { 0 };
            let entry = Entry { kind: metadata.file_type(), size, changed: (metadata.ctime(), metadata.ctime_nsec()) };
            entries.insert(path.strip_prefix(&root).unwrap_or(path).to_owned(), entry);
        }
        Ok(Self { root, entries })
    }

    /// `path`, and all that is in it.
    pub fn under<'a>(&'a self, path: &Path) -> impl Iterator<Item = (&'a PathBuf, &'a Entry)> {
        self.entries.range(path.to_owned()..).take_while(move |(found, _)| found.starts_with(path))
    }

    /// Reads some of the entries, for `Plan::files`.
    pub fn pack<'a>(&self, names: impl IntoIterator<Item = &'a PathBuf>) -> Result<BTreeMap<String, File>> {
        let mut files = BTreeMap::new();
        for name in names {
            let file = read(&self.root.join(name)).map_err(|error| cannot("read", name, error))?;
            files.extend(file.map(|file| (name.to_string_lossy().into_owned(), file)));
        }
        Ok(files)
    }
}

/// Writes `files` into the empty folder `root`.
pub fn unpack_folder(files: &BTreeMap<String, File>, root: &Path) -> Result<()> {
    // Links come last, so that nothing is written through one.
    let (links, others): (Vec<_>, Vec<_>) = files.iter().partition(|(_, file)| matches!(file, File::Link { .. }));
    for (name, file) in others.into_iter().chain(links) {
        let relative = Path::new(name);
        let inside = relative.components().all(|part| matches!(part, Component::Normal(_)))
            && !relative.ancestors().skip(1).any(|folder| folder != Path::new("") && root.join(folder).is_symlink());
        if !inside {
            return Err(Diagnostic::error(format!("The saved plan names {name:?}, outside its folder")).into());
        }
        let path = root.join(relative);
        write(&path, file).map_err(|error| cannot("write", &path, error))?;
    }
    Ok(())
}

/// `None` for a socket or a pipe, which means nothing on another machine.
fn read(path: &Path) -> io::Result<Option<File>> {
    let metadata = path.symlink_metadata()?;
    Ok(if metadata.is_symlink() {
        Some(File::Link { target: path.read_link()?.to_string_lossy().into_owned() })
    } else if metadata.is_file() {
        Some(File::Regular { content: fs::read(path)?.into(), mode: metadata.permissions().mode() & 0o777 })
    } else {
        metadata.is_dir().then_some(File::Folder)
    })
}

fn write(path: &Path, file: &File) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match file {
        File::Folder => fs::create_dir_all(path),
        File::Link { target } => symlink(target, path),
        File::Regular { content, mode } => {
            fs::write(path, content)?;
            fs::set_permissions(path, fs::Permissions::from_mode(*mode))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pack_folder(root: &Path) -> Result<BTreeMap<String, File>> {
        let listing = Listing::of(root)?;
        listing.pack(listing.entries.keys())
    }

    #[test]
    fn a_folder_comes_back_as_it_was() {
        let (from, to) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::create_dir_all(from.path().join("a/empty")).unwrap();
        write(&from.path().join("a/run.sh"), &File::Regular { content: "true".into(), mode: 0o750 }).unwrap();
        symlink("a/run.sh", from.path().join("link")).unwrap();
        let files = pack_folder(from.path()).unwrap();
        assert_eq!(files.len(), 4);
        unpack_folder(&files, to.path()).unwrap();
        assert_eq!(pack_folder(to.path()).unwrap(), files);
    }

    #[test]
    fn nothing_is_written_outside_the_folder() {
        let link = File::Link { target: "..".into() };
        for names in [&["../out"][..], &["up", "up/out"]] {
            let outer = tempfile::tempdir().unwrap();
            let root = outer.path().join("root");
            fs::create_dir(&root).unwrap();
            let files = names.iter().map(|name| (name.to_string(), link.clone())).collect();
            assert!(unpack_folder(&files, &root).is_err());
            assert!(!outer.path().join("out").is_symlink());
        }
    }
}
