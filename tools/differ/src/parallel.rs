//! Works through batches on several threads. The threads mostly wait for engines.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::Result;

/// The results in the order of the items.
pub fn map<T: Sync, R: Send>(jobs: u64, items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indices.map_while(|index| Some((index, work(items.get(index)?)))).collect::<Vec<_>>()
    };
    let mut results: Vec<(usize, Result<R>)> = thread::scope(|scope| {
        let threads: Vec<_> = (0..jobs.min(items.len() as u64)).map(|_| scope.spawn(worker)).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("work does not panic")).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
