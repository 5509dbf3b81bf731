//! `init` and `validate`.

use super::Exit;
use super::args::{Init, Validate};
use super::session::{Session, read_file};
use super::terminal::println;
use crate::config::Module;
use crate::diagnostic::{Diagnostic, Result};
use crate::install::InitOptions;
use crate::render;
use crate::run::backend::Settings;
use crate::state::State;
use crate::syntax;
use crate::value::Value;

pub async fn init(mut session: Session<'_>, args: &Init) -> Result<Exit> {
    session.run.plugin_dirs = args.plugin_dir.iter().map(|dir| session.run.dir.join(dir)).collect();
    let config = session.load()?;
    let run = &session.run;
    let mut state = State::default();
    if args.backend {
        let overrides = backend_overrides(&session, config.root(), &args.backend_config)?;
        let backend =
            session.declared_backend(config.root())?.init(&run.dir, &run.data_dir, overrides, args.reconfigure)?;
        // Objects whose blocks are gone still need their providers.
        state = backend.open(&run.dir, &run.workspace).await?.read().await?.state;
    }
    let options = InitOptions { upgrade: args.upgrade, readonly_lock: args.lockfile.is_some() };
    for (source, installed) in run.init(config, &state, &options)? {
        println(format_args!("- Using {} v{}", source.short(), installed.version));
    }
    session.terminal.show_warnings();
    let done = if config.is_empty() {
        "loam initialized in an empty directory!"
    } else {
        "loam has been successfully initialized!"
    };
    println(session.terminal.style.success(done));
    Ok(Exit::Success)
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

/// With `-json`, even a failure to read the variables is part of the result.
pub async fn validate(terminal: &super::Terminal, session: Result<Session<'_>>, args: &Validate) -> Result<Exit> {
    let checked = async {
        let session = session?;
        terminal.accept(session.run.validate(session.load()?).await.into())
    };
    let checked = checked.await;
    if args.json {
        let exit = if checked.is_ok() { Exit::Success } else { Exit::Failure };
        let all = checked.err().into_iter().flatten().chain(terminal.take_warnings()).collect();
        println(render::diagnostics_json(&all)?);
        return Ok(exit);
    }
    checked?;
    terminal.show_warnings();
    println(format_args!("{} The configuration is valid.", terminal.style.success("Success!")));
    Ok(Exit::Success)
}
