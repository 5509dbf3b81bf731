//! `validate`.

use super::Exit;
use super::args::Validate;
use super::session::Session;
use super::terminal::{Terminal, println};
use crate::diagnostic::Result;
use crate::render;

/// With `-json`, even a failure to read the variables is part of the result.
pub async fn run(terminal: &Terminal, session: Result<Session<'_>>, args: &Validate) -> Result<Exit> {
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
