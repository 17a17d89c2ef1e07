//! The unit's import and moved blocks, against the entries.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use crate::check::{EntryNode, FileDiagnostics, START};
use crate::model::SecretRef;
use crate::repo::UnitBlocks;
use crate::terraform::ImportBlock;
use crate::yaml::Position;

const PUT_BACK: &str =
    "put the entry back; `sadopt release` takes one out without deleting the Secret";

/// Checks the import `blocks` and the moves of `wiring`. `diagnostics_of` gives a file's diagnostics.
pub(crate) fn check_imports<'a>(
    inventory: &FileDiagnostics,
    diagnostics_of: impl Fn(&Path) -> Option<&'a FileDiagnostics>,
    entries: &[EntryNode<'_>],
    unit_blocks: &UnitBlocks,
    blocks: &[ImportBlock],
) {
    let by_secret: HashMap<_, _> =
        entries.iter().map(|declared| (&declared.entry.secret, &declared.entry)).collect();
    let by_key: HashMap<_, _> =
        entries.iter().map(|declared| (declared.entry.key(), &declared.entry)).collect();
    let resources = unit_blocks.unit.entry_resources();
    let mut first_blocks: BTreeMap<&SecretRef, &ImportBlock> = BTreeMap::new();
    for block @ ImportBlock { secret, to, file, line } in blocks {
        let report = |rule, message: String, fix: &str| {
            let at = Position { line: *line, column: 1 };
            diagnostics_of(file)
                .into_iter()
                .for_each(|diagnostics| diagnostics.report_at(at, rule, &message, fix));
        };
        let entry = by_secret.get(secret);

        if let Some(first) = first_blocks.insert(secret, block) {
            let message = format!(
                "`{secret}` is also imported on line {} of `{}`",
                first.line,
                first.file.display()
            );
            report("duplicate-import", message, "keep one of the blocks");
        } else if let Some(generator) = &unit_blocks.unit.import_generator
            && entry.is_some_and(|entry| entry.adopt)
        {
            let message =
                format!("`{}` generates an import block for `{secret}` too", generator.display());
            report("duplicate-import", message, "remove this block");
        } else if let Some(to) = to.as_ref().filter(|to| resources.contains(&to.resource)) {
            match entry.map(|entry| unit_blocks.unit.address(entry)) {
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
    let ends = unit_blocks
        .blocks()
        .moves()
        .values()
        .filter(|to| !unit_blocks.blocks().moves().contains_key(*to));
    let ends =
        ends.filter(|end| resources.contains(&end.resource) && !by_key.contains_key(&end.key));
    let imported =
        unit_blocks.blocks().imported.iter().filter(|secret| !by_secret.contains_key(secret));
    let moved = ends.map(|end| format!("a Secret is moved to `{end}`"));
    for fact in moved.chain(imported.map(|secret| format!("`{secret}` was imported"))) {
        if let Some(diagnostics) = diagnostics_of(&unit_blocks.file.path) {
            diagnostics.report_at(
                START,
                "dangling-import",
                format!("{fact}, and no entry declares it"),
                PUT_BACK,
            );
        }
    }

    for declared @ EntryNode { node, entry } in entries {
        let secret = &entry.secret;
        let is_imported =
            first_blocks.contains_key(secret) || unit_blocks.blocks().imported.contains(secret);
        if !is_imported && unit_blocks.unit.needs_import_block(entry) {
            let message = format!("`{secret}` is adopted, and has no import block");
            inventory.report(
                declared.at("adopt"),
                "missing-import",
                message,
                format!("run `sadopt capture {secret}`"),
            );
        }
        if !unit_blocks.blocks().moves().is_empty()
            && unit_blocks
                .unit
                .address(entry)
                .is_ok_and(|address| unit_blocks.blocks().moves().contains_key(&address))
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
