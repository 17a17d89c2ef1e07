//! OpenTofu's encryption of the state and of plans.
//!
//! The unit says what is encrypted, and `TF_ENCRYPTION` supplies only the keys. Under Terragrunt that
//! variable also reaches the units that this one depends on, whose states must stay readable.

use crate::model::{TerraformKeys, quote};

pub const ENCRYPTION_FILE: &str = "sadopt_encryption.tf";

/// The least that OpenTofu accepts. A random passphrase needs no stretching.
const ITERATIONS: u32 = 200_000;

/// The value of `TF_ENCRYPTION`. OpenTofu records a key's name in the state, so each passphrase has
/// a name of its own.
pub fn key_providers(keys: &TerraformKeys) -> String {
    let providers = keys.passphrases().into_iter().map(|(number, passphrase)| {
        let passphrase = quote(&String::from_utf8_lossy(passphrase.text().expose()));
        format!("key_provider \"pbkdf2\" \"sadopt_{number}\" {{\n  passphrase = {passphrase}\n  iterations = {ITERATIONS}\n  hash_function = \"sha256\"\n}}\n")
    });
    providers.collect()
}

/// The unit's file. The newest passphrase encrypts. The older ones can still decrypt, and a state in
/// clear is read only if `reads_clear`.
pub fn encryption_file(keys: &TerraformKeys, reads_clear: bool) -> String {
    let (mut blocks, mut methods) = (String::new(), Vec::new());
    for number in keys.passphrases().into_keys().rev() {
        blocks += &format!(
            "    method \"aes_gcm\" \"sadopt_{number}\" {{\n      keys = key_provider.pbkdf2.sadopt_{number}\n    }}\n\n"
        );
        methods.push(format!("method.aes_gcm.sadopt_{number}"));
    }
    if reads_clear {
        blocks += "    method \"unencrypted\" \"before\" {}\n\n";
        methods.push("method.unencrypted.before".to_owned());
    }
    let newest = methods.first().cloned().unwrap_or_default();
    let fallbacks =
        methods.iter().enumerate().skip(1).rev().fold(String::new(), |inner, (depth, method)| {
            let indent = "  ".repeat(depth + 2);
            format!("\n{indent}fallback {{\n{indent}  method = {method}\n{inner}{indent}}}\n")
        });
    let enforced = !reads_clear;
    format!(
        "# Written by sadopt. OpenTofu encrypts this unit's state and plans with a passphrase from the values\n\
         # file, which `sadopt apply` and `sadopt exec` supply. Without it, or under Terraform, the unit stops.\n\
         terraform {{\n  encryption {{\n{blocks}    state {{\n      enforced = {enforced}\n      method   = {newest}\n{fallbacks}    }}\n\n    \
         plan {{\n      enforced = {enforced}\n      method   = {newest}\n    }}\n  }}\n}}\n"
    )
}
