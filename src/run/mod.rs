//! Install, lock, plan or apply, commit: the path that Jobs and the command line share.

mod apply;
pub mod backend;
pub(crate) mod files;
mod folder;
pub mod job;
mod lock;
pub mod look;
mod providers;
mod signals;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

pub use self::lock::lock;
use self::providers::Providers;
pub(crate) use self::signals::{on_signals, shutdown_on_signal};
use crate::config::{self, Config, Inputs, ProviderName};
use crate::diagnostic::{Diagnostic, Diagnostics, Outcome, Result, Str};
use crate::engine::{Console, Engine, Event, Picture, Settings};
use crate::install;
use crate::install::packages::{InstallOptions, InstalledModules, Pins, install_modules};
use crate::plan::{Options, Plan, PlanMode, Schemas};
use crate::state::{State, Stored};

/// One root module and how to run it. Needs tokio's multi-thread runtime. The caller holds the state's lock.
pub struct Run {
    /// The root module's folder, as an absolute path.
    pub dir: PathBuf,
    /// What `path.cwd` gives.
    pub cwd: PathBuf,
    pub data_dir: PathBuf,
    /// Where a state goes that the store would not take. `None` if no folder outlasts the run.
    pub rescue_dir: Option<PathBuf>,
    pub plugin_dirs: Vec<PathBuf>,
    /// Where modules and providers come from. `plugin_dirs`, if it has any, replaces the methods for providers.
    pub install: install::Settings,
    pub workspace: String,
    pub parallelism: usize,
    /// Starts nothing more, finishes what is in flight, and saves.
    pub cancel: CancellationToken,
    /// How long a cancelled apply lets its calls run before it asks providers to cut them short.
    pub patience: Duration,
    pub observer: Arc<dyn Fn(Event) + Send + Sync>,
    /// A root output made from a sensitive value becomes sensitive, and is not an error.
    pub outputs_inherit_sensitivity: bool,
    /// What a person typed for required arguments that the root module's provider blocks leave out.
    pub provider_answers: BTreeMap<(ProviderName, Str), String>,
}

impl Run {
    pub fn new(dir: PathBuf) -> Self {
        Self {
            cwd: dir.clone(),
            data_dir: dir.join(".terraform"),
            rescue_dir: Some(dir.clone()),
            dir,
            plugin_dirs: Vec::new(),
            install: install::Settings {
                cache: install::cache_dir().map_or_default(|root| install::Cache::new(root, None)),
                ..Default::default()
            },
            workspace: "default".into(),
            parallelism: 10,
            cancel: CancellationToken::new(),
            patience: Duration::from_secs(30),
            observer: Arc::new(drop),
            outputs_inherit_sensitivity: false,
            provider_answers: BTreeMap::new(),
        }
    }

    pub fn load(&self, inputs: &Inputs) -> Outcome<Arc<Config>> {
        let source = InstalledModules::new(&self.dir, &self.data_dir, &self.install);
        config::load(&source, inputs, &self.workspace).map(Arc::new)
    }

    /// [`Self::load`], fetching the modules that are not installed yet.
    pub async fn install_modules(&self, inputs: &Inputs, options: InstallOptions) -> Outcome<(Arc<Config>, Pins)> {
        let installed = install_modules(&self.install, (&self.dir, &self.data_dir), inputs, &self.workspace, options);
        installed.await.map(|(config, pins)| (Arc::new(config), pins))
    }

    /// The configuration that `plan` was made from, whatever the folder holds now.
    pub fn configuration_of(plan: &Plan) -> Result<Arc<Config>> {
        let mut inputs = Inputs::default();
        plan.variables.iter().for_each(|(name, value)| inputs.value(name.clone(), value.clone()));
        config::load(&plan.configuration, &inputs, &plan.workspace).map(Arc::new).into_result(&mut Diagnostics::new())
    }

    pub async fn validate(&self, config: &Arc<Config>) -> Diagnostics {
        let validate = async |engine: &Engine, _: &Providers| engine.validate().await.into();
        self.with_engine::<()>(config, &State::default(), validate).await.diagnostics
    }

    pub async fn plan(
        &self,
        config: &Arc<Config>,
        inputs: &Inputs,
        stored: &Stored,
        options: &Options,
    ) -> Outcome<Plan> {
        if config.is_empty() && options.mode != PlanMode::Destroy {
            return Outcome::failed(
                Diagnostic::error("No configuration files")
                    .detail("The root module has no .tf or .tofu file, so a plan would destroy everything.")
                    .hint("Check the folder. To destroy everything, ask for a destroy plan."),
            );
        }
        let mut warnings = Diagnostics::new();
        let plan = async {
            let inputs = inputs.resolve(config.root()).into_result(&mut warnings)?;
            let plan = async |engine: &Engine, providers: &Providers| {
                engine.plan(inputs, stored, options).await.map(|plan| Plan { providers: providers.binaries(), ..plan })
            };
            self.with_engine(config, &stored.state, plan).await.into_result(&mut warnings)
        };
        Outcome::new(plan.await, warnings)
    }

    /// A variable with no value is unknown. Close the console to end the providers that it starts.
    pub async fn console(&self, config: &Arc<Config>, inputs: &Inputs, state: &State) -> Outcome<Console> {
        let mut warnings = Diagnostics::new();
        let console = async {
            let given =
                config.root().variables.values().filter_map(|each| Some((each.name.clone(), inputs.given(each)?)));
            let given = given.map(|(name, value)| Ok((name, value?))).collect::<Result<_>>()?;
            let providers = self.providers(config, state).await?;
            let engine = self.engine(config, &providers, state).into_result(&mut warnings)?;
            engine.console(given, state).await.into_result(&mut warnings)
        };
        Outcome::new(console.await, warnings)
    }

    pub async fn graph(&self, config: &Arc<Config>) -> Result<Picture> {
        self.inspect(config, |engine| Ok(engine.picture())).await
    }

    /// The schemas of the types in `state`.
    pub async fn schemas(&self, config: &Config, state: &State) -> Result<Schemas> {
        let providers = self.providers(config, state).await?;
        let mut schemas = Schemas::default();
        providers.pool.add_stored_schemas(state, &mut schemas);
        providers.pool.close().await;
        Ok(schemas)
    }

    pub async fn missing_provider_arguments(&self, config: &Arc<Config>) -> Result<Vec<(ProviderName, Str)>> {
        self.inspect(config, Engine::missing_provider_arguments).await
    }

    async fn inspect<T>(&self, config: &Arc<Config>, look: impl FnOnce(&Engine) -> Result<T>) -> Result<T> {
        let look = async |engine: &Engine, _: &Providers| look(engine).into();
        self.with_engine(config, &State::default(), look).await.into_result(&mut Diagnostics::new())
    }

    async fn with_engine<T>(
        &self,
        config: &Arc<Config>,
        state: &State,
        work: impl AsyncFnOnce(&Engine, &Providers) -> Outcome<T>,
    ) -> Outcome<T> {
        let providers = match self.providers(config, state).await {
            Ok(providers) => providers,
            Err(problems) => return Outcome::failed(problems),
        };
        let Outcome { value: engine, mut diagnostics } = self.engine(config, &providers, state);
        let mut value = None;
        if let Some(engine) = engine {
            let outcome = work(&engine, &providers).await;
            diagnostics.extend(outcome.diagnostics);
            value = outcome.value;
        }
        providers.pool.close().await;
        Outcome { value, diagnostics }
    }

    fn engine(&self, config: &Arc<Config>, providers: &Providers, state: &State) -> Outcome<Engine> {
        let settings = Settings {
            dir: self.dir.clone(),
            original_dir: self.cwd.clone(),
            workspace: self.workspace.clone(),
            parallelism: self.parallelism,
            cancel: self.cancel.clone(),
            patience: self.patience,
            observer: self.observer.clone(),
            outputs_inherit_sensitivity: self.outputs_inherit_sensitivity,
            provider_answers: self.provider_answers.clone(),
        };
        Engine::new(config, providers.pool.clone(), state, settings)
    }
}
