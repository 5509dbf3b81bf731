//! Keeps docs/reference.md equal to the CRDs. `LOAM_UPDATE=1 cargo test --test reference` rewrites it.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::Path;

use k8s_openapi::api::core::v1::{EnvFromSource, EnvVar, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::{JsonSchema, schema_for};
use serde_json::{Value, json};

const REWRITE: &str = "LOAM_UPDATE=1 cargo test --test reference";
const NAME: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

#[test]
fn the_reference_matches_the_crds() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut files: Vec<_> = fs::read_dir(root.join("crds")).unwrap().map(|entry| entry.unwrap().path()).collect();
    // Workspace before Plan.
    files.sort_by(|a, b| b.cmp(a));
    let kinds = files.iter().map(|file| kind(&serde_saphyr::from_str(&fs::read_to_string(file).unwrap()).unwrap()));
    let expected = format!(
        "<!-- Generated from crds/ by `{REWRITE}`. -->\n\n# Reference\n\n\
         Every field of loam's resources. [workspaces.md](workspaces.md) shows how to use them.\n\n\
         A *name* is lowercase letters, digits, `-` and `.`, with a letter or digit at each end and around each dot.\n\
         A *reference* is `{{name: NAME}}`, and names an object in the same namespace.\n{}",
        kinds.collect::<String>()
    );
    let path = root.join("docs/reference.md");
    if std::env::var_os("LOAM_UPDATE").is_some() {
        fs::write(&path, &expected).unwrap();
    }
    assert!(expected.contains("### Workspace `spec.variables`") && expected.contains("Kubernetes `EnvVar`"));
    assert!(fs::read_to_string(&path).unwrap() == expected, "{path:?} is stale: run `{REWRITE}`");
}

#[test]
fn a_row_has_the_type_default_limits_and_description() {
    let item = json!({"type": "string", "pattern": "a|b"});
    let list =
        json!({"type": "array", "items": item, "maxItems": 3, "default": [], "description": "Of `<a>`\nand <b>."});
    let schema = json!({"properties": {"list": list}, "required": ["list"]});
    let row =
        r"| `list` | list of string | `[]` | required; at most 3 items; each: matches `a\|b` | Of `<a>` and \<b>. |";
    assert_eq!(sections("A", "spec", &schema).lines().last(), Some(row));
}

fn kind(crd: &Value) -> String {
    let (names, version) = (&crd["spec"]["names"], &crd["spec"]["versions"][0]);
    let (kind, schema) = (text(&names["kind"]), &version["schema"]["openAPIV3Schema"]);
    let short: Vec<_> = list(&names["shortNames"]).iter().map(code).collect();
    let parts: String = fields(schema).map(|(name, part)| sections(kind, name, part)).collect();
    format!(
        "\n## {kind}\n\n`{}/{}`, or {} to `kubectl`. {}\n{}{parts}",
        text(&crd["spec"]["group"]),
        text(&version["name"]),
        short.join(" or "),
        prose(&schema["description"]),
        rule_list(schema)
    )
}

/// The table of an object, and then those of the objects in it.
fn sections(kind: &str, path: &str, schema: &Value) -> String {
    let mut table = format!(
        "\n### {kind} `{path}`\n\n| Field | Type | Default | Limits | Description |\n| --- | --- | --- | --- | --- |\n"
    );
    let mut inner = String::new();
    for (name, field) in fields(schema) {
        let path = format!("{path}.{name}");
        // An object's default is those of its fields.
        let default = field.get("default").filter(|_| !has_table(field)).map_or_default(code);
        let required = list(&schema["required"]).contains(&json!(name)).then(|| "required".to_owned());
        let limits = required.into_iter().chain(limits(field)).collect::<Vec<_>>().join("; ");
        let cells = [format!("`{name}`"), type_of(kind, &path, field), default, limits, prose(&field["description"])];
        table += &format!("| {} |\n", cells.map(|cell| cell.replace('|', r"\|")).join(" | "));
        inner.extend(
            std::iter::successors(Some(field), |each| element(each))
                .find(|each| has_table(each))
                .map(|object| sections(kind, &path, object)),
        );
    }
    table + &rule_list(schema) + &inner
}

fn type_of(kind: &str, path: &str, schema: &Value) -> String {
    if let Some(name) = known_type(schema) {
        return name;
    }
    if has_table(schema) {
        return format!("[object](#{})", format!("{kind}-{}", path.replace('.', "")).to_lowercase());
    }
    if let Some(values) = schema["enum"].as_array() {
        return values.iter().filter(|value| !value.is_null()).map(code).collect::<Vec<_>>().join(", ");
    }
    match (text(&schema["type"]), element(schema)) {
        ("array", Some(item)) => format!("list of {}", type_of(kind, path, item)),
        (_, Some(item)) => format!("map of {}", type_of(kind, path, item)),
        ("", None) if schema["x-kubernetes-int-or-string"] == true => "integer or string".into(),
        ("", None) => "any JSON".into(),
        _ if schema["format"] == "date-time" => "time".into(),
        (plain, None) => plain.into(),
    }
}

fn limits(schema: &Value) -> Vec<String> {
    if fields(schema).next().is_some() {
        return Vec::new();
    }
    let ranges = [
        ("minimum", "maximum", ""),
        ("minLength", "maxLength", " character"),
        ("minItems", "maxItems", " item"),
        ("minProperties", "maxProperties", " key"),
    ];
    let ranges = ranges.into_iter().filter_map(|(low, high, unit)| {
        let (words, last) = match (schema[low].as_f64(), schema[high].as_f64()) {
            (Some(low), Some(high)) => (format!("{low} to"), high),
            (Some(low), None) => ("at least".into(), low),
            (None, high) => ("at most".into(), high?),
        };
        Some(format!("{words} {last}{unit}{}", if unit.is_empty() || last == 1.0 { "" } else { "s" }))
    });
    let pattern = schema
        .get("pattern")
        .map(|each| if each == NAME { "a name".into() } else { format!("matches {}", code(each)) });
    let unique = list(&schema["x-kubernetes-list-map-keys"]).iter().map(|key| format!("unique by {}", code(key)));
    let each = element(schema).map(limits).filter(|all| !all.is_empty()).map(|all| format!("each: {}", all.join(", ")));
    ranges.chain(pattern).chain(unique).chain(rules(schema)).chain(each).collect()
}

/// The API server's words for what it refuses.
fn rules(schema: &Value) -> impl Iterator<Item = String> {
    let rules = list(&schema["x-kubernetes-validations"]).iter();
    rules.map(|rule| rule.get("message").map_or_else(|| code(&rule["rule"]), prose))
}

fn rule_list(schema: &Value) -> String {
    let lines: String = rules(schema).map(|rule| format!("- {rule}\n")).collect();
    if lines.is_empty() { lines } else { format!("\nRules:\n\n{lines}") }
}

/// An object that needs no table: a reference, or a type that Kubernetes documents.
fn known_type(schema: &Value) -> Option<String> {
    fn is<T: JsonSchema>(schema: &Value) -> Option<&'static str> {
        // A variable has the same fields as an `EnvVar`, so their descriptions count too.
        let words = |schema| fields(schema).map(|(name, field)| (name, prose(&field["description"])));
        let known = schema_for!(T).to_value();
        std::any::type_name::<T>().rsplit("::").next().filter(|_| words(schema).eq(words(&known)))
    }
    let known = [is::<Condition>, is::<EnvVar>, is::<EnvFromSource>, is::<ResourceRequirements>];
    let is_reference = fields(schema).count() == 1 && schema["properties"]["name"]["pattern"] == NAME;
    let kubernetes = known.iter().find_map(|is| is(schema)).map(|name| format!("Kubernetes `{name}`"));
    kubernetes.or(is_reference.then(|| "reference".into()))
}

fn has_table(schema: &Value) -> bool {
    fields(schema).next().is_some() && known_type(schema).is_none()
}

/// What a list or map holds.
fn element(schema: &Value) -> Option<&Value> {
    schema.get("items").or(schema.get("additionalProperties")).filter(|item| item.is_object())
}

fn fields(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn code(value: &Value) -> String {
    value.as_str().filter(|text| !text.is_empty()).map_or_else(|| format!("`{value}`"), |text| format!("`{text}`"))
}

/// On one line, and with nothing outside backticks that reads as HTML.
fn prose(value: &Value) -> String {
    let line = text(value).split_whitespace().collect::<Vec<_>>().join(" ");
    let parts = line.split('`').zip([true, false].into_iter().cycle());
    parts.map(|(part, plain)| if plain { part.replace('<', r"\<") } else { part.into() }).collect::<Vec<_>>().join("`")
}
