//! Files that are named on the command line.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use super::error::{Context, Result};
use super::invocation::Invocation;
use crate::text::read_limited;

/// What messages call an input.
pub fn input_name(path: &Path) -> String {
    match path.to_str() {
        Some("-") => "standard input".to_owned(),
        _ => path.display().to_string(),
    }
}

impl Invocation<'_> {
    /// Reads a file named on the command line, or standard input for `-`. Call it before taking
    /// the lock, since another sadopt may be what writes to the pipe.
    pub fn read_input(&self, path: &Path) -> Result<Vec<u8>> {
        let file = match path.to_str() {
            Some("-") => io::stdin().as_fd().try_clone_to_owned().map(File::from),
            _ => File::open(path),
        };
        file.and_then(read_limited).context(format!("cannot read {}", input_name(path)))
    }
}
