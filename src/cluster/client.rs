//! A client for the API server whose calls always end.

use std::time::Duration;

use http::header::{HeaderValue, USER_AGENT};
use kube::{Client, Config};

use crate::diagnostic::{Diagnostic, Diagnostics, Result};

const CALL_DEADLINE: Duration = Duration::from_secs(20);
/// Longer than the server keeps a watch open, so that only a dead connection meets it.
const IDLE_DEADLINE: Duration = Duration::from_secs(310);

/// From `KUBECONFIG`, `~/.kube/config` or the Pod's service account.
pub async fn infer_config() -> Result<Config> {
    Config::infer().await.map_err(unusable)
}

pub fn client(mut config: Config) -> Result<Client> {
    // This fails only when a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    config.connect_timeout = Some(CALL_DEADLINE);
    config.write_timeout = Some(CALL_DEADLINE);
    config.read_timeout = Some(IDLE_DEADLINE);
    // The server takes the field manager's name from this, and writes it to the audit log.
    config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("loam/", env!("CARGO_PKG_VERSION")))));
    Client::try_from(config).map_err(unusable)
}

/// Bounds one call, the client's own retries included. A write that meets the deadline may still have happened.
pub async fn deadline<T>(call: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    tokio::time::timeout(CALL_DEADLINE, call).await.map_err(|elapsed| kube::Error::Service(elapsed.into()))?
}

/// The HTTP status, if the server answered.
pub fn status_code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

fn unusable(cause: impl std::fmt::Display) -> Diagnostics {
    Diagnostic::error("Cannot set up a Kubernetes client")
        .detail(cause)
        .hint("Set KUBECONFIG to a file that `kubectl get namespaces` works with.")
        .into()
}
