//! Blow-ups are refused, and large input is not.

use std::io::Write;

use base64::Engine;
use loam::diagnostic::Result;
use loam::value::{Value, quote};

use crate::world;

fn evaluate(text: &str) -> Result<Value> {
    let folder = super::folder();
    for (name, contents) in [
        ("itself", r#"${templatefile("itself", {})}"#),
        ("twice", r#"${try(templatefile("twice", {}), "")}${templatefile("twice", {})}"#),
    ] {
        std::fs::write(folder.path().join(name), contents).expect("the folder is writable");
    }
    std::os::unix::fs::symlink("..", folder.path().join("tree/sub/loop")).expect("the folder is writable");
    world::evaluate_in(folder.path(), &world::parse(text)?)
}

fn assert_refused(text: &str, reason: &str) {
    let errors = evaluate(text).map(drop).expect_err(text).to_string();
    assert!(errors.contains(reason), "{text} gives {errors}");
}

#[test]
fn a_result_past_a_limit_is_refused() {
    let long = r#"format("%0100000d", 0)"#;
    assert_refused("setproduct(range(1000), range(1000), range(1000))", "combinations");
    assert_refused("setproduct([for i in range(100) : [1, 2]]...)", "combinations");
    assert_refused("range(1e18)", "at most 1024");
    assert_refused(r#"format("%999999999999999999999d", 1)"#, "limit");
    assert_refused(r#"format("%.2000000f", 1)"#, "limit");
    assert_refused(r#"indent(1e15, "a\nb")"#, "limit");
    assert_refused(&format!(r#"replace({long}, "0", {long})"#), "limit");
    assert_refused(&format!(r#"replace({long}, "/0/", {long})"#), "limit");
    assert_refused(&format!(r#"join({long}, split("", {long}))"#), "limit");
    assert_refused(r#"regex("((a{1000}){1000}){1000}", "a")"#, "at most 1000");
    assert_refused(r#"parseint(format("1%0999999d", 0), 10)"#, "out of range");
    assert_refused(r#"bcrypt("a", 31)"#, "at most 20");
}

#[test]
fn yaml_may_not_nest_or_expand_without_bound() {
    let levels = (1..40).map(|level| format!("- &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1));
    assert_refused(&format!("yamldecode({})", quote(&format!("- &a0 a\n{}", String::from_iter(levels)))), "aliases");
    for opening in ["[", "- ", "{a: "] {
        assert_refused(&format!("yamldecode({})", quote(&opening.repeat(20_000))), "nests deeper");
    }
    assert_refused(r#"yamldecode("[!!str, a]")"#, "not valid YAML");
}

#[test]
fn gzip_may_not_expand_without_bound() {
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    member.write_all(&vec![0; 1 << 20]).expect("memory is writable");
    let bomb = base64::prelude::BASE64_STANDARD.encode(member.finish().expect("memory is writable").repeat(400));
    assert_refused(&format!("base64gunzip(\"{bomb}\")"), "limit");
}

#[test]
fn a_template_may_not_include_itself_without_end() {
    assert_refused(r#"templatefile("itself", {})"#, "include itself");
    assert_refused(r#"templatefile("twice", {})"#, "include itself");
    let after_a_refusal = r#"try(templatefile("itself", {}), templatefile("value.tftpl", {a = 1}))"#;
    assert_eq!(evaluate(after_a_refusal).expect("the fallback renders"), Value::int(1));
}

#[test]
fn a_loop_of_links_is_not_followed() {
    assert_eq!(evaluate(r#"length(fileset("tree", "**/a.txt"))"#).expect("a count"), Value::int(1));
}

/// If any of these were quadratic, this test would take minutes.
#[test]
fn ten_thousand_elements() {
    let checks = [
        "length(distinct(concat(list, list)))",
        "length(distinct([for name in list : {name = name}]))",
        "length(merge([for name in list : {(name) = 1}]...))",
        "length(concat([for name in list : tolist([name])]...))",
        "length(flatten([for name in list : [[name]]]))",
        "length([for name in list : name if contains(set, name)])",
        "sum([for name in list : lookup(map, name, 0)])",
        "sum([for name in list : lookup(object, name, 0)])",
        "length([for i, name in list : name if element(list, i) == name && length(list) == length(object)])",
        "length([for i, name in list : slice(list, i, i + 1)])",
        "length([for name in list : coalesce(object, object)[name]])",
        "length(setintersection(set, setunion(set, list), setsubtract(list, [])))",
        "length(matchkeys(list, list, list))",
        "length(transpose({a = list}))",
        "length(zipmap(sort(list), formatlist(\"%s\", list)))",
        "length(yamldecode(yamlencode(map)))",
        "length([for name in list : templatestring(\"$${regex(\\\"[0-9]+\\\", a)}\", {a = name})])",
    ];
    let names = "flatten([for i in range(100) : [for j in range(100) : \"${i}-${j}\"]])";
    let text = format!(
        "[for list in [{names}] : [for set in [toset(list)] : [for object in [{{for name in list : name => 1}}] : \
         [for map in [tomap(object)] : [{}]]]]][0][0][0][0]",
        checks.join(", ")
    );
    assert_eq!(evaluate(&text).expect("no errors"), Value::tuple(vec![Value::int(10_000); checks.len()]));
}
