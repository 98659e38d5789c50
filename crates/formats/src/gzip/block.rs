//! Writes a DEFLATE block (RFC 1951) in the smallest of its three forms.

use super::huffman::Code;
use super::matcher::Token;

const END_OF_BLOCK: usize = 256;
/// The order in which a header lists the code of the code lengths.
const LENGTH_CODE_ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// A Huffman symbol and the plain bits that follow it.
#[derive(Clone, Copy)]
struct Symbol {
    code: usize,
    extra: usize,
    extra_bits: u32,
}

impl Symbol {
    fn plain(code: usize) -> Symbol {
        Symbol { code, extra: 0, extra_bits: 0 }
    }

    /// Lengths and distances are like floats: the symbol holds the magnitude and the next `precision` bits.
    fn ranged(first_code: usize, value: usize, precision: u32) -> Symbol {
        let extra_bits = value.max(1).ilog2().saturating_sub(precision);
        let code = first_code + ((extra_bits as usize) << precision) + (value >> extra_bits);
        Symbol { code, extra: value & ((1 << extra_bits) - 1), extra_bits }
    }
}

/// A literal or a length, and with a length its distance.
fn symbols(token: Token) -> (Symbol, Option<Symbol>) {
    match token {
        Token::Literal(byte) => (Symbol::plain(byte.into()), None),
        Token::Repeat { length, distance } => {
            let length = if length == 258 { Symbol::plain(285) } else { Symbol::ranged(257, length - 3, 2) };
            (length, Some(Symbol::ranged(0, distance - 1, 1)))
        }
    }
}

/// How often each code occurs, up to the highest that does, and the total of extra bits.
fn tally(symbols: impl Iterator<Item = Symbol>) -> (Vec<usize>, usize) {
    let (mut counts, mut extra_bits) = (Vec::new(), 0);
    for symbol in symbols {
        counts.resize(counts.len().max(symbol.code + 1), 0);
        counts[symbol.code] += 1;
        extra_bits += symbol.extra_bits as usize;
    }
    (counts, extra_bits)
}

fn fixed_codes() -> (Code, Code) {
    let literal = |symbol| match symbol {
        144..256 => 9,
        256..280 => 7,
        _ => 8,
    };
    (Code::from_lengths((0..288).map(literal).collect()), Code::from_lengths(vec![5; 30]))
}

/// The description of a block's own two codes.
struct Header {
    runs: Vec<Symbol>,
    code: Code,
    /// How many lengths of `code` are written.
    listed: usize,
    bits: usize,
}

impl Header {
    fn new(literals: &Code, distances: &Code) -> Header {
        let mut runs = Vec::new();
        for run in [&literals.lengths[..], &distances.lengths[..]].concat().chunk_by(|a, b| a == b) {
            let (length, mut left) = (Symbol::plain(run[0].into()), run.len());
            // Each kind of repeat has a symbol, a least and a greatest count, and extra bits.
            let mut repeats: &[_] = &[(18, 11, 138, 7), (17, 3, 10, 3)];
            if length.code != 0 {
                runs.push(length);
                left -= 1;
                repeats = &[(16, 3, 6, 2)];
            }
            for &(code, least, most, extra_bits) in repeats {
                while left >= least {
                    runs.push(Symbol { code, extra: left.min(most) - least, extra_bits });
                    left -= left.min(most);
                }
            }
            runs.extend(std::iter::repeat_n(length, left));
        }
        let (mut counts, extra_bits) = tally(runs.iter().copied());
        counts.resize(LENGTH_CODE_ORDER.len(), 0);
        let code = Code::for_counts(&counts, 7);
        let listed = LENGTH_CODE_ORDER.iter().rposition(|&symbol| counts[symbol] > 0).unwrap_or(0).max(3) + 1;
        Header { bits: 14 + 3 * listed + code.cost(&counts) + extra_bits, runs, code, listed }
    }
}

pub struct BitWriter {
    bytes: Vec<u8>,
    pending: usize,
    pending_bits: u32,
}

impl BitWriter {
    pub fn new(bytes: Vec<u8>) -> Self {
        BitWriter { bytes, pending: 0, pending_bits: 0 }
    }

    /// The last block must be a stored one, which ends on a whole byte.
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

    fn symbol(&mut self, code: &Code, symbol: Symbol) {
        self.bits(code.bits[symbol.code].into(), code.lengths[symbol.code].into());
        self.bits(symbol.extra, symbol.extra_bits);
    }

    pub fn stored_block(&mut self, raw: &[u8], last: bool) {
        self.bits(last.into(), 3);
        self.bits(0, (8 - self.pending_bits) % 8);
        self.bits(raw.len(), 16);
        self.bits(raw.len() ^ 0xffff, 16);
        self.bytes.extend(raw);
    }

    pub fn block(&mut self, tokens: &[Token], raw: Option<&[u8]>) {
        let content = || tokens.iter().copied().map(symbols).chain([(Symbol::plain(END_OF_BLOCK), None)]);
        let (literal_counts, length_extra) = tally(content().map(|(literal, _)| literal));
        let (mut distance_counts, distance_extra) = tally(content().filter_map(|(_, distance)| distance));
        if distance_counts.is_empty() {
            // A header cannot describe an empty code, and the stand-in counts towards both sizes.
            distance_counts.push(1);
        }
        let size = |(literals, distances): &(Code, Code)| {
            3 + literals.cost(&literal_counts) + distances.cost(&distance_counts) + length_extra + distance_extra
        };
        let (fixed, own) =
            (fixed_codes(), (Code::for_counts(&literal_counts, 15), Code::for_counts(&distance_counts, 15)));
        let header = Header::new(&own.0, &own.1);
        let (fixed_size, own_size) = (size(&fixed), size(&own) + header.bits);

        if let Some(raw) = raw.filter(|raw| raw.len() <= 0xffff && (raw.len() + 5) * 8 < fixed_size.min(own_size)) {
            return self.stored_block(raw, false);
        }
        let (literals, distances) = if own_size < fixed_size {
            self.bits(0b100, 3);
            self.header(&header, &own.0, &own.1);
            own
        } else {
            self.bits(0b010, 3);
            fixed
        };
        for (literal, distance) in content() {
            self.symbol(&literals, literal);
            if let Some(distance) = distance {
                self.symbol(&distances, distance);
            }
        }
    }

    fn header(&mut self, header: &Header, literals: &Code, distances: &Code) {
        self.bits(literals.lengths.len() - 257, 5);
        self.bits(distances.lengths.len() - 1, 5);
        self.bits(header.listed - 4, 4);
        for &symbol in &LENGTH_CODE_ORDER[..header.listed] {
            self.bits(header.code.lengths[symbol].into(), 3);
        }
        for &run in &header.runs {
            self.symbol(&header.code, run);
        }
    }
}
