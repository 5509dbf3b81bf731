//! Generated inputs: a cross-check with hcl-rs, mutated files, and deep or long shapes.

use hcl::expr::{Expression, Operation, TraversalOperator};
use rand::prelude::*;

use super::*;

fn random_expression(random: &mut StdRng, depth: usize) -> String {
    const OPERATORS: [&str; 13] = ["||", "&&", "==", "!=", "<", "<=", ">", ">=", "+", "-", "*", "/", "%"];
    const LEAVES: [&str; 9] = ["a", "!b", "-c", "1", "2.5", "null", "true", "\"s\\n\"", "d.e[0]"];
    const SHAPES: [&str; 9] = [
        "(@ ? @ : @)",
        "(@ ? @ : @ ? @ : @)",
        "!(@)",
        "[@, @,]",
        "{k = @, \"l\" : @}",
        "f(@, [@]...)",
        "v[@].w",
        "[for v in (@) : @ if @]",
        "{for k, v in (@) : @ => (@)...}",
    ];
    let shape = match random.random_range(0..3) {
        _ if depth == 0 => LEAVES.choose(random).unwrap().to_string(),
        0 => SHAPES.choose(random).unwrap().to_string(),
        _ => format!("@ {} @", OPERATORS.choose(random).unwrap()),
    };
    shape.chars().map(|c| if c == '@' { random_expression(random, depth - 1) } else { c.into() }).collect()
}

fn show_theirs(expr: &Expression) -> String {
    let show = show_theirs;
    match expr {
        Expression::String(text) => format!("{text:?}"),
        Expression::Array(elements) => format!("[{}]", list(elements, show)),
        Expression::Object(items) => {
            let item =
                |(key, value): (&hcl::ObjectKey, _)| format!("{:?}={}", key.to_string().trim_matches('"'), show(value));
            format!("{{{}}}", list(items, item))
        }
        Expression::Traversal(it) => it.operators.iter().fold(show(&it.expr), |base, operator| match operator {
            TraversalOperator::GetAttr(name) => format!("{base}.{name}"),
            TraversalOperator::Index(key) => format!("{base}[{}]", show(key)),
            other => panic!("{other:?} is never generated"),
        }),
        Expression::FuncCall(it) => format!("{}({}{})", it.name, list(&it.args, show), dots(it.expand_final)),
        Expression::Parenthesis(inner) => format!("wrap({})", show(inner)),
        Expression::Conditional(it) => {
            format!("({} ? {} : {})", show(&it.cond_expr), show(&it.true_expr), show(&it.false_expr))
        }
        Expression::Operation(operation) => match &**operation {
            Operation::Unary(it) => format!("({}{})", it.operator, show(&it.expr)),
            Operation::Binary(it) => format!("({} {} {})", show(&it.lhs_expr), it.operator, show(&it.rhs_expr)),
        },
        Expression::ForExpr(it) => format!(
            "for({} in {}: {}{}{})",
            list(it.key_var.iter().chain([&it.value_var]), ToString::to_string),
            show(&it.collection_expr),
            list(it.key_expr.iter().chain([&it.value_expr]), show),
            dots(it.grouping),
            list(&it.cond_expr, |filter| format!(" if {}", show(filter))),
        ),
        leaf => leaf.to_string(),
    }
}

#[test]
fn trees_match_those_of_hcl_rs() {
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..300 {
        let text = random_expression(&mut random, 3);
        let theirs = hcl::parse(&format!("x = {text}\n")).unwrap();
        assert_eq!(tree(&text).unwrap(), show_theirs(theirs.attributes().next().unwrap().expr()), "{text}");
    }
}

fn check_spans(expr: &Expr) {
    assert!(expr.span.file().text.get(expr.span.range()).is_some());
    expr.children(&mut |child| {
        let (outer, inner) = (expr.span.range(), child.span.range());
        assert!(outer.start <= inner.start && inner.end <= outer.end, "{:?}", expr.span.file().text);
        check_spans(child);
    });
}

#[test]
fn mutated_files_give_a_tree_or_a_placed_error() {
    let native = "a = <<-E\n  é ${b.*.c[0] ~}\n  %{if !d}$${%{else}f(1.5e3...)%{endif}\n  E\n\
        g \"h\" {\n  i { j = 1 } # k\n}\nl = {for m, n in o[*].p : \"\\u00e9${m}\" => q::r(n ? -1 : [2 + 3 * 4])}\n";
    let json = r#"{"a": ["é${b}", "\n%{for c in d}e%{endfor}", -1.5e3, null], "f": {"${g}": true}}"#;
    let alphabet: Vec<char> = "{}[]()\"\\$%~<-=>.,:?*/#!\r\n\0 é🌱E0eu".chars().collect();
    let mut random = StdRng::seed_from_u64(2);
    let mut accepted = 0;
    for round in 0..10_000 {
        let (name, seed) = if round % 4 == 0 { ("a.json", json) } else { ("a.tf", native) };
        let mut text: Vec<char> = seed.chars().collect();
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(0..=text.len());
            let end = text.len().min(at + [0, 1, 5, 200][random.random_range(0..4)]);
            text.splice(at..end, alphabet.choose(&mut random).copied().filter(|_| random.random()));
        }
        match parse(name, &String::from_iter(text)).and_then(|body| body.content(&|_| None)) {
            Ok(content) => {
                accepted += 1;
                content.attributes.iter().for_each(|attribute| check_spans(&attribute.expr));
            }
            Err(errors) => assert!(errors.has_errors() && errors.iter().all(|error| error.span.is_some())),
        }
    }
    assert!(accepted > 1000, "{accepted}");
}

#[test]
fn deep_nesting_is_accepted_up_to_a_limit_on_a_small_stack() {
    let nested = |(before, open, close, after): (&str, &str, &str, &str), levels: usize| {
        let middle = if before.is_empty() || open.contains("%{") { "" } else { "1" };
        let text = format!("{before}{}{middle}{}{after}", open.repeat(levels), close.repeat(levels));
        parse(if before.starts_with('{') { "a.json" } else { "a.tf" }, &text)
    };
    for shape in [
        ("x = ", "(", ")", ""),
        ("x = ", "[", "]", ""),
        ("x = ", "{a=", "}", ""),
        ("x = ", "f(", ")", ""),
        ("x = ", "a[", "]", ""),
        ("x = ", "-", "", ""),
        ("x = ", "", "[*]", ""),
        ("x = ", "a ? 1 : ", "", ""),
        ("x = ", "1 + (", ")", ""),
        ("x = ", "[for v in l : ", "]", ""),
        ("x = ", "\"a${", "}\"", ""),
        ("x = ", "<<E\n${", "}\nE\n", ""),
        ("x = \"", "%{if a}", "%{endif}", "\""),
        ("", "a {\n", "}\n", ""),
        ("{\"x\":", "{\"a\":", "}", "}"),
    ] {
        assert!(nested(shape, 100).is_ok(), "{shape:?}");
        assert!(nested(shape, 20_000).unwrap_err().to_string().contains("Nesting is deeper"), "{shape:?}");
    }
    let tall = nested(("x = ", "(", " * 1 + 1 < 1 == 1 && 1 || 1)", ""), MAX_NESTING - 1);
    assert!(tall.unwrap_err().to_string().contains("Nesting is deeper"));
}

#[test]
fn long_chains_are_flat() {
    for link in [" + 1", " * 2 || 3", ".a", "[b]"] {
        let expr = parse_expression(&SourceFile::new("x", format!("a{}", link.repeat(20_000)))).unwrap();
        assert!(expr.height() <= 3, "{link}");
    }
}
