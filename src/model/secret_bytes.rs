//! The one type for bytes that must not be shown.

use std::fmt;

use bytes::Bytes;
use zeroize::Zeroize;

/// Secret bytes: wiped when the last copy is dropped, redacted in `Debug`, and with no `Display`
/// or `Serialize`. Every exposure is a call to [`SecretBytes::expose`].
///
/// Clones and slices share one buffer, so a page of Secrets is never copied value by value.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct SecretBytes(Bytes);

impl SecretBytes {
    pub fn expose(&self) -> &[u8] {
        &self.0
    }

    /// Shares the buffer for `part`, which must have been borrowed from [`Self::expose`].
    pub fn share(&self, part: &[u8]) -> Self {
        Self(self.0.slice_ref(part))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Wipes a buffer in one sweep. `Zeroizing<Vec<u8>>` goes byte by byte, which is far slower.
struct Wiped(Vec<u8>);

impl AsRef<[u8]> for Wiped {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Wiped {
    fn drop(&mut self) {
        self.0.as_mut_slice().zeroize();
        self.0.spare_capacity_mut().zeroize();
    }
}

impl From<Vec<u8>> for SecretBytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Bytes::from_owner(Wiped(bytes)))
    }
}

impl From<String> for SecretBytes {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl fmt::Debug for SecretBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_output_hides_the_bytes() {
        let secret = SecretBytes::from("hunter2".to_owned());
        assert_eq!(format!("{secret:?}"), "[redacted]");
    }

    #[test]
    fn a_shared_part_outlives_the_whole() {
        let whole = SecretBytes::from("user:hunter2".to_owned());
        let part = whole.share(&whole.expose()[5..]);
        drop(whole);
        assert_eq!(part.expose(), b"hunter2");
    }
}
