//! Type constraints and their defaults, applied to the inputs of real modules in a plan that OpenTofu makes.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use loam::eval::TypeConstraint;
use loam::value::{Kind, Marks, Value, json};
use serde_json::{Value as Json, json};

use crate::oracle::{lines, tofu};
use crate::random::Random;
use crate::world::{evaluate, parse};

/// What `var.NAME` is in the plan. The console has these as unset variables.
const UNKNOWNS: &str = r#"
resource "terraform_data" "unknown" { input = 1 }
locals {
  later = terraform_data.unknown.id == ""
  s     = local.later ? "" : null
  d     = jsondecode(local.s)
  ls    = local.later ? tolist([""]) : null
}
"#;

fn ours(ty: &str, input: &str) -> Option<Value> {
    TypeConstraint::parse(&parse(ty).unwrap()).unwrap().apply(&evaluate(input).unwrap()).ok()
}

/// Passes each input to a variable of that type, and gives the log of planning that.
fn plan(folder: &Path, cases: &[&(String, String)]) -> String {
    let (mut root, mut child) = (UNKNOWNS.to_owned(), String::new());
    let mut arguments = String::new();
    for (number, (ty, input)) in cases.iter().enumerate() {
        writeln!(child, "variable \"v{number}\" {{ type = {ty} }}\noutput \"v{number}\" {{ value = var.v{number} }}")
            .unwrap();
        writeln!(arguments, "  v{number} = {}", input.replace("var.", "local.")).unwrap();
    }
    writeln!(root, "module \"typed\" {{\n  source = \"./typed\"\n{arguments}}}").unwrap();
    writeln!(root, "resource \"terraform_data\" \"result\" {{ input = module.typed }}").unwrap();
    fs::create_dir_all(folder.join("typed")).unwrap();
    fs::write(folder.join("typed/main.tf"), child).unwrap();
    fs::write(folder.join("main.tf"), root).unwrap();
    assert!(tofu(folder).arg("init").output().unwrap().status.success());
    String::from_utf8(tofu(folder).args(["plan", "-json", "-out=plan"]).output().unwrap().stdout).unwrap()
}

/// The places in a plan's `after_unknown` or `after_sensitive` tree that are true.
fn flagged(flags: &Json, path: String) -> Vec<String> {
    match flags {
        Json::Bool(true) => vec![path],
        Json::Array(all) => {
            all.iter().enumerate().flat_map(|(index, each)| flagged(each, format!("{path}/{index}"))).collect()
        }
        Json::Object(all) => all.iter().flat_map(|(key, each)| flagged(each, format!("{path}/{key}"))).collect(),
        _ => Vec::new(),
    }
}

/// The value as a plan's JSON has it, with `leaf` asked first at each place.
fn tree(value: &Value, leaf: &dyn Fn(&Value) -> Option<Json>) -> Json {
    leaf(value).unwrap_or_else(|| match value.fields() {
        Some(fields) => fields.iter().map(|(name, member)| (name.to_string(), tree(member, leaf))).collect(),
        None => value.members().map(|member| tree(member, leaf)).collect(),
    })
}

/// A plan leaves unknown attributes out.
fn without_nulls(json: &Json) -> Json {
    match json {
        Json::Array(all) => all.iter().map(without_nulls).collect(),
        Json::Object(all) => all
            .iter()
            .filter(|(_, each)| !each.is_null())
            .map(|(key, each)| (key.clone(), without_nulls(each)))
            .collect(),
        other => other.clone(),
    }
}

fn summary(after: &Json, unknown: &Json, sensitive: &Json) -> Json {
    json!([without_nulls(after), flagged(unknown, String::new()), flagged(sensitive, String::new())])
}

fn our_summary(value: &Value) -> Json {
    let known = |value: &Value| match value.kind() {
        Kind::Unknown(_) => Some(Json::Null),
        _ => json::encode_plain(value).ok().map(|text| serde_json::from_str(&text).unwrap()),
    };
    let unknown = tree(value, &|value| (!value.is_known()).then_some(true.into()));
    let sensitive = tree(value, &|value| value.marks().contains(Marks::SENSITIVE).then_some(true.into()));
    summary(&tree(value, &known), &unknown, &sensitive)
}

fn compare(cases: &[(String, String)]) {
    let folder = tempfile::tempdir().unwrap();
    let (accepted, refused): (Vec<_>, Vec<_>) = cases.iter().partition(|(ty, input)| ours(ty, input).is_some());
    let mut differences = Vec::new();

    let log = plan(folder.path(), &refused);
    let unreported = refused.iter().enumerate().filter(|(number, _)| !log.contains(&format!("var.v{number} ")));
    differences.extend(unreported.map(|(_, (ty, input))| format!("{input} as {ty}: only loam refuses it")));

    let log = plan(folder.path(), &accepted);
    let plan = tofu(folder.path()).args(["show", "-json", "plan"]).output().unwrap().stdout;
    let plan: Json = serde_json::from_slice(&plan).unwrap_or_else(|_| panic!("{log}"));
    let change = &plan["resource_changes"][0]["change"];
    for (number, (ty, input)) in accepted.iter().enumerate() {
        let [after, unknown, sensitive] =
            ["after", "after_unknown", "after_sensitive"].map(|part| &change[part]["input"][format!("v{number}")]);
        let (theirs, ours) = (summary(after, unknown, sensitive), our_summary(&ours(ty, input).unwrap()));
        differences.extend((theirs != ours).then(|| format!("{input} as {ty}\n    tofu: {theirs}\n    loam: {ours}")));
    }
    assert!(differences.is_empty(), "{} of {} differ:\n{}", differences.len(), cases.len(), differences.join("\n"));
}

#[test]
fn chosen_inputs_convert_as_in_opentofu() {
    let lines = lines(include_str!("data/constraints.txt"));
    let cases = lines.map(|line| line.split_once(" <- ").unwrap()).map(|(ty, input)| (ty.to_owned(), input.to_owned()));
    compare(&cases.collect::<Vec<_>>());
}

#[test]
fn random_inputs_convert_as_in_opentofu() {
    compare(&Random::many(300, |random| {
        let shape = random.bits();
        (random_type(random, shape, 3), random_input(random, shape, 3))
    }));
}

/// Types and inputs made from one `shape` mostly fit each other.
fn random_type(random: &mut Random, shape: u64, depth: usize) -> String {
    let inner = |random: &mut Random| random_type(random, shape / 4, depth - 1);
    match shape % 4 {
        _ if depth == 0 || random.one_in(8) => random.pick(&["string", "number", "any", "any"]).to_owned(),
        0 => format!("{}({})", random.pick(&["list", "set"]), inner(random)),
        1 => format!("map({})", inner(random)),
        _ => {
            let attributes = ["a", "b"].map(|name| {
                let (ty, default) = (inner(random), random_input(random, shape / 4, depth - 1));
                let with_default = format!("{name} = optional({ty}, {default})");
                let is_valid =
                    || TypeConstraint::parse(&parse(&format!("object({{{with_default}}})")).unwrap()).is_ok();
                match random.below(4) {
                    0 => format!("{name} = {ty}"),
                    1 | 2 if is_valid() => with_default,
                    _ => format!("{name} = optional({ty})"),
                }
            });
            format!("object({{{}}})", attributes.join(", "))
        }
    }
}

fn random_input(random: &mut Random, shape: u64, depth: usize) -> String {
    if random.one_in(10) {
        return random.pick(&["null", "null", "var.d"]).to_owned();
    }
    if depth == 0 {
        return random.pick(&["1", "2", "\"3\"", "\"4\"", "\"x\"", "var.s"]).to_owned();
    }
    let members = random.some(2, |random| random_input(random, shape / 4, depth - 1));
    let input = if shape.is_multiple_of(4) {
        format!("[{}]", members.join(", "))
    } else {
        let fields = ["a", "b"].iter().zip(members).map(|(name, member)| format!("{name} = {member}"));
        format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
    };
    if random.one_in(10) { format!("sensitive({input})") } else { input }
}

#[test]
fn mistakes_in_a_type_are_explained() {
    let cases = [
        ("\"string\"", "without quotes"),
        ("strnig", "Did you mean \"string\"?"),
        ("list(list)", "as in list(string)"),
        ("object(string)", "as in object({ name = string })"),
        ("optional(string)", "Only an attribute"),
        ("object({\"a\" = string})", "without quotes"),
        ("object({a = string, a = bool})", "declared twice"),
        ("object({a = optional(number, \"x\")})", "expected number"),
        ("object({a = optional(string, upper(\"x\"))})", "cannot call upper"),
        ("object({a = optional(string, var.s)})", "must be a constant"),
    ];
    for (ty, expected) in cases {
        let error = TypeConstraint::parse(&parse(ty).unwrap()).unwrap_err().to_string();
        assert!(error.contains(expected), "{ty}: {error}");
    }
}
