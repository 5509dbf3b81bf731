//! Reading a body against the arguments and blocks that it may hold, and collecting what is wrong.

use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span};
use crate::eval::{Evaluator, NoScope};
use crate::syntax::{Block, Body, Content, Expr, is_identifier};
use crate::value::{Type, Value, convert};

/// How many errors, and how many warnings, one load shows.
pub(super) const MAX_MESSAGES: usize = 100;

/// What a body may hold.
pub(super) struct Shape {
    pub attributes: &'static [&'static str],
    /// Each kind of block, and the names of its labels.
    pub blocks: &'static [(&'static str, &'static [&'static str])],
}

impl Shape {
    fn labels(&self, kind: &str) -> Option<&'static [&'static str]> {
        self.blocks.iter().find(|(known, _)| *known == kind).map(|(_, labels)| *labels)
    }

    fn kinds(&self) -> Vec<&'static str> {
        self.blocks.iter().map(|(kind, _)| *kind).collect()
    }
}

/// Goes on after an error, so that one pass reports them all. A method that gives `None` has reported why.
#[derive(Default)]
pub(super) struct Decoder {
    pub diagnostics: Diagnostics,
    /// The last body that could not be read, whose arguments only seem to be missing.
    unreadable: Option<Span>,
}

impl Decoder {
    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    pub fn error(&mut self, span: &Span, summary: impl Into<String>, hint: impl Into<String>) {
        self.report(Diagnostic::error(summary).at(span).hint(hint));
    }

    pub fn warn(&mut self, span: &Span, summary: impl Into<String>, hint: impl Into<String>) {
        self.report(Diagnostic::warning(summary).at(span).hint(hint));
    }

    pub fn refuse<T>(&mut self, span: &Span, summary: impl Into<String>, hint: impl Into<String>) -> Option<T> {
        self.error(span, summary, hint);
        None
    }

    pub fn duplicate(&mut self, what: impl std::fmt::Display, span: &Span, first: &Span) {
        let mut error = Diagnostic::error(format!("Duplicate {what}"));
        // Finding a line number reads the file up to it.
        if self.diagnostics.len() < MAX_MESSAGES {
            error = error.detail(format!("The first is at {first}."));
        }
        self.report(error.at(span).hint("Remove one of the two, or tell them apart."));
    }

    /// Keeps a failure, giving `span` to messages that have none.
    pub fn keep_at<T>(&mut self, span: &Span, result: Result<T>) -> Option<T> {
        let placed = |error: Diagnostic| if error.span.is_some() { error } else { error.at(span) };
        self.diagnostics.keep(result.map_err(|errors| errors.map(placed)))
    }

    /// What `body` holds, less what `shape` does not allow.
    pub fn content(&mut self, body: &Body, shape: &Shape) -> Content {
        let content = body.content(&|kind| shape.labels(kind).map(<[_]>::len));
        if content.is_err() {
            self.unreadable = Some(body.span().clone());
        }
        let mut content = self.diagnostics.keep(content).unwrap_or_default();
        content.attributes.retain(|attribute| {
            let known = shape.attributes.contains(&&*attribute.name);
            if !known {
                self.report(unknown_argument(&attribute.name, shape).at(&attribute.name_span));
            }
            known
        });
        content.blocks.retain(|block| {
            let error = match shape.labels(&block.kind) {
                Some(labels) if labels.len() == block.labels.len() => return true,
                Some(labels) => wrong_labels(&block.kind, labels),
                None => unknown_block(&block.kind, shape),
            };
            self.report(error.at(&block.span));
            false
        });
        content
    }

    /// The meta-arguments in `shape`, and the rest of the body. A `_` block holds arguments that only look like them.
    pub fn meta_arguments(&mut self, body: &Body, shape: &Shape) -> (Content, Body) {
        let (meta, mut rest) = body.split(shape.attributes, &shape.kinds());
        let content = self.content(&meta, shape);
        if let Some(escaped) = self.single(&content, "_") {
            self.diagnostics.keep(rest.append(&escaped.body));
        }
        (content, rest)
    }

    /// A body of any arguments and no blocks.
    pub fn attributes(&mut self, body: &Body) -> Content {
        let content = self.diagnostics.keep(body.content(&|_| None)).unwrap_or_default();
        for Block { kind, span, .. } in &content.blocks {
            self.error(span, "Blocks are not allowed here", format!("To set an argument, write {kind} = {{ ... }}."));
        }
        content
    }

    /// The block of a kind that may appear at most once.
    pub fn single<'a>(&mut self, content: &'a Content, kind: &'a str) -> Option<&'a Block> {
        let mut blocks = content.blocks_of(kind);
        let first = blocks.next()?;
        blocks.for_each(|block| self.duplicate(format_args!("{kind} block"), &block.span, &first.span));
        Some(first)
    }

    /// Refuses the arguments and blocks with these names.
    pub fn forbid(&mut self, content: &Content, names: &[&str], reason: &str) {
        let attributes = content.attributes.iter().map(|attribute| (&attribute.name, &attribute.name_span));
        let blocks = content.blocks.iter().map(|block| (&block.kind, &block.span));
        for (name, span) in attributes.chain(blocks).filter(|(name, _)| names.contains(&&***name)) {
            self.error(span, format!("\"{name}\" is not allowed here"), reason);
        }
    }

    pub fn required(&mut self, block: &Block, content: &Content, name: &str) -> Option<Arc<Expr>> {
        if self.unreadable.as_ref() == Some(block.body.span()) {
            return None;
        }
        optional(content, name).or_else(|| {
            let hint = format!("Add {name} = ... to this {} block.", block.kind);
            self.refuse(&block.span, format!("Missing argument \"{name}\""), hint)
        })
    }

    pub fn flag(&mut self, content: &Content, name: &str) -> Option<bool> {
        self.setting(&content.attribute(name)?.expr, name, &Type::Bool)?.as_bool()
    }

    pub fn text(&mut self, content: &Content, name: &str) -> Option<String> {
        self.setting(&content.attribute(name)?.expr, name, &Type::String)?.as_str().map(String::from)
    }

    pub fn setting(&mut self, expr: &Expr, name: &str, ty: &Type) -> Option<Value> {
        let value = self.diagnostics.keep(constant(expr))?;
        let hint = if *ty == Type::Bool { "Write true or false." } else { "Write a string." };
        let converted = convert(&value, ty).ok().filter(|value| !value.is_null());
        converted.or_else(|| self.refuse(&expr.span, format!("Invalid value for \"{name}\""), hint))
    }

    pub fn check_labels(&mut self, block: &Block) {
        block.labels.iter().for_each(|label| self.check_name(label, &block.span));
    }

    pub fn check_name(&mut self, name: &str, span: &Span) {
        if !is_identifier(name) {
            let hint = "Start with a letter or _, and use only letters, digits, _ and -.";
            self.error(span, format!("Invalid name {name:?}"), hint);
        }
    }
}

pub(super) fn optional(content: &Content, name: &str) -> Option<Arc<Expr>> {
    content.attribute(name).map(|attribute| attribute.expr.clone())
}

/// Evaluates an expression that may use no name and no function. An error quotes neither: it may be an unquoted secret.
pub(super) fn constant(expr: &Expr) -> Result<Value> {
    let expr = expr.without_json_templates();
    let mut errors = Diagnostics::new();
    let mut refuse = |summary: &str, span: &Span| {
        errors.push(Diagnostic::error(summary).at(span).hint("Write a constant value. Text needs double quotes."));
    };
    expr.traversals(&mut |traversal| refuse("References are not allowed here", &traversal.span));
    expr.calls(&mut |_, span| refuse("Function calls are not allowed here", span));
    errors.or(())?;
    Evaluator::constant().evaluate(&expr, &NoScope)
}

/// For messages about a line that may hold a secret.
pub(super) fn hide_source(errors: Diagnostics) -> Diagnostics {
    errors.map(|error| Diagnostic { hide_source: true, notes: Vec::new(), ..error })
}

fn unknown_argument(name: &str, shape: &Shape) -> Diagnostic {
    let error = Diagnostic::error(format!("Unknown argument \"{name}\""));
    if shape.labels(name).is_some() {
        return error.hint(format!("\"{name}\" is a block: remove the \"=\"."));
    }
    error.hint(choices("arguments", shape.attributes)).suggest(name, [shape.attributes, &shape.kinds()].concat())
}

fn unknown_block(kind: &str, shape: &Shape) -> Diagnostic {
    let error = Diagnostic::error(format!("Unknown block \"{kind}\""));
    if shape.attributes.contains(&kind) {
        return error.hint(format!("\"{kind}\" is an argument: write {kind} = ..."));
    }
    error.hint(choices("blocks", &shape.kinds())).suggest(kind, shape.kinds())
}

fn choices(what: &str, names: &[&str]) -> String {
    if names.is_empty() {
        format!("No {what} belong here.")
    } else {
        format!("The {what} here are: {}.", names.join(", "))
    }
}

fn wrong_labels(kind: &str, labels: &[&str]) -> Diagnostic {
    let labels: String = labels.iter().map(|label| format!(" \"{label}\"")).collect();
    Diagnostic::error(format!("Wrong number of labels for a {kind} block"))
        .hint(format!("Write it as {kind}{labels} {{ ... }}."))
}
