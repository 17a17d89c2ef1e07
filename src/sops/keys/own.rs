//! The age key for a new repository: the one that sops would find, or a new one where it looks.

use std::path::PathBuf;

use age::secrecy::ExposeSecret;
use age::x25519::Identity;

use super::{Keyring, identities};

pub enum OwnKey {
    /// The recipient of one that is there.
    Found(String),
    /// One that has yet to be saved.
    New(NewKey),
}

pub struct NewKey {
    /// Where sops will look for it.
    pub path: PathBuf,
    pub recipient: String,
    identity: Identity,
}

impl NewKey {
    /// The key file's text, which holds the private key.
    pub(crate) fn file_text(&self) -> String {
        let private = self.identity.to_string();
        format!("# public key: {}\n{}\n", self.recipient, private.expose_secret())
    }
}

impl Keyring {
    /// Finds or makes this user's key. It fails, naming the place, rather than make a second key
    /// beside one that it cannot read.
    pub(crate) fn own_key(&self) -> Result<OwnKey, String> {
        let sources = identities::sources(&self.environment);
        let mut vacancy = None;
        for source in sources.iter().filter(|source| !source.is_ssh) {
            match source.vacant_file() {
                Some(path) => vacancy = vacancy.or(Some(path)),
                None => {
                    if let Some(recipient) = source.recipient(&self.environment)? {
                        return Ok(OwnKey::Found(recipient));
                    }
                }
            }
        }
        let path = vacancy.ok_or("HOME is not set")?;
        #[expect(deprecated, reason = "sops 3.10 reads no post-quantum key")]
        let identity = Identity::generate();
        Ok(OwnKey::New(NewKey {
            path: std::path::absolute(path).map_err(|error| error.to_string())?,
            recipient: identity.to_public().to_string(),
            identity,
        }))
    }
}
