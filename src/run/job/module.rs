//! The working folder, the variables and the backend check: from a Workspace's inputs to a module that can run.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Job, downloads, has_been_used};
use crate::api::{ProviderArgument, ProviderInput, VariableSource};
use crate::config::{Backend, Folder, Inputs, ProviderName};
use crate::diagnostic::{Diagnostic, Result, SourceFile};
use crate::engine::Event;
use crate::eval::{Evaluator, NoScope};
use crate::run::Run;
use crate::run::files::cannot;
use crate::state::State;
use crate::value::{Marks, Redactor, Type, Value, json};

impl Job {
    pub(super) fn source_dir(&self) -> PathBuf {
        self.ticket.work_dir.join("source")
    }

    pub(super) fn clear_folder(&self) -> Result<()> {
        remove(&self.source_dir())
    }

    pub(super) fn fresh_folder(&self) -> Result<()> {
        self.clear_folder()?;
        let folder = self.source_dir();
        Ok(DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .map_err(|error| cannot("create", &folder, error))?)
    }

    /// The root module's folder in the source, with no link in its name. `subdir` is where `spec.source.path` starts.
    pub(super) fn root_folder(&self, subdir: &Path) -> Result<PathBuf> {
        let path = &self.inputs.path;
        let folder = self.inside_source(&subdir.join(path)).ok().filter(|found| self.source_dir().join(found).is_dir());
        let folder = folder.ok_or_else(|| {
            Diagnostic::error(format!("The source has no folder {path:?}"))
                .hint("Correct spec.source.path. It cannot lead out of the source.")
        })?;
        // What an `init` on another machine left could name any folder as a module or a provider.
        remove(&self.source_dir().join(&folder).join(".terraform"))?;
        Ok(folder)
    }

    /// Where a path of the source leads. What lies outside the source is not found.
    fn inside_source(&self, path: &Path) -> io::Result<PathBuf> {
        let source = self.source_dir().canonicalize()?;
        Ok(source.join(path).canonicalize()?.strip_prefix(source).map_err(|_| io::ErrorKind::NotFound)?.to_owned())
    }

    pub(super) fn engine(&self, folder: &Path) -> Result<Run> {
        let (secrets, span) = (self.secrets.clone(), tracing::Span::current());
        let mut run = Run::new(self.source_dir().join(folder).components().collect());
        run.install = downloads::settings(&self.inputs.credentials, &self.ticket.downloads, self.source_dir())?;
        // A Pod's folder goes with it, and a process empties the source's.
        run.rescue_dir = self.ticket.server.as_ref().map(|_| self.ticket.work_dir.clone());
        run.plugin_dirs = self.ticket.plugin_dirs.clone();
        run.workspace = self.inputs.terraform_workspace.clone();
        run.parallelism = self.inputs.parallelism;
        run.cancel = self.stop.token.clone();
        run.patience = self.inputs.grace.mul_f32(0.8);
        run.observer = Arc::new(move |event| span.in_scope(|| log(&event, &secrets)));
        run.outputs_inherit_sensitivity = true;
        Ok(run)
    }

    /// In rising order: `TF_VAR_` names, the module's own files, `varFiles`, `variablesFrom`, `variables`.
    pub(super) fn module_inputs(&self, root: &Path) -> Result<Inputs> {
        let marks = |sensitive| if sensitive { Marks::SENSITIVE } else { Marks::NONE };
        let mut inputs = Inputs::default();
        for (key, text) in
            std::env::vars_os().filter_map(|(key, text)| key.into_string().ok().zip(text.into_string().ok()))
        {
            if let Some(name) = key.strip_prefix("TF_VAR_") {
                inputs.offer(name, text, marks(!self.inputs.plain_env.contains(&key)));
            }
        }
        inputs.auto_files(&Folder::new(root.into()))?;
        for name in &self.inputs.var_files {
            inputs.source_file(&SourceFile::new(name, self.var_file(root, name)?))?;
        }
        for variable in &self.inputs.variables {
            let (name, text) = (variable.name.as_str(), variable.text.clone());
            match variable.source {
                VariableSource::Offered => inputs.offer(name, text, marks(variable.sensitive)),
                VariableSource::Named => inputs.text(name, text, marks(variable.sensitive)),
                VariableSource::Json => inputs.value(name, decode(name, &text)?),
                VariableSource::Typed => {
                    inputs.value(name, decode_typed(name, &text)?.marked(marks(variable.sensitive)))
                }
                VariableSource::Pruned => {}
            }
        }
        for ProviderInput { name, alias, arguments } in &self.inputs.providers {
            let provider = ProviderName { name: name.as_str().into(), alias: alias.as_deref().map(Into::into) };
            let values = arguments.iter().map(|(name, argument)| {
                let value = match argument {
                    ProviderArgument::Json(text) => decode(name, text)?,
                    ProviderArgument::Text(text) => Value::string(text),
                    ProviderArgument::Secret(text) => Value::string(text).marked(Marks::SENSITIVE),
                };
                Ok((name.as_str().into(), value))
            });
            inputs.provider(provider, values.collect::<Result<Vec<_>>>()?);
        }
        Ok(inputs)
    }

    fn var_file(&self, root: &Path, name: &str) -> Result<String> {
        let read = self.inside_source(&root.join(name)).and_then(|it| fs::read_to_string(self.source_dir().join(it)));
        let hint = "spec.varFiles names files of the source, relative to the root module.";
        Ok(read.map_err(|error| cannot("read the variable file", Path::new(name), error).hint(hint))?)
    }

    /// A module whose state is elsewhere would be planned from nothing, and made a second time.
    pub(super) fn check_backend(&self, backend: Option<&Backend>, state: &State) -> Result<()> {
        let Some(backend) = backend.filter(|_| !self.inputs.ignore_backend && !has_been_used(state)) else {
            return Ok(());
        };
        if &*backend.kind == "kubernetes" && self.is_our_state(backend)? {
            return Ok(());
        }
        let (namespace, workspace) = (&self.ticket.namespace, &self.tracker.plan.spec.workspace);
        let error = Diagnostic::error(format!("The module declares another backend, {:?}", backend.kind))
            .detail("This Workspace has no state yet, so it would make everything in that one a second time.")
            .hint(format!(
                "Bring the state in: run `tofu state pull > old.tfstate` in the module, then `kubectl loam state push \
                 {workspace} old.tfstate -n {namespace}`. If the module has made nothing yet, set \
                 spec.state.ignoreBackend."
            ));
        Err(error.at(&backend.span).into())
    }

    fn is_our_state(&self, backend: &Backend) -> Result<bool> {
        Ok(backend.body.content(&|_| None)?.attributes.iter().all(|attribute| {
            let ours = match &*attribute.name {
                "secret_suffix" => &self.inputs.secret_suffix,
                "namespace" => &self.ticket.namespace,
                _ => return true,
            };
            Evaluator::constant().evaluate(&attribute.expr, &NoScope).is_ok_and(|value| value.as_str() == Some(ours))
        }))
    }
}

/// Removes whatever is there, and follows no link.
fn remove(path: &Path) -> Result<()> {
    let remove = |found: fs::Metadata| if found.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    match path.symlink_metadata().and_then(remove) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(cannot("remove", path, error).into()),
        _ => Ok(()),
    }
}

fn decode(name: &str, text: &str) -> Result<Value> {
    let unreadable = |error| Diagnostic::error(format!("Cannot read the value of {name:?}")).detail(error);
    Ok(json::decode_implied(text.as_bytes()).map_err(unreadable)?)
}

/// The decoder's own message may quote a secret.
pub(super) fn decode_typed(name: &str, text: &str) -> Result<Value> {
    let unreadable = |_| Diagnostic::error(format!("Cannot read the output that {name:?} takes"));
    Ok(json::decode(text.as_bytes(), &Type::Dynamic).map_err(unreadable)?)
}

fn log(event: &Event, secrets: &Redactor) {
    let (address, news) = match event {
        Event::Started { address, activity, .. } => (address, format!("{activity:?} started")),
        Event::Finished { address, activity, elapsed, failed, .. } => {
            let end = if *failed { "failed" } else { "finished" };
            (address, format!("{activity:?} {end} after {elapsed:.1?}"))
        }
        Event::Output { address, line } => (address, line.clone()),
    };
    // An instance's key can be a copy of a secret too.
    tracing::info!("{}", secrets.scrub(&format!("{address}: {news}")));
}
