//! The variables that test expressions can use, as loam evaluates them. `data/variables.tf` declares them for both.

use std::sync::{Arc, LazyLock};

use loam::diagnostic::{Diagnostic, Result, SourceFile};
use loam::eval::{DiskFiles, Environment, Evaluator, NoScope, Scope, TypeConstraint};
use loam::syntax::{Block, Expr, Traversal, parse_expression, parse_file};
use loam::value::{Marks, Value};

pub const VARIABLES: &str = include_str!("data/variables.tf");

static VALUES: LazyLock<Value> = LazyLock::new(|| {
    let body = parse_file(&SourceFile::new("variables.tf", VARIABLES)).expect("the variables parse");
    let blocks = body.content(&|_| Some(1)).expect("the file holds blocks").blocks;
    Value::object(
        blocks.iter().map(|block| (block.labels[0].clone(), value_of(block).expect("a valid variable"))).collect(),
    )
});

/// The default of a `variable` block, or else an unknown.
fn value_of(variable: &Block) -> Result<Value> {
    let attributes = variable.body.content(&|_| None)?.attributes;
    let find = |name: &str| attributes.iter().find(|attribute| &*attribute.name == name).map(|found| &*found.expr);
    let constraint = find("type").map_or(Ok(TypeConstraint::any()), TypeConstraint::parse)?;
    let value = match find("default") {
        Some(default) => constraint
            .apply(&Evaluator::constant().evaluate(default, &NoScope)?)
            .map_err(|error| Diagnostic::error(error.to_string()))?,
        None => Value::unknown(constraint.ty.without_optional()),
    };
    let flags = [("sensitive", Marks::SENSITIVE), ("ephemeral", Marks::EPHEMERAL)];
    Ok(value.marked(flags.into_iter().filter(|(name, _)| find(name).is_some()).map(|(_, marks)| marks).collect()))
}

/// Gives `var` this value.
pub struct Variables(pub Value);

impl Scope for Variables {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize)> {
        if &*traversal.root == "var" { Ok((self.0.clone(), 0)) } else { NoScope.resolve(traversal) }
    }
}

pub fn parse(text: &str) -> Result<Expr> {
    parse_expression(&SourceFile::new("test", text))
}

/// As the console does, in `folder`.
pub fn evaluate_in(folder: &std::path::Path, expr: &Expr) -> Result<Value> {
    let files = Arc::new(DiskFiles::new(folder.to_owned()));
    let evaluator = Evaluator::new(Environment { files, pure_only: false, plan_timestamp: None, console: true });
    evaluator.evaluate(expr, &Variables(VALUES.clone()))
}

pub fn evaluate(text: &str) -> Result<Value> {
    evaluate_in(&std::env::temp_dir(), &parse(text)?)
}
