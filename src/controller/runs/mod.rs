//! Starting and watching runs. A Job and a process get the same identity, inputs and command.

mod access;
mod cache;
mod job;
mod pod;
mod process;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use bytes::Bytes;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::ResourceExt;
use kube::api::ListParams;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing_opentelemetry::OpenTelemetrySpanExt;

pub use self::access::{binding, discard_saved_plan, parts_for, rule, widen};
pub use self::cache::CacheVolume;
pub use self::job::{Jobs, judge};
pub use self::pod::look_pod;
pub use self::process::Processes;
use super::context::Scope;
use super::decide::{Run, RunRecord, Use};
use super::error::{Result, call};
use super::inputs::{Checked, Resolved};
use crate::api::{Downloads, Plan, PlanMode, Runner, Stage, Ticket, Workspace, names};
use crate::cluster::StateName;

pub enum Backend {
    Jobs(Box<Jobs>),
    Processes(Processes),
}

/// A run that has its identity and inputs, and can be started.
pub struct Launch<'a> {
    pub name: String,
    stage: Stage,
    labels: BTreeMap<String, String>,
    ticket: Vec<u8>,
    runner: &'a Runner,
    env: &'a BTreeMap<String, Bytes>,
    /// The claim of the namespace's cache volume, if it has one.
    cache: Option<&'a str>,
}

impl Backend {
    /// Refuses settings that no run could start with.
    pub fn check(&self, runner: &Runner) -> Checked<()> {
        match self {
            Self::Jobs(_) => pod::template(runner).map(drop),
            Self::Processes(_) => process::check(runner),
        }
    }

    pub async fn start(&self, scope: Scope<'_>, launch: &Launch<'_>, plan: &Plan) -> Result<()> {
        match self {
            Self::Jobs(jobs) => jobs.start(scope, launch, plan).await,
            Self::Processes(processes) => processes.start(scope, launch),
        }
    }

    /// A run stops by itself when it sees that its Plan is closed. This is for a Pod that has not started.
    pub async fn stop(&self, scope: Scope<'_>, run: &str) -> Result<()> {
        match self {
            Self::Jobs(_) => job::delete(scope, run).await,
            Self::Processes(_) => Ok(()),
        }
    }

    fn work_dir(&self, scope: Scope<'_>) -> PathBuf {
        match self {
            Self::Jobs(_) => pod::WORK_DIR.into(),
            Self::Processes(processes) => processes.work_dir(scope.key),
        }
    }
}

pub async fn observe(scope: Scope<'_>) -> Result<Vec<Run>> {
    let accounts = scope.labelled::<ServiceAccount>("list the ServiceAccounts of runs").await?;
    let records: Vec<_> =
        accounts.iter().filter_map(|account| Some((account.name_any(), access::record(account)?))).collect();
    let names: Vec<&str> = records.iter().map(|(name, _)| name.as_str()).collect();
    let progress = match &scope.context.backend {
        _ if names.is_empty() => Vec::new(),
        Backend::Jobs(_) => job::progress(scope, &names).await?,
        Backend::Processes(_) => records.iter().map(|(_, record)| process::progress(record)).collect::<Result<_>>()?,
    };
    Ok(records.into_iter().zip(progress).map(|((name, record), progress)| Run { name, record, progress }).collect())
}

/// The heads of the states that an apply in the namespace has the right to write.
pub async fn applying(scope: Scope<'_>) -> Result<BTreeSet<String>> {
    let of_applies = ListParams::default().labels(&format!("{}={}", names::STAGE_LABEL, Stage::Apply));
    let accounts = call("list the ServiceAccounts of runs", scope.api::<ServiceAccount>().list(&of_applies)).await?;
    let state = |record: RunRecord| StateName::new(&record.terraform_workspace, &record.secret_suffix).ok();
    Ok(accounts.iter().filter_map(access::record).filter_map(state).map(|state| state.secret()).collect())
}

pub async fn prepare<'a>(
    scope: Scope<'a>,
    workspace: &'a Workspace,
    resolved: &'a Resolved,
    plan: &Plan,
    stage: Stage,
) -> Result<(Launch<'a>, RunRecord)> {
    let (settings, runner) = (&scope.context.settings, &workspace.spec.runner);
    let inputs = resolved.inputs.to_bytes()?;
    let record = RunRecord {
        plan: plan.name_any(),
        plan_uid: plan.uid().unwrap_or_default(),
        stem: names::stem(plan),
        stage,
        terraform_workspace: resolved.inputs.terraform_workspace.clone(),
        secret_suffix: resolved.inputs.secret_suffix.clone(),
        input_parts: access::parts_for(inputs.len()),
        room: plan.status.as_ref().and_then(|status| status.room).unwrap_or_default(),
        preview: plan.is_preview(),
        last_applied: match plan.spec.mode {
            _ if plan.is_preview() || (plan.is_check() && stage == Stage::Plan) => None,
            PlanMode::Destroy if workspace.is_being_deleted() => Some(Use::Read),
            _ => Some(Use::Write),
        },
        tickets: match &scope.context.backend {
            Backend::Jobs(_) => None,
            Backend::Processes(processes) => Some(processes.tickets(scope.key)),
        },
    };
    let token = access::grant(scope, &record, workspace, plan, &inputs).await?;
    let (cluster, is_process) = (&settings.cluster, matches!(scope.context.backend, Backend::Processes(_)));
    let (cache, cache_dir) = match &scope.context.backend {
        // Unreviewed code must not choose the binaries that an apply runs.
        Backend::Jobs(_) if record.preview => (None, None),
        Backend::Jobs(jobs) => {
            let claim = cache::claim(scope, jobs.cache.as_ref()).await?;
            (claim, claim.map(|_| pod::CACHE_DIR.into()))
        }
        Backend::Processes(processes) => (None, Some(processes.cache_dir(scope.key))),
    };
    let mut ticket = Ticket {
        server: is_process.then(|| cluster.cluster_url.to_string()),
        tls_server_name: cluster.tls_server_name.clone().filter(|_| is_process),
        proxy: cluster.proxy_url.as_ref().filter(|_| is_process).map(ToString::to_string),
        root_certificates: cluster.root_cert.clone(),
        accept_invalid_certificates: cluster.accept_invalid_certs,
        token,
        namespace: scope.key.namespace.clone(),
        plan: record.plan.clone(),
        plan_uid: record.plan_uid.clone(),
        stage,
        work_dir: scope.context.backend.work_dir(scope),
        plugin_dirs: settings.plugin_dirs.clone(),
        downloads: Downloads { cache_dir, ..settings.downloads.clone() },
        limits: settings.limits.clone(),
        trace: HashMap::new(),
    };
    TraceContextPropagator::new().inject_context(&tracing::Span::current().context(), &mut ticket.trace);
    let (name, labels) = (names::run(&record.stem, stage), access::labels(scope, &record));
    Ok((Launch { name, stage, labels, ticket: ticket.to_bytes()?, runner, env: &resolved.env, cache }, record))
}

pub async fn release(scope: Scope<'_>, run: &Run, plan: Option<&Plan>) -> Result<()> {
    match &scope.context.backend {
        Backend::Jobs(_) => job::hand_over(scope, &run.name, plan).await?,
        Backend::Processes(_) => process::forget(&run.record)?,
    }
    if plan.is_none_or(|plan| plan.phase().is_final()) {
        discard_saved_plan(scope, &run.record.stem).await?;
    }
    access::revoke(scope, run).await?;
    if run.record.stage == Stage::Apply {
        scope.context.keep_chores.add(&scope.key.namespace);
    }
    Ok(())
}
