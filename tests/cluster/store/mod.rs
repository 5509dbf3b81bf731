//! The Kubernetes `Store` and blobs, and the small states that their tests write.

mod blobs;
mod damage;
mod faults;
mod fencing;
mod history;
mod journal;
mod notes;
mod room;
mod stock_tools;

use std::sync::Arc;

use base64::prelude::*;
use k8s_openapi::api::core::v1::Secret;
use kube::api::Patch;
use kube::{Client, ResourceExt};
use loam::address::ObjectAddress;
use loam::cluster::{KubernetesStore, StateName};
use loam::state::{Attributes, LockError, LockInfo, Mutation, Object, Record, State, Store, Stored};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

pub use self::notes::note;
use crate::support::Namespace;

const HEAD: &str = "tfstate-default-app";
const JOURNAL: &str = "loam-journal-tfstate-default-app";
const ANNEX: &str = "loam-annex-tfstate-default-app";
const LEASE: &str = "lock-tfstate-default-app";
const FIRST_PART: &str = "loam-part-1-tfstate-default-app";
/// Of noise: more than one Secret holds.
pub const LARGE: usize = 1_200_000;

fn store_through(client: &Client, namespace: &Namespace) -> KubernetesStore {
    KubernetesStore::new(client.clone(), &namespace.name, StateName::new("default", "app").unwrap())
}

fn store(namespace: &Namespace) -> KubernetesStore {
    store_through(&namespace.client, namespace)
}

/// Bytes that gzip cannot shrink.
fn noise(seed: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    StdRng::seed_from_u64(seed).fill_bytes(&mut bytes);
    bytes
}

fn address(number: u64) -> ObjectAddress {
    ObjectAddress { instance: format!("terraform_data.item[{number}]").parse().unwrap(), deposed: None }
}

/// An object that takes about `size` bytes when zipped.
fn object(number: u64, size: usize) -> Arc<Object> {
    let attributes = json!({"id": BASE64_STANDARD.encode(noise(number, size))});
    let attributes = Attributes::Json(serde_json::value::to_raw_value(&attributes).unwrap().into());
    Arc::new(Object::new(r#"provider["terraform.io/builtin/terraform"]"#.parse().unwrap(), 0, attributes))
}

/// A state with an object of each size.
pub fn state(serial: u64, sizes: &[usize]) -> State {
    let objects = (0..).zip(sizes).map(|(number, &size)| (address(number), object(number, size))).collect();
    State { lineage: "0b5e7e0c-6f0a-4d5c-9c58-3f1d2b7a9e41".into(), serial, objects, ..State::default() }
}

pub fn begin(state: &State) -> Record {
    Record::Begin { lineage: state.lineage.clone(), serial: state.serial }
}

pub fn intent(number: u64) -> Record {
    Record::Intent { address: address(number), action: Mutation::Create }
}

pub fn created(number: u64, size: usize) -> [Record; 2] {
    let object = Some(object(number, size));
    [Record::Object { address: address(number), object }, Record::Settled { address: address(number) }]
}

/// A holder that was just stopped may have a renewal on its way, which the first attempt takes for life.
async fn lock_and_read(store: &KubernetesStore) -> Stored {
    let info = LockInfo::new("test");
    match store.lock(&info).await {
        Err(LockError::Held(_)) => store.lock(&info).await.unwrap(),
        first => first.unwrap(),
    }
    store.read().await.unwrap()
}

async fn save(namespace: &Namespace, state: &State) {
    let store = store(namespace);
    lock_and_read(&store).await;
    store.commit(state, &[]).await.unwrap();
    store.unlock().await.unwrap();
}

/// Takes an apply as far as the beginning of its journal.
pub async fn start_apply(store: &KubernetesStore, state: &State) {
    lock_and_read(store).await;
    store.commit(state, &[]).await.unwrap();
    store.journal(&[begin(state)]).await.unwrap();
}

async fn patch_secret(namespace: &Namespace, name: &str, patch: serde_json::Value) {
    namespace.api::<Secret>().patch(name, &Default::default(), &Patch::Merge(patch)).await.unwrap();
}

async fn secrets(namespace: &Namespace) -> Vec<Secret> {
    namespace.api::<Secret>().list(&Default::default()).await.unwrap().items
}

async fn bytes_in_secrets(namespace: &Namespace) -> usize {
    secrets(namespace)
        .await
        .iter()
        .flat_map(|secret| secret.data.iter().flatten())
        .map(|(_, value)| value.0.len())
        .sum()
}

#[track_caller]
fn assert_fails<T>(result: loam::diagnostic::Result<T>, expected: &str) {
    let message = result.err().expect("it should have failed").to_string();
    assert!(message.contains(expected), "{message}");
}
