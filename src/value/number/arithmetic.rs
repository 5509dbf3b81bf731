//! Arithmetic: each result is exact, then rounded once.

use dashu_int::ops::{BitTest, DivRem};
use dashu_int::{IBig, Sign, UBig};

use super::{Float, INTEGER_PRECISION, Number, NumberError, PARSED_PRECISION, Repr, Result};

impl Number {
    /// The result of `operation`, if it can be had in machine integers.
    fn on_small(&self, other: &Number, operation: impl FnOnce(i64, i64) -> Option<i64>) -> Option<Number> {
        let precision = self.precision().max(other.precision());
        let value = operation(self.small()?, other.small()?)?;
        (precision >= INTEGER_PRECISION).then_some(Self(Repr::Small { value, precision }))
    }

    pub fn plus(&self, other: &Number) -> Result<Number> {
        self.on_small(other, i64::checked_add)
            .map_or_else(|| sum(&self.float(), &other.float(), self.precision().max(other.precision()))?.checked(), Ok)
    }

    pub fn minus(&self, other: &Number) -> Result<Number> {
        self.on_small(other, i64::checked_sub).map_or_else(|| self.plus(&other.negated()), Ok)
    }

    /// The precision grows as far as the product needs, up to 512 bits.
    pub fn times(&self, other: &Number) -> Result<Number> {
        // Zero times a negative number is negative zero.
        if let Some(small) = self.on_small(other, |a, b| a.checked_mul(b).filter(|product| *product != 0 || a | b >= 0))
        {
            return Ok(small);
        }
        let product = product(&self.float(), &other.float(), PARSED_PRECISION)?;
        let precision = self.precision().max(other.precision()).max(product.mantissa.bit_len() as u32);
        Float { precision, ..product }.checked()
    }

    /// Dividing by zero gives an infinity.
    pub fn divided_by(&self, other: &Number) -> Result<Number> {
        let exactly = |a: i64, b| (a != 0 && a.checked_rem(b)? == 0).then(|| a / b);
        if let Some(small) = self.on_small(other, exactly) {
            return Ok(small);
        }
        let (a, b) = (self.float(), other.float());
        let (negative, precision) = (a.negative != b.negative, a.precision.max(b.precision));
        if a.infinite && b.infinite || a.is_zero() && b.is_zero() {
            Err(NumberError::Undefined)
        } else if a.infinite || b.is_zero() {
            Float::infinity(negative, precision).checked()
        } else if b.infinite {
            Float::new(negative, UBig::ZERO, 0, precision).checked()
        } else {
            quotient(negative, &a.mantissa, &b.mantissa, a.exponent - b.exponent, precision).checked()
        }
    }

    /// Has the sign of `self`, and is `self` when `other` is zero.
    pub fn remainder(&self, other: &Number) -> Result<Number> {
        let precision = self.precision();

        if other.is_zero() {
            return Ok(self.clone());
        }
        if let Some(value) = self.small().zip(other.small()).and_then(|(a, b)| a.checked_rem(b))
            && precision >= INTEGER_PRECISION
        {
            return Ok(Self(Repr::Small { value, precision }));
        }
        let (sign, times) = self.divided_by(other)?.truncated().ok_or(NumberError::Undefined)?.into_parts();
        let times = Float::new(sign == Sign::Negative, times, 0, precision);
        let whole = product(&other.float(), &times, precision)?;
        sum(&self.float(), &Float { negative: !whole.negative, ..whole }, precision)?.checked()
    }

    pub fn negated(&self) -> Number {
        match self.small().and_then(i64::checked_neg).filter(|value| *value != 0) {
            Some(value) => Self(Repr::Small { value, precision: self.precision() }),
            None => {
                let float = self.float().into_owned();
                Float { negative: !float.negative, ..float }.into_number()
            }
        }
    }

    pub fn abs(&self) -> Number {
        if self.float().negative { self.negated() } else { self.clone() }
    }

    pub fn floor(&self) -> Number {
        self.to_whole(-1)
    }

    pub fn ceil(&self) -> Number {
        self.to_whole(1)
    }

    fn to_whole(&self, direction: i64) -> Number {
        let Some(truncated) = self.truncated() else { return self.clone() };
        let step = if !self.is_integer() && self.signum() == direction { direction } else { 0 };
        let (sign, magnitude) = (truncated + IBig::from(step)).into_parts();
        Float::new(sign == Sign::Negative, magnitude, 0, self.precision()).into_number()
    }
}

fn sum(a: &Float, b: &Float, precision: u32) -> Result<Float> {
    match (a.infinite, b.infinite) {
        (true, true) if a.negative != b.negative => return Err(NumberError::Undefined),
        (true, _) => return Ok(Float::infinity(a.negative, precision)),
        (_, true) => return Ok(Float::infinity(b.negative, precision)),
        _ => {}
    }
    let unit = a.exponent.min(b.exponent);
    let (sign, magnitude) = (a.signed(a.scaled_to(unit)) + b.signed(b.scaled_to(unit))).into_parts();
    Ok(Float::new(sign == Sign::Negative || a.negative && b.negative, magnitude, unit, precision))
}

fn product(a: &Float, b: &Float, precision: u32) -> Result<Float> {
    let negative = a.negative != b.negative;
    match a.infinite || b.infinite {
        true if a.is_zero() || b.is_zero() => Err(NumberError::Undefined),
        true => Ok(Float::infinity(negative, precision)),
        false => Ok(Float::new(negative, &a.mantissa * &b.mantissa, a.exponent + b.exponent, precision)),
    }
}

/// `dividend / divisor`, times 2 to the power of `exponent`. The divisor is not zero.
pub(super) fn quotient(negative: bool, dividend: &UBig, divisor: &UBig, exponent: i64, precision: u32) -> Float {
    let shift = (precision as usize + 2 + divisor.bit_len()).saturating_sub(dividend.bit_len());
    let (whole, rest) = (dividend << shift).div_rem(divisor);
    // A last bit for the remainder keeps an inexact result from rounding as a tie.
    let mantissa = (whole << 1) + UBig::from(u8::from(!rest.is_zero()));
    Float::new(negative, mantissa, exponent - shift as i64 - 1, precision)
}
