//! The module registry protocol.

use std::fmt;
use std::sync::Arc;

use semver::Version;
use serde::Deserialize;
use url::Url;

use super::address::{Address, GIT_HOSTS};
use super::fetcher::{Fetcher, Stored};
use super::http::location_header;
use super::messages::{self, external};
use crate::config::Constraints;
use crate::diagnostic::Result;
use crate::install::credentials::host_of;
use crate::install::{Reply, shown};

const DEFAULT_HOST: &str = "registry.opentofu.org";

#[derive(Clone)]
pub struct RegistryModule {
    host: String,
    /// `NAMESPACE/NAME/SYSTEM`.
    path: String,
}

impl RegistryModule {
    pub fn parse(text: &str) -> Option<Self> {
        let parts: Vec<&str> = text.splitn(5, '/').collect();
        let (host, names) = match &parts[..] {
            names @ [_, _, _] => (DEFAULT_HOST, names),
            [host, names @ ..] if names.len() == 3 && host.contains('.') && !host.contains(['@', '?', '#']) => {
                (*host, names)
            }
            _ => return None,
        };
        let is_name = |name: &&str| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
        };
        let host = host_of(&Url::parse(&format!("https://{host}")).ok()?);
        let is_host = !host.starts_with('.') && !GIT_HOSTS.contains(&&*host);
        (is_host && names.iter().all(is_name)).then(|| Self { host, path: names.join("/") })
    }
}

impl fmt::Display for RegistryModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.path)
    }
}

#[derive(Deserialize)]
struct Listing {
    modules: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    versions: Option<Vec<Release>>,
}

#[derive(Deserialize)]
struct Release {
    version: String,
}

#[derive(Deserialize)]
struct Download {
    location: String,
}

impl Fetcher {
    /// A published version never changes, so one that is named exactly and cached needs no request.
    pub(super) async fn store_release(
        &self,
        module: &RegistryModule,
        constraints: &Constraints,
        pin: Option<&str>,
    ) -> Result<Stored> {
        let note = |version: &Version| format!("module {module} {version}");
        let cached = |version: &Version| {
            let route = self.settings.cache.recall(&note(version)).filter(|_| !self.upgrade)?;
            self.cached(serde_json::from_str(&route).ok()?, version.to_string())
        };
        let pinned = pin.and_then(|pin| pin.parse().ok()).filter(|version| constraints.allows(version));
        if let Some(stored) = constraints.exact().and_then(cached) {
            return Ok(stored);
        }
        let version = match pinned {
            Some(version) => version,
            None => self.choose_version(module, constraints).await?,
        };
        if let Some(stored) = cached(&version) {
            return Ok(stored);
        }
        let location = self.locations.get(note(&version), self.locate(module, &version)).await?;
        let mut stored = self.store_direct(&location.package, None).await?;
        (stored.revision, stored.route.subdir) = (version.to_string(), location.subdir);
        if let (true, Ok(route)) = (stored.is_cached(), serde_json::to_string(&stored.route)) {
            self.settings.cache.remember(&note(&version), &route);
        }
        Ok(stored)
    }

    pub(super) async fn choose_version(&self, module: &RegistryModule, constraints: &Constraints) -> Result<Version> {
        let all = self.versions.get(module.to_string(), self.list_versions(module)).await?;
        let newest = all.iter().rfind(|version| constraints.allows(version));
        newest.cloned().ok_or_else(|| messages::no_such_version(module, constraints, &all))
    }

    async fn list_versions(&self, module: &RegistryModule) -> Result<Arc<[Version]>> {
        let reply = self.ask(module, "versions").await?.ok_or_else(|| messages::no_such_module(module))?;
        // Any further entries are other modules, which the first one calls.
        let listed = reply.json::<Listing>().map_err(external)?.modules.into_iter().next();
        let releases = listed.and_then(|listed| listed.versions).unwrap_or_default();
        let mut versions: Vec<Version> = releases.iter().filter_map(|it| parse_version(&it.version)).collect();
        versions.sort();
        Ok(versions.into())
    }

    async fn locate(&self, module: &RegistryModule, version: &Version) -> Result<Address> {
        let reply = self.ask(module, &format!("{version}/download")).await?;
        let reply = reply.ok_or_else(|| messages::no_such_module(format!("{module} {version}")))?;
        let location = reply.json().ok().map(|body: Download| body.location).filter(|text| !text.is_empty());
        let location = location.or_else(|| location_header(&reply));
        let location = location.ok_or_else(|| messages::no_location(&shown(&reply.url)))?;
        Address::location(&location, &reply.url).map_err(|errors| external(errors.map(|error| error.about(module))))
    }

    /// `None` if there is no such thing.
    async fn ask(&self, module: &RegistryModule, question: &str) -> Result<Option<Reply>> {
        let network = &self.settings.network;
        let service = network.service(&module.host, "modules.v1").await.map_err(external)?;
        let url = service.join(&format!("{}/{question}", module.path)).map_err(messages::invalid_url)?;
        match network.get(&url).on_behalf_of(&module.host).read().await {
            Err(failure) if failure.is_not_found() => Ok(None),
            reply => reply.map(Some).map_err(external),
        }
    }
}

/// Registries list tags as people wrote them, such as `v1.2`.
pub(super) fn parse_version(text: &str) -> Option<Version> {
    let text = text.trim_prefix('v');
    ["", ".0", ".0.0"].iter().find_map(|zeros| format!("{text}{zeros}").parse().ok())
}
