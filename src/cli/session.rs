//! What every command on a folder needs: variables, the configuration, the state and its lock.

use std::io::{IsTerminal, stdin};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::args::{Common, Given, Location, Locking, Working};
use super::prompt::{self, Echo};
use super::terminal::Terminal;
use super::{interrupt, progress};
use crate::config::{self, Config, Folder, Inputs, Module};
use crate::diagnostic::{Diagnostic, Result, cannot};
use crate::install;
use crate::run::backend::{self, Backend};
use crate::run::{self, Run};
use crate::state::{LocalStore, Store, Stored};
use crate::syntax::Expr;
use crate::value::{Marks, Value};

pub struct Session<'a> {
    pub terminal: &'a Terminal,
    pub run: Run,
    pub inputs: Inputs,
}

impl<'a> Session<'a> {
    pub fn new(terminal: &'a Terminal, common: &Common, started_in: PathBuf) -> Result<Self> {
        let dir = current_dir()?;
        let mut run = Run { cwd: started_in, ..Run::new(dir.clone()) };
        if let Some(data_dir) = std::env::var_os("TF_DATA_DIR").filter(|path| !path.is_empty()) {
            run.data_dir = dir.join(data_dir);
        }
        // Only `init` downloads, so only `init` reports a fault in these settings.
        if let Some(settings) = install::Settings::from_environment(Default::default()).value {
            run.install = settings;
        }
        run.workspace = backend::selected_workspace(&run.data_dir)?;
        Ok(Self { terminal, run, inputs: variables(dir, common)? })
    }

    /// Prepares for a command that calls providers. From here on, an interrupt waits for the calls in flight.
    pub fn start_working(&mut self, working: &Working) -> Result<()> {
        self.run.parallelism = working.parallelism.get();
        if !working.concise {
            self.run.observer = progress::observer(self.terminal.style);
        }
        interrupt::cancel_on_signal(self.run.cancel.clone())
    }

    /// [`Self::start_working`] on the folder's own configuration, with what it lacks asked for.
    pub async fn prepare(&mut self, working: &Working) -> Result<(&'static Arc<Config>, Arc<dyn Store>)> {
        self.start_working(working)?;
        let config = self.load()?;
        if working.asking.may_ask() {
            self.ask_for_missing(config).await?;
        }
        Ok((config, self.store(config.root(), &working.location).await?))
    }

    pub fn load(&self) -> Result<&'static Arc<Config>> {
        self.terminal.accept(self.run.load(&self.inputs)).map(keep)
    }

    /// Asks for the variables and provider arguments that nothing has given a value.
    pub async fn ask_for_missing(&mut self, config: &Arc<Config>) -> Result<()> {
        let style = self.terminal.style;
        for variable in self.inputs.missing(config.root()) {
            let about = variable.description.as_ref().map_or_default(|text| format!("\n  {text}"));
            let question = format!("{}{about}", style.bold(format_args!("var.{}", variable.name)));
            let echo = if variable.marks().is_empty() { Echo::On } else { Echo::Off };
            let Some(answer) = prompt::ask(question, echo, &self.run.cancel).await? else { return Ok(()) };
            self.inputs.text(variable.name.clone(), answer, Marks::NONE);
        }
        if !stdin().is_terminal() {
            return Ok(());
        }
        for (provider, argument) in self.run.missing_provider_arguments(config).await? {
            let question = style.bold(format!("provider.{provider}.{argument}"));
            let Some(answer) = prompt::ask(question, Echo::On, &self.run.cancel).await? else { break };
            self.run.provider_answers.insert((provider, argument), answer);
        }
        Ok(())
    }

    pub fn evaluate_early(&self, root: &Module, expr: &Expr) -> Result<Value> {
        config::evaluate_early(&Folder::new(self.run.dir.clone()), root, &self.inputs, &self.run.workspace, expr)
    }

    pub fn declared_backend(&self, root: &Module) -> Result<Backend> {
        Backend::declared(root.backend.as_ref(), &|expr| self.evaluate_early(root, expr))
    }

    pub async fn store(&self, root: &Module, location: &Location) -> Result<Arc<dyn Store>> {
        let Run { dir, data_dir, workspace, .. } = &self.run;
        let backend = self.declared_backend(root)?.in_effect(dir, data_dir).await?;
        match &location.state {
            Some(path) if backend.is_local() => Ok(Arc::new(LocalStore::new(dir.join(path)))),
            Some(_) => Err(Diagnostic::error("-state works only with the local backend").into()),
            None => backend.open(dir, workspace).await,
        }
    }

    /// For commands that need no more of the configuration than its backend.
    pub async fn store_alone(&self, location: &Location) -> Result<Arc<dyn Store>> {
        if let Some(path) = &location.state {
            return Ok(Arc::new(LocalStore::new(self.run.dir.join(path))));
        }
        let root = config::load_root(&Folder::new(self.run.dir.clone())).into_result(&mut Default::default())?;
        self.store(&root, location).await
    }

    pub async fn read_state(&self, location: &Location) -> Result<&'static Stored> {
        self.store_alone(location).await?.read().await.map(keep)
    }

    /// Does `work` under the state's lock.
    pub async fn locked<T>(
        &self,
        store: &Arc<dyn Store>,
        locking: &Locking,
        operation: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if !locking.lock {
            return work.await;
        }
        run::lock(&**store, operation, locking.lock_timeout, &self.run.cancel).await?;
        let result = work.await;
        match (result, store.unlock().await) {
            (Err(errors), Err(more)) => Err(errors.into_iter().chain(more).collect()),
            (result, unlocked) => unlocked.and(result),
        }
    }
}

pub fn current_dir() -> Result<PathBuf> {
    Ok(std::env::current_dir().map_err(|error| Diagnostic::error("Cannot find the current folder").detail(error))?)
}

pub fn variables(dir: PathBuf, common: &Common) -> Result<Inputs> {
    let mut inputs = Inputs::default();
    let environment =
        std::env::vars_os().map(|(name, text)| Some((name.into_string().ok()?, text.into_string().ok()?)));
    inputs.environment(environment.flatten());
    inputs.auto_files(&Folder::new(dir))?;
    add_variables(&mut inputs, common)?;
    Ok(inputs)
}

pub fn add_variables(inputs: &mut Inputs, common: &Common) -> Result<()> {
    common.variables.0.iter().try_for_each(|given| match given {
        Given::Value(text) => inputs.flag(text),
        Given::File(path) => inputs.file(path),
    })
}

/// Leaves a large structure to the end of the process, which is quicker than freeing it.
pub fn keep<T: 'static>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    Ok(std::fs::read(path).map_err(|error| cannot("read", path, error))?)
}

pub fn parse_all<T: std::str::FromStr>(texts: &[String]) -> std::result::Result<Vec<T>, T::Err> {
    texts.iter().map(|text| text.parse()).collect()
}
