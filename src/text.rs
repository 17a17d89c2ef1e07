//! Reads a file's bytes, and turns them into text. No other code sees a byte-order mark.

use std::fs::File;
use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_8};
use miette::Diagnostic;

pub const MAX_BYTES: usize = 1 << 30;

/// Bytes that are not text in an encoding that the reader takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
#[diagnostic(help("save the file as UTF-8"))]
pub enum EncodingError {
    #[error("line {line} is not valid {encoding}")]
    Invalid { line: usize, encoding: &'static str },
    #[error("it is UTF-16, which Terraform cannot read")]
    Utf16,
}

/// Reads a file, pipe or device to its end, unless that is past [`MAX_BYTES`].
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

/// Decodes UTF-8, or the UTF-16 that a byte-order mark announces. The mark is left out.
pub fn decode(bytes: &[u8]) -> Result<String, EncodingError> {
    let (text, encoding, had_errors) = UTF_8.decode(bytes);
    if had_errors {
        let valid = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        let line = valid.split('\n').count();
        return Err(EncodingError::Invalid { line, encoding: encoding.name() });
    }
    Ok(text.into_owned())
}

/// Decodes a file that Terraform reads too, and which must therefore be UTF-8.
pub fn decode_utf8(bytes: &[u8]) -> Result<String, EncodingError> {
    match Encoding::for_bom(bytes) {
        Some((encoding, _)) if encoding != UTF_8 => Err(EncodingError::Utf16),
        _ => decode(bytes),
    }
}

/// What to write before the edited text of these bytes, so that a byte-order mark stays.
pub fn byte_order_mark(bytes: &[u8]) -> &'static str {
    if Encoding::for_bom(bytes).is_some() { "\u{feff}" } else { "" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_is_input_but_no_file_for_terraform() {
        let bytes = Vec::from_iter("\u{feff}имя".encode_utf16().flat_map(u16::to_le_bytes));
        assert_eq!(decode(&bytes).unwrap(), "имя");
        assert_eq!(decode_utf8(&bytes), Err(EncodingError::Utf16));
        assert_eq!(decode_utf8("\u{feff}имя".as_bytes()).unwrap(), "имя");
    }

    #[test]
    fn another_encoding_is_reported_with_its_line() {
        let error = decode(b"a: 1\n# \xe8\xec\xff\n").unwrap_err();
        assert_eq!(error.to_string(), "line 2 is not valid UTF-8");
    }
}
