//! Doing several things at once.

use std::thread::{self, ScopedJoinHandle};

use rayon::prelude::*;

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// `work` done on each item, in order. Only for many items is it worth starting every core.
pub fn map_all<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Send + Sync,
) -> Vec<R> {
    const MANY: usize = 256;
    let items = Vec::from_iter(items);
    if items.len() < MANY {
        items.into_iter().map(work).collect()
    } else {
        items.into_par_iter().map(work).collect()
    }
}

/// Runs two jobs at the same time. Either may wait, on the network, the disk or a person.
pub fn concurrently<A, B: Send>(
    first: impl FnOnce() -> A,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), outcome_of(second))
    })
}

/// Waits for a thread, and passes on its panic.
pub fn outcome_of<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    (thread.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
