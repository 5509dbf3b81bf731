//! Running one step with either engine.

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::case::Step;
use super::view;
use crate::support::plugin_dir;

pub const STATE: &str = "terraform.tfstate";

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Loam,
    Tofu,
}

/// What one engine did in one step.
#[derive(Default, Serialize, Deserialize)]
pub struct Seen {
    pub plan_exit: Option<i32>,
    pub plan: Value,
    pub apply_exit: Option<i32>,
    /// The state file afterwards. Empty if there is none.
    pub state: String,
    /// The words that provisioners wrote to `order.log`.
    pub order: Vec<String>,
    pub printed: String,
    /// The standard error of the last command.
    pub complaint: String,
}

impl Tool {
    pub fn run(self, dir: &Path, arguments: &[&str], flags: &[String]) -> Output {
        let (program, data_dir) = match self {
            Self::Loam => (env!("CARGO_BIN_EXE_loam"), ".terraform"),
            Self::Tofu => ("tofu", ".terraform-tofu"),
        };
        Command::new(program)
            .args(arguments)
            .args(flags)
            .current_dir(dir)
            .envs([("CHECKPOINT_DISABLE", "1"), ("TF_CLI_CONFIG_FILE", "/dev/null"), ("TF_DATA_DIR", data_dir)])
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
            .stdin(Stdio::null())
            .output()
            .unwrap_or_else(|error| panic!("cannot run {program}: {error}"))
    }

    fn init(self, dir: &Path) -> Output {
        self.run(dir, &["init", "-no-color", &format!("-plugin-dir={}", plugin_dir().display())], &[])
    }

    fn saved_plan(self, dir: &Path) -> Value {
        let shown = self.run(dir, &["show", "-json", "saved.plan"], &[]);
        serde_json::from_slice(&shown.stdout)
            .unwrap_or_else(|_| json!({"show failed": String::from_utf8_lossy(&shown.stderr)}))
    }

    pub fn play(self, dir: &Path, step: &Step) -> Seen {
        step.write_files(dir);
        let _ = fs::remove_file(dir.join("order.log"));
        let mut seen = Seen::default();
        let failed_init = step.edits_configuration().then(|| self.init(dir)).filter(|done| !done.status.success());
        let plan = ["plan", "-no-color", "-input=false", "-detailed-exitcode", "-out=saved.plan"];
        seen.plan_exit = seen.hear(&failed_init.unwrap_or_else(|| self.run(dir, &plan, &step.flags)));
        if matches!(seen.plan_exit, Some(0 | 2)) {
            seen.plan = self.saved_plan(dir);
            if step.applies {
                seen.apply_exit = seen.hear(&self.run(dir, &["apply", "-no-color", "saved.plan"], &[]));
            }
        }
        let read = |name| fs::read_to_string(dir.join(name)).unwrap_or_default();
        seen.state = read(STATE);
        seen.order = read("order.log").split_whitespace().map(str::to_owned).collect();
        seen
    }
}

impl Seen {
    fn hear(&mut self, done: &Output) -> Option<i32> {
        self.complaint = String::from_utf8_lossy(&done.stderr).into_owned();
        self.printed += &String::from_utf8_lossy(&done.stdout);
        self.printed += &self.complaint;
        done.status.code()
    }
}

/// What OpenTofu would do next in `dir`, from each of two states.
pub fn next_actions(dir: &Path, step: &Step, states: [&str; 2]) -> [Value; 2] {
    let inputs: Vec<String> = step.flags.iter().filter(|flag| flag.starts_with("-var")).cloned().collect();
    states.map(|state| {
        fs::write(dir.join("next.tfstate"), state).unwrap();
        Tool::Tofu.init(dir);
        let done = Tool::Tofu.run(dir, &["plan", "-input=false", "-state=next.tfstate", "-out=saved.plan"], &inputs);
        if done.status.success() { view::actions(&Tool::Tofu.saved_plan(dir)) } else { json!("the plan fails") }
    })
}
