//! Random expressions, which reach the combinations that nobody thinks of.

use crate::oracle::compare;
use crate::random::Random;

#[test]
fn arithmetic_matches_opentofu() {
    compare(&Random::many(1500, |random| arithmetic(random, 3)));
}

#[test]
fn unification_matches_opentofu() {
    compare(&Random::many(2500, |random| {
        let shape = random.bits();
        let (a, b) = (shaped(random, shape, 3), shaped(random, shape, 3));
        match random.below(8) {
            0 => format!("tolist([{a}, {b}])"),
            1 => format!("toset([{a}, {b}])"),
            2 => format!("tomap({{a = {a}, b = {b}}})"),
            3 => format!("var.b ? {a} : {b}"),
            _ => format!("true ? {a} : {b}"),
        }
    }));
}

#[test]
fn every_construct_matches_opentofu() {
    compare(&Random::many(4000, |random| {
        let depth = 1 + random.below(3);
        anything(random, depth, false)
    }));
}

fn arithmetic(random: &mut Random, depth: usize) -> String {
    if depth > 0 && !random.one_in(4) {
        let operator = random.pick(&["+", "-", "*", "/", "%"]);
        return format!("({} {operator} {})", arithmetic(random, depth - 1), arithmetic(random, depth - 1));
    }
    let digits = random.bits() >> random.below(64);
    match random.below(8) {
        0 => format!("-{digits}"),
        1 => format!("{}.{digits}", random.below(100)),
        2 => format!("{digits}e{}", random.below(80) as i64 - 40),
        // These have 53 and 64 bits of precision.
        3 => format!("pow({digits}.{}, 1)", random.below(1000)),
        4 => format!("length(\"{}\")", "a".repeat(random.below(12))),
        5 => random.below(10).to_string(),
        _ => digits.to_string(),
    }
}

const PRIMITIVES: [&str; 12] =
    ["0", "1", "2.5", "\"a\"", "\"b\"", "\"1\"", "\"true\"", "true", "false", "null", "tostring(null)", "var.e"];
const VARIABLES: [&str; 15] =
    ["s", "n", "b", "d", "ls", "ss", "ms", "o", "t", "lo", "ld", "md", "null_list", "null_object", "no_objects"];

fn leaf(random: &mut Random) -> String {
    if random.one_in(4) { format!("var.{}", random.pick(&VARIABLES)) } else { random.pick(&PRIMITIVES).to_owned() }
}

/// Values made from one `shape` mostly nest alike, so that they have a chance to unify.
fn shaped(random: &mut Random, shape: u64, depth: usize) -> String {
    if depth == 0 || shape.is_multiple_of(5) || random.one_in(10) {
        return if random.one_in(4) { leaf(random) } else { random.pick(&PRIMITIVES[..10]).to_owned() };
    }
    let members = random.some(2, |random| shaped(random, shape / 5, depth - 1));
    if shape % 5 > 2 {
        format!("{}([{}])", random.pick(&["", "", "", "", "tolist", "toset"]), members.join(", "))
    } else {
        format!("{}({})", random.pick(&["", "", "", "tomap"]), object(random, members))
    }
}

fn object(random: &mut Random, members: Vec<String>) -> String {
    let names = ["a", "b", "c"].into_iter().cycle().skip(usize::from(random.one_in(4)));
    format!(
        "{{{}}}",
        names.zip(members).map(|(name, member)| format!("{name} = {member}")).collect::<Vec<_>>().join(", ")
    )
}

fn anything(random: &mut Random, depth: usize, in_loop: bool) -> String {
    if depth == 0 || random.one_in(8) {
        let shape = random.bits();
        return match random.below(6) {
            0 | 1 if in_loop => random.pick(&["k", "v", "v"]).to_owned(),
            2 => shaped(random, shape, 2),
            _ => leaf(random),
        };
    }
    let mut next = |in_loop| anything(random, depth - 1, in_loop);
    let (a, b, c) = (next(in_loop), next(in_loop), next(in_loop));
    let (body, key) = (next(true), next(true));
    let condition = if random.one_in(3) { a.clone() } else { random.pick(&["true", "false", "var.b"]).to_owned() };
    let collection = if random.one_in(2) { a.clone() } else { format!("[{a}, {b}]") };
    let filter = random.pick(&[String::new(), String::new(), format!(" if {key}"), " if v != null".to_owned()]);
    match random.below(20) {
        0 => format!("[{a}, {b}]"),
        1 => object(random, vec![a, b]),
        2 => format!("{{({a}) = {b}}}"),
        3 => format!("({a} {} {b})", random.pick(&["+", "*", "<", ">=", "-"])),
        4 => format!("({condition} {} {b})", random.pick(&["&&", "||"])),
        5 => format!("({a} {} {b})", random.pick(&["==", "!="])),
        6 => format!("({}{a})", random.pick(&["!", "-"])),
        7..=9 => format!("({condition} ? {b} : {c})"),
        10 => format!("({a}){}", random.pick(&[".a", "[0]", "[\"b\"]", "[*]", "[*].a", ".*.b", "[*][0]"])),
        11 => format!("({collection})[{c}]"),
        12 => format!("[for k, v in {collection} : {body}{filter}]"),
        13 => format!("{{for k, v in {collection} : {key} => {body} {}{filter}}}", random.pick(&["", "..."])),
        14 => format!("\"a-${{{a}}}${{{b}}}\""),
        15 => format!("\"%{{for k, v in {collection}}}${{{body}}}%{{endfor}}\""),
        16 => format!("\"%{{if {condition}}}${{{b}}}%{{else}}-${{{c}}}%{{endif}}\""),
        17 => random.pick(&[format!("try({a}, {b})"), format!("can({a})")]),
        _ => format!("sensitive({a})"),
    }
}
