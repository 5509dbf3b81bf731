//! Binary floating-point numbers that each carry their own precision, as OpenTofu's do.
//!
//! Parsed numbers have 512 bits, integers that functions return have 64, and floats that they return have 53. A result
//! has the greater precision of its operands. Precision shows in how many digits a number prints.

mod arithmetic;
mod text;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use dashu_int::ops::BitTest;
use dashu_int::{IBig, Sign, UBig};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::ValueError;

const PARSED_PRECISION: u32 = 512;
const INTEGER_PRECISION: u32 = 64;

/// Numbers lie between 2 to the power of minus and plus this, about 1e±19728, so that printing one stays cheap.
const MAX_MAGNITUDE: i64 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    #[error("this is not a decimal number")]
    Malformed,
    #[error("the number is out of range: its size must lie between 1e-19000 and 1e19000")]
    OutOfRange,
    #[error("the result is undefined, as for zero divided by zero or infinity minus infinity")]
    Undefined,
}

impl From<NumberError> for ValueError {
    fn from(error: NumberError) -> Self {
        Self::new(error.to_string())
    }
}

type Result<T> = std::result::Result<T, NumberError>;

/// `==` is the language's: fractions are equal when they print alike. Use `compare` for order.
#[derive(Clone)]
pub struct Number(Repr);

#[derive(Clone)]
enum Repr {
    /// An integer whose bits all fit in its precision.
    Small {
        value: i64,
        precision: u32,
    },
    Large(Arc<Float>),
}

/// `mantissa` times 2 to the power of `exponent`. The mantissa is odd, or zero with a zero exponent.
#[derive(Clone)]
struct Float {
    negative: bool,
    infinite: bool,
    mantissa: UBig,
    exponent: i64,
    precision: u32,
}

impl Float {
    /// Rounds to `precision` bits, ties to even.
    fn new(negative: bool, mut mantissa: UBig, mut exponent: i64, precision: u32) -> Self {
        let excess = mantissa.bit_len().saturating_sub(precision as usize);
        if excess > 0 {
            let is_tie = mantissa.trailing_zeros() == Some(excess - 1);
            let round_up = mantissa.bit(excess - 1) && (!is_tie || mantissa.bit(excess));
            mantissa = (mantissa >> excess) + UBig::from(u8::from(round_up));
            exponent += excess as i64;
        }
        match mantissa.trailing_zeros() {
            Some(zeros) => (mantissa, exponent) = (mantissa >> zeros, exponent + zeros as i64),
            None => exponent = 0,
        }
        Self { negative, infinite: false, mantissa, exponent, precision }
    }

    fn infinity(negative: bool, precision: u32) -> Self {
        Self { negative, infinite: true, mantissa: UBig::ONE, exponent: 0, precision }
    }

    fn is_zero(&self) -> bool {
        self.mantissa.is_zero()
    }

    /// The position just above the highest bit.
    fn magnitude(&self) -> i64 {
        self.mantissa.bit_len() as i64 + self.exponent
    }

    /// The absolute value in units of 2 to the power of `exponent`, rounded down.
    fn scaled_to(&self, exponent: i64) -> UBig {
        let shift = (self.exponent - exponent).unsigned_abs() as usize;
        if self.exponent >= exponent { &self.mantissa << shift } else { &self.mantissa >> shift }
    }

    fn signed(&self, magnitude: UBig) -> IBig {
        IBig::from_parts(if self.negative { Sign::Negative } else { Sign::Positive }, magnitude)
    }

    fn as_i64(&self) -> Option<i64> {
        let may_fit = !self.infinite && self.exponent >= 0 && self.magnitude() <= 64;
        may_fit.then(|| i64::try_from(self.signed(self.scaled_to(0))).ok())?
    }

    fn into_number(self) -> Number {
        let is_negative_zero = self.negative && self.is_zero();
        match self.as_i64().filter(|_| !is_negative_zero && self.magnitude() <= self.precision.into()) {
            Some(value) => Number(Repr::Small { value, precision: self.precision }),
            None => Number(Repr::Large(Arc::new(self))),
        }
    }

    fn checked(self) -> Result<Number> {
        if self.magnitude().abs() > MAX_MAGNITUDE { Err(NumberError::OutOfRange) } else { Ok(self.into_number()) }
    }
}

impl From<i64> for Number {
    fn from(value: i64) -> Self {
        Self(Repr::Small { value, precision: INTEGER_PRECISION })
    }
}

impl Number {
    pub fn from_u64(value: u64) -> Self {
        i64::try_from(value)
            .map_or_else(|_| Float::new(false, value.into(), 0, INTEGER_PRECISION).into_number(), Self::from)
    }

    /// Exact, with as much precision as that takes and at least 64 bits.
    pub fn from_integer(value: &IBig) -> Result<Self> {
        let (sign, magnitude) = value.clone().into_parts();
        let bits = u32::try_from(magnitude.bit_len()).map_err(|_| NumberError::OutOfRange)?;
        Float::new(sign == Sign::Negative, magnitude, 0, bits.max(INTEGER_PRECISION)).checked()
    }

    /// `None` for NaN.
    pub fn from_f64(value: f64) -> Option<Self> {
        let (negative, precision) = (value.is_sign_negative(), f64::MANTISSA_DIGITS);
        let (fraction, biased) = (value.to_bits() & ((1 << 52) - 1), (value.to_bits() >> 52 & 0x7ff) as i64);
        let float = match biased {
            _ if value.is_nan() => return None,
            0x7ff => Float::infinity(negative, precision),
            0 => Float::new(negative, fraction.into(), -1074, precision),
            _ => Float::new(negative, (fraction | 1 << 52).into(), biased - 1075, precision),
        };
        Some(float.into_number())
    }

    pub fn infinity(negative: bool) -> Self {
        Float::infinity(negative, f64::MANTISSA_DIGITS).into_number()
    }

    fn float(&self) -> Cow<'_, Float> {
        match &self.0 {
            Repr::Small { value, precision } => {
                Cow::Owned(Float::new(*value < 0, value.unsigned_abs().into(), 0, *precision))
            }
            Repr::Large(float) => Cow::Borrowed(float),
        }
    }

    fn small(&self) -> Option<i64> {
        match self.0 {
            Repr::Small { value, .. } => Some(value),
            Repr::Large(_) => None,
        }
    }

    /// In bits.
    pub fn precision(&self) -> u32 {
        match &self.0 {
            Repr::Small { precision, .. } => *precision,
            Repr::Large(float) => float.precision,
        }
    }

    pub fn is_infinite(&self) -> bool {
        matches!(&self.0, Repr::Large(float) if float.infinite)
    }

    pub fn is_integer(&self) -> bool {
        !matches!(&self.0, Repr::Large(float) if float.infinite || float.exponent < 0)
    }

    pub fn is_zero(&self) -> bool {
        self.signum() == 0
    }

    /// -1, 0 or 1.
    pub fn signum(&self) -> i64 {
        match &self.0 {
            Repr::Small { value, .. } => value.signum(),
            Repr::Large(float) if float.is_zero() => 0,
            Repr::Large(float) => 1 - 2 * i64::from(float.negative),
        }
    }

    /// If it is a whole number in range.
    pub fn as_i64(&self) -> Option<i64> {
        self.small().or_else(|| self.float().as_i64())
    }

    /// If it is a whole number.
    pub fn as_integer(&self) -> Option<IBig> {
        self.truncated().filter(|_| self.is_integer())
    }

    /// Rounded towards zero. `None` for an infinity.
    pub fn truncated(&self) -> Option<IBig> {
        let float = self.float();
        (!float.infinite).then(|| float.signed(float.scaled_to(0)))
    }

    /// The nearest `f64`, which may be zero or infinite.
    pub fn to_f64(&self) -> f64 {
        match &self.0 {
            Repr::Small { value, .. } => *value as f64,
            Repr::Large(float) if float.infinite => f64::INFINITY * self.signum() as f64,
            Repr::Large(_) => self.format('e', Some(800)).parse().unwrap_or(f64::NAN),
        }
    }

    pub(super) fn as_exact_f64(&self) -> Option<f64> {
        let fits = self.float().mantissa.bit_len() <= f64::MANTISSA_DIGITS as usize;
        let nearest = fits.then(|| self.to_f64())?;
        Self::from_f64(nearest)?.compare(self).is_eq().then_some(nearest)
    }

    /// By exact value.
    pub fn compare(&self, other: &Number) -> Ordering {
        if let (Some(a), Some(b)) = (self.small(), other.small()) {
            return a.cmp(&b);
        }
        self.signum().cmp(&other.signum()).then_with(|| {
            let (a, b) = (self.float(), other.float());
            let unit = a.exponent.min(b.exponent);
            let by_size = (a.infinite, a.magnitude()).cmp(&(b.infinite, b.magnitude()));
            let by_size = by_size.then_with(|| a.scaled_to(unit).cmp(&b.scaled_to(unit)));
            if a.negative { by_size.reverse() } else { by_size }
        })
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        let is_fraction = |number: &Self| !number.is_integer() && !number.is_infinite();
        if !is_fraction(self) || !is_fraction(other) {
            return self.compare(other).is_eq();
        }
        self.precision() == other.precision() && self.compare(other).is_eq() || self.digits(None) == other.digits(None)
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.as_i64() {
            Some(value) => value.hash(state),
            None if self.is_integer() => self.truncated().hash(state),
            None => self.digits(None).hash(state),
        }
    }
}

/// The lossless form in a saved plan. Every release must read what an earlier one wrote.
#[derive(Serialize, Deserialize)]
enum Stored {
    #[serde(rename = "i")]
    Small(i64, u32),
    /// Negative, the mantissa in hexadecimal, the exponent, the precision.
    #[serde(rename = "f")]
    Finite(bool, String, i32, u32),
    #[serde(rename = "inf")]
    Infinite(bool, u32),
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let stored = match &self.0 {
            Repr::Small { value, precision } => Stored::Small(*value, *precision),
            Repr::Large(float) if float.infinite => Stored::Infinite(float.negative, float.precision),
            Repr::Large(float) => {
                Stored::Finite(float.negative, format!("{:x}", float.mantissa), float.exponent as i32, float.precision)
            }
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let sane = |precision: u32| precision.clamp(f64::MANTISSA_DIGITS, MAX_MAGNITUDE as u32);
        let number = match Stored::deserialize(deserializer)? {
            Stored::Small(value, precision) => {
                Float::new(value < 0, value.unsigned_abs().into(), 0, sane(precision)).checked()
            }
            Stored::Infinite(negative, precision) => Float::infinity(negative, sane(precision)).checked(),
            Stored::Finite(negative, mantissa, exponent, precision) => UBig::from_str_radix(&mantissa, 16)
                .map_err(|_| NumberError::Malformed)
                .and_then(|mantissa| Float::new(negative, mantissa, exponent.into(), sane(precision)).checked()),
        };
        number.map_err(serde::de::Error::custom)
    }
}
