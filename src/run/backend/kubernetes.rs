//! The arguments of the stock `kubernetes` backend. Only they name the cluster: `KUBECONFIG` is never read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::*;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::Settings;
use crate::cluster::{self, KubernetesStore, StateName};
use crate::diagnostic::{Diagnostic, Result};

/// Each with the environment variable that stands in for it.
pub const ARGUMENTS: [(&str, Option<&str>); 18] = [
    ("secret_suffix", None),
    ("labels", None),
    ("namespace", Some("KUBE_NAMESPACE")),
    ("in_cluster_config", Some("KUBE_IN_CLUSTER_CONFIG")),
    ("load_config_file", None),
    ("host", Some("KUBE_HOST")),
    ("username", Some("KUBE_USER")),
    ("password", Some("KUBE_PASSWORD")),
    ("insecure", Some("KUBE_INSECURE")),
    ("client_certificate", Some("KUBE_CLIENT_CERT_DATA")),
    ("client_key", Some("KUBE_CLIENT_KEY_DATA")),
    ("cluster_ca_certificate", Some("KUBE_CLUSTER_CA_CERT_DATA")),
    ("config_path", Some("KUBE_CONFIG_PATH")),
    ("config_paths", None),
    ("config_context", Some("KUBE_CTX")),
    ("config_context_auth_info", Some("KUBE_CTX_AUTH_INFO")),
    ("config_context_cluster", Some("KUBE_CTX_CLUSTER")),
    ("token", Some("KUBE_TOKEN")),
];

pub async fn open(settings: &Settings, dir: &Path, workspace: &str) -> Result<KubernetesStore> {
    let suffix = settings.text("secret_suffix").ok_or_else(|| {
        Diagnostic::error("The kubernetes backend needs secret_suffix")
            .hint("Set it in the block, or run `loam init -backend-config=secret_suffix=NAME`.")
    })?;
    let name = StateName::new(workspace, &suffix)?;
    let labels: BTreeMap<String, String> = structured(settings, "labels", "a map of strings")?;
    let config = if flag(settings, "in_cluster_config") {
        kube::Config::incluster().map_err(unusable)?
    } else {
        let file = kubeconfig(settings, dir)?;
        kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.map_err(unusable)?
    };
    let namespace = text(settings, "namespace").unwrap_or_else(|| "default".into());
    Ok(KubernetesStore::new(cluster::client(config)?, &namespace, name).with_labels(labels))
}

/// One context: the chosen one of the named files, with the other arguments laid over it.
fn kubeconfig(settings: &Settings, dir: &Path) -> Result<Kubeconfig> {
    let mut files = Kubeconfig::default();
    for path in config_paths(settings, dir)? {
        files = Kubeconfig::read_from(path).and_then(|next| files.merge(next)).map_err(unusable)?;
    }
    let wanted = text(settings, "config_context").or(files.current_context.clone()).filter(|name| !name.is_empty());
    let context =
        files.contexts.iter().find(|each| Some(&each.name) == wanted.as_ref()).and_then(|c| c.context.clone());
    if let (Some(name), None) = (wanted, &context) {
        return Err(unusable(format!("The kubeconfig has no context named {name:?}.")).into());
    }
    let context = context.unwrap_or_default();
    let cluster_name = text(settings, "config_context_cluster").unwrap_or(context.cluster);
    let user_name = text(settings, "config_context_auth_info").or(context.user).unwrap_or_default();
    let cluster = files.clusters.into_iter().find(|each| each.name == cluster_name).and_then(|each| each.cluster);
    let user = files.auth_infos.into_iter().find(|each| each.name == user_name).and_then(|each| each.auth_info);
    let (mut cluster, mut user) = (cluster.unwrap_or_default(), user.unwrap_or_default());

    let pem = |name| text(settings, name).map(|pem| BASE64_STANDARD.encode(pem));
    let host = text(settings, "host").map(|host| if host.contains("://") { host } else { format!("https://{host}") });
    cluster.server = host.or(cluster.server);
    cluster.certificate_authority_data = pem("cluster_ca_certificate").or(cluster.certificate_authority_data);
    cluster.insecure_skip_tls_verify = flag(settings, "insecure").then_some(true).or(cluster.insecure_skip_tls_verify);
    user.client_certificate_data = pem("client_certificate").or(user.client_certificate_data);
    user.client_key_data = pem("client_key").map(Into::into).or(user.client_key_data);
    user.username = text(settings, "username").or(user.username);
    user.password = text(settings, "password").map(Into::into).or(user.password);
    user.token = text(settings, "token").map(Into::into).or(user.token);
    if cluster.server.is_none() {
        return Err(Diagnostic::error("The kubernetes backend names no cluster")
            .hint("Set config_path, host or in_cluster_config in the block, or KUBE_CONFIG_PATH in the environment.")
            .into());
    }
    let chosen = json!({
        "current-context": "backend",
        "contexts": [{"name": "backend", "context": {"cluster": "backend", "user": "backend"}}],
        "clusters": [{"name": "backend", "cluster": cluster}],
        "users": [{"name": "backend", "user": user}],
    });
    Ok(serde_json::from_value(chosen).map_err(|_| unusable("The kubeconfig is not valid."))?)
}

fn config_paths(settings: &Settings, dir: &Path) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> = match text(settings, "config_path") {
        Some(path) => vec![path.into()],
        None => structured(settings, "config_paths", "a list of strings")?,
    };
    if let Some(list) = std::env::var_os("KUBE_CONFIG_PATHS").filter(|list| paths.is_empty() && !list.is_empty()) {
        paths.extend(std::env::split_paths(&list));
    }
    let in_home = |path: &Path| Some(std::env::home_dir()?.join(path.strip_prefix("~").ok()?));
    Ok(paths.iter().map(|path| in_home(path).unwrap_or_else(|| dir.join(path))).collect())
}

fn text(settings: &Settings, name: &str) -> Option<String> {
    let variable = ARGUMENTS.iter().find(|(each, _)| *each == name).and_then(|(_, variable)| *variable);
    settings.text(name).or_else(|| std::env::var(variable?).ok().filter(|text| !text.is_empty()))
}

fn flag(settings: &Settings, name: &str) -> bool {
    text(settings, name).is_some_and(|text| text == "1" || text.eq_ignore_ascii_case("true"))
}

fn structured<T: DeserializeOwned + Default>(settings: &Settings, name: &str, form: &str) -> Result<T> {
    let value = settings.0.get(name).map(T::deserialize).transpose();
    Ok(value.map_err(|_| Diagnostic::error(format!("The backend's {name} must be {form}")))?.unwrap_or_default())
}

fn unusable(cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("Cannot set up the kubernetes backend").detail(cause)
}
