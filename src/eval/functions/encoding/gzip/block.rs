//! Writes DEFLATE blocks (RFC 1951), each in the smallest of the three forms.

use super::huffman::Code;
use super::matcher::{Repeat, Token};

const END_OF_BLOCK: usize = 256;
const LENGTH_CODE_ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// A symbol of some alphabet, and the plain bits that follow it.
#[derive(Clone, Copy)]
struct Symbol {
    code: usize,
    extra: usize,
    extra_bits: u32,
}

impl Symbol {
    fn plain(code: usize) -> Self {
        Self { code, extra: 0, extra_bits: 0 }
    }

    /// Lengths and distances are both coded by their leading bits, of which a symbol holds `precision`.
    fn ranged(first_code: usize, number: usize, precision: u32) -> Self {
        let extra_bits = number.max(1).ilog2().saturating_sub(precision);
        let code = first_code + ((extra_bits as usize) << precision) + (number >> extra_bits);
        Self { code, extra: number & ((1 << extra_bits) - 1), extra_bits }
    }

    /// The symbols of the literal-or-length and of the distance alphabet.
    fn of(token: &Token) -> (Self, Option<Self>) {
        match *token {
            Token::Literal(byte) => (Self::plain(byte.into()), None),
            Token::Repeat(Repeat { length, distance }) => (
                if length == 258 { Self::plain(285) } else { Self::ranged(257, length - 3, 2) },
                Some(Self::ranged(0, distance - 1, 1)),
            ),
        }
    }
}

/// How often each symbol occurs, and how many extra bits follow them all.
fn tally(symbols: impl Iterator<Item = Symbol>, alphabet: usize) -> (Vec<usize>, usize) {
    symbols.fold((vec![0; alphabet], 0), |(mut counts, extra_bits), symbol| {
        counts[symbol.code] += 1;
        (counts, extra_bits + symbol.extra_bits as usize)
    })
}

fn run_lengths(lengths: &[u8]) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    for run in lengths.chunk_by(PartialEq::eq) {
        let length = Symbol::plain(run[0].into());
        let mut left = run.len();
        if length.code > 0 {
            symbols.push(length);
            left -= 1;
        }
        while left >= 3 {
            let (code, fewest, most, extra_bits) = match (length.code, left) {
                (0, 11..) => (18, 11, 138, 7),
                (0, _) => (17, 3, 10, 3),
                _ => (16, 3, 6, 2),
            };
            symbols.push(Symbol { code, extra: left.min(most) - fewest, extra_bits });
            left -= left.min(most);
        }
        symbols.extend(std::iter::repeat_n(length, left));
    }
    symbols
}

fn fixed_codes() -> (Code, Code) {
    let literal_length = |symbol| match symbol {
        144..256 => 9,
        256..280 => 7,
        _ => 8,
    };
    (Code::from_lengths((0..288).map(literal_length).collect()), Code::from_lengths(vec![5; 30]))
}

pub struct Writer {
    bytes: Vec<u8>,
    pending: usize,
    pending_bits: u32,
}

impl Writer {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, pending: 0, pending_bits: 0 }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    fn bits(&mut self, value: usize, count: u32) {
        self.pending |= value << self.pending_bits;
        self.pending_bits += count;
        while self.pending_bits >= 8 {
            self.bytes.push(self.pending as u8);
            self.pending >>= 8;
            self.pending_bits -= 8;
        }
    }

    fn symbol(&mut self, symbol: Symbol, code: &Code) {
        let (word, length) = code.word(symbol.code);
        self.bits(word, length);
        self.bits(symbol.extra, symbol.extra_bits);
    }

    pub fn stored(&mut self, bytes: &[u8], last: bool) {
        self.bits(last.into(), 3);
        self.bits(0, (8 - self.pending_bits) % 8);
        self.bits(bytes.len(), 16);
        self.bits(!bytes.len() & 0xffff, 16);
        self.bytes.extend(bytes);
    }

    pub fn block(&mut self, tokens: &[Token], covered: Option<&[u8]>) {
        let symbols = || tokens.iter().map(Symbol::of).chain([(Symbol::plain(END_OF_BLOCK), None)]);
        let (literal_counts, length_extra) = tally(symbols().map(|(literal, _)| literal), 286);
        let (mut distance_counts, distance_extra) = tally(symbols().filter_map(|(_, distance)| distance), 30);
        if distance_counts.iter().all(|count| *count == 0) {
            distance_counts[0] = 1;
        }
        let cost = |(literals, distances): &(Code, Code)| {
            3 + literals.cost(&literal_counts) + distances.cost(&distance_counts) + length_extra + distance_extra
        };
        let fixed = fixed_codes();
        let fitted = (Code::for_counts(&literal_counts, 15), Code::for_counts(&distance_counts, 15));
        let description = Description::of(&fitted.0, &fitted.1);
        let (fixed_cost, fitted_cost) = (cost(&fixed), cost(&fitted) + description.cost);

        let smaller = |bytes: &&[u8]| bytes.len() <= 0xffff && (bytes.len() + 5) * 8 < fixed_cost.min(fitted_cost);
        if let Some(bytes) = covered.filter(smaller) {
            return self.stored(bytes, false);
        }
        let (literals, distances) = if fitted_cost < fixed_cost {
            self.bits(0b100, 3);
            description.write(self);
            fitted
        } else {
            self.bits(0b010, 3);
            fixed
        };
        for (literal, distance) in symbols() {
            self.symbol(literal, &literals);
            distance.into_iter().for_each(|distance| self.symbol(distance, &distances));
        }
    }
}

/// The header that tells a reader which codes a block uses.
struct Description {
    literals: usize,
    distances: usize,
    runs: Vec<Symbol>,
    code: Code,
    code_lengths: usize,
    cost: usize,
}

impl Description {
    fn of(literals: &Code, distances: &Code) -> Self {
        let (literals, distances) = (literals.lengths_in_use(), distances.lengths_in_use());
        let runs = run_lengths(&[literals, distances].concat());
        let (counts, extra_bits) = tally(runs.iter().copied(), LENGTH_CODE_ORDER.len());
        let code = Code::for_counts(&counts, 7);
        let code_lengths = LENGTH_CODE_ORDER.iter().rposition(|symbol| counts[*symbol] > 0).unwrap_or(0).max(3) + 1;
        let cost = 5 + 5 + 4 + 3 * code_lengths + code.cost(&counts) + extra_bits;
        Self { literals: literals.len(), distances: distances.len(), runs, code, code_lengths, cost }
    }

    fn write(&self, writer: &mut Writer) {
        writer.bits(self.literals - 257, 5);
        writer.bits(self.distances - 1, 5);
        writer.bits(self.code_lengths - 4, 4);
        for symbol in &LENGTH_CODE_ORDER[..self.code_lengths] {
            writer.bits(self.code.lengths[*symbol].into(), 3);
        }
        self.runs.iter().for_each(|run| writer.symbol(*run, &self.code));
    }
}
