//! Which files of a source travel in its saved plan, and which of them the plan's digest covers.
//!
//! Nothing shows ahead what a provider or a command will open during an apply. So a file counts as used when planning
//! read it, wrote it or can be seen to name it, and the others go along as far as they fit.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use crate::config::{Config, Folder, Source};
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::{File, Plan};
use crate::run::folder::Listing;
use crate::value::Value;

const MAX_USED_BYTES: u64 = 512 << 20;
/// For what else is in the modules' folders.
const MAX_NEAR_BYTES: u64 = 64 << 20;
/// For the rest of the source. Each open Plan keeps a copy in etcd.
const MAX_FAR_BYTES: u64 = 16 << 20;
/// What a file's name and mode take, roughly.
const BYTES_PER_ENTRY: u64 = 128;

pub struct Luggage {
    pub used: BTreeSet<PathBuf>,
    pub spare: BTreeSet<PathBuf>,
    /// How many files stay behind.
    left: usize,
}

impl Luggage {
    /// `before` and `after` list the source around the planning of the root module in `dir`.
    pub fn choose(before: &Listing, after: &Listing, dir: &Path, config: &Config, plan: &Plan) -> Result<Self> {
        let folders: BTreeSet<&str> = config.modules.iter().map(|node| &*node.dir).collect();
        let mut finder = Finder::new(after, dir, &folders);
        let written = after.entries.iter().filter(|(name, now)| before.entries.get(*name) != Some(now));
        // A folder changes with each file that is made in it.
        let written = written.filter(|(name, now)| !now.kind.is_dir() || !before.entries.contains_key(*name));
        finder.used.extend(written.map(|(name, _)| name.clone()));
        plan.files_read.iter().for_each(|path| finder.add(&dir.join(path)));
        let is_auto_loaded = |name: &String| name.starts_with("terraform.tfvars") || name.contains(".auto.tfvars");
        let auto_loaded = Folder::new(dir.into()).list(".")?.into_iter().filter(is_auto_loaded);
        auto_loaded.for_each(|name| finder.add(&dir.join(name)));
        // Providers that the source brings along can be had nowhere else.
        finder.add(&dir.join("terraform.d/plugins"));
        for folder in folders {
            for name in config.snapshot.list(folder)? {
                finder.add_configuration(&dir.join(folder), &config.snapshot.read(folder, &name)?.text);
            }
        }
        let changes = plan.changes.iter().filter(|change| change.is_visible());
        let values = changes.flat_map(|change| [&change.before, &change.after]).chain(plan.variables.values());
        values.for_each(|value| finder.add_value(value));
        finder.finish()
    }

    /// All of it, if `fits` takes its size.
    pub fn pack(&self, source: &Listing, fits: impl Fn(u64) -> bool) -> Result<Option<BTreeMap<String, File>>> {
        let all = || self.used.iter().chain(&self.spare);
        let size = all().filter_map(|name| source.entries.get(name)).map(|entry| entry.size).sum();
        fits(size).then(|| source.pack(all())).transpose()
    }

    pub fn warning(&self) -> Option<Diagnostic> {
        let summary =
            format!("The saved plan leaves out {} files of the source that the module does not name", self.left);
        (self.left > 0).then(|| Diagnostic::warning(summary).hint("If the apply needs one, name its path in a local."))
    }
}

struct Finder<'a> {
    source: &'a Listing,
    root_module: &'a Path,
    modules: BTreeSet<PathBuf>,
    /// The last part of every path, which rules out nearly all words without a system call.
    names: FxHashSet<&'a OsStr>,
    tried: FxHashSet<PathBuf>,
    used: BTreeSet<PathBuf>,
}

impl<'a> Finder<'a> {
    fn new(source: &'a Listing, root_module: &'a Path, folders: &BTreeSet<&str>) -> Self {
        Self {
            source,
            root_module,
            modules: folders.iter().filter_map(|folder| locate(source, &root_module.join(folder))).collect(),
            names: source.entries.keys().filter_map(|path| path.file_name()).collect(),
            tried: FxHashSet::default(),
            used: BTreeSet::new(),
        }
    }

    fn add_configuration(&mut self, module: &Path, text: &str) {
        let code = text.lines().map(str::trim_start).filter(|line| !line.starts_with('#') && !line.starts_with("//"));
        for word in code.flat_map(words) {
            // What follows `${path.module}` starts with a slash.
            let word = word.trim_start_matches('/');
            self.add_named(module, word);
            self.add_named(self.root_module, word);
        }
    }

    fn add_value(&mut self, value: &Value) {
        match value.as_str() {
            Some(text) => {
                let whole = Some(text).filter(|text| could_be_path(text));
                whole.into_iter().chain(words(text)).for_each(|word| self.add_named(self.root_module, word));
            }
            None => value.members().for_each(|member| self.add_value(member)),
        }
    }

    fn add_named(&mut self, base: &Path, word: &str) {
        if Path::new(word).file_name().is_some_and(|name| self.names.contains(name)) {
            self.add(&base.join(word));
        }
    }

    /// Adds a file, or a folder with all that is in it, and whatever their links lead to.
    fn add(&mut self, path: &Path) {
        let mut paths = vec![path.to_owned()];
        while let Some(path) = paths.pop() {
            let is_new = self.tried.insert(path.clone());
            let Some(found) = is_new.then(|| locate(self.source, &path)).flatten() else { continue };
            // Naming a module, or a folder above one, says nothing of the files in it.
            if self.modules.range(found.clone()..).next().is_some_and(|module| module.starts_with(&found)) {
                continue;
            }
            for (name, entry) in self.source.under(&found) {
                if self.used.insert(name.clone()) && entry.kind.is_symlink() {
                    paths.push(self.source.root.join(name));
                }
            }
        }
    }

    fn finish(self) -> Result<Luggage> {
        let Self { source, modules, used, .. } = self;
        let size = |names: &BTreeSet<PathBuf>| -> u64 {
            names.iter().filter_map(|name| source.entries.get(name)).map(|entry| entry.size + BYTES_PER_ENTRY).sum()
        };
        if size(&used) > MAX_USED_BYTES {
            let largest = used.iter().max_by_key(|name| source.entries.get(*name).map(|entry| entry.size));
            let summary = format!("The files that this plan uses are larger than {} MiB", MAX_USED_BYTES >> 20);
            return Err(Diagnostic::error(summary)
                .detail(format!("The largest is {}.", largest.cloned().unwrap_or_default().display()))
                .hint("A saved plan must hold them. Keep large files in a bucket or an image.")
                .into());
        }
        let (mut spare, mut near, mut far) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for (name, entry) in source.entries.iter().filter(|(name, _)| !used.contains(*name)) {
            // Any link may be on the way to a file that is used.
            let group = if entry.kind.is_symlink() || modules.contains(name) {
                &mut spare
            } else if name.ancestors().any(|folder| modules.contains(folder)) {
                &mut near
            } else {
                &mut far
            };
            group.insert(name.clone());
        }
        let mut left = 0;
        for (group, room) in [(near, MAX_NEAR_BYTES), (far, MAX_FAR_BYTES)] {
            if size(&group) <= room {
                spare.extend(group);
            } else {
                left += group.iter().filter_map(|name| source.entries.get(name)).filter(|it| it.kind.is_file()).count();
            }
        }
        Ok(Luggage { used, spare, left })
    }
}

/// Where in the source a path leads, if it does.
fn locate(source: &Listing, path: &Path) -> Option<PathBuf> {
    Some(path.canonicalize().ok()?.strip_prefix(&source.root).ok()?.to_owned())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"._-/+@".contains(c)).filter(|word| could_be_path(word))
}

/// A plain word that is also the name of a folder is seldom meant as one.
fn could_be_path(word: &str) -> bool {
    word.contains(['/', '.'])
}
