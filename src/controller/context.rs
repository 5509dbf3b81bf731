//! What all reconciles share, and the objects of one Workspace's name.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::channel::mpsc::UnboundedSender;
use k8s_openapi::NamespaceResourceScope;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::runtime::events::Recorder;
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::agenda::{Agenda, News, Version};
use super::chores::Chores;
use super::error::{Result, call};
use super::keep::Settled;
use super::locks::Freeing;
use super::looks::Looks;
use super::metrics::Metrics;
use super::plans::Roll;
use super::references::References;
use super::runs::Backend;
use super::slots::Slots;
use super::{Settings, policy};
use crate::api::names;
use crate::cluster::{KubernetesStore, StateName};

pub const MANAGER: &str = "loam";

/// A Workspace's name. Plans and runs may go by it before the Workspace exists, and after.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn of(workspace: &impl Resource) -> Self {
        Self { namespace: workspace.namespace().unwrap_or_default(), name: workspace.name_any() }
    }

    /// With its namespace, unless that is the one of `reader`.
    pub fn seen_from(&self, reader: &Self) -> String {
        if self.namespace == reader.namespace { self.name.clone() } else { format!("{}/{}", self.namespace, self.name) }
    }

    /// The Workspace that an object's label names.
    pub fn labelling(object: &impl Resource) -> Option<Self> {
        Some(Self { namespace: object.namespace()?, name: object.labels().get(names::WORKSPACE_LABEL)?.clone() })
    }
}

pub struct Context {
    pub client: Client,
    pub settings: Settings,
    pub backend: Backend,
    pub recorder: Recorder,
    pub metrics: std::sync::Arc<Metrics>,
    pub agenda: Mutex<Agenda>,
    pub plans: Mutex<Roll>,
    pub references: Mutex<References>,
    pub looks: Mutex<Looks>,
    pub look_chores: Chores,
    pub keep_chores: Chores,
    pub settled: Mutex<Settled>,
    /// Whether a state may be given a finalizer.
    pub can_hold: bool,
    pub freeing: Freeing,
    pub policy: Mutex<policy::Answers>,
    pub slots: Mutex<Slots>,
    /// How many reconciles in a row have failed.
    pub failures: Mutex<BTreeMap<Key, u32>>,
    pub waker: UnboundedSender<(Key, News)>,
}

impl Context {
    /// Has a Workspace reconciled soon.
    pub fn wake(&self, key: Key) {
        self.tell(key, News::default());
    }

    pub fn tell(&self, key: Key, news: News) {
        // Nobody listens once the controller has stopped.
        let _ = self.waker.unbounded_send((key, news));
    }

    /// Objects in all the namespaces that the controller serves.
    pub fn everywhere<K: Object>(&self) -> Api<K> {
        match &self.settings.namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        }
    }
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub trait Object:
    Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + 'static
{
}

impl<K> Object for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + 'static
{
}

/// One reconcile's view of the cluster.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub context: &'a Context,
    pub key: &'a Key,
}

impl Scope<'_> {
    pub fn api<K: Object>(&self) -> Api<K> {
        Api::namespaced(self.context.client.clone(), &self.key.namespace)
    }

    /// Takes note that this needs no further reconcile.
    pub fn saw(&self, version: Version) {
        locked(&self.context.agenda).saw(self.key, version);
    }

    pub fn store(&self, state: &StateName) -> KubernetesStore {
        KubernetesStore::new(self.context.client.clone(), &self.key.namespace, state.clone())
    }

    /// The only label that a Workspace passes on: GitOps tools would prune what carried its own.
    pub fn labels(&self) -> BTreeMap<String, String> {
        [(names::WORKSPACE_LABEL.into(), self.key.name.clone())].into()
    }

    pub async fn labelled<K: Object>(&self, what: &'static str) -> Result<Vec<K>> {
        let selector = format!("{}={},{}", names::WORKSPACE_LABEL, self.key.name, names::STAGE_LABEL);
        Ok(call(what, self.api().list(&ListParams::default().labels(&selector))).await?.items)
    }

    /// Creates the object, or sets the fields that it has.
    pub async fn apply<K: Object + Serialize>(&self, what: &'static str, object: K) -> Result<K> {
        let params = PatchParams::apply(MANAGER).force();
        call(what, self.api().patch(&object.name_any(), &params, &Patch::Apply(object))).await
    }

    /// Does nothing if the object is gone.
    pub async fn patch_if_there<K: Object>(&self, what: &'static str, name: &str, patch: &Patch<Value>) -> Result<()> {
        match call(what, self.api::<K>().patch_metadata(name, &PatchParams::default(), patch)).await {
            Err(error) if error.code() == Some(404) => Ok(()),
            other => other.map(drop),
        }
    }

    pub async fn delete<K: Object>(&self, what: &'static str, name: &str) -> Result<()> {
        call(what, self.api::<K>().delete_opt(name, &DeleteParams::background())).await.map(drop)
    }
}
