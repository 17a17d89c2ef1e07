//! The age identities of this user, from every place where sops looks.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use age::armor::ArmoredReader;
use age::cli_common::{UiCallbacks, read_secret};
use age::{DecryptError, Decryptor, IdentityFile, scrypt, ssh};
use zeroize::Zeroizing;

use super::{Environment, KeyType};
use crate::model::SecretBytes;
use crate::text;

type Identity = Box<dyn age::Identity + Send + Sync>;

/// One place where keys may be.
pub(super) struct IdentitySource {
    name: String,
    origin: Origin,
    pub is_ssh: bool,
    /// What was found. A command is asked once for each recipient; any other place just once.
    found: HashMap<Option<String>, Identities>,
}

enum Origin {
    Unset,
    /// A key where its path belongs, which must not be printed as one.
    Misplaced,
    Text(SecretBytes),
    File(PathBuf),
    Command(String),
}

#[derive(Default)]
struct Identities {
    ready: Vec<Identity>,
    /// Plugins may ask for a PIN or a touch.
    plugins: Vec<Identity>,
    /// The public half of the first key that tells it.
    recipient: Option<String>,
    protected: Option<Protected>,
    problem: Option<String>,
}

/// Keys behind a passphrase.
enum Protected {
    Age(SecretBytes),
    Ssh(ssh::EncryptedKey),
}

pub(super) fn sources(environment: &Environment) -> Vec<IdentitySource> {
    let source = |name: String, origin, is_ssh| IdentitySource {
        name,
        origin,
        is_ssh,
        found: HashMap::new(),
    };
    let variable = |name: &str, origin: fn(&OsStr) -> Origin| {
        // CI systems have variables of the types "file" and "text", and people mix them up.
        let holds_key = |value: &OsStr| {
            ["AGE-SECRET-KEY-", "AGE-PLUGIN-", "PRIVATE KEY-"]
                .iter()
                .any(|sign| value.to_string_lossy().contains(sign))
        };
        let origin = match environment.get(name) {
            Some(value) if name.ends_with("_FILE") && holds_key(value) => Origin::Misplaced,
            value => value.map_or(Origin::Unset, origin),
        };
        let is_ssh = name.contains("SSH");
        match &origin {
            Origin::File(path) => source(format!("{name} ({})", path.display()), origin, is_ssh),
            _ => source(name.to_owned(), origin, is_ssh),
        }
    };
    let file =
        |path: PathBuf, is_ssh| source(path.display().to_string(), Origin::File(path), is_ssh);
    let path = |value: &OsStr| Origin::File(value.into());
    let command = |value: &OsStr| Origin::Command(value.to_string_lossy().into_owned());

    let home = environment.get("HOME").map(Path::new);
    let in_home = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    let config =
        environment.get("XDG_CONFIG_HOME").map(PathBuf::from).or_else(|| Some(home?.join(in_home)));
    let mut sources = vec![
        variable("SOPS_AGE_KEY", |value| Origin::Text(value.as_encoded_bytes().to_vec().into())),
        variable("SOPS_AGE_KEY_FILE", path),
        variable("SOPS_AGE_KEY_CMD", command),
    ];
    sources.extend(config.map(|config| file(config.join("sops/age/keys.txt"), false)));
    sources.push(variable("SOPS_AGE_SSH_PRIVATE_KEY_FILE", path));
    sources.push(variable("SOPS_AGE_SSH_PRIVATE_KEY_CMD", command));
    for name in [".ssh/id_ed25519", ".ssh/id_rsa"] {
        sources.extend(home.map(|home| file(home.join(name), true)));
    }
    sources
}

impl IdentitySource {
    /// Decrypts what was wrapped for `recipient`. Unless `may_ask`, it runs and asks nothing.
    pub fn unwrap(
        &mut self,
        recipient: &str,
        ciphertext: &str,
        may_ask: bool,
        environment: &Environment,
    ) -> Option<SecretBytes> {
        let is_command = matches!(self.origin, Origin::Command(_));
        if self.is_ssh && !recipient.starts_with("ssh-") || is_command && !may_ask {
            return None;
        }
        let found =
            self.found.entry(is_command.then(|| recipient.to_owned())).or_insert_with(|| {
                let mut found = Identities::default();
                found.problem = match self.origin.read(recipient, environment) {
                    Ok(bytes) if self.is_ssh => found.add_ssh(&bytes).err(),
                    Ok(bytes) => found.add_age(bytes).err(),
                    Err(problem) => Some(problem),
                };
                found
            });
        let opened = found.open(ciphertext, false);
        if opened.is_some() || !may_ask || self.is_ssh && self.origin.is_other_ssh_key(recipient) {
            return opened;
        }
        if let Some(protected) = found.protected.take() {
            found.problem = found.unprotect(protected, &self.name).err();
        }
        found.open(ciphertext, true)
    }

    /// The file that this place names, if there is none there yet.
    pub fn vacant_file(&self) -> Option<&Path> {
        match &self.origin {
            Origin::File(path) if !path.exists() => Some(path),
            _ => None,
        }
    }

    /// The recipient of the first age key here. A place that is set and tells none is an error.
    pub fn recipient(&self, environment: &Environment) -> Result<Option<String>, String> {
        if matches!(self.origin, Origin::Unset) {
            return Ok(None);
        }
        let mut found = Identities::default();
        let mut outcome = self.origin.read("", environment).and_then(|bytes| found.add_age(bytes));
        if let Some(protected) = found.protected.take() {
            outcome = found.unprotect(protected, &self.name);
        }
        let problem =
            outcome.err().unwrap_or_else(|| "no key in it shows its recipient".to_owned());
        found.recipient.map(Some).ok_or_else(|| format!("{}: {problem}", self.name))
    }

    /// What this place held, if it was searched.
    pub fn report(&self) -> Option<String> {
        let found = self.found.values().max_by_key(|found| &found.problem)?;
        let outcome = match (&found.problem, found.ready.len() + found.plugins.len()) {
            (Some(problem), _) => problem.clone(),
            (None, 0) if found.protected.is_some() => "another key, by its .pub file".to_owned(),
            (None, 0) => "no key in it".to_owned(),
            (None, 1) => "1 key, which does not fit".to_owned(),
            (None, count) => format!("{count} keys, none of which fits"),
        };
        Some(format!("{}: {outcome}", self.name))
    }
}

impl Origin {
    fn read(&self, recipient: &str, environment: &Environment) -> Result<SecretBytes, String> {
        let describe = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => "not found".to_owned(),
            _ => error.to_string(),
        };
        match self {
            Self::Unset => Err("not set".to_owned()),
            Self::Misplaced => Err("holds a key, and must hold the path of a file".to_owned()),
            Self::Text(text) => Ok(text.clone()),
            Self::File(path) => std::fs::read(path).map(SecretBytes::from).map_err(describe),
            Self::Command(line) => {
                let words = shlex::split(line).unwrap_or_default();
                let (program, arguments) = words.split_first().ok_or("not a command")?;
                let mut command = environment.command(program);
                command
                    .args(arguments)
                    .env("SOPS_AGE_RECIPIENT", recipient)
                    .stderr(Stdio::inherit());
                let output = command.output().map_err(describe)?;
                let keys = SecretBytes::from(output.stdout);
                if output.status.success() {
                    Ok(keys)
                } else {
                    Err(format!("failed with {}", output.status))
                }
            }
        }
    }

    /// Whether the public key beside this file shows that its passphrase would be of no use.
    fn is_other_ssh_key(&self, recipient: &str) -> bool {
        let Self::File(path) = self else { return false };
        let public = std::fs::read_to_string(path.with_added_extension("pub"));
        public.is_ok_and(|text| KeyType::Age.parse(&text) != KeyType::Age.parse(recipient))
    }
}

impl Identities {
    /// Takes every good key, so that one bad line does not hide the others.
    fn add_age(&mut self, bytes: SecretBytes) -> Result<(), String> {
        let start = bytes.expose().trim_ascii_start();
        if start.starts_with(b"age-encryption.org/") || start.starts_with(b"-----BEGIN AGE") {
            self.protected = Some(Protected::Age(bytes.share(start)));
            return Ok(());
        }
        let text = Zeroizing::new(text::decode(bytes.expose()).map_err(|error| error.to_string())?);
        let mut outcome = Ok(());
        for (index, line) in text.lines().enumerate() {
            for word in line.split_whitespace().take_while(|word| !word.starts_with('#')) {
                let list = if word.starts_with("AGE-PLUGIN-") {
                    &mut self.plugins
                } else {
                    &mut self.ready
                };
                let file = IdentityFile::from_buffer(word.as_bytes());
                let mut public = Vec::new();
                if self.recipient.is_none()
                    && file
                        .as_ref()
                        .is_ok_and(|file| file.write_recipients_file(&mut public).is_ok())
                {
                    self.recipient =
                        Some(String::from_utf8_lossy(public.trim_ascii()).into_owned());
                }
                match file.map(|file| file.with_callbacks(UiCallbacks).into_identities()) {
                    Ok(Ok(identities)) => list.extend(identities),
                    Ok(Err(error)) => outcome = Err(error.to_string()),
                    Err(_) => {
                        outcome = Err(format!("line {} is not an age private key", index + 1))
                    }
                }
            }
        }
        outcome
    }

    fn add_ssh(&mut self, bytes: &SecretBytes) -> Result<(), String> {
        match ssh::Identity::from_buffer(bytes.expose(), None) {
            Ok(ssh::Identity::Encrypted(key)) => self.protected = Some(Protected::Ssh(key)),
            Ok(identity @ ssh::Identity::Unencrypted(_)) => {
                self.ready.push(Box::new(identity.with_callbacks(UiCallbacks)))
            }
            _ => return Err("not an Ed25519 or RSA private key".to_owned()),
        }
        Ok(())
    }

    fn unprotect(&mut self, protected: Protected, name: &str) -> Result<(), String> {
        let passphrase = read_secret(&format!("Passphrase for {name}"), "Passphrase", None)
            .map_err(|_| "it needs a passphrase, and none was given")?;
        let wrong = |_| "the passphrase is wrong".to_owned();
        match protected {
            Protected::Age(file) => self.add_age(
                decrypt(file.expose(), &scrypt::Identity::new(passphrase)).map_err(wrong)?,
            ),
            Protected::Ssh(key) => {
                let identity = ssh::Identity::from(key.decrypt(passphrase).map_err(wrong)?);
                self.ready.push(Box::new(identity.with_callbacks(UiCallbacks)));
                Ok(())
            }
        }
    }

    fn open(&mut self, ciphertext: &str, with_plugins: bool) -> Option<SecretBytes> {
        let plugins = if with_plugins { &self.plugins[..] } else { &[] };
        for identity in self.ready.iter().chain(plugins) {
            match decrypt(ciphertext.as_bytes(), identity.as_ref()) {
                Ok(secret) => return Some(secret),
                Err(DecryptError::NoMatchingKeys) => {}
                Err(error) => self.problem = Some(error.to_string()),
            }
        }
        None
    }
}

fn decrypt(file: &[u8], identity: &dyn age::Identity) -> Result<SecretBytes, DecryptError> {
    let mut reader =
        Decryptor::new_buffered(ArmoredReader::new(file))?.decrypt(std::iter::once(identity))?;
    let mut plain = Vec::with_capacity(file.len());
    reader.read_to_end(&mut plain)?;
    Ok(plain.into())
}
