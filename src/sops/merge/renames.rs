//! Lets a change follow a map that the other side of a merge has renamed.

use crate::sops::{DecryptedFile, DecryptedValue, Error, ValueEdit};
use crate::yaml::{ConflictResolver, Node, Path, Side};

/// Settles each map that `renamer` renamed and `changer` changed. Left to the merge by keys, the
/// change could only be dropped or stay under a name that nothing uses.
///
/// It is still a conflict, since a removal and an addition of equal content look the same.
pub(super) fn settle_renames(
    base: &mut DecryptedFile,
    renamer: &DecryptedFile,
    (changer, side): (&mut DecryptedFile, Side),
    resolver: &mut ConflictResolver<'_>,
) -> Result<(), Error> {
    let mut renames = Vec::new();
    if let [Some(a), Some(b), Some(c)] =
        [&*base, renamer, changer].map(|file| file.document().root())
    {
        find(Files { base, renamer, changer }, [a, b, c], &mut Vec::new(), &mut renames);
    }
    let changes: Vec<_> = (renames.into_iter())
        .map(|(keys, name)| match resolver(&keys.join(".")) == side {
            true => ValueEdit::Rename(Path::keys(keys), name),
            false => ValueEdit::Remove(Path::keys(keys)),
        })
        .collect();
    for file in [base, changer] {
        if let Some(edited) = file.edited(&changes)? {
            *file = edited;
        }
    }
    Ok(())
}

/// The file of the common ancestor, of the side that renames, and of the side that changes.
#[derive(Clone, Copy)]
struct Files<'a> {
    base: &'a DecryptedFile,
    renamer: &'a DecryptedFile,
    changer: &'a DecryptedFile,
}

/// Collects the path and the new name of each such map. The three nodes are those at `keys`.
fn find(
    files: Files<'_>,
    [was, renamed, changed]: [Node<'_>; 3],
    keys: &mut Vec<String>,
    renames: &mut Vec<(Vec<String>, String)>,
) {
    let Files { base, renamer, changer } = files;
    for (key, old) in was.entries().filter(|(_, old)| old.is_map()) {
        let Some((key, edited)) = key.text().and_then(|key| Some((key, changed.get(key)?))) else {
            continue;
        };
        keys.push(key.to_owned());
        match renamed.get(key) {
            Some(kept) => find(files, [old, kept, edited], keys, renames),
            None => {
                let content = values(base, old)
                    .filter(|content| Some(content) != values(changer, edited).as_ref());
                let is_new = |name: &&str| was.get(name).is_none() && changed.get(name).is_none();
                let names = renamed
                    .entries()
                    .filter_map(|(name, map)| Some((name.text().filter(is_new)?, map)));
                let same: Vec<_> = names
                    .filter(|(_, map)| content.is_some() && values(renamer, *map) == content)
                    .collect();
                if let [(name, _)] = same[..] {
                    renames.push((keys.clone(), name.to_owned()));
                }
            }
        }
        keys.pop();
    }
}

/// The keys and values of a map that holds scalars only.
fn values<'a>(file: &DecryptedFile, map: Node<'a>) -> Option<Vec<(&'a str, DecryptedValue)>> {
    map.entries().map(|(key, value)| Some((key.text()?, file.plaintext(value)?))).collect()
}
