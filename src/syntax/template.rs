//! Parsing templates: quoted strings, heredocs and template files.
//!
//! A template is first read as a flat list of pieces, since strip markers and indentation ignore how directives nest.

use std::borrow::Cow;
use std::iter::Peekable;
use std::mem::replace;
use std::vec::IntoIter;

use super::cursor::{Parsed, Parser, check_height, failure, leading_name};
use super::text::{dedent, narrow, trim_line_end};
use super::{Conditional, Expr, ExprKind, For};
use crate::diagnostic::{Span, Str};
use crate::value::Value;

#[derive(Clone, Copy)]
enum Form<'a> {
    Quoted,
    Heredoc { marker: &'a str },
    Bare,
}

struct Piece<'a> {
    kind: PieceKind<'a>,
    span: Span,
}

enum PieceKind<'a> {
    /// Outside quotes, at most one line.
    Text(Cow<'a, str>),
    Interpolation(Expr),
    If(Expr),
    For(Box<(Option<Str>, Str, Expr)>),
    /// `else`, `endif` or `endfor`.
    End(&'a str),
}

type Pieces<'a> = Peekable<IntoIter<Piece<'a>>>;

impl<'a> Piece<'a> {
    fn text(&mut self) -> Option<&mut Cow<'a, str>> {
        if let PieceKind::Text(text) = &mut self.kind { Some(text) } else { None }
    }
}

impl<'a> Parser<'a> {
    pub fn whole_template(&mut self) -> Parsed<Expr> {
        let start = self.at;
        let pieces = self.pieces(Form::Bare)?;
        let kind = self.assemble(pieces)?;
        check_height(self.node(start, kind))
    }

    pub fn quoted_template(&mut self) -> Parsed<ExprKind> {
        self.advance(1);
        let start = self.at;
        // Most strings are plain text, which needs no list of pieces.
        let text = self.quoted_text()?;
        if self.at_end_of(Form::Quoted) {
            return Ok(ExprKind::Literal(Value::string(text)));
        }
        self.at = start;
        let pieces = self.pieces(Form::Quoted)?;
        self.assemble(pieces)
    }

    pub fn heredoc(&mut self) -> Parsed<ExprKind> {
        let indented = self.bytes().starts_with(b"<<-");
        self.advance(if indented { 3 } else { 2 });
        let marker = leading_name(self.rest()).ok_or_else(|| self.expected("the heredoc's marker, such as EOT"))?;
        self.advance(marker.len());
        match self.bytes() {
            [b'\n', ..] => self.advance(1),
            [b'\r', b'\n', ..] => self.advance(2),
            _ => return Err(self.expected("a line break right after the heredoc's marker")),
        }
        let mut pieces = self.pieces(Form::Heredoc { marker })?;
        if indented {
            dedent(pieces.iter_mut().map(Piece::text));
        }
        self.assemble(pieces)
    }

    fn pieces(&mut self, form: Form<'a>) -> Parsed<Vec<Piece<'a>>> {
        let opening = self.at;
        let mut pieces: Vec<Piece> = Vec::new();
        let mut strip_next = false;
        while !self.at_end_of(form) {
            let start = self.at;
            let kind = match (self.bytes(), form) {
                ([b'$' | b'%', b'{', rest @ ..], _) => {
                    if let (Some(b'~'), Some(text)) = (rest.first(), pieces.last_mut().and_then(Piece::text)) {
                        narrow(text, if matches!(form, Form::Quoted) { str::trim_end } else { trim_line_end });
                    }
                    self.sequence(&mut strip_next)?
                }
                ([], Form::Heredoc { .. }) => {
                    let span = self.span(self.slice(0, opening).rfind("<<").unwrap_or(opening), opening - 1);
                    let hint = "End it with a line that holds only its marker.";
                    return Err(failure("This heredoc has no end", &span, hint));
                }
                _ => self.text_piece(form, replace(&mut strip_next, false))?,
            };
            pieces.push(Piece { kind, span: self.span_from(start) });
        }
        Ok(pieces)
    }

    fn text_piece(&mut self, form: Form, strip: bool) -> Parsed<PieceKind<'a>> {
        let mut text = if matches!(form, Form::Quoted) { self.quoted_text()? } else { self.line_text() };
        if strip {
            narrow(&mut text, str::trim_start);
        }
        Ok(PieceKind::Text(text))
    }

    /// Consumes the template's closing quote or marker, if it is next.
    fn at_end_of(&mut self, form: Form) -> bool {
        let rest = self.rest();
        let length = match form {
            Form::Quoted => rest.starts_with('"').then_some(1),
            Form::Bare => rest.is_empty().then_some(0),
            Form::Heredoc { marker } if self.slice(0, self.at).ends_with('\n') => {
                let line = rest.lines().next().unwrap_or_default();
                (line.trim() == marker).then_some(line.len())
            }
            Form::Heredoc { .. } => None,
        };
        length.map(|length| self.advance(length)).is_some()
    }

    /// Reads a `${ }` or a `%{ }`, and notes whether it ends in a strip marker.
    fn sequence(&mut self, strip_next: &mut bool) -> Parsed<PieceKind<'a>> {
        let is_directive = self.bytes().starts_with(b"%");
        self.advance(if matches!(self.bytes(), [_, _, b'~', ..]) { 3 } else { 2 });
        let outer = replace(&mut self.in_brackets, true);
        let kind = if is_directive { self.directive()? } else { PieceKind::Interpolation(self.expression()?) };
        *strip_next = self.eat("~}");
        if !*strip_next && !self.eat("}") {
            let mut error = self.expected(if is_directive { "\"}\" to close \"%{\"" } else { "\"}\" to close \"${\"" });
            error.hint.get_or_insert_with(|| "To write ${ or %{ as plain text, write $${ or %%{.".into());
            return Err(error);
        }
        self.in_brackets = outer;
        Ok(kind)
    }

    fn directive(&mut self) -> Parsed<PieceKind<'a>> {
        let start = self.at;
        match self.name() {
            Some("if") => Ok(PieceKind::If(self.expression()?)),
            Some("for") => Ok(PieceKind::For(Box::new(self.for_header()?))),
            Some(word @ ("else" | "endif" | "endfor")) => Ok(PieceKind::End(word)),
            _ => {
                let hint = "The directives are if, else, endif, for and endfor. To write %{ as plain text, write %%{.";
                Err(failure("Unknown template directive", &self.span_from(start), hint))
            }
        }
    }

    fn assemble(&mut self, mut pieces: Vec<Piece<'a>>) -> Parsed<ExprKind> {
        if let [Piece { kind: PieceKind::Interpolation(_), .. }] = pieces[..]
            && let Some(Piece { kind: PieceKind::Interpolation(expr), .. }) = pieces.pop()
        {
            return Ok(ExprKind::Wrapped(Box::new(expr)));
        }
        let mut pieces = pieces.into_iter().peekable();
        let template = self.parts(&mut pieces)?;
        match pieces.next() {
            Some(Piece { span, .. }) => {
                Err(failure("This directive closes nothing", &span, "Add the %{ if } or %{ for } that it belongs to."))
            }
            None => Ok(template),
        }
    }

    /// Joins pieces into a template, up to an `else`, `endif` or `endfor` that closes an outer directive.
    fn parts(&mut self, pieces: &mut Pieces<'a>) -> Parsed<ExprKind> {
        let mut parts = Vec::new();
        let mut only_text = true;
        while let Some(Piece { kind, mut span }) = pieces.next_if(|piece| !matches!(piece.kind, PieceKind::End(_))) {
            only_text &= matches!(kind, PieceKind::Text(_));
            parts.push(match kind {
                PieceKind::Text(mut text) => {
                    while let Some(Piece { kind: PieceKind::Text(more), span: last }) =
                        pieces.next_if(|piece| matches!(piece.kind, PieceKind::Text(_)))
                    {
                        text.to_mut().push_str(&more);
                        span = span.to(&last);
                    }
                    Expr { kind: ExprKind::Literal(Value::string(text)), span }
                }
                PieceKind::Interpolation(expr) => expr,
                PieceKind::If(condition) => self.if_directive(condition, &span, pieces)?,
                PieceKind::For(header) => self.for_directive(*header, &span, pieces)?,
                PieceKind::End(_) => break,
            });
        }
        if only_text {
            return Ok(parts.pop().map_or_else(|| ExprKind::Literal(Value::string("")), |text| text.kind));
        }
        Ok(ExprKind::Template(parts))
    }

    /// The template after the directive at `opening`, with the word and the span of the directive that ends it.
    fn arm(&mut self, opening: &Span, ends: &[&str], pieces: &mut Pieces<'a>) -> Parsed<(Expr, &'a str, Span)> {
        self.descend()?;
        let kind = self.parts(pieces)?;
        self.depth -= 1;
        match pieces.next() {
            Some(Piece { kind: PieceKind::End(word), span }) if ends.contains(&word) => {
                Ok((Expr { kind, span: opening.to(&span) }, word, span))
            }
            _ => {
                let hint = format!("End it with %{{ {} }}.", ends.last().unwrap_or(&""));
                Err(failure("This directive is not closed", opening, &hint))
            }
        }
    }

    fn if_directive(&mut self, condition: Expr, opening: &Span, pieces: &mut Pieces<'a>) -> Parsed<Expr> {
        let (then, word, end) = self.arm(opening, &["else", "endif"], pieces)?;
        let otherwise = match word {
            "else" => self.arm(&end, &["endif"], pieces)?.0,
            _ => Expr { kind: ExprKind::Literal(Value::string("")), span: end },
        };
        let span = opening.to(&otherwise.span);
        Ok(Expr { kind: ExprKind::Conditional(Box::new(Conditional { condition, then, otherwise })), span })
    }

    fn for_directive(
        &mut self,
        (key_name, value_name, collection): (Option<Str>, Str, Expr),
        opening: &Span,
        pieces: &mut Pieces<'a>,
    ) -> Parsed<Expr> {
        let value = self.arm(opening, &["endfor"], pieces)?.0;
        let span = value.span.clone();
        let each = For { key_name, value_name, collection, key: None, value, filter: None, group: false };
        let tuple = Expr { kind: ExprKind::For(Box::new(each)), span: span.clone() };
        Ok(Expr { kind: ExprKind::Join(Box::new(tuple)), span })
    }
}
