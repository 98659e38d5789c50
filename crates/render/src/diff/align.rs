//! Pairs the items of two collections.

use std::cmp::Ordering;
use std::hash::Hash;

use imara_diff::{Algorithm, InternedInput, Interner};
use rustc_hash::FxHashMap;
use terrane_value::{Name, Value};

/// An index into the old items and one into the new. At least one is present.
pub(super) type Pair = (Option<usize>, Option<usize>);

pub(super) fn by_index(before: usize, after: usize) -> Vec<Pair> {
    (0..before.max(after)).map(|at| ((at < before).then_some(at), (at < after).then_some(at))).collect()
}

/// Pairs the items of a longest common subsequence. Between those, it pairs neighbours that are `comparable`.
///
/// The search is Myers's with git's cut-offs, so on long and very different inputs it settles for a shorter
/// subsequence instead of taking quadratic time.
pub(super) fn by_subsequence<T: Eq + Hash>(
    before: &[T],
    after: &[T],
    comparable: impl Fn(&T, &T) -> bool,
) -> Vec<Pair> {
    if before.is_empty() || after.is_empty() || before == after {
        return by_index(before.len(), after.len());
    }
    let mut input = InternedInput { before: Vec::new(), after: Vec::new(), interner: Interner::new(before.len()) };
    input.update_before(before.iter());
    input.update_after(after.iter());
    let edits = imara_diff::Diff::compute(Algorithm::Myers, &input);

    let mut pairs = Vec::with_capacity(before.len().max(after.len()));
    let (mut old, mut new) = (0, 0);
    while old < before.len() || new < after.len() {
        let removed = old < before.len() && edits.is_removed(old as u32);
        let added = new < after.len() && edits.is_added(new as u32);
        let (take_old, take_new) = match (removed, added) {
            (true, true) => (true, comparable(&before[old], &after[new])),
            (false, false) => (old < before.len(), new < after.len()),
            one_side => one_side,
        };
        pairs.push((take_old.then_some(old), take_new.then_some(new)));
        old += usize::from(take_old);
        new += usize::from(take_new);
    }
    pairs
}

/// Pairs equal elements of two sets. The new ones come last.
pub(super) fn by_equality(before: &[Value], after: &[Value]) -> Vec<Pair> {
    if before.is_empty() || after.is_empty() || before == after {
        return by_index(before.len(), after.len());
    }
    #[allow(clippy::mutable_key_type, reason = "the cached type has no effect on the hash")]
    let positions: FxHashMap<&Value, usize> = after.iter().zip(0..).collect();
    let mut pairs: Vec<Pair> =
        before.iter().zip(0..).map(|(item, at)| (Some(at), positions.get(item).copied())).collect();
    let mut is_new = vec![true; after.len()];
    for at in pairs.iter().filter_map(|pair| pair.1) {
        is_new[at] = false;
    }
    pairs.extend((0..after.len()).filter(|&at| is_new[at]).map(|at| (None, Some(at))));
    pairs
}

/// Pairs sorted entries by their keys.
pub(super) fn by_key<'a>(
    mut before: &'a [(Name, Value)],
    mut after: &'a [(Name, Value)],
) -> impl Iterator<Item = (&'a Name, Option<&'a Value>, Option<&'a Value>)> {
    std::iter::from_fn(move || {
        let order = match (before.first(), after.first()) {
            (Some(old), Some(new)) => old.0.cmp(&new.0),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        let old = if order.is_le() { before.split_off_first() } else { None };
        let new = if order.is_ge() { after.split_off_first() } else { None };
        Some((&old.or(new)?.0, old.map(|entry| &entry.1), new.map(|entry| &entry.1)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_insertion_leaves_the_other_items_paired() {
        let pairs = by_subsequence(&[1, 2, 3], &[1, 9, 2, 3], |_, _| false);
        assert_eq!(pairs, [(Some(0), Some(0)), (None, Some(1)), (Some(1), Some(2)), (Some(2), Some(3))]);
    }

    #[test]
    fn comparable_neighbours_are_paired() {
        assert_eq!(by_subsequence(&[1, 2], &[1, 3], |_, _| true), [(Some(0), Some(0)), (Some(1), Some(1))]);
        assert_eq!(by_subsequence(&[2], &[3], |_, _| false), [(Some(0), None), (None, Some(0))]);
    }

    #[test]
    fn every_item_appears_once_and_in_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for longest in [3, 10, 40, 3000] {
            for _ in 0..(3000 / longest).min(200) {
                let mut items = || (0..random.usize(..=longest)).map(|_| random.u8(..5)).collect::<Vec<u8>>();
                let (before, after) = (items(), items());
                let pairs = by_subsequence(&before, &after, |_, _| false);
                assert!(pairs.iter().filter_map(|pair| pair.0).eq(0..before.len()));
                assert!(pairs.iter().filter_map(|pair| pair.1).eq(0..after.len()));
                assert!(pairs.iter().filter_map(|pair| pair.0.zip(pair.1)).all(|(old, new)| before[old] == after[new]));
            }
        }
    }
}
