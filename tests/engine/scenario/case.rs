//! The text form of a scenario.
//!
//! `-- NAME --` starts a file, and an empty one is removed. `== VERB FLAGS` runs a step, where VERB is `plan` or
//! `apply` and the flags go to `plan`. A trailing `!plan` or `!apply` says that this command must fail.
//! `~PLACE` says that the two are known to differ there, such as `~plan/relevant_attributes`. With `?cycle`, the case
//! ends before this step if OpenTofu can find no order for it.

use std::fs;
use std::path::Path;

#[derive(Default)]
pub struct Step {
    files: Vec<(String, String)>,
    pub applies: bool,
    pub flags: Vec<String>,
    pub plan_fails: bool,
    pub apply_fails: bool,
    pub known_differences: Vec<String>,
    pub may_cycle: bool,
}

impl Step {
    pub fn write_files(&self, root: &Path) {
        for (name, text) in &self.files {
            let path = root.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            if text.is_empty() { fs::remove_file(path) } else { fs::write(path, text) }.unwrap();
        }
    }

    pub fn edits_configuration(&self) -> bool {
        self.files.iter().any(|(name, _)| [".tf", ".tofu", ".json"].iter().any(|ending| name.ends_with(ending)))
    }
}

pub fn parse(text: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut step = Step::default();
    for line in text.split_inclusive('\n') {
        if let Some(name) = line.strip_circumfix("-- ", " --\n") {
            step.files.push((name.to_owned(), String::new()));
        } else if let Some(command) = line.strip_prefix("== ") {
            for word in words(command) {
                match word.as_str() {
                    "plan" => {}
                    "apply" => step.applies = true,
                    "!plan" => step.plan_fails = true,
                    "!apply" => step.apply_fails = true,
                    "?cycle" => step.may_cycle = true,
                    _ if word.starts_with('~') => step.known_differences.push(word[1..].to_owned()),
                    _ => step.flags.push(word),
                }
            }
            steps.push(std::mem::take(&mut step));
        } else if let Some((_, body)) = step.files.last_mut() {
            body.push_str(line);
        }
    }
    assert!(!steps.is_empty() && step.files.is_empty(), "a case must end in a step");
    steps
}

/// Splits at spaces, but not between single quotes.
fn words(line: &str) -> Vec<String> {
    let mut quoted = false;
    let separates = |c: char| {
        quoted ^= c == '\'';
        c.is_whitespace() && !quoted
    };
    line.split(separates).filter(|word| !word.is_empty()).map(|word| word.replace('\'', "")).collect()
}
