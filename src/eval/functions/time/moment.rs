//! RFC 3339 timestamps.

use std::fmt;
use std::sync::LazyLock;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use regex::Regex;

/// The calendar repeats every 400 years, which lets sums pass the year 9999, where `jiff` stops.
const CYCLE_YEARS: i16 = 400;

static SYNTAX: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?-u)^(\d{4})-(\d\d)-(\d\d)T(\d\d?):(\d\d):(\d\d)(?:[.,](\d{1,9})\d*)?(?:Z|([+-])(\d\d):(\d\d))$").ok()
});

#[derive(Clone, Copy)]
pub struct Moment {
    /// The time on the clock, `CYCLE_YEARS` earlier than written.
    clock: DateTime,
    offset_minutes: i32,
}

impl Moment {
    pub fn parse(text: &str) -> Option<Self> {
        let two_digit_hour = text.as_bytes().get(13) == Some(&b':');
        Self::parse_loosely(text).filter(|moment| {
            two_digit_hour && !text.contains(',') && !text.ends_with("60") && moment.offset_minutes.abs() < 24 * 60
        })
    }

    /// Also takes a one-digit hour, a decimal comma and an offset up to 24:60, as `timecmp` does.
    pub fn parse_loosely(text: &str) -> Option<Self> {
        let parts = SYNTAX.as_ref()?.captures(text)?;
        let part = |group| parts.get(group).map_or("0", |part| part.as_str());
        let small = |group| part(group).parse::<i8>().ok();
        let year = part(1).parse::<i16>().ok()? - CYCLE_YEARS;
        let nanoseconds = format!("{:0<9}", part(7)).parse().ok()?;
        let clock = DateTime::new(year, small(2)?, small(3)?, small(4)?, small(5)?, small(6)?, nanoseconds).ok()?;
        let (hours, minutes) = (small(9).filter(|hours| *hours <= 24)?, small(10).filter(|minutes| *minutes <= 60)?);
        let offset = i32::from(hours) * 60 + i32::from(minutes);
        Some(Self { clock, offset_minutes: if part(8) == "-" { -offset } else { offset } })
    }

    pub fn checked_add(self, duration: SignedDuration) -> Option<Self> {
        Some(Self { clock: self.clock.checked_add(duration).ok()?, ..self })
    }

    /// Orders moments whatever their offsets.
    pub fn instant(self) -> SignedDuration {
        self.clock.duration_since(DateTime::ZERO) - SignedDuration::from_mins(self.offset_minutes.into())
    }

    fn year(self) -> i16 {
        self.clock.year() + CYCLE_YEARS
    }

    fn offset(self, separator: &str) -> String {
        let (sign, minutes) = (if self.offset_minutes < 0 { '-' } else { '+' }, self.offset_minutes.abs());
        format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
    }

    /// What a run of one letter stands for in `formatdate`.
    pub fn field(self, verb: &str) -> Option<String> {
        let directive = match verb {
            "YYYY" => return Some(format!("{:04}", self.year())),
            "YY" => return Some(format!("{:02}", self.year() % 100)),
            "Z" if self.offset_minutes == 0 => "Z",
            "ZZZ" if self.offset_minutes == 0 => "UTC",
            "Z" | "ZZZZZ" => return Some(self.offset(":")),
            "ZZZ" | "ZZZZ" => return Some(self.offset("")),
            "MMMM" => "%B",
            "MMM" => "%b",
            "MM" => "%m",
            "M" => "%-m",
            "DD" => "%d",
            "D" => "%-d",
            "EEEE" => "%A",
            "EEE" => "%a",
            "hh" => "%H",
            "h" => "%-H",
            "HH" => "%I",
            "H" => "%-I",
            "AA" => "%p",
            "aa" => "%P",
            "mm" => "%M",
            "m" => "%-M",
            "ss" => "%S",
            "s" => "%-S",
            _ => return None,
        };
        Some(self.clock.strftime(directive).to_string())
    }
}

/// Without fractions of a second.
impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.year() < 0 { "-" } else { "" };
        let zone = self.field("Z").unwrap_or_default();
        write!(f, "{sign}{:04}-{}{zone}", self.year().abs(), self.clock.strftime("%m-%dT%H:%M:%S"))
    }
}
