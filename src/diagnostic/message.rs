//! One message, and a list of them.

use std::fmt;

use super::{Path, Result, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub severity: Severity,
    /// What is wrong, in a few words.
    pub summary: String,
    /// Why, in whole sentences. May be empty.
    pub detail: String,
    /// How to fix it.
    pub hint: Option<String>,
    pub span: Option<Span>,
    /// The span's line may hold a secret, so only its position is shown.
    pub hide_source: bool,
    /// Where inside a value or a block the problem lies.
    pub path: Path,
    /// The address of the object that it concerns.
    pub subject: Option<String>,
    /// It came from outside the module's own text, as a provider's does, so it may pass by itself.
    pub external: bool,
    /// The values involved, such as `var.size is 0`. Never a sensitive one.
    pub notes: Vec<String>,
}

impl Diagnostic {
    pub fn new(severity: Severity, summary: impl Into<String>) -> Self {
        Self {
            severity,
            summary: summary.into(),
            detail: String::new(),
            hint: None,
            span: None,
            hide_source: false,
            path: Path::default(),
            subject: None,
            external: false,
            notes: Vec::new(),
        }
    }

    pub fn error(summary: impl Into<String>) -> Self {
        Self::new(Severity::Error, summary)
    }

    pub fn warning(summary: impl Into<String>) -> Self {
        Self::new(Severity::Warning, summary)
    }

    pub fn detail(self, detail: impl fmt::Display) -> Self {
        Self { detail: detail.to_string(), ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Hints at the closest of `candidates`, if one is close to `name`.
    pub fn suggest<S: AsRef<str>>(self, name: &str, candidates: impl IntoIterator<Item = S>) -> Self {
        match super::did_you_mean(name, candidates) {
            Some(closest) => self.hint(format!("Did you mean \"{}\"?", closest.as_ref())),
            None => self,
        }
    }

    pub fn at(self, span: &Span) -> Self {
        Self { span: Some(span.clone()), ..self }
    }

    pub fn path(self, path: Path) -> Self {
        Self { path, ..self }
    }

    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self { subject: Some(subject.to_string()), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// One line, for a status condition or a log.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(span) = &self.span {
            write!(f, "{span}: ")?;
        }
        if let Some(subject) = &self.subject {
            write!(f, "{subject}: ")?;
        }
        f.write_str(&self.summary)?;
        if !self.detail.is_empty() {
            f.write_str(":")?;
            self.detail.split_whitespace().try_for_each(|word| write!(f, " {word}"))?;
        }
        self.hint.iter().try_for_each(|hint| write!(f, " ({hint})"))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(Diagnostic::is_error)
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.iter().filter(|each| each.is_error())
    }

    /// Keeps the failure, if `result` is one, so that the caller can go on and find more.
    pub fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|failure| self.extend(failure)).ok()
    }

    /// `Ok(value)` unless an error was collected. Warnings alone are dropped.
    pub fn or<T>(self, value: T) -> Result<T> {
        if self.has_errors() { Err(self) } else { Ok(value) }
    }

    pub fn map(self, change: impl FnMut(Diagnostic) -> Diagnostic) -> Self {
        self.0.into_iter().map(change).collect()
    }
}

impl std::ops::Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl std::ops::DerefMut for Diagnostics {
    fn deref_mut(&mut self) -> &mut [Diagnostic] {
        &mut self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, more: I) {
        self.0.extend(more);
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(all: I) -> Self {
        Self(all.into_iter().collect())
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// A line for each message.
impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> = self.0.iter().map(Diagnostic::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Diagnostics {}

/// For a file or folder that could not be used.
pub fn cannot(verb: &str, path: &std::path::Path, error: std::io::Error) -> Diagnostic {
    Diagnostic::error(format!("Cannot {verb} {}", path.display())).detail(error)
}
