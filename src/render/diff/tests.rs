//! Kinds of block that the real providers of the other tests lack, and random values.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::prelude::*;

use super::{Forced, Pair, Writer};
use crate::diagnostic::Path;
use crate::provider::{BlockSchema, NestedBlock, Nesting};
use crate::render::Style;
use crate::value::{Marks, Redactor, Type, Value};

fn object(name: &str, value: Value) -> Value {
    Value::object([(name.into(), value)].into())
}

fn rules(nesting: Nesting, before: Value, after: Value, mut forcing: Vec<Path>) -> String {
    let block = Arc::new(BlockSchema::new(BTreeMap::new(), BTreeMap::new()));
    let nested = NestedBlock { nesting, block, min_items: 0, max_items: 0 };
    let schema = BlockSchema::new(BTreeMap::new(), [("rule".into(), nested)].into());
    let (before, after, redactor) = (object("rule", before), object("rule", after), Redactor::default());
    let mut out = Writer::for_changes(Style::default(), &redactor);
    out.put('\n');
    out.resource_body(
        Pair { before: Some(&before), after: Some(&after), forced: Forced::new(&mut forcing) },
        Some(&schema),
    );
    out.text
}

fn port(number: i64) -> Value {
    object("port", Value::int(number))
}

fn ports(numbers: impl IntoIterator<Item = i64>) -> Value {
    Value::set(port(0).ty(), numbers.into_iter().map(port).collect())
}

#[test]
fn a_set_of_blocks_shows_only_those_that_come_and_go() {
    let expected = "
      - rule { # forces replacement
          - port = 0 -> null
        }
      + rule { # forces replacement
          + port = 5000
        }

        # (4999 unchanged blocks hidden)
    }
";
    assert_eq!(rules(Nesting::Set, ports(0..5000), ports(1..5001), vec![Path::attribute("rule")]), expected);
}

#[test]
fn labelled_unknown_and_secret_blocks() {
    let labelled = |number| Value::map(port(0).ty(), [("web".into(), port(number))].into());
    let text = rules(Nesting::Map, labelled(1), labelled(2), Vec::new());
    assert_eq!(text, "\n      ~ rule \"web\" {\n          ~ port = 1 -> 2\n        }\n    }\n");
    let text = rules(Nesting::Set, ports([1]), Value::unknown(ports([]).ty()), Vec::new());
    assert!(text.contains("- port = 1") && text.contains("+ rule (known after apply)\n"), "{text}");
    let text = rules(Nesting::Set, ports([1]).marked(Marks::SENSITIVE), ports([2]), Vec::new());
    assert!(text.contains("contents are hidden") && !text.contains("port"), "{text}");
}

fn random_value(random: &mut StdRng, depth: usize, mut secret: bool) -> Value {
    let marks = if random.random_ratio(1, 6) { Marks::SENSITIVE } else { Marks::NONE };
    secret |= !marks.is_empty();
    let word = format!("{}{}", if secret { "CANARY" } else { "plain" }, random.random_range(0..3));
    let members = |random: &mut StdRng| {
        (0..random.random_range(0..4)).map(|_| random_value(random, depth - 1, secret)).collect::<Vec<_>>()
    };
    let value = match random.random_range(0..if depth == 0 { 5 } else { 10 }) {
        0 => Value::null(Type::String),
        1 => Value::unknown(Type::Dynamic),
        2 => Value::string(word),
        3 => Value::string(format!("a\n{word}\n")),
        4 => Value::string(format!("{{\"{word}\": [\"{word}\"]}}")),
        5..8 => Value::tuple(members(random)),
        _ => Value::object(["a".into(), word.into(), "name".into()].into_iter().zip(members(random)).collect()),
    };
    value.marked(marks)
}

#[test]
fn any_diff_hides_what_is_marked_and_closes_what_it_opens() {
    let (mut random, redactor) = (StdRng::seed_from_u64(1), Redactor::default());
    for _ in 0..3000 {
        let [before, after] = [(); 2].map(|()| random_value(&mut random, 3, false));
        let mut out = Writer::for_changes(Style::default(), &redactor);
        out.named([("v", Pair::new(Some(&before), Some(&after)))].into_iter());
        let count = |part| out.text.matches(part).count();
        assert_eq!(count("CANARY"), 0, "{}", out.text);
        assert_eq!([count("{"), count("["), count("(")], [count("}"), count("]"), count(")")], "{}", out.text);
        assert_eq!(count("~ v = "), usize::from(before != after), "{}", out.text);
    }
}
