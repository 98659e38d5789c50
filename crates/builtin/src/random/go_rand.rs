//! The sequence of Go's `math/rand`: each word is the sum of the 607th and the 273rd before it.
//!
//! `packaging/NOTICES` credits Go.

use std::num::Wrapping;
use std::sync::LazyLock;

const LONG_LAG: usize = 607;
const SHORT_LAG: usize = 273;

type Word = Wrapping<u64>;

pub(super) struct GoRand {
    /// The last words of the sequence, in a ring.
    words: [Word; LONG_LAG],
    oldest: usize,
}

/// Go keeps its ring backwards and turned: this is where it has the word of an age, counted from the oldest.
fn slot(position: usize) -> usize {
    (2 * LONG_LAG - SHORT_LAG - 1 - position) % LONG_LAG
}

/// Fills Go's ring from a Lehmer generator, three outputs to a word, each shifted by `shift` from the next.
fn spread(seed: u64, shift: u32) -> [Word; LONG_LAG] {
    let mut lehmer = std::iter::successors(Some(seed), |x| Some(x * 48_271 % 0x7fff_ffff)).skip(21);
    std::array::from_fn(|_| Wrapping(lehmer.by_ref().take(3).fold(0, |word, x| word << shift ^ x)))
}

/// Go mixes each seed with a table, which is its own ring after this many steps from the seed 1.
const WARM_UP_STEPS: u64 = 7_800_000_000_000;

/// That table. Since the recurrence is linear, the steps take a few milliseconds: a word far ahead is a sum of early
/// words, weighted by the coefficients of `x^steps` modulo `x^607 - x^334 - 1`.
static WARM_RING: LazyLock<[Word; LONG_LAG]> = LazyLock::new(|| {
    let mut weights = vec![Wrapping(1)];
    for bit in (0..=WARM_UP_STEPS.ilog2()).rev() {
        let carry = (WARM_UP_STEPS >> bit & 1) as usize;
        let mut square = vec![Wrapping(0); 2 * weights.len()];
        for (degree, a) in weights.iter().enumerate() {
            square[degree + carry..].iter_mut().zip(&weights).for_each(|(sum, b)| *sum += a * b);
        }
        for degree in (LONG_LAG..square.len()).rev() {
            let excess = square[degree];
            square[degree - SHORT_LAG] += excess;
            square[degree - LONG_LAG] += excess;
        }
        square.truncate(LONG_LAG);
        weights = square;
    }
    let start = spread(1, 10);
    let mut early: Vec<Word> = (0..LONG_LAG).map(|position| start[slot(position)]).collect();
    for position in LONG_LAG..2 * LONG_LAG {
        early.push(early[position - LONG_LAG] + early[position - SHORT_LAG]);
    }
    let turn = (WARM_UP_STEPS % LONG_LAG as u64) as usize;
    let mut ring = [Wrapping(0); LONG_LAG];
    for position in 0..LONG_LAG {
        ring[slot((position + turn) % LONG_LAG)] = weights.iter().zip(&early[position..]).map(|(a, b)| a * b).sum();
    }
    ring
});

/// CRC-64 with the ISO polynomial.
fn checksum(text: &str) -> u64 {
    let step = |crc: u64, _| crc >> 1 ^ if crc & 1 == 1 { 0xd800_0000_0000_0000 } else { 0 };
    !text.bytes().fold(u64::MAX, |crc, byte| (0..8).fold(crc ^ u64::from(byte), step))
}

impl GoRand {
    /// The generator that the plugin makes from a `seed` argument.
    pub fn new(seed: &str) -> GoRand {
        let seed = match (checksum(seed) as i64).rem_euclid(0x7fff_ffff) {
            0 => 89_482_311,
            seed => seed as u64,
        };
        let ring = spread(seed, 20);
        GoRand { words: std::array::from_fn(|position| ring[slot(position)] ^ WARM_RING[slot(position)]), oldest: 0 }
    }

    fn next_word(&mut self) -> u64 {
        let word = self.words[self.oldest] + self.words[(self.oldest + LONG_LAG - SHORT_LAG) % LONG_LAG];
        self.words[self.oldest] = word;
        self.oldest = (self.oldest + 1) % LONG_LAG;
        word.0
    }

    /// Go's `Intn`, for a limit from 1 to `i64::MAX`. It draws 31 bits where those are enough.
    pub fn below(&mut self, limit: u64) -> u64 {
        let bits = if limit < 1 << 31 { 31 } else { 63 };
        let unbiased = (1 << bits) - (1 << bits) % limit;
        loop {
            let drawn = self.next_word() << 1 >> (64 - bits);
            if drawn < unbiased {
                return drawn % limit;
            }
        }
    }
}
