//! The version of an Azure key whose URL names none.
//!
//! A file must record the version that wrapped its data key, or it would not open once the key is
//! rotated. The key service does not tell the version. So sops encrypts a file that holds nothing,
//! for which it looks up the latest version, and that is read from the result.

use std::io::Write;

use super::{Environment, KeyType, Recipient};
use crate::yaml::Document;

/// The same recipient, with the latest version if it is an Azure key without one.
pub(super) fn with_version(
    recipient: &Recipient,
    environment: &Environment,
) -> Result<Recipient, String> {
    if !matches!(recipient, Recipient::AzureKv { version, .. } if version.is_empty()) {
        return Ok(recipient.clone());
    }
    let ask_sops = || {
        let mut empty = tempfile::Builder::new().suffix(".yaml").tempfile()?;
        empty.write_all(b"empty: ''\n")?;
        let mut sops = environment.command("sops");
        sops.args(["--config", "/dev/null", "encrypt", "--azure-kv", &recipient.to_string()]);
        sops.arg(empty.path()).output()
    };
    let output = ask_sops().map_err(|error| format!("cannot start sops: {error}"))?;
    recorded_key(String::from_utf8_lossy(&output.stdout).into_owned()).ok_or_else(|| {
        let said = String::from_utf8_lossy(&output.stderr);
        let said = Vec::from_iter(said.split_whitespace()).join(" ");
        format!("sops cannot look up its version, so add one to its URL ({said})")
    })
}

/// The Azure key in the metadata of an encrypted `file`, if it has a version there.
fn recorded_key(file: String) -> Option<Recipient> {
    let document = Document::parse(file).ok()?;
    let entry = document.root()?.at(&["sops", KeyType::AzureKv.field()])?.items().next()?;
    entry.get("version")?.as_str().filter(|version| !version.is_empty())?;
    KeyType::AzureKv.read(entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_the_one_that_sops_recorded() {
        let recorded = |version| {
            let entry =
                format!("{{vault_url: 'https://kv.invalid', name: k, version: '{version}'}}");
            recorded_key(format!("sops: {{azure_kv: [{entry}]}}")).map(|key| key.to_string())
        };
        assert_eq!(recorded("0a1b").unwrap(), "https://kv.invalid/keys/k/0a1b");
        assert_eq!((recorded(""), recorded_key(String::new())), (None, None));
    }
}
