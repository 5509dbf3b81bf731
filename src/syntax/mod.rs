//! Text to syntax tree, native and JSON.

mod ast;
mod body;
mod cursor;
mod expression;
mod inspect;
mod json;
mod structure;
mod template;
#[cfg(test)]
mod tests;
mod text;

use std::sync::Arc;

pub use ast::{
    Access, BinaryOperator, Call, Conditional, Expr, ExprKind, For, FunctionName, JsonString, ObjectItem, Step,
    StepKind, Traversal, UnaryOperator,
};
pub use body::{Attribute, Block, Body, Content};
pub use cursor::is_identifier;

use crate::diagnostic::{Diagnostic, Result, SourceFile, Span};
use cursor::Parser;

/// The largest file that loam parses, in bytes.
pub const MAX_FILE_SIZE: usize = 32 << 20;
/// How deeply blocks, brackets, templates and conditionals may nest in one another.
pub const MAX_NESTING: usize = 128;
/// The height of the tallest expression tree, in which operators count as levels too.
pub const MAX_HEIGHT: usize = 256;

/// Turns the bytes of a file into text, which must be UTF-8.
pub fn decode(name: &str, bytes: Vec<u8>) -> Result<Arc<SourceFile>> {
    check_size(name, bytes.len())?;
    let error = match String::from_utf8(bytes) {
        Ok(text) => return Ok(SourceFile::new(name, text)),
        Err(error) => error,
    };
    let detail = match encoding_rs::Encoding::for_bom(error.as_bytes()) {
        Some((encoding, _)) if encoding != encoding_rs::UTF_8 => format!("It is encoded as {}.", encoding.name()),
        _ => {
            let valid = error.as_bytes().iter().take(error.utf8_error().valid_up_to());
            let line = valid.filter(|byte| **byte == b'\n').count() + 1;
            format!("Line {line} has a character in another encoding, such as Windows-1252.")
        }
    };
    Err(Diagnostic::error(format!("{name} is not UTF-8 text")).detail(detail).hint("Save the file as UTF-8.").into())
}

/// Parses a file of attributes and blocks: JSON when its name ends in `.json`, native syntax otherwise.
pub fn parse_file(file: &Arc<SourceFile>) -> Result<Body> {
    let mut parser = parser(file)?;
    if file.name.ends_with(".json") { Ok(parser.json_file()?) } else { parser.file() }
}

/// Parses text that is one expression.
pub fn parse_expression(file: &Arc<SourceFile>) -> Result<Expr> {
    Ok(parser(file)?.whole_expression()?)
}

/// Parses text that is one template, with no quotes around it.
pub fn parse_template(file: &Arc<SourceFile>) -> Result<Expr> {
    Ok(parser(file)?.whole_template()?)
}

/// Parses `text`, the contents of the string at `span`, as an expression.
pub fn parse_quoted(text: &str, span: &Span) -> Result<Expr> {
    Ok(Parser::in_string(text, span).whole_expression()?)
}

fn parser(file: &Arc<SourceFile>) -> Result<Parser<'_>> {
    check_size(&file.name, file.text.len())?;
    Ok(Parser::new(file))
}

fn check_size(name: &str, size: usize) -> Result<()> {
    if size <= MAX_FILE_SIZE {
        return Ok(());
    }
    Err(Diagnostic::error(format!("{name} is too large"))
        .detail(format!("The limit for one file is {} MiB.", MAX_FILE_SIZE >> 20))
        .hint("Split it into several files.")
        .into())
}
