//! Where a Workspace's module comes from, and what it is given to reach hosts and providers.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema::{NAME, any_object, interval, rule, stays_inside};
use super::{NameRef, VariablesFrom};

const DEFAULT_INTERVAL: Duration = Duration::from_mins(5);
const IDENTIFIER: &str = "^[A-Za-z_][A-Za-z0-9_-]*$";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "[has(self.files), has(self.configMap), has(self.git), has(self.oci), has(self.flux), has(self.module)]\
     .exists_one(given, given)",
    "set exactly one of files, configMap, git, oci, flux and module")]))]
pub struct Source {
    /// The module's files, by path. A path may hold folders: `modules/a/main.tf`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("minProperties" = 1, "maxProperties" = 2000, "x-kubernetes-validations" = [rule(
        &format!("self.all(path, {})", stays_inside("path")), "a file's path must be relative, with no `..`")]))]
    pub files: Option<BTreeMap<String, String>>,
    /// A ConfigMap whose keys are the module's files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_map: Option<NameRef>,
    /// A Git repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git: Option<GitSource>,
    /// A Flux artifact or an OpenTofu module package in an OCI registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oci: Option<OciSource>,
    /// A Flux source in the Workspace's namespace. Each new artifact is planned at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flux: Option<FluxSource>,
    /// Any address that a `module` block takes, but a local path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<ModuleSource>,
    /// The root module's folder in the source. Defaults to its top.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024), extend("x-kubernetes-validations" = [
        rule(&stays_inside("self"), "must be relative, with no `..`")]))]
    pub path: Option<String>,
    /// The time between looks for a new revision of a `git` or `oci` source. Defaults to 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [interval()]))]
    pub interval: Option<kube::core::Duration>,
}

impl Source {
    pub fn interval(&self) -> Duration {
        self.interval.map_or(DEFAULT_INTERVAL, Duration::from)
    }

    /// Whether it can have a new revision with no edit. A commit or digest cannot, and a module keeps its version.
    pub fn can_move(&self) -> bool {
        let is_commit = |text: &str| matches!(text.len(), 40 | 64) && text.bytes().all(|each| each.is_ascii_hexdigit());
        self.flux.is_some()
            || self.git.as_ref().is_some_and(|git| !git.reference.as_deref().is_some_and(is_commit))
            || self.oci.as_ref().is_some_and(|oci| !oci.reference.as_ref().is_some_and(|it| it.contains(':')))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitSource {
    /// `https://host/path`, `ssh://user@host/path` or `user@host:path`.
    #[schemars(length(max = 2048), extend("x-kubernetes-validations" = [
        rule("self.matches('^([a-z]+://|[A-Za-z0-9_][^/:@]*@[^/:]+:|/)[^[:space:]]+$')",
            "must be a URL such as https://example.com/infra.git or ssh://git@example.com/infra.git"),
        rule("!self.contains('?ref=')", "give the branch, tag or commit in ref, and the folder in source.path")]))]
    pub url: String,
    /// A branch, a tag or a whole commit ID. Defaults to the repository's default branch.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255), extend("x-kubernetes-validations" = [rule(
        "self.matches('^[^[:space:]~^:?*]+$') && !self.startsWith('-') && !self.contains('..')",
        "must be a branch, a tag or a commit ID")]))]
    pub reference: Option<String>,
    /// A Secret laid out as Flux's are: `username` and `password`, or `bearerToken`, or `identity` and `known_hosts`;
    /// and `ca.crt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OciSource {
    /// `oci://host/repository`.
    #[schemars(length(max = 2048), extend("x-kubernetes-validations" = [rule(
        "self.matches('^oci://[^/@[:space:]]+/[^:@?[:space:]]+$')",
        "must be oci://host/repository, with the tag or digest in ref")]))]
    pub url: String,
    /// A tag, or a digest such as `sha256:...`. Defaults to `latest`.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255), extend("x-kubernetes-validations" = [rule(
        "self.matches('^([A-Za-z0-9_][A-Za-z0-9_.-]*|sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$')",
        "must be a tag, or a whole digest such as sha256:...")]))]
    pub reference: Option<String>,
    /// A pull Secret with `.dockerconfigjson`, or one with `username` and `password`; and `ca.crt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FluxSource {
    /// The kind, of the group `source.toolkit.fluxcd.io`.
    pub kind: FluxKind,
    /// The name of an object in the Workspace's namespace.
    #[schemars(length(max = 253), pattern(NAME))]
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum FluxKind {
    GitRepository,
    #[serde(rename = "OCIRepository")]
    OciRepository,
    Bucket,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModuleSource {
    /// Such as `terraform-aws-modules/vpc/aws`, or `git::https://example.com/infra.git//vpc?ref=v1`.
    #[schemars(length(min = 1, max = 2048), extend("x-kubernetes-validations" = [rule(
        "!self.startsWith('./') && !self.startsWith('../')", "cannot be a local path")]))]
    pub address: String,
    /// For a registry address, a constraint such as `~> 6.0`. The version that was last applied is kept while it
    /// fits, until a Plan asks to upgrade.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub version: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostCredentials {
    /// A host's name, with its port if that is not the usual one.
    #[schemars(length(max = 260), extend("x-kubernetes-validations" = [rule(
        "self.matches('^[^/@[:space:]]+$')", "must be a host such as github.com, with no scheme or path")]))]
    pub host: String,
    /// A Secret with `token`, or laid out as that of a `git` or `oci` source.
    pub secret_ref: NameRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderSettings {
    /// The provider's local name in the root module, such as `aws`.
    #[schemars(length(max = 64), pattern(IDENTIFIER))]
    pub name: String,
    /// As in a `provider` block.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), pattern(IDENTIFIER))]
    pub alias: Option<String>,
    /// The provider's arguments and blocks, as data. They win over `configFrom`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub config: BTreeMap<String, serde_json::Value>,
    /// Secrets and ConfigMaps whose keys set the arguments of the same names. Later entries win. Secrets are read
    /// anew for each run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub config_from: Vec<VariablesFrom>,
}
