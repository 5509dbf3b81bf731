//! What a Job runs: one stage of one Plan, from its ticket to its report. It does not need the controller.

mod advice;
mod apply;
mod backend;
mod credentials;
mod downloads;
mod drift;
mod inputs;
mod last_applied;
mod limits;
mod luggage;
mod planning;
mod review;
mod rounds;
mod saved;
mod secrets;
mod source;
mod stop;
mod tracker;
mod versions;
mod work_dir;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::{Client, Config};

use self::last_applied::LastApplied;
pub(super) use self::source::{host, resolve};
use self::stop::{Cause, Stop};
use self::tracker::Tracker;
use super::lock::keep_trying;
use crate::api::{Failure, Phase, PlanStatus, RunInputs, Stage, Ticket, names};
use crate::cluster::{self, Blob, KubernetesStore, StateName};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::state::{LockError, LockInfo, ReadError, State, Store, Stored};
use crate::value::Redactor;

const LOCK_RETRY: Duration = Duration::from_millis(500);

struct Job {
    ticket: Ticket,
    inputs: RunInputs,
    client: Client,
    tracker: Arc<Tracker>,
    store: Arc<dyn Store>,
    saved_plan: Blob,
    last_applied: Blob,
    /// What the destroy of a deleted Workspace is planned from.
    recalled: Result<Option<LastApplied>>,
    stop: Stop,
    /// What came from Secrets, including the environment that the engine does not know.
    secrets: Arc<Redactor>,
}

/// How a stage ended.
struct Report {
    phase: Phase,
    message: String,
    /// What else goes in the Plan's status.
    details: Box<dyn Fn(&mut PlanStatus) + Send + Sync>,
}

struct Failed {
    failure: Failure,
    diagnostics: Diagnostics,
}

type Attempt<T> = std::result::Result<T, Failed>;

/// For `map_err`.
fn failed<E: Into<Diagnostics>>(failure: Failure) -> impl Fn(E) -> Failed {
    move |error| Failed { failure, diagnostics: error.into() }
}

/// A stock tool writes an empty first state on merely opening a backend.
fn has_been_used(state: &State) -> bool {
    !state.is_empty() || state.serial > 1
}

/// What a server said may be otherwise next time, or with another credential. What the user wrote will not.
fn by_origin(diagnostics: Diagnostics) -> Failed {
    let may_pass = diagnostics.errors().any(|error| error.external);
    Failed { failure: if may_pass { Failure::Error } else { Failure::Invalid }, diagnostics }
}

/// Fails if the Plan did, or if that could not be reported.
pub async fn run(ticket: Ticket) -> Result<()> {
    let stop = Stop::on_signals()?;
    let client = connect(&ticket)?;
    let tracker = Arc::new(Tracker::open(&client, &ticket).await?);
    let job = Job::new(ticket, client, tracker, stop).await?;
    let watch = tokio::spawn(job.stop.clone().on_request(job.tracker.clone(), job.inputs.timeout));

    let report = job.locked().await.unwrap_or_else(|failed| job.report_of(failed));
    watch.abort();
    let message = job.secrets.scrub(&report.message);
    // The lock is free by now, so the next run can start as soon as this is seen.
    let finish = |status: &mut PlanStatus| {
        status.enter(report.phase, &message, Timestamp::now());
        (report.details)(status);
    };
    tracing::info!(phase = %report.phase, "{message}");
    if !job.tracker.update(finish).await? {
        tracing::info!("the Plan was closed or deleted before this could be reported");
    }
    if report.phase == Phase::Failed { Err(Diagnostic::error("The Plan failed").into()) } else { Ok(()) }
}

fn connect(ticket: &Ticket) -> Result<Client> {
    let in_pod = || {
        let (host, port) =
            (std::env::var("KUBERNETES_SERVICE_HOST").ok()?, std::env::var("KUBERNETES_SERVICE_PORT").ok()?);
        Some(if host.contains(':') { format!("https://[{host}]:{port}") } else { format!("https://{host}:{port}") })
    };
    let server = ticket.server.clone().or_else(in_pod).and_then(|url| url.parse().ok());
    let mut config = Config::new(server.ok_or_else(|| Diagnostic::error("The API server's address is not known"))?);
    config.root_cert = ticket.root_certificates.clone();
    config.accept_invalid_certs = ticket.accept_invalid_certificates;
    config.tls_server_name = ticket.tls_server_name.clone();
    config.proxy_url = ticket.proxy.as_ref().and_then(|url| url.parse().ok());
    config.auth_info.token = Some(ticket.token.clone().into());
    cluster::client(config)
}

impl Job {
    async fn new(ticket: Ticket, client: Client, tracker: Arc<Tracker>, stop: Stop) -> Result<Self> {
        let blob = |name: &str| Blob::new(client.clone(), &ticket.namespace, name);
        let stem = names::stem(&tracker.plan);
        let bytes = blob(&names::run(&stem, ticket.stage)).read().await?;
        let mut inputs = RunInputs::from_bytes(&bytes.unwrap_or_default())?;
        let last_applied = blob(&names::last_applied(&tracker.plan.spec.workspace));
        let recalled = last_applied::recall(&last_applied, &tracker.plan.spec, &mut inputs).await;
        let state = StateName::new(&inputs.terraform_workspace, &inputs.secret_suffix)?;
        let store = KubernetesStore::new(client.clone(), &ticket.namespace, state);
        Ok(Self {
            store: Arc::new(store.with_room(tracker.room(|room| &mut room.state)).persistent()),
            saved_plan: blob(&names::saved_plan(&stem)).with_room(tracker.room(|room| &mut room.saved_plan)),
            last_applied: last_applied.with_room(tracker.room(|room| &mut room.last_applied)),
            recalled,
            secrets: Arc::new(secrets::all(&inputs)),
            ticket,
            inputs,
            client,
            tracker,
            stop,
        })
    }

    /// The lock also guards the working folder, which the processes of one Workspace share. A preview only reads.
    async fn locked(&self) -> Attempt<Report> {
        if !self.tracker.plan.is_preview() {
            self.lock().await.map_err(failed(Failure::Interrupted))?;
        }
        let stage = async {
            self.recalled.as_ref().map_err(Diagnostics::clone).map_err(failed(Failure::Error))?;
            let stored = self.read_state().await?;
            match self.ticket.stage {
                Stage::Plan => self.plan(&stored).await,
                Stage::Apply => self.apply(stored).await,
            }
        };
        // A tenth of the grace period is kept for saving what is known.
        let report = tokio::select! {
            report = stage => report,
            () = self.stop.overdue(self.inputs.grace.mul_f32(0.9)) => {
                Err(failed(Failure::Interrupted)(Diagnostic::error("Calls in flight did not end within the grace period")))
            }
        };
        for result in [self.clear_folder(), self.store.unlock().await] {
            result.unwrap_or_else(|errors| tracing::warn!("{errors}"));
        }
        report
    }

    #[tracing::instrument(level = "debug", skip_all)]
    async fn lock(&self) -> Result<()> {
        let mut info = LockInfo::new(match self.ticket.stage {
            Stage::Plan => "OperationTypePlan",
            Stage::Apply => "OperationTypeApply",
        });
        info.info = format!("{}, run {}", info.info, names::run(&names::stem(&self.tracker.plan), self.ticket.stage));
        let try_for = |timeout| keep_trying(&*self.store, &info, timeout, LOCK_RETRY..=LOCK_RETRY, &self.stop.token);
        match try_for(Duration::ZERO).await {
            Err(LockError::Held(_)) => {
                tracing::info!(stage = %self.ticket.stage, "waiting for the state's lock");
                Ok(try_for(Duration::MAX).await?)
            }
            other => Ok(other?),
        }
    }

    async fn read_state(&self) -> Attempt<Stored> {
        let stored = self.store.try_read().await.map_err(|error| match error {
            ReadError::Damaged(problems) => failed(Failure::StateDamaged)(problems),
            ReadError::Failed(problems) => failed(Failure::Error)(problems),
        })?;
        let found = &stored.state.lineage;
        match &self.inputs.required_lineage {
            Some(required) if required != found => Err(failed(Failure::StateDamaged)(
                Diagnostic::error("The state has vanished or was replaced")
                    .detail(format!(
                        "It held resources under the lineage {required}, and now has the lineage {found:?}."
                    ))
                    .hint("Restore it from a backup. To go on with this one, delete the Workspace and make it anew."),
            )),
            None if self.inputs.must_exist && !has_been_used(&stored.state) => {
                Err(failed(Failure::Error)(Diagnostic::error("There is no state, and spec.state.mustExist is set")))
            }
            _ => Ok(stored),
        }
    }

    /// For work that changes nothing, and so has nothing to drain.
    async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = self.stop.token.run_until_cancelled(work).await;
        outcome.unwrap_or_else(|| Err(Diagnostic::error("Stopped while installing").into()))
    }

    /// Being told to stop explains a failure better than what the engine then says.
    fn report_of(&self, Failed { failure, diagnostics }: Failed) -> Report {
        let (failure, preface) = match self.stop.cause() {
            None => (Some(failure), String::new()),
            Some(Cause::Cancel) => (None, "Cancelled.\n".into()),
            Some(Cause::Signal) => (Some(Failure::Interrupted), "The run was told to terminate.\n".into()),
            Some(Cause::Timeout) => (
                Some(Failure::Error),
                format!("The run took longer than spec.runner.timeout, {:?}.\n", self.inputs.timeout),
            ),
        };
        let errors: Diagnostics = diagnostics.errors().map(advice::for_a_plan).collect();
        Report {
            phase: if failure.is_some() { Phase::Failed } else { Phase::Cancelled },
            message: format!("{preface}{errors}"),
            details: Box::new(move |status| status.failure = failure),
        }
    }
}

impl Report {
    fn new(phase: Phase, message: impl Into<String>) -> Self {
        Self { phase, message: message.into(), details: Box::new(|_| {}) }
    }

    fn with(self, more: impl Fn(&mut PlanStatus) + Send + Sync + 'static) -> Self {
        let details = self.details;
        let both = move |status: &mut PlanStatus| {
            details(status);
            more(status);
        };
        Self { details: Box::new(both), ..self }
    }

    fn warn(mut self, warnings: &Diagnostics) -> Self {
        self.message.extend(warnings.iter().map(advice::for_a_plan).map(|warning| format!("\nWarning: {warning}")));
        self
    }
}
