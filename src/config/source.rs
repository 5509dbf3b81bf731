//! Where configuration files come from: a folder on disk, or the snapshot in a saved plan.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use serde::{Deserialize, Serialize};

use super::ProviderName;
use crate::address::ModulePath;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, SourceFile, Str};
use crate::eval::path::{join, relative};
use crate::eval::{DiskFiles, Environment, Evaluator};
use crate::syntax::{MAX_FILE_SIZE, decode};

/// Folders are named as `path.module` names them: relative to the root module, which is `.`.
pub trait Source {
    /// The names of the files in a folder, sorted.
    fn list(&self, dir: &str) -> Result<Vec<String>>;

    fn read(&self, dir: &str, name: &str) -> Result<Arc<SourceFile>>;

    /// The folder of the module that a call names.
    fn locate(&self, call: &CallSite) -> Result<String>;

    /// Tells of a remote call some time before `locate` asks for it, so that several can be fetched at once.
    fn announce(&self, _call: &CallSite) {}

    /// Evaluates module sources, which may read other files.
    fn evaluator(&self) -> Evaluator {
        Evaluator::constant()
    }

    /// Where a call led in an earlier load. It then leads there again, whatever its source evaluates to now.
    fn saved_call(&self, _path: &ModulePath) -> Option<FollowedCall> {
        None
    }

    /// The provider configurations that an earlier load was given from outside.
    fn saved_providers(&self) -> Vec<ProviderName> {
        Vec::new()
    }
}

/// A `module` block, with its `source` and `version` evaluated.
pub struct CallSite<'a> {
    /// The address of the module that it makes.
    pub path: &'a ModulePath,
    /// The caller's folder.
    pub dir: &'a str,
    pub source: &'a str,
    pub version: Option<&'a str>,
    /// The nearest enclosing module whose source is not a local path.
    pub package: Option<&'a ModulePath>,
}

impl CallSite<'_> {
    pub fn is_local(&self) -> bool {
        is_local(self.source)
    }
}

/// The values of a call's `source` and `version`, and the folder that they name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FollowedCall {
    pub source: String,
    pub version: Option<String>,
    pub dir: String,
}

/// A root module on disk, and the modules that it reaches by local paths.
#[derive(Clone, Debug)]
pub struct Folder {
    root: PathBuf,
}

impl Folder {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    /// The name of the folder at `path`. Links are resolved, since `..` in a linked module starts at its target.
    fn resolve(&self, path: String) -> io::Result<String> {
        let root = self.root.canonicalize()?;
        let target = root.join(&path).canonicalize()?;
        fs::read_dir(&target)?;
        if Path::new(&join(&root.to_string_lossy(), &path)) == target {
            return Ok(path);
        }
        Ok(relative(&root.to_string_lossy(), &target.to_string_lossy()))
    }
}

impl Source for Folder {
    fn list(&self, dir: &str) -> Result<Vec<String>> {
        let path = self.root.join(dir);
        let entries = fs::read_dir(&path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = entries.map_err(|error| unreadable(path.display(), &error))?;
        let files = entries.iter().filter(|entry| !entry.path().is_dir());
        let mut names: Vec<String> = files.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        Ok(names)
    }

    fn read(&self, dir: &str, name: &str) -> Result<Arc<SourceFile>> {
        let name = join(dir, name);
        read_file(&self.root.join(&name), &name)
    }

    fn locate(&self, call: &CallSite) -> Result<String> {
        if !call.is_local() {
            let error = Diagnostic::error(format!("{} is not installed", call.path));
            return Err(error.hint("Run \"loam init\".").into());
        }
        let path = join(call.dir, &call.source.replace('\\', "/"));
        self.resolve(path.clone()).map_err(|error| unreadable(format_args!("the module folder {path}"), &error))
    }

    fn evaluator(&self) -> Evaluator {
        let files = Arc::new(DiskFiles::new(self.root.clone()));
        Evaluator::new(Environment { files, ..Evaluator::constant().environment().clone() })
    }
}

/// Every configuration file that a load read, and where each module call led. Saved plans store it.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The text of each file, by folder and name.
    folders: BTreeMap<String, BTreeMap<String, String>>,
    /// By the module's address.
    calls: BTreeMap<String, FollowedCall>,
    /// The provider configurations that came from outside, by name and alias. Their values are never saved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) supplied: Vec<(Str, Option<Str>)>,
}

impl Snapshot {
    pub(super) fn add_file(&mut self, dir: &str, name: &str, text: &str) {
        self.folders.entry(dir.into()).or_default().insert(name.into(), text.into());
    }

    pub(super) fn add_call(&mut self, path: &ModulePath, call: FollowedCall) {
        self.calls.insert(path.to_string(), call);
    }

    pub(super) fn has_files(&self, dir: &str) -> bool {
        self.folders.contains_key(dir)
    }
}

impl Source for Snapshot {
    fn list(&self, dir: &str) -> Result<Vec<String>> {
        Ok(self.folders.get(dir).into_iter().flat_map(BTreeMap::keys).cloned().collect())
    }

    fn read(&self, dir: &str, name: &str) -> Result<Arc<SourceFile>> {
        let text = self.folders.get(dir).and_then(|files| files.get(name));
        text.map(|text| SourceFile::new(join(dir, name), text)).ok_or_else(|| not_saved("file"))
    }

    fn locate(&self, _call: &CallSite) -> Result<String> {
        Err(not_saved("module"))
    }

    fn saved_call(&self, path: &ModulePath) -> Option<FollowedCall> {
        self.calls.get(&path.to_string()).cloned()
    }

    fn saved_providers(&self) -> Vec<ProviderName> {
        self.supplied.iter().cloned().map(|(name, alias)| ProviderName { name, alias }).collect()
    }
}

/// Prints only the folders: the text may hold secrets.
impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.folders.keys()).finish()
    }
}

fn not_saved(what: &str) -> Diagnostics {
    Diagnostic::error(format!("The saved plan does not hold this {what}")).hint("Plan again.").into()
}

fn unreadable(what: impl fmt::Display, error: &io::Error) -> Diagnostics {
    Diagnostic::error(format!("Cannot read {what}")).detail(error).into()
}

/// Reads at most one byte past the limit on size, so that an endless file is refused too.
pub(super) fn read_file(path: &Path, name: &str) -> Result<Arc<SourceFile>> {
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_SIZE as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(name, &error))?;
    decode(name, bytes)
}

pub fn is_local(source: &str) -> bool {
    ["./", "../", ".\\", "..\\"].iter().any(|prefix| source.starts_with(prefix))
}
