//! Names the likely reason why two values differ, without showing either.

use std::fmt;

use serde::Serialize;

use crate::model::{Base64Value, SecretBytes};

/// A common way for a stored and a live value to come apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MismatchCause {
    StoredEmpty,
    StoredNotEncoded,
    StoredNotBase64,
    StoredSpelling,
    StoredEncodedTwice,
    LiveEncodedTwice,
    StoredTrailingNewline,
    LiveTrailingNewline,
    LineEndings,
    SurroundingSpace,
}

impl MismatchCause {
    /// The cause that explains why the values differ, if one does.
    pub(crate) fn between(stored: &Base64Value, live: &Base64Value) -> Option<Self> {
        let live_bytes = live.decode().ok()?;
        let stored_bytes = match stored.decode() {
            Ok(bytes) if bytes == live_bytes => return Some(Self::StoredSpelling),
            Ok(bytes) if bytes.is_empty() => return Some(Self::StoredEmpty),
            Ok(bytes) => bytes,
            Err(_) if *stored.text() == live_bytes => return Some(Self::StoredNotEncoded),
            Err(_) => return Some(Self::StoredNotBase64),
        };
        let encodes = |outer: &SecretBytes, inner: &SecretBytes| {
            !inner.is_empty()
                && Base64Value::from_text(outer.clone()).decode().is_ok_and(|bytes| bytes == *inner)
        };
        let (stored, live) = (stored_bytes.expose(), live_bytes.expose());
        let adds_newline =
            |long: &[u8], short| matches!(long.strip_prefix(short), Some(b"\n" | b"\r\n"));
        let not_return = |byte: &&u8| **byte != b'\r';
        [
            (adds_newline(stored, live), Self::StoredTrailingNewline),
            (adds_newline(live, stored), Self::LiveTrailingNewline),
            (encodes(&stored_bytes, &live_bytes), Self::StoredEncodedTwice),
            (encodes(&live_bytes, &stored_bytes), Self::LiveEncodedTwice),
            (
                stored.iter().filter(not_return).eq(live.iter().filter(not_return)),
                Self::LineEndings,
            ),
            (stored.trim_ascii() == live.trim_ascii(), Self::SurroundingSpace),
        ]
        .into_iter()
        .find_map(|(fits, cause)| fits.then_some(cause))
    }
}

impl fmt::Display for MismatchCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::StoredEmpty => "the stored value is empty",
            Self::StoredNotEncoded => "the value was stored without base64",
            Self::StoredNotBase64 => "the stored value is not base64",
            Self::StoredSpelling => "the stored base64 has line breaks or stray bits",
            Self::StoredEncodedTwice => "the stored value has base64 applied twice",
            Self::LiveEncodedTwice => {
                "the live value has base64 applied twice, or the stored one lacks it"
            }
            Self::StoredTrailingNewline => "the stored value has a trailing newline",
            Self::LiveTrailingNewline => "the live value has a trailing newline",
            Self::LineEndings => "only the line endings differ",
            Self::SurroundingSpace => "only the white space around the value differs",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cause_is_named() {
        let encoded = |text: &str| Base64Value::encode(text.as_bytes());
        let raw = |text: &str| Base64Value::from_text(text.to_owned().into());
        for (stored, live, cause) in [
            (encoded(""), "pass", Some(MismatchCause::StoredEmpty)),
            (raw("p@ss"), "p@ss", Some(MismatchCause::StoredNotEncoded)),
            (raw("p@ss"), "pass", Some(MismatchCause::StoredNotBase64)),
            (encoded("cGFzcw==\n"), "pass", Some(MismatchCause::StoredEncodedTwice)),
            (encoded("pass"), "cGFzcw==", Some(MismatchCause::LiveEncodedTwice)),
            (encoded("pass\n"), "pass", Some(MismatchCause::StoredTrailingNewline)),
            (encoded("pass"), "pass\r\n", Some(MismatchCause::LiveTrailingNewline)),
            (encoded("a\r\nb"), "a\nb", Some(MismatchCause::LineEndings)),
            (encoded(" pass"), "pass ", Some(MismatchCause::SurroundingSpace)),
            (raw("cGFz\ncw==\n"), "pass", Some(MismatchCause::StoredSpelling)),
            (encoded("pass"), "word", None),
        ] {
            assert_eq!(MismatchCause::between(&stored, &encoded(live)), cause, "{live:?}");
        }
    }
}
