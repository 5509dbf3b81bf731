//! Colour, or the lack of it.

use std::fmt::{self, Display};

use anstyle::AnsiColor;

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub color: bool,
}

impl Style {
    pub fn bold(self, text: impl Display) -> impl Display {
        self.paint(anstyle::Style::new().bold(), text)
    }

    pub fn success(self, text: impl Display) -> impl Display {
        self.paint(AnsiColor::Green.on_default().bold(), text)
    }

    pub(super) fn faint(self, text: impl Display) -> impl Display {
        self.tint(AnsiColor::BrightBlack, text)
    }

    pub(super) fn tint(self, color: AnsiColor, text: impl Display) -> impl Display {
        self.paint(color.on_default(), text)
    }

    fn paint(self, paint: anstyle::Style, text: impl Display) -> impl Display {
        fmt::from_fn(move |f| if self.color { write!(f, "{paint}{text}{paint:#}") } else { text.fmt(f) })
    }
}
