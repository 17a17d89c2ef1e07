//! The times in JSON Web Tokens. Signatures are not checked.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use regex::bytes::Regex;
use serde::Deserialize;

use crate::model::SecretBytes;

/// `eyJ` is `{"` in base64. The group is the claims.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)eyJ[\w-]+\.([\w-]+)\.[\w-]*").expect("the regex is valid"));

/// A token that expires.
#[derive(Debug)]
pub struct Jwt {
    pub token: SecretBytes,
    pub issued: Option<Timestamp>,
    pub expires: Timestamp,
}

#[derive(Deserialize)]
struct Claims {
    iat: Option<f64>,
    exp: f64,
}

impl Jwt {
    /// Every token with an `exp` claim, anywhere in a value.
    pub fn all_in(value: &SecretBytes) -> Vec<Self> {
        let time = |seconds: f64| Timestamp::from_second(seconds as i64).ok();
        let tokens = TOKEN.captures_iter(value.expose()).filter_map(|found| {
            let json = SecretBytes::from(BASE64_URL_SAFE_NO_PAD.decode(&found[1]).ok()?);
            let Claims { iat, exp } = serde_json::from_slice(json.expose()).ok()?;
            // Some issuers write 0 for "never".
            let expires = time(exp).filter(|_| exp > 0.0)?;
            Some(Self { token: value.share(&found[0]), issued: iat.and_then(time), expires })
        });
        tokens.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::formats::examples::jwt;

    #[test]
    fn only_a_token_with_a_usable_time_expires() {
        let claims = [r#"{"exp":60.5}"#, r#"{"sub":"a"}"#, r#"{"exp":0}"#, r#"{"exp":1e300}"#, "["];
        let text = claims.map(|claims| format!("Bearer {}\n", jwt(claims))).concat();
        let found = Jwt::all_in(&text.into());
        assert_eq!(Vec::from_iter(found.iter().map(|jwt| jwt.expires.as_second())), [60]);
    }
}
