//! The places in a URL, a docker config or a configuration file at which a password stands.
//!
//! URL parsers do not serve here. They refuse connection strings with several hosts, find no URL
//! within other text, and normalise what they write back.

use std::ops::Range;
use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};
use regex::bytes::Regex;

use crate::model::{SecretBytes, docker_auth, split_docker_auth};

/// Each group holds a password, and its name says how that is encoded.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let name = "(?:password|passwd|pwd|secret|token|(?:api|secret|access)[-_]?key)";
    let pattern = format!(
        r#"(?xi-u)
        ://[^\s:/@"']*:(?<userinfo>[^\s/?\#"]+)@
        | [?&][\w.-]*{name}=(?<query>[^\s&\#"']+)
        | "auth"\s*:\s*"(?<auth>[\w+/=]+)"
        | {name}"\s*:\s*"(?<json>(?:[^"\\]|\\.)+)"
        | {name}[\ \t]*[=:][\ \t]*(?:"(?<double>[^"\n]+)"|'(?<single>[^'\n]+)'|(?<bare>[^\s;"']+))"#
    );
    Regex::new(&pattern).expect("the regex is valid")
});

/// All but RFC 3986's unreserved characters, which mean the same in every part of a URL.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// How the text around a password needs it to be written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Encoding {
    Url,
    /// Inside a JSON string.
    Json,
    /// In the `auth` field of a docker config.
    DockerAuth {
        username: SecretBytes,
    },
    Unknown,
}

#[derive(Debug)]
pub struct PasswordField {
    pub span: Range<usize>,
    /// Decoded.
    pub password: SecretBytes,
    pub encoding: Encoding,
}

pub fn passwords_in(text: &SecretBytes) -> Vec<PasswordField> {
    let fields = FIELD.captures_iter(text.expose()).filter_map(|groups| {
        let mut names = FIELD.capture_names().flatten();
        let (name, found) = names.find_map(|name| Some((name, groups.name(name)?)))?;
        let written = text.share(found.as_bytes());
        let (password, encoding) = match name {
            "userinfo" | "query" => {
                (Vec::from_iter(percent_decode(written.expose())).into(), Encoding::Url)
            }
            "auth" => {
                let (username, password) = split_docker_auth(&written)?;
                (password, Encoding::DockerAuth { username })
            }
            "json" => {
                let quoted = &text.expose()[found.start() - 1..found.end() + 1];
                (serde_json::from_slice::<String>(quoted).ok()?.into(), Encoding::Json)
            }
            _ => (written, Encoding::Unknown),
        };
        Some(PasswordField { span: found.range(), password, encoding })
    });
    fields.collect()
}

impl Encoding {
    /// That of whatever follows the text `before`.
    pub fn after(before: &[u8]) -> Self {
        let ends_url = |byte: &u8| byte.is_ascii_whitespace() || b"\"';".contains(byte);
        let word = before.rsplit(ends_url).next().unwrap_or_default();
        if memchr::memmem::find(word, b"://").is_some() { Self::Url } else { Self::Unknown }
    }

    /// `None` if the password might need quotes or escapes, of a kind that is not known.
    pub fn encode(&self, password: &[u8]) -> Option<SecretBytes> {
        Some(match self {
            Self::Url => percent_encode(password, RESERVED).to_string().into(),
            Self::Json => {
                let json = serde_json::to_vec(str::from_utf8(password).ok()?).ok()?;
                let json = SecretBytes::from(json);
                json.share(&json.expose()[1..json.len() - 1])
            }
            Self::DockerAuth { username } => docker_auth(username.expose(), password),
            Self::Unknown => {
                let is_safe = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.+/=".contains(byte);
                password.iter().all(is_safe).then(|| password.to_vec().into())?
            }
        })
    }
}

/// A quick test for the many texts that cannot have `password` in any [`Encoding`]. Each one leaves
/// it as it is, or needs a percent sign or a quote.
pub fn may_hold(text: &[u8], password: &[u8]) -> bool {
    memchr::memchr2(b'%', b'"', text).is_some() || memchr::memmem::find(text, password).is_some()
}
