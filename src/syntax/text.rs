//! The literal text in templates: escapes, strip markers and heredoc indentation.

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;

use super::cursor::{Parsed, Parser, failure};

impl<'a> Parser<'a> {
    /// Reads the text of a quoted string, up to a `${`, a `%{` or the closing quote.
    pub fn quoted_text(&mut self) -> Parsed<Cow<'a, str>> {
        let mut text = Cow::Borrowed("");
        loop {
            self.take_text(&mut text, |byte| matches!(byte, b'"' | b'\\' | b'\n' | b'\r'));
            match self.bytes() {
                [b'\\', ..] => text.to_mut().push(self.escape()?),
                [b'"' | b'$' | b'%', ..] => return Ok(text),
                _ => {
                    let hint = "Close it with \" on the same line. For a line break, write \\n or use a heredoc.";
                    return Err(failure("This string has no closing quote", &self.here(), hint));
                }
            }
        }
    }

    /// Reads the text of a heredoc or a template file, up to a `${` or a `%{`, or through the end of the line.
    pub fn line_text(&mut self) -> Cow<'a, str> {
        let mut text = Cow::Borrowed("");
        let start = self.at;
        self.take_text(&mut text, |byte| byte == b'\n');
        if self.bytes().starts_with(b"\n") {
            self.advance(1);
            match &mut text {
                Cow::Borrowed(text) => *text = self.slice(start, self.at),
                Cow::Owned(text) => text.push('\n'),
            }
        }
        text
    }

    /// Appends to `text` up to a `${`, a `%{` or a byte that `stops`, decoding `$${` and `%%{`.
    fn take_text(&mut self, text: &mut Cow<'a, str>, stops: impl Fn(u8) -> bool) {
        let mut start = self.at;
        loop {
            let bytes = self.bytes();
            self.advance(bytes.iter().take_while(|&&byte| !stops(byte) && byte != b'$' && byte != b'%').count());
            match self.bytes() {
                [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => {
                    text.to_mut().push_str(self.slice(start, self.at));
                    start = self.at + 1;
                    self.advance(3);
                }
                [b'$' | b'%', rest @ ..] if !rest.starts_with(b"{") => self.advance(1),
                _ => break,
            }
        }
        match text {
            Cow::Borrowed(text) => *text = self.slice(start, self.at),
            Cow::Owned(text) => text.push_str(self.slice(start, self.at)),
        }
    }

    fn escape(&mut self) -> Parsed<char> {
        let code = |digits: usize| {
            let hex = self.rest().get(2..2 + digits).filter(|hex| hex.bytes().all(|b| b.is_ascii_hexdigit()))?;
            Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, 2 + digits))
        };
        let decoded = match self.bytes() {
            [_, b'n', ..] => Some(('\n', 2)),
            [_, b'r', ..] => Some(('\r', 2)),
            [_, b't', ..] => Some(('\t', 2)),
            [_, b'"', ..] => Some(('"', 2)),
            [_, b'\\', ..] => Some(('\\', 2)),
            [_, b'u', ..] => code(4),
            [_, b'U', ..] => code(8),
            _ => None,
        };
        let hint = r#"Write \\ for a backslash. The other escapes are \n, \r, \t, \", \uNNNN and \UNNNNNNNN."#;
        let (character, length) = decoded.ok_or_else(|| failure("Invalid escape sequence", &self.here(), hint))?;
        self.advance(length);
        Ok(character)
    }
}

/// Narrows `text` to the part that `keep` returns.
pub(super) fn narrow(text: &mut Cow<'_, str>, keep: impl Fn(&str) -> &str) {
    match text {
        Cow::Borrowed(text) => *text = keep(text),
        Cow::Owned(text) => *text = keep(text).to_owned(),
    }
}

/// What a `~` after `line` leaves of it. OpenTofu keeps a lone blank between a last `$` or `%` and the line break, and
/// a file that differs by one byte can replace a server.
pub(super) fn trim_line_end(line: &str) -> &str {
    let trimmed = line.trim_end();
    let Some(before_sign) = trimmed.strip_suffix(['$', '%']) else { return trimmed };
    let keeps_blank = match line.as_bytes().get(trimmed.len()..) {
        Some([b' ' | b'\t', b'\n'] | [b' ' | b'\t', b'\r', b'\n']) => true,
        Some(b"\r\n") => !before_sign.ends_with(['$', '%']),
        _ => false,
    };
    line.get(..trimmed.len() + usize::from(keeps_blank)).unwrap_or(trimmed)
}

/// Removes the indentation that the lines of a `<<-` heredoc share. `None` stands for a `${}` or a `%{}`.
///
/// Strip markers have been applied, so a line whose break was stripped runs on into the next.
pub(super) fn dedent<'p, 'a: 'p>(pieces: impl Iterator<Item = Option<&'p mut Cow<'a, str>>>) {
    let mut indented = Vec::new();
    let mut shared = usize::MAX;
    let mut starts_line = true;
    for piece in pieces {
        let ends_line = piece.as_ref().is_some_and(|text| text.ends_with('\n'));
        match piece {
            _ if !starts_line => {}
            None => return,
            Some(text) if ends_line && text.trim_start().is_empty() => {}
            Some(text) => {
                shared = shared.min(text.chars().take_while(|c| c.is_whitespace()).count());
                indented.push(text);
            }
        }
        starts_line = ends_line;
    }
    for text in indented {
        narrow(text, |line| {
            line.grapheme_indices(true).nth(shared).and_then(|(at, _)| line.get(at..)).unwrap_or_default()
        });
    }
}
