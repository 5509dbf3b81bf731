//! Where a Job gets modules and providers: the environment's settings, under the operator's and the Workspace's.

use std::path::PathBuf;

use super::credentials;
use crate::api::{Downloads, HostSecret};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::install::{Credentials, Origin, Settings};

/// Of several Secrets for one host, later ones win. Nothing on this machine outside `source_root` can be a module.
pub fn settings<'a>(
    secrets: impl IntoIterator<Item = &'a HostSecret>,
    downloads: &Downloads,
    source_root: PathBuf,
) -> Result<Settings> {
    let mut own = Credentials::default();
    for HostSecret { host, secret } in secrets {
        credentials::add(own.entry(host), secret)?;
    }
    if let Some(pem) = &downloads.certificates {
        own.trust(String::from_utf8_lossy(pem).into_owned());
    }
    let mut warnings = Diagnostics::new();
    let mut settings = Settings::from_environment(own).into_result(&mut warnings)?;
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    settings.source_root = Some(source_root);
    // Never the user's own cache, which the runs of all namespaces would share.
    settings.cache = downloads.cache_dir.clone().map_or_default(|root| settings.cache.moved_to(root));
    if let Some(mirror) = &downloads.provider_mirror {
        let invalid = |error| Diagnostic::error("The controller's provider mirror is not a URL").detail(error);
        settings.methods = vec![Origin::NetworkMirror(mirror.parse().map_err(invalid)?).into()];
    }
    Ok(settings)
}
