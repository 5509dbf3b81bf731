//! The format of `validate -json`.

use serde_json::json;

use super::tree::Json;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span};

pub fn diagnostics_json(diagnostics: &Diagnostics) -> Result<String> {
    let errors = diagnostics.errors().count();
    Json::object()
        .with("format_version", "1.0")
        .with("valid", errors == 0)
        .with("error_count", json!(errors))
        .with("warning_count", json!(diagnostics.len() - errors))
        .with("diagnostics", diagnostics.iter().map(diagnostic).collect::<Json>())
        .pretty()
}

fn diagnostic(diagnostic: &Diagnostic) -> Json {
    let paragraphs = [&diagnostic.detail].into_iter().chain(&diagnostic.notes).chain(&diagnostic.hint);
    let detail: Vec<&str> = paragraphs.map(String::as_str).filter(|text| !text.is_empty()).collect();
    let span = diagnostic.span.as_ref();
    let range = span.map(|span| json!({"filename": span.file().name, "start": span.start(), "end": span.end()}));
    Json::object()
        .with("severity", if diagnostic.is_error() { "error" } else { "warning" })
        .with("summary", diagnostic.summary.as_str())
        .with("detail", Json::text(detail.join("\n\n")))
        .optional("address", diagnostic.subject.as_deref())
        .optional("range", range)
        .optional("snippet", span.filter(|_| !diagnostic.hide_source).map(snippet))
}

/// The whole lines that the span touches.
fn snippet(span: &Span) -> serde_json::Value {
    let text = &span.file().text;
    let (start, end) = (span.start(), span.end());
    let first = text[..start.byte].rfind('\n').map_or(0, |newline| newline + 1);
    let last = text[end.byte..].find(['\r', '\n']).map_or(text.len(), |newline| end.byte + newline);
    json!({
        "context": null,
        "code": text.get(first..last),
        "start_line": start.line,
        "highlight_start_offset": start.byte - first,
        "highlight_end_offset": end.byte.saturating_sub(first),
        "values": [],
    })
}
