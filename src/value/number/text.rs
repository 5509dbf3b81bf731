//! Numbers to and from decimal text, digit for digit as Go's `math/big` has them.

use std::fmt;

use dashu_int::UBig;

use super::arithmetic::quotient;
use super::{Float, MAX_MAGNITUDE, Number, NumberError, PARSED_PRECISION, Repr, Result};

impl Number {
    /// Reads `-1.5e3`, `1p4` (a binary exponent) or `Inf`. Takes no spaces and no other base.
    pub fn parse(text: &str) -> Result<Number> {
        let negative = text.starts_with('-');
        if let Ok(value) = text.parse::<i64>()
            && (value != 0 || !negative)
        {
            return Ok(Self(Repr::Small { value, precision: PARSED_PRECISION }));
        }
        let unsigned = text.trim_prefix(['-', '+']);
        if matches!(unsigned, "Inf" | "inf") {
            return Float::infinity(negative, PARSED_PRECISION).checked();
        }
        let (decimal, exponent) = unsigned.split_once(['e', 'E', 'p', 'P']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
        let digits = [whole, fraction].concat();
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        if !is_digits(&digits) || !is_digits(exponent.trim_prefix(['-', '+'])) {
            return Err(NumberError::Malformed);
        }
        let in_range = |exponent: &i64| exponent.unsigned_abs().max(digits.len() as u64) <= MAX_MAGNITUDE as u64;
        let exponent = exponent.parse().ok().filter(in_range).ok_or(NumberError::OutOfRange)?;
        let mantissa = UBig::from_str_radix(&digits, 10).map_err(|_| NumberError::Malformed)?;
        let twos = exponent - fraction.len() as i64;
        let fives = if unsigned.contains(['p', 'P']) { twos - exponent } else { twos };
        let scale = UBig::from(5u8).pow(fives.unsigned_abs() as usize);
        if fives >= 0 {
            Float::new(negative, mantissa * scale, twos, PARSED_PRECISION).checked()
        } else {
            quotient(negative, &mantissa, &scale, twos, PARSED_PRECISION).checked()
        }
    }

    /// Rounded to `count` significant digits, or else the fewest that identify the number at its precision.
    pub(super) fn digits(&self, count: Option<usize>) -> Digits {
        let float = self.float();
        let exact = || Digits::exact(float.negative, &float.mantissa, float.exponent);
        match count {
            Some(count) => exact().rounded(count as i64),
            None if self.small().is_some() || float.is_zero() => exact(),
            None => exact().shortest(&float),
        }
    }

    /// As Go's verbs `e`, `E`, `f`, `g` and `G` print it. With no `precision`, in the fewest digits.
    pub fn format(&self, verb: char, precision: Option<usize>) -> String {
        if self.is_infinite() {
            return if self.signum() < 0 { "-Inf" } else { "+Inf" }.to_owned();
        }
        let marker = if verb.is_ascii_uppercase() { 'E' } else { 'e' };
        match verb {
            'e' | 'E' => self.digits(precision.map(|places| places + 1)).scientific(marker, precision),
            'g' | 'G' => {
                let precision = precision.map(|count| count.max(1));
                let digits = self.digits(precision);
                let threshold = precision.unwrap_or(6) as i64;
                let is_plain = digits.digits.is_empty() || (-4..threshold).contains(&(digits.point - 1));
                if is_plain { digits.plain(None) } else { digits.scientific(marker, None) }
            }
            _ => {
                let float = self.float();
                let digits = match precision {
                    Some(places) => {
                        let exact = Digits::exact(float.negative, &float.mantissa, float.exponent);
                        let count = exact.point + places as i64;
                        exact.rounded(count)
                    }
                    None => self.digits(None),
                };
                digits.plain(precision)
            }
        }
    }
}

/// In full, with no exponent: what `tostring` gives.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.small() {
            Some(value) => write!(f, "{value}"),
            None => f.write_str(&self.format('f', None)),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The number `0.digits` times 10 to the power of `point`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Digits {
    negative: bool,
    /// In ASCII, with no zero at either end. Empty for zero.
    digits: Vec<u8>,
    point: i64,
}

impl Digits {
    fn exact(negative: bool, mantissa: &UBig, exponent: i64) -> Self {
        let shift = exponent.unsigned_abs() as usize;
        let scaled = if exponent >= 0 { mantissa << shift } else { mantissa * UBig::from(5u8).pow(shift) };
        let digits = scaled.to_string().into_bytes();
        let count = digits.len();
        Self { negative, digits, point: count as i64 + exponent.min(0) }.rounded_down(count)
    }

    fn at(&self, position: i64) -> u8 {
        usize::try_from(position).ok().and_then(|position| self.digits.get(position)).copied().unwrap_or(b'0')
    }

    fn rounded_down(mut self, count: usize) -> Self {
        self.digits.truncate(count);
        while self.digits.pop_if(|digit| *digit == b'0').is_some() {}
        if self.digits.is_empty() {
            self.point = 0;
        }
        self
    }

    fn rounded_up(mut self, count: usize) -> Self {
        if count >= self.digits.len() {
            return self;
        }
        self.digits.truncate(count);
        while self.digits.pop_if(|digit| *digit == b'9').is_some() {}
        match self.digits.last_mut() {
            Some(last) => *last += 1,
            None => (self.digits, self.point) = (vec![b'1'], self.point + 1),
        }
        self
    }

    /// To `count` digits, ties to even.
    fn rounded(self, count: i64) -> Self {
        let is_tie = self.at(count) == b'5' && count + 1 == self.digits.len() as i64;
        let is_up = if is_tie { self.at(count - 1) % 2 == 1 } else { self.at(count) >= b'5' };
        let count = usize::try_from(count).unwrap_or(0);
        if is_up { self.rounded_up(count) } else { self.rounded_down(count) }
    }

    /// Stops at the first digit that tells `float` from the numbers half a unit in the last place to either side.
    fn shortest(self, float: &Float) -> Self {
        let half_unit = float.magnitude() - i64::from(float.precision) - 1;
        let halves = float.scaled_to(half_unit);
        let lower = Self::exact(false, &(&halves - UBig::ONE), half_unit);
        let upper = Self::exact(false, &(&halves + UBig::ONE), half_unit);
        // An even mantissa wins ties, so the ends themselves read back as it.
        let has_ends = halves.trailing_zeros() > Some(1);
        for count in 1..=self.digits.len() {
            let [low, own, high] = [&lower, &self, &upper].map(|each| each.at(count as i64 - 1));
            let may_round_down = low != own || has_ends && count == lower.digits.len();
            let may_round_up = own != high && (has_ends || own + 1 < high || count < upper.digits.len());
            match (may_round_down, may_round_up) {
                (true, true) => return self.rounded(count as i64),
                (true, false) => return self.rounded_down(count),
                (false, true) => return self.rounded_up(count),
                (false, false) => {}
            }
        }
        self
    }

    /// With `whole` digits before the point, and `places` after it or else all that remain.
    fn with_point_after(&self, whole: i64, places: Option<usize>) -> String {
        let end = places.map_or(self.digits.len() as i64, |places| whole + places as i64);
        let mut text = String::from(if self.negative { "-" } else { "" });
        text.extend((whole.min(1) - 1..whole).map(|position| char::from(self.at(position))));
        text.extend((end > whole).then_some('.'));
        text.extend((whole..end).map(|position| char::from(self.at(position))));
        text
    }

    fn plain(&self, places: Option<usize>) -> String {
        self.with_point_after(self.point, places)
    }

    fn scientific(&self, marker: char, places: Option<usize>) -> String {
        let exponent = if self.digits.is_empty() { 0 } else { self.point - 1 };
        format!("{}{marker}{exponent:+03}", self.with_point_after(1, places))
    }
}
