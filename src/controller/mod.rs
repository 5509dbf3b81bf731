//! The operator: it turns Workspaces into Plans, and Plans into runs.
//!
//! It never evaluates a module or starts a provider. A module is arbitrary code, and runs in the tenant's Pod.

mod act;
mod adopt;
mod agenda;
mod chores;
mod claim;
mod context;
mod decide;
mod deletion;
mod dependencies;
mod error;
mod events;
mod flux;
mod health;
mod inputs;
mod keep;
mod leader;
mod listing;
mod locks;
mod looks;
mod metrics;
mod observe;
mod outputs;
mod plans;
mod policy;
mod reconcile;
mod references;
mod runs;
mod slots;
mod source;
mod triggers;
mod variables;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::channel::mpsc;
use futures::{FutureExt, StreamExt, stream};
use kube::api::ListParams;
use kube::runtime::controller::{self, Action};
use kube::runtime::events::Recorder;
use kube::runtime::reflector::{self, ObjectRef};
use kube::{Api, Client};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::agenda::News;
use self::context::{Context, Key, Scope, locked};
use self::error::call;
pub use self::keep::restore;
use self::leader::Election;
use self::metrics::Metrics;
use self::runs::{Backend, Processes};
pub use self::runs::{CacheVolume, Jobs};
use self::slots::{Load, Slots, Work};
use self::triggers::Named;
use crate::api::{Downloads, Limits, names};
use crate::diagnostic::{Diagnostic, Result};

const RECONCILES_AT_ONCE: u16 = 16;
/// For CRDs and roles that were applied a moment ago.
const SETTLING: Duration = Duration::from_secs(10);

type Wakes = mpsc::UnboundedReceiver<(Key, News)>;

#[derive(Clone)]
pub struct Settings {
    pub cluster: kube::Config,
    pub runner: Runner,
    /// Where a run finds providers.
    pub plugin_dirs: Vec<PathBuf>,
    /// Its cache folder is set for each namespace.
    pub downloads: Downloads,
    pub limits: Limits,
    /// For every run and look, such as a proxy.
    pub runner_env: Vec<(String, String)>,
    /// The namespace for copies of states, if any are made.
    pub keep_states_in: Option<String>,
    pub max_runs: usize,
    pub namespace: Option<String>,
    pub selector: Option<String>,
    pub metrics_address: Option<SocketAddr>,
}

impl Settings {
    /// Where the leader is elected.
    fn home(&self) -> &str {
        self.namespace.as_ref().unwrap_or(&self.cluster.default_namespace)
    }
}

#[derive(Clone)]
pub enum Runner {
    Job(Box<Jobs>),
    Process,
}

/// Serves until `shutdown`, then finishes the reconciles under way. Runs go on without it.
pub async fn run(settings: Settings, shutdown: CancellationToken) -> Result<()> {
    let client = crate::cluster::client(settings.cluster.clone())?;
    let metrics = Arc::new(Metrics::new());
    // Built once here so that what is wrong with the settings ends the command.
    let standby = context(&client, &settings, &metrics)?.0;
    check_access(&standby).await?;
    let can_hold = keep::can_hold(&client).await?;
    let standby = Context { can_hold, ..standby };
    if let Some(address) = settings.metrics_address {
        let cannot_listen = |error| Diagnostic::error(format!("Cannot listen on {address}")).detail(error);
        let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
        tracing::info!("serving health and metrics on {}", listener.local_addr().map_err(cannot_listen)?);
        tokio::spawn(health::serve(listener, metrics.clone()));
    }

    let lease = settings.selector.as_ref().map_or("loam-leader".into(), |shard| names::derived("loam-leader", shard));
    let mut election = Election::new(Api::namespaced(client.clone(), settings.home()), lease);
    loop {
        let since = tokio::select! {
            biased;
            () = shutdown.cancelled() => return Ok(()),
            since = election.win() => since,
            () = keep::without_a_leader(&standby) => continue,
        };
        tracing::info!("leading");
        metrics.set_leader(true);
        let (context, wakes) = context(&client, &settings, &metrics)?;
        tokio::select! {
            biased;
            // Every step of a reconcile is one that a crash could cut short, so dropping them is safe.
            () = election.hold(since) => tracing::warn!("no longer leading"),
            () = lead(Arc::new(Context { can_hold, ..context }), wakes, shutdown.clone()) => election.resign().await,
        }
        metrics.set_leader(false);
    }
}

fn context(client: &Client, settings: &Settings, metrics: &Arc<Metrics>) -> Result<(Context, Wakes)> {
    let backend = match settings.runner.clone() {
        Runner::Job(jobs) => Backend::Jobs(jobs),
        Runner::Process => {
            let processes = Processes::new(&settings.cluster);
            Backend::Processes(processes.map_err(|error| Diagnostic::error(error.to_string()))?)
        }
    };
    let (waker, wakes) = mpsc::unbounded();
    let context = Context {
        client: client.clone(),
        settings: settings.clone(),
        backend,
        recorder: Recorder::new(client.clone(), "loam".into()),
        metrics: metrics.clone(),
        agenda: Mutex::default(),
        plans: Mutex::default(),
        references: Mutex::default(),
        looks: Mutex::default(),
        look_chores: Default::default(),
        keep_chores: Default::default(),
        settled: Mutex::default(),
        can_hold: false,
        freeing: Default::default(),
        policy: Mutex::default(),
        slots: Mutex::new(Slots::new(settings.max_runs)),
        failures: Mutex::default(),
        waker,
    };
    Ok((context, wakes))
}

async fn check_access(context: &Context) -> Result<()> {
    let one = ListParams::default().limit(1).labels(context.settings.selector.as_deref().unwrap_or_default());
    let (workspaces, started) = (context.everywhere::<Named>(), Instant::now());
    let error = loop {
        match call("list Workspaces", workspaces.list(&one)).await {
            Ok(_) => return Ok(()),
            Err(error) if error.code() == Some(400) || started.elapsed() > SETTLING => break error,
            Err(error) => {
                tracing::info!(code = error.code(), "waiting to list Workspaces");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    };
    let hint = match error.code() {
        Some(404) => crate::api::INSTALL_CRDS,
        Some(400) => "Check --selector.",
        _ => "Check that `kubectl get workspaces` works with the same KUBECONFIG.",
    };
    Err(Diagnostic::error(error.to_string()).hint(hint).into())
}

async fn lead(context: Arc<Context>, wakes: Wakes, shutdown: CancellationToken) {
    // Runs that an earlier leader started count against the limit before any Workspace is reconciled.
    for key in triggers::with_runs(&context).await.unwrap_or_default() {
        locked(&context.slots).occupy(&key, Load { work: Work::Plan, stuck: false });
        context.wake(key);
    }
    let (names, writer) = reflector::store::<Named>();
    let Some(triggers) = shutdown.run_until_cancelled(triggers::all(&context, writer)).await else { return };
    let shared = context.clone();
    let queue = stream::select(triggers, wakes)
        .inspect(move |(key, news)| locked(&shared.agenda).tell(key, *news))
        .map(|(key, _)| Ok::<_, !>(ObjectRef::<Named>::new(&key.name).within(&key.namespace)))
        .take_until(shutdown.cancelled_owned());
    let reconciler = |workspace: Arc<Named>, context: Arc<Context>| {
        async move {
            let after = reconcile::if_due(Scope { context: &context, key: &Key::of(&*workspace) }).await;
            Ok::<_, !>(Action::requeue(after))
        }
        .boxed()
    };
    let config = controller::Config::default().concurrency(RECONCILES_AT_ONCE);
    let never = |_, _: &!, _| Action::requeue(Duration::MAX);
    let results = controller::applier(reconciler, never, context.clone(), names, queue, config);
    let context = &*context;
    let when_not_ours = async |result| {
        let Err(controller::Error::ObjectNotFound(object)) = result else { return };
        let object: Box<ObjectRef<kube::api::DynamicObject>> = object;
        let key = Key { namespace: object.namespace.unwrap_or_default(), name: object.name };
        if let Err(error) = reconcile::clear_leftovers(Scope { context, key: &key }).await {
            tracing::warn!(namespace = key.namespace, workspace = key.name, "{error}");
        }
    };
    let tend_look = |namespace: String| async move { looks::tend(context, &namespace).await };
    let tend_states = |namespace: String| async move { keep::tend(context, &namespace).await };
    tokio::select! {
        () = policy::check_at_start(context).then(|()| std::future::pending()) => {}
        () = context.keep_chores.serve(|took| keep::rest_after(context, took), tend_states) => {}
        () = results.for_each_concurrent(None, &when_not_ours) => {}
        () = context.look_chores.serve(|_| Duration::ZERO, tend_look) => {}
    }
}
