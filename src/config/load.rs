//! Following module calls from the root folder.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::assemble::{assemble, configuration_files};
use super::decode::{Decoder, MAX_MESSAGES};
use super::early::EarlyEvaluator;
use super::settings::check_versions;
use super::source::is_local;
use super::{CallSite, Config, FollowedCall, Inputs, Module, ModuleCall, ModuleId, ModuleNode, Snapshot, Source};
use crate::address::ModulePath;
use crate::diagnostic::{Diagnostic, Diagnostics, Outcome, Result};
use crate::syntax::{Expr, parse_file};
use crate::value::{Type, convert};

/// How many levels of calls there may be under the root module.
pub(super) const MAX_MODULE_DEPTH: usize = 64;
/// How many module calls a configuration may have, not counting instances.
const MAX_MODULES: usize = 20_000;

/// Reads and checks a root module and all that it calls. `inputs` and `workspace` serve module sources that use them.
pub fn load(source: &dyn Source, inputs: &Inputs, workspace: &str) -> Outcome<Config> {
    let mut loader = Loader::new(source);
    loader.add_node(ModulePath::default(), None, ".".into());
    loader.decoder.supply_providers(&mut loader.config, source.saved_providers(), inputs);
    loader.load_tree(&mut EarlyEvaluator::new(source.evaluator(), inputs, workspace));
    loader.finish()
}

/// Reads the root module alone, for what needs only its backend or its variables.
pub fn load_root(source: &dyn Source) -> Outcome<Module> {
    let mut loader = Loader::new(source);
    loader.add_node(ModulePath::default(), None, ".".into());
    loader.finish().map(|config| config.root().clone())
}

struct Loader<'a> {
    source: &'a dyn Source,
    config: Config,
    /// Each folder is read once. `None` if it has errors.
    folders: FxHashMap<String, Option<Arc<Module>>>,
    decoder: Decoder,
    /// If there are any, other errors are probably their effects.
    version_errors: Diagnostics,
}

impl<'a> Loader<'a> {
    fn new(source: &'a dyn Source) -> Self {
        Self {
            source,
            config: Config { modules: Vec::new(), snapshot: Snapshot::default() },
            folders: FxHashMap::default(),
            decoder: Decoder::default(),
            version_errors: Diagnostics::new(),
        }
    }

    fn finish(self) -> Outcome<Config> {
        let Self { config, decoder, version_errors, .. } = self;
        let diagnostics = in_file_order(if version_errors.is_empty() { decoder.diagnostics } else { version_errors });
        Outcome { value: (!diagnostics.has_errors()).then_some(config), diagnostics }
    }

    fn load_tree(&mut self, early: &mut EarlyEvaluator) {
        let mut id = ModuleId::ROOT;
        self.announce(early, id);
        // A broken folder may be called thousands of times, so each is followed no further after its first error.
        let mut broken = FxHashSet::default();
        while let Some(ModuleNode { module, dir, .. }) = self.config.modules.get(id.0).cloned() {
            if !broken.contains(&dir) {
                let before = self.decoder.diagnostics.len();
                self.decoder.check_wiring(&self.config, id);
                for call in module.calls.values() {
                    if self.config.modules.len() > MAX_MODULES {
                        let summary = format!("The configuration has more than {MAX_MODULES} module calls");
                        return self.decoder.error(&call.span, summary, "Split it into several root modules.");
                    }
                    self.follow(early, id, call);
                }
                if self.decoder.diagnostics.iter().skip(before).any(Diagnostic::is_error) {
                    broken.insert(dir);
                }
            }
            id.0 += 1;
        }
    }

    fn follow(&mut self, early: &mut EarlyEvaluator, parent: ModuleId, call: &ModuleCall) -> Option<()> {
        let path = self.config.node(parent).path.child(call.name.clone());
        let followed = self.source.saved_call(&path).or_else(|| self.locate(early, parent, &path, call))?;
        self.config.snapshot.add_call(&path, followed.clone());
        let FollowedCall { source, version, dir } = followed;
        // Each call of a package has a folder of its own.
        let same_package =
            |outer: &ModuleCall| !is_local(&source) && (&outer.source, &outer.version) == (&source, &version);
        let is_same = |id| self.config.node(id).dir == dir || self.config.call(id).is_some_and(same_package);
        if self.config.ancestors(parent).any(is_same) {
            let summary = format!("The module in \"{dir}\" includes itself");
            return self.decoder.refuse(&call.source_expr.span, summary, format!("Break the loop at {path}."));
        }
        if path.0.len() > MAX_MODULE_DEPTH {
            let summary = format!("Modules nest more than {MAX_MODULE_DEPTH} deep");
            return self.decoder.refuse(&call.span, summary, "Call the inner modules from higher up.");
        }
        let child = self.add_node(path, Some(parent), dir)?;
        let node = self.config.modules.get_mut(parent.0)?;
        node.children.insert(call.name.clone(), child);
        if (&call.source, &call.version) != (&source, &version) {
            let call = Arc::make_mut(&mut node.module).calls.get_mut(&call.name)?;
            (call.source, call.version) = (source, version);
        }
        self.announce(early, child);
        Some(())
    }

    /// Mistakes are left for `locate` to report.
    fn announce(&self, early: &mut EarlyEvaluator, id: ModuleId) {
        let Some(node) = self.config.modules.get(id.0) else { return };
        for call in node.module.calls.values().filter(|call| !is_local(&call.source)) {
            if let Ok((source, version)) = self.source_of(early, id, call)
                && !is_local(&source)
            {
                self.source.announce(&self.site(id, &node.path.child(call.name.clone()), &source, &version));
            }
        }
    }

    fn locate(
        &mut self,
        early: &mut EarlyEvaluator,
        parent: ModuleId,
        path: &ModulePath,
        call: &ModuleCall,
    ) -> Option<FollowedCall> {
        let followed = self.source_of(early, parent, call).and_then(|(source, version)| {
            let dir = self.source.locate(&self.site(parent, path, &source, &version));
            // A URL may hold a password or a token.
            let hide_source = source.contains(['@', '?']);
            let dir = dir.map_err(|errors| errors.map(|error| Diagnostic { hide_source, ..error }))?;
            Ok(FollowedCall { dir, source, version })
        });
        self.decoder.keep_at(&call.source_expr.span, followed)
    }

    fn site<'s>(
        &'s self,
        caller: ModuleId,
        path: &'s ModulePath,
        source: &'s str,
        version: &'s Option<String>,
    ) -> CallSite<'s> {
        let is_remote = |id: &ModuleId| self.config.call(*id).is_some_and(|call| !is_local(&call.source));
        let package = self.config.ancestors(caller).find(is_remote).map(|id| &self.config.node(id).path);
        CallSite { path, dir: &self.config.node(caller).dir, source, version: version.as_deref(), package }
    }

    /// The values of a call's `source` and `version`.
    fn source_of(
        &self,
        early: &mut EarlyEvaluator,
        id: ModuleId,
        call: &ModuleCall,
    ) -> Result<(String, Option<String>)> {
        let source = self.early_text(early, id, &call.source_expr, "source")?;
        let source = source.ok_or_else(|| Diagnostic::error("The module source is null").hint("Write a path."))?;
        let Some(expr) = &call.version_expr else { return Ok((source, None)) };
        let version = self.early_text(early, id, expr, "version")?;
        if version.is_some() && is_local(&source) {
            let error = Diagnostic::error("A local module has no version").at(&expr.span);
            return Err(error.hint("Remove the version argument.").into());
        }
        Ok((source, version))
    }

    /// `None` is a null value.
    fn early_text(&self, early: &mut EarlyEvaluator, id: ModuleId, expr: &Expr, name: &str) -> Result<Option<String>> {
        let value = early.evaluate(&self.config, id, expr)?;
        let hint = match convert(&value, &Type::String) {
            _ if !value.deep_marks().is_empty() => "It is shown and stored, so it cannot be sensitive or ephemeral.",
            Ok(text) if text.is_known() => return Ok(text.as_str().map(String::from)),
            _ => "Write a string that is known before planning.",
        };
        Err(Diagnostic::error(format!("Invalid module {name}")).at(&expr.span).hint(hint).into())
    }

    fn add_node(&mut self, path: ModulePath, parent: Option<ModuleId>, dir: String) -> Option<ModuleId> {
        if !self.folders.contains_key(&dir) {
            let module = self.read_folder(&dir);
            self.folders.insert(dir.clone(), self.decoder.diagnostics.keep(module));
        }
        let module = self.folders.get(&dir)?.clone()?;
        self.config.modules.push(ModuleNode::new(path, parent, dir, module));
        Some(ModuleId(self.config.modules.len() - 1))
    }

    fn read_folder(&mut self, dir: &str) -> Result<Arc<Module>> {
        let (mut files, mut override_files, mut errors) = (Vec::new(), Vec::new(), Diagnostics::new());
        for (name, is_override) in configuration_files(&self.source.list(dir)?) {
            let Some(file) = errors.keep(self.source.read(dir, name)) else { continue };
            self.config.snapshot.add_file(dir, name, &file.text);
            if is_override { &mut override_files } else { &mut files }.extend(errors.keep(parse_file(&file)));
        }
        self.version_errors.extend(check_versions(&files, &override_files));
        errors.or(())?;
        let (module, diagnostics) = assemble(&files, &override_files);
        Outcome { value: Some(Arc::new(module)), diagnostics }.into_result(&mut self.decoder.diagnostics)
    }
}

/// Sorts warnings and errors by place, and drops repeats: a folder that is called twice would say everything twice.
fn in_file_order(diagnostics: Diagnostics) -> Diagnostics {
    let key = |it: &Diagnostic| {
        (it.span.as_ref().map(|span| (span.file().name.clone(), span.range().start)), it.summary.clone())
    };
    let sorted: BTreeMap<_, _> = diagnostics.into_iter().map(|diagnostic| (key(&diagnostic), diagnostic)).collect();
    let (errors, warnings) = sorted.into_values().partition(Diagnostic::is_error);
    shortened(warnings).chain(shortened(errors)).collect()
}

fn shortened(mut all: Vec<Diagnostic>) -> impl Iterator<Item = Diagnostic> {
    let summary = format!("{} more are not shown", all.len().saturating_sub(MAX_MESSAGES));
    let rest = all.get(MAX_MESSAGES).map(|next| Diagnostic::new(next.severity, summary));
    all.truncate(MAX_MESSAGES);
    all.into_iter().chain(rest)
}
