//! One encrypted value: `ENC[AES256_GCM,data:…,iv:…,tag:…,type:…]`.

use std::sync::{Arc, LazyLock};

use aes_gcm::aead::consts::U32;
use aes_gcm::aes::Aes256;
use aes_gcm::{AeadInOut, AesGcm, KeyInit};
use base64::Engine;
use zeroize::Zeroizing;

use super::Error;
use crate::sensitive::SecretBytes;

const KEY_BYTES: usize = 32;
const IV_BYTES: usize = 32;
const TAG_BYTES: usize = 16;
const PREFIX: &str = "ENC[AES256_GCM,data:";

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
static BASE64: LazyLock<base64::engine::Simd> =
    LazyLock::new(|| base64::engine::Simd::standard(base64::engine::general_purpose::PAD));
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
use base64::engine::general_purpose::STANDARD as BASE64;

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
    const ALL: [Self; 7] = [
        Self::Str,
        Self::Int,
        Self::Float,
        Self::Bool,
        Self::Time,
        Self::Bytes,
        Self::Comment,
    ];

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
        let (rest, kind) = Kind::ALL
            .into_iter()
            .find_map(|kind| Some((rest.strip_suffix(kind.name())?, kind)))?;
        let field = |text: &'a str, label: &str, bytes: usize| {
            let (rest, value) =
                text.split_at_checked(text.len().checked_sub(bytes.div_ceil(3) * 4)?)?;
            Some((rest.strip_suffix(label)?, value))
        };
        let (rest, tag) = field(rest.strip_suffix(",type:")?, ",tag:", TAG_BYTES)?;
        let (data, iv) = field(rest, ",iv:", IV_BYTES)?;
        Some(Self {
            data,
            iv,
            tag,
            kind,
        })
    }

    /// The length of the plaintext.
    pub fn plain_len(self) -> usize {
        self.data.trim_end_matches('=').len() * 3 / 4
    }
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
        Ok(Self {
            cipher: Arc::new(AesGcm::new((&*bytes).into())),
            bytes: bytes.to_vec().into(),
        })
    }

    pub fn bytes(&self) -> &SecretBytes {
        &self.bytes
    }

    /// Decrypts `token`, which must have been made for `path`, into [`Token::plain_len`] bytes.
    pub fn open_into(&self, token: Token<'_>, path: &str, plain: &mut [u8]) -> Option<()> {
        let (mut iv, mut tag) = ([0; IV_BYTES], [0; TAG_BYTES]);
        for (text, bytes) in [
            (token.iv, &mut iv[..]),
            (token.tag, &mut tag),
            (token.data, plain),
        ] {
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

    pub fn sealer(&self) -> Sealer<'_> {
        Sealer {
            key: self,
            ivs: Vec::new(),
            drawn: 0,
            ciphertext: Vec::new(),
        }
    }
}

impl PartialEq for DataKey {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

/// Encrypts values, each under a fresh IV.
pub(super) struct Sealer<'a> {
    key: &'a DataKey,
    /// Random bytes are fetched in growing batches: a system call per value would dominate.
    ivs: Vec<[u8; IV_BYTES]>,
    drawn: usize,
    ciphertext: Vec<u8>,
}

impl Sealer<'_> {
    /// The token for `plain` at `path`. An empty value stays empty: sops rejects a token for it.
    pub fn seal(&mut self, plain: &[u8], kind: Kind, path: &str) -> Result<String, Error> {
        if plain.is_empty() {
            return Ok(String::new());
        }
        let iv = self.next_iv()?;
        self.ciphertext.resize(plain.len(), 0);
        let buffer = aes_gcm::aead::inout::InOutBuf::new(plain, &mut self.ciphertext).ok();
        let tag = buffer
            .and_then(|buffer| {
                self.key
                    .cipher
                    .encrypt_inout_detached(&iv.into(), path.as_bytes(), buffer)
                    .ok()
            })
            .ok_or(crate::yaml::Error::TooLarge)?;
        let mut token = String::with_capacity(plain.len().div_ceil(3) * 4 + 120);
        for (label, bytes) in [
            (PREFIX, &self.ciphertext[..]),
            (",iv:", &iv),
            (",tag:", &tag),
        ] {
            token.push_str(label);
            BASE64.encode_string(bytes, &mut token);
        }
        token.extend([",type:", kind.name(), "]"]);
        Ok(token)
    }

    fn next_iv(&mut self) -> Result<[u8; IV_BYTES], Error> {
        loop {
            if let Some(iv) = self.ivs.pop() {
                self.drawn += 1;
                return Ok(iv);
            }
            let mut ivs = vec![[0; IV_BYTES]; self.drawn.clamp(4, 1024)];
            getrandom::fill(ivs.as_flattened_mut()).map_err(Error::Random)?;
            self.ivs = ivs;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_value_opens_only_at_its_own_path() {
        let key = DataKey::generate().unwrap();
        for length in 1..70 {
            let plain = vec![b'x'; length];
            let text = key.sealer().seal(&plain, Kind::Str, "a:").unwrap();
            let token = Token::parse(&text).unwrap();
            assert_eq!(key.open(token, "a:").unwrap().expose(), plain);
            assert!(key.open(token, "b:").is_none());
        }
    }

    #[test]
    fn no_iv_is_used_twice() {
        let key = DataKey::generate().unwrap();
        let mut sealer = key.sealer();
        let tokens: HashSet<_> = (0..3000)
            .map(|_| sealer.seal(b"x", Kind::Str, "a:").unwrap())
            .collect();
        assert_eq!(tokens.len(), 3000);
    }
}
