//! The one way to open the values file.

use std::path::Path;

use jiff::Timestamp;

use crate::model::{EnvName, StoredValues};
use crate::repo::{DecryptedValues, Error, Layout, RepoFile, Root, read_from_git};
use crate::sops;
use crate::sops::{
    CreationRule, DecryptedFile, EncryptedFile, Keyring, MaybeDecrypted, Rule, SopsConfig,
};

/// The values file as it is stored. It may not exist yet.
pub struct ValuesFile<'a> {
    root: &'a Root,
    layout: &'a Layout,
    file: RepoFile,
    text: Option<String>,
}

/// What can be seen of the values file with whatever keys are at hand.
pub struct VisibleValues {
    /// The rule that decides what is encrypted.
    pub rule: Rule,
    /// `None` if no key decrypts the file.
    pub values: Option<StoredValues>,
}

impl<'a> ValuesFile<'a> {
    pub fn read(root: &'a Root, layout: &'a Layout, path: &Path) -> Result<Self, Error> {
        let (file, text) = root.read(path)?;
        Ok(Self { root, layout, file, text })
    }

    /// No file, whatever is at `path`.
    pub fn absent(root: &'a Root, layout: &'a Layout, path: &Path) -> Self {
        Self { root, layout, file: RepoFile::absent(path.to_owned()), text: None }
    }

    /// The file as it was at a commit.
    pub fn at_commit(
        root: &'a Root,
        layout: &'a Layout,
        path: &Path,
        commit: &str,
    ) -> Result<Self, Error> {
        let (file, text) = read_from_git(root, commit, path)?;
        Ok(Self { root, layout, file, text })
    }

    pub fn exists(&self) -> bool {
        self.text.is_some()
    }

    pub fn size(&self) -> usize {
        self.text.as_ref().map_or(0, String::len)
    }

    /// sops's `lastmodified`. It stands near the end, so the file need not be parsed to find it.
    pub fn modified(&self) -> Option<Timestamp> {
        let (_, rest) = self.text.as_ref()?.rsplit_once("lastmodified")?;
        rest.trim_start_matches(['"', '\'', ':', ' '])
            .split(['"', '\'', '\r', '\n'])
            .next()?
            .parse()
            .ok()
    }

    /// The encrypted text, for a closer look at a file that cannot be parsed or decrypted.
    pub fn into_text(self) -> Option<String> {
        self.text
    }

    /// The names and recipients, which need no key.
    pub fn parse(self) -> Result<EncryptedFile, Error> {
        let text = self.text.ok_or_else(|| Error::Missing(self.file.path.clone()))?;
        EncryptedFile::parse(text).map_err(Error::sops(self.file.path))
    }

    /// Whether it exists, and the user holds no key for it.
    pub fn lacks_key(self, keyring: &Keyring) -> Result<bool, Error> {
        Ok(self.exists() && !self.parse()?.can_decrypt(keyring))
    }

    /// Decrypts every value, and verifies the MAC.
    pub fn decrypt(self, keyring: &Keyring) -> Result<DecryptedValues<'a>, Error> {
        let (file, layout) = (self.file.clone(), self.layout);
        let sops = self.parse()?.decrypt(keyring).map_err(Error::sops(&file.path))?;
        Ok(DecryptedValues { file, sops, layout })
    }

    /// Like [`Self::decrypt`], but a missing file is the empty one that `.sops.yaml` describes.
    pub fn decrypt_or_create(self, keyring: &Keyring) -> Result<DecryptedValues<'a>, Error> {
        if self.exists() {
            return self.decrypt(keyring);
        }
        let sops = self.creation_rule().and_then(|rule| DecryptedFile::create(&rule, keyring));
        let sops = sops.map_err(Error::sops(&self.file.path))?;
        Ok(DecryptedValues { file: self.file, sops, layout: self.layout })
    }

    /// The file if it exists, decrypted if there is a key for it.
    pub fn decrypt_if_possible(self, keyring: &Keyring) -> Result<Option<MaybeDecrypted>, Error> {
        let file = self.text.map(|text| MaybeDecrypted::new(text, keyring));
        file.transpose().map_err(Error::sops(self.file.path))
    }

    /// An environment's values. A missing file holds none.
    pub fn stored(self, env: &EnvName, keyring: &Keyring) -> Result<StoredValues, Error> {
        if self.exists() { self.decrypt(keyring)?.stored(env) } else { Ok(StoredValues::new()) }
    }

    /// Like [`Self::stored`], for a command that can do without the values.
    pub fn visible(self, env: &EnvName, keyring: &Keyring) -> Result<VisibleValues, Error> {
        if !self.exists() {
            let rule = self.creation_rule().map(|creation| creation.rule).unwrap_or_default();
            return Ok(VisibleValues { rule, values: Some(StoredValues::new()) });
        }
        let (file, layout) = (self.file.clone(), self.layout);
        let opened = self.decrypt_if_possible(keyring)?;
        let rule = opened.as_ref().map(|sops| sops.encrypted().rule().clone()).unwrap_or_default();
        let values = match opened {
            Some(MaybeDecrypted::Open(sops)) => {
                Some(DecryptedValues { file, sops, layout }.stored(env)?)
            }
            _ => None,
        };
        Ok(VisibleValues { rule, values })
    }

    /// The rule in `.sops.yaml` under which sops would create the file.
    pub fn creation_rule(&self) -> Result<CreationRule, sops::Error> {
        let path = self.root.path().join(&self.file.path);
        SopsConfig::find(path.parent().unwrap_or(self.root.path()))?.rule_for(&path)
    }
}
