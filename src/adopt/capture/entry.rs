//! Writes the entry with which Terraform imports a live Secret and changes nothing in it.

use std::collections::BTreeMap;
use std::fmt;

use crate::adopt::{free_text_annotations, listed};
use crate::model::{
    AdoptPolicy, Entry, Feature, Module, Owner, Secret, SecretBytes, is_text, owner_of,
};
use crate::terraform::is_hidden_metadata;

/// Shorter values, such as `true` or `5432`, turn up in labels by chance.
const SHORTEST_LEAKABLE_VALUE: usize = 8;

/// Something to know about an adoption, which does not stop it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CaptureWarning {
    /// There is a sign that something else writes to the Secret.
    Owner(Owner),
    /// The module may not pass on these labels and annotations.
    MayDrop(Vec<String>),
    /// These labels and annotations are not in the entry, since they give a value away.
    Withheld(Vec<String>),
    /// These annotations are not in the entry, and the module gets them from nowhere else.
    FreeText(Vec<String>),
}

impl fmt::Display for CaptureWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Owner(Owner { name, evidence, .. }) => {
                write!(f, "{name} may also write to it ({evidence})")
            }
            Self::MayDrop(keys) => write!(
                f,
                "your module may drop the labels and annotations {}; `sadopt apply` stops a plan \
                 that does",
                listed(keys)
            ),
            Self::FreeText(keys) => write!(
                f,
                "the annotations {} stay out of the inventory, and a plan that drops them is stopped; if they hold no secret, pass --annotations",
                listed(keys)
            ),
            Self::Withheld(keys) => write!(
                f,
                "{} may repeat or hash a value, so it is kept out of the inventory",
                listed(keys)
            ),
        }
    }
}

/// Makes `entry` adopt `secret`. Annotations with free text are copied only if `copies_free_text`.
pub(crate) fn declare(
    entry: &mut Entry,
    secret: &Secret,
    module: &Module,
    copies_free_text: bool,
) -> Vec<CaptureWarning> {
    let decoded = || secret.data.values().filter_map(|value| value.decode().ok());
    entry.adopt = true;
    if entry.secret_type() != secret.secret_type {
        entry.k8s_type =
            Some(secret.secret_type.clone()).filter(|live| *live != entry.implied_type());
    }
    entry.immutable = secret.immutable;
    entry.frozen = secret.immutable && decoded().any(|bytes| !is_text(bytes.expose()));
    entry.generate_name = secret.metadata.generate_name.clone();

    let mut withheld = Vec::new();
    let mut shown = |metadata: &BTreeMap<String, String>| -> BTreeMap<String, String> {
        let mut kept = metadata.clone();
        kept.retain(|key, _| !is_hidden_metadata(key));
        if !kept.is_empty() {
            let values = leakable_values(secret, decoded());
            let leaking = kept.extract_if(.., |key, text| may_reveal_value(key, text, &values));
            withheld.extend(leaking.map(|(key, _)| key));
        }
        kept
    };
    entry.labels = shown(&secret.metadata.labels);
    let (mut annotations, mut free_text) = (secret.metadata.annotations.clone(), Vec::new());
    if !copies_free_text {
        free_text.extend(free_text_annotations(secret, Some(entry)).into_keys().cloned());
        annotations.retain(|key, _| !free_text.contains(key));
    }
    entry.annotations = shown(&annotations);

    let copies = secret.metadata.withheld_annotations.keys().filter(|key| !is_hidden_metadata(key));
    withheld.extend(copies.cloned());
    let owner = owner_of(secret).filter(|owner| owner.policy != AdoptPolicy::Never);
    let mut warnings = Vec::from_iter(owner.map(CaptureWarning::Owner));
    let keys = entry.labels.keys().chain(entry.annotations.keys()).chain(&withheld);
    let keys = Vec::from_iter(keys.cloned());
    if !keys.is_empty() && !module.supports(Feature::Metadata) {
        warnings.push(CaptureWarning::MayDrop(keys));
    }
    if !free_text.is_empty() && !module.is_sadopt() {
        warnings.push(CaptureWarning::FreeText(free_text));
    }
    if !withheld.is_empty() {
        warnings.push(CaptureWarning::Withheld(withheld));
    }
    warnings
}

/// Each value, raw and as base64, except those that the Secret's own name already shows.
fn leakable_values(
    secret: &Secret,
    decoded: impl Iterator<Item = SecretBytes>,
) -> Vec<SecretBytes> {
    let name = secret.reference.to_string();
    let raw = decoded.map(|bytes| bytes.share(bytes.expose().trim_ascii()));
    raw.chain(secret.data.values().map(|value| value.text().clone()))
        .filter(|value| value.len() >= SHORTEST_LEAKABLE_VALUE && !contains(&name, value))
        .collect()
}

fn may_reveal_value(key: &str, text: &str, values: &[SecretBytes]) -> bool {
    // A prefix with dots is a vendor's domain, as in `vault.hashicorp.com/role`.
    let name = key
        .split_once('/')
        .filter(|(prefix, _)| prefix.contains('.'))
        .map_or(key, |(_, name)| name);
    let key = name.to_ascii_lowercase();
    let is_named_so = ["checksum", "digest", "hash", "md5", "sha1", "sha2", "sha5"]
        .iter()
        .any(|word| key.contains(word));
    let is_hash = is_named_so
        || text.split(|c: char| !c.is_ascii_hexdigit()).any(|digits| digits.len() >= 32);
    is_hash || values.iter().any(|value| contains(text, value))
}

fn contains(text: &str, value: &SecretBytes) -> bool {
    value.len() <= text.len()
        && str::from_utf8(value.expose()).is_ok_and(|value| text.contains(value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::repo::examples;

    #[test]
    fn metadata_that_gives_a_value_away_stays_out_of_the_entry() {
        let secret = Secret::example(json!({
            "stringData": {"password": "correct-horse\n", "port": "5432"},
            "metadata": {
                "labels": {"port": "5432", "vault.hashicorp.com/role": "web", "kubernetes.io/legacy": "x"},
                "annotations": {"dsn": "pg://u:correct-horse@h", "old": "Y29ycmVjdC1ob3JzZQo=",
                                "secretHash": "ab12", "x": "v1:0123456789abcdef0123456789abcdef", "note": "kept"},
            },
        }));
        let mut entry = examples::entry("");
        let warnings = declare(&mut entry, &secret, &Module::default(), true);
        assert_eq!(
            entry,
            examples::entry(
                "adopt: true, labels: {port: 5432, vault.hashicorp.com/role: web}, annotations: {note: kept}"
            )
        );
        assert!(warnings.contains(&CaptureWarning::Withheld(
            ["dsn", "old", "secretHash", "x"].map(String::from).into()
        )));
    }

    #[test]
    fn only_an_immutable_secret_with_bytes_that_are_not_text_is_frozen() {
        for (immutable, value, frozen) in
            [(true, "//4A", true), (true, "eA==", false), (false, "//4A", false)]
        {
            let secret = Secret::example(json!({"immutable": immutable, "data": {"k": value}}));
            let mut entry = examples::entry("");
            declare(&mut entry, &secret, &Module::default(), true);
            assert_eq!((entry.immutable, entry.frozen), (immutable, frozen));
        }
    }
}
