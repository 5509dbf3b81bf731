//! Bringing a Workspace's source into the working folder, and asking for its newest revision.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use tokio::task::block_in_place;
use url::{Position, Url};

use super::advice::advise;
use super::{Job, downloads, secrets};
use crate::api::{Downloads, HostSecret, RemoteSource, SecretData, is_inside};
use crate::diagnostic::{Diagnostic, Result};
use crate::install::packages::{Address, Fetcher, Pins};
use crate::run::folder::unpack_folder;

/// What was put in the working folder.
#[derive(Default)]
pub struct Source {
    pub revision: Option<String>,
    /// Where `spec.source.path` starts: the folder that a module's address names.
    pub subdir: PathBuf,
    /// That of a `module` source. Any other follows its ref.
    pub pins: Pins,
}

/// The revision that a plan would report now.
pub async fn resolve(source: &RemoteSource, credentials: &[HostSecret], downloads: &Downloads) -> Result<String> {
    let revision = async { fetcher(source, credentials, downloads)?.resolve(&address(source)?).await };
    revision.await.map_err(|problems| {
        let redactor = secrets::of_hosts(Some(source), credentials);
        Diagnostic::error(redactor.scrub(&advise(problems).to_string())).into()
    })
}

impl Job {
    #[tracing::instrument(level = "debug", skip_all)]
    pub(super) async fn fetch(&self, pins: &Pins) -> Result<Source> {
        if let Some(last) = self.recalled() {
            return block_in_place(|| unpack_folder(&last.files, &self.source_dir())).map(|()| Source::default());
        }
        let Some(remote) = &self.inputs.remote else { return self.write_files().map(|()| Source::default()) };
        let address = match (&self.tracker.plan.spec.preview, remote) {
            (Some(preview), RemoteSource::Git { url, .. }) => Address::git(url, Some(&preview.reference)),
            (Some(preview), RemoteSource::Oci { url, .. }) => Address::oci(url, Some(&preview.reference)),
            _ => Ok(address(remote)?),
        }
        .map_err(|problems| problems.map(|problem| problem.about("spec.preview.ref")))?;
        let pin_name = matches!(remote, RemoteSource::Module { .. }).then(|| address.pin_name());
        let pin = pin_name.as_ref().and_then(|name| pins.get(name));
        let fetcher = fetcher(remote, &self.inputs.credentials, &self.ticket.downloads)?;
        let fetched = fetcher.fetch(&address, pin.map(String::as_str), &self.source_dir()).await?;
        tracing::info!("fetched {address} at {}", fetched.revision);
        Ok(Source {
            pins: pin_name.map(|name| (name, fetched.revision.clone())).into_iter().collect(),
            subdir: fetched.subdir.into(),
            revision: Some(match remote {
                RemoteSource::Artifact(artifact) => artifact.revision.clone(),
                _ => fetched.revision,
            }),
        })
    }

    fn write_files(&self) -> Result<()> {
        for (name, content) in &self.inputs.files {
            if !is_inside(name) {
                return Err(Diagnostic::error(format!("The file {name:?} lies outside the source")).into());
            }
            let path = self.source_dir().join(name);
            let create = |()| File::create_new(&path)?.write_all(content);
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(create).map_err(|error| {
                let problem = Diagnostic::error(format!("Cannot write the source's file {name:?}")).detail(error);
                problem.hint("Each key must name a file, and none that another key names as a file or folder.")
            })?;
        }
        Ok(())
    }
}

fn address(source: &RemoteSource) -> Result<Address> {
    match source {
        RemoteSource::Git { url, reference, .. } => Address::git(url, reference.as_deref()),
        RemoteSource::Oci { url, reference, .. } => Address::oci(url, reference.as_deref()),
        RemoteSource::Artifact(artifact) => Address::archive(&artifact.url, &artifact.digest),
        RemoteSource::Module { address, version } => Address::module(address, version.as_deref()),
    }
    .map_err(|problems| problems.map(|problem| problem.about("spec.source")))
}

/// The source's own Secret serves this fetch alone, and wins over `spec.credentials`.
fn fetcher(source: &RemoteSource, credentials: &[HostSecret], downloads: &Downloads) -> Result<Fetcher> {
    let own = secret(source).map(|secret| HostSecret { host: host(source), secret: secret.clone() });
    Ok(Fetcher::new(&downloads::settings(credentials.iter().chain(&own), downloads, PathBuf::new())?))
}

/// The source's own Secret.
pub fn secret(source: &RemoteSource) -> Option<&SecretData> {
    match source {
        RemoteSource::Git { secret, .. } | RemoteSource::Oci { secret, .. } => secret.as_ref(),
        RemoteSource::Artifact(_) | RemoteSource::Module { .. } => None,
    }
}

/// Of a URL, or of `USER@HOST:PATH`. Empty for a source that can have no Secret of its own.
pub fn host(source: &RemoteSource) -> String {
    let (RemoteSource::Git { url, .. } | RemoteSource::Oci { url, .. }) = source else { return String::new() };
    match Url::parse(url).ok().filter(Url::has_host) {
        Some(url) => url[Position::BeforeHost..Position::AfterPort].into(),
        None => url.split(':').next().and_then(|server| server.rsplit('@').next()).unwrap_or_default().into(),
    }
}
