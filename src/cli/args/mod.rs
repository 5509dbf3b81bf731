//! The commands and their flags. Doc comments here are the help text.

mod shared;
mod state;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

pub use self::shared::{Asking, Common, Editing, Given, Location, Locking, Planning, Reading, Working};
pub use self::state::StateCommand;

/// A Terraform-compatible engine, and the Kubernetes operator built on it.
///
/// Flags take one dash or two.
#[derive(Parser)]
#[command(name = "loam", disable_version_flag = true, args_override_self = true)]
pub struct Arguments {
    /// Work in this folder
    #[arg(long, value_name = "DIR")]
    pub chdir: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Install this folder's modules and providers, and choose its backend
    Init(Init),
    /// Check the configuration, without reading any state
    Validate(Validate),
    /// Show the changes that the configuration calls for
    Plan(Plan),
    /// Make those changes, or the ones in a saved plan
    Apply(Apply),
    /// Destroy everything in the state
    Destroy(Apply),
    /// Show the state or a saved plan
    Show(Show),
    /// Show the root module's outputs
    Output(Output),
    /// Evaluate expressions
    Console(Reading),
    /// Print the graph of dependencies
    Graph(Graph),
    /// Adopt an existing object into the state
    Import(Import),
    /// Inspect and edit the state
    #[command(subcommand)]
    State(StateCommand),
    /// Release a lock that a dead run left behind
    ForceUnlock(ForceUnlock),
    #[command(flatten)]
    Operator(super::operator::Command),
    /// Print loam's version
    Version {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a script that completes loam's commands in a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// `None` for a command that does not work on a folder.
    pub fn common(&self) -> Option<&Common> {
        match self {
            Self::Init(Init { common, .. })
            | Self::Validate(Validate { common, .. })
            | Self::Plan(Plan { common, .. })
            | Self::Apply(Apply { common, .. })
            | Self::Destroy(Apply { common, .. })
            | Self::Show(Show { common, .. })
            | Self::Output(Output { reading: Reading { common, .. }, .. })
            | Self::Console(Reading { common, .. })
            | Self::Graph(Graph { common, .. })
            | Self::Import(Import { common, .. })
            | Self::ForceUnlock(ForceUnlock { common, .. }) => Some(common),
            Self::State(command) => Some(command.common()),
            _ => None,
        }
    }

    /// Whether programs read its standard output, so that warnings must stay out of it.
    pub fn prints_data(&self) -> bool {
        !matches!(self, Self::Init(_) | Self::Plan(_) | Self::Apply(_) | Self::Destroy(_) | Self::Validate(_))
    }
}

#[derive(Args)]
pub struct Init {
    /// First copy this module into the folder, which must be empty
    #[arg(long, value_name = "SOURCE")]
    pub from_module: Option<String>,
    /// Take providers from this folder alone. May be repeated
    #[arg(long, value_name = "DIR")]
    pub plugin_dir: Vec<PathBuf>,
    /// Choose the newest allowed modules and providers, whatever is installed or locked
    #[arg(long)]
    pub upgrade: bool,
    /// Fail rather than change the lock file
    #[arg(long, value_name = "MODE", value_parser = ["readonly"], conflicts_with = "upgrade")]
    pub lockfile: Option<String>,
    /// With false, leave the backend alone; enough for `validate`
    #[arg(long, default_value_t = true)]
    pub backend: bool,
    /// A backend argument, or a file of them. May be repeated
    #[arg(long, value_name = "NAME=VALUE|FILE")]
    pub backend_config: Vec<String>,
    /// Accept a changed backend, and leave the old one's state behind
    #[arg(long)]
    pub reconfigure: bool,
    /// Accept a changed backend, and copy the old one's state to it
    #[arg(long, conflicts_with = "reconfigure")]
    migrate_state: bool,
    /// As -migrate-state, and replace the new backend's state without asking
    #[arg(long, conflicts_with = "reconfigure")]
    pub force_copy: bool,
    #[command(flatten)]
    pub asking: Asking,
    /// With false, fetch no modules
    #[arg(long, default_value_t = true)]
    pub get: bool,
    #[command(flatten)]
    pub locking: Locking,
    #[command(flatten)]
    pub common: Common,
}

impl Init {
    pub fn migrates(&self) -> bool {
        self.migrate_state || self.force_copy
    }
}

#[derive(Args)]
pub struct Validate {
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    /// No effect: test files are never read
    #[arg(long, hide = true)]
    no_tests: bool,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Plan {
    /// Save the plan, for `loam apply FILE`. The file holds secrets
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Exit with 2 if there are changes
    #[arg(long)]
    pub detailed_exitcode: bool,
    /// Write blocks to this new file for imports that have none
    #[arg(long, value_name = "FILE")]
    pub generate_config_out: Option<PathBuf>,
    #[command(flatten)]
    pub planning: Planning,
    #[command(flatten)]
    pub working: Working,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Apply {
    /// A saved plan to apply, with no further approval
    #[arg(value_name = "PLAN", conflicts_with_all = ["target", "exclude", "replace"])]
    pub saved: Option<PathBuf>,
    /// Do not ask for approval
    #[arg(long)]
    pub auto_approve: bool,
    #[command(flatten)]
    pub planning: Planning,
    #[command(flatten)]
    pub working: Working,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Show {
    /// A saved plan or a state file. Default: the current state
    #[arg(conflicts_with_all = ["plan", "state"])]
    pub file: Option<PathBuf>,
    /// Show this saved plan
    #[arg(long, value_name = "FILE", conflicts_with = "state")]
    pub plan: Option<PathBuf>,
    /// Show the current state
    #[arg(long)]
    state: bool,
    /// Print the public JSON format, which holds sensitive values in clear
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Output {
    /// Print this output alone, even if it is sensitive
    pub name: Option<String>,
    /// Print JSON, which holds sensitive values in clear
    #[arg(long)]
    pub json: bool,
    /// Print a string, number or bool with no quotes and no newline
    #[arg(long, requires = "name", conflicts_with = "json")]
    pub raw: bool,
    /// Print sensitive values too
    #[arg(long)]
    pub show_sensitive: bool,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Graph {
    /// The language to print it in
    #[arg(long, default_value = "dot")]
    pub format: GraphFormat,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum GraphFormat {
    Dot,
    Mermaid,
}

#[derive(Args)]
pub struct Import {
    /// The resource instance that will manage the object
    pub address: String,
    /// The object's id, in the form that its provider documents
    #[arg(allow_hyphen_values = true)]
    pub id: String,
    #[command(flatten)]
    pub working: Working,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct ForceUnlock {
    /// The lock's ID, from the error that reported it
    pub id: String,
    /// Do not ask for confirmation
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub common: Common,
}
