//! Canonical Huffman codes of limited length.

pub struct Code {
    pub lengths: Vec<u8>,
    words: Vec<u16>,
}

impl Code {
    pub fn from_lengths(lengths: Vec<u8>) -> Self {
        let mut words = vec![0; lengths.len()];
        let mut next: u32 = 0;
        for length in 1..=15 {
            next <<= 1;
            for (word, _) in words.iter_mut().zip(&lengths).filter(|(_, each)| **each == length) {
                *word = (next as u16).reverse_bits() >> (16 - length);
                next += 1;
            }
        }
        Self { lengths, words }
    }

    /// The best code for these counts, by package-merge. How it breaks ties shows in the output.
    pub fn for_counts(counts: &[usize], longest: usize) -> Self {
        let mut used: Vec<usize> = (0..counts.len()).filter(|symbol| counts[*symbol] > 0).collect();
        used.sort_by_key(|symbol| counts[*symbol]);
        // Each level lists (weight, is a leaf) in order, packages before leaves of equal weight.
        let mut levels: Vec<Vec<(usize, bool)>> = Vec::new();
        for _ in 0..longest.min(used.len().saturating_sub(1)).max(1) {
            let below = levels.last().map_or(&[][..], Vec::as_slice);
            let packages = below.as_chunks().0.iter().map(|[left, right]| (left.0 + right.0, false));
            let mut level: Vec<_> = packages.chain(used.iter().map(|symbol| (counts[*symbol], true))).collect();
            level.sort_unstable();
            levels.push(level);
        }
        let mut lengths = vec![0; counts.len()];
        let mut taken = (2 * used.len()).saturating_sub(2).max(used.len());
        for level in levels.iter().rev() {
            let leaves = level[..taken].iter().filter(|(_, is_leaf)| *is_leaf).count();
            used[..leaves].iter().for_each(|symbol| lengths[*symbol] += 1);
            taken = 2 * (taken - leaves);
        }
        Self::from_lengths(lengths)
    }

    /// The symbol's bits, first bit lowest, and how many there are.
    pub fn word(&self, symbol: usize) -> (usize, u32) {
        (self.words[symbol].into(), self.lengths[symbol].into())
    }

    /// How many bits the counted symbols take.
    pub fn cost(&self, counts: &[usize]) -> usize {
        counts.iter().zip(&self.lengths).map(|(count, length)| count * usize::from(*length)).sum()
    }

    /// The lengths up to the last symbol in use.
    pub fn lengths_in_use(&self) -> &[u8] {
        &self.lengths[..self.lengths.iter().rposition(|length| *length > 0).map_or(0, |last| last + 1)]
    }
}
