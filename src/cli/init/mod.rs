//! `init`.

mod downloads;
mod from_module;

use std::sync::Arc;

use super::args::Init;
use super::session::{Session, keep, read_file, variables};
use super::terminal::println;
use super::{Exit, prompt};
use crate::config::Module;
use crate::diagnostic::{Diagnostic, Result};
use crate::install::packages::InstallOptions;
use crate::install::{self, InitOptions};
use crate::run::backend::{Backend, Migration, Settings};
use crate::state::State;
use crate::syntax;
use crate::value::Value;

pub async fn init(mut session: Session<'_>, args: &Init) -> Result<Exit> {
    session.run.plugin_dirs = args.plugin_dir.iter().map(|dir| session.run.dir.join(dir)).collect();
    session.run.install = session.terminal.accept(install::Settings::from_environment(Default::default()))?;
    let bars = indicatif::MultiProgress::new();
    session.run.install.network.on_progress = downloads::observer(bars.clone());
    if let Some(source) = args.from_module.as_deref().filter(|source| !source.is_empty()) {
        from_module::copy(&session.run, source).await?;
        session.inputs = variables(session.run.dir.clone(), &args.common)?;
    }
    let Session { terminal, run, inputs } = &session;
    let options = InitOptions { upgrade: args.upgrade, readonly_lock: args.lockfile.is_some(), ..Default::default() };
    let head_start = run.head_start(&options);
    let config = if args.get {
        let report = Arc::new(move |line: &str| bars.suspend(|| println(line)));
        let modules = InstallOptions { upgrade: args.upgrade, report, ..Default::default() };
        keep(terminal.accept(run.install_modules(inputs, modules).await)?.0)
    } else {
        session.load()?
    };
    // Objects whose blocks are gone still need their providers.
    let state = if args.backend { choose_backend(&session, config.root(), args).await? } else { State::default() };
    let options = InitOptions { prune_lock: !config.is_empty(), ..options };
    for (source, installed) in terminal.accept(run.install_providers(config, &state, &options, head_start).await)? {
        println(format_args!("- Using {} v{}", source.short(), installed.version));
    }
    terminal.show_warnings();
    if config.is_empty() {
        println(terminal.style.success("loam initialized in an empty directory!"));
        println("Write a .tf file here, or copy a module with `loam init -from-module=SOURCE`.");
    } else {
        println(terminal.style.success("loam has been successfully initialized!"));
    }
    Ok(Exit::Success)
}

/// Gives the state that the backend holds.
async fn choose_backend(session: &Session<'_>, root: &Module, args: &Init) -> Result<State> {
    let (run, overrides) = (&session.run, backend_overrides(session, root, &args.backend_config)?);
    let backend = if args.migrates() {
        migrate(session, root, overrides, args).await?
    } else {
        session.declared_backend(root)?.init(&run.dir, &run.data_dir, overrides, args.reconfigure).await?
    };
    Ok(backend.open(&run.dir, &run.workspace).await?.read().await?.state)
}

/// Returns the backend that is in effect afterwards.
async fn migrate(session: &Session<'_>, root: &Module, overrides: Settings, args: &Init) -> Result<Backend> {
    let run = &session.run;
    let migration = Migration {
        dir: &run.dir,
        data_dir: &run.data_dir,
        selected_workspace: &run.workspace,
        lock_timeout: args.locking.lock.then_some(args.locking.lock_timeout),
        cancel: &run.cancel,
    };
    let may_replace = async |workspaces: &[&str]| {
        let question = format!("The new backend has another state for: {}. Replace it?", workspaces.join(", "));
        Ok(args.force_copy
            || (args.asking.may_ask() && prompt::confirm(session.terminal.style.bold(question), &run.cancel).await?))
    };
    let (backend, copied) = migration.run(&session.declared_backend(root)?, overrides, may_replace).await?;
    copied.iter().for_each(|workspace| println(format_args!("- Copied the state of workspace {workspace:?}")));
    Ok(backend)
}

fn backend_overrides(session: &Session, root: &Module, flags: &[String]) -> Result<Settings> {
    if root.backend.is_none() && !flags.is_empty() {
        let refusal = Diagnostic::error("-backend-config needs a backend block");
        return Err(refusal
            .hint("Add `backend \"local\" {}` or `backend \"kubernetes\" {}` to the terraform block.")
            .into());
    }
    let mut settings = Settings::default();
    for flag in flags {
        if let Some((name, text)) = flag.split_once('=') {
            settings.set(name.trim(), &Value::string(text))?;
            continue;
        }
        syntax::decode(flag, read_file(flag.as_ref())?)
            .and_then(|file| syntax::parse_file(&file))
            .and_then(|body| settings.read(&body, &|expr| session.evaluate_early(root, expr)))
            .map_err(|errors| errors.map(|error| Diagnostic { hide_source: true, ..error }))?;
    }
    Ok(settings)
}
