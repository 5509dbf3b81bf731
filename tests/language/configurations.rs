//! Whole configurations, valid and invalid, judged by loam and by `tofu`.
//!
//! A case in `configurations/` starts with `== VERDICT: TEXT`. For a refusal, the text is part of loam's message.
//! `main.tf` follows, then each other file after `-- NAME --`.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;

/// The outputs after an apply, or what the program said when it failed.
fn apply(program: &str, files: &BTreeMap<&str, String>) -> Result<Value, String> {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let plugins = env::var("LOAM_PLUGIN_DIR").expect("scripts/test sets LOAM_PLUGIN_DIR");
    for arguments in [["init", &format!("-plugin-dir={plugins}")], ["apply", "-auto-approve"]] {
        let mut command = Command::new(program);
        command.args(arguments).args(["-input=false", "-no-color"]).current_dir(&dir).stdin(Stdio::null());
        let output = command.env("TF_CLI_CONFIG_FILE", "/dev/null").output().unwrap();
        if !output.status.success() {
            assert_eq!(output.status.code(), Some(1), "{program} crashed on {files:?}");
            return Err(String::from_utf8_lossy_owned(output.stderr));
        }
    }
    let state: Value = serde_json::from_slice(&fs::read(dir.path().join("terraform.tfstate")).unwrap()).unwrap();
    Ok(state["outputs"].clone())
}

fn check_case(case: &str) -> Option<String> {
    let mut lines = case.lines();
    let (verdict, text) = lines.next().unwrap().split_once(": ").unwrap();
    let mut files = BTreeMap::<&str, String>::new();
    let mut current = "main.tf";
    for line in lines {
        match line.strip_circumfix("-- ", " --") {
            Some(name) => {
                current = name;
                files.insert(name, String::new());
            }
            None => files.entry(current).or_default().extend([line, "\n"]),
        }
    }
    let results = (apply(env!("CARGO_BIN_EXE_loam"), &files), apply("tofu", &files));
    let agreed = match (verdict, &results) {
        ("accept", (Ok(ours), Ok(theirs))) => ours == theirs,
        ("refuse", (Err(message), Err(_))) | ("only loam refuses", (Err(message), Ok(_))) => message.contains(text),
        ("only loam accepts", (Ok(_), Err(_))) => true,
        _ => false,
    };
    (!agreed).then(|| format!("== {verdict}: {text}\nloam: {:?}\ntofu: {:?}", results.0, results.1))
}

fn check(name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/language/configurations").join(name);
    let text = format!("\n{}", fs::read_to_string(path).unwrap());
    let failures: Vec<String> = text.split("\n== ").skip(1).filter_map(check_case).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn declarations_are_judged_as_tofu_judges_them() {
    check("declarations.txt");
}

#[test]
fn resources_are_judged_as_tofu_judges_them() {
    check("resources.txt");
}

#[test]
fn module_calls_are_judged_as_tofu_judges_them() {
    check("modules.txt");
}

#[test]
fn providers_are_judged_as_tofu_judges_them() {
    check("providers.txt");
}

#[test]
fn files_are_read_as_tofu_reads_them() {
    check("files.txt");
}
