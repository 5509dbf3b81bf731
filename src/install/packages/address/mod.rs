//! Where a package is, and which of its folders is the module.

mod spelling;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::PathBuf;

use sha2::{Digest as _, Sha256};
use url::Url;

pub(super) use self::spelling::GIT_HOSTS;
use self::spelling::{Query, Spelling};
use super::digest::Digest;
use super::git::{GitPackage, Repository};
use super::oci::Artifact;
use super::registry::RegistryModule;
use super::{Format, messages};
use crate::config::Constraints;
use crate::diagnostic::Result;
use crate::install::shown;

/// Prints without credentials, and without the folder.
#[derive(Clone)]
pub struct Address {
    pub(super) package: Package,
    /// Empty, or a path inside the package that may hold wildcards.
    pub(super) subdir: String,
    /// As OpenTofu normalises it for `modules.json`.
    pub(super) recorded: String,
}

#[derive(Clone)]
pub(super) enum Package {
    Registry(RegistryModule, Constraints),
    Git(GitPackage),
    Oci(Artifact),
    Archive(Archive),
    /// A page that names another address.
    Redirect(Url),
    Folder(PathBuf),
}

#[derive(Clone)]
pub(super) struct Archive {
    /// HTTP, HTTPS or a file.
    pub url: Url,
    pub format: Format,
    pub checksum: Option<Digest>,
}

impl Address {
    /// The `source` and `version` of a module call. A path that starts with `./` or `../` is no address.
    pub fn module(source: &str, version: Option<&str>) -> Result<Self> {
        let (package, subdir) = spelling::split_subdir(source);
        if let Some(module) = RegistryModule::parse(&package) {
            let subdir = spelling::clean_subdir(subdir)?;
            let recorded = if subdir.is_empty() { module.to_string() } else { format!("{module}//{subdir}") };
            let constraints = version.map(Constraints::of_module).transpose()?.unwrap_or_default();
            return Ok(Self { package: Package::Registry(module, constraints), subdir, recorded });
        }
        let address = Self::direct(source)?;
        if version.is_some() { Err(messages::no_versions()) } else { Ok(address) }
    }

    /// `reference` is a branch, a tag, a commit or a ref such as `pull/12/head`. With none, the default branch.
    /// Whoever gives the credentials chose this URL, so unlike a module's it gets them over plain HTTP too.
    pub fn git(url: &str, reference: Option<&str>) -> Result<Self> {
        let repository = Repository { is_private: true, ..Repository::parse(url)? };
        Ok(Package::Git(GitPackage::new(repository, reference)?).into())
    }

    /// `url` is `oci://HOST/REPOSITORY`. `reference` is a tag, a digest or `TAG@DIGEST`. With none, `latest`.
    pub fn oci(url: &str, reference: Option<&str>) -> Result<Self> {
        Ok(Package::Oci(Artifact::new(&parse_url(url)?, reference)?).into())
    }

    /// A tar.gz file with a known digest, as Flux serves them.
    pub fn archive(url: &str, digest: &str) -> Result<Self> {
        let archive = Archive { url: parse_url(url)?, format: Format::TarGzip, checksum: Some(digest.parse()?) };
        Ok(Package::Archive(archive).into())
    }

    /// The name to keep this package's revision under. It changes with the address or the constraint, but not with
    /// a password, and holds none.
    pub fn pin_name(&self) -> String {
        match &self.package {
            Package::Registry(module, constraints) if !constraints.is_empty() => format!("{module} {constraints}"),
            Package::Archive(Archive { url, .. }) | Package::Redirect(url) if url.query().is_some() => {
                format!("{self} #{}", hex::encode(&Sha256::digest(url.query().unwrap_or_default())[..8]))
            }
            _ => self.to_string(),
        }
    }

    /// What a registry or a redirect at `base` answered.
    pub(super) fn location(text: &str, base: &Url) -> Result<Self> {
        if !["/", "./", "../"].iter().any(|prefix| text.starts_with(prefix)) {
            return Self::direct(text);
        }
        Self::direct(base.join(text).map_err(messages::invalid_url)?.as_str())
    }

    fn direct(source: &str) -> Result<Self> {
        let spelling = Spelling::of(source)?;
        let (base, mut query) = (&spelling.base, Query::new(spelling.query.as_deref()));
        let scheme = base.split_once("://").map_or_default(|(scheme, _)| scheme.to_lowercase());
        let package = match spelling.getter.as_deref().unwrap_or(&scheme) {
            "git" => Package::Git(git(base, query)?),
            "oci" => {
                let (tag, digest) = (query.take("tag"), query.take("digest"));
                query.refuse_rest("tag or digest")?;
                if tag.is_some() && digest.is_some() {
                    return Err(messages::invalid_address("It has both a tag and a digest.", "Keep one of them."));
                }
                let reference = digest.map(|it| it.parse::<Digest>()).transpose()?.map(|it| it.to_string()).or(tag);
                Package::Oci(Artifact::new(&parse_url(base)?, reference.as_deref())?)
            }
            "http" | "https" | "file" => download(parse_url(base)?, query)?,
            other => return Err(messages::unimplemented_source(other)),
        };
        Ok(Self { package, recorded: spelling.to_string(), subdir: spelling.subdir })
    }
}

fn git(url: &str, mut query: Query) -> Result<GitPackage> {
    let mut repository = Repository::parse(url)?;
    if let Some(key) = query.take("sshkey") {
        repository.use_key(&key)?;
    }
    // Only one commit is ever fetched.
    if query.take("depth").is_some_and(|depth| depth.parse::<u32>().is_err()) {
        return Err(messages::invalid_address("Its depth is not a number.", "Write ?depth=1, or leave it out."));
    }
    let reference = query.take("ref");
    query.refuse_rest("ref, depth or sshkey")?;
    GitPackage::new(repository, reference.as_deref())
}

fn download(mut url: Url, mut query: Query) -> Result<Package> {
    let checksum = query.take("checksum").map(|text| text.parse()).transpose()?;
    let format = match query.take("archive").as_deref() {
        Some("false") => None,
        Some(name) => Some(Format::named(name).ok_or_else(|| messages::unimplemented_format(name))?),
        None if url.path().ends_with(".tar.zst") || url.path().ends_with(".tzst") => {
            return Err(messages::unimplemented_format("tar.zst"));
        }
        None => Format::of_file(url.path()),
    };
    url.set_query(query.rest().as_deref());
    match (format, url.scheme()) {
        (Some(format), "http" | "https" | "file") => Ok(Package::Archive(Archive { url, format, checksum })),
        (None, _) if checksum.is_some() => {
            Err(messages::invalid_address("Only an archive has a checksum.", "Add ?archive= with its format."))
        }
        (None, "http" | "https") => Ok(Package::Redirect(url)),
        (None, "file") => Ok(Package::Folder(file_path(&url)?)),
        (_, other) => Err(messages::unimplemented_source(other)),
    }
}

pub(super) fn parse_url(text: &str) -> Result<Url> {
    Url::parse(text).map_err(messages::invalid_url)
}

pub(super) fn file_path(url: &Url) -> Result<PathBuf> {
    url.to_file_path().map_err(|()| messages::invalid_address("A file URL has no host.", "Write file:///PATH."))
}

impl Package {
    pub fn is_on_this_machine(&self) -> bool {
        match self {
            Self::Folder(_) => true,
            Self::Archive(archive) => archive.url.scheme() == "file",
            Self::Git(package) => package.repository.is_local(),
            Self::Registry(..) | Self::Oci(_) | Self::Redirect(_) => false,
        }
    }
}

impl From<Package> for Address {
    fn from(package: Package) -> Self {
        Self { recorded: package.to_string(), package, subdir: String::new() }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.package.fmt(f)
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry(module, _) => module.fmt(f),
            Self::Git(package) => package.fmt(f),
            Self::Oci(artifact) => artifact.fmt(f),
            Self::Archive(Archive { url, checksum: Some(sum), .. }) => write!(f, "{}?checksum={sum}", shown(url)),
            Self::Archive(Archive { url, .. }) | Self::Redirect(url) => f.write_str(&shown(url)),
            Self::Folder(path) => path.display().fmt(f),
        }
    }
}
