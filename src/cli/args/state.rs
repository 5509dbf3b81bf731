//! The subcommands of `loam state`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{Common, Editing, Locking, Reading};

#[derive(Subcommand)]
pub enum StateCommand {
    /// List resource instances
    #[command(alias = "ls")]
    List(StateList),
    /// Show one resource instance
    Show(StateShow),
    /// Give a module, resource or instance another address
    #[command(name = "mv", alias = "move")]
    Move(StateMove),
    /// Forget objects, without destroying them
    #[command(name = "rm", alias = "remove")]
    Remove(StateRemove),
    /// Print the state file, which holds sensitive values in clear
    Pull(Common),
    /// Replace the state with a file's
    Push(StatePush),
    /// List the last few states
    History(Reading),
    /// Go back to one of the last few states, without changing any object
    Restore(StateRestore),
}

impl StateCommand {
    pub fn common(&self) -> &Common {
        match self {
            Self::List(StateList { reading, .. }) | Self::Show(StateShow { reading, .. }) | Self::History(reading) => {
                &reading.common
            }
            Self::Move(StateMove { editing, .. })
            | Self::Remove(StateRemove { editing, .. })
            | Self::Restore(StateRestore { editing, .. }) => &editing.common,
            Self::Pull(common) | Self::Push(StatePush { common, .. }) => common,
        }
    }
}

#[derive(Args)]
pub struct StateList {
    /// List only these modules or resources
    #[arg(value_name = "ADDRESS")]
    pub addresses: Vec<String>,
    /// List only objects with this id
    #[arg(long)]
    pub id: Option<String>,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct StateShow {
    pub address: String,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct StateMove {
    pub source: String,
    pub destination: String,
    /// Say what would move, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub editing: Editing,
}

#[derive(Args)]
pub struct StateRemove {
    /// Modules, resources or instances
    #[arg(value_name = "ADDRESS", required = true)]
    pub addresses: Vec<String>,
    /// Say what would be forgotten, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub editing: Editing,
}

#[derive(Args)]
pub struct StatePush {
    /// A state file, or - for standard input
    pub file: PathBuf,
    /// Replace even an unrelated, a newer or a damaged state
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub locking: Locking,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct StateRestore {
    /// As `loam state history` shows it
    pub serial: u64,
    /// Choose between states that have the same serial
    #[arg(long)]
    pub lineage: Option<String>,
    /// Replace even a damaged state
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub editing: Editing,
}
