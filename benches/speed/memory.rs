//! The state of the machine's free memory, which a VM makes depend on what ran before.
//!
//! A VM may hand free pages back to its host after two seconds, and they are slow to get again.
//! Short runs follow each other faster than that and long ones do not, so two sizes can be
//! compared only from the same state.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use crate::workload::{Repository, Workload};

/// The first argument that makes this program fill memory.
pub const MODE: &str = "fill";
/// More than any command takes, with the files that it writes.
const BYTES_PER_SECRET: usize = 40_000;

#[derive(Clone, Copy)]
pub enum Memory {
    /// Just used and freed. Without a host to hand it to, memory is always so.
    AtHand,
    /// Left alone for as long as the host takes to claim it.
    GivenBack,
}

impl Memory {
    pub fn establish(self, workload: &Workload) {
        match self {
            Self::AtHand => {
                let bytes = workload.shape.count * BYTES_PER_SECRET;
                workload.run(Repository::Empty, &format!("bench {MODE} {bytes}"));
            }
            Self::GivenBack => thread::sleep(Duration::from_secs(5)),
        }
    }
}

/// Writes to so many bytes, through the allocator that sadopt has.
pub fn fill(bytes: &str) {
    black_box(vec![1u8; bytes.parse().unwrap()]);
}
