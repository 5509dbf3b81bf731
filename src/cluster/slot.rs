//! One named object, written only if it is still as it was read.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use k8s_openapi::{ByteString, NamespaceResourceScope};
use kube::api::{DeleteParams, ListParams, PartialObjectMeta, PostParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::client::{deadline, status_code};
use super::fault::{self, Attempt, Fault};
use super::names::Labels;

/// Unique to each write. It tells a writer whose reply was lost that its write went through, and makes every write
/// raise the `resourceVersion`.
const STAMP: &str = "loam.dev/write";
/// A server that has answered is waited for through a restart. One that never has is probably the wrong address.
const PATIENCE: Duration = Duration::from_secs(120);
const FIRST_PATIENCE: Duration = Duration::from_secs(3);
/// A server that has just started refuses everyone until it has read the roles.
const WARM_UP: Duration = Duration::from_secs(15);
const MAX_UNPACKED: usize = 2 << 30;

pub(super) trait Kind:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Default
    + fmt::Debug
    + Serialize
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
    fn same_content(&self, other: &Self) -> bool;

    fn is_opaque(&self) -> bool {
        true
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations().get(key).map(String::as_str)
    }

    fn annotate(&mut self, key: &str, value: impl ToString) {
        self.annotations_mut().insert(key.to_owned(), value.to_string());
    }
}

impl Kind for Secret {
    fn same_content(&self, other: &Self) -> bool {
        self.data.iter().flatten().eq(other.data.iter().flatten())
    }

    fn is_opaque(&self) -> bool {
        self.type_.as_deref().is_none_or(|kind| kind == "Opaque")
    }
}

impl Kind for Lease {
    fn same_content(&self, other: &Self) -> bool {
        let holder = |lease: &Self| lease.spec.as_ref().and_then(|spec| spec.holder_identity.clone());
        holder(self) == holder(other)
    }
}

/// Sets a key of a Secret, or removes it if there are no bytes.
pub(super) fn set_key(secret: &mut Secret, key: &str, bytes: &[u8]) {
    let data = secret.data.get_or_insert_default();
    if bytes.is_empty() {
        data.remove(key);
    } else {
        data.insert(key.to_owned(), ByteString(bytes.to_vec()));
    }
}

/// Where objects live, and the labels that new ones get.
#[derive(Clone)]
pub(super) struct Place {
    client: Client,
    namespace: String,
    pub labels: Labels,
    pub read_limit: Option<usize>,
    has_answered: Arc<AtomicBool>,
}

impl Place {
    pub fn new(client: Client, namespace: &str) -> Self {
        let labels = [("app.kubernetes.io/managed-by".to_owned(), "loam".to_owned())].into();
        Self { client, namespace: namespace.to_owned(), labels, read_limit: None, has_answered: Arc::default() }
    }

    /// A slot that has not been read: its first write creates the object.
    pub fn slot<K: Kind>(&self, name: &str) -> Slot<K> {
        Slot { place: self.clone(), name: name.to_owned(), seen: None, unsettled: None }
    }

    pub async fn load<K: Kind>(&self, name: &str) -> Attempt<Slot<K>> {
        let mut slot = self.slot(name);
        slot.seen = slot.fetch().await?;
        Ok(slot)
    }

    pub async fn list(&self, labels: &str) -> Attempt<Vec<PartialObjectMeta<Secret>>> {
        let (any, params) = (self.slot::<Secret>("*"), ListParams::default().labels(labels));
        let api = any.api();
        Ok(any.persist(|| api.list_metadata(&params)).await.map_err(|cause| any.failed("list", cause))?.items)
    }
}

type Edit<K> = Arc<dyn Fn(&mut K) + Send + Sync>;

pub(super) struct Slot<K> {
    place: Place,
    name: String,
    seen: Option<K>,
    /// A write that was sent and may yet happen. It is seen through before any other.
    unsettled: Option<Edit<K>>,
}

impl<K: Kind> Slot<K> {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn object(&self) -> Option<&K> {
        self.seen.as_ref()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.object()?.annotation(key)
    }

    pub fn version(&self) -> Option<String> {
        self.object()?.resource_version()
    }

    pub fn was_written_by_loam(&self) -> bool {
        self.annotation(STAMP).is_some()
    }

    /// Applies `edit` exactly once, provided that the object's `uid` and content are as last seen.
    /// If this fails for want of an answer, or is dropped, the edit is completed by the next call.
    pub async fn write(&mut self, edit: impl Fn(&mut K) + Send + Sync + 'static) -> Attempt<()> {
        self.settle().await?;
        let stamp = uuid::Uuid::new_v4();
        self.unsettled = Some(Arc::new(move |object| {
            edit(object);
            object.annotate(STAMP, stamp);
        }));
        self.send(false).await
    }

    /// Sees an interrupted write through, so that `object` is true again.
    pub async fn settle(&mut self) -> Attempt<()> {
        self.send(true).await
    }

    /// Fails if something else has written since this slot last did or was read.
    pub async fn confirm(&self) -> Attempt<()> {
        if self.is_unchanged(self.fetch().await?.as_ref()) { Ok(()) } else { Err(self.moved()) }
    }

    /// Creates the object, empty, unless it exists.
    pub async fn ensure(&self) -> Attempt<()> {
        if self.seen.is_some() {
            return Ok(());
        }
        let (api, blank) = (self.api(), self.blank());
        let params = PostParams::default();
        match self.persist(|| api.create(&params, &blank)).await {
            Err(cause) if status_code(&cause) == Some(409) => self.fetch().await.map(drop),
            other => other.map(drop).map_err(|cause| self.failed("create", cause)),
        }
    }

    /// Whether there was an object to delete.
    pub async fn delete(&self) -> Attempt<bool> {
        let (api, params) = (self.api(), DeleteParams::default());
        let deleted = self.persist(|| api.delete_opt(&self.name, &params)).await;
        Ok(deleted.map_err(|cause| self.failed("delete", cause))?.is_some())
    }

    async fn send(&mut self, mut may_have_happened: bool) -> Attempt<()> {
        let Some(edit) = self.unsettled.clone() else { return Ok(()) };
        let mut backoff = Backoff::new(&self.place);
        loop {
            let mut draft = self.seen.clone().unwrap_or_else(|| self.blank());
            edit(&mut draft);
            // One empty entry tells the server to stop tracking who set each field, which costs it time at each write.
            draft.meta_mut().managed_fields = self.seen.as_ref().map(|_| vec![ManagedFieldsEntry::default()]);
            let cause = match self.put(&draft).await {
                Ok(written) => {
                    (self.seen, self.unsettled) = (Some(written), None);
                    return Ok(());
                }
                Err(cause) => cause,
            };
            if status_code(&cause) == Some(409) || (status_code(&cause) == Some(404) && self.seen.is_some()) {
                let current = self.fetch().await?;
                if current.as_ref().is_some_and(|current| same_write(current, &draft)) {
                    (self.seen, self.unsettled) = (current, None);
                    return Ok(());
                }
                if !self.is_unchanged(current.as_ref()) {
                    self.unsettled = None;
                    return Err(self.moved());
                }
                // Only metadata differs, as when a backup tool adds a label.
                self.seen = current;
            } else if is_transient(&cause) {
                may_have_happened = true;
            } else if !backoff.may_be_warming_up(&cause, self.seen.is_some()) {
                self.unsettled.take_if(|_| !may_have_happened);
                return Err(self.failed("write", cause));
            }
            if !backoff.wait().await {
                return Err(self.failed("write", cause));
            }
        }
    }

    /// A draft of a seen object carries its `uid` and `resourceVersion`, which the server holds the write to.
    async fn put(&self, draft: &K) -> kube::Result<K> {
        let (api, params) = (self.api(), PostParams::default());
        match self.seen {
            Some(_) => deadline(api.replace(&self.name, &params, draft)).await,
            None => deadline(api.create(&params, draft)).await,
        }
    }

    async fn fetch(&self) -> Attempt<Option<K>> {
        let api = self.api();
        let found = self.persist(|| api.get_opt(&self.name)).await.map_err(|cause| self.failed("read", cause))?;
        self.place.has_answered.store(true, Ordering::Relaxed);
        match found {
            Some(object) if !object.is_opaque() => Err(Fault::NotOpaque { object: self.to_string() }),
            found => Ok(found),
        }
    }

    /// Repeats a call that is safe to repeat until the server gives a verdict.
    async fn persist<T, F: Future<Output = kube::Result<T>>>(&self, call: impl Fn() -> F) -> kube::Result<T> {
        let mut backoff = Backoff::new(&self.place);
        loop {
            match deadline(call()).await {
                Err(cause)
                    if (is_transient(&cause) || backoff.may_be_warming_up(&cause, self.seen.is_some()))
                        && backoff.wait().await => {}
                result => return result,
            }
        }
    }

    fn is_unchanged(&self, current: Option<&K>) -> bool {
        match (self.object(), current) {
            (Some(seen), Some(current)) => seen.uid() == current.uid() && same_write(seen, current),
            (seen, current) => seen.is_none() && current.is_none(),
        }
    }

    fn blank(&self) -> K {
        let mut object = K::default();
        object.meta_mut().name = Some(self.name.clone());
        object.meta_mut().labels = Some(self.place.labels.clone());
        object
    }

    fn api(&self) -> Api<K> {
        Api::namespaced(self.place.client.clone(), &self.place.namespace)
    }

    fn moved(&self) -> Fault {
        Fault::Moved { object: self.to_string() }
    }

    fn failed(&self, verb: &'static str, cause: kube::Error) -> Fault {
        Fault::Call { verb, object: self.to_string(), cause: Box::new(cause) }
    }
}

impl Slot<Secret> {
    /// The most bytes that are unpacked.
    pub fn read_limit(&self) -> usize {
        self.place.read_limit.unwrap_or(MAX_UNPACKED)
    }

    pub fn past_read_limit(&self) -> Fault {
        match self.place.read_limit {
            Some(limit) => fault::past_read_limit(self, limit),
            None => Fault::damaged(self, "It unpacks to 2 GiB or more."),
        }
    }

    pub fn key(&self, key: &str) -> Option<&[u8]> {
        Some(&self.object()?.data.as_ref()?.get(key)?.0)
    }
}

impl<K: Kind> fmt::Display for Slot<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", K::kind(&()), self.place.namespace, self.name)
    }
}

/// Stock tools leave the stamp as it is when they write, so the content counts too.
fn same_write<K: Kind>(one: &K, other: &K) -> bool {
    one.annotation(STAMP) == other.annotation(STAMP) && one.same_content(other)
}

fn is_transient(error: &kube::Error) -> bool {
    status_code(error).is_none_or(|code| matches!(code, 408 | 429 | 500..))
}

struct Backoff {
    pause: Duration,
    until: Instant,
    has_waited: bool,
    first_refusal: Option<Instant>,
}

impl Backoff {
    fn new(place: &Place) -> Self {
        let patience = if place.has_answered.load(Ordering::Relaxed) { PATIENCE } else { FIRST_PATIENCE };
        Self {
            pause: Duration::from_millis(10),
            until: Instant::now() + patience,
            has_waited: false,
            first_refusal: None,
        }
    }

    /// A refusal is believed at once unless it follows an outage, or is of an object that could be reached before.
    fn may_be_warming_up(&mut self, error: &kube::Error, was_reached: bool) -> bool {
        matches!(status_code(error), Some(401 | 403))
            && (was_reached || self.has_waited)
            && self.first_refusal.get_or_insert_with(Instant::now).elapsed() < WARM_UP
    }

    /// False once it is time to give up.
    async fn wait(&mut self) -> bool {
        if Instant::now() >= self.until {
            return false;
        }
        tokio::time::sleep(self.pause).await;
        self.has_waited = true;
        self.pause = (self.pause * 2).min(Duration::from_secs(2));
        true
    }
}
