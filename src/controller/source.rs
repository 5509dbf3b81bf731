//! A Workspace's source and providers as a run is given them, and what is known of the newest revision.

use std::collections::{BTreeMap, BTreeSet};

use super::context::Scope;
use super::decide::{Latest, Obstacle};
use super::inputs::{self, Checked, Objects, Resolved};
use super::looks;
use super::references::{Kind, Reference};
use super::variables::Pruned;
use crate::api::look::{Question, Subject};
use crate::api::{
    Artifact, HostCredentials, HostSecret, NameRef, ProviderArgument, ProviderInput, Reason, RemoteSource, SecretData,
    Source, WorkspaceSpec, names,
};

pub fn references(spec: &WorkspaceSpec) -> impl Iterator<Item = Reference> {
    let secrets = secret_of(&spec.source).into_iter().chain(spec.credentials.iter().map(|host| &host.secret_ref));
    let providers = spec.providers.iter().flat_map(|provider| &provider.config_from);
    secrets.map(|secret| (Kind::Secret, secret.name.clone())).chain(providers.filter_map(inputs::variables_object))
}

fn secret_of(source: &Source) -> Option<&NameRef> {
    source
        .git
        .as_ref()
        .and_then(|git| git.secret_ref.as_ref())
        .or(source.oci.as_ref().and_then(|oci| oci.secret_ref.as_ref()))
}

fn secret(objects: &Objects, name: &NameRef, field: &str) -> Checked<SecretData> {
    Ok(SecretData { name: name.name.clone(), data: objects.data(&(Kind::Secret, name.name.clone()), field)?.clone() })
}

/// `artifact` is that of a Flux source.
pub fn remote(
    source: &Source,
    objects: &Objects,
    artifact: Option<Checked<Artifact>>,
) -> Checked<Option<RemoteSource>> {
    let secret = secret_of(source).map(|name| secret(objects, name, "source")).transpose()?;
    Ok(if let Some(git) = source.git.clone() {
        Some(RemoteSource::Git { url: git.url, reference: git.reference, secret })
    } else if let Some(oci) = source.oci.clone() {
        Some(RemoteSource::Oci { url: oci.url, reference: oci.reference, secret })
    } else if let Some(module) = source.module.clone() {
        Some(RemoteSource::Module { address: module.address, version: module.version })
    } else {
        artifact.transpose()?.map(RemoteSource::Artifact)
    })
}

/// A destroy from what was last applied fetches no module, so it can do without one that is pruned.
pub fn credentials(spec: &WorkspaceSpec, objects: &Objects, pruned: &mut Pruned) -> Checked<Vec<HostSecret>> {
    let mut hosts = Vec::new();
    for HostCredentials { host, secret_ref } in &spec.credentials {
        let found = pruned.allow(secret(objects, secret_ref, "credentials"))?;
        hosts.extend(found.map(|secret| HostSecret { host: host.clone(), secret }));
    }
    Ok(hosts)
}

/// With what the objects of `kinds` add. The digest takes them without their Secrets.
pub fn providers(
    spec: &WorkspaceSpec,
    objects: &Objects,
    kinds: &[Kind],
    pruned: &mut Pruned,
) -> Checked<Vec<ProviderInput>> {
    let mut all = Vec::new();
    for provider in &spec.providers {
        let mut arguments = BTreeMap::new();
        let named = provider.config_from.iter().filter_map(inputs::variables_object);
        for object in named.filter(|(kind, _)| kinds.contains(kind)) {
            let argument = if object.0 == Kind::Secret { ProviderArgument::Secret } else { ProviderArgument::Text };
            let found = objects.data(&object, "providers");
            let found = if object.0 == Kind::Secret { Some(found?) } else { pruned.allow(found)? };
            for (key, bytes) in found.into_iter().flatten() {
                arguments.insert(key.clone(), argument(inputs::text(&object, key, bytes)?));
            }
        }
        arguments.extend(provider.config.iter().map(|(key, it)| (key.clone(), ProviderArgument::Json(it.to_string()))));
        all.push(ProviderInput { name: provider.name.clone(), alias: provider.alias.clone(), arguments });
    }
    Ok(all)
}

/// Has a source that can move looked at. `None` if it cannot, or there is no answer yet.
///
/// A look from before the last Plan fetched `planned` does not count, since the source may have moved in between.
pub fn latest(
    scope: Scope<'_>,
    source: &Source,
    resolved: Option<&Resolved>,
    planned: &BTreeSet<&str>,
) -> Option<Checked<Latest>> {
    let question = resolved.filter(|_| source.can_move()).and_then(|resolved| {
        let id = names::derived("look", &format!("{} {} {planned:?}", resolved.inputs.digest, resolved.credentials));
        Some(Question { id, subject: subject(resolved)?, interval: source.interval() })
    });
    let answer = looks::ask(scope, question);
    match (&resolved?.unplannable, &resolved?.inputs.remote) {
        (Some(obstacle), _) => Some(Err(obstacle.clone())),
        (_, Some(RemoteSource::Artifact(artifact))) => Some(Ok(Latest {
            id: format!("{} {}", artifact.revision, artifact.digest),
            revision: artifact.revision.clone(),
        })),
        _ => answer.map(|answer| match answer.revision {
            Ok(revision) => Ok(Latest { id: answer.id, revision }),
            Err(why) => {
                Err(Obstacle { reason: Reason::LookFailed, message: format!("Cannot look for a new revision: {why}") })
            }
        }),
    }
}

fn subject(resolved: &Resolved) -> Option<Subject> {
    let source = resolved.inputs.remote.as_ref()?;
    let (RemoteSource::Git { url, .. } | RemoteSource::Oci { url, .. }) = source else { return None };
    let for_host = resolved.inputs.credentials.iter().filter(|it| url.to_lowercase().contains(&it.host.to_lowercase()));
    Some(Subject { source: source.clone(), credentials: for_host.cloned().collect() })
}
