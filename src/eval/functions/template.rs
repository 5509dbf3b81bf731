//! `templatefile` and `templatestring`.

use std::cell::Cell;

use super::cache::Cache;
use super::call::{Call, Failure, Result};
use super::filesystem;
use crate::diagnostic::{self, Diagnostic, SourceFile, Span};
use crate::eval::Scope;
use crate::syntax::{self, Expr, FunctionName, Traversal};
use crate::value::{Marks, Value};

const MAX_NESTING: usize = 32;
/// A template that includes itself twice takes exponential time well within `MAX_NESTING`.
const MAX_INCLUSIONS: usize = 100_000;
const RENDERING_FAILED: &str = "the template could not be rendered";

static TEMPLATES: Cache<Expr> = Cache::new();

thread_local! {
    /// How many templates are being rendered, and how many the outermost has included. An evaluation never
    /// leaves its thread.
    static NESTING: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// Any mark among the variables marks the whole result.
pub fn templatefile(call: &Call) -> Result<Value> {
    let (name, source, marked) = (call.text(0), filesystem::read_text(call)?, &call.originals[1]);
    render(call, name, &source, call.value(1)).map_err(|failure| {
        if marked.deep_marks().is_empty() {
            return failure;
        }
        // Again with the marks on, for messages that hide what they cover.
        render(call, name, &source, marked).err().unwrap_or_else(|| Failure::new(RENDERING_FAILED))
    })
}

/// Marks follow the variables that the template uses.
pub fn templatestring(call: &Call) -> Result<Value> {
    Ok(render(call, "<templatestring>", call.text(0), call.value(1))?.marked(call.outer_marks()))
}

fn render(call: &Call, name: &str, source: &str, variables: &Value) -> Result<Value> {
    call.require_variables(1)?;
    let template = TEMPLATES.get_or_compile(&[name, "\0", source].concat(), || {
        syntax::parse_template(&SourceFile::new(name, source.trim_prefix('\u{feff}')))
    });
    let template = template.map_err(|errors| Failure::new("the template is not valid").caused_by(errors))?;

    let scope = Variables { mapping: variables, outer: call.scope };
    let mut missing = None;
    template.traversals(&mut |traversal| missing = missing.take().or_else(|| scope.resolve(traversal).err()));
    let failed = |errors| Failure::new(RENDERING_FAILED).caused_by(errors);
    if let Some(errors) = missing {
        return Err(failed(errors));
    }
    let _level = Level::enter()?;
    call.evaluator.evaluate(&template, &scope).map_err(failed)
}

/// One level of `NESTING`.
struct Level;

impl Level {
    fn enter() -> Result<Self> {
        let (depth, inclusions) = Some(NESTING.get()).filter(|(depth, _)| *depth > 0).unwrap_or_default();
        if depth == MAX_NESTING || inclusions == MAX_INCLUSIONS {
            // Every later inclusion fails at once too, or `try` could keep a runaway going.
            NESTING.set((depth, MAX_INCLUSIONS));
            return Err(Failure::new(format!(
                "templates may nest {MAX_NESTING} deep and include {MAX_INCLUSIONS} others; does one include itself?"
            )));
        }
        NESTING.set((depth + 1, inclusions + 1));
        Ok(Self)
    }
}

impl Drop for Level {
    fn drop(&mut self) {
        let (depth, inclusions) = NESTING.get();
        NESTING.set((depth - 1, inclusions));
    }
}

struct Variables<'a> {
    mapping: &'a Value,
    outer: &'a dyn Scope,
}

impl Scope for Variables<'_> {
    fn resolve(&self, traversal: &Traversal) -> diagnostic::Result<(Value, usize)> {
        let (name, marks) = (&traversal.root, self.mapping.marks());
        let value = self.mapping.get(name).ok_or_else(|| {
            let known = self.mapping.fields().filter(|_| marks == Marks::NONE).into_iter().flat_map(|all| all.keys());
            Diagnostic::error("Unknown template variable")
                .detail(format!("A template sees only the variables passed to it, and \"{name}\" is not among them."))
                .hint("Add it to the second argument, or write $${ for a literal ${.")
                .suggest(name, known)
                .at(&traversal.span)
        })?;
        Ok((value.clone().marked(marks), 0))
    }

    fn call_provider(&self, name: &FunctionName, arguments: Vec<Value>, span: &Span) -> diagnostic::Result<Value> {
        self.outer.call_provider(name, arguments, span)
    }
}
