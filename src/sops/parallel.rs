//! Using every core on a large file, and starting no thread for a small one.

use std::sync::{Mutex, OnceLock};
use std::thread;

use crate::threads::cores;

/// Values are handed to threads in batches of about this many bytes.
pub(super) const BATCH_BYTES: usize = 256 << 10;

/// Runs `work` on each job, and `then` on each result in the order of the jobs. The calling thread
/// runs `then`, and takes a job whenever the next result is not ready.
pub(super) fn in_order<J: Send, R: Send + Sync, E>(
    jobs: Vec<J>,
    work: impl Fn(J) -> R + Sync,
    mut then: impl FnMut(&R) -> Result<(), E>,
) -> Result<(), E> {
    let results: Vec<OnceLock<R>> = jobs.iter().map(|_| OnceLock::new()).collect();
    let queue = Mutex::new(jobs.into_iter().zip(&results));
    let take_job = || {
        let job = queue.lock().ok().and_then(|mut queue| queue.next());
        job.map(|(job, result)| result.get_or_init(|| work(job))).is_some()
    };
    let threads = if results.len() > 1 { cores().min(results.len()) } else { 1 };
    thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(|| while take_job() {});
        }
        results.iter().try_for_each(|result| {
            while result.get().is_none() && take_job() {}
            then(result.wait())
        })
    })
}
