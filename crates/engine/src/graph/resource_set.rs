//! Sets of resources that stay small in a large configuration.

use std::sync::Arc;

use crate::ids::{Id, ResourceId};

/// Nodes that add nothing to a set share it.
///
/// It holds the words of a bit set that are not zero, each after its place, so a few resources among many take no room.
#[derive(Clone, Default)]
pub struct ResourceSet(Arc<Vec<(usize, u64)>>);

impl ResourceSet {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = ResourceId> + '_ {
        self.0.iter().flat_map(|&(place, word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests
                .take_while(|&rest| rest != 0)
                .map(move |rest| ResourceId::from(place * 64 + rest.trailing_zeros() as usize))
        })
    }

    fn add_word(&mut self, (place, word): (usize, u64)) {
        match self.0.binary_search_by_key(&place, |&(place, _)| place) {
            Ok(at) if self.0[at].1 & word == word => {}
            Ok(at) => Arc::make_mut(&mut self.0)[at].1 |= word,
            Err(at) => Arc::make_mut(&mut self.0).insert(at, (place, word)),
        }
    }

    pub fn insert(&mut self, id: ResourceId) {
        self.add_word((id.index() / 64, 1 << (id.index() % 64)));
    }

    pub fn extend(&mut self, other: &ResourceSet) {
        if self.is_empty() {
            self.clone_from(other);
        } else if !Arc::ptr_eq(&self.0, &other.0) {
            other.0.iter().for_each(|&word| self.add_word(word));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_set_holds_what_a_plain_one_would_and_leaves_those_that_it_shares_with_alone() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut sets = vec![(ResourceSet::default(), BTreeSet::new())];
        for _ in 0..300 {
            let (mut set, mut plain) = sets[random.usize(..sets.len())].clone();
            let ((other, other_plain), index) =
                (&sets[random.usize(..sets.len())], ResourceId::from(random.usize(..1000)));
            set.extend(other);
            set.insert(index);
            plain.extend(other_plain.iter().chain([&index]));
            sets.push((set, plain));
        }
        assert!(sets.iter().all(|(set, plain)| set.iter().eq(plain.iter().copied())));
    }
}
