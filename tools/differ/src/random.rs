//! Seeded choices.

pub struct Random(fastrand::Rng);

impl Random {
    /// The choices for one input, which do not depend on the inputs tried before it.
    pub fn new(seed: u64, input: u64) -> Random {
        let base = fastrand::Rng::with_seed(seed).u64(..);
        Random(fastrand::Rng::with_seed(fastrand::Rng::with_seed(base ^ input).u64(..)))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0.u32(..limit as u32) as usize
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    /// `choices` must not be empty.
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}
