//! Runs as child processes, for a laptop or a cluster with no nodes.
//!
//! A run's standard input is its ticket file, locked. The kernel drops that lock when the run ends, so even a
//! controller that was started later can tell whether it lives.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::process::geteuid;

use super::Launch;
use crate::api::{Runner, names};
use crate::controller::agenda::Version;
use crate::controller::context::{Key, Scope};
use crate::controller::decide::{Progress, RunRecord};
use crate::controller::error::{Error, Result};
use crate::controller::inputs::{Checked, env_key, invalid};
use crate::diagnostic::{Diagnostic, Diagnostics};

pub struct Processes {
    pub executable: PathBuf,
    folder: PathBuf,
}

impl Processes {
    /// Keeps the cluster's runs under the user's cache folder, or failing that the temporary one.
    pub fn new(cluster: &kube::Config) -> Result<Self> {
        let executable =
            std::env::current_exe().map_err(failed("find loam's own binary", Path::new("/proc/self/exe")))?;
        let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        let caches = cache.into_iter().chain(std::env::home_dir().map(|home| home.join(".cache")));
        let own = format!("loam-runs-{}", geteuid().as_raw());
        let temporary = [std::env::temp_dir(), "/tmp".into()].map(|parent| parent.join(&own));
        let mut candidates = caches.map(|cache| cache.join("loam/runs")).chain(temporary);
        let runs = candidates.find(|folder| is_usable(folder)).ok_or_else(|| {
            Diagnostics::from(Diagnostic::error("No folder for runs can be written").hint("Set XDG_CACHE_HOME to one."))
        })?;
        // Clusters behind a tunnel, or in networks of their own, can have the same address.
        let identity = format!("{} {:?}", cluster.cluster_url, cluster.root_cert);
        Ok(Self { executable, folder: runs.join(names::derived("cluster", &identity)) })
    }

    pub fn work_dir(&self, key: &Key) -> PathBuf {
        self.folder.join(&key.namespace).join("work").join(&key.name)
    }

    pub fn cache_dir(&self, key: &Key) -> PathBuf {
        self.folder.join(&key.namespace).join("cache")
    }

    pub fn tickets(&self, key: &Key) -> PathBuf {
        self.folder.join(&key.namespace).join("tickets")
    }

    pub fn start(&self, scope: Scope<'_>, launch: &Launch<'_>) -> Result<()> {
        let folder = self.tickets(scope.key);
        let ticket =
            locked_file(&folder, &launch.name, &launch.ticket).map_err(failed("write a ticket in", &folder))?;
        let mut child = tokio::process::Command::new(&self.executable)
            .arg("job")
            .envs(scope.context.settings.runner_env.iter().cloned())
            .envs(launch.env.iter().map(|(name, value)| (name, OsStr::from_bytes(value))))
            .stdin(ticket)
            // Ctrl-C is for the controller. An apply goes on without it.
            .process_group(0)
            .spawn()
            .map_err(failed("start", &self.executable))?;
        tracing::info!(run = launch.name, pid = child.id(), "started a process");
        let (waker, key) = (scope.context.waker.clone(), scope.key.clone());
        let news = Version::end_of(&launch.name).into();
        tokio::spawn(async move {
            let status = child.wait().await;
            tracing::debug!(?status, "a process ended");
            waker.unbounded_send((key, news))
        });
        Ok(())
    }
}

fn ticket_of(record: &RunRecord) -> Option<PathBuf> {
    Some(record.tickets.as_ref()?.join(names::run(&record.stem, record.stage)))
}

pub fn progress(record: &RunRecord) -> Result<Progress> {
    let Some(path) = ticket_of(record) else { return Ok(Progress::Unstarted) };
    match File::open(&path).map_err(TryLockError::Error).and_then(|ticket| ticket.try_lock_shared()) {
        Ok(()) => Ok(Progress::Ended { cause: "its process is gone, and the controller's log may say why".into() }),
        Err(TryLockError::WouldBlock) => Ok(Progress::Alive { delay: None }),
        Err(TryLockError::Error(error)) if error.kind() == io::ErrorKind::NotFound => Ok(Progress::Unstarted),
        Err(TryLockError::Error(error)) => Err(failed("read", &path)(error)),
    }
}

pub fn forget(record: &RunRecord) -> Result<()> {
    let Some(path) = ticket_of(record) else { return Ok(()) };
    match fs::remove_file(&path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failed("delete", &path)(error)),
        _ => Ok(()),
    }
}

pub fn check(runner: &Runner) -> Checked<()> {
    match runner.env.iter().find(|variable| variable.value_from.is_some() && env_key(variable).is_none()) {
        Some(variable) => Err(invalid(format!(
            "spec.runner.env takes {:?} from a Pod, and this controller runs processes. Give it a value, or a key of \
             a Secret or ConfigMap.",
            variable.name
        ))),
        None => Ok(()),
    }
}

/// Creates it if need be. It will hold tokens, so it must be the user's own.
fn is_usable(folder: &Path) -> bool {
    folder.is_absolute()
        && DirBuilder::new().recursive(true).mode(0o700).create(folder).is_ok()
        && folder.symlink_metadata().is_ok_and(|found| found.uid() == geteuid().as_raw())
        && tempfile::tempfile_in(folder).is_ok()
}

fn locked_file(folder: &Path, name: &str, content: &[u8]) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.as_file().lock()?;
    file.write_all(content)?;
    file.rewind()?;
    Ok(file.persist(folder.join(name))?)
}

fn failed(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error + use<> {
    let what = format!("{verb} {}", path.display());
    move |cause| Error::Io { what, cause }
}
