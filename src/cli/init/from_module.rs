//! `init -from-module`: start a folder as a copy of a module.

use std::path::Path;
use std::{fs, io};

use crate::config::{self, Folder, is_local, join};
use crate::diagnostic::{Diagnostic, Result, cannot};
use crate::install::packages::{Address, Fetcher};
use crate::run::Run;

pub async fn copy(Run { dir, data_dir, install, .. }: &Run, source: &str) -> Result<()> {
    let cannot = |error: io::Error| cannot("fill", dir, error);
    if fs::read_dir(dir).map_err(cannot)?.flatten().any(|entry| entry.path() != *data_dir) {
        let refusal = Diagnostic::error(format!("{} is not empty", dir.display()));
        return Err(refusal.hint("-from-module copies a module only into an empty folder.").into());
    }
    let is_relative = matches!(source.split('/').next(), Some("." | ".."));
    let source = if is_relative { format!("{}/{source}", dir.display()) } else { source.into() };
    let package = tempfile::tempdir_in(dir).map_err(cannot)?;
    let fetched = Fetcher::new(install).fetch(&Address::module(&source, None)?, None, package.path()).await?;
    let module = package.path().join(fetched.subdir);
    check_stands_alone(&module)?;
    for entry in fs::read_dir(module).map_err(cannot)? {
        let entry = entry.map_err(cannot)?;
        // What another folder installed, and the backend that it chose, are not part of its module.
        if entry.file_name() != ".terraform" {
            fs::rename(entry.path(), dir.join(entry.file_name())).map_err(cannot)?;
        }
    }
    Ok(())
}

/// In the copy, `../` would name whatever lies beside the user's folder. Other mistakes are reported from the copy.
fn check_stands_alone(module: &Path) -> Result<()> {
    let Some(module) = config::load_root(&Folder::new(module.into())).value else { return Ok(()) };
    let leaves = |source: &str| is_local(source) && join(".", source).split('/').next() == Some("..");
    let Some(call) = module.calls.values().find(|call| leaves(&call.source)) else { return Ok(()) };
    let refusal = Diagnostic::error("The module to copy calls a module outside its own folder");
    Err(refusal.at(&call.source_expr.span).hint("Copy a folder that holds both.").into())
}
