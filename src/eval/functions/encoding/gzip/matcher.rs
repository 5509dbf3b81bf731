//! Finds repeats, lazily: a match is kept only if the next position has no longer one.

const WINDOW: usize = 1 << 15;
const HASH_BITS: u32 = 17;
const SHORTEST: usize = 4;
const LONGEST: usize = 258;
/// The shortest match pays only this near.
const NEAR: usize = 4096;
/// A match this long is taken without a look at the next position.
const TAKE_AT_ONCE: usize = 16;
/// A match this long ends the search.
const LONG_ENOUGH: usize = 128;
const MAX_CANDIDATES: usize = 128;
const BLOCK_TOKENS: usize = 1 << 14;

#[derive(Clone, Copy)]
pub enum Token {
    Literal(u8),
    Repeat(Repeat),
}

#[derive(Clone, Copy)]
pub struct Repeat {
    pub length: usize,
    pub distance: usize,
}

/// Gives `write` each block's tokens, and the bytes that they cover if those are still within reach.
pub fn split_into_blocks(input: &[u8], mut write: impl FnMut(&[Token], Option<&[u8]>)) {
    let mut history = History::new(input);
    let mut tokens = Vec::new();
    let (mut position, mut block_start) = (0, 0);
    let mut here = history.visit(0, true);
    while position < input.len() {
        let length = here.map_or(0, |repeat| repeat.length);
        let remaining = input.len() - position - 1;
        let next = history.visit(position + 1, length < TAKE_AT_ONCE && remaining > length);
        let kept = here.filter(|_| next.is_none_or(|next| next.length <= length));
        tokens.push(kept.map_or(Token::Literal(input[position]), Token::Repeat));
        let end = position + kept.map_or(1, |repeat| repeat.length);
        if tokens.len() == BLOCK_TOKENS || end == input.len() {
            write(&tokens, (block_start >= history.start).then(|| &input[block_start..end]));
            tokens.clear();
            block_start = end;
        }
        (position + 2..end).for_each(|skipped| history.remember(skipped));
        here = if kept.is_some() { history.visit(end, true) } else { next };
        position = end;
    }
}

/// Chains of earlier positions whose first four bytes hash alike. Positions are stored plus one, so 0 ends a chain.
struct History<'a> {
    input: &'a [u8],
    latest: Vec<usize>,
    earlier: Vec<usize>,
    /// Go keeps two windows of input, and drops the older one when it nears their end.
    start: usize,
}

impl<'a> History<'a> {
    fn new(input: &'a [u8]) -> Self {
        Self { input, latest: vec![0; 1 << HASH_BITS], earlier: vec![0; WINDOW], start: 0 }
    }

    fn remember(&mut self, position: usize) {
        if let Some(bytes) = self.input[position..].first_chunk() {
            let hash = u32::from_be_bytes(*bytes).wrapping_mul(0x1e35_a7bd) >> (32 - HASH_BITS);
            self.earlier[position % WINDOW] = std::mem::replace(&mut self.latest[hash as usize], position + 1);
        }
    }

    fn visit(&mut self, position: usize, search: bool) -> Option<Repeat> {
        let held_until = self.start + 2 * WINDOW;
        if position + SHORTEST + LONGEST > held_until && held_until < self.input.len() {
            self.start += WINDOW;
        }
        self.remember(position);
        (search && position + SHORTEST <= self.input.len()).then(|| self.longest_repeat(position)).flatten()
    }

    fn longest_repeat(&self, position: usize) -> Option<Repeat> {
        let ahead = &self.input[position..self.input.len().min(position + LONGEST)];
        let oldest = position.saturating_sub(WINDOW).max(self.start);
        let before = |later: usize| self.earlier[later % WINDOW].checked_sub(1).filter(|found| *found >= oldest);
        let chain = std::iter::successors(before(position), |&later| before(later).filter(|_| later > oldest));
        let mut best: Option<Repeat> = None;
        for candidate in chain.take(MAX_CANDIDATES) {
            let length = ahead.iter().zip(&self.input[candidate..]).take_while(|(a, b)| a == b).count();
            let distance = position - candidate;
            if length > best.map_or(SHORTEST - 1, |best| best.length) && (length > SHORTEST || distance <= NEAR) {
                best = Some(Repeat { length, distance });
                if length >= LONG_ENOUGH.min(ahead.len()) {
                    break;
                }
            }
        }
        best
    }
}
