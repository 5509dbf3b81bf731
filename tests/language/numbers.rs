//! Numbers, checked against the machine's own floats and integers.

use std::hash::BuildHasher;

use loam::value::Number;

use crate::random::Random;

fn random_float(random: &mut Random) -> f64 {
    let mantissa = (random.bits().cast_signed() >> random.below(63)) as f64;
    mantissa * 2f64.powi(random.below(200) as i32 - 130)
}

#[test]
fn floats_compute_as_the_machine_does() {
    for (a, b) in Random::many(3000, |random| (random_float(random), random_float(random))) {
        let (x, y) = (Number::from_f64(a).unwrap(), Number::from_f64(b).unwrap());
        assert_eq!(x.plus(&y).unwrap().to_f64(), a + b);
        assert_eq!(x.minus(&y).unwrap().to_f64(), a - b);
        assert_eq!(x.times(&y).unwrap().to_f64(), a * b);
        assert_eq!(x.divided_by(&y).map_or(f64::NAN, |quotient| quotient.to_f64()).to_string(), (a / b).to_string());
        assert_eq!(Some(x.compare(&y)), a.partial_cmp(&b));
        assert_eq!((x.floor().to_f64(), x.ceil().to_f64(), x.abs().to_f64()), (a.floor(), a.ceil(), a.abs()));
        assert_eq!(x.format('f', Some(3)), format!("{a:.3}"));
    }
}

#[test]
fn every_float_survives_the_trip() {
    let edges = [f64::MIN_POSITIVE, 5e-324, f64::MAX, -0.0, f64::INFINITY];
    for float in Random::many(500, |random| f64::from_bits(random.bits())).into_iter().chain(edges) {
        let back = Number::from_f64(float).map(|number| number.to_f64().to_bits());
        assert_eq!(back, (!float.is_nan()).then(|| float.to_bits()));
    }
}

#[test]
fn integers_are_exact_past_64_bits() {
    let integer = |random: &mut Random| i128::from(random.bits().cast_signed() >> random.below(40));
    for (a, b) in Random::many(3000, |random| (integer(random), integer(random))) {
        let (x, y) = (Number::parse(&a.to_string()).unwrap(), Number::parse(&b.to_string()).unwrap());
        let results = [x.plus(&y), x.minus(&y), x.times(&y), x.remainder(&y)];
        assert_eq!(
            results.map(|result| result.unwrap().to_string()),
            [a + b, a - b, a * b, a % b].map(|each| each.to_string())
        );
    }
}

#[test]
fn equal_numbers_hash_alike_whatever_their_precision() {
    let hasher = std::hash::RandomState::new();
    for text in Random::many(1000, |random| format!("{}.{}", random.below(1000), random.below(1000))) {
        let (wide, narrow) = (Number::parse(&text).unwrap(), Number::from_f64(text.parse().unwrap()).unwrap());
        assert_eq!(wide, narrow);
        assert_eq!(hasher.hash_one(wide), hasher.hash_one(narrow));
    }
}
