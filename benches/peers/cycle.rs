//! One program's turn at a workload: plan, apply, show, and plan again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::Result;
use crate::measure::Cost;
use crate::workload::Workload;

/// If a workload has this file, it is planned once more with it.
const EDIT: &str = "edit.tfvars";

pub struct Cycle {
    pub steps: Vec<(&'static str, Cost)>,
    /// What each plan does to each resource.
    changes: BTreeMap<String, Value>,
}

impl Cycle {
    pub fn run(program: &Path, workload: &Workload) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let tool =
            Tool { program, workload, root: workload.lay_out(folder.path())?, output: folder.path().join("output") };
        tool.run(&["init", &format!("-plugin-dir={}", std::env::var("LOAM_PLUGIN_DIR")?)])?;
        let mut steps = vec![("Plan", tool.run(&["plan", "-out=saved.plan"])?)];
        let mut changes = tool.changes("the first plan's", &["actions", "after", "after_unknown"])?;
        if workload.plan_only {
            return Ok(Self { steps, changes });
        }
        steps.push(("Apply", tool.run(&["apply", "saved.plan"])?));
        steps.push(("Show", tool.run(&["show"])?));
        steps.push(("Plan again", tool.run(&["plan", "-out=saved.plan"])?));
        // From here on, values hold what providers made up.
        changes.extend(tool.changes("the second plan's", &["actions"])?);
        if tool.root.join(EDIT).exists() {
            steps.push(("Plan an edit", tool.run(&["plan", "-out=saved.plan", &format!("-var-file={EDIT}")])?));
            changes.extend(tool.changes("the edit's", &["actions"])?);
            steps.push(("Apply the edit", tool.run(&["apply", "saved.plan"])?));
        }
        if std::env::var_os("AWS_ENDPOINT_URL").is_some() {
            // The next turn needs an empty account.
            tool.run(&["destroy", "-auto-approve"])?;
        }
        Ok(Self { steps, changes })
    }

    pub fn differs_from<'a>(&'a self, other: &'a Self) -> Option<&'a String> {
        self.changes.keys().chain(other.changes.keys()).find(|key| self.changes.get(*key) != other.changes.get(*key))
    }
}

struct Tool<'a> {
    program: &'a Path,
    workload: &'a Workload,
    root: PathBuf,
    output: PathBuf,
}

impl Tool<'_> {
    fn run(&self, arguments: &[&str]) -> Result<Cost> {
        let (mut command, output) = (Command::new(self.program), File::create(&self.output)?);
        command.args(arguments).current_dir(&self.root).stdout(output.try_clone()?).stderr(output);
        command.envs(self.workload.size.map(|size| ("TF_VAR_n", size.to_string())));
        let Some(cost) = Cost::of(&mut command)? else {
            let output = fs::read_to_string(&self.output)?;
            let end = &output[output.floor_char_boundary(output.len().saturating_sub(2000))..];
            eprintln!("{end}");
            return Err(format!("{}: {} {} failed", self.workload.name, self.program.display(), arguments[0]).into());
        };
        Ok(cost)
    }

    fn changes(&self, of: &str, fields: &[&str]) -> Result<BTreeMap<String, Value>> {
        self.run(&["show", "-json", "saved.plan"])?;
        let plan: Value = serde_json::from_slice(&fs::read(&self.output)?)?;
        let entry = |resource: &Value| {
            let compared: Vec<&Value> = fields.iter().map(|field| &resource["change"][field]).collect();
            (format!("{of} {}", resource["address"].as_str().unwrap_or_default()), json!(compared))
        };
        Ok(plan["resource_changes"].as_array().into_iter().flatten().map(entry).collect())
    }
}
