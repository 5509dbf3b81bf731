//! How fast text is parsed, and how functions and operators grow with their input: `cargo bench --bench language`.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::time::{Duration, Instant};

use loam::diagnostic::{Diagnostic, Result, SourceFile};
use loam::eval::{Evaluator, NoScope, Scope};
use loam::syntax::{Traversal, parse_expression, parse_file};
use loam::value::Value;

const SIZES: [usize; 2] = [1_000, 10_000];

const EXPRESSIONS: [&str; 16] = [
    "distinct(concat(list, list))",
    "merge(map, map)",
    "merge([for k in list : { (k) = k }]...)",
    "[for k in list : contains(set, k)]",
    "[for k in list : lookup(map, k, null)]",
    "[for k in list : try(objects[k].nothing, k)]",
    "{ for k, v in objects : v.name => k... }",
    "toset(values(objects))",
    "setsubtract(setunion(set, list), setintersection(set, list))",
    "flatten([for k in list : [k, [k]]])",
    "zipmap(list, sort(list))",
    "matchkeys(list, list, list)",
    "true ? objects : {}",
    "jsondecode(jsonencode(objects))",
    "yamldecode(yamlencode(objects))",
    "\"%{ for k in list }${k},%{ endfor }\"",
];

const BLOCK: &str = r#"
# The subnets of one zone.
resource "aws_subnet" "private" {
  for_each   = { for index, zone in var.zones : zone => index if var.create }
  cidr_block = length(var.ranges) > 0 ? element(var.ranges, each.value) : cidrsubnet(local.range, 8, each.value)
  tags       = merge({ Name = "${var.name}-${each.key}" }, var.tags, lookup(var.zone_tags, each.key, {}))

  dynamic "timeouts" {
    for_each = try([var.timeouts], [])
    content { create = timeouts.value.create }
  }
}
"#;

struct Names(BTreeMap<&'static str, Value>);

impl Scope for Names {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize)> {
        Ok((self.0.get(&*traversal.root).ok_or_else(|| Diagnostic::error("no such name"))?.clone(), 0))
    }
}

fn evaluate(text: &str, scope: &dyn Scope) -> Result<Value> {
    Evaluator::constant().evaluate(&parse_expression(&SourceFile::new("bench", text))?, scope)
}

fn object_literal(size: usize) -> String {
    let entries: String = (0..size).map(|n| format!("key{n} = {{ name = \"name{}\", size = {n} }}\n", n % 7)).collect();
    format!("{{\n{entries}}}")
}

fn names(size: usize) -> Result<Names> {
    let mut names = Names([("objects", evaluate(&object_literal(size), &NoScope)?)].into());
    for (name, text) in [("list", "tolist(keys(objects))"), ("set", "toset(list)"), ("map", "zipmap(list, list)")] {
        names.0.insert(name, evaluate(text, &names)?);
    }
    Ok(names)
}

fn median<T>(work: impl Fn() -> Result<T>) -> Result<Duration> {
    let time = |_| {
        let started = Instant::now();
        black_box(work()?);
        Ok(started.elapsed())
    };
    let mut times = (0..9).map(time).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[times.len() / 2])
}

fn row(label: &str, [small, large]: [Result<Duration>; 2]) -> Result<()> {
    let (small, large) = (small?.as_secs_f64() * 1e3, large?.as_secs_f64() * 1e3);
    println!("{label:62} {small:7.2} ms {large:7.2} ms {:5.1}x", large / small);
    Ok(())
}

fn main() -> Result<()> {
    let file = SourceFile::new("main.tf", BLOCK.repeat(5_000));
    let seconds = median(|| parse_file(&file))?.as_secs_f64();
    println!(
        "parsing: {:.0} MB/s\n\n{:62} {:10} {:10}",
        file.text.len() as f64 / 1e6 / seconds,
        "",
        SIZES[0],
        SIZES[1]
    );

    row("an object literal", SIZES.map(object_literal).map(|text| median(|| evaluate(&text, &NoScope))))?;
    let scopes = [names(SIZES[0])?, names(SIZES[1])?];
    EXPRESSIONS.iter().try_for_each(|text| row(text, scopes.each_ref().map(|scope| median(|| evaluate(text, scope)))))
}
