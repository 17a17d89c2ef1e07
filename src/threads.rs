//! Doing two things at once.

use std::thread::{self, ScopedJoinHandle};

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
