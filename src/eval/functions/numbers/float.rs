//! Logarithms and powers that round as Go's do on x86-64. The C library's are often one bit apart, which shows:
//! `ceil(log(125, 5))` can be 3 or 4.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

/// The natural logarithm of 2, in two parts, the first of which multiplies exactly.
const LN2: (f64, f64) = (0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10);

/// `x` as a fraction from 0.5 up to 1 and a power of two. It is finite and not zero.
fn split(x: f64) -> (f64, i32) {
    if x.is_subnormal() {
        let (fraction, exponent) = split(x * 2f64.powi(64));
        return (fraction, exponent - 64);
    }
    let bits = x.to_bits();
    (f64::from_bits(bits & !(0x7ff << 52) | 1022 << 52), (bits >> 52 & 0x7ff) as i32 - 1022)
}

/// In two steps, since the power alone may be out of range when the product is not.
fn scale(x: f64, exponent: i32) -> f64 {
    let exponent = exponent.clamp(-2000, 2000);
    x * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2)
}

/// By the polynomial of Sun's freely distributable math library.
pub fn log(x: f64) -> f64 {
    const ODD: [f64; 4] =
        [0.147_981_986_051_165_86, 0.181_835_721_616_180_5, 0.285_714_287_436_623_9, 0.666_666_666_666_673_5];
    const EVEN: [f64; 3] = [0.153_138_376_992_093_73, 0.222_221_984_321_497_84, 0.399_999_999_994_094_2];
    if !x.is_finite() || x <= 0.0 {
        return x.ln();
    }
    let (fraction, exponent) = split(x);
    let (f, k) = if fraction < FRAC_1_SQRT_2 { (fraction * 2.0, exponent - 1) } else { (fraction, exponent) };
    let (f, k) = (f - 1.0, f64::from(k));
    let s = f / (2.0 + f);
    let (s2, half_square) = (s * s, 0.5 * f * f);
    let polynomial = |terms: &[f64]| terms.iter().fold(0.0, |sum, term| sum * (s2 * s2) + term);
    let remainder = s2 * polynomial(&ODD) + s2 * s2 * polynomial(&EVEN);
    k * LN2.0 - ((half_square - (s * (half_square + remainder) + k * LN2.1)) - f)
}

/// A Taylor series on a sixteenth of the reduced argument, then squared four times.
fn exp(x: f64) -> f64 {
    const LN2_PARTS: [f64; 2] = [0.693_147_180_559_663, 2.823_529_056_303_157_7e-13];
    const FACTORIALS: [f64; 8] = [40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0];
    let k = (x * LOG2_E).round_ties_even();
    let reduced = LN2_PARTS.iter().fold(x, |rest, part| (-k).mul_add(*part, rest)) / 16.0;
    let mut less_one = reduced * FACTORIALS.iter().fold(0.0, |sum: f64, each| sum.mul_add(reduced, 1.0 / each));
    for _ in 0..3 {
        less_one *= less_one + 2.0;
    }
    scale(less_one.mul_add(less_one + 2.0, 1.0), k as i32)
}

/// The fraction of the power through `exp` and `log`, and its whole part by repeated squaring.
pub fn pow(x: f64, y: f64) -> f64 {
    let is_ordinary = x.is_finite() && x != 0.0 && y.abs() < 2f64.powi(63) && (x > 0.0 || y.fract() == 0.0);
    if !is_ordinary {
        return x.powf(y);
    }
    if y.abs() == 0.5 {
        return if y < 0.0 { 1.0 / x.sqrt() } else { x.sqrt() };
    }
    let (mut whole, mut fraction) = (y.abs() as u64, y.abs().fract());
    if fraction > 0.5 {
        (whole, fraction) = (whole + 1, fraction - 1.0);
    }
    let (mut result, mut result_exponent) = (if fraction == 0.0 { 1.0 } else { exp(fraction * log(x)) }, 0);
    let (mut square, mut square_exponent) = split(x);
    while whole > 0 {
        if square_exponent.abs() > 1 << 12 {
            return x.powf(y);
        }
        if whole & 1 == 1 {
            (result, result_exponent) = (result * square, result_exponent + square_exponent);
        }
        let (fraction, carry) = split(square * square);
        (square, square_exponent, whole) = (fraction, square_exponent * 2 + carry, whole >> 1);
    }
    if y < 0.0 { scale(1.0 / result, -result_exponent) } else { scale(result, result_exponent) }
}
