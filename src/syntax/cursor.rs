//! The parser's position in the text: white space, names, spans and errors.

use std::sync::Arc;

use super::{Expr, ExprKind, MAX_HEIGHT, MAX_NESTING};
use crate::diagnostic::{Diagnostic, Diagnostics, SourceFile, Span};

/// Boxed, to keep the frames of the recursive descent small.
pub(super) type Failure = Box<Diagnostic>;
pub(super) type Parsed<T> = Result<T, Failure>;

impl From<Failure> for Diagnostics {
    fn from(failure: Failure) -> Self {
        (*failure).into()
    }
}

pub(super) struct Parser<'a> {
    file: &'a Arc<SourceFile>,
    pub text: &'a str,
    pub at: usize,
    /// Where the last token ended. Looking ahead moves `at` past white space, but not this.
    pub token_end: usize,
    /// Stands for every span when `text` is not the file's own: a JSON string with its escapes decoded.
    fixed_span: Option<&'a Span>,
    /// Inside brackets, a line break is white space.
    pub in_brackets: bool,
    pub depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(file: &'a Arc<SourceFile>) -> Self {
        let at = if file.text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        Self { file, text: &file.text, at, token_end: at, fixed_span: None, in_brackets: false, depth: 0 }
    }

    /// A parser for `text`, the contents of the string at `span`.
    pub fn in_string(text: &'a str, span: &'a Span) -> Self {
        let whole = Self::new(span.file());
        let inside = span.range().start + 1..span.range().end.saturating_sub(1);
        match whole.text.get(..inside.end) {
            Some(before) if before.get(inside.start..) == Some(text) => {
                Self { text: before, at: inside.start, token_end: inside.start, ..whole }
            }
            _ => Self { text, at: 0, token_end: 0, fixed_span: Some(span), ..whole },
        }
    }

    pub fn rest(&self) -> &'a str {
        self.slice(self.at, self.text.len())
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    pub fn slice(&self, start: usize, end: usize) -> &'a str {
        self.text.get(start..end).unwrap_or_default()
    }

    /// Consumes a token of `length` bytes.
    pub fn advance(&mut self, length: usize) {
        self.at += length;
        self.token_end = self.at;
    }

    /// Skips white space and comments, and returns what follows.
    pub fn ahead(&mut self) -> &'a [u8] {
        self.skip(self.in_brackets)
    }

    pub fn skip(&mut self, line_breaks: bool) -> &'a [u8] {
        loop {
            let bytes = self.bytes();
            self.at += match bytes {
                [b' ' | b'\t', ..] => 1,
                [b'\n', ..] | [b'\r', b'\n', ..] if line_breaks => 1,
                [b'#', ..] | [b'/', b'/', ..] => memchr::memchr(b'\n', bytes).unwrap_or(bytes.len()),
                [b'/', b'*', comment @ ..] => match memchr::memmem::find(comment, b"*/") {
                    Some(length) => length + 4,
                    None => return bytes,
                },
                _ => return bytes,
            };
        }
    }

    pub fn at_line_end(&mut self) -> bool {
        matches!(self.skip(false), [] | [b'\n', ..] | [b'\r', b'\n', ..])
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let ahead = self.ahead();
        // A lone `=` or `:` is not the first half of a longer token.
        let longer = token.len() == 1 && matches!(ahead, [b'=', b'=' | b'>', ..] | [b':', b':', ..]);
        let found = ahead.starts_with(token.as_bytes()) && !longer;
        if found {
            self.advance(token.len());
        }
        found
    }

    pub fn expect(&mut self, token: &str, expected: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(expected)) }
    }

    pub fn name(&mut self) -> Option<&'a str> {
        self.ahead();
        let name = leading_name(self.rest())?;
        self.advance(name.len());
        Some(name)
    }

    pub fn expect_name(&mut self, expected: &str) -> Parsed<&'a str> {
        self.name().ok_or_else(|| self.expected(expected))
    }

    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        let found = self.ahead().starts_with(keyword.as_bytes()) && leading_name(self.rest()) == Some(keyword);
        if found {
            self.advance(keyword.len());
        }
        found
    }

    pub fn span(&self, start: usize, end: usize) -> Span {
        self.fixed_span.cloned().unwrap_or_else(|| Span::new(self.file, start..end))
    }

    /// From `start` to the end of the last token.
    pub fn span_from(&self, start: usize) -> Span {
        self.span(start, self.token_end)
    }

    pub fn node(&self, start: usize, kind: ExprKind) -> Expr {
        Expr { kind, span: self.span_from(start) }
    }

    /// Goes one level deeper. The caller lowers `depth` again when it succeeds.
    pub fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING { Err(too_deep(&self.here(), MAX_NESTING)) } else { Ok(()) }
    }

    /// The character at the cursor.
    pub fn here(&self) -> Span {
        let width = self.rest().chars().next().filter(|c| !matches!(c, '\r' | '\n')).map_or(0, char::len_utf8);
        self.span(self.at, self.at + width)
    }

    /// An error at the cursor. It never quotes names or strings, since a file of variables holds secrets.
    pub fn expected(&self, expected: &str) -> Failure {
        let rest = self.rest();
        let (found, hint) = match rest.chars().next() {
            None => ("the end of the text".into(), None),
            _ if rest.starts_with('\n') || rest.starts_with("\r\n") => ("the end of the line".into(), None),
            Some('#' | '/') if self.file.name.ends_with(".json") => {
                ("a comment".into(), Some("JSON has none. In a block, a property named \"//\" is ignored."))
            }
            _ if rest.starts_with("/*") => ("a comment with no end".into(), Some("Close it with */.")),
            _ if leading_name(rest).is_some() => ("a name".into(), None),
            Some('"') => ("a string".into(), None),
            Some('0'..='9') => ("a number".into(), None),
            Some('\0') => ("a zero byte".into(), Some("The file may be in UTF-16. Save it as UTF-8.")),
            Some('\r') => ("a carriage return".into(), Some("Save the file with LF or CRLF line ends.")),
            Some('\'' | '`' | '‘' | '’' | '“' | '”') => {
                ("another kind of quote".into(), Some("Write strings in straight double quotes: \"text\"."))
            }
            Some(';') => ("a semicolon".into(), Some("Put each argument on its own line.")),
            Some(' ' | '\t') => ("a space".into(), None),
            Some(symbol) if symbol.is_ascii_graphic() => (format!("\"{symbol}\""), None),
            Some(other) => (format!("the character U+{:04X}", u32::from(other)), Some("Delete it, or type it again.")),
        };
        let error = Diagnostic::error(format!("Expected {expected}, but found {found}")).at(&self.here());
        Box::new(Diagnostic { hint: hint.map(String::from), ..error })
    }
}

pub(super) fn failure(summary: &str, span: &Span, hint: &str) -> Failure {
    Box::new(Diagnostic::error(summary).at(span).hint(hint))
}

/// Refuses a tree that is too tall for the code that recurses over it.
pub(super) fn check_height(expr: Expr) -> Parsed<Expr> {
    if expr.height() > MAX_HEIGHT { Err(too_deep(&expr.span, MAX_HEIGHT)) } else { Ok(expr) }
}

fn too_deep(span: &Span, limit: usize) -> Failure {
    failure(&format!("Nesting is deeper than {limit} levels"), span, "Move the inner parts to local values.")
}

/// Whether `text` can be written as a name, with no quotes.
pub fn is_identifier(text: &str) -> bool {
    leading_name(text).is_some_and(|name| name.len() == text.len())
}

pub(super) fn leading_name(text: &str) -> Option<&str> {
    if !text.starts_with(|first| first == '_' || unicode_ident::is_xid_start(first)) {
        return None;
    }
    let ascii = text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')).count();
    let rest = text.get(ascii..)?;
    text.get(..ascii + rest.find(|c| c != '-' && !unicode_ident::is_xid_continue(c)).unwrap_or(rest.len()))
}
