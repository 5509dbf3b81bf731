//! `loam controller`, `crds` and `restore`, and the hidden commands that Jobs and processes run.

use std::io::Read;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use k8s_openapi::api::core::v1::{PersistentVolumeClaimSpec, PodTemplateSpec};
use tracing::Instrument;

use super::Exit;
use super::telemetry::{self, LOG_FORMAT, LogFormat};
use super::terminal::{print, println};
use crate::address::ProviderSource;
use crate::api::{Downloads, Limits, Ticket, crds};
use crate::controller::{self, CacheVolume, Jobs, Runner, Settings};
use crate::diagnostic::{Diagnostic, Result};
use crate::run::shutdown_on_signal;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the operator, with KUBECONFIG or the Pod's service account
    Controller(Box<ControllerArgs>),
    /// Print the CustomResourceDefinitions, for `kubectl apply --server-side -f -`
    Crds,
    /// Put back a state from the operator's copy, as after its namespace was deleted
    Restore {
        /// The copy's Secret, whose name starts with tfstate-kept-
        copy: String,
        /// The operator's namespace, where the copy is
        #[arg(long, short, default_value = "loam-system")]
        namespace: String,
        /// The namespace to put the state in, if not the one that it came from
        #[arg(long, value_name = "NAMESPACE")]
        into: Option<String>,
    },
    #[command(hide = true)]
    Job {
        /// Standard input if not given
        ticket: Option<PathBuf>,
        #[command(flatten)]
        log: Log,
    },
    #[command(hide = true)]
    Look {
        namespace: String,
        name: String,
        /// End when standard input does
        #[arg(long)]
        attached: bool,
        #[command(flatten)]
        log: Log,
    },
}

#[derive(clap::Args)]
pub struct Log {
    /// How the log is written
    #[arg(long, value_enum, default_value = "text", env = LOG_FORMAT)]
    log_format: LogFormat,
}

#[derive(clap::Args)]
pub struct ControllerArgs {
    /// Where plans and applies run
    #[arg(long, value_enum, default_value = "job")]
    runner: RunnerKind,
    /// The image of Jobs, with loam at /usr/local/bin/loam
    #[arg(long, value_name = "IMAGE")]
    runner_image: Option<String>,
    /// The pull policy of that image
    #[arg(long, value_name = "POLICY", value_parser = ["Always", "IfNotPresent", "Never"])]
    runner_image_pull_policy: Option<String>,
    /// A folder of providers, in the image for Jobs; may be repeated
    #[arg(long, value_name = "DIR")]
    plugin_dir: Vec<PathBuf>,
    /// A network mirror that serves every provider, in place of its registry
    #[arg(long, value_name = "URL")]
    provider_mirror: Option<url::Url>,
    /// Certificates in PEM that runs trust, beside the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// An environment variable of every run, such as HTTPS_PROXY; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    runner_env: Vec<(String, String)>,
    /// A Pod template that is merged into that of every Job
    #[arg(long, value_name = "JSON", value_parser = from_json::<PodTemplateSpec>)]
    runner_pod_template: Option<PodTemplateSpec>,
    /// The PersistentVolumeClaim in which Jobs keep downloads, in each namespace that has one
    #[arg(long, value_name = "NAME")]
    cache_claim: Option<String>,
    /// Make that claim with this spec where there is none
    #[arg(long, value_name = "JSON", requires = "cache_claim", value_parser = from_json::<PersistentVolumeClaimSpec>)]
    cache_claim_spec: Option<PersistentVolumeClaimSpec>,
    /// Allow only providers that fit a pattern such as hashicorp/aws, hashicorp/* or example.com/*/*; may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = provider_pattern)]
    allow_provider: Vec<String>,
    /// Refuse a module that has a provisioner
    #[arg(long)]
    forbid_provisioners: bool,
    /// How many plans and applies run at once
    #[arg(long, value_name = "N", default_value = "10")]
    max_runs: NonZeroUsize,
    /// Keep no copies of states in the controller's own namespace: deleting a namespace then loses its states
    #[arg(long)]
    no_state_copies: bool,
    /// Serve only this namespace
    #[arg(long, value_name = "NAMESPACE")]
    namespace: Option<String>,
    /// Serve only the Workspaces that match this label selector
    #[arg(long, value_name = "SELECTOR")]
    selector: Option<String>,
    /// Serve /healthz, /readyz and /metrics here; port 0 picks a free one
    #[arg(long, value_name = "IP:PORT")]
    metrics_address: Option<SocketAddr>,
    #[command(flatten)]
    log: Log,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RunnerKind {
    /// In a Job in the Workspace's namespace
    Job,
    /// In a child process, with no isolation from this machine
    Process,
}

impl Command {
    pub(super) async fn run(self) -> Result<Exit> {
        let format = match &self {
            Self::Controller(args) => args.log.log_format,
            Self::Job { log, .. } | Self::Look { log, .. } => log.log_format,
            Self::Crds | Self::Restore { .. } => LogFormat::Text,
        };
        let _telemetry = telemetry::start(format)?;
        match self.serve().await {
            Err(errors) if format == LogFormat::Json => {
                tracing::error!("{errors}");
                Ok(Exit::Failure)
            }
            other => other.map(|()| Exit::Success),
        }
    }

    async fn serve(self) -> Result<()> {
        match self {
            Self::Controller(args) => controller::run(args.settings().await?, shutdown_on_signal()?).await,
            Self::Crds => serde_saphyr::to_string_multiple(&crds())
                .map(print)
                .map_err(|error| Diagnostic::error("Cannot write the definitions as YAML").detail(error).into()),
            Self::Restore { copy, namespace, into } => {
                let client = crate::cluster::client(crate::cluster::infer_config().await?)?;
                let copy = copy.trim_prefix("secret/");
                let restored = controller::restore(client, &namespace, copy, into.as_deref()).await?;
                println(format_args!("Restored the state in Secret {restored}."));
                Ok(())
            }
            Self::Job { ticket, .. } => {
                let ticket = read_ticket(ticket)?;
                let span = tracing::info_span!("run", plan = ticket.plan, stage = %ticket.stage);
                telemetry::continue_trace(&span, &ticket.trace);
                crate::run::job::run(ticket).instrument(span).await
            }
            Self::Look { namespace, name, attached, .. } => {
                let (client, stop) =
                    (crate::cluster::client(crate::cluster::infer_config().await?)?, shutdown_on_signal()?);
                if attached {
                    let stop = stop.clone().drop_guard();
                    std::thread::spawn(move || (std::io::stdin().read_to_end(&mut Vec::new()), drop(stop)));
                }
                stop.run_until_cancelled(crate::run::look::run(client, &namespace, &name)).await.unwrap_or(Ok(()))
            }
        }
    }
}

impl ControllerArgs {
    async fn settings(mut self) -> Result<Settings> {
        // Child processes write to the controller's own log.
        if matches!(self.runner, RunnerKind::Process) && self.log.log_format == LogFormat::Json {
            self.runner_env.push((LOG_FORMAT.into(), "json".into()));
        }
        let (runner, plugin_dirs) = match (self.runner, self.runner_image) {
            (RunnerKind::Process, _) => (Runner::Process, self.plugin_dir.iter().map(existing).collect::<Result<_>>()?),
            (RunnerKind::Job, Some(image)) => {
                let jobs = Jobs {
                    image,
                    pull_policy: self.runner_image_pull_policy,
                    template: self.runner_pod_template.unwrap_or_default(),
                    cache: self.cache_claim.map(|claim| CacheVolume { claim, spec: self.cache_claim_spec }),
                };
                (Runner::Job(Box::new(jobs)), self.plugin_dir)
            }
            (RunnerKind::Job, None) => {
                let hint = "Pass --runner-image, or --runner process to plan and apply on this machine.";
                return Err(Diagnostic::error("Jobs need an image").hint(hint).into());
            }
        };
        let read = |path: PathBuf| -> Result<_> {
            let unreadable = |error| Diagnostic::error(format!("Cannot read --ca-file {path:?}")).detail(error);
            Ok(std::fs::read(&path).map_err(unreadable)?)
        };
        let downloads = Downloads {
            cache_dir: None,
            provider_mirror: self.provider_mirror.map(String::from),
            certificates: self.ca_file.map(read).transpose()?.map(Into::into),
        };
        let cluster = crate::cluster::infer_config().await?;
        Ok(Settings {
            keep_states_in: (!self.no_state_copies).then(|| cluster.default_namespace.clone()),
            downloads,
            limits: Limits { providers: self.allow_provider, forbid_provisioners: self.forbid_provisioners },
            runner_env: self.runner_env,
            cluster,
            runner,
            plugin_dirs,
            max_runs: self.max_runs.get(),
            namespace: self.namespace,
            selector: self.selector,
            metrics_address: self.metrics_address,
        })
    }
}

fn assignment(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

fn provider_pattern(text: &str) -> std::result::Result<String, &'static str> {
    let example: Vec<_> = text.split('/').map(|part| if part == "*" { "any" } else { part }).collect();
    let is_valid = example.len() > 1 && example.join("/").parse::<ProviderSource>().is_ok();
    is_valid.then(|| text.into()).ok_or("expected NAMESPACE/NAME or HOST/NAMESPACE/NAME, where a whole part may be *")
}

fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text)
}

fn existing(dir: &PathBuf) -> Result<PathBuf> {
    Ok(dir
        .canonicalize()
        .map_err(|error| Diagnostic::error(format!("Cannot use --plugin-dir {dir:?}")).detail(error))?)
}

fn read_ticket(path: Option<PathBuf>) -> Result<Ticket> {
    let mut piped = Vec::new();
    let bytes = match path {
        Some(path) => std::fs::read(path),
        None => std::io::stdin().read_to_end(&mut piped).map(|_| piped),
    };
    Ticket::from_bytes(&bytes.map_err(|error| Diagnostic::error("Cannot read the run's ticket").detail(error))?)
}
