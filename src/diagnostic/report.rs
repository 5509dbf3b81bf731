//! A message with its source line, as a terminal or a log shows it.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{Diagnostic, Diagnostics, Severity};

impl Diagnostic {
    pub fn report(&self, color: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR.with_name("Error"),
            Severity::Warning => Level::WARNING.with_name("Warning"),
        };
        let mut group = Group::with_title(level.primary_title(&self.summary));
        if let Some(span) = &self.span {
            let file = span.file();
            group = if self.hide_source {
                let start = span.start();
                group.element(Origin::path(&file.name).line(start.line).char_column(start.column))
            } else {
                let range = span.start().byte..span.end().byte;
                let marker = AnnotationKind::Primary.span(range).label(self.subject.as_deref());
                group.element(Snippet::source(&file.text).path(&file.name).annotation(marker))
            };
        }
        let unlabelled = self.subject.iter().filter(|_| self.span.is_none() || self.hide_source);
        let group = group
            .elements(unlabelled.map(|subject| Level::NOTE.with_name("in").message(subject)))
            .elements(self.notes.iter().map(|note| Level::NOTE.message(note)))
            .elements((!self.detail.is_empty()).then(|| Level::NOTE.no_name().message(&self.detail)))
            .elements(self.hint.iter().map(|hint| Level::HELP.message(hint)));
        if color { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

impl Diagnostics {
    pub fn report(&self, color: bool) -> String {
        self.iter().map(|each| each.report(color) + "\n").collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use crate::diagnostic::{Diagnostic, SourceFile, Span};

    fn sample() -> Diagnostic {
        let file = SourceFile::new("main.tf", "a = 1\ntoken = \"hunter2\"\n");
        Diagnostic::error("Unsupported argument").at(&Span::new(&file, 6..11)).suggest("token", ["tokens"])
    }

    #[test]
    fn shows_the_line_and_the_hint() {
        let report = sample().report(false);
        for part in ["Error: Unsupported argument", "main.tf:2:1", "token = ", "^^^^^", "Did you mean \"tokens\"?"] {
            assert!(report.contains(part), "{part} is missing from\n{report}");
        }
    }

    #[test]
    fn a_hidden_line_shows_only_its_position() {
        let report = Diagnostic { hide_source: true, ..sample() }.report(false);
        assert!(report.contains("main.tf:2:1") && !report.contains("hunter2"), "{report}");
    }
}
