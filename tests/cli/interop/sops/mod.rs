//! The sops layer against the real sops, in both directions.

mod editing;
mod format;
mod key_types;
mod merging;
mod patterns;

use sadopt::sops::{Content, DecryptedFile, EncryptedFile, Error, Keyring, ValueEdit};
use sadopt::yaml::{Document, Path};
use serde_json::{Value, json};

use crate::support::{Sandbox, tools};

const VALUES: &str = "\
environments:
  stage:
    secret_values:
      app:
        password: b2xk
        user: YWRtaW4=
";

/// The path to the stored Secrets, continued by `keys`.
fn path(keys: &[&str]) -> Path {
    Path::keys(["environments", "stage", "secret_values"].iter().chain(keys))
}

fn text(value: &str) -> Content {
    Content::Text(value.to_owned().into())
}

fn map(entries: &[(&str, &str)]) -> Content {
    Content::Map(entries.iter().map(|&(key, value)| (key.to_owned(), text(value))).collect())
}

fn set(keys: &[&str], content: Content) -> ValueEdit {
    ValueEdit::Set(path(keys), content)
}

/// The keys that a program in the sandbox would find.
fn keyring(sandbox: &Sandbox) -> Keyring {
    Keyring::from_vars(
        sandbox.command("").get_envs().filter_map(|(name, value)| Some((name, value?))),
    )
}

fn open(sandbox: &Sandbox, text: &str) -> Result<DecryptedFile, Error> {
    EncryptedFile::parse(text.to_owned())?.decrypt(&keyring(sandbox))
}

/// Writes a `.sops.yaml` with this one rule, by default for the sandbox's key.
fn configure(sandbox: &Sandbox, mut rule: Value) {
    rule.as_object_mut().unwrap().entry("age").or_insert(sandbox.recipient().into());
    sandbox.write(".sops.yaml", json!({"creation_rules": [rule]}).to_string());
}

/// What sops makes of `plain` under the sandbox's `.sops.yaml`.
fn encrypt(sandbox: &Sandbox, plain: &str) -> String {
    sandbox.write("plain.yaml", plain);
    sandbox.sops(&["encrypt", "plain.yaml"]).success().stdout
}

/// What this release of sops prints for `text`, which must draw no warning.
#[track_caller]
fn decrypt_with(sandbox: &Sandbox, program: std::path::PathBuf, text: &str) -> String {
    sandbox.write("file.yaml", text);
    let output = sandbox.run(program, &["decrypt", "--decryption-order", "age", "file.yaml"]);
    assert_eq!((output.status, output.stderr.as_str()), (Some(0), ""), "\n{text}");
    output.stdout
}

#[track_caller]
fn decrypt(sandbox: &Sandbox, text: &str) -> String {
    decrypt_with(sandbox, tools::current("sops"), text)
}

/// The content of each document.
fn data(yaml: &str) -> Value {
    Document::parse(yaml.to_owned()).unwrap().roots().map(|root| root.to_json()).collect()
}

fn clear(file: &DecryptedFile) -> Value {
    data(std::str::from_utf8(file.to_clear_yaml().expose()).unwrap())
}

/// The stored Secrets within [`data`].
fn secrets(data: &mut Value) -> &mut Value {
    &mut data[0]["environments"]["stage"]["secret_values"]
}

/// The keys of the lines of `before` that `after` does not have.
fn changed_lines<'a>(before: &'a str, after: &str) -> Vec<&'a str> {
    let gone = before.lines().filter(|line| !after.lines().any(|other| other == *line));
    gone.map(|line| line.trim().split(':').next().unwrap()).collect()
}
