//! Inputs with a known tree or a known error. Most are ones that hcl-rs refuses or misreads.

use super::*;

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(tree(text).unwrap_or_else(|errors| errors.to_string()), *expected, "{text:?}");
    }
}

#[test]
fn line_breaks_are_space_inside_brackets() {
    check(&[
        ("{for k in [\"a\"] : k => true ? 1 :\n2}", r#"for(k in ["a"]: k, (true ? 1 : 2))"#),
        ("[for v in true\n? [1]\n: [2] : v]", "for(v in (true ? [1] : [2]): v)"),
        ("(!\ntrue)", "wrap((!true))"),
        ("(-\n1)", "wrap((-1))"),
        ("\"%{if true\n&& true}a%{endif}\"", r#"template(((true && true) ? "a" : ""))"#),
        ("[for\r\nv in [1] : v]", "for(v in [1]: v)"),
        ("f(a\n.b, # c\n/* d */ e\n...)", "f(a.b, e...)"),
        ("({a = 1\nb = 2,\n})", r#"wrap({"a"=1, "b"=2})"#),
    ]);
}

#[test]
fn object_keys_may_repeat_and_may_be_keywords() {
    check(&[
        ("{a=1,a=2}", r#"{"a"=1, "a"=2}"#),
        (r#"{"a"=1,"a"=2}"#, r#"{"a"=1, "a"=2}"#),
        ("{(x)=1,(x)=2}", "{wrap(x)=1, wrap(x)=2}"),
        ("{null=1, true: 2, for=3}", r#"{"null"=1, "true"=2, "for"=3}"#),
        ("{local.n=1}", "{local.n=1}"),
    ]);
}

#[test]
fn numbers_are_exact() {
    check(&[
        ("18446744073709551617", "18446744073709551617"),
        ("9007199254740993.0", "9007199254740993"),
        ("3.14159265358979323846264338327", "3.14159265358979323846264338327"),
        ("1e-400", &format!("0.{}1", "0".repeat(399))),
        ("1e400 > 1", &format!("(1{} > 1)", "0".repeat(400))),
        ("1.e3", "1000"),
        ("f(1...)", "f(1...)"),
    ]);
}

#[test]
fn accesses_and_splats_take_what_they_should() {
    check(&[
        ("m.00", "m[0]"),
        ("a.0.b", "a[0].b"),
        ("l.*.b.0[1].c", "l<*.b[0]>[1].c"),
        ("l[*].b[0][*].c", "l<*.b[0]<*.c>>"),
        ("a.b[c].d", "a.b[c].d"),
        ("-a.b * 2", "((-a.b) * 2)"),
        ("provider::x::f()[0]", "provider::x::f()[0]"),
        ("größe-1 - 1", "(größe-1 - 1)"),
    ]);
}

#[test]
fn escapes_are_decoded_inside_directives() {
    check(&[
        (r#""%{if c}a\n\t\"\\%{endif}""#, r#"template((c ? "a\n\t\"\\" : ""))"#),
        (r#""%{for v in l}\n%{endfor}""#, r#"template(join(for(v in l: "\n")))"#),
        (r#""$${a} %%{b} $$ %% $$${c} \u00e9\U0001F331""#, r#""${a} %{b} $$ %% $${c} é🌱""#),
        (r#""${a}""#, "wrap(a)"),
        (r#"" ${~a}""#, r#"template("", a)"#),
        (r#""a \n${~b~}\n\n c""#, r#"template("a", b, "c")"#),
    ]);
}

#[test]
fn heredocs_lose_their_shared_indentation() {
    check(&[
        ("<<-E\n  %{if c}\n  a\n  %{endif}\n  E", r#"template("", (c ? "\na\n" : ""), "\n")"#),
        ("<<-E\n    a\n  \n    b\n  E", r#""a\n  \nb\n""#),
        ("<<-E\r\n  a\r\n   b\r\n  E\r", r#""a\r\n b\r\n""#),
        ("<<E\na ${5 ~}\n\n  b\nE", r#"template("a ", 5, "\n  b\n")"#),
        (
            "<<-E\n  %{for v in l ~}\n  - ${v}\n  %{endfor ~}\n  E",
            r#"template("", join(for(v in l: template("  - ", v, "\n"))), "")"#,
        ),
        ("<<E\n1% \n${~a}2%  \n${~b}\nE", r#"template("1% ", a, "2%", b, "\n")"#),
        ("<<E\nE", r#""""#),
        ("<<E\n\\n EE\n E ", r#""\\n EE\n""#),
    ]);
}

#[test]
fn near_misses_are_refused() {
    for text in [
        "m.0.1",
        "{for=1}",
        "\"a\nb\"",
        "[1] ==\n[1]",
        "f(1) +\n2",
        "\"%{ iftrue }a%{endif}\"",
        "[for v inlocal.m : v]",
        "[for v in l : v iftrue]",
        "[<<E\na\nE,1]",
        "<<E\n%{if true}\nE\n%{endif}\nE",
        "\"%{else}\"",
        "\"%{for v in l}%{endif}\"",
        "\"\\x\"",
        "\"\\ud800\"",
        "1.2.3",
        "1e999999999999",
        "l.*.*",
        "f(a..., b)",
        "[for v in l : v => v]",
        "{for v in l : v}",
        "1 /* open",
        "{a = 1 b = 2}",
    ] {
        assert!(tree(text).is_err(), "{text:?}");
    }
    for text in ["a { b = 1\n}", "a {\nb = 1 }", "a { b {} }", "a {} b {}", "a \"${b}\" {}", "a {\n", "}", "a=1\na=2"] {
        assert!(parse("main.tf", text).is_err(), "{text:?}");
    }
}

#[test]
fn files_may_have_a_bom_any_line_end_and_no_last_one() {
    for text in ["\u{feff}a = 1", "# c\rd\r\na = 1\r\n", "\r\na = <<E\r\nE", "b c \"d\" { e = 1 }\r\na = 1 // c"] {
        let content = parse("main.tf", text).unwrap().content(&|_| None).unwrap();
        assert_eq!(list(&content.attributes, |it| it.name.to_string()), "a", "{text:?}");
    }
    assert!(parse("main.tf", "# c\ra = 1\r").unwrap_err().to_string().contains("LF or CRLF"));
    assert!(parse("main.tf.json", "\u{feff}{\r\n}").is_ok());
}

#[test]
fn another_encoding_is_named() {
    let message = |bytes: &[u8]| decode("main.tf", bytes.to_vec()).unwrap_err().to_string();
    assert!(message(b"\xff\xfea\0").contains("UTF-16LE"));
    assert!(message(b"a = 1\nb = \"\xe9\"").contains("Line 2"));
    assert!(parse("main.tf", "a\0 \0=\0").unwrap_err().to_string().contains("UTF-16"));
    assert!(message(&vec![b' '; MAX_FILE_SIZE + 1]).contains("too large"));
}

#[test]
fn one_pass_finds_each_mistake_once() {
    let text =
        "a {\n  b = [1 2,\n    3]\n  c = 1\n  d = \"open\n}\ne = 'x'\nf { g = 1, h = 2\n  i = 3\n}\nj = (1\nk = 2 +\n";
    let errors = parse("main.tf", text).unwrap_err();
    let lines: Vec<usize> = errors.iter().map(|error| error.span.as_ref().unwrap().start().line).collect();
    assert_eq!(lines, [2, 5, 7, 8, 12, 12], "{errors}");
}

#[test]
fn only_free_names_are_references() {
    let file = SourceFile::new("x", r#"[for k, v in k.all : "${v.a}%{for w in v}${w}${f(z[k].y)}%{endfor}${w}"]"#);
    let mut found = Vec::new();
    let expr = parse_expression(&file).unwrap();
    expr.traversals(&mut |traversal| found.push(traversal.span.text()));
    expr.calls(&mut |_, span| found.push(span.text()));
    assert_eq!(found, ["k.all", "z", "w", "f"]);
}

fn outline(body: &Body) -> Result<String> {
    let labels = [("resource", 2), ("inner", 0), ("dynamic", 1)];
    let content = body.content(&|name| labels.iter().find(|(kind, _)| *kind == name).map(|(_, count)| *count))?;
    let mut items: Vec<String> =
        content.attributes.iter().map(|it| format!("{}={}", it.name, show(&it.expr))).collect();
    for block in &content.blocks {
        items.push(format!("{}({}){{{}}}", block.kind, block.labels.join(" "), outline(&block.body)?));
    }
    Ok(items.join(" "))
}

#[test]
fn json_objects_are_blocks_where_the_caller_expects_them() {
    let text = r#"{"//": "c", "resource": [{"t": {"a": {"n": -1.5, "inner": [{"s": "${v}"}, {"s": "\"${v}\""}]},
        "b": {"inner": null, "o": {"//": [true], "${k}": "${"}}}}]}"#;
    assert_eq!(
        outline(&parse("a.json", text).unwrap()).unwrap(),
        r#"resource(t a){n=-1.5 inner(){s=wrap(v)} inner(){s=template("\"", v, "\"")}} "#.to_owned()
            + r#"resource(t b){o={"//"=[true], wrap(k)=invalid}}"#
    );
    for text in [
        r#"{"a":1,}"#,
        r#"{"a":01}"#,
        r#"{"a":"\x"}"#,
        r#"{"a":"b"#,
        r#"{"a":1,"a":2}"#,
        r#"{"a":{"b":1,"b":2}}"#,
        r#"{"resource":{"t":{}}}"#,
        r#"{"inner":1}"#,
        "{} {}",
        "// c\n{}",
        "1",
        "",
    ] {
        assert!(parse("a.json", text).and_then(|body| outline(&body)).is_err(), "{text}");
    }
}

#[test]
fn an_override_replaces_attributes_by_name_and_blocks_by_kind() {
    let mut body = parse("a.tf", "a = 1\nb = 1\ninner {}\ninner {}\nother {}").unwrap();
    body.override_with(parse("b.json", r#"{"b": 2, "dynamic": {"inner": {}}}"#).unwrap());
    assert_eq!(outline(&body).unwrap(), "a=1 b=2 other(){} dynamic(inner){}");
    let (named, rest) = body.split(&["b", "other"], &[]);
    assert_eq!(outline(&named).unwrap(), "b=2");
    assert_eq!(outline(&rest).unwrap(), "a=1 other(){} dynamic(inner){}");
}
