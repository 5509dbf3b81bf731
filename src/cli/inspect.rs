//! `show`, `output` and `version`.

use std::collections::BTreeMap;

use super::Exit;
use super::args::{self, Location, Show};
use super::session::{Session, keep, read_file};
use super::terminal::{print, println};
use crate::diagnostic::{Diagnostic, Result, Str};
use crate::plan::Plan;
use crate::provider::COMPATIBLE_VERSION;
use crate::render;
use crate::run::Run;
use crate::state::{Output, State};
use crate::value::{Redactor, Type, convert, format_console, json};

pub async fn show(session: Session<'_>, args: &Show) -> Result<Exit> {
    let style = session.terminal.style;
    let state = match args.plan.as_ref().or(args.file.as_ref()).map(|path| read_file(path)).transpose()? {
        None => &session.read_state(&Location::default()).await?.state,
        // Stock plans are zip files, and `Plan` has the words for them.
        Some(bytes) if args.plan.is_some() || Plan::is_saved(&bytes) || bytes.starts_with(b"PK") => {
            let plan = keep(Plan::from_bytes(&bytes)?);
            if args.json {
                println(render::plan_json(plan, keep(Run::configuration_of(plan)?).as_ref())?);
            } else {
                print(render::plan_text(plan, style));
            }
            return Ok(Exit::Success);
        }
        Some(bytes) => keep(State::from_json(&bytes)?),
    };
    let schemas =
        if state.objects.is_empty() { Default::default() } else { session.run.schemas(session.load()?, state).await? };
    if args.json {
        println(render::state_json(state, &schemas)?);
    } else {
        print(render::state_text(state, &schemas, style)?);
    }
    Ok(Exit::Success)
}

pub async fn output(session: Session<'_>, args: &args::Output) -> Result<Exit> {
    let outputs = &session.read_state(&args.reading.location).await?.state.outputs;
    if outputs.is_empty() && !args.json {
        let warning = Diagnostic::warning("No outputs found");
        session.terminal.warn(warning.hint("Declare an output, and run `loam apply` to record it in the state."));
        return Ok(Exit::Success);
    }
    let Some(name) = &args.name else {
        if args.json {
            println(render::outputs_json(outputs)?);
        } else {
            print(list_outputs(outputs, (!args.show_sensitive).then(Redactor::default).as_ref()));
        }
        return Ok(Exit::Success);
    };
    let Output { value, .. } = outputs.get(name.as_str()).ok_or_else(|| {
        Diagnostic::error(format!("Output {name:?} not found"))
            .detail("The state has no such output. A new one appears after the next apply.")
            .suggest(name, outputs.keys())
    })?;
    if args.json {
        println(json::encode_plain(value).map_err(|e| Diagnostic::error("Cannot write the output as JSON").detail(e))?);
    } else if args.raw {
        let text = convert(value, &Type::String).ok();
        print(text.as_ref().and_then(|text| text.as_str()).ok_or_else(|| {
            Diagnostic::error(format!("-raw cannot print output {name:?}, whose type is {}", value.ty()))
                .hint("It prints strings, numbers and bools. Use -json for anything else.")
        })?);
    } else {
        println(format_console(value));
    }
    Ok(Exit::Success)
}

/// With no redactor, nothing is hidden.
pub fn list_outputs(outputs: &BTreeMap<Str, Output>, redactor: Option<&Redactor>) -> String {
    let line = |(name, output): (&Str, &Output)| match redactor {
        Some(_) if output.sensitive => format!("{name} = <sensitive>\n"),
        Some(redactor) => format!("{name} = {}\n", format_console(&redactor.mark(&output.value))),
        None => format!("{name} = {}\n", format_console(&output.value)),
    };
    outputs.iter().map(line).collect()
}

pub fn version(json: bool) -> Exit {
    let (version, platform) = (env!("CARGO_PKG_VERSION"), crate::install::platform());
    if json {
        let all =
            serde_json::json!({"loam_version": version, "terraform_version": COMPATIBLE_VERSION, "platform": platform});
        println(format_args!("{all:#}"));
    } else {
        println(format_args!("loam v{version}\non {platform}"));
    }
    Exit::Success
}
