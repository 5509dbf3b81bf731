//! `console`: expressions from a terminal or a pipe.

use std::io::{IsTerminal, stdin};

use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::session::{Session, keep};
use super::terminal::{Terminal, println};
use super::{Exit, args};
use crate::diagnostic::{Diagnostic, Result, SourceFile};
use crate::engine::Console;
use crate::syntax::{Expr, ExprKind, parse_expression};
use crate::value::format_console;

const HELP: &str = "Type an expression, such as `upper(var.name)` or `aws_vpc.main.id`, to see its value in the \
                    current state.\nAn open bracket continues on the next line. Type `exit` or press Ctrl-D to leave.";

pub async fn run(session: Session<'_>, args: &args::Reading) -> Result<Exit> {
    let config = session.load()?;
    let stored = keep(session.store(config.root(), &args.location).await?.read().await?);
    let console = session.terminal.accept(session.run.console(config, &session.inputs, &stored.state).await)?;
    session.terminal.show_warnings();
    let mut reader = Reader { console: &console, pending: String::new() };
    let ended = if stdin().is_terminal() { reader.converse(session.terminal) } else { reader.read_pipe() };
    console.close().await;
    ended.map(|()| Exit::Success)
}

struct Reader<'a> {
    console: &'a Console,
    /// The lines of an expression that is not complete yet.
    pending: String,
}

impl Reader<'_> {
    fn read_pipe(&mut self) -> Result<()> {
        for line in stdin().lines() {
            if !self.take(&line.map_err(unreadable)?)? {
                return Ok(());
            }
        }
        if self.pending.is_empty() { Ok(()) } else { self.answer() }
    }

    fn converse(&mut self, terminal: &Terminal) -> Result<()> {
        let mut editor = DefaultEditor::new().map_err(unreadable)?;
        loop {
            let line = match editor.readline(if self.pending.is_empty() { "> " } else { ". " }) {
                Ok(line) => line,
                Err(ReadlineError::Interrupted) if !self.pending.is_empty() => {
                    self.pending.clear();
                    continue;
                }
                Err(ReadlineError::Interrupted | ReadlineError::Eof) => return Ok(()),
                Err(error) => return Err(unreadable(error).into()),
            };
            editor.add_history_entry(&line).map_err(unreadable)?;
            match self.take(&line) {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(errors) => terminal.show_errors(errors),
            }
        }
    }

    /// Returns whether to go on.
    fn take(&mut self, line: &str) -> Result<bool> {
        match line.trim() {
            "exit" if self.pending.is_empty() => return Ok(false),
            "help" if self.pending.is_empty() => println(HELP),
            "" if self.pending.is_empty() => println(""),
            _ => {
                self.pending.extend([line, "\n"]);
                if !is_open(&self.pending) {
                    self.answer()?;
                }
            }
        }
        Ok(true)
    }

    fn answer(&mut self) -> Result<()> {
        let expr = parse_expression(&SourceFile::new("<console>", std::mem::take(&mut self.pending)))?;
        let value = self.console.evaluate(&expr)?;
        match value.as_str().filter(|_| asks_for_type(&expr) && value.marks().is_empty()) {
            Some(name) => println(name),
            None => println(format_console(&value)),
        }
        Ok(())
    }
}

fn asks_for_type(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Wrapped(inner) => asks_for_type(inner),
        ExprKind::Call(call) => &*call.name.name == "type" && call.name.namespace.len() < 2,
        _ => false,
    }
}

/// Whether `text` ends inside brackets or a heredoc.
fn is_open(text: &str) -> bool {
    let mut open = Vec::new();
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        let mut width = next.len_utf8();
        let past = |end: &str| rest.find(end).map(|at| at + end.len());
        match (open.last() == Some(&'"'), rest.as_bytes()) {
            (true, [b'\\', b'"' | b'\\', ..]) => width = 2,
            (true, [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..]) => width = 3,
            (true, [b'$' | b'%', b'{', ..]) => {
                open.push('{');
                width = 2;
            }
            // A quote cannot hold a line break, so this is an error for the parser to report.
            (true, [b'\n', ..]) => return false,
            (true, [b'"', ..]) | (false, [b')' | b']' | b'}', ..]) => drop(open.pop()),
            (false, [b'(' | b'[' | b'{' | b'"', ..]) => open.push(next),
            (false, [b'#', ..] | [b'/', b'/', ..]) => width = past("\n").unwrap_or(rest.len()),
            (false, [b'/', b'*', ..]) => width = past("*/").unwrap_or(rest.len()),
            (false, [b'<', b'<', ..]) => match heredoc_length(rest) {
                Some(length) => width = length,
                None => return true,
            },
            _ => {}
        }
        rest = &rest[width..];
    }
    !open.is_empty()
}

fn heredoc_length(text: &str) -> Option<usize> {
    let mut lines = text.split_inclusive('\n');
    let first = lines.next()?;
    let marker = first.trim_start_matches(['<', '-']).trim();
    let mut length = first.len();
    lines.inspect(|line| length += line.len()).find(|line| line.trim() == marker)?;
    Some(length)
}

fn unreadable(error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("Cannot read standard input").detail(error)
}

#[cfg(test)]
mod tests {
    use super::is_open;

    #[test]
    fn only_real_brackets_continue_an_expression() {
        for text in ["[1,\n", "f({\n}\n", "\"${[\n", "<<-EOT\n a\n", "[ # ]\n", "[\"]\\\"\",\n"] {
            assert!(is_open(text), "{text}");
        }
        for text in ["1\n", "\"[\"\n", "\"$${\"\n", "1 # (\n", "<<EOT\n(\nEOT\n", "\"é\n", ")\n", "/* { */ 1\n"] {
            assert!(!is_open(text), "{text}");
        }
    }
}
