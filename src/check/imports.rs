//! The unit's import and moved blocks, against the entries.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::finding::{START, Sheet};
use super::secrets::Declared;
use crate::cluster::SecretRef;
use crate::repo::Wiring;
use crate::terraform::ImportBlock;
use crate::yaml::Position;

const PUT_BACK: &str =
    "put the entry back; `sadopt release` takes one out without deleting the Secret";

/// Checks the import `blocks` and the moves of `wiring`. `sheet_of` gives a file's sheet.
pub(super) fn check_imports<'a>(
    inventory: &Sheet,
    sheet_of: impl Fn(&Path) -> Option<&'a Sheet>,
    entries: &[Declared<'_>],
    wiring: &Wiring,
    blocks: &[ImportBlock],
) {
    let by_secret: HashMap<_, _> =
        entries.iter().map(|declared| (&declared.entry.secret, &declared.entry)).collect();
    let by_key: HashMap<_, _> =
        entries.iter().map(|declared| (declared.entry.key(), &declared.entry)).collect();
    let resources = wiring.unit.entry_resources();
    let mut first_blocks: BTreeMap<&SecretRef, &ImportBlock> = BTreeMap::new();
    for block @ ImportBlock { secret, to, file, line } in blocks {
        let report = |rule, message: String, fix: &str| {
            let at = Position { line: *line, column: 1 };
            sheet_of(file).into_iter().for_each(|sheet| sheet.report_at(at, rule, &message, fix));
        };
        let entry = by_secret.get(secret);
        let generator = wiring
            .unit
            .import_generator
            .as_ref()
            .filter(|_| entry.is_some_and(|entry| entry.adopt));
        if let Some(first) = first_blocks.insert(secret, block) {
            let message = format!(
                "`{secret}` is also imported on line {} of `{}`",
                first.line,
                first.file.display()
            );
            report("duplicate-import", message, "keep one of the blocks");
        } else if let Some(generator) = generator {
            let message =
                format!("`{}` generates an import block for `{secret}` too", generator.display());
            report("duplicate-import", message, "remove this block");
        } else if let Some(to) = to.as_ref().filter(|to| resources.contains(&to.resource)) {
            match entry.map(|entry| wiring.address(entry)) {
                Some(Ok(address)) if address != *to => {
                    report(
                        "dangling-import",
                        format!("the entry of `{secret}` is at `{address}`"),
                        "import it to that address",
                    );
                }
                Some(_) => {}
                None => {
                    let message = match by_key.get(&to.key) {
                        Some(other) => {
                            format!("this imports `{secret}` where `{}` is declared", other.secret)
                        }
                        None => format!("no entry declares `{secret}`"),
                    };
                    report("dangling-import", message, PUT_BACK);
                }
            }
        }
    }

    // Either way the state holds a Secret that nothing declares, and an apply would destroy it.
    let ends =
        wiring.blocks().moves().values().filter(|to| !wiring.blocks().moves().contains_key(*to));
    let ends =
        ends.filter(|end| resources.contains(&end.resource) && !by_key.contains_key(&end.key));
    let imported = wiring.blocks().imported.iter().filter(|secret| !by_secret.contains_key(secret));
    let moved = ends.map(|end| format!("a Secret is moved to `{end}`"));
    for fact in moved.chain(imported.map(|secret| format!("`{secret}` was imported"))) {
        if let Some(sheet) = sheet_of(&wiring.source.path) {
            sheet.report_at(
                START,
                "dangling-import",
                format!("{fact}, and no entry declares it"),
                PUT_BACK,
            );
        }
    }

    for declared @ Declared { node, entry } in entries {
        let secret = &entry.secret;
        let is_imported =
            first_blocks.contains_key(secret) || wiring.blocks().imported.contains(secret);
        if entry.adopt && !is_imported && wiring.writes_import(secret) {
            let message = format!("`{secret}` is adopted, and has no import block");
            inventory.report(
                declared.at("adopt"),
                "missing-import",
                message,
                format!("run `sadopt capture {secret}`"),
            );
        }
        if !wiring.blocks().moves().is_empty()
            && wiring
                .address(entry)
                .is_ok_and(|address| wiring.blocks().moves().contains_key(&address))
        {
            let message =
                format!("a block in sadopt.tf moves `{}` away, which fails the plan", entry.key());
            inventory.report(
                *node,
                "moved-away",
                message,
                "remove this entry, and add the Secret with `sadopt capture`",
            );
        }
    }
}
