//! One encrypted value: `ENC[AES256_GCM,data:…,iv:…,tag:…,type:…]`.

use std::sync::Arc;

use aes_gcm::aead::consts::U32;
use aes_gcm::aes::Aes256;
use aes_gcm::{AeadInOut, AesGcm, KeyInit};
use base64::Engine;
use zeroize::Zeroizing;

use super::Error;
use crate::model::STRICT as BASE64;
use crate::model::SecretBytes;

const KEY_BYTES: usize = 32;
const IV_BYTES: usize = 32;
const TAG_BYTES: usize = 16;
const PREFIX: &str = "ENC[AES256_GCM,data:";

/// The type that a value had before it was encrypted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValueType {
    Str,
    Int,
    Float,
    Bool,
    /// A time in RFC 3339 form.
    Time,
    Bytes,
    /// A comment. In a list, sops stores one as an item.
    Comment,
}

impl ValueType {
    const ALL: [Self; 7] =
        [Self::Str, Self::Int, Self::Float, Self::Bool, Self::Time, Self::Bytes, Self::Comment];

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
pub(super) struct Ciphertext<'a> {
    data: &'a str,
    iv: &'a str,
    tag: &'a str,
    pub kind: ValueType,
}

impl<'a> Ciphertext<'a> {
    /// The IV and the tag have fixed lengths, so they are cut off the end, and the data is not
    /// scanned.
    pub fn parse(text: &'a str) -> Option<Self> {
        let rest = text.strip_prefix(PREFIX)?.strip_suffix(']')?;
        let (rest, kind) = ValueType::ALL
            .into_iter()
            .find_map(|kind| Some((rest.strip_suffix(kind.name())?, kind)))?;
        let field = |text: &'a str, label: &str, bytes: usize| {
            let (rest, value) =
                text.split_at_checked(text.len().checked_sub(base64_len(bytes))?)?;
            Some((rest.strip_suffix(label)?, value))
        };
        let (rest, tag) = field(rest.strip_suffix(",type:")?, ",tag:", TAG_BYTES)?;
        let (data, iv) = field(rest, ",iv:", IV_BYTES)?;
        Some(Self { data, iv, tag, kind })
    }

    pub fn plain_len(self) -> usize {
        self.data.trim_end_matches('=').len() * 3 / 4
    }
}

/// The type and the length of the plaintext of an encrypted value, which need no key. `None` for
/// any other text.
pub fn type_and_length(text: &str) -> Option<(ValueType, usize)> {
    Ciphertext::parse(text).map(|ciphertext| (ciphertext.kind, ciphertext.plain_len()))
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

    /// Decrypts `ciphertext`, which must have been made for `path`, into [`Ciphertext::plain_len`]
    /// bytes.
    pub fn decrypt_into(
        &self,
        ciphertext: Ciphertext<'_>,
        path: &str,
        plain: &mut [u8],
    ) -> Option<()> {
        let (mut iv, mut tag) = ([0; IV_BYTES], [0; TAG_BYTES]);
        for (text, bytes) in
            [(ciphertext.iv, &mut iv[..]), (ciphertext.tag, &mut tag), (ciphertext.data, plain)]
        {
            (BASE64.decode_slice(text, bytes).ok()? == bytes.len()).then_some(())?;
        }
        self.cipher
            .decrypt_inout_detached(&iv.into(), path.as_bytes(), plain.into(), &tag.into())
            .ok()
    }

    pub fn decrypt(&self, ciphertext: Ciphertext<'_>, path: &str) -> Option<SecretBytes> {
        let mut plain = vec![0; ciphertext.plain_len()];
        self.decrypt_into(ciphertext, path, &mut plain)?;
        Some(plain.into())
    }

    /// The `ENC[...]` text for `value`, under a new IV. An empty value stays empty, because sops
    /// rejects `ENC[...]` with no data.
    pub fn encrypt(&self, value: &Plaintext<'_>) -> Result<String, Error> {
        if value.plain.is_empty() {
            return Ok(String::new());
        }
        let mut iv = [0; IV_BYTES];
        getrandom::fill(&mut iv).map_err(Error::Random)?;
        let mut data = value.plain.to_vec();
        let tag = self
            .cipher
            .encrypt_inout_detached(&iv.into(), value.path.as_bytes(), data.as_mut_slice().into())
            .expect("a value is far below AES-GCM's limit of 64 GiB");
        let [data, iv, tag] = [&data[..], &iv, &tag].map(|bytes| BASE64.encode(bytes));
        Ok([PREFIX, &data, ",iv:", &iv, ",tag:", &tag, ",type:", value.kind.name(), "]"].concat())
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
pub(super) struct Plaintext<'a> {
    pub plain: &'a [u8],
    pub kind: ValueType,
    pub path: &'a str,
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn value(plain: &[u8]) -> Plaintext<'_> {
        Plaintext { plain, kind: ValueType::Str, path: "a:" }
    }

    #[test]
    fn a_value_opens_only_at_its_own_path() {
        let key = DataKey::generate().unwrap();
        for length in 1..70 {
            let plain = vec![b'x'; length];
            let text = key.encrypt(&value(&plain)).unwrap();
            let ciphertext = Ciphertext::parse(&text).unwrap();
            assert_eq!(key.decrypt(ciphertext, "a:").unwrap().expose(), plain);
            assert!(key.decrypt(ciphertext, "b:").is_none());
        }
    }

    #[test]
    fn no_iv_is_used_twice() {
        let key = DataKey::generate().unwrap();
        let tokens = (0..3000).map(|_| key.encrypt(&value(b"same")).unwrap());
        assert_eq!(HashSet::<_>::from_iter(tokens).len(), 3000);
    }
}
