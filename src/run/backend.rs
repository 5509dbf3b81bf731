//! The store that a root module's `backend` block names.

mod kubernetes;
mod migrate;
mod remembered;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use self::migrate::Migration;
pub use self::remembered::selected_workspace;
use crate::config;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, cannot};
use crate::provider::RemoteStates;
use crate::state::{LocalStore, Store};
use crate::syntax::{Body, Expr};
use crate::value::{Fields, Marks, Value, json};

const DEFAULT_STATE: &str = "terraform.tfstate";

/// Evaluates an argument before any provider has started.
pub type Evaluate<'a> = &'a dyn Fn(&Expr) -> Result<Value>;

/// A backend's arguments, with no null among them. They may hold credentials, so there is no `Debug`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings(BTreeMap<String, serde_json::Value>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Backend {
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "config")]
    settings: Settings,
    /// The module has no `backend` block.
    #[serde(default)]
    implied: bool,
}

impl Settings {
    /// Adds the arguments of a `backend` block or a `-backend-config` file.
    pub fn read(&mut self, body: &Body, evaluate: Evaluate) -> Result<()> {
        let content = body.content(&|_| None)?;
        if let Some(block) = content.blocks.first() {
            let refusal = Diagnostic::error(format!("loam does not support `{}` blocks in a backend", block.kind));
            return Err(refusal.at(&block.span).hint("Put it in a kubeconfig file, and set config_path.").into());
        }
        for attribute in content.attributes {
            self.set(&attribute.name, &evaluate(&attribute.expr)?)?;
        }
        Ok(())
    }

    pub fn set(&mut self, name: &str, value: &Value) -> Result<()> {
        let invalid = || Diagnostic::error(format!("The backend's argument {name:?} has no usable value"));
        let text = json::encode_plain(&value.unmarked_deep()).map_err(|error| invalid().detail(error))?;
        match serde_json::from_str(&text).map_err(|_| invalid())? {
            serde_json::Value::Null => self.0.remove(name),
            value => self.0.insert(name.to_owned(), value),
        };
        Ok(())
    }

    /// An argument as text, whichever simple type it was written in. Empty text counts as unset.
    fn text(&self, name: &str) -> Option<String> {
        let value = self.0.get(name)?;
        Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned)).filter(|text| !text.is_empty())
    }
}

impl Backend {
    fn new(kind: &str) -> Self {
        Self { kind: kind.into(), settings: Settings::default(), implied: false }
    }

    fn implied() -> Self {
        Self { implied: true, ..Self::new("local") }
    }

    /// What the block itself says. [`Self::in_effect`] adds what `init` was told.
    pub fn declared(block: Option<&config::Backend>, evaluate: Evaluate) -> Result<Self> {
        let Some(block) = block else { return Ok(Self::implied()) };
        let mut backend = Self::new(&block.kind);
        let located = |errors: Diagnostics| errors.map(|error| error.at(&block.span));
        // An unsupported kind is named before its arguments can fail.
        backend.check().map_err(located)?;
        backend.settings.read(&block.body, evaluate)?;
        backend.check().map_err(located)?;
        Ok(backend)
    }

    fn check(&self) -> Result<()> {
        let kind = &self.kind;
        let known: Vec<&str> = match kind.as_str() {
            "local" => vec!["path", "workspace_dir"],
            "kubernetes" => kubernetes::ARGUMENTS.iter().map(|(name, _)| *name).collect(),
            _ => {
                return Err(Diagnostic::error(format!("loam does not support the {kind:?} backend"))
                    .detail("It keeps state in the \"local\" or the \"kubernetes\" backend.")
                    .hint("Change the block, and move the state with `tofu init -migrate-state`.")
                    .into());
            }
        };
        match self.settings.0.keys().find(|name| !known.contains(&name.as_str())) {
            Some(name) => Err(Diagnostic::error(format!("loam does not support {name:?} in the {kind} backend"))
                .suggest(name, known)
                .into()),
            None => Ok(()),
        }
    }

    pub fn is_local(&self) -> bool {
        self.kind == "local"
    }

    /// Relative paths start at `dir`. Nothing is contacted yet.
    pub async fn open(&self, dir: &Path, workspace: &str) -> Result<Arc<dyn Store>> {
        self.check()?;
        check_workspace(workspace)?;
        if self.is_local() {
            return Ok(Arc::new(LocalStore::new(self.local_path(dir, workspace))));
        }
        Ok(Arc::new(kubernetes::open(&self.settings, dir, workspace).await?))
    }

    fn local_path(&self, dir: &Path, workspace: &str) -> PathBuf {
        match workspace {
            "default" => dir.join(self.settings.text("path").unwrap_or_else(|| DEFAULT_STATE.into())),
            _ => self.workspace_dir(dir).join(workspace).join(DEFAULT_STATE),
        }
    }

    fn workspace_dir(&self, dir: &Path) -> PathBuf {
        dir.join(self.settings.text("workspace_dir").unwrap_or_else(|| "terraform.tfstate.d".into()))
    }

    /// `default` need not be among them.
    async fn workspaces(&self, dir: &Path) -> Result<BTreeSet<String>> {
        self.check()?;
        if !self.is_local() {
            return kubernetes::open(&self.settings, dir, "default").await?.workspaces().await;
        }
        let folder = self.workspace_dir(dir);
        if !folder.exists() {
            return Ok(BTreeSet::new());
        }
        let entries = std::fs::read_dir(&folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
        let entries = entries.map_err(|error| cannot("read", &folder, error))?;
        let folders = entries.iter().filter(|entry| entry.path().is_dir());
        Ok(folders.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect())
    }
}

/// The name becomes a folder's.
fn check_workspace(name: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.~$&+:=@".contains(c);
    if name.chars().all(allowed) && !name.chars().all(|c| c == '.') {
        return Ok(());
    }
    Err(Diagnostic::error(format!("Invalid workspace name {name:?}")).hint("Use letters, digits, - and _.").into())
}

/// Other states, for `terraform_remote_state`.
pub struct BackendStates {
    pub dir: PathBuf,
}

#[async_trait]
impl RemoteStates for BackendStates {
    async fn outputs(&self, backend: &str, config: &Value, workspace: &str) -> Result<Fields> {
        let mut backend = Backend::new(backend);
        for (name, value) in config.fields().into_iter().flatten() {
            backend.settings.set(name, value)?;
        }
        backend.check()?;
        let state = if backend.is_local() {
            backend.open(&self.dir, workspace).await?.read().await?.state
        } else {
            kubernetes::open(&backend.settings, &self.dir, workspace).await?.into_state().await?
        };
        if state.lineage.is_empty() && state.outputs.is_empty() {
            return Err(Diagnostic::error(format!(
                "The {} backend has no state for workspace {workspace:?}",
                backend.kind
            ))
            .hint("Check `config` and `workspace`, and apply the other module first.")
            .into());
        }
        let marks = |sensitive| Marks::SENSITIVE.when(sensitive);
        Ok(state
            .outputs
            .into_iter()
            .map(|(name, output)| (name, output.value.marked(marks(output.sensitive))))
            .collect())
    }
}
