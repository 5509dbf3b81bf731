//! Pulling an artifact from an OCI registry.

use std::collections::BTreeMap;
use std::fmt;

use reqwest::StatusCode;
use serde::Deserialize;
use url::Url;

use super::address::parse_url;
use super::digest::Digest;
use super::fetcher::{Fetcher, Stored, unpack};
use super::http::download;
use super::messages::{self, external};
use super::{Format, logins};
use crate::diagnostic::Result;
use crate::install::credentials::host_of;
use crate::install::{Draft, Request};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.oci.image.index.v1+json";
const MAX_MANIFEST_BYTES: u64 = 4 << 20;
/// The content of a Flux artifact and of an OpenTofu module package, which may have other layers beside it.
const CONTENT_TYPES: [&str; 2] = ["application/vnd.cncf.flux.content.v1.tar+gzip", "archive/zip"];

#[derive(Clone)]
pub struct Artifact {
    pub host: String,
    pub repository: String,
    tag: Option<String>,
    /// Wins over the tag.
    digest: Option<Digest>,
}

impl Artifact {
    pub fn new(url: &Url, reference: Option<&str>) -> Result<Self> {
        let repository = url.path().trim_matches('/');
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
        let is_name = |name: &str| !name.is_empty() && !name.starts_with(['.', '-']) && name.chars().all(is_plain);
        if url.scheme() != "oci"
            || !url.has_host()
            || url.authority().contains('@')
            || !repository.split('/').all(is_name)
        {
            let hint = "Give the tag, the digest and the credentials apart from it.";
            return Err(messages::invalid_address("It is not of the form oci://HOST/REPOSITORY.", hint));
        }
        let (tag, digest) = match reference.unwrap_or("latest") {
            both if let Some((tag, digest)) = both.split_once('@') => (Some(tag), Some(digest)),
            digest if digest.contains(':') => (None, Some(digest)),
            tag => (Some(tag), None),
        };
        if let Some(tag) = tag.filter(|tag| !is_name(tag)) {
            return Err(messages::invalid_reference(tag, "A tag has letters, digits, dots, dashes and underscores."));
        }
        let (tag, digest) = (tag.map(String::from), digest.map(str::parse).transpose()?);
        Ok(Self { host: host_of(url).to_lowercase(), repository: repository.into(), tag, digest })
    }

    fn name(&self) -> String {
        format!("oci://{}/{}", self.host, self.repository)
    }

    fn url(&self, kind: &str, reference: &str) -> Result<Url> {
        let host = if logins::is_docker_hub(&self.host) { "registry-1.docker.io" } else { &self.host };
        parse_url(&format!("https://{host}/v2/{}/{kind}/{reference}", self.repository))
    }

    fn revision(&self, digest: &Digest) -> String {
        self.tag.as_ref().map_or_else(|| digest.to_string(), |tag| format!("{tag}@{digest}"))
    }
}

impl fmt::Display for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.digest {
            Some(digest) => write!(f, "{}?digest={digest}", self.name()),
            None => write!(f, "{}?tag={}", self.name(), self.tag.as_deref().unwrap_or_default()),
        }
    }
}

#[derive(Deserialize)]
struct Manifest {
    /// An index has none.
    layers: Option<Vec<Layer>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layer {
    media_type: String,
    digest: String,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

/// A manifest, and the `Authorization` that the registry took for it.
struct Opened {
    manifest: Vec<u8>,
    digest: Digest,
    pass: Option<String>,
}

impl Fetcher {
    pub(super) async fn resolve_oci(&self, artifact: &Artifact) -> Result<String> {
        match &artifact.digest {
            Some(digest) => Ok(artifact.revision(digest)),
            None => Ok(artifact.revision(&self.open(artifact, None).await?.digest)),
        }
    }

    pub(super) async fn store_oci(&self, artifact: &Artifact, pin: Option<&str>) -> Result<Stored> {
        let key = |digest: &Digest| format!("{} {digest}", artifact.name());
        if let Some(digest) = artifact.digest.clone().or(pin.and_then(Digest::of_revision)) {
            let fill = async { self.pull(artifact, self.open(artifact, Some(&digest)).await?).await };
            return self.cache(key(&digest), artifact.revision(&digest), fill).await;
        }
        let opened = self.open(artifact, None).await?;
        self.cache(key(&opened.digest), artifact.revision(&opened.digest), self.pull(artifact, opened)).await
    }

    async fn open(&self, artifact: &Artifact, wanted: Option<&Digest>) -> Result<Opened> {
        let reference = wanted.map(Digest::to_string).or(artifact.tag.clone()).unwrap_or_default();
        let (url, mut pass) = (artifact.url("manifests", &reference)?, None);
        let ask =
            |pass: &Option<String>| self.request(&url, pass).header("accept", MANIFEST_TYPES).limit(MAX_MANIFEST_BYTES);
        let mut reply = ask(&pass).read().await;
        if let Some(failure) = reply.as_ref().err().filter(|it| it.status == Some(StatusCode::UNAUTHORIZED)) {
            pass = self.sign_in(artifact, failure.challenge.as_deref().unwrap_or_default()).await?;
            reply = ask(&pass).read().await;
        }
        let manifest = match (reply, wanted) {
            (Err(failure), Some(_)) if failure.is_not_found() && artifact.digest.is_none() => {
                return Err(messages::pin_is_gone(artifact.name(), &reference));
            }
            (Err(failure), _) if failure.is_not_found() => {
                return Err(messages::no_such_reference(artifact.name(), &format!("tag or digest {reference:?}")));
            }
            (reply, _) => reply.map_err(external)?.body,
        };
        let digest = Digest::measure(&manifest[..], wanted);
        let digest = digest.map_err(|error| messages::cannot("read a manifest", error))?;
        match wanted.filter(|wanted| **wanted != digest) {
            Some(wanted) => Err(messages::wrong_checksum(artifact.name(), wanted, digest)),
            None => Ok(Opened { manifest, digest, pass }),
        }
    }

    fn request(&self, url: &Url, pass: &Option<String>) -> Request<'_> {
        pass.iter().fold(self.settings.network.get(url).anonymous(), |request, it| request.header("authorization", it))
    }

    /// Answers a `WWW-Authenticate` header: with the login itself, or with a token from the service that it names.
    async fn sign_in(&self, artifact: &Artifact, challenge: &str) -> Result<Option<String>> {
        let bearer = |token: String| format!("Bearer {}", token.trim());
        let own = self.credentials(&artifact.host);
        let login = match (own.token, own.login) {
            (Some(token), _) => return Ok(Some(bearer(token))),
            (None, None) => self.docker_login(artifact).await?,
            (None, login) => login,
        };
        let (basic, is_bearer) = (login.map(logins::basic), challenge.to_lowercase().starts_with("bearer"));
        let Some(realm) = parameter(challenge, "realm").filter(|_| is_bearer) else { return Ok(basic) };
        let mut url = parse_url(realm).map_err(external)?;
        url.query_pairs_mut()
            .extend_pairs(parameter(challenge, "service").map(|service| ("service", service)))
            .append_pair("scope", &format!("repository:{}:pull", artifact.repository));
        let grant: Grant = self.request(&url, &basic).read().await.and_then(|reply| reply.json()).map_err(external)?;
        Ok(grant.token.or(grant.access_token).map(bearer))
    }

    async fn pull(&self, artifact: &Artifact, opened: Opened) -> Result<Draft> {
        let (layer, format) = content(&opened.manifest).map_err(|why| messages::unusable_artifact(artifact, why))?;
        let wanted: Digest = layer.digest.parse().map_err(external)?;
        let request = self.request(&artifact.url("blobs", &wanted.to_string())?, &opened.pass);
        match download(request, self.draft()?, &artifact.name(), Some(&wanted)).await? {
            (draft, found) if found == wanted => unpack(draft, format, artifact.to_string()).await,
            (_, found) => Err(messages::wrong_checksum(format!("The layer of {artifact}"), wanted, found)),
        }
    }
}

fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = challenge.split_once(&format!("{name}="))?;
    rest.strip_prefix('"').map_or_else(|| rest.split(',').next(), |quoted| quoted.split('"').next())
}

fn content(manifest: &[u8]) -> std::result::Result<(Layer, Format), &'static str> {
    let manifest: Manifest = serde_json::from_slice(manifest).map_err(|_| "Its manifest cannot be read.")?;
    let mut layers = manifest.layers.ok_or("It is an index of other artifacts.")?;
    if layers.len() > 1 {
        layers.retain(|layer| CONTENT_TYPES.contains(&&*layer.media_type));
    }
    let layer = layers.pop().filter(|_| layers.is_empty()).ok_or("It has no single layer of content.")?;
    // ORAS calls any file that it pushes a tar file, and keeps its name in the title.
    let titled = layer.annotations.get("org.opencontainers.image.title").and_then(|title| Format::of_file(title));
    let typed = match layer.media_type.rsplit(['/', '.', '+', '-']).next() {
        Some("gzip") => Some(Format::TarGzip),
        ending => ending.and_then(Format::named),
    };
    let format = titled.or(typed).ok_or("Its layer is not a zip, tar or tar.gz file.")?;
    Ok((layer, format))
}
