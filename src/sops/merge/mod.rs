//! A three-way merge of sops files, which never has a value in clear in any text.

mod renames;
pub(super) mod unsettled;

use std::borrow::Cow;
use std::collections::hash_map::{Entry, HashMap};

use self::renames::settle_renames;
use crate::sops::cipher::{DataKey, Plaintext};
use crate::sops::decrypted::LocatedValue;
use crate::sops::{
    DecryptedFile, EncryptedFile, Error, KeyGroups, Keyring, Recipient, WrappedDataKey, metadata,
};
use crate::yaml::{
    self, ConflictResolver, Node, Policy, Replacement, Side, SpliceOptions, Versions,
};

/// Whether a recipient may read the result of a merge, given the side that lacks it.
pub type RecipientFilter<'a> = dyn FnMut(Side, &Recipient) -> bool + 'a;

/// Merges two versions of a file key by key. The base is empty if both sides created it.
///
/// The result is for the recipients that neither side removed and that `may_read` accepts. A side's
/// data key, and so its ciphertext, is kept only if no other recipient has ever held that key.
pub fn merge(
    texts: Versions<String>,
    keyring: &Keyring,
    resolver: &mut ConflictResolver<'_>,
    may_read: &mut RecipientFilter<'_>,
) -> Result<String, Error> {
    if [&texts.ours, &texts.theirs].iter().any(|text| text.starts_with('{')) {
        return Err(Error::Unmergeable { problem: "it is in JSON, and only YAML is merged" });
    }
    let Versions { base, ours, theirs } = texts.try_map(|text| {
        (!text.trim().is_empty()).then(|| EncryptedFile::parse(text)).transpose()
    })?;
    let (ours, theirs) = ours.zip(theirs).ok_or(Error::NotSops)?;
    // A newcomer is a recipient of one version only, whose data key then opens the others.
    for file in [&ours, &theirs].into_iter().chain(&base) {
        if file.key(keyring).is_ok() {
            break;
        }
    }
    let mut base = base.map(|file| file.decrypt(keyring)).transpose()?;
    let (mut ours, mut theirs) = (ours.decrypt(keyring)?, theirs.decrypt(keyring)?);
    if let Some(base) = &mut base {
        unsettled::unsettle(base, [&ours, &theirs])?;
        settle_renames(base, &ours, (&mut theirs, Side::Theirs), resolver)?;
        settle_renames(base, &theirs, (&mut ours, Side::Ours), resolver)?;
    }
    let files = Versions { base: base.as_ref(), ours: Some(&ours), theirs: Some(&theirs) };
    let all: Vec<_> = [&ours, &theirs].into_iter().chain(&base).collect();
    let settings = |file: &DecryptedFile| {
        (file.encrypted.rule().clone(), file.encrypted.metadata.mac_only_encrypted)
    };
    if settings(&ours) != settings(&theirs) {
        return Err(Error::Unmergeable {
            problem: "the two sides have different rules for what is encrypted",
        });
    }

    let mut key_groups =
        merge_key_groups(files.map(|file| file.map(|file| file.encrypted.key_groups())))?;
    for (side, file) in [(Side::Ours, &ours), (Side::Theirs, &theirs)] {
        let known = file.encrypted.recipients();
        for group in &mut key_groups.groups {
            group.retain(|recipient| known.contains(recipient) || may_read(side, recipient));
        }
    }
    let wrapped_key = match side_with_reusable_key(files, &all, &key_groups) {
        Some(file) => file.wrapped_data_key().with_more_recipients(&key_groups, keyring)?,
        None => WrappedDataKey::new(&key_groups, keyring)?,
    };
    let mut texts = with_comparable_ciphertext(&all, &wrapped_key.key)?.into_iter();
    let mut next = || texts.next().unwrap_or_default();
    let texts = Versions { ours: next(), theirs: next(), base: next() };
    // The three decrypted files are most of the memory of a large merge.
    drop((base, ours, theirs));

    // A Secret that both sides added is whole on each. A mix of the two is one that never existed.
    let is_unit =
        |_: &[&str], map: Node<'_>| map.entries().any(|(_, value)| value.as_str().is_some());
    let merged = yaml::merge(texts, Policy { is_unit, ..Policy::PLAIN }, resolver)?;
    EncryptedFile::read(merged)?.decrypt_unverified(wrapped_key.key.clone())?.rekey(&wrapped_key)
}

fn merge_key_groups(versions: Versions<Option<KeyGroups>>) -> Result<KeyGroups, Error> {
    let like = |a: &Option<KeyGroups>, b: &Option<KeyGroups>| {
        a.as_ref().zip(b.as_ref()).is_some_and(|(a, b)| a.is_like(b))
    };
    if let Some(key_groups) = versions.winner_by(like).and_then(|side| versions.clone().of(side)) {
        return Ok(key_groups);
    }
    match versions {
        Versions { base, ours: Some(ours), theirs: Some(theirs) }
            if base.iter().chain([&theirs]).all(|other| other.has_shape_of(&ours)) =>
        {
            let group = |index: usize| {
                let base = base.as_ref().map_or(&[][..], |base| &base.groups[index]);
                Versions { base, ours: &ours.groups[index], theirs: &theirs.groups[index] }.union()
            };
            Ok(KeyGroups {
                groups: (0..ours.groups.len()).map(group).collect(),
                threshold: ours.threshold,
            })
        }
        _ => Err(Error::Unmergeable {
            problem: "both sides changed the recipients, and one of them the key groups too",
        }),
    }
}

/// The side whose data key the result can keep. If one side rotated the key, the old one is not
/// used.
fn side_with_reusable_key<'a>(
    files: Versions<Option<&'a DecryptedFile>>,
    all: &[&DecryptedFile],
    key_groups: &KeyGroups,
) -> Option<&'a DecryptedFile> {
    let mut sides: Vec<_> = [files.ours, files.theirs].into_iter().flatten().collect();
    let is_rotated = |file: &&DecryptedFile| files.base.is_none_or(|base| base.key != file.key);
    if sides.iter().any(is_rotated) {
        sides.retain(is_rotated);
    }
    sides.retain(|side| {
        let mut holders = all.iter().filter(|file| file.key == side.key);
        holders.all(|file| file.encrypted.key_groups().is_within(key_groups))
    });
    sides.into_iter().min_by_key(|side| !side.encrypted.key_groups().is_like(key_groups))
}

/// The text of each file with the first one's metadata, and with its values under `key` in such a
/// way that equal values have equal ciphertext. Then texts can be compared in place of values.
fn with_comparable_ciphertext(
    files: &[&DecryptedFile],
    key: &DataKey,
) -> Result<Vec<String>, Error> {
    let comments: Vec<_> = files.iter().map(|file| file.all_comments()).collect();
    let contents: Vec<_> = files
        .iter()
        .zip(&comments)
        .map(|(file, comments)| file.encrypted_values(comments))
        .collect();

    // Ciphertext that was made with `key` is kept, and the first file's is preferred.
    let mut ciphertexts: HashMap<&Plaintext<'_>, Cow<'_, str>> = HashMap::new();
    for (file, content) in files.iter().zip(&contents).filter(|(file, _)| file.key == *key) {
        for LocatedValue { span, value } in content {
            let stored = file.document().text()[span.clone()].trim_matches(['"', '\'']);
            ciphertexts.entry(value).or_insert(stored.into());
        }
    }

    let metadata = |file: &DecryptedFile| metadata::span(file.document().root()?);
    let first_metadata = files
        .first()
        .and_then(|file| file.document().text().get(metadata(file)?))
        .ok_or(Error::NotSops)?;
    let mut texts = Vec::new();
    for (file, content) in files.iter().zip(&contents) {
        let mut replacements = Vec::from_iter(
            metadata(file).map(|span| Replacement { span, text: first_metadata.to_owned() }),
        );
        for LocatedValue { span, value } in content {
            let ciphertext = match ciphertexts.entry(value) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(key.encrypt(value)?.into()),
            };
            if file.document().text()[span.clone()] != **ciphertext {
                replacements.push(file.replacement(span.clone(), ciphertext.to_string()));
            }
        }
        texts
            .push(file.document().apply_with(&[], SpliceOptions { replacements, last_key: None })?);
    }
    Ok(texts)
}
