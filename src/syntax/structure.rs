//! Parsing native attributes and blocks, and finding the next one after an error.

use std::sync::Arc;

use super::body::repeated_attributes;
use super::cursor::{Parsed, Parser, check_height, failure, leading_name};
use super::{Attribute, Block, Body, Content};
use crate::diagnostic::{Diagnostics, Result, Span, Str};

/// Past this many errors in a file, the rest are more likely echoes than news.
const MAX_ERRORS: usize = 20;

impl Parser<'_> {
    pub fn file(&mut self) -> Result<Body> {
        // Where lines end in CR alone, a first comment would swallow the file, and an empty module destroys everything.
        if let Some(at) = self.text.trim_end().find('\r').filter(|_| !self.text.trim_end().contains('\n')) {
            self.at = at;
            return Err(self.expected("a line feed").into());
        }
        let mut errors = Diagnostics::new();
        let content = self.items(&mut errors);
        // After an error, a stray brace is most likely the end of what was skipped.
        while !self.bytes().is_empty() {
            if errors.is_empty() {
                errors.push(*self.expected("an argument or a block"));
            }
            self.advance(1);
            self.items(&mut errors);
        }
        errors.or(Body::native(content, self.span(0, 0)))
    }

    /// Reads up to a closing brace or the end of the file.
    fn items(&mut self, errors: &mut Diagnostics) -> Content {
        let mut content = Content::default();
        let depth = self.depth;
        while !matches!(self.skip(true), [] | [b'}', ..]) {
            let start = self.at;
            if let Err(error) = self.item(&mut content, errors) {
                errors.push(*error);
                self.recover(start);
                if errors.len() >= MAX_ERRORS || self.depth > super::MAX_NESTING {
                    self.at = self.text.len();
                }
                (self.depth, self.in_brackets) = (depth, false);
            }
        }
        errors.extend(repeated_attributes(&content.attributes).take(MAX_ERRORS.saturating_sub(errors.len())));
        content
    }

    fn item(&mut self, content: &mut Content, errors: &mut Diagnostics) -> Parsed<()> {
        let start = self.at;
        let name = self.expect_name("an argument or a block")?;
        if let Some(attribute) = self.attribute(start, name)? {
            content.attributes.push(attribute);
            return if self.at_line_end() { Ok(()) } else { Err(self.expected("a new line after the argument")) };
        }
        content.blocks.push(self.block(start, name, errors)?);
        if self.at_line_end() { Ok(()) } else { Err(self.expected("a new line after the block")) }
    }

    /// Reads `= value`, if that follows the name.
    fn attribute(&mut self, start: usize, name: &str) -> Parsed<Option<Attribute>> {
        let end = self.token_end;
        if !self.eat("=") {
            return Ok(None);
        }
        let expr = Arc::new(check_height(self.expression()?)?);
        Ok(Some(Attribute { name: name.into(), name_span: self.span(start, end), expr }))
    }

    fn block(&mut self, start: usize, kind: &str, errors: &mut Diagnostics) -> Parsed<Block> {
        let mut labels = Vec::new();
        while let Some(label) = self.label()? {
            labels.push(label);
        }
        let span = self.span_from(start);
        self.expect("{", if labels.is_empty() { "\"=\" or \"{\" after the name" } else { "\"{\" after the labels" })?;
        self.descend()?;
        let content = if self.at_line_end() { self.lines(&span, errors)? } else { self.single_line()? };
        self.depth -= 1;
        Ok(Block { kind: kind.into(), labels, body: Body::native(content, span.clone()), span })
    }

    fn label(&mut self) -> Parsed<Option<Str>> {
        if !self.eat("\"") {
            return Ok(self.name().map(Str::from));
        }
        let text = self.quoted_text()?;
        if !self.bytes().starts_with(b"\"") {
            return Err(failure("A label cannot be a template", &self.here(), "Write the label as plain text."));
        }
        self.advance(1);
        Ok(Some(text.into()))
    }

    fn lines(&mut self, header: &Span, errors: &mut Diagnostics) -> Parsed<Content> {
        let content = self.items(errors);
        if !self.eat("}") && errors.is_empty() {
            return Err(failure("This block has no closing brace", header, "Add a } where the block should end."));
        }
        Ok(content)
    }

    fn single_line(&mut self) -> Parsed<Content> {
        let mut content = Content::default();
        let start = self.at;
        let mut complete = true;
        if let Some(name) = self.name() {
            content.attributes.extend(self.attribute(start, name)?);
            complete = !content.attributes.is_empty();
        }
        if complete && self.eat("}") {
            return Ok(content);
        }
        let mut error = self.expected(if complete { "\"}\" on the same line" } else { "\"=\"" });
        error.hint.get_or_insert_with(|| "A block on one line holds one argument. Start a new line after {.".into());
        Err(error)
    }

    /// Moves to the next line that seems to start an item beside the broken one at `start`, or to end their block.
    /// Brackets cannot be trusted after an error, so this goes by indentation.
    fn recover(&mut self, start: usize) {
        let line_start = |at: usize| self.slice(0, at).rfind('\n').map_or(0, |newline| newline + 1);
        let indent = start - line_start(start);
        let mut at = line_start(self.at);
        for line in self.slice(at, self.text.len()).split_inclusive('\n') {
            let words = line.trim_start();
            let own_indent = line.len() - words.len();
            let starts_item = leading_name(words).is_some() && words.contains(['=', '{']);
            if at > start && (starts_item && own_indent <= indent || words.starts_with('}') && own_indent < indent) {
                break;
            }
            at += line.len();
        }
        self.at = at;
    }
}
