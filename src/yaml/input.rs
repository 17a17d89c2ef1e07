//! From a file to its text.

use std::fs::File;
use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_8};

use super::{Error, MAX_BYTES};

/// Reads a file, pipe or device to its end, unless that is past the limit on input.
pub fn read_limited(file: File) -> io::Result<Vec<u8>> {
    let limit = MAX_BYTES as u64;
    let too_large = || io::Error::other(format!("it is over the limit of {} MiB", limit >> 20));
    let size = file.metadata()?.len();
    if size > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    if file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(too_large());
    }
    Ok(bytes)
}

/// Turns a file's bytes into text. A byte-order mark picks the encoding, and stays in the text.
pub fn decode(bytes: Vec<u8>) -> Result<String, Error> {
    match Encoding::for_bom(&bytes) {
        Some((encoding, _)) if encoding != UTF_8 => encoding
            .decode_without_bom_handling_and_without_replacement(&bytes)
            .map(String::from)
            .ok_or(Error::NotUtf16),
        _ => String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            Error::NotUtf8 { line: valid.split(|&byte| byte == b'\n').count() }
        }),
    }
}
