//! What the controller hands to a run, in a Secret. It is versioned, since a Job may be of another release.
//!
//! Nothing here is `Debug`: it holds secrets.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Result};

/// The first is written. A run skips the fields that it does not know, such as the limits, so it must refuse a later one.
const HEADERS: [&[u8]; 3] = [b"loam inputs 3\n", b"loam inputs 2\n", b"loam inputs 1\n"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    Plan,
    Apply,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plan => "plan",
            Self::Apply => "apply",
        })
    }
}

/// All that a run starts with: which Plan to work on, and how to reach it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    /// The API server's URL. A Pod has none, and uses the address in its environment.
    pub server: Option<String>,
    pub tls_server_name: Option<String>,
    pub proxy: Option<String>,
    /// In DER.
    pub root_certificates: Option<Vec<Vec<u8>>>,
    pub accept_invalid_certificates: bool,
    /// Reaches only the objects that this run needs.
    pub token: String,
    pub namespace: String,
    pub plan: String,
    pub plan_uid: String,
    pub stage: Stage,
    /// The same in every run of a Workspace, so that `path.cwd` does not drift.
    pub work_dir: PathBuf,
    pub plugin_dirs: Vec<PathBuf>,
    #[serde(default)]
    pub downloads: Downloads,
    #[serde(default)]
    pub limits: Limits,
    /// The W3C trace context of the reconcile that started the run.
    #[serde(default)]
    pub trace: HashMap<String, String>,
}

/// What the operator lets modules run.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// Patterns such as `hashicorp/*`. With none, every provider is allowed.
    pub providers: Vec<String>,
    pub forbid_provisioners: bool,
}

/// How a run gets providers and modules. A proxy is in its environment.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Downloads {
    /// Outlives the run, and only runs of its namespace can write to it.
    pub cache_dir: Option<PathBuf>,
    /// The URL of a network mirror, which serves every provider in place of its registry.
    pub provider_mirror: Option<String>,
    /// Certificates in PEM, trusted for every host beside the system's.
    pub certificates: Option<Bytes>,
}

impl Ticket {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }
}

/// A Workspace's spec, with everything that it refers to filled in.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunInputs {
    /// Empty if there is a `remote` source.
    pub files: BTreeMap<String, Bytes>,
    /// An apply never fetches it, and may be given none: the saved plan holds the source.
    #[serde(default)]
    pub remote: Option<RemoteSource>,
    /// `spec.credentials`. Later ones win.
    #[serde(default)]
    pub credentials: Vec<HostSecret>,
    #[serde(default)]
    pub providers: Vec<ProviderInput>,
    /// The root module's folder among the files.
    pub path: String,
    pub var_files: Vec<String>,
    /// Later ones win.
    pub variables: Vec<VariableInput>,
    /// The names of the environment variables that come from Secrets.
    pub secret_env: Vec<String>,
    /// The names of those that are known to hold no secret. A Pod can have others, such as from its template.
    pub plain_env: Vec<String>,
    pub terraform_workspace: String,
    pub secret_suffix: String,
    pub must_exist: bool,
    pub required_lineage: Option<String>,
    pub ignore_backend: bool,
    pub parallelism: usize,
    pub timeout: Duration,
    pub grace: Duration,
    #[serde(default)]
    pub auto_when: Option<String>,
    /// What is applied must then be kept for the destroy, whatever its size.
    #[serde(default)]
    pub destroys_on_deletion: bool,
    /// Set while the Workspace is being deleted: a sentence for each thing that it names and that is gone.
    #[serde(default)]
    pub pruned: Option<Vec<String>>,
    pub digest_key: Bytes,
    /// Identifies the source, variables and settings, and the Workspace itself.
    pub digest: String,
}

/// A source that a run fetches.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum RemoteSource {
    Git { url: String, reference: Option<String>, secret: Option<SecretData> },
    Oci { url: String, reference: Option<String>, secret: Option<SecretData> },
    Artifact(Artifact),
    Module { address: String, version: Option<String> },
}

/// A Flux source's `status.artifact`: a tar.gz over HTTP.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub url: String,
    /// `<algorithm>:<checksum>`, of the file.
    pub digest: String,
    pub revision: String,
}

/// A Secret as it is now.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SecretData {
    pub name: String,
    pub data: BTreeMap<String, Bytes>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct HostSecret {
    pub host: String,
    pub secret: SecretData,
}

/// Stored with what was last applied, as `VariableInput` is.
#[derive(Clone, Serialize, Deserialize)]
pub struct ProviderInput {
    pub name: String,
    pub alias: Option<String>,
    pub arguments: BTreeMap<String, ProviderArgument>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum ProviderArgument {
    /// From `config`: the text is JSON.
    Json(String),
    /// From a ConfigMap: a string.
    Text(String),
    /// From a Secret: a sensitive string. It is in no digest, and must be in no saved plan.
    Secret(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct VariableInput {
    pub name: String,
    pub text: String,
    pub source: VariableSource,
    pub sensitive: bool,
    /// The object of `variablesFrom` that offers it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offered_by: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum VariableSource {
    /// From `value`: the text is JSON.
    Json,
    /// From `valueFrom`: the text is read as `-var` reads it.
    Named,
    /// From `variablesFrom`: likewise, and ignored unless the module declares it.
    Offered,
    /// From `outputRef`: the text is JSON with the value and its type.
    Typed,
    /// Stands for the variable, or for all that `offered_by` gave, as last applied.
    Pruned,
}

impl RunInputs {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }
}

pub(super) fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = HEADERS[0].to_vec();
    rmp_serde::encode::write_named(&mut bytes, message)
        .map_err(|error| Diagnostic::error("Cannot encode the run's inputs").detail(error))?;
    Ok(bytes)
}

/// The decoder's own message may quote a secret.
pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let body = HEADERS.iter().find_map(|header| bytes.strip_prefix(*header));
    let decoded = body.and_then(|body| rmp_serde::from_slice(body).ok());
    Ok(decoded.ok_or_else(|| {
        Diagnostic::error("Cannot read the run's inputs")
            .hint("Use one release of loam for the controller and its Jobs.")
    })?)
}

/// Whether joining `path` to a folder stays in that folder.
pub fn is_inside(path: &str) -> bool {
    Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}
