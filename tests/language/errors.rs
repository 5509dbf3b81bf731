//! What an error says, and what it must not.

use loam::value::{Redactor, format_console};

use crate::world::evaluate;

/// Each error as `span | message | notes`.
fn errors(source: &str) -> Vec<String> {
    let describe = |error: &loam::diagnostic::Diagnostic| {
        let hint = error.hint.as_deref().unwrap_or_default();
        let text = format!("{} | {} {hint}", error.span.as_ref().unwrap().text(), error.detail);
        [text.trim().to_owned()].into_iter().chain(error.notes.clone()).collect::<Vec<_>>().join(" | ")
    };
    evaluate(source).expect_err(source).iter().map(describe).collect()
}

#[test]
fn errors_point_at_the_mistake_and_show_the_values() {
    let cases = [
        (
            "[for size in [3] : [1, 2][size]]",
            "[size] | There is no element 3: this is a tuple with 2 elements. Positions are whole numbers, counted from 0. | size is 3",
        ),
        (
            "[for v in [{name = 1}] : v.nmae]",
            r#".nmae | This object has no attribute "nmae". Did you mean "name"? | v is an object with 1 attribute"#,
        ),
        (
            "var.ls.id",
            ".id | This value is a list of string, which has no attributes. Write [0].id for one element, or [*].id for all of them. | var.ls is a list of string, not known yet",
        ),
        (r#"uper("a")"#, r#"uper | There is no function named uper. Did you mean "upper"?"#),
        (
            "var.e + 1",
            "var.e | The left operand has the wrong type: expected number, found a string that is not a decimal number. | var.e is ephemeral",
        ),
        (
            r#"{for v in ["a", "a"] : v => 1}"#,
            r#"v | Two elements give the key "a". To gather the values that share a key, write ... after the value. | v is "a""#,
        ),
        (
            "true ? {a = {b = 1}} : {a = {b = []}}",
            "true ? {a = {b = 1}} : {a = {b = []}} | The two results must convert to one type, but at .a.b, the true result is a number and the false result is a tuple.",
        ),
    ];
    for (source, expected) in cases {
        assert_eq!(errors(source), [expected]);
    }
}

#[test]
fn each_mistake_is_reported_once() {
    assert_eq!(errors("[[][0], {}.a, nope]").len(), 3);
    assert_eq!(errors("[for v in range(100) : v.a]").len(), 1);
    assert_eq!(errors("upper([][0].a[*].b + 1)").len(), 1);
    assert_eq!(errors("try([][0], {}.a)").len(), 3);
}

/// If each round looked for a suggestion among the keys, this would take minutes.
#[test]
fn a_mistake_in_each_round_of_a_long_loop_is_described_once() {
    let map = r#"{for pair in setproduct(range(100), range(100)) : "subnet-${pair[0]}-${pair[1]}" => 1}"#;
    assert_eq!(errors(&format!("[for map in [{map}] : [for key, _ in map : map[upper(key)]]]")).len(), 1);
}

#[test]
fn no_error_quotes_a_secret() {
    let holders = [
        r#"sensitive("CANARY")"#,
        r#"sensitive(["CANARY", "CANARY"])"#,
        r#"sensitive({CANARY = "CANARY", b = []})"#,
        r#"sensitive(tomap({CANARY = ["CANARY"]}))"#,
        r#"{a = sensitive({CANARY = [1]}), b = sensitive("CANARY")}"#,
        r#"sensitive([{CANARY = "CANARY"}, {CANARY = []}])"#,
        r#"sensitive(7654321)"#,
        r#""CANARY${var.e}""#,
    ];
    let uses = [
        "X + 1",
        "!X",
        "X.CANAR",
        "X[\"CANAR\"]",
        "X[*].CANAR",
        "X.a.CANAR",
        "{a = 1}[X]",
        "[1][X]",
        "\"${X} ${[]}\"",
        "true ? X : {c = 1, d = []}",
        "{for e in [X, X] : e => 1}",
        "tonumber(X)",
        "cidrhost(X, 1)",
        "file(X)",
        "lookup({}, X)",
        "max(X...)",
        "try(tobool(X))",
        "convert(X, map(number))",
        "convert(X, list(object({a = map(map(bool))})))",
        "transpose(X)",
        "templatestring(X, X)",
    ];
    let mut failures = 0;
    for (holder, usage) in holders.iter().flat_map(|holder| uses.map(|usage| (holder, usage))) {
        let ways = [
            usage.replace('X', "secret"),
            format!("[for k, v in secret : {}]", usage.replace('X', "v")),
            format!("[for k, v in secret : {}]", usage.replace('X', "k")),
            format!("[for k, v in secret : [for w in [v] : {}]]", usage.replace('X', "w")),
        ];
        for way in ways {
            let Err(errors) = evaluate(&format!("[for secret in [{holder}] : {way}]")) else { continue };
            let text = format!("{errors:?}");
            assert!(!text.contains("CANARY") && !text.contains("7654321"), "{holder}, {way}: {text}");
            failures += 1;
        }
    }
    assert!(failures > 400, "only {failures} failed");
}

#[test]
fn debug_output_hides_marked_values() {
    let value = evaluate(r#"{a = [sensitive("CANARY")], b = sensitive({CANARY = 1}), c = "CANARY${var.e}"}"#).unwrap();
    assert!(!format!("{value:?} {value:#?} {}", format_console(&value)).contains("CANARY"));
}

fn redactor(secrets: &str) -> Redactor {
    let mut redactor = Redactor::default();
    redactor.add(&evaluate(secrets).unwrap());
    redactor
}

#[test]
fn a_redactor_scrubs_every_spelling_of_a_secret() {
    let redactor = redactor(
        r#"{open = "public", a = sensitive(["hunter2", "er2go", "pa\"ss<", "no", ""]), b = sensitive("first line\nsecond line")}"#,
    );
    let cases = [
        ("public xhunter2x", "public x#x"),
        ("hunter2go", "#"),
        (r#"pa"ss< pa\"ss< pa\"ss\u003c"#, "# # #"),
        ("aHVudGVyMg==", "#=="),
        ("nothing, no", "nothing, #"),
        (r"> second line, first line\nsecond line", "> #, #"),
    ];
    for (text, expected) in cases {
        assert_eq!(redactor.scrub(text).replace("(sensitive value)", "#"), expected);
    }
}

#[test]
fn a_redactor_marks_copies_of_a_secret() {
    let redactor = redactor(r#"sensitive(["hunter2", "no"])"#);
    let copies = r#"{a = S("x-hunter2"), b = [S("no"), "nothing"], c = S(toset(["hunter2", "b"])), d = S(tomap({hunter2 = 1})), no = 1}"#;
    let marked = redactor.mark(&evaluate(&copies.replace('S', "")).unwrap());
    assert_eq!(marked, evaluate(&copies.replace('S', "sensitive")).unwrap());
}

#[test]
fn a_value_that_does_not_conform_says_where_but_keeps_its_secrets() {
    let ty = evaluate("{rules = tolist([{port = 1}])}").unwrap().ty();
    let cases = [
        ("{}", r#"the attribute "rules" is required"#),
        ("{rules = [1]}", "rules: expected list of object, found tuple"),
        ("{rules = tolist([{port = true}])}", "rules: in an element, port: expected number, found bool"),
        ("{rules = tolist([{port = 1, x = 1}])}", "rules: in an element, x: this attribute is not expected"),
        ("{rules = tolist([sensitive({port = 1, x = 1})])}", "rules: in an element, an attribute is not expected"),
    ];
    for (source, expected) in cases {
        assert_eq!(evaluate(source).unwrap().conforms_to(&ty).unwrap_err().to_string(), expected);
    }
}
