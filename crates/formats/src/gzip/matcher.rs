//! Finds repeats with hash chains, taking a match only when the next position has no longer one.

const WINDOW: usize = 1 << 15;
/// More than a window, so that all positions within one have their own places.
const RING: usize = 2 * WINDOW;
const HASH_BITS: u32 = 17;
const SHORTEST_MATCH: usize = 4;
const LONGEST_MATCH: usize = 258;
/// A match of the shortest length pays only this close.
const SHORTEST_MATCH_REACH: usize = 4096;
/// A match this long is taken without a look at the next position.
const LAZY_BELOW: usize = 16;
/// A match this long ends the search.
const LONG_ENOUGH: usize = 128;
const CANDIDATES: usize = 128;
const BLOCK_TOKENS: usize = 1 << 14;

#[derive(Clone, Copy)]
pub enum Token {
    Literal(u8),
    Repeat { length: usize, distance: usize },
}

/// Calls `block` with each block's tokens, and with its bytes if storing them is an option.
pub fn tokenize(data: &[u8], mut block: impl FnMut(&[Token], Option<&[u8]>)) {
    let mut chains = Chains::new(data);
    let (mut tokens, mut block_start, mut position) = (Vec::new(), 0, 0);
    // The match at `position`, if the turn before has already searched for it.
    let mut searched = None;
    while position < data.len() {
        let found = searched.take().unwrap_or_else(|| chains.longest_match(position));
        let length = found.map_or(0, |(length, _)| length);
        chains.advance_to(position + 1);
        let worth_a_look = length < LAZY_BELOW && position + 1 + length < data.len();
        let next = if worth_a_look { chains.longest_match(position + 1) } else { None };
        match found {
            Some((length, distance)) if next.is_none_or(|(longer, _)| longer <= length) => {
                tokens.push(Token::Repeat { length, distance });
                position += length;
            }
            _ => {
                tokens.push(Token::Literal(data[position]));
                position += 1;
                searched = Some(next);
            }
        }
        if tokens.len() == BLOCK_TOKENS || position == data.len() {
            block(&tokens, (block_start >= chains.buffer_start).then(|| &data[block_start..position]));
            tokens.clear();
            block_start = position;
        }
    }
}

struct Chains<'a> {
    data: &'a [u8],
    /// By hash, the latest position. Positions are stored plus one, so that zero is none.
    latest: Vec<u32>,
    /// A ring by position: the one before it with the same hash.
    earlier: Vec<u32>,
    /// Positions below this one are in the chains.
    hashed: usize,
    /// Go holds two windows of input and drops the older just before it runs out, and so forgets a little early.
    buffer_start: usize,
}

impl<'a> Chains<'a> {
    fn new(data: &'a [u8]) -> Self {
        let earlier = vec![0; RING.min(data.len())];
        Chains { data, latest: vec![0; 1 << HASH_BITS], earlier, hashed: 0, buffer_start: 0 }
    }

    fn advance_to(&mut self, position: usize) {
        for at in self.hashed..=position {
            if let Some(&bytes) = self.data.get(at..).and_then(<[u8]>::first_chunk) {
                let hash = u32::from_be_bytes(bytes).wrapping_mul(0x1e35_a7bd) >> (32 - HASH_BITS);
                self.earlier[at % RING] = std::mem::replace(&mut self.latest[hash as usize], at as u32 + 1);
            }
        }
        self.hashed = position + 1;
        let buffer_end = self.buffer_start + 2 * WINDOW;
        if position + SHORTEST_MATCH + LONGEST_MATCH > buffer_end && buffer_end < self.data.len() {
            self.buffer_start += WINDOW;
        }
    }

    /// How far back each position with the same hash is, the nearest first.
    fn distances(&self, position: usize) -> impl Iterator<Item = usize> {
        let oldest = position.saturating_sub(WINDOW).max(self.buffer_start);
        let link = move |at: usize| Some(self.earlier[at % RING] as usize).filter(|stored| *stored > oldest);
        std::iter::successors(link(position), move |stored| link(stored - 1)).map(move |stored| position + 1 - stored)
    }

    /// The length and distance of the longest repeat at `position`; of equal ones the nearest.
    fn longest_match(&mut self, position: usize) -> Option<(usize, usize)> {
        self.advance_to(position);
        let wanted = &self.data[position..self.data.len().min(position + LONGEST_MATCH)];
        // `bar` is the length that would make a repeat the best so far.
        let (mut best, mut bar) = (None, SHORTEST_MATCH);
        let mut distances = self.distances(position).take(CANDIDATES);
        while bar <= wanted.len().min(LONG_ENOUGH) {
            // Nearly all that fall short of the bar differ at its last byte.
            let (ends, last) = (&self.data[..position + bar], wanted[bar - 1]);
            let Some(distance) = distances.find(|distance| ends[ends.len() - 1 - distance] == last) else { break };
            let length = wanted.iter().zip(&self.data[position - distance..]).take_while(|(a, b)| a == b).count();
            if length >= bar.max(SHORTEST_MATCH + usize::from(distance > SHORTEST_MATCH_REACH)) {
                (best, bar) = (Some((length, distance)), length + 1);
            }
        }
        best
    }
}
