//! Text from a cluster, made safe to show.

use std::fmt::{Display, Write as _};

use anstyle::{AnsiColor, Style};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::args::DataFormat;
use crate::diagnostic::{Diagnostic, Result};

/// Spells out what a terminal would obey, and what reorders text. The spelling is JSON's, so JSON keeps its meaning.
pub fn plain(text: &str) -> String {
    spell_out(text, &['\n', '\t'])
}

/// As [`plain`], on one line.
pub fn line(text: &str) -> String {
    spell_out(&text.replace(['\n', '\t'], " "), &[])
}

fn spell_out(text: &str, kept: &[char]) -> String {
    let mut safe = String::with_capacity(text.len());
    for each in text.chars() {
        let reorders =
            matches!(each, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (each.is_control() && !kept.contains(&each)) {
            let _ = write!(safe, "\\u{:04x}", u32::from(each));
        } else {
            safe.push(each);
        }
    }
    safe
}

pub fn plain_diagnostic(diagnostic: Diagnostic) -> Diagnostic {
    Diagnostic {
        summary: line(&diagnostic.summary),
        detail: plain(&diagnostic.detail),
        hint: diagnostic.hint.as_deref().map(plain),
        subject: diagnostic.subject.as_deref().map(line),
        ..diagnostic
    }
}

pub fn data(value: &impl Serialize, format: DataFormat) -> Result<String> {
    let text = match format {
        DataFormat::Json => serde_json::to_string_pretty(value).map(|json| json + "\n").map_err(|why| why.to_string()),
        DataFormat::Yaml => serde_saphyr::to_string(value).map_err(|why| why.to_string()),
    };
    Ok(plain(&text.map_err(|why| Diagnostic::error("Cannot write the output").detail(why))?))
}

/// What a colour means, on a terminal and on the page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Notice,
    Bad,
    Busy,
}

#[derive(Clone, Copy)]
pub struct Paint {
    pub color: bool,
}

impl Paint {
    /// One safe line, or a part of one.
    pub fn line(self, tone: Tone, text: impl Display) -> String {
        self.safe(tone, &line(&text.to_string()))
    }

    /// For text that is safe already.
    pub fn safe(self, tone: Tone, text: &str) -> String {
        let style = match tone {
            _ if !self.color => Style::new(),
            Tone::Plain => Style::new(),
            Tone::Strong => Style::new().bold(),
            Tone::Faint => AnsiColor::BrightBlack.on_default(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Notice => AnsiColor::Yellow.on_default(),
            Tone::Bad => AnsiColor::Red.on_default(),
            Tone::Busy => AnsiColor::Cyan.on_default(),
        };
        format!("{style}{text}{style:#}")
    }
}

/// As kubectl writes it, in the largest unit that gives two or more.
pub fn age(since: Timestamp) -> String {
    let seconds = Timestamp::now().duration_since(since).as_secs().max(0);
    let unit = [(86_400, 'd'), (3600, 'h'), (60, 'm')].into_iter().find(|(length, _)| seconds >= 2 * length);
    let (length, letter) = unit.unwrap_or((1, 's'));
    format!("{}{letter}", seconds / length)
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_are_spelled_out_and_json_keeps_its_meaning() {
        let hostile = "a\u{1b}[2J\r\u{9b}\u{7f}\u{202e}é\n";
        assert_eq!(super::plain(hostile), "a\\u001b[2J\\u000d\\u009b\\u007f\\u202eé\n");
        let json = super::plain(&serde_json::json!(hostile).to_string());
        assert_eq!(serde_json::from_str::<String>(&json).ok().as_deref(), Some(hostile));
    }
}
