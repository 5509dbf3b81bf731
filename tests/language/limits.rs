//! Runaway input is refused, and the deepest that is allowed fits the 2 MiB stack that a test runs on.

use loam::eval::Evaluator;
use loam::syntax::{MAX_HEIGHT, MAX_NESTING};
use loam::value::{MAX_DEPTH, Marks, Type, Value, convert, format_console, json, msgpack, unify};

use crate::world::{Variables, evaluate, evaluate_in, parse};

#[track_caller]
fn assert_refused(source: &str, reason: &str) {
    let error = evaluate(source).expect_err("it is refused").to_string();
    assert!(error.contains(reason), "{error}");
}

fn nested(open: &str, core: &str, close: &str, times: usize) -> String {
    format!("{}{core}{}", open.repeat(times), close.repeat(times))
}

/// `seed`, with `step` applied to it as `v`, `times` over.
fn iterated(seed: &str, step: &str, times: usize) -> String {
    format!("{}[0]", nested("[for v in ", &format!("[{seed}]"), &format!(" : {step}]"), times))
}

#[test]
fn huge_numbers_are_refused() {
    assert!(evaluate("1e999999999").is_err() && evaluate("1e-999999999").is_err());
    for source in ["\"1e-999999999\" + 0", "\"1e99999999999999999999\" + 0", "jsondecode(\"1e999999999\")"] {
        assert_refused(source, "range");
    }
    assert_refused(&iterated("10", "v * v", 40), "out of range");
    assert_refused(&format!("\"{}\" + 0", "9".repeat(1_000_000)), "out of range");
    assert_eq!(evaluate("length(tostring(1e19000))").unwrap().as_i64(), Some(19_001));
}

#[test]
fn runaway_growth_is_refused_even_inside_try() {
    let loops = nested("[for v in range(1024) : ", "v", "]", 3);
    assert_refused(&format!("try({loops}, 0)"), "Too many iterations");
    assert_refused(&format!("can({})", iterated("1", "[v, v]", 60)), "Value is too large");
    assert_refused(&iterated("\"abcdefgh\"", &format!("\"{}\"", "${v}".repeat(100)), 5), "String is too long");
    assert_refused(&iterated("1", "[[[[v]]]]", 60), "nested too deeply");
}

#[test]
fn the_tallest_expressions_evaluate() {
    let shapes = [
        ("[", "1", "][0]"),
        ("{a = ", "1", "}.a"),
        ("abs(", "1", ")"),
        ("try(", "1", ")"),
        ("(0 + ", "1", ")"),
        ("(true ? ", "1", " : 0)"),
        ("[for v in [1] : ", "1", "][0]"),
        ("\"%{for v in [1]}${", "1", "}%{endfor}\""),
        ("[1, 1][", "1", "]"),
        ("", "1", "[*]"),
    ];
    for (open, core, close) in shapes {
        let tallest =
            (1..=MAX_HEIGHT).rev().map(|times| nested(open, core, close, times)).find(|text| parse(text).is_ok());
        let tallest = tallest.expect("some depth parses");
        assert!(tallest.len() > MAX_NESTING, "{tallest}");
        if let Err(error) = evaluate(&tallest) {
            assert!(close == "[*]" && error.to_string().contains("Value is nested too deeply"), "{open}: {error}");
        }
        assert!(evaluate(&tallest.replace('1', "[][0]")).is_err());
    }
}

#[test]
fn a_template_that_renders_itself_is_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let again = r#"templatefile("self", {})"#;
    let templates = [
        format!("${{{again}}}"),
        format!("${{{}}}", nested("upper(", again, ")", 100)),
        format!("${{{}}}", nested("[for v in [1] : ", again, "]", 100)),
        format!("${{{again}}}${{{again}}}"),
        format!("${{try({again}, {again})}}"),
    ];
    for template in templates {
        std::fs::write(folder.path().join("self"), &template).unwrap();
        let error = evaluate_in(folder.path(), &parse(again).unwrap()).expect_err("it never ends").to_string();
        assert!(error.contains("itself"), "{template}: {error}");
    }
}

#[test]
fn the_deepest_values_go_everywhere() {
    for (open, close) in [("[", "]"), ("{\"a\":", "}")] {
        assert!(json::decode_implied(nested(open, "1", close, MAX_DEPTH + 1).as_bytes()).is_err());
        let [value, other] =
            ["1", "\"1\""].map(|core| json::decode_implied(nested(open, core, close, MAX_DEPTH).as_bytes()).unwrap());
        let (wrapped, ty) =
            (Value::object([("input".into(), value.clone())].into()), Type::object([("input".into(), Type::Dynamic)]));
        assert_eq!(json::decode(json::encode(&wrapped, &ty).unwrap().as_bytes(), &ty).unwrap(), wrapped);
        assert_eq!(msgpack::decode(&msgpack::encode(&wrapped, &ty).unwrap(), &ty).unwrap(), wrapped);
        let marked = wrapped.clone().marked(Marks::SENSITIVE);
        assert_eq!(rmp_serde::from_slice::<Value>(&rmp_serde::to_vec(&marked).unwrap()).unwrap(), marked);
        assert_eq!(serde_json::from_str::<Type>(&serde_json::to_string(&value.ty()).unwrap()).unwrap(), value.ty());
        assert_eq!(convert(&value, &unify(&[value.ty(), other.ty()]).unwrap()).unwrap(), other);
        assert_eq!(format_console(&value).lines().count(), 2 * MAX_DEPTH + 1);
    }
}

#[test]
fn endless_nesting_is_refused_by_every_decoder() {
    assert!(json::decode_implied("[".repeat(1_000_000).as_bytes()).is_err());
    assert!(Type::from_json("[\"list\",".repeat(100_000).as_bytes()).is_err());
    let wrappers = nested("{\"type\":\"dynamic\",\"value\":", "null", "}", 100_000);
    assert!(json::decode(wrappers.as_bytes(), &Type::Dynamic).is_err());
    assert!(msgpack::decode(&b"\x92\xc4\x09\"dynamic\"".repeat(100_000), &Type::Dynamic).is_err());
    assert!(rmp_serde::from_slice::<Value>(&b"\x81\xa1T\x91".repeat(100_000)).is_err());
}

#[test]
fn an_unknown_list_of_huge_length_stays_unknown() {
    let refined = b"\xc7\x0f\x0c\x83\x01\xc2\x05\xce\xff\xff\xff\xff\x06\xce\xff\xff\xff\xff";
    assert!(!msgpack::decode(refined, &Type::list(Type::String)).unwrap().is_known());
}

#[test]
fn referring_to_a_large_value_copies_nothing() {
    let large = Value::object((0..20_000).map(|key| (key.to_string().into(), Value::int(key))).collect());
    let scope = Variables(Value::object([("large".into(), large.clone())].into()));
    for source in ["var.large", "[var.large][0]", "true ? var.large : null", "try(var.none, sensitive(var).large)"] {
        let found = Evaluator::constant().evaluate(&parse(source).unwrap(), &scope).unwrap();
        assert!(std::ptr::eq(found.fields().unwrap(), large.fields().unwrap()), "{source}");
        assert!(std::ptr::eq(found.type_ref(), large.type_ref()), "{source}");
    }
}
