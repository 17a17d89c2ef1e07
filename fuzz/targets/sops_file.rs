//! A sops file or `.sops.yaml` is read or refused, and an edit that succeeds can be read back.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use sadopt::sops::{Content, EncryptedFile, Keyring, SopsConfig, ValueEdit};
use sadopt::yaml;

/// With no PATH, it can start no plugin and no key service.
static KEYRING: LazyLock<Keyring> = LazyLock::new(|| {
    let key = include_str!("../../examples/throwaway-age-key.txt");
    Keyring::from_vars([("SOPS_AGE_KEY", key), ("PATH", "/nonexistent")])
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    // sadopt strips a byte-order mark before it parses.
    let text = text.trim_start_matches('\u{feff}');
    let _ = SopsConfig::parse(text.to_owned(), Path::new("/.sops.yaml"))
        .map(|config| config.rule_for(Path::new("/values.yaml")));
    let Ok(file) = EncryptedFile::parse(text.to_owned()).and_then(|file| file.decrypt(&KEYRING))
    else {
        return;
    };
    file.to_clear_yaml();
    let path = yaml::Path::keys(["environments", "stage", "secret_values", "new", "key"]);
    if let Ok(Some(edited)) =
        file.apply(&[ValueEdit::Set(path, Content::Text("eA==".to_owned().into()))])
    {
        EncryptedFile::parse(edited).unwrap().decrypt(&KEYRING).unwrap();
    }
});
