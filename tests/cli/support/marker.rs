//! A value planted in Secrets, so that a leak can be searched for.

use std::sync::LazyLock;

use base64::prelude::*;
use regex::bytes::Regex;

/// The planted value.
pub const MARKER: &str = "MARKER-must-never-be-seen-7f3a";

/// Whether `bytes` hold the marker: raw, in base64, or in base64 twice.
pub fn holds_marker(bytes: &[u8]) -> bool {
    static FORMS: LazyLock<Regex> = LazyLock::new(|| {
        let once = encodings(MARKER);
        let twice = once.iter().flat_map(|text| encodings(text));
        let forms = twice.chain(once.clone()).chain([MARKER.to_owned()]);
        Regex::new(&Vec::from_iter(forms.map(|form| regex::escape(&form))).join("|")).unwrap()
    });
    FORMS.is_match(bytes)
}

/// Within a longer value, `text` is encoded in one of three ways, depending on its offset.
fn encodings(text: &str) -> [String; 3] {
    [0, 1, 2].map(|skipped| {
        let whole_groups = (text.len() - skipped) / 3 * 3;
        BASE64_STANDARD.encode(&text[skipped..][..whole_groups])
    })
}
