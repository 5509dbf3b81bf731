//! Where things are installed from, and where they are kept.

use std::path::PathBuf;

use url::Url;

use super::{Cache, Network};
use crate::address::ProviderSource;

/// Cheap to clone. The default has no credentials and no cache, and takes providers from their registries.
#[derive(Clone, Default)]
pub struct Settings {
    pub network: Network,
    pub cache: Cache,
    /// With none, a provider comes from `terraform.d/plugins` or `local_folders` if it is there, else its registry.
    pub methods: Vec<Method>,
    /// Why the methods could not be read. No provider then comes from its registry, which they may have forbidden.
    pub methods_fault: Option<String>,
    pub local_folders: Vec<PathBuf>,
    /// A plugin cache of the stock tools, whose packages are used if the lock file has their hashes.
    pub stock_cache: Option<PathBuf>,
    /// Refuse a provider that OpenTofu's registry has no key for. Other registries must always give one.
    pub require_signing_key: bool,
    pub refuse_expired_keys: bool,
    /// If set, no module may come from a file outside this folder.
    pub source_root: Option<PathBuf>,
}

/// One way to get providers, as in a `provider_installation` block.
#[derive(Clone)]
pub struct Method {
    pub origin: Origin,
    /// Patterns such as `example.com/*/*` or `hashicorp/aws`. With none, every provider is included.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

#[derive(Clone)]
pub enum Origin {
    /// The registry that the provider's address names.
    Registry,
    NetworkMirror(Url),
    Folder(PathBuf),
    /// A method that loam lacks, by name. It is refused when a provider would come from it.
    Unimplemented(String),
}

impl From<Origin> for Method {
    fn from(origin: Origin) -> Self {
        Self { origin, include: Vec::new(), exclude: Vec::new() }
    }
}

impl Method {
    pub fn serves(&self, source: &ProviderSource) -> bool {
        let matches = |pattern: &String| source.matches(pattern);
        (self.include.is_empty() || self.include.iter().any(matches)) && !self.exclude.iter().any(matches)
    }
}
