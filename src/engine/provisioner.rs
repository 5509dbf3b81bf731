//! The `local-exec` provisioner, the only one that loam runs.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::process::Stdio;
use std::sync::{Arc, LazyLock};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::process::Command;

use super::program::Bound;
use super::walk::{Client, Names, Report};
use super::{Activity, Event};
use crate::config::Provisioner;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::provider::{AttributeSchema, BlockSchema};
use crate::value::{Type, Value};

/// How much of a failed command's output its error quotes.
const QUOTED_LINES: usize = 20;
const LONGEST_LINE: u64 = 64 << 10;

static SCHEMA: LazyLock<Arc<BlockSchema>> = LazyLock::new(|| {
    let attributes = [
        ("command", AttributeSchema::required(Type::String)),
        ("interpreter", AttributeSchema::optional(Type::list(Type::String))),
        ("working_dir", AttributeSchema::optional(Type::String)),
        ("environment", AttributeSchema::optional(Type::map(Type::String))),
        ("quiet", AttributeSchema::optional(Type::Bool)),
    ];
    Arc::new(BlockSchema::new(
        attributes.into_iter().map(|(name, each)| (name.into(), each)).collect(),
        BTreeMap::new(),
    ))
});

pub(super) fn bind(provisioners: &[Provisioner]) -> Result<Vec<(Provisioner, Bound)>> {
    let bind_one = |provisioner: &Provisioner| {
        if &*provisioner.kind != "local-exec" {
            return Err(Diagnostic::error(format!("loam does not run the \"{}\" provisioner", provisioner.kind))
                .hint("Only local-exec is implemented. It can call ssh or scp.")
                .at(&provisioner.span)
                .into());
        }
        Ok((provisioner.clone(), Bound::new(&provisioner.body, &SCHEMA, &provisioner.span)?))
    };
    provisioners.iter().map(bind_one).collect()
}

/// Runs the provisioners in order, and stops at the first failure that is not to be ignored.
pub(super) async fn run(
    provisioners: Vec<&(Provisioner, Bound)>,
    names: Names<'_>,
    client: &Client<'_>,
    report: &mut Report,
) -> Result<()> {
    for (provisioner, body) in provisioners {
        let config = names.decode(body)?;
        let result = client.announce(Activity::Provision, None, execute(&config, client), |()| None).await;
        match result.map_err(|problems| problems.map(|problem| problem.at(&provisioner.span))) {
            Err(problems) if provisioner.continue_on_failure && !client.walk.stop.is_cancelled() => {
                report.diagnostics.extend(super::walk::as_warnings(problems));
            }
            other => other?,
        }
    }
    Ok(())
}

async fn execute(config: &Value, client: &Client<'_>) -> Result<()> {
    let failed = |detail: String| Diagnostics::from(Diagnostic::error("local-exec provisioner failed").detail(detail));
    if !config.is_wholly_known() {
        return Err(failed(
            "It refers to a value that is not known, such as an instance that its own block does not have.".into(),
        ));
    }
    let text = config.get("command").and_then(Value::as_str).filter(|text| !text.is_empty());
    let text = text.ok_or_else(|| failed("The command must not be empty.".into()))?;
    let say = |line: String| (client.walk.settings.observer)(Event::Output { address: client.address.clone(), line });
    let secret = !config.deep_marks().is_empty();
    if secret {
        say("(output hidden: the configuration holds a sensitive or ephemeral value)".into());
    } else if config.get("quiet").and_then(Value::as_bool) != Some(true) {
        say(client.walk.scrub(&format!("Executing: {text}")));
    }
    let mut last = VecDeque::new();
    let heard = |line: &str| {
        if !secret {
            let line = client.walk.scrub(line);
            say(line.clone());
            last.push_back(line);
            last.drain(..last.len().saturating_sub(QUOTED_LINES));
        }
    };
    match follow(command(config, text, client), heard, client).await {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => {
            Err(failed(last.iter().fold(format!("The command ended with {status}."), |all, line| all + "\n" + line)))
        }
        Err(error) => Err(failed(format!("The command could not be run: {error}."))),
    }
}

fn command(config: &Value, text: &str, client: &Client<'_>) -> Command {
    let given: Vec<&str> =
        config.get("interpreter").into_iter().flat_map(Value::members).filter_map(Value::as_str).collect();
    let (program, arguments) = given.split_first().unwrap_or((&"/bin/sh", &["-c"]));
    let environment = config.get("environment").and_then(Value::fields).into_iter().flatten();
    let mut command = Command::new(program);
    command
        .args(arguments)
        .arg(text)
        .envs(environment.filter_map(|(name, value)| Some((&**name, value.as_str()?))))
        .current_dir(client.walk.settings.dir.join(config.get("working_dir").and_then(Value::as_str).unwrap_or("")))
        .stdin(Stdio::null())
        // In its own group, an interrupt at the terminal lets it finish.
        .process_group(0);
    command
}

/// Runs the command to its end, passing on each line of its output and errors.
async fn follow(
    mut command: Command,
    mut heard: impl FnMut(&str),
    client: &Client<'_>,
) -> io::Result<std::process::ExitStatus> {
    let (reader, writer) = io::pipe()?;
    let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    drop(command);
    let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let mut output = BufReader::new(pipe::Receiver::from_owned_fd(reader.into())?);
    let finish = async {
        let mut line = Vec::new();
        while (&mut output).take(LONGEST_LINE).read_until(b'\n', &mut line).await? > 0 {
            heard(String::from_utf8_lossy(&line).trim_end());
            line.clear();
        }
        child.wait().await
    };
    client.walk.stop.run_until_cancelled(finish).await.unwrap_or_else(|| {
        group.map(|group| kill_process_group(group, Signal::TERM)).transpose()?;
        Err(io::Error::other("it was stopped, as the run was interrupted"))
    })
}
