//! What makes a Workspace be reconciled. Nothing is cached but the names of Workspaces and Plans.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt, future, stream};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, ServiceAccount};
use kube::api::{ListParams, ObjectMeta, PartialObjectMeta};
use kube::runtime::reflector::store::Writer;
use kube::runtime::watcher::Event;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Resource, ResourceExt};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::agenda::{News, Version};
use super::context::{Context, Key, Object, locked};
use super::error::{Result, call};
use super::listing::{self, SecretMeta};
use super::references::{Kind, Reference};
use super::runs::Backend;
use super::{flux, keep, looks};
use crate::api::{Plan, Workspace, names};
use crate::cluster::StateName;

/// No watch tells of a process that an earlier controller started, or of a node that went silent.
const LOOK_AT_RUNS: Duration = Duration::from_secs(10);

pub type Named = PartialObjectMeta<Workspace>;

type Triggers = BoxStream<'static, (Key, News)>;

/// A one-off has no label until it is adopted.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = Plan)]
struct PlanHead {
    metadata: ObjectMeta,
    spec: PlanTarget,
    #[serde(default)]
    status: PlanProgress,
}

#[derive(Clone, Debug, Deserialize)]
struct PlanTarget {
    workspace: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct PlanProgress {
    phase: Option<String>,
    room: Option<IgnoredAny>,
}

/// Returns once every Plan is on the roll.
pub async fn all(context: &Arc<Context>, names: Writer<Named>) -> impl Stream<Item = (Key, News)> + Send + use<> {
    let mut streams = vec![
        plans(context).await,
        workspaces(context, names),
        secrets(context),
        referenced::<ConfigMap>(context, Kind::ConfigMap, ""),
        referenced::<Lease>(context, Kind::Lease, "tfstate=true"),
    ];
    let others =
        flux::KINDS.map(|kind| flux::changes(context, kind)).into_iter().chain([now_and_then(context.clone())]);
    streams.extend(others.map(|keys| keys.map(|key| (key, News::default())).boxed()));
    if matches!(context.backend, Backend::Jobs(_)) {
        streams.extend([of_runs::<Job>(context), of_runs::<Pod>(context)]);
    }
    stream::select_all(streams)
}

/// The Workspaces that have a run, or what is left of one.
pub async fn with_runs(context: &Context) -> Result<Vec<Key>> {
    let (api, of_runs) = (context.everywhere::<ServiceAccount>(), ListParams::default().labels(names::STAGE_LABEL));
    let accounts = call("list the ServiceAccounts of runs", api.list_metadata(&of_runs)).await?;
    Ok(accounts.iter().filter_map(Key::labelling).collect())
}

async fn plans(context: &Arc<Context>) -> Triggers {
    let shared = context.clone();
    let enrol = move |event: Event<PlanHead>| {
        let (plan, version) = change(event)?;
        let key = Key { namespace: plan.namespace().unwrap_or_default(), name: plan.spec.workspace.clone() };
        match version {
            Some(_) => locked(&shared.plans).add(&key, &plan),
            None => locked(&shared.plans).remove(&key, &plan.name_any(), &plan.metadata.uid),
        }
        let is_progress = plan.status.phase.as_deref() == Some("Applying") && plan.status.room.is_none();
        Some((key, News { version, can_wait: is_progress && version.is_some() }))
    };
    let mut events = events(context, "").boxed();
    while let Some(event) = events.next().await.filter(|event| !matches!(event, Event::InitDone)) {
        if let Some((key, news)) = enrol(event) {
            context.tell(key, news);
        }
    }
    events.map(enrol).flat_map(stream::iter).boxed()
}

fn workspaces(context: &Arc<Context>, names: Writer<Named>) -> Triggers {
    let only_name = |workspace: &mut Named| {
        let ObjectMeta { name, namespace, uid, resource_version, .. } = std::mem::take(&mut workspace.metadata);
        workspace.metadata = ObjectMeta { name, namespace, uid, resource_version, ..ObjectMeta::default() };
    };
    let (store, shared) = (names.as_reader(), context.clone());
    let config = watching(context.settings.selector.as_deref().unwrap_or_default());
    let events = watcher(context.everywhere(), config).default_backoff().modify(only_name).reflect(names);
    let keys = move |event| match event {
        // A listing enters the store only when it is complete.
        Event::InitDone => store.state().iter().map(|it| (Key::of(&**it), News::default())).collect(),
        Event::InitApply(_) => Vec::new(),
        event => change(event).map_or_else(Vec::new, |(workspace, version)| {
            let key = Key::of(&workspace);
            let dependents = users(&shared, &workspace, (Kind::Workspace, key.name.clone()), version);
            [vec![(key, News { version, can_wait: false })], dependents].concat()
        }),
    };
    logging_errors(events).map(keys).flat_map(stream::iter).boxed()
}

fn watching(labels: &str) -> watcher::Config {
    watcher::Config::default().labels(labels).page_size(listing::PAGE)
}

fn events<K: Object>(context: &Context, labels: &str) -> impl Stream<Item = Event<K>> + Send + use<K> {
    logging_errors(watcher(context.everywhere(), watching(labels)).default_backoff())
}

/// The object, with its version unless it was deleted.
fn change<K: Resource>(event: Event<K>) -> Option<(K, Option<Version>)> {
    match event {
        Event::Apply(object) | Event::InitApply(object) => {
            let version = Version::of(&object);
            Some((object, Some(version)))
        }
        Event::Delete(object) => Some((object, None)),
        Event::Init | Event::InitDone => None,
    }
}

fn changes<K: Object>(context: &Context, labels: &str) -> impl Stream<Item = (K, Option<Version>)> + Send + use<K> {
    events(context, labels).map(change).flat_map(stream::iter)
}

fn logging_errors<T: Send>(events: impl Stream<Item = watcher::Result<T>> + Send) -> impl Stream<Item = T> + Send {
    events.filter_map(|event| future::ready(event.inspect_err(|error| tracing::warn!(%error, "a watch failed")).ok()))
}

/// News for those that refer to `object`. What changes in a state during a run is mostly that run's doing.
fn users(
    context: &Context,
    object: &impl Resource,
    reference: Reference,
    version: Option<Version>,
) -> Vec<(Key, News)> {
    let is_state = reference.0 == Kind::Lease || StateName::of_secret(&reference.1).is_some();
    let users = locked(&context.references).users(&object.namespace().unwrap_or_default(), &reference);
    let can_wait = |key: &Key| is_state && locked(&context.slots).is_running(key);
    users.into_iter().map(|key| (key.clone(), News { version, can_wait: can_wait(&key) })).collect()
}

fn referenced<K>(context: &Arc<Context>, kind: Kind, labels: &str) -> Triggers
where
    PartialObjectMeta<K>: Object,
{
    let shared = context.clone();
    let news = move |(object, version): (PartialObjectMeta<K>, _)| {
        stream::iter(users(&shared, &object, (kind, object.name_any()), version))
    };
    changes(context, labels).flat_map(news).boxed()
}

fn secrets(context: &Arc<Context>) -> Triggers {
    let (shared, look) = (context.clone(), looks::name(context));
    let news = move |(secret, version): (SecretMeta, _)| {
        if secret.labels().get(looks::LABEL) == Some(&look) {
            shared.look_chores.add(&secret.namespace().unwrap_or_default());
        }
        keep::notice(&shared, &secret);
        let state = StateName::of_secret(&secret.name_any()).map(|head| (Kind::State, head));
        let named = state.into_iter().chain([(Kind::Secret, secret.name_any())]);
        named.flat_map(|reference| users(&shared, &secret, reference, version)).collect::<Vec<_>>()
    };
    changes(context, "").map(news).flat_map(stream::iter).boxed()
}

/// A run reports to its Plan. Its Job and Pod tell only of one that cannot, and of when it can be cleared away.
fn of_runs<K>(context: &Context) -> Triggers
where
    PartialObjectMeta<K>: Object,
{
    let news = |(object, _): (PartialObjectMeta<K>, _)| {
        stream::iter(Key::labelling(&object).map(|key| (key, News { version: None, can_wait: true })))
    };
    changes(context, names::STAGE_LABEL).flat_map(news).boxed()
}

fn now_and_then(context: Arc<Context>) -> BoxStream<'static, Key> {
    let look = |context: Arc<Context>| async move {
        tokio::time::sleep(LOOK_AT_RUNS).await;
        let keys = with_runs(&context).await.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default();
        Some((stream::iter(keys), context))
    };
    stream::unfold(context, look).flatten().boxed()
}
