//! What a comparison with OpenTofu does not show: limits, snapshots, secrets, and the decoded form.

use std::fs;

use tempfile::TempDir;

use super::load::MAX_MODULE_DEPTH;
use super::*;
use crate::diagnostic::{Diagnostics, Result, SourceFile};
use crate::value::{Marks, Value, json};

fn folder<N: AsRef<str>, T: AsRef<[u8]>>(files: impl IntoIterator<Item = (N, T)>) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name.as_ref());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    dir
}

fn open(dir: &TempDir) -> Result<Config> {
    load(&Folder::new(dir.path().into()), &Inputs::default(), "default").into_result(&mut Diagnostics::new())
}

fn main_file(text: &str) -> Result<Config> {
    open(&folder([("main.tf", text)]))
}

fn call(name: &str, source: &str) -> String {
    format!("module \"{name}\" {{ source = \"{source}\" }}\n")
}

fn dirs(config: &Config) -> Vec<&str> {
    config.modules.iter().map(|node| node.dir.as_str()).collect()
}

#[test]
fn a_folder_is_read_once_and_a_snapshot_loads_the_same_tree() {
    let main = call("a", "./m") + &call("b", "./m") + &call("c", "./${var.v}") + "variable \"v\" {}";
    let dir = folder([("main.tf", main.as_str()), ("m/a.tf", "locals { a = 1 }"), ("m/notes.txt", "")]);
    let mut inputs = Inputs::default();
    inputs.flag("v=m").unwrap();
    let config = load(&Folder::new(dir.path().into()), &inputs, "default").value.unwrap();
    assert!(std::sync::Arc::ptr_eq(&config.modules[1].module, &config.modules[2].module));
    assert_eq!(config.snapshot.list("m").unwrap(), ["a.tf"]);

    let stored: Snapshot = rmp_serde::from_slice(&rmp_serde::to_vec(&config.snapshot).unwrap()).unwrap();
    let again = load(&stored, &Inputs::default(), "default").value.unwrap();
    assert_eq!(dirs(&again), [".", "m", "m", "m"]);
    assert_eq!(again.root().calls["c"].source, "./m");
    assert_eq!(again.snapshot, config.snapshot);
    assert!(!again.is_empty() && open(&folder([("README", "")])).unwrap().is_empty());
}

#[test]
fn a_linked_module_finds_its_neighbours_beside_its_target() {
    let dir = folder([("main.tf", call("a", "./link")), ("lib/a/a.tf", call("b", "../b")), ("lib/b/b.tf", "".into())]);
    std::os::unix::fs::symlink("lib/a", dir.path().join("link")).unwrap();
    assert_eq!(dirs(&open(&dir).unwrap()), [".", "lib/a", "lib/b"]);
}

#[test]
fn endless_and_huge_trees_are_refused() {
    let looped = folder([("main.tf", call("a", "./m")), ("m/main.tf", call("b", "../"))]);
    assert!(open(&looped).unwrap_err().to_string().contains("includes itself"));

    let chain = |length: usize, calls: &[&str]| {
        let level = |n: usize| calls.iter().map(|name| call(name, &format!("../{}", n + 1))).collect::<String>();
        let levels = (1..length).map(|n| (format!("{n}/main.tf"), level(n)));
        open(&folder(levels.chain([("main.tf".into(), call("a", "./1")), (format!("{length}/a.tf"), "".into())])))
    };
    assert!(chain(MAX_MODULE_DEPTH, &["a"]).is_ok());
    assert!(chain(MAX_MODULE_DEPTH + 1, &["a"]).unwrap_err().to_string().contains("nest more than"));
    assert!(chain(40, &["a", "b"]).unwrap_err().to_string().contains("module calls"));
}

#[test]
fn a_long_chain_of_locals_gives_a_source() {
    let locals: String = (0..5000).map(|n| format!("l{n} = local.l{}\n", n + 1)).collect();
    let main = format!("locals {{\n{locals}l5000 = \"m\"\n}}\n{}", call("a", "./${local.l0}"));
    assert_eq!(dirs(&open(&folder([("main.tf", main.as_str()), ("m/a.tf", "")])).unwrap()), [".", "m"]);
}

#[test]
fn an_unsupported_version_is_the_only_error() {
    let dir = folder([("a.tf", "broken {"), ("b.tf", "terraform {\nrequired_version = \"~> 1.16\"\nnew {}\n}")]);
    let errors = open(&dir).unwrap_err();
    assert_eq!(errors.len(), 1);
    assert!(errors.to_string().contains("It asks for ~> 1.16"));
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    let errors = main_file(&"variable \"v\" {}\n".repeat(151)).unwrap_err();
    assert_eq!((errors.len(), errors[100].summary.as_str()), (101, "50 more are not shown"));
    assert!(errors[0].to_string().starts_with("main.tf:2:1: Duplicate"));
}

#[test]
fn a_remote_source_is_refused_without_quoting_it() {
    let errors = main_file(&call("a", "git::https://user:hunter2@example.com/m.git")).unwrap_err();
    let message = errors.to_string();
    assert!(errors[0].hide_source);
    assert!(message.contains("is not installed") && !message.contains("hunter2"));
}

#[test]
fn an_override_merges_lifecycle_by_argument_and_never_stops_ignoring() {
    let resource =
        |name: &str, lifecycle: &str| format!("resource \"t\" \"{name}\" {{\nlifecycle {{\n{lifecycle}\n}}\n}}\n");
    let base = resource("a", "prevent_destroy = true\nignore_changes = [x]") + &resource("b", "ignore_changes = all");
    let changes =
        resource("a", "create_before_destroy = true\nignore_changes = []") + &resource("b", "ignore_changes = [y]");
    let config = open(&folder([("main.tf", base), ("override.tf", changes)])).unwrap();
    let [a, b] = config.root().resources.values().map(|it| &it.lifecycle).collect::<Vec<_>>()[..] else { panic!() };
    assert!(a.create_before_destroy && a.prevent_destroy.is_some());
    assert!(matches!(&a.ignore_changes, IgnoreChanges::Paths(paths) if paths.len() == 1));
    assert!(matches!(b.ignore_changes, IgnoreChanges::All));
    assert!(config.root().resources.values().all(|resource| resource.body.is_empty()));
}

#[test]
fn requirements_gather_from_every_module_and_use() {
    let root = "terraform {\nrequired_providers {\na = { source = \"x/y\", version = \">= 1\" }\n}\n}\n\
        resource \"a_b\" \"c\" {}\nresource \"terraform_data\" \"c\" {}\nimport {\nto = new_b.c\nid = \"i\"\n}\n";
    let child =
        "terraform {\nrequired_providers {\nz = { source = \"x/y\", version = \"< 2\" }\n}\n}\ndata \"a_b\" \"c\" {}";
    let config = open(&folder([("main.tf", root.to_owned() + &call("m", "./m")), ("m/a.tf", child.into())])).unwrap();
    let found: Vec<_> =
        config.provider_requirements().iter().map(|(it, wanted)| format!("{} {wanted}", it.short())).collect();
    assert_eq!(found, ["hashicorp/a ", "hashicorp/new ", "x/y >= 1.0.0, < 2.0.0"]);
}

const VARIABLES: &str = r#"
variable "untyped" {}
variable "number" { type = number }
variable "any" { type = any }
variable "list" { type = list(string) }
"#;

#[test]
fn text_is_an_expression_only_for_a_complex_type_and_later_inputs_win() {
    let config = main_file(VARIABLES).unwrap();
    let mut inputs = Inputs::default();
    let environment = [("TF_VAR_untyped", "[1]"), ("TF_VAR_any", "not valid"), ("TF_VAR_other", ""), ("number", "")];
    inputs.environment(environment.map(|(name, text)| (name.into(), text.into())));
    assert_eq!(inputs.missing(config.root()).iter().map(|it| &*it.name).collect::<Vec<_>>(), ["list", "number"]);
    inputs.flag("number=1").unwrap();
    inputs.source_file(&SourceFile::new("a.tfvars", "\u{feff}number = 2\r\nlist = 0\r\nlits = 1")).unwrap();
    inputs.flag("any={a=1}").unwrap();
    inputs.text("list", "[\"x\"]".into(), Marks::SENSITIVE);

    let resolved = inputs.resolve(config.root());
    assert!(resolved.diagnostics.len() == 1 && resolved.diagnostics.to_string().contains("Did you mean \"list\"?"));
    let values = Value::object(resolved.value.unwrap());
    assert_eq!(values.get("list").unwrap().marks(), Marks::SENSITIVE);
    let text = json::encode_plain(&values.unmarked_deep()).unwrap();
    assert_eq!(text, r#"{"any":{"a":1},"list":["x"],"number":2,"untyped":"[1]"}"#);

    inputs.flag("other=1").unwrap();
    assert!(inputs.resolve(config.root()).value.is_none());
}

#[test]
fn no_message_about_an_input_quotes_it() {
    let config = main_file("variable \"a\" {\ntype = any\nsensitive = true\n}").unwrap();
    for text in
        ["hunter2", "hunter2()", "\"hunter2", "[1 hunter2]", "\"hunter2\" + 1", "{b = 1}[\"hunter2\"]", "<<hunter2\n"]
    {
        let (mut flag, mut file) = (Inputs::default(), Inputs::default());
        flag.flag(&format!("a={text}")).unwrap();
        let read = file.source_file(&SourceFile::new("a.tfvars", format!("a = {text}")));
        let from_file = read.err().unwrap_or_else(|| file.resolve(config.root()).diagnostics);
        for errors in [flag.resolve(config.root()).diagnostics, from_file] {
            assert!(errors.has_errors() && errors.iter().all(|error| error.hide_source), "{text}");
            assert!(!format!("{errors:?}").contains("hunter2"), "{errors}");
        }
    }
    assert!(!Inputs::default().flag("hunter2").unwrap_err().to_string().contains("hunter2"));
}

#[test]
fn a_sensitive_variable_of_the_wrong_type_keeps_its_keys_while_loading() {
    let variable = "variable \"v\" {\ntype = map(number)\nsensitive = true\n}\n";
    let dir = folder([("main.tf", variable.to_owned() + &call("a", "./${nonsensitive(length(var.v))}"))]);
    let mut inputs = Inputs::default();
    inputs.flag("v={hunter2 = \"x\"}").unwrap();
    let message = load(&Folder::new(dir.path().into()), &inputs, "default").diagnostics.to_string();
    assert!(message.contains("expected number") && !message.contains("hunter2"), "{message}");
}
