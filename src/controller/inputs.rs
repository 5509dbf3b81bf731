//! Filling in what a Workspace refers to.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use hmac::{Hmac, KeyInit, Mac};
use k8s_openapi::api::core::v1::{ConfigMap, EnvFromSource, EnvVar, Secret};
use kube::ResourceExt;
use sha2::Sha256;

use super::context::Scope;
use super::decide::Obstacle;
use super::error::{Result, call};
use super::outputs::Passed;
use super::references::{Kind, Reference};
use super::variables::Pruned;
use super::{source, variables};
use crate::api::{
    Artifact, DeletionPolicy, Reason, RunInputs, VariableInput, VariableSource, VariablesFrom, Workspace, names,
};

pub const MAX_INPUT_BYTES: usize = 32 << 20;

type Data = BTreeMap<String, Bytes>;
pub type Checked<T> = std::result::Result<T, Obstacle>;

pub struct Resolved {
    pub inputs: RunInputs,
    /// `runner.env` and `runner.envFrom`, for a run that no kubelet starts.
    pub env: BTreeMap<String, Bytes>,
    /// Changes with every credential.
    pub credentials: String,
    /// What only planning needs is missing. An open Plan stands, and can be applied.
    pub unplannable: Option<Obstacle>,
    /// A credential is missing, as it may be for a moment while it is rotated. An open Plan stands, and waits.
    pub unrunnable: Option<Obstacle>,
}

/// Where an environment variable is from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Plain,
    Secret,
    /// The kubelet fills in `$(NAME)`, which may be a secret.
    Expanded,
}

impl Origin {
    fn of((kind, _): &Reference) -> Self {
        if *kind == Kind::Secret { Self::Secret } else { Self::Plain }
    }
}

/// The Secrets and ConfigMaps that a Workspace names.
pub fn references(workspace: &Workspace) -> BTreeSet<Reference> {
    let spec = &workspace.spec;
    let files = spec.source.config_map.iter().map(|map| (Kind::ConfigMap, map.name.clone()));
    let named = spec.variables.iter().filter_map(variables::key_of).map(|(object, _)| object);
    let offered = spec.variables_from.iter().filter_map(variables_object);
    let env = spec.runner.env.iter().filter_map(env_key).map(|(object, ..)| object);
    let env_from = spec.runner.env_from.iter().filter_map(env_object).map(|(object, _)| object);
    files.chain(source::references(spec)).chain(named).chain(offered).chain(env).chain(env_from).collect()
}

/// The data of those that exist.
pub struct Objects(BTreeMap<Reference, Data>);

pub async fn fetch(scope: Scope<'_>, references: BTreeSet<Reference>) -> Result<Checked<Objects>> {
    let mut fetched = futures::stream::iter(references).map(|reference| read(scope, reference)).buffered(8);
    let (mut objects, mut size) = (BTreeMap::new(), 0);
    while let Some((reference, data)) = fetched.try_next().await? {
        size += data.iter().flatten().map(|(_, value)| value.len()).sum::<usize>();
        if size > MAX_INPUT_BYTES {
            return Ok(Err(too_large()));
        }
        objects.extend(data.map(|data| (reference, data)));
    }
    Ok(Ok(Objects(objects)))
}

async fn read(scope: Scope<'_>, reference: Reference) -> Result<(Reference, Option<Data>)> {
    let binary = |data: Option<BTreeMap<String, k8s_openapi::ByteString>>| {
        data.into_iter().flatten().map(|(key, value)| (key, Bytes::from(value.0)))
    };
    let data = if !names::is_valid(&reference.1) {
        None
    } else if reference.0 == Kind::Secret {
        let secret = call("read a Secret", scope.api::<Secret>().get_opt(&reference.1)).await?;
        secret.map(|secret| binary(secret.data).collect())
    } else {
        let map = call("read a ConfigMap", scope.api::<ConfigMap>().get_opt(&reference.1)).await?;
        map.map(|map| as_bytes(map.data.unwrap_or_default()).chain(binary(map.binary_data)).collect())
    };
    Ok((reference, data))
}

fn as_bytes(texts: BTreeMap<String, String>) -> impl Iterator<Item = (String, Bytes)> {
    texts.into_iter().map(|(key, text)| (key, text.into()))
}

pub fn resolve(
    workspace: &Workspace,
    objects: &Objects,
    passed: &Passed,
    artifact: Option<Checked<Artifact>>,
    digest_key: Bytes,
) -> Checked<Resolved> {
    let (spec, mut pruned) = (&workspace.spec, Pruned::of(workspace));
    let files = match &spec.source.config_map {
        Some(map) => {
            let found = objects.data(&(Kind::ConfigMap, map.name.clone()), "source.configMap");
            pruned.allow(found)?.cloned().unwrap_or_default()
        }
        None => as_bytes(spec.source.files.clone().unwrap_or_default()).collect(),
    };
    let env = objects.env(workspace)?;
    let names_from =
        |wanted| env.iter().filter(|(_, (_, from))| *from == wanted).map(|(name, _)| name.clone()).collect();
    let remote = pruned.allow(source::remote(&spec.source, objects, artifact)).map(Option::flatten);
    let live = source::credentials(spec, objects, &mut pruned).and_then(|hosts| {
        Ok((hosts, source::providers(spec, objects, &[Kind::ConfigMap, Kind::Secret], &mut pruned)?))
    });
    let (unplannable, unrunnable) = (remote.as_ref().err().cloned(), live.as_ref().err().cloned());
    let (credentials, providers) = live.unwrap_or_default();
    let mut inputs = RunInputs {
        files,
        remote: remote.unwrap_or_default(),
        credentials,
        providers,
        path: spec.source.path.clone().unwrap_or_default(),
        var_files: spec.var_files.clone(),
        variables: variables::resolve(workspace, objects, passed, &mut pruned)?,
        secret_env: names_from(Origin::Secret),
        plain_env: names_from(Origin::Plain),
        terraform_workspace: spec.terraform_workspace.clone(),
        secret_suffix: workspace.secret_suffix(),
        must_exist: spec.state.must_exist || spec.state.adopt_from.is_some(),
        required_lineage: workspace.required_lineage().map(String::from),
        ignore_backend: spec.state.ignore_backend,
        parallelism: spec.runner.parallelism.try_into().unwrap_or(1),
        timeout: spec.runner.timeout.into(),
        grace: spec.runner.grace(),
        auto_when: spec.approval.auto_when.clone(),
        destroys_on_deletion: spec.deletion_policy == DeletionPolicy::Destroy,
        pruned: pruned.0,
        digest_key,
        digest: String::new(),
    };
    inputs.digest = digest(workspace, objects, &inputs)?;
    let env: BTreeMap<_, _> = env.into_iter().map(|(name, (value, _))| (name, value)).collect();
    let secrets: Vec<_> = source::references(spec).map(|object| objects.0.get(&object)).collect();
    let hosts: Vec<_> = spec.credentials.iter().map(|it| &it.host).collect();
    let credentials = keyed(&inputs.digest_key, &(&env, secrets, hosts))?;
    Ok(Resolved { inputs, env, credentials, unplannable, unrunnable })
}

/// Leaves out credentials, so that rotating one voids no Plan, and the revision, which a Plan reports.
///
/// A field that is new must add nothing while it is unset: an upgrade of loam would otherwise void every Plan.
fn digest(workspace: &Workspace, objects: &Objects, inputs: &RunInputs) -> Checked<String> {
    let spec = &workspace.spec;
    let variables: Vec<_> = inputs.variables.iter().map(Digested::from).collect();
    let module = (&inputs.files, &inputs.path, &inputs.var_files, variables);
    let settings = (&spec.state, &spec.runner);
    let occasion = (workspace.uid(), workspace.requests().collect::<Vec<_>>());
    let mut first = keyed(&inputs.digest_key, &(module, settings, occasion))?;
    if workspace.is_being_deleted() {
        first = keyed(&inputs.digest_key, &(first, "deleted"))?;
    }
    if (spec.source.files.is_some() || spec.source.config_map.is_some()) && spec.providers.is_empty() {
        return Ok(first);
    }
    let git = spec.source.git.as_ref().map(|git| (&git.url, &git.reference));
    let oci = spec.source.oci.as_ref().map(|oci| (&oci.url, &oci.reference));
    let providers =
        (&spec.providers, source::providers(spec, objects, &[Kind::ConfigMap], &mut Pruned::of(workspace))?);
    keyed(&inputs.digest_key, &(first, git, oci, &spec.source.flux, &spec.source.module, providers))
}

/// What the digest covers of a variable.
#[derive(serde::Serialize)]
struct Digested<'a> {
    name: &'a str,
    text: &'a str,
    source: VariableSource,
    sensitive: bool,
}

impl<'a> From<&'a VariableInput> for Digested<'a> {
    fn from(VariableInput { name, text, source, sensitive, offered_by: _ }: &'a VariableInput) -> Self {
        Self { name, text, source: *source, sensitive: *sensitive }
    }
}

fn keyed(key: &[u8], data: &impl serde::Serialize) -> Checked<String> {
    let cannot = |error: &dyn std::error::Error| invalid(format!("Cannot digest the inputs: {error}"));
    let mut mac = Hmac::<Sha256>::new_from_slice(key).map_err(|error| cannot(&error))?;
    mac.update(&rmp_serde::to_vec_named(data).map_err(|error| cannot(&error))?);
    Ok(hex::encode(mac.finalize().into_bytes()))
}

pub fn text(object: &Reference, key: &str, bytes: &Bytes) -> Checked<String> {
    String::from_utf8(bytes.to_vec())
        .map_err(|_| invalid(format!("The key {key:?} of {} is not UTF-8 text. Store it in base64.", show(object))))
}

impl Objects {
    pub fn data(&self, object: &Reference, field: &str) -> Checked<&Data> {
        self.0.get(object).ok_or_else(|| missing(format!("{}, named in spec.{field}, does not exist.", show(object))))
    }

    pub fn value(&self, object: &Reference, key: &str, field: &str) -> Checked<&Bytes> {
        let absent = || missing(format!("{} has no key {key:?}, which spec.{field} asks for.", show(object)));
        self.data(object, field)?.get(key).ok_or_else(absent)
    }

    /// Each variable's value, and where it is from. Those that only a kubelet can fill in are left out.
    fn env(&self, workspace: &Workspace) -> Checked<BTreeMap<String, (Bytes, Origin)>> {
        let mut env = BTreeMap::new();
        for source in &workspace.spec.runner.env_from {
            let Some((object, optional)) = env_object(source) else { continue };
            let data = match self.data(&object, "runner.envFrom") {
                Err(_) if optional => continue,
                other => other?,
            };
            for (key, value) in data {
                let name = format!("{}{key}", source.prefix.as_deref().unwrap_or_default());
                env.insert(name, (value.clone(), Origin::of(&object)));
            }
        }
        for variable in &workspace.spec.runner.env {
            let entry = match env_key(variable) {
                Some((object, key, optional)) => match self.value(&object, key, "runner.env") {
                    Err(_) if optional => continue,
                    other => (other?.clone(), Origin::of(&object)),
                },
                None if variable.value_from.is_some() => continue,
                None => {
                    let text = variable.value.clone().unwrap_or_default();
                    let origin = if text.contains("$(") { Origin::Expanded } else { Origin::Plain };
                    (text.into(), origin)
                }
            };
            env.insert(variable.name.clone(), entry);
        }
        Ok(env)
    }
}

pub fn variables_object(from: &VariablesFrom) -> Option<Reference> {
    let secret = from.secret_ref.as_ref().map(|secret| (Kind::Secret, secret.name.clone()));
    secret.or(from.config_map_ref.as_ref().map(|map| (Kind::ConfigMap, map.name.clone())))
}

/// The object, its key, and whether they may be missing.
pub fn env_key(variable: &EnvVar) -> Option<(Reference, &str, bool)> {
    let from = variable.value_from.as_ref()?;
    let secret = from.secret_key_ref.as_ref().map(|it| (Kind::Secret, &it.name, &it.key, it.optional));
    let map = from.config_map_key_ref.as_ref().map(|it| (Kind::ConfigMap, &it.name, &it.key, it.optional));
    let (kind, name, key, optional) = secret.or(map)?;
    Some(((kind, name.clone()), key, optional == Some(true)))
}

fn env_object(source: &EnvFromSource) -> Option<(Reference, bool)> {
    let secret = source.secret_ref.as_ref().map(|it| (Kind::Secret, &it.name, it.optional));
    let (kind, name, optional) =
        secret.or(source.config_map_ref.as_ref().map(|it| (Kind::ConfigMap, &it.name, it.optional)))?;
    Some(((kind, name.clone()), optional == Some(true)))
}

pub fn show((kind, name): &Reference) -> String {
    format!("{kind:?} {name:?}")
}

pub fn missing(message: String) -> Obstacle {
    Obstacle { reason: Reason::InputMissing, message }
}

pub fn invalid(message: String) -> Obstacle {
    Obstacle { reason: Reason::InvalidSpec, message }
}

pub fn too_large() -> Obstacle {
    invalid(format!("What the Workspace refers to is larger than {} MiB in all.", MAX_INPUT_BYTES >> 20))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// With the Secret `s` and the ConfigMap `c`, whose key `k` holds the given text.
    fn resolved(spec: Value, secret: &'static str, map: &'static str) -> Resolved {
        let workspace = serde_json::from_value(json!({"metadata": {"name": "w", "uid": "u"}, "spec": spec})).unwrap();
        let data = |text| Data::from([("k".into(), Bytes::from(text))]);
        let objects = [((Kind::Secret, "s".into()), data(secret)), ((Kind::ConfigMap, "c".into()), data(map))];
        resolve(&workspace, &Objects(objects.into()), &Passed::new(), None, "key".into()).unwrap()
    }

    #[test]
    fn the_digest_is_that_of_the_first_release() {
        let variables = json!([{"name": "a", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]);
        let spec = json!({"source": {"files": {"main.tf": "#"}}, "variables": variables, "state": {"mustExist": true}});
        assert_eq!(
            resolved(spec, "1", "2").inputs.digest,
            "673bbfc973553258a6cd35d705fd102bbdeca34c5b1cc145bb4e70385a8c2ae2"
        );
    }

    #[test]
    fn credentials_are_outside_the_digest_and_settings_inside() {
        let spec = |secret: &str, interval: &str, reference: &str| {
            let (secret, map) = (json!({"name": secret}), json!({"configMapRef": {"name": "c"}}));
            json!({
                "source": {"git": {"url": "https://h/r", "ref": reference, "secretRef": secret}, "interval": interval},
                "credentials": [{"host": "h", "secretRef": secret}],
                "providers": [{"name": "p", "configFrom": [map, {"secretRef": {"name": "s"}}]}],
            })
        };
        let first = resolved(spec("s", "1m", "main"), "1", "2");
        for (other, same_digest, same_credentials) in [
            (resolved(spec("s", "2m", "main"), "1", "2"), true, true),
            (resolved(spec("s", "1m", "main"), "rotated", "2"), true, false),
            (resolved(spec("absent", "1m", "main"), "1", "2"), true, false),
            (resolved(spec("s", "1m", "other"), "1", "2"), false, true),
            (resolved(spec("s", "1m", "main"), "1", "edited"), false, false),
        ] {
            let found = (other.inputs.digest == first.inputs.digest, other.credentials == first.credentials);
            assert_eq!(found, (same_digest, same_credentials));
        }
    }
}
