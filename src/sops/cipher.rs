//! One encrypted value: `ENC[AES256_GCM,data:…,iv:…,tag:…,type:…]`.

use std::borrow::Cow;
use std::io::Write;
use std::sync::Arc;

use aes_gcm::aead::consts::U32;
use aes_gcm::aes::Aes256;
use aes_gcm::{AeadInOut, AesGcm, KeyInit};
use base64::Engine;
use zeroize::Zeroizing;

use super::Error;
use super::parallel::{self, BATCH_BYTES};
use crate::model::STRICT as BASE64;
use crate::model::SecretBytes;

const KEY_BYTES: usize = 32;
const IV_BYTES: usize = 32;
const TAG_BYTES: usize = 16;
const PREFIX: &str = "ENC[AES256_GCM,data:";

/// The type that a value had before it was encrypted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Text.
    Str,
    /// A whole number, in decimal.
    Int,
    /// Another number, in decimal.
    Float,
    /// `True` or `False`.
    Bool,
    /// A time in RFC 3339 form.
    Time,
    /// Raw bytes.
    Bytes,
    /// A comment. In a list, sops stores one as an item.
    Comment,
}

impl Kind {
    const ALL: [Self; 7] =
        [Self::Str, Self::Int, Self::Float, Self::Bool, Self::Time, Self::Bytes, Self::Comment];

    /// The word that sops uses for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Str => "str",
            Self::Int => "int",
            Self::Float => "float",
            Self::Bool => "bool",
            Self::Time => "time",
            Self::Bytes => "bytes",
            Self::Comment => "comment",
        }
    }
}

/// An encrypted value, split into its parts but not yet decoded.
#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    data: &'a str,
    iv: &'a str,
    tag: &'a str,
    pub kind: Kind,
}

impl<'a> Token<'a> {
    /// Works from both ends, so that it never scans the data.
    pub fn parse(text: &'a str) -> Option<Self> {
        let rest = text.strip_prefix(PREFIX)?.strip_suffix(']')?;
        let (rest, kind) =
            Kind::ALL.into_iter().find_map(|kind| Some((rest.strip_suffix(kind.name())?, kind)))?;
        let field = |text: &'a str, label: &str, bytes: usize| {
            let (rest, value) =
                text.split_at_checked(text.len().checked_sub(base64_len(bytes))?)?;
            Some((rest.strip_suffix(label)?, value))
        };
        let (rest, tag) = field(rest.strip_suffix(",type:")?, ",tag:", TAG_BYTES)?;
        let (data, iv) = field(rest, ",iv:", IV_BYTES)?;
        Some(Self { data, iv, tag, kind })
    }

    /// The length of the plaintext.
    pub fn plain_len(self) -> usize {
        self.data.trim_end_matches('=').len() * 3 / 4
    }
}

/// The type and the length of the plaintext of an encrypted value, which need no key. `None` for
/// any other text.
pub fn outline(text: &str) -> Option<(Kind, usize)> {
    Token::parse(text).map(|token| (token.kind, token.plain_len()))
}

/// The key that encrypts every value of one file.
#[derive(Clone)]
pub(super) struct DataKey {
    bytes: SecretBytes,
    cipher: Arc<AesGcm<Aes256, U32>>,
}

impl DataKey {
    pub fn new(bytes: SecretBytes) -> Option<Self> {
        let cipher = Arc::new(AesGcm::new_from_slice(bytes.expose()).ok()?);
        Some(Self { bytes, cipher })
    }

    pub fn generate() -> Result<Self, Error> {
        let mut bytes = Zeroizing::new([0; KEY_BYTES]);
        getrandom::fill(&mut *bytes).map_err(Error::Random)?;
        Ok(Self { cipher: Arc::new(AesGcm::new((&*bytes).into())), bytes: bytes.to_vec().into() })
    }

    pub fn bytes(&self) -> &SecretBytes {
        &self.bytes
    }

    /// Decrypts `token`, which must have been made for `path`, into [`Token::plain_len`] bytes.
    pub fn open_into(&self, token: Token<'_>, path: &str, plain: &mut [u8]) -> Option<()> {
        let (mut iv, mut tag) = ([0; IV_BYTES], [0; TAG_BYTES]);
        for (text, bytes) in [(token.iv, &mut iv[..]), (token.tag, &mut tag), (token.data, plain)] {
            (BASE64.decode_slice(text, bytes).ok()? == bytes.len()).then_some(())?;
        }
        self.cipher
            .decrypt_inout_detached(&iv.into(), path.as_bytes(), plain.into(), &tag.into())
            .ok()
    }

    pub fn open(&self, token: Token<'_>, path: &str) -> Option<SecretBytes> {
        let mut plain = vec![0; token.plain_len()];
        self.open_into(token, path, &mut plain)?;
        Some(plain.into())
    }

    /// The token for one value.
    pub fn seal(&self, value: &Unsealed<'_>) -> Result<String, Error> {
        Ok(self.seal_all(std::slice::from_ref(value))?.concat())
    }

    /// The token for each value.
    pub fn seal_all(&self, values: &[Unsealed<'_>]) -> Result<Vec<String>, Error> {
        let mut tokens = Vec::from_iter(values.iter().map(|value| vec![0; value.token_len()]));
        self.seal_into(values, &mut tokens)?;
        let text = |token| String::from_utf8(token).expect("a token is ASCII");
        Ok(tokens.into_iter().map(text).collect())
    }

    /// Writes the token for each value, under an IV of its own, into [`Unsealed::token_len`] bytes.
    pub fn seal_into(
        &self,
        values: &[Unsealed<'_>],
        tokens: &mut [impl AsMut<[u8]> + Send],
    ) -> Result<(), Error> {
        let bytes: usize = values.iter().map(|value| value.plain.len()).sum();
        let per_batch = (values.len() / (bytes / BATCH_BYTES + 1)).max(1);
        let batches = values.chunks(per_batch).zip(tokens.chunks_mut(per_batch));
        parallel::in_order(
            batches.collect(),
            |(values, tokens)| {
                let mut ivs = vec![[0; IV_BYTES]; values.len()];
                getrandom::fill(ivs.as_flattened_mut())?;
                let mut scratch = Vec::new();
                for ((value, iv), token) in values.iter().zip(&ivs).zip(tokens) {
                    self.write_token(value, iv, &mut scratch, token.as_mut())
                        .expect("a value is far below AES-GCM's 64 GiB, and its token has room");
                }
                Ok(())
            },
            |outcome| outcome.map_err(Error::Random),
        )
    }

    fn write_token(
        &self,
        value: &Unsealed<'_>,
        iv: &[u8; IV_BYTES],
        scratch: &mut Vec<u8>,
        mut token: &mut [u8],
    ) -> Option<()> {
        if value.plain.is_empty() {
            return Some(());
        }
        value.plain.clone_into(scratch);
        let (path, data) = (value.path.as_bytes(), scratch.as_mut_slice().into());
        let tag = self.cipher.encrypt_inout_detached(iv.into(), path, data).ok()?;
        for (label, bytes) in [(PREFIX, &scratch[..]), (",iv:", iv), (",tag:", &tag)] {
            token.write_all(label.as_bytes()).ok()?;
            let length = BASE64.encode_slice(bytes, token).ok()?;
            token.split_off_mut(..length)?;
        }
        write!(token, ",type:{}]", value.kind.name()).ok()
    }
}

/// The length of the token for `bytes` of plaintext. An empty value stays empty: sops rejects a
/// token for it.
pub(super) fn token_len(bytes: usize, kind: Kind) -> usize {
    let digits: usize = [bytes, IV_BYTES, TAG_BYTES].map(base64_len).iter().sum();
    match bytes {
        0 => 0,
        _ => PREFIX.len() + ",iv:,tag:,type:]".len() + digits + kind.name().len(),
    }
}

fn base64_len(bytes: usize) -> usize {
    bytes.div_ceil(3) * 4
}

impl PartialEq for DataKey {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

/// A value, with the path that it is to be encrypted for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Unsealed<'a> {
    pub plain: &'a [u8],
    pub kind: Kind,
    pub path: Cow<'a, str>,
}

impl Unsealed<'_> {
    pub fn token_len(&self) -> usize {
        token_len(self.plain.len(), self.kind)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn value(plain: &[u8]) -> Unsealed<'_> {
        Unsealed { plain, kind: Kind::Str, path: "a:".into() }
    }

    #[test]
    fn a_value_opens_only_at_its_own_path() {
        let key = DataKey::generate().unwrap();
        for length in 1..70 {
            let plain = vec![b'x'; length];
            let text = key.seal(&value(&plain)).unwrap();
            let token = Token::parse(&text).unwrap();
            assert_eq!(key.open(token, "a:").unwrap().expose(), plain);
            assert!(key.open(token, "b:").is_none());
        }
    }

    #[test]
    fn no_iv_is_used_twice() {
        let key = DataKey::generate().unwrap();
        let tokens = key.seal_all(&vec![value(&[0; 500]); 3000]).unwrap();
        assert_eq!(HashSet::<_>::from_iter(tokens).len(), 3000);
    }
}
