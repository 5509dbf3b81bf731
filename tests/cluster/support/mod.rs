//! A namespace for each test, and the programs that tests drive.

mod proxy;
mod stock;

use std::path::PathBuf;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

pub use proxy::{Proxy, Verdict};
pub use stock::Stock;

/// The administrator's. `alice.kubeconfig` and `bob.kubeconfig`, who have no roles, lie beside it.
pub fn kubeconfig() -> PathBuf {
    required("LOAM_TEST_KUBECONFIG")
}

pub fn plugin_dir() -> PathBuf {
    required("LOAM_PLUGIN_DIR")
}

fn required(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: use scripts/test")).into()
}

/// The client of `admin`, `alice` or `bob`.
pub async fn client_of(user: &str) -> Client {
    let file = Kubeconfig::read_from(kubeconfig().with_file_name(format!("{user}.kubeconfig"))).unwrap();
    loam::cluster::client(Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap()).unwrap()
}

/// Polls until `probe` gives a value.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let until = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(value) = probe().await {
            return value;
        }
        assert!(Instant::now() < until, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// It is left in place, to be looked at, and goes with the cluster.
pub struct Namespace {
    pub name: String,
    pub client: Client,
}

impl Namespace {
    pub async fn new(label: &str) -> Self {
        let namespace =
            Self { name: format!("{label}-{:08x}", rand::random::<u32>()), client: client_of("admin").await };
        let object: v1::Namespace = serde_json::from_value(json!({"metadata": {"name": namespace.name}})).unwrap();
        Api::all(namespace.client.clone()).create(&Default::default(), &object).await.unwrap();
        namespace
    }

    pub fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.name)
    }

    pub async fn create<K>(&self, manifest: serde_json::Value) -> K
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
        K: Clone + std::fmt::Debug + Serialize + DeserializeOwned,
    {
        self.api().create(&Default::default(), &serde_json::from_value(manifest).unwrap()).await.unwrap()
    }

    pub async fn secret_names(&self) -> Vec<String> {
        let secrets = self.api::<v1::Secret>().list_metadata(&Default::default()).await.unwrap();
        secrets.iter().map(ResourceExt::name_any).collect()
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Output {
        let mut command = Command::new("kubectl");
        command.env("KUBECONFIG", kubeconfig()).env("KUBECACHEDIR", kubeconfig().with_file_name("kubectl"));
        command.args(["--namespace", &self.name]).args(arguments).output().unwrap()
    }

    /// OpenTofu, initialised on `main_tf` with the `kubernetes` backend.
    pub fn tofu(&self, suffix: &str, main_tf: &str) -> Stock {
        Stock::new("tofu", &self.name, suffix, main_tf)
    }

    pub fn terraform(&self, suffix: &str, main_tf: &str) -> Stock {
        Stock::new("terraform", &self.name, suffix, main_tf)
    }
}
