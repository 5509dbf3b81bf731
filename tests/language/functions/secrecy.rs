//! No error quotes a marked value.

use super::matrix::varied;
use crate::world;

const SECRETS: [&str; 6] = [
    r#"sensitive("CANARY")"#,
    r#"sensitive("/(CANARY\\p{CANARY}%CANARY$${CANARY: [/")"#,
    "sensitive(-7357.7357)",
    r#"[sensitive("CANARY"), {}]"#,
    r#"sensitive({"CANARY key" = [[]], CANARY = null})"#,
    r#""CANARY${var.e}""#,
];

#[test]
fn errors_quote_no_marked_argument() {
    let mut calls = varied(|_| SECRETS.map(String::from).into());
    calls.extend(
        [
            r#"templatestring(sensitive("$${CANARY}"), {})"#,
            r#"templatestring("$${a + 1}", {a = sensitive("CANARY")})"#,
            r#"templatestring("$${canary}", sensitive({CANARY = 1}))"#,
            r#"templatestring("$${file(a)}", sensitive({a = "CANARY"}))"#,
            r#"templatefile("greeting.tftpl", {a = sensitive({CANARY = "CANARY"})})"#,
            r#"provider::terraform::decode_tfvars(sensitive("CANARY"))"#,
            r#"provider::terraform::encode_tfvars(sensitive({"CANARY key" = 1}))"#,
            r#"cidrsubnet(sensitive("7357::/120"), 9, 0)"#,
            r#"[for path in sensitive(["CANARY"]) : file(path)]"#,
        ]
        .map(String::from),
    );
    let folder = super::folder();
    let mut failures = 0;
    for call in &calls {
        let Err(errors) = world::evaluate_in(folder.path(), &world::parse(call).expect("it parses")) else { continue };
        // The calling line is the module's own text. Any other source that is shown came from an argument.
        let report = errors.map(|mut error| {
            error.span.take_if(|span| span.file().name == "test");
            error
        });
        let report = report.report(false);
        assert!(!report.contains("CANARY") && !report.contains("7357"), "{call} gives\n{report}");
        failures += 1;
    }
    assert!(failures > calls.len() / 3, "only {failures} calls failed");
}

#[test]
fn errors_quote_an_unmarked_argument() {
    let errors = world::evaluate(r#"cidrhost("10.0.0/8", 1)"#).expect_err("no prefix");
    assert!(errors[0].detail.contains("10.0.0/8"), "{errors}");
}
