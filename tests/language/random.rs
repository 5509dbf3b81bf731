//! Seeded randomness. Set `LOAM_SEED` to explore beyond the fixed cases.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new() -> Self {
        let seed = std::env::var("LOAM_SEED").map_or(0, |seed| seed.parse().expect("LOAM_SEED is a number"));
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0.random_range(0..limit)
    }

    pub fn bits(&mut self) -> u64 {
        self.0.random()
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Up to `most` results of `make`.
    pub fn some<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.below(most + 1)).map(|_| make(self)).collect()
    }

    pub fn many<T>(count: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let mut random = Self::new();
        (0..count).map(|_| make(&mut random)).collect()
    }
}
