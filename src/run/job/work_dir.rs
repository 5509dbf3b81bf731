//! A Job's working folder, and the `Run` of the root module in it.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Job, downloads};
use crate::diagnostic::{Diagnostic, Result, cannot};
use crate::engine::Event;
use crate::run::Run;
use crate::value::Redactor;

impl Job {
    pub(super) fn source_dir(&self) -> PathBuf {
        self.ticket.work_dir.join("source")
    }

    pub(super) fn clear_folder(&self) -> Result<()> {
        remove(&self.source_dir())
    }

    pub(super) fn fresh_folder(&self) -> Result<()> {
        self.clear_folder()?;
        let folder = self.source_dir();
        Ok(DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .map_err(|error| cannot("create", &folder, error))?)
    }

    /// The root module's folder in the source, with no link in its name. `subdir` is where `spec.source.path` starts.
    pub(super) fn root_folder(&self, subdir: &Path) -> Result<PathBuf> {
        let path = &self.inputs.path;
        let folder = self.inside_source(&subdir.join(path)).ok().filter(|found| self.source_dir().join(found).is_dir());
        let folder = folder.ok_or_else(|| {
            Diagnostic::error(format!("The source has no folder {path:?}"))
                .hint("Correct spec.source.path. It cannot lead out of the source.")
        })?;
        // What an `init` on another machine left could name any folder as a module or a provider.
        remove(&self.source_dir().join(&folder).join(".terraform"))?;
        Ok(folder)
    }

    /// Where a path of the source leads. What lies outside the source is not found.
    pub(super) fn inside_source(&self, path: &Path) -> io::Result<PathBuf> {
        let source = self.source_dir().canonicalize()?;
        Ok(source.join(path).canonicalize()?.strip_prefix(source).map_err(|_| io::ErrorKind::NotFound)?.to_owned())
    }

    pub(super) fn run_in(&self, folder: &Path) -> Result<Run> {
        let (secrets, span) = (self.secrets.clone(), tracing::Span::current());
        let mut run = Run::new(self.source_dir().join(folder).components().collect());
        run.install = downloads::settings(&self.inputs.credentials, &self.ticket.downloads, self.source_dir())?;
        // A Pod's folder goes with it, and a process empties the source's.
        run.rescue_dir = self.ticket.server.as_ref().map(|_| self.ticket.work_dir.clone());
        run.plugin_dirs = self.ticket.plugin_dirs.clone();
        run.workspace = self.inputs.terraform_workspace.clone();
        run.parallelism = self.inputs.parallelism;
        run.cancel = self.stop.token.clone();
        run.patience = self.inputs.grace.mul_f32(0.8);
        run.observer = Arc::new(move |event| span.in_scope(|| log(&event, &secrets)));
        run.outputs_inherit_sensitivity = true;
        Ok(run)
    }
}

/// Removes whatever is there, and follows no link.
fn remove(path: &Path) -> Result<()> {
    let remove = |found: fs::Metadata| if found.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    match path.symlink_metadata().and_then(remove) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(cannot("remove", path, error).into()),
        _ => Ok(()),
    }
}

fn log(event: &Event, secrets: &Redactor) {
    let (address, news) = match event {
        Event::Started { address, activity, .. } => (address, format!("{activity:?} started")),
        Event::Finished { address, activity, elapsed, failed, .. } => {
            let end = if *failed { "failed" } else { "finished" };
            (address, format!("{activity:?} {end} after {elapsed:.1?}"))
        }
        Event::Output { address, line } => (address, line.clone()),
    };
    // An instance's key can be a copy of a secret too.
    tracing::info!("{}", secrets.scrub(&format!("{address}: {news}")));
}
