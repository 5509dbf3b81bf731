//! Arguments and terminal output.

mod args;
mod console;
mod graph;
mod init;
mod inspect;
mod interrupt;
pub mod kubectl;
mod operator;
mod plan;
mod progress;
mod prompt;
mod session;
mod spelling;
mod state;
mod telemetry;
mod terminal;
mod validate;

use self::args::{Arguments, Command};
use self::session::Session;
use self::terminal::Terminal;
use crate::diagnostic::{Result, cannot};

/// Parsing and evaluation recurse as deep as the language's limits allow.
const STACK_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Success = 0,
    Failure = 1,
    /// Only with `-detailed-exitcode`.
    Changes = 2,
}

/// Runs a binary's `main`, and exits with the code that it returns.
pub fn start<F: Future<Output = i32> + 'static>(main: fn() -> F) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build()?;
    // Exiting from here waits for no idle thread, and none that is blocked on standard input.
    let work = move || std::process::exit(runtime.block_on(main()));
    let panicked = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work)?.join().is_err();
    std::process::exit(panicked.into())
}

/// Runs the command that the process's arguments name, and returns its exit code.
pub async fn main() -> i32 {
    let exit = match spelling::parse(std::env::args_os().collect()) {
        Ok(arguments) => run(arguments).await,
        Err(exit) => exit,
    };
    exit_code(exit)
}

fn exit_code(exit: Exit) -> i32 {
    if let Some(error) = terminal::lost_output() {
        terminal::eprint(format_args!("Error: Cannot write to standard output: {error}\n"));
        return Exit::Failure as i32;
    }
    exit as i32
}

async fn run(Arguments { chdir, command }: Arguments) -> Exit {
    let terminal = Terminal::new(&command);
    let result = dispatch(chdir, command, &terminal).await;
    terminal.show_warnings();
    result.unwrap_or_else(|errors| {
        terminal.show_errors(errors);
        Exit::Failure
    })
}

async fn dispatch(chdir: Option<std::path::PathBuf>, command: Command, terminal: &Terminal) -> Result<Exit> {
    let started_in = session::current_dir()?;
    if let Some(dir) = chdir {
        std::env::set_current_dir(&dir).map_err(|error| cannot("change to", &dir, error))?;
    }
    let session = |common| Session::new(terminal, common, started_in);
    match command {
        Command::Operator(command) => command.run().await,
        Command::Init(ref args) => init::init(session(&args.common)?, args).await,
        Command::Validate(ref args) => validate::run(terminal, session(&args.common), args).await,
        Command::Plan(ref args) => plan::plan(session(&args.common)?, args).await,
        Command::Apply(ref args) => plan::apply(session(&args.common)?, args, args.planning.destroy).await,
        Command::Destroy(ref args) => plan::apply(session(&args.common)?, args, true).await,
        Command::Import(ref args) => state::import(session(&args.common)?, args).await,
        Command::Show(ref args) => inspect::show(session(&args.common)?, args).await,
        Command::Output(ref args) => inspect::output(session(&args.reading.common)?, args).await,
        Command::Console(ref args) => console::run(session(&args.common)?, args).await,
        Command::Graph(ref args) => graph::run(session(&args.common)?, args).await,
        Command::State(ref command) => state::run(session(command.common())?, command).await,
        Command::ForceUnlock(ref args) => state::force_unlock(session(&args.common)?, args).await,
        Command::Version { json } => Ok(inspect::version(json)),
        Command::Completions { shell } => Ok(spelling::completions(shell)),
    }
}
