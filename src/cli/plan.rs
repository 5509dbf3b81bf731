//! `plan`, `apply` and `destroy`.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use super::args::{self, Apply, Planning, Working};
use super::session::{Session, add_variables, keep, parse_all, read_file};
use super::terminal::{print, println};
use super::{Exit, inspect, prompt};
use crate::config::{Config, Inputs, Module};
use crate::diagnostic::{Diagnostic, Result, cannot};
use crate::plan::{Action, Options, Plan, PlanMode, Protection, Summary};
use crate::render;
use crate::run::Run;
use crate::run::files::write_secret;
use crate::state::{State, Store};

pub async fn plan(mut session: Session<'_>, args: &args::Plan) -> Result<Exit> {
    let generate_config = args.generate_config_out.is_some();
    let options = Options { generate_config, ..options(&args.planning, args.planning.destroy)? };
    if let Some(path) = args.generate_config_out.as_ref().filter(|path| path.exists()) {
        return Err(Diagnostic::error(format!("{} already exists", path.display()))
            .hint("Give -generate-config-out the name of a new file.")
            .into());
    }
    let (config, store) = session.prepare(&args.working).await?;
    let work = make_plan(&session, config, &store, &options);
    let plan = session.locked(&store, &args.working.locking, "OperationTypePlan", work).await?;

    plan.check_progress(&[])?;
    let generated = args.generate_config_out.as_ref().map(|path| (path, render::generated_config(plan, config)));
    if let Some((path, text)) = generated.filter(|(_, text)| !text.is_empty()) {
        let file = File::create_new(path);
        file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| cannot("write", path, error))?;
        println(format_args!("\nWrote the generated configuration to {}. Review it before you apply.", path.display()));
    }
    if let Some(path) = &args.out {
        write_secret(path, &plan.to_bytes()?).map_err(|error| cannot("write", path, error))?;
        println(format_args!("\nSaved the plan to: {}", path.display()));
        if plan.has_changes()
            && plan.blocked.is_empty()
            && std::env::var_os("TF_IN_AUTOMATION").is_none_or(|text| text.is_empty())
        {
            println(format_args!("\nTo perform exactly these actions, run:\n    loam apply {path:?}"));
        }
    }
    plan.check_unblocked()?;
    // As in OpenTofu, a check's data source that the apply would read again counts here.
    let pending = plan.has_changes()
        || plan.changes.iter().any(|change| change.action == Action::Read)
        || (plan.options.mode == PlanMode::RefreshOnly && plan.reorders);
    Ok(if args.detailed_exitcode && pending { Exit::Changes } else { Exit::Success })
}

pub async fn apply(mut session: Session<'_>, args: &Apply, destroy: bool) -> Result<Exit> {
    let options = options(&args.planning, destroy)?;
    if let Some(path) = &args.saved {
        return apply_saved(session, args, path, options.mode).await;
    }
    let (config, store) = session.prepare(&args.working).await?;
    let work = apply_in_rounds(&session, args, config, &store, options);
    session.locked(&store, &args.working.locking, "OperationTypeApply", work).await
}

async fn apply_in_rounds(
    session: &Session<'_>,
    args: &Apply,
    config: &Arc<Config>,
    store: &Arc<dyn Store>,
    mut options: Options,
) -> Result<Exit> {
    let (mut rounds, mut total) = (Vec::new(), Summary::default());
    loop {
        let plan = make_plan(session, config, store, &options).await?;
        plan.check_unblocked()?;
        plan.check_progress(&rounds)?;
        if plan.has_changes() && !args.auto_approve && !approved(session, &args.working, options.mode).await? {
            println(if options.mode == PlanMode::Destroy { "Destroy cancelled." } else { "Apply cancelled." });
            return Ok(Exit::Failure);
        }
        let state = carry_out(session, plan, store).await?;
        total += plan.summary();
        let Some(next) = plan.next_round() else { return Ok(conclude(session, plan, total, state)) };
        rounds.push(plan.round_key());
        let done = format!("Round {} complete! Resources: {}.", rounds.len(), counts(plan.summary()));
        println(format_args!("\n{} Planning the next.\n", session.terminal.style.success(done)));
        options = next;
    }
}

async fn apply_saved(mut session: Session<'_>, args: &Apply, path: &Path, mode: PlanMode) -> Result<Exit> {
    let plan = keep(Plan::from_bytes(&read_file(path)?)?);
    let refuse = |summary: String, hint: &str| Err(Diagnostic::error(summary).hint(hint).into());
    if mode != PlanMode::Normal && mode != plan.options.mode {
        return refuse("The saved plan was made in another mode".into(), "Apply it with `loam apply FILE` alone.");
    }
    if plan.workspace != session.run.workspace {
        let summary = format!("The plan is for workspace {:?}, not {:?}", plan.workspace, session.run.workspace);
        return refuse(summary, "Set TF_WORKSPACE to the plan's workspace.");
    }
    let config = keep(Run::configuration_of(plan)?);
    check_variables_agree(plan, config.root(), &args.common)?;
    plan.variables.iter().for_each(|(name, value)| session.inputs.value(name.clone(), value.clone()));
    session.start_working(&args.working)?;
    let store = session.store(config.root(), &args.working.location).await?;
    if args.working.asking.may_ask() {
        session.ask_for_missing(config).await?;
    }
    let work = carry_out(&session, plan, &store);
    let state = session.locked(&store, &args.working.locking, "OperationTypeApply", work).await?;
    if !plan.deferred.is_empty() {
        let warning = Diagnostic::warning("This was not the last round");
        session.terminal.warn(warning.hint("Plan again with -allow-deferral for what was held back."));
    }
    Ok(conclude(&session, plan, plan.summary(), state))
}

/// A saved plan keeps its own values, so a flag that gives another would be ignored.
fn check_variables_agree(plan: &Plan, root: &Module, common: &args::Common) -> Result<()> {
    let mut inputs = Inputs::default();
    add_variables(&mut inputs, common)?;
    for (name, variable) in &root.variables {
        let (Some(given), Some(planned)) = (inputs.given(variable), plan.variables.get(name)) else { continue };
        let [given, planned] = [&given?, planned].map(|value| variable.constraint.apply(&value.unmarked_deep()).ok());
        if given != planned {
            return Err(Diagnostic::error(format!("var.{name} had another value when the plan was made"))
                .hint("Leave it out to apply the plan as it is, or plan again.")
                .into());
        }
    }
    Ok(())
}

fn options(planning: &Planning, destroy: bool) -> Result<Options> {
    let conflict = |flags: &str| Err(Diagnostic::error(format!("{flags} cannot be used together")).into());
    let mode = match (destroy, planning.refresh_only) {
        (true, true) => return conflict("-destroy and -refresh-only"),
        (false, true) if !planning.refresh => return conflict("-refresh-only and -refresh=false"),
        (false, true) => PlanMode::RefreshOnly,
        (true, false) => PlanMode::Destroy,
        (false, false) => PlanMode::Normal,
    };
    if mode != PlanMode::Normal && !planning.replace.is_empty() {
        return conflict(if destroy { "-destroy and -replace" } else { "-refresh-only and -replace" });
    }
    Ok(Options {
        mode,
        refresh: planning.refresh,
        targets: parse_all(&planning.target)?,
        excludes: parse_all(&planning.exclude)?,
        replace: parse_all(&planning.replace)?,
        allow_deferral: planning.allow_deferral,
        protection: if planning.keep_protection || !planning.unprotect.is_empty() {
            Protection::Lasting
        } else {
            Protection::Block
        },
        unprotect: parse_all(&planning.unprotect)?,
        recall_providers: true,
        ..Options::default()
    })
}

async fn make_plan(
    session: &Session<'_>,
    config: &Arc<Config>,
    store: &Arc<dyn Store>,
    options: &Options,
) -> Result<&'static Plan> {
    let stored = keep(store.read().await?);
    let plan = keep(session.terminal.accept(session.run.plan(config, &session.inputs, stored, options).await)?);
    print(format_args!("\n{}", render::plan_text(plan, session.terminal.style)));
    session.terminal.show_warnings();
    Ok(plan)
}

async fn approved(session: &Session<'_>, working: &Working, mode: PlanMode) -> Result<bool> {
    if !working.asking.may_ask() {
        return Err(Diagnostic::error("The plan needs approval, but input is disabled")
            .hint("Pass -auto-approve, or apply a plan that `loam plan -out=FILE` saved.")
            .into());
    }
    let question = match mode {
        PlanMode::Normal => "Do you want to perform these actions",
        PlanMode::Destroy => "Do you really want to destroy these resources",
        PlanMode::RefreshOnly => "Do you want to record these changes in the state",
    };
    let workspace = &session.run.workspace;
    let place = if workspace == "default" { String::new() } else { format!(" in workspace {workspace:?}") };
    prompt::confirm(session.terminal.style.bold(format!("{question}{place}?")), &session.run.cancel).await
}

async fn carry_out(session: &Session<'_>, plan: &Plan, store: &Arc<dyn Store>) -> Result<&'static State> {
    let state = keep(session.terminal.accept(session.run.apply(plan, &session.inputs, store).await)?);
    session.terminal.show_warnings();
    Ok(state)
}

fn counts(summary: Summary) -> String {
    let Summary { add, change, import, .. } = summary;
    let import = if import > 0 { format!("{import} imported, ") } else { String::new() };
    format!("{import}{add} added, {change} changed, {}", removals(summary))
}

fn removals(Summary { destroy, forget, .. }: Summary) -> String {
    let forget = if forget > 0 { format!(", {forget} forgotten") } else { String::new() };
    format!("{destroy} destroyed{forget}")
}

/// `total` counts the changes of every round, and `plan` is the last of them.
fn conclude(session: &Session<'_>, plan: &Plan, total: Summary, state: &State) -> Exit {
    session.terminal.show_warnings();
    let summary = match plan.options.mode {
        PlanMode::Destroy => format!("Destroy complete! Resources: {}.", removals(total)),
        _ => format!("Apply complete! Resources: {}.", counts(total)),
    };
    let style = session.terminal.style;
    println(format_args!("\n{}", style.success(summary)));
    if !state.outputs.is_empty() {
        let redactor = render::state_redactor(state, plan);
        print(format_args!(
            "\n{}\n\n{}",
            style.success("Outputs:"),
            inspect::list_outputs(&state.outputs, Some(&redactor))
        ));
    }
    Exit::Success
}
