//! The `.dockerconfigjson` of a registry Secret.

use crate::model::{Base64Value, SecretBytes};

pub const DOCKER_CONFIG: &str = ".dockerconfigjson";

/// All of a registry's credentials but the password.
#[derive(Debug)]
pub struct Registry<'a> {
    pub server: &'a str,
    pub username: &'a str,
    pub email: Option<&'a str>,
}

impl Registry<'_> {
    /// The config, byte for byte as `kubectl create secret docker-registry` writes it.
    pub fn config(&self, password: &str) -> SecretBytes {
        let auth = docker_auth(self.username.as_bytes(), password.as_bytes());
        let fields = [
            ("username", Some(self.username)),
            ("password", Some(password)),
            ("email", self.email),
            ("auth", str::from_utf8(auth.expose()).ok()),
        ];
        let fields = fields.into_iter().filter_map(|(name, text)| {
            Some(format!("\"{name}\":{}", quote_like_go(text.filter(|text| !text.is_empty())?)))
        });
        let (server, fields) = (quote_like_go(self.server), Vec::from_iter(fields).join(","));
        format!(r#"{{"auths":{{{server}:{{{fields}}}}}}}"#).into()
    }
}

/// A registry's `auth` field: `username:password` in base64.
pub fn docker_auth(username: &[u8], password: &[u8]) -> SecretBytes {
    let pair = SecretBytes::from([username, b":", password].concat());
    Base64Value::encode(pair.expose()).text().clone()
}

/// The username and the password in an `auth` field.
pub fn split_docker_auth(auth: &SecretBytes) -> Option<(SecretBytes, SecretBytes)> {
    let pair = Base64Value::from_text(auth.clone()).decode().ok()?;
    let (username, rest) = pair.expose().split_at(memchr::memchr(b':', pair.expose())?);
    Some((pair.share(username), pair.share(&rest[1..])))
}

/// Go also escapes the characters that mean something in HTML and JavaScript.
fn quote_like_go(text: &str) -> String {
    let json = serde_json::Value::from(text).to_string();
    let escape = |json: String, c| json.replace(c, &format!("\\u{:04x}", u32::from(c)));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(json, escape)
}
