//! The arguments of `kubectl loam`.

use std::path::PathBuf;

use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum};

/// Review and approve loam's Plans, and look after its Workspaces
#[derive(Parser)]
#[command(name = "kubectl-loam", bin_name = "kubectl loam", version, propagate_version = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub connection: Connection,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Global options")]
pub struct Connection {
    /// The namespace, in place of the context's
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig's context to use
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// A kubeconfig, in place of $KUBECONFIG and ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// A user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    pub impersonate: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show what needs attention and why, and what depends on what
    Status(Status),
    /// Show all that a Plan changes
    Diff(Diff),
    /// Show a Plan's summary, ask, and approve it
    Approve(Approve),
    /// Reject a Plan that awaits approval
    Reject(Named),
    /// Stop a Plan. An apply finishes the calls in flight and saves the state
    Cancel(Named),
    /// Plan again, or with options make a one-off Plan
    Replan(Replan),
    /// Print the logs of a Plan's runs
    Logs(Logs),
    /// Stop a Workspace from making and applying Plans
    Suspend(Named),
    /// Let a suspended Workspace go on
    Resume(Named),
    /// Release the state's lock, unless its holder is alive
    Unlock(Unlock),
    /// Read and edit a Workspace's state, which needs access to its Secrets
    #[command(subcommand)]
    State(StateCommand),
    /// Serve a page for reading and approving Plans
    Ui(Ui),
    /// Print a script that completes `kubectl-loam` in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Named {
    /// A Workspace or a Plan, also as workspace/NAME or plan/NAME
    pub name: String,
}

#[derive(Args)]
pub struct Status {
    /// One Workspace, or the Workspace of a Plan
    #[arg(conflicts_with_all = ["all_namespaces", "selector"])]
    pub name: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// Only Workspaces with these labels, such as team=a
    #[arg(short = 'l', long)]
    pub selector: Option<String>,
    /// Print data for a program
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<DataFormat>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum DataFormat {
    Json,
    Yaml,
}

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    pub of: Named,
    /// markdown is for a pull request; json and yaml are the public plan format, redacted
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: DiffFormat,
    /// Wait for a Plan that is being made
    #[arg(short, long)]
    pub wait: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum DiffFormat {
    Text,
    Markdown,
    Json,
    Yaml,
}

#[derive(Args)]
pub struct Approve {
    #[command(flatten)]
    pub of: Named,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
    /// Wait for a Plan that is being made. Then follow the apply, and fail if it does
    #[arg(short, long)]
    pub wait: bool,
    /// Approve only if the Plan has this status.digest
    #[arg(long)]
    pub digest: Option<String>,
}

#[derive(Args)]
pub struct Replan {
    #[command(flatten)]
    pub of: Named,
    /// Plan only this and what it depends on
    #[arg(long, value_name = "ADDRESS")]
    pub target: Vec<String>,
    /// Leave out this and what depends on it
    #[arg(long, value_name = "ADDRESS", conflicts_with = "target")]
    pub exclude: Vec<String>,
    /// Replace this resource instance although nothing forces it
    #[arg(long, value_name = "ADDRESS", conflicts_with_all = ["destroy", "refresh_only"])]
    pub replace: Vec<String>,
    /// Plan to destroy everything
    #[arg(long, conflicts_with = "refresh_only")]
    pub destroy: bool,
    /// Plan to update only the state
    #[arg(long)]
    pub refresh_only: bool,
    /// Take newer versions of modules and providers
    #[arg(long)]
    pub upgrade: bool,
    /// Let the Plan destroy this, whose block had prevent_destroy and is gone, or whose Workspace is deleted
    #[arg(long, value_name = "ADDRESS")]
    pub unprotect: Vec<String>,
    /// Plan another branch, tag or commit, for reading only
    #[arg(long, value_name = "REF")]
    pub preview: Option<String>,
    /// Wait for the Plan, and show its diff
    #[arg(short, long)]
    pub wait: bool,
}

#[derive(Args)]
pub struct Logs {
    #[command(flatten)]
    pub of: Named,
    /// Go on until the Plan ends, or waits for a person
    #[arg(short, long)]
    pub follow: bool,
}

#[derive(Args)]
pub struct Unlock {
    #[command(flatten)]
    pub of: Named,
    /// Do not ask about the lock of another tool, whose holder shows no sign of life either way
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Subcommand)]
pub enum StateCommand {
    /// List resource instances
    #[command(alias = "ls")]
    List {
        #[command(flatten)]
        of: Named,
        /// List only these modules or resources
        #[arg(value_name = "ADDRESS")]
        addresses: Vec<String>,
    },
    /// Show one resource instance, without what the state marks as sensitive
    Show {
        #[command(flatten)]
        of: Named,
        address: String,
    },
    /// Print the state file, which holds sensitive values in clear
    Pull(Named),
    /// Replace the state with a file's
    Push {
        #[command(flatten)]
        edit: Edit,
        /// A state file, or - for standard input
        file: PathBuf,
        /// Replace even an unrelated, a newer or a damaged state
        #[arg(long)]
        force: bool,
    },
    /// Give a module, resource or instance another address
    #[command(name = "mv")]
    Move {
        #[command(flatten)]
        edit: Edit,
        source: String,
        destination: String,
        /// Say what would be done, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Forget objects, without destroying them
    #[command(name = "rm")]
    Remove {
        #[command(flatten)]
        edit: Edit,
        /// Modules, resources or instances
        #[arg(value_name = "ADDRESS", required = true)]
        addresses: Vec<String>,
        /// Say what would be done, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// List the earlier states that are kept
    History(Named),
    /// Make an earlier state the current one
    Restore {
        #[command(flatten)]
        edit: Edit,
        /// As `state history` lists it
        serial: u64,
        /// Which one, if states of several lineages have that serial
        #[arg(long)]
        lineage: Option<String>,
        /// Replace even a damaged state
        #[arg(long)]
        force: bool,
    },
}

#[derive(Args)]
pub struct Edit {
    #[command(flatten)]
    pub of: Named,
    /// How long to wait for the lock, such as 5m
    #[arg(long, value_name = "DURATION", default_value = "0s")]
    pub lock_timeout: jiff::SignedDuration,
}

#[derive(Args)]
pub struct Ui {
    /// Open at this Workspace or Plan
    pub name: Option<String>,
    /// Show every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// The port on 127.0.0.1. By default, a free one
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    pub port: u16,
    /// Only print the address
    #[arg(long)]
    pub no_browser: bool,
}
