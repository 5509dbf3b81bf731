//! MessagePack, JSON and the saved form: round trips, fixed bytes, and damaged input.

use loam::diagnostic::{Path, PathStep, Str};
use loam::value::{Bound, Marks, Number, Refinements, Type, Value, json, msgpack};

use crate::random::Random;
use crate::world::evaluate;

fn random_type(random: &mut Random, depth: usize) -> Type {
    match random.below(if depth == 0 { 3 } else { 8 }) {
        0 => Type::Bool,
        1 => Type::Number,
        2 => Type::String,
        3 => Type::list(random_type(random, depth - 1)),
        4 => Type::set(random_type(random, depth - 1)),
        5 => Type::map(random_type(random, depth - 1)),
        6 => Type::tuple(random.some(3, |random| random_type(random, depth - 1))),
        _ => Type::object(random.some(3, |random| (random_text(random), random_type(random, depth - 1)))),
    }
}

fn random_text(random: &mut Random) -> Str {
    let pieces =
        ["a", "type", "value", "é", "\"", "\\", "\n", "\0", "<", "\u{2028}", "👩", "a rather longer piece of text"];
    random.some(3, |random| random.pick(&pieces)).concat().into()
}

fn random_number(random: &mut Random) -> Number {
    let digits = random.bits().cast_signed() >> random.below(64);
    match random.below(4) {
        0 => Number::from(digits),
        1 => Number::from_f64(digits as f64 % 1e9 / 64.0).unwrap(),
        _ => Number::parse(&format!("{digits}e{}", random.below(60) as i64 - 30)).unwrap(),
    }
}

fn random_unknown(random: &mut Random, ty: &Type) -> Value {
    let mut bound = || random.one_in(2).then(|| Bound { value: random_number(random), inclusive: random.one_in(2) });
    let refinements = Refinements {
        lower: bound(),
        upper: bound(),
        not_null: random.one_in(2),
        prefix: Some(random_text(random)),
        min_length: random.below(2),
        max_length: random.one_in(2).then(|| 1 + random.below(2)),
    };
    Value::refined(ty.clone(), refinements)
}

fn random_value(random: &mut Random, ty: &Type, unknowns: bool) -> Value {
    let member = |random: &mut Random, ty: &Type| random_value(random, ty, unknowns);
    match ty {
        _ if random.one_in(10) => Value::null(ty.clone()),
        _ if unknowns && random.one_in(8) => random_unknown(random, ty),
        Type::Dynamic | Type::Bool => Value::bool(random.one_in(2)),
        Type::Number => Value::number(random_number(random)),
        Type::String => Value::string(random_text(random)),
        Type::List(element) => Value::list((**element).clone(), random.some(3, |random| member(random, element))),
        Type::Set(element) => Value::set((**element).clone(), random.some(3, |random| member(random, element))),
        Type::Map(element) => {
            let fields = random.some(3, |random| (random_text(random), member(random, element)));
            Value::map((**element).clone(), fields.into_iter().collect())
        }
        Type::Tuple(types) => Value::tuple(types.iter().map(|ty| member(random, ty)).collect()),
        Type::Object(object) => {
            Value::object(object.attributes.iter().map(|(name, ty)| (name.clone(), member(random, ty))).collect())
        }
    }
}

/// Values, each with a type to encode it as: its own, `Dynamic`, or an object with both.
fn samples(count: usize, unknowns: bool) -> Vec<(Value, Type)> {
    Random::many(count, |random| {
        let ty = random_type(random, 3);
        let value = random_value(random, &ty, unknowns);
        match random.below(3) {
            0 => (value, ty),
            1 => (value, Type::Dynamic),
            _ => (
                Value::object([("any".into(), value.clone()), ("own".into(), value)].into()),
                Type::object([("any".into(), Type::Dynamic), ("own".into(), ty)]),
            ),
        }
    })
}

fn assert_same(decoded: &Value, original: &Value) {
    assert_eq!(decoded, original);
    assert_eq!(decoded.ty(), original.ty());
}

#[test]
fn msgpack_round_trips() {
    for (value, ty) in samples(2000, true) {
        assert_same(&msgpack::decode(&msgpack::encode(&value, &ty).unwrap(), &ty).unwrap(), &value);
    }
}

#[test]
fn json_round_trips() {
    for (value, ty) in samples(2000, false) {
        let text = json::encode(&value, &ty).unwrap();
        assert_same(&json::decode(text.as_bytes(), &ty).unwrap(), &value);
        let plain = json::encode_plain(&value).unwrap();
        serde_json::from_str::<serde::de::IgnoredAny>(&plain).unwrap();
        assert_eq!(json::encode_plain(&json::decode_implied(plain.as_bytes()).unwrap()).unwrap(), plain);
        assert_eq!(serde_json::from_str::<Type>(&serde_json::to_string(&ty).unwrap()).unwrap(), ty);
    }
}

fn random_path(random: &mut Random, value: &Value) -> Path {
    let children: Vec<_> = value.children().collect();
    if children.is_empty() || random.one_in(4) {
        return Path::default();
    }
    let (step, child) = random.pick(&children);
    random_path(random, child).under(step)
}

#[test]
fn the_saved_form_keeps_marks_and_unknowns() {
    let mut random = Random::new();
    for (bare, _) in samples(2000, true) {
        let paths = random.some(3, |random| random_path(random, &bare));
        let value = bare.with_marks_at(&paths, Marks::SENSITIVE);
        assert_eq!(value.deep_marks().is_empty(), paths.is_empty());
        assert_same(&value.unmarked_deep(), &bare);
        assert_same(&bare.with_marks_at(&value.marked_paths(Marks::SENSITIVE), Marks::SENSITIVE), &value);
        assert_same(&rmp_serde::from_slice(&rmp_serde::to_vec(&value).unwrap()).unwrap(), &value);
    }
}

#[test]
fn the_saved_form_keeps_the_precision_of_numbers() {
    let numbers = evaluate(r#"[1, length("a"), pow(1, 1), pow(0.1, 1), 0.1, -0, 1 / 0, pow(2, 64)]"#).unwrap();
    let restored: Value = rmp_serde::from_slice(&rmp_serde::to_vec(&numbers).unwrap()).unwrap();
    let thirds = |numbers: &Value| -> Vec<String> {
        numbers.members().map(|each| each.as_number().unwrap().divided_by(&3.into()).unwrap().to_string()).collect()
    };
    assert_eq!(thirds(&restored), thirds(&numbers));
}

/// Saved plans hold these bytes, so they may never change their meaning.
#[test]
fn the_first_saved_form_still_opens() {
    let source = r#"{a = [1, 0.5, -1 / 0, true, null], l = tolist(["x"]), m = tomap({}), s = sensitive(toset([1])), u = "a-${var.s}"}"#;
    let value = evaluate(source).unwrap();
    let saved = concat!(
        "81a14f85a16181a1549581a16e81a1699201cd020081a16e81a16694c2a131ffcd020081a16e81a3696e6692c3cd020081",
        "a162c381a17ea92264796e616d696322a16c81a14c92c09181a173a178a16d81a14d92a92264796e616d69632280a17381",
        "a121920181a15392c09181a16e81a1699201cd0200a17581a13f92a822737472696e672296c3a2612dc0c000c0"
    );
    assert_eq!(hex::encode(rmp_serde::to_vec(&value).unwrap()), saved);
    assert_same(&rmp_serde::from_slice(&hex::decode(saved).unwrap()).unwrap(), &value);
}

#[test]
fn msgpack_has_the_bytes_that_providers_expect() {
    let cases = [
        ("var.s", "d40000"),
        (r#""a-${var.s}""#, "c7070c8201c202a2612d"),
        ("var.b ? 1 : 2", "c70b0c8301c2039201c3049202c3"),
        ("-33", "d0df"),
        ("0.5", "cb3fe0000000000000"),
        ("0.1", "a3302e31"),
        ("1 / 0", "cb7ff0000000000000"),
        ("9223372036854775808", "b339323233333732303336383534373735383038"),
        ("{b = null, a = [true]}", "82a16191c3a162c0"),
    ];
    for (source, bytes) in cases {
        let value = evaluate(source).unwrap();
        assert_eq!(hex::encode(msgpack::encode(&value, &value.ty()).unwrap()), bytes, "{source}");
        assert_same(&msgpack::decode(&hex::decode(bytes).unwrap(), &value.ty()).unwrap(), &value);
    }
    assert_eq!(msgpack::encode(&Value::bool(true), &Type::Dynamic).unwrap(), b"\x92\xc4\x06\"bool\"\xc3");
}

fn damage(random: &mut Random, mut bytes: Vec<u8>) -> Vec<u8> {
    let position = random.below(bytes.len());
    match random.below(4) {
        0 => bytes.truncate(position),
        1 => drop(bytes.remove(position)),
        2 => bytes.insert(position, random.pick(b"[]{},:\"\\e-\xdd\xdf\xc7\xc9\x92")),
        _ => bytes[position] = random.bits() as u8,
    }
    bytes
}

#[test]
fn damaged_input_is_refused_or_gives_a_value_of_the_right_type() {
    let mut random = Random::new();
    let mut refused = 0;
    for (value, ty) in samples(1500, true) {
        let packed = msgpack::encode(&value, &ty).unwrap();
        let text = json::encode(&value.unknown_as_null(), &ty).unwrap().into_bytes();
        let saved = rmp_serde::to_vec(&value).unwrap();
        for _ in 0..4 {
            let text = damage(&mut random, text.clone());
            for result in [msgpack::decode(&damage(&mut random, packed.clone()), &ty), json::decode(&text, &ty)] {
                refused += usize::from(result.is_err());
                result.iter().for_each(|decoded| decoded.conforms_to(&ty).unwrap());
            }
            refused += usize::from(json::decode_implied(&text).is_err());
            refused += usize::from(rmp_serde::from_slice::<Value>(&damage(&mut random, saved.clone())).is_err());
        }
    }
    assert!(refused > 12_000, "only {refused} were refused");
}

#[test]
fn a_reply_that_is_cut_short_is_never_null() {
    let ty = Type::object([("id".into(), Type::String)]);
    for bytes in [&b""[..], b"\x81", b"\x80", b"\x81\xa2id", b"\xc0\xc0", b"\xdf\xff\xff\xff\xff"] {
        assert!(msgpack::decode(bytes, &ty).is_err(), "{bytes:?}");
    }
}

#[test]
fn json_fills_missing_attributes_and_refuses_extra_ones() {
    let ty = Type::object([("id".into(), Type::String), ("size".into(), Type::Number)]);
    assert_same(
        &json::decode(br#"{"size": "3"}"#, &ty).unwrap(),
        &evaluate("{id = tostring(null), size = 3}").unwrap(),
    );
    let error = json::decode(br#"[{"name": "hunter2"}]"#, &Type::list(ty)).unwrap_err();
    assert_eq!(error.path, Path::attribute("name").under(PathStep::Index(0)));
    assert!(!error.to_string().contains("hunter2"));
}

#[test]
fn decoded_objects_share_their_names_and_type_with_the_schema() {
    let ty = Type::object([("id".into(), Type::String)]);
    for value in [json::decode(br#"{"id":"a"}"#, &ty).unwrap(), msgpack::decode(b"\x81\xa2id\xa1a", &ty).unwrap()] {
        let (own, shared) = (value.fields().unwrap().keys().next(), ty.attributes().unwrap().keys().next());
        assert!(std::sync::Arc::ptr_eq(own.unwrap(), shared.unwrap()));
        assert!(std::ptr::eq(value.type_ref().attributes().unwrap(), ty.attributes().unwrap()));
    }
}
