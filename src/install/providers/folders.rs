//! Providers in folders: `HOST/NAMESPACE/NAME/`, then `VERSION/OS_ARCH/` or `terraform-provider-NAME_VERSION_OS_ARCH.zip`.

use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};

use semver::Version;

use crate::address::ProviderSource;
use crate::install::files::{children, name_of};

pub struct Package {
    pub version: Version,
    /// The folder, or the archive.
    pub path: PathBuf,
    /// `None` for an archive.
    pub executable: Option<PathBuf>,
}

/// This machine, as Go names it.
pub fn platform() -> String {
    let arch = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{}_{arch}", if OS == "macos" { "darwin" } else { OS })
}

/// Those under the source's own host come first.
pub fn packages(source: &ProviderSource, folder: &Path) -> Vec<Package> {
    let (prefix, suffix) = (format!("terraform-provider-{}_", source.name), format!("_{}.zip", platform()));
    let package = |path: PathBuf| {
        let name = name_of(&path)?;
        if let Some(version) = name.strip_circumfix(&prefix, &suffix) {
            return Some(Package { version: version.parse().ok()?, path, executable: None });
        }
        let (version, path) = (name.parse().ok()?, path.join(platform()));
        Some(Package { version, executable: Some(executable(source, &path)?), path })
    };
    let other_hosts =
        ProviderSource::PUBLIC_HOSTS.into_iter().filter(|host| source.is_public() && **host != *source.host);
    let hosts = std::iter::once(&*source.host).chain(other_hosts);
    let entries = hosts.flat_map(|host| children(&folder.join(host).join(&*source.namespace).join(&*source.name)));
    entries.filter_map(package).collect()
}

pub fn executable(source: &ProviderSource, package: &Path) -> Option<PathBuf> {
    let prefix = format!("terraform-provider-{}", source.name);
    children(package).into_iter().find(|file| {
        let rest = name_of(file).and_then(|name| name.strip_prefix(&prefix));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.'])) && file.is_file()
    })
}
