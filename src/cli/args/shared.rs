//! Flags that several commands take.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

#[derive(Args)]
pub struct Common {
    #[command(flatten)]
    pub variables: Variables,
    /// Print no colour
    #[arg(long)]
    pub no_color: bool,
    /// Print only the summaries of warnings
    #[arg(long)]
    pub compact_warnings: bool,
    /// With false, print every one of many similar warnings
    #[arg(long, default_value_t = true)]
    pub consolidate_warnings: bool,
}

#[derive(Args, Default)]
pub struct Location {
    /// Use this state file, in place of the local backend's
    #[arg(long, value_name = "FILE")]
    pub state: Option<PathBuf>,
}

#[derive(Args)]
pub struct Locking {
    /// With false, do not lock the state
    #[arg(long, default_value_t = true)]
    pub lock: bool,
    /// How long to wait for the lock, such as 30s or 5m
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = duration)]
    pub lock_timeout: Duration,
}

#[derive(Args)]
pub struct Reading {
    #[command(flatten)]
    pub location: Location,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Editing {
    #[command(flatten)]
    pub locking: Locking,
    #[command(flatten)]
    pub location: Location,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Asking {
    /// With false, fail rather than ask for anything
    #[arg(long, default_value_t = true)]
    input: bool,
}

impl Asking {
    pub fn may_ask(&self) -> bool {
        self.input && !std::env::var("TF_INPUT").is_ok_and(|text| text == "0" || text.eq_ignore_ascii_case("false"))
    }
}

#[derive(Args)]
pub struct Working {
    #[command(flatten)]
    pub asking: Asking,
    /// How many provider calls may run at once
    #[arg(long, value_name = "N", default_value = "10")]
    pub parallelism: NonZeroUsize,
    /// Print no progress
    #[arg(long)]
    pub concise: bool,
    #[command(flatten)]
    pub locking: Locking,
    #[command(flatten)]
    pub location: Location,
}

#[derive(Args)]
pub struct Planning {
    /// Plan to destroy everything
    #[arg(long)]
    pub destroy: bool,
    /// Plan only to record changes made outside of loam
    #[arg(long)]
    pub refresh_only: bool,
    /// With false, trust the state rather than read each object
    #[arg(long, default_value_t = true)]
    pub refresh: bool,
    /// Replace this resource instance. May be repeated
    #[arg(long, value_name = "ADDRESS")]
    pub replace: Vec<String>,
    /// Plan only this module or resource, and what it depends on. May be repeated
    #[arg(long, value_name = "ADDRESS", conflicts_with = "exclude")]
    pub target: Vec<String>,
    /// Leave out this module or resource, and what depends on it. May be repeated
    #[arg(long, value_name = "ADDRESS")]
    pub exclude: Vec<String>,
    /// Hold back what cannot be planned yet, and apply in rounds
    #[arg(long)]
    pub allow_deferral: bool,
    /// Refuse to destroy what was last applied with prevent_destroy, even when its block is gone
    #[arg(long)]
    pub keep_protection: bool,
    /// With -keep-protection, which it implies, let this module or resource go. May be repeated
    #[arg(long, value_name = "ADDRESS")]
    pub unprotect: Vec<String>,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let signed = if text == "0" { Some(jiff::SignedDuration::ZERO) } else { text.parse().ok() };
    signed.and_then(|signed| signed.try_into().ok()).ok_or("write a number and a unit, such as 30s or 5m")
}

/// `-var` and `-var-file` in the order that they were given, since the last one wins.
pub struct Variables(pub Vec<Given>);

pub enum Given {
    Value(String),
    File(PathBuf),
}

impl Args for Variables {
    fn augment_args(command: Command) -> Command {
        let flag = |name| Arg::new(name).long(name).action(ArgAction::Append);
        command
            .arg(flag("var").value_name("NAME=VALUE").help("Set a variable. May be repeated"))
            .arg(flag("var-file").value_name("FILE").help("Set variables from a file. May be repeated"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Variables {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let of = |name| {
            let values = matches.get_many::<String>(name).into_iter().flatten();
            matches.indices_of(name).into_iter().flatten().zip(values.cloned())
        };
        let values = of("var").map(|(index, text)| (index, Given::Value(text)));
        let mut all: Vec<_> =
            values.chain(of("var-file").map(|(index, path)| (index, Given::File(path.into())))).collect();
        all.sort_by_key(|(index, _)| *index);
        Ok(Self(all.into_iter().map(|(_, given)| given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|variables| *self = variables)
    }
}
