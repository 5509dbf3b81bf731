//! Whatever the parser accepts can be evaluated, copied and dropped on a small stack.

use loam::diagnostic::SourceFile;
use loam::eval::{Evaluator, NoScope};
use loam::syntax::{Expr, parse_expression};

fn nested((open, middle, close): (&str, &str, &str), levels: usize) -> Option<Expr> {
    parse_expression(&SourceFile::new("deep", [&open.repeat(levels), middle, &close.repeat(levels)].concat())).ok()
}

fn evaluate_on_small_stack(expr: Expr) -> bool {
    let work = move || Evaluator::constant().evaluate(&expr.clone(), &NoScope).is_ok();
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap()
}

#[test]
fn the_deepest_expressions_evaluate() {
    for shape in [
        ("[", "1", "]"),
        ("{a = ", "1", "}"),
        ("-", "1", ""),
        ("", "[1]", "[*]"),
        ("false ? 1 : ", "1", ""),
        ("max(1 + ", "1", ")"),
        ("try(", "1", " + 1)"),
        ("(", "true", " == true && true || true)"),
        ("[for v in [1] : ", "v", "][0]"),
        ("[0][0 * ", "0", "]"),
        ("\"a${", "1", "}\""),
        ("\"%{for v in [1]}${", "1", "}.%{endfor}\""),
        ("\"%{if true}${", "1", "}.%{endif}\""),
    ] {
        let deepest = (1..).map_while(|levels| nested(shape, levels)).last().unwrap();
        assert!(evaluate_on_small_stack(deepest), "{shape:?}");
    }
}

#[test]
fn long_chains_evaluate() {
    for shape in [("", "1", " + 1"), ("", "true", " && 1 < 2")] {
        assert!(evaluate_on_small_stack(nested(shape, 20_000).unwrap()), "{shape:?}");
    }
}
