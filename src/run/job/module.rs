//! The working folder, the variables and the backend check: from a Workspace's inputs to a module that can run.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Job;
use crate::api::{VariableSource, is_inside};
use crate::config::{Backend, Folder, Inputs};
use crate::diagnostic::{Diagnostic, Result, SourceFile};
use crate::engine::Event;
use crate::eval::{Evaluator, NoScope};
use crate::run::Run;
use crate::value::{Marks, Redactor, json};

impl Job {
    pub(super) fn source_dir(&self) -> PathBuf {
        self.ticket.work_dir.join("source")
    }

    /// Empties it but leaves it, since in a Pod it is a mount.
    pub(super) fn clear_folder(&self) -> Result<()> {
        for folder in [self.source_dir(), self.data_dir()] {
            match fs::remove_dir_all(&folder) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    return Err(cannot("empty", &folder, error).into());
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn data_dir(&self) -> PathBuf {
        self.ticket.work_dir.join("data")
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

    pub(super) fn write_files(&self) -> Result<()> {
        for (name, content) in &self.inputs.files {
            if !is_inside(name) {
                return Err(Diagnostic::error(format!("The file {name:?} lies outside the source")).into());
            }
            let path = self.source_dir().join(name);
            let create = |()| File::create_new(&path)?.write_all(content);
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(create).map_err(|error| {
                let problem = Diagnostic::error(format!("Cannot write the source's file {name:?}")).detail(error);
                problem.hint("Each key must name a file, and none that another key names as a file or folder.")
            })?;
        }
        Ok(())
    }

    pub(super) fn engine(&self) -> Result<Run> {
        let path = &self.inputs.path;
        let dir: PathBuf = self.source_dir().join(path).components().collect();
        if !is_inside(path) || !dir.is_dir() {
            let error =
                Diagnostic::error(format!("The source has no folder {path:?}")).hint("Correct spec.source.path.");
            return Err(error.into());
        }
        let (secrets, span) = (self.secrets.clone(), tracing::Span::current());
        let mut run = Run::new(dir);
        run.data_dir = self.data_dir();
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
    pub(super) fn variables(&self, root: &Path) -> Result<Inputs> {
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
                VariableSource::Json => {
                    let unreadable =
                        |error| Diagnostic::error(format!("Cannot read the value of {name:?}")).detail(error);
                    inputs.value(name, json::decode_implied(text.as_bytes()).map_err(unreadable)?);
                }
            }
        }
        Ok(inputs)
    }

    fn var_file(&self, root: &Path, name: &str) -> Result<String> {
        let read = || {
            let path = root.join(name).canonicalize()?;
            let inside = path.starts_with(self.source_dir().canonicalize()?);
            if inside { fs::read_to_string(path) } else { Err(io::ErrorKind::NotFound.into()) }
        };
        let hint = "spec.varFiles names files of the source, relative to the root module.";
        Ok(read().map_err(|error| cannot("read the variable file", Path::new(name), error).hint(hint))?)
    }

    /// A module whose state is elsewhere would be planned from nothing, and made a second time.
    pub(super) fn check_backend(&self, backend: Option<&Backend>) -> Result<()> {
        let Some(backend) = backend.filter(|_| !self.inputs.ignore_backend) else { return Ok(()) };
        if &*backend.kind == "kubernetes" && self.is_our_state(backend)? {
            return Ok(());
        }
        let error = Diagnostic::error(format!("The module declares another backend, {:?}", backend.kind))
            .detail("A Workspace keeps its state in a Secret of its own, and would not see the state that is there.")
            .hint("Move that state into the Secret, then remove the block or set spec.state.ignoreBackend.");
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

fn cannot(verb: &str, path: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::error(format!("Cannot {verb} {}", path.display())).detail(error)
}

fn log(event: &Event, secrets: &Redactor) {
    match event {
        Event::Started { address, activity, .. } => tracing::info!("{address}: {activity:?} started"),
        Event::Finished { address, activity, elapsed, failed, .. } => {
            let end = if *failed { "failed" } else { "finished" };
            tracing::info!("{address}: {activity:?} {end} after {elapsed:.1?}");
        }
        Event::Output { address, line } => tracing::info!("{address}: {}", secrets.scrub(line)),
    }
}
