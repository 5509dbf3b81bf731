//! Durations as Go writes them, such as `1h30m` or `-0.5s`.

use jiff::SignedDuration;

pub fn parse(text: &str) -> Option<SignedDuration> {
    let mut rest = text.trim_prefix(['-', '+']);
    if rest == "0" {
        return Some(SignedDuration::ZERO);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total: i128 = 0;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        total += nanoseconds(number, unit_length(unit)?)?;
        rest = after;
        if rest.is_empty() {
            let signed = if text.starts_with('-') { -total } else { total };
            return i64::try_from(signed).ok().map(SignedDuration::from_nanos);
        }
    }
}

fn unit_length(unit: &str) -> Option<u64> {
    Some(match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    })
}

fn nanoseconds(number: &str, unit: u64) -> Option<i128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() && fraction.is_empty() || fraction.contains('.') {
        return None;
    }
    let digits = |text: &str| if text.is_empty() { Some(0) } else { text.parse::<u64>().ok() };
    let fraction = fraction.get(..18).unwrap_or(fraction);
    // In floating point, so that the last nanosecond rounds as it does in Go.
    let part = digits(fraction)? as f64 * (unit as f64 / 10f64.powi(fraction.len() as i32));
    Some(i128::from(digits(whole)?.checked_mul(unit)?) + part as i128)
}
