//! What the controller hands to a run, in a Secret. It is versioned, since a Job may be of another release.
//!
//! Nothing here is `Debug`: it holds secrets.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Result};

const HEADER: &[u8] = b"loam inputs 1\n";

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
    pub files: BTreeMap<String, Bytes>,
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
    pub digest_key: Bytes,
    /// Identifies the source, variables and settings, and the Workspace itself.
    pub digest: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct VariableInput {
    pub name: String,
    pub text: String,
    pub source: VariableSource,
    pub sensitive: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum VariableSource {
    /// From `value`: the text is JSON.
    Json,
    /// From `valueFrom`: the text is read as `-var` reads it.
    Named,
    /// From `variablesFrom`: likewise, and ignored unless the module declares it.
    Offered,
}

impl RunInputs {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }
}

fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = HEADER.to_vec();
    rmp_serde::encode::write_named(&mut bytes, message)
        .map_err(|error| Diagnostic::error("Cannot encode the run's inputs").detail(error))?;
    Ok(bytes)
}

/// The decoder's own message may quote a secret.
fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let decoded = bytes.strip_prefix(HEADER).and_then(|body| rmp_serde::from_slice(body).ok());
    Ok(decoded.ok_or_else(|| {
        Diagnostic::error("Cannot read the run's inputs")
            .hint("Use one release of loam for the controller and its Jobs.")
    })?)
}

/// Whether joining `path` to a folder stays in that folder.
pub fn is_inside(path: &str) -> bool {
    Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}
