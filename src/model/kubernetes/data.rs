//! Values as Kubernetes carries them: base64 text.

use std::collections::BTreeMap;

use base64::Engine;
use miette::Diagnostic;

use crate::model::{LIKE_GO, STRICT, SecretBytes, SecretKeyName};

/// The most that a Secret's values may total once decoded.
pub const MAX_DATA_BYTES: usize = 1024 * 1024;

pub type SecretData = BTreeMap<SecretKeyName, Base64Value>;

/// Text that the API server would not accept as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
#[error("it is not base64 with padding")]
pub struct Base64Error;

/// One value as base64 text.
///
/// Two are equal only if they are spelt alike. The API server would skip a line break in the
/// base64, but Terraform does not, so such a value differs from the live one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Base64Value(SecretBytes);

impl Base64Value {
    /// Takes text that is meant to be base64. Only [`Self::decode`] checks it.
    pub fn from_text(text: SecretBytes) -> Self {
        Self(text)
    }

    pub fn encode(bytes: &[u8]) -> Self {
        Self(STRICT.encode(bytes).into())
    }

    pub fn text(&self) -> &SecretBytes {
        &self.0
    }

    /// The bytes that the API server would store. It skips line breaks, and nothing else.
    pub fn decode(&self) -> Result<SecretBytes, Base64Error> {
        let text = self.0.expose();
        match decode_with(&*LIKE_GO, text) {
            Err(_) if text.iter().any(is_break) => {
                let mut digits = text.to_vec();
                digits.retain(|byte| !is_break(byte));
                Self(digits.into()).decode()
            }
            outcome => outcome,
        }
    }

    /// Whether it is spelt as the API server would spell it.
    pub fn is_canonical(&self) -> bool {
        decode_with(&*STRICT, self.0.expose()).is_ok()
    }

    /// The length of the decoded value, found without decoding it.
    pub fn decoded_len(&self) -> usize {
        let text = self.0.expose();
        (text.len() - memchr::memchr3_iter(b'=', b'\r', b'\n', text).count()) * 3 / 4
    }
}

fn decode_with(engine: &impl Engine, text: &[u8]) -> Result<SecretBytes, Base64Error> {
    let mut bytes = Vec::with_capacity(base64::decoded_len_estimate(text.len()));
    let outcome = engine.decode_vec(text, &mut bytes);
    // What was decoded before a failure is wiped too.
    let bytes = SecretBytes::from(bytes);
    outcome.map(|()| bytes).map_err(|_| Base64Error)
}

fn is_break(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Base64Value {
        Base64Value::from_text(text.to_owned().into())
    }

    #[test]
    fn decodes_what_the_api_server_accepts() {
        for (encoded, bytes) in [("", ""), ("eA==", "x"), ("eB==", "x"), ("eH\r\nl6\n", "xyz")] {
            assert_eq!(text(encoded).decode().unwrap().expose(), bytes.as_bytes());
            assert_eq!(text(encoded).decoded_len(), bytes.len());
            assert_eq!(text(encoded).is_canonical(), ["", "eA=="].contains(&encoded));
        }
    }

    #[test]
    fn refuses_what_the_api_server_refuses() {
        for bad in ["eA", "eA=", "e A==", "__4A", "eA==eA=="] {
            assert_eq!(text(bad).decode(), Err(Base64Error), "{bad}");
            assert_ne!(text(bad), text("eA=="));
        }
    }
}
