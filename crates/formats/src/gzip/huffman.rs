//! Canonical Huffman codes of limited length.

pub struct Code {
    /// By symbol; zero for one that is not used.
    pub lengths: Vec<u8>,
    /// By symbol, with the first bit to write as the lowest.
    pub bits: Vec<u16>,
}

impl Code {
    pub fn from_lengths(lengths: Vec<u8>) -> Code {
        let mut bits = vec![0; lengths.len()];
        let mut next = 0u32;
        for length in 1..=15 {
            for symbol in (0..lengths.len()).filter(|&symbol| lengths[symbol] == length) {
                bits[symbol] = (next as u16).reverse_bits() >> (16 - length);
                next += 1;
            }
            next <<= 1;
        }
        Code { lengths, bits }
    }

    /// The best code by package-merge. Among the equally good ones, a tie goes to the package and then to the lower
    /// symbol.
    pub fn for_counts(counts: &[usize], longest: usize) -> Code {
        let mut used: Vec<usize> = (0..counts.len()).filter(|&symbol| counts[symbol] > 0).collect();
        used.sort_by_key(|&symbol| counts[symbol]);
        let mut lengths = vec![0; counts.len()];
        if let [only] = used[..] {
            lengths[only] = 1;
        }

        // A row holds weights, each with whether it is a symbol rather than a pair from the row before.
        let mut rows: Vec<Vec<(usize, bool)>> = Vec::new();
        for _ in 0..longest.min(used.len().saturating_sub(1)) {
            let pairs = rows.last().into_iter().flat_map(|row| row.chunks_exact(2));
            let packages = pairs.map(|pair| (pair[0].0 + pair[1].0, false));
            let mut row: Vec<_> = packages.chain(used.iter().map(|&symbol| (counts[symbol], true))).collect();
            row.sort();
            rows.push(row);
        }
        let mut taken = 2 * used.len().saturating_sub(1);
        for row in rows.iter().rev() {
            let symbols = row[..taken].iter().filter(|(_, is_symbol)| *is_symbol).count();
            used[..symbols].iter().for_each(|&symbol| lengths[symbol] += 1);
            taken = 2 * (taken - symbols);
        }
        Code::from_lengths(lengths)
    }

    /// The bits that symbols with these counts take.
    pub fn cost(&self, counts: &[usize]) -> usize {
        counts.iter().zip(&self.lengths).map(|(count, &length)| count * usize::from(length)).sum()
    }
}
