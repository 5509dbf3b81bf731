//! Runs a scenario through loam and through OpenTofu, and reports where they differ.
//!
//! Each step starts both from OpenTofu's state, and compares the exit status, the whole JSON plan, the state and
//! `order.log`, which provisioners write. loam may never print the word CANARY. See [`case`] for the text form.

mod case;
mod tool;
mod view;

use std::fs;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use serde_json::json;
use sha2::{Digest, Sha256};

use case::Step;
use tool::{STATE, Seen, Tool};

/// Runs named cases, one on each core, and fails with the differences of them all.
pub fn assert_all_agree(cases: impl Iterator<Item = (String, String)> + Send) {
    let cases = Mutex::new(cases);
    let next = || cases.lock().unwrap().next();
    let failures = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some((name, text)) = next() {
                    if let Err(report) = compare(&text) {
                        failures.lock().unwrap().push(format!("{name}: {report}"));
                    }
                }
            });
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{} cases differ from OpenTofu:\n\n{}", failures.len(), failures.join("\n\n"));
}

/// Runs one case. The error describes the first step that differs.
fn compare(text: &str) -> Result<(), String> {
    let steps = case::parse(text);
    let dir = tempfile::tempdir().unwrap();
    let mut earlier = "";
    let expected = oracle(text, &steps)?;
    for (number, (step, want)) in (1..).zip(steps.iter().zip(&expected)) {
        if !earlier.is_empty() {
            fs::write(dir.path().join(STATE), earlier).unwrap();
        }
        let got = Tool::Loam.play(dir.path(), step);
        let found = differences(dir.path(), step, earlier, want, &got);
        if !found.is_empty() {
            return Err(format!("step {number}\n  {}\n{}", found[..found.len().min(12)].join("\n  "), got.complaint));
        }
        earlier = &want.state;
    }
    Ok(())
}

fn differences(dir: &Path, step: &Step, earlier: &str, want: &Seen, got: &Seen) -> Vec<String> {
    let mut found = Vec::new();
    if got.printed.contains("CANARY") {
        found.push("loam printed a sensitive value".to_owned());
    }
    let [exits, our_exits] = [want, got].map(|seen| json!({"plan": seen.plan_exit, "apply": seen.apply_exit}));
    view::differences("exit", &exits, &our_exits, &mut found);
    view::differences("plan", &view::plan(&want.plan), &view::plan(&got.plan), &mut found);
    view::differences("order", &json!(want.order), &json!(got.order), &mut found);
    let [state, our_state] = [want, got].map(|seen| view::state(&seen.state, earlier));
    view::differences("state", &view::essentials(&state), &view::essentials(&our_state), &mut found);
    for place in &step.known_differences {
        let count = found.len();
        found.retain(|line| !line.starts_with(place));
        found.extend((found.len() == count).then(|| format!("{place} no longer differs")));
    }
    // Where only the bookkeeping differs, OpenTofu judges whether that matters.
    if found.is_empty() && state != our_state {
        let [next, our_next] = tool::next_actions(dir, step, [&want.state, &got.state]);
        view::differences("next plan", &next, &our_next, &mut found);
    }
    found
}

/// What OpenTofu does in each step. It takes most of the time, so it is kept in the build folder.
fn oracle(text: &str, steps: &[Step]) -> Result<Vec<Seen>, String> {
    static TOOLS: LazyLock<Sha256> = LazyLock::new(|| {
        let mut digest = Sha256::new_with_prefix(Tool::Tofu.run(Path::new("."), &["version"], &[]).stdout);
        for entry in walkdir::WalkDir::new(crate::support::plugin_dir()).sort_by_file_name() {
            digest.update(entry.unwrap().file_name().as_encoded_bytes());
        }
        digest.chain_update(include_str!("tool.rs")).chain_update(include_str!("case.rs"))
    });
    let name = format!("tofu-{}.json", hex::encode(TOOLS.clone().chain_update(text).finalize()));
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if let Some(seen) = fs::read(&kept).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
        return Ok(seen);
    }
    let dir = tempfile::tempdir().unwrap();
    let play = |(number, step): (usize, &Step)| {
        let seen = Tool::Tofu.play(dir.path(), step);
        let failed = (!matches!(seen.plan_exit, Some(0 | 2)), !matches!(seen.apply_exit, None | Some(0)));
        if step.may_cycle && seen.complaint.contains("Error: Cycle") {
            None
        } else if failed == (step.plan_fails, step.apply_fails) {
            Some(Ok(seen))
        } else {
            Some(Err(format!("step {number} is wrong about whether OpenTofu fails\n{}", seen.complaint)))
        }
    };
    let seen: Vec<Seen> = (1..).zip(steps).map_while(play).collect::<Result<_, _>>()?;
    fs::write(kept, serde_json::to_vec(&seen).unwrap()).unwrap();
    Ok(seen)
}
