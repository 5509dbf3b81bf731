//! A layer may import only the layers before it.

use std::path::Path;

use regex::Regex;

const LAYERS: [&str; 17] = [
    "diagnostic",
    "value",
    "syntax",
    "eval",
    "address",
    "config",
    "provider",
    "state",
    "plan",
    "engine",
    "render",
    "install",
    "api",
    "cluster",
    "run",
    "controller",
    "cli",
];

/// A module is arbitrary code, and must never run in the controller.
const HIDDEN_FROM_CONTROLLER: [&str; 4] = ["engine", "provider", "install", "run"];

fn rank(layer: &str) -> usize {
    LAYERS.iter().position(|each| *each == layer).unwrap_or_else(|| panic!("{layer} is not a layer"))
}

/// What is wrong with the imports of one file, `depth` modules below the crate's root.
fn violations(layer: &str, depth: usize, source: &str) -> Vec<String> {
    let pattern =
        Regex::new(r"\b(?:crate::(\{|\w+)|((?:super::)+)(\w+)|(kube|k8s_openapi)::)").expect("a valid pattern");
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let found = code.flat_map(|line| pattern.captures_iter(line)).filter(|found| {
        if let Some(used) = found.get(1).map(|name| name.as_str()) {
            // A group would hide the layers that it names from this test.
            return used == "{"
                || rank(used) > rank(layer)
                || (layer == "controller" && HIDDEN_FROM_CONTROLLER.contains(&used));
        }
        match found.get(2) {
            Some(climb) => climb.as_str().matches("super").count() >= depth && LAYERS.contains(&&found[3]),
            None => rank(layer) < rank("api"),
        }
    });
    found.map(|found| found[0].to_owned()).collect()
}

#[test]
fn each_layer_imports_only_earlier_ones() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut wrong = Vec::new();
    let mut checked = 0;
    for entry in walkdir::WalkDir::new(&src).min_depth(2).into_iter().map(Result::unwrap) {
        let relative = entry.path().strip_prefix(&src).unwrap();
        let layer = relative.iter().next().unwrap().to_str().unwrap();
        if relative.extension().is_some_and(|extension| extension == "rs") && layer != "bin" {
            let depth = entry.depth() - usize::from(relative.ends_with("mod.rs"));
            let source = std::fs::read_to_string(entry.path()).unwrap();
            wrong
                .extend(violations(layer, depth, &source).iter().map(|used| format!("{}: {used}", relative.display())));
            checked += 1;
        }
    }
    assert!(checked > LAYERS.len());
    assert!(wrong.is_empty(), "imports against the order in docs/architecture.md:\n{}", wrong.join("\n"));
}

#[test]
fn each_kind_of_violation_is_seen() {
    for (layer, source) in [
        ("value", "use crate::syntax::Expr;"),
        ("value", "use crate::{diagnostic, syntax};"),
        ("value", "use super::super::syntax::Expr;"),
        ("engine", "let api = kube::Api::all(client);"),
        ("controller", "use crate::engine::Engine;"),
    ] {
        assert_eq!(violations(layer, 2, source).len(), 1, "{source}");
    }
    assert!(violations("engine", 2, "use crate::plan::Plan;\nuse super::plan;").is_empty());
}
