//! Places in source files.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub struct SourceFile {
    pub name: String,
    pub text: String,
}

impl SourceFile {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into() })
    }

    /// Where the byte at `offset` lies.
    pub fn position(&self, offset: usize) -> Position {
        let byte = self.text.floor_char_boundary(offset);
        let before = &self.text[..byte];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Position {
            line: memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1,
            column: before[line_start..].chars().count() + 1,
            byte,
        }
    }
}

/// Prints only the name: the text may hold secrets.
impl fmt::Debug for SourceFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Lines and columns count from 1, bytes from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    pub byte: usize,
}

/// A range of bytes in one file.
#[derive(Clone)]
pub struct Span {
    file: Arc<SourceFile>,
    start: u32,
    end: u32,
}

impl Span {
    pub fn new(file: &Arc<SourceFile>, range: Range<usize>) -> Self {
        let narrow = |offset: usize| u32::try_from(offset).unwrap_or(u32::MAX);
        Self { file: file.clone(), start: narrow(range.start), end: narrow(range.end) }
    }

    pub fn file(&self) -> &Arc<SourceFile> {
        &self.file
    }

    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn text(&self) -> &str {
        self.file.text.get(self.range()).unwrap_or_default()
    }

    /// From the start of this span to the end of `last`.
    pub fn to(&self, last: &Span) -> Span {
        Self { file: self.file.clone(), start: self.start, end: last.end.max(self.start) }
    }

    pub fn start(&self) -> Position {
        self.file.position(self.start as usize)
    }

    pub fn end(&self) -> Position {
        self.file.position(self.end as usize)
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        (self.start, self.end, &self.file.name) == (other.start, other.end, &other.file.name)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { line, column, .. } = self.start();
        write!(f, "{}:{line}:{column}", self.file.name)
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
