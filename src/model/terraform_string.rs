//! What survives as a Terraform string.

use hcl_edit::expr::Expression;

/// Whether the bytes survive as a Terraform string, which is UTF-8 and normalised to NFC.
pub fn is_text(bytes: &[u8]) -> bool {
    bytes.is_ascii() || str::from_utf8(bytes).is_ok_and(unicode_normalization::is_nfc)
}

/// Whether the text reads back from a literal. Readers differ on escaping HCL's own escapes.
pub fn survives_hcl(text: &str) -> bool {
    let reads_back =
        || quote(text).parse().is_ok_and(|literal: Expression| literal.as_str() == Some(text));
    !text.contains('{') || (!text.contains("$${") && !text.contains("%%{") && reads_back())
}

/// An HCL string literal in which nothing is interpolated.
pub fn quote(text: &str) -> String {
    Expression::from(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_normalised_utf8() {
        assert!(is_text("a\0b\r\nпароль-\u{e9}".as_bytes()));
        assert!(!is_text("e\u{301}".as_bytes()));
        assert!(!is_text(b"\xff\xfe\0"));
    }
}
