//! Reading and writing `sadopt.tf`.

use std::collections::{BTreeSet, HashMap};

use hcl_edit::Span;
use hcl_edit::structure::{Block, Structure};

use crate::model::{SecretRef, quote};
use crate::terraform::{Blocks, GUARD_RESOURCE, Instance, Resource, SyntaxError, parse_hcl};
use crate::yaml::{ConflictResolver, Side, Versions};

/// The name of the generated file in a unit.
pub const BLOCKS_FILE: &str = "sadopt.tf";

const HEADER: &str =
    "# Written by sadopt (format 1). `sadopt imports --prune` removes finished blocks.";
const IMPORTED: &str = "# imported: ";
const RELEASED: &str = "# released: ";

/// How a released Secret is kept from being destroyed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GuardForm {
    /// Terraform 1.5 and later: the plan stops until the Secret is removed from the state.
    PreventDestroy,
    /// From Terraform 1.7 and OpenTofu 1.10: the next apply forgets the Secret.
    Removed,
}

/// The generated file, with whatever people added to it.
#[derive(Clone, Debug, Default)]
pub struct BlocksFile {
    /// The blocks that sadopt manages.
    pub blocks: Blocks,
    /// The form of the guards in the file, if it has any.
    pub guard_form: Option<GuardForm>,
    /// The Secret, address and line of each import block, repeated ones too.
    pub import_lines: Vec<(SecretRef, Instance, usize)>,
    /// Managed blocks that were reformatted or commented, by the text that sadopt would write.
    as_written: HashMap<String, String>,
    /// Everything else in the file.
    additions: Vec<String>,
    crlf: bool,
}

impl BlocksFile {
    /// Text that fails any plan. It stands in for the file while the inventory and the moves
    /// change, since either one without the other could destroy a Secret.
    pub const INTERLOCK: &str =
        "sadopt_was_interrupted = \"Run `sadopt diff` to finish its work.\"\n";

    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        let mut file = Self { crlf: text.contains("\r\n"), ..Self::default() };
        let text = text.replace("\r\n", "\n");
        let (mut start, mut line) = (0, 1);
        for structure in &parse_hcl(&text)? {
            // A structure owns the comments above it and the rest of its last line.
            let end = structure.span().map_or(start, |span| span.end.max(start));
            let end = text[end..].find('\n').map_or(text.len(), |rest| end + rest);
            let written = file.take_notes(&text[start..end]);
            let above = structure.span().and_then(|span| text.get(start..span.start));
            match file.take_block(structure, line + above.unwrap_or_default().matches('\n').count())
            {
                Some(generated) if generated == written => {}
                Some(generated) => drop(file.as_written.insert(generated, written)),
                None => file.additions.push(written),
            }
            line += text[start..end].matches('\n').count();
            start = end;
        }
        let rest = file.take_notes(&text[start..]);
        file.additions.extend((!rest.is_empty()).then_some(rest));
        Ok(file)
    }

    /// The text without the comment lines that sadopt writes.
    fn take_notes(&mut self, text: &str) -> String {
        let mut lines: Vec<_> = text.lines().collect();
        lines.retain(|line| {
            let noted = |prefix| line.trim().strip_prefix(prefix)?.parse::<SecretRef>().ok();
            let (imported, released) = (noted(IMPORTED), noted(RELEASED));
            let is_ours = imported.is_some() || released.is_some() || line.trim() == HEADER;
            self.blocks.imported.extend(imported);
            self.blocks.released.extend(released);
            !is_ours
        });
        lines.join("\n").trim().to_owned()
    }

    /// Records a managed block, and returns the text that sadopt would write for it.
    fn take_block(&mut self, structure: &Structure, line: usize) -> Option<String> {
        let block = structure.as_block()?;
        let value = |name| Some(&block.body.get_attribute(name)?.value);
        let address = |name| Instance::from_hcl(value(name)?);
        match block.ident.as_str() {
            "import" => {
                let secret: SecretRef = value("id")?.as_str()?.parse().ok()?;
                let to = address("to")?;
                let text = import_block(&secret, &to);
                self.import_lines.push((secret.clone(), to.clone(), line));
                // A second address for one Secret is not sadopt's to choose between.
                (*self.blocks.imports.entry(secret).or_insert(to.clone()) == to).then_some(text)
            }
            "moved" => {
                let (from, to) = (address("from")?, address("to")?);
                let text = moved_block(&from, &to);
                self.blocks.add_move(from, to).then_some(text)
            }
            _ => {
                let (resource, form) = guard_in(block)?;
                self.guard_form = Some(form);
                Some(guard_block(resource.kind(), form))
            }
        }
    }

    /// The text that holds the blocks, comments and additions of both sides.
    pub fn merge(files: Versions<&Self>, resolver: &mut ConflictResolver<'_>) -> String {
        let written = files.map(|file| Vec::from_iter(&file.as_written));
        let written = written.each_ref().map(Vec::as_slice).union().into_iter().rev();
        let merged = Self {
            as_written: written
                .map(|(generated, written)| (generated.clone(), written.clone()))
                .collect(),
            additions: files.map(|file| file.additions.as_slice()).union(),
            crlf: files.ours.crlf,
            ..Self::default()
        };
        let forms = files.map(|file| file.guard_form);
        let form = forms.of(forms.winner().unwrap_or(Side::Ours)).or(forms.ours).or(forms.theirs);
        let blocks = Blocks::merge(files.map(|file| &file.blocks), resolver);
        let text = merged.render(&blocks, form.unwrap_or(GuardForm::PreventDestroy));
        text.unwrap_or_else(|| format!("{HEADER}\n"))
    }

    /// The file's text with these blocks, or `None` if nothing is left in it.
    pub fn render(&self, blocks: &Blocks, form: GuardForm) -> Option<String> {
        let mut imports: Vec<_> = blocks.imports.iter().collect();
        imports.sort_by_key(|(_, to)| *to);
        let guarded_kinds: BTreeSet<_> = (blocks.moves().values())
            .filter(|to| to.resource.name() == GUARD_RESOURCE)
            .map(|to| to.resource.kind())
            .collect();
        let imported = blocks.imported.iter().map(|secret| format!("{IMPORTED}{secret}"));
        let released = blocks.released.iter().map(|secret| format!("{RELEASED}{secret}"));
        let notes = Vec::from_iter(imported.chain(released));
        let mut parts: Vec<_> = (imports.iter().map(|(secret, to)| import_block(secret, to)))
            .chain(blocks.moves().iter().map(|(from, to)| moved_block(from, to)))
            .chain(guarded_kinds.iter().map(|kind| guard_block(kind, form)))
            .map(|text| self.as_written.get(&text).cloned().unwrap_or(text))
            .chain((!notes.is_empty()).then(|| notes.join("\n")))
            .chain(self.additions.iter().cloned())
            .collect();
        if parts.is_empty() {
            return None;
        }
        parts.insert(0, HEADER.to_owned());
        let text = parts.join("\n\n") + "\n";
        Some(if self.crlf { text.replace('\n', "\r\n") } else { text })
    }
}

fn guard_in(block: &Block) -> Option<(Resource, GuardForm)> {
    let (resource, form) = match (block.ident.as_str(), block.labels.as_slice()) {
        ("resource", [kind, name]) => (Resource::new("", kind, name)?, GuardForm::PreventDestroy),
        ("removed", []) => {
            let (resource, _) = Resource::from_hcl(&block.body.get_attribute("from")?.value)?;
            (resource, GuardForm::Removed)
        }
        _ => return None,
    };
    (resource.name() == GUARD_RESOURCE).then_some((resource, form))
}

/// The block that imports `secret` to an address.
pub fn import_block(secret: &SecretRef, to: &Instance) -> String {
    let id = quote(&secret.to_string());
    format!("import {{\n  to = {to}\n  id = {id}\n}}")
}

fn moved_block(from: &Instance, to: &Instance) -> String {
    format!("moved {{\n  from = {from}\n  to   = {to}\n}}")
}

fn guard_block(kind: &str, form: GuardForm) -> String {
    match form {
        GuardForm::PreventDestroy => format!(
            "# Stops any plan that would destroy a released Secret. When it does, run\n\
             # `sadopt apply`, which makes the state forget that Secret.\n\
             resource \"{kind}\" \"{GUARD_RESOURCE}\" {{\n  for_each = toset([])\n\n  \
             metadata {{\n    name = each.key\n  }}\n\n  \
             lifecycle {{\n    prevent_destroy = true\n  }}\n}}"
        ),
        GuardForm::Removed => format!(
            "# Makes Terraform forget released Secrets and leave them alive.\n\
             removed {{\n  from = {kind}.{GUARD_RESOURCE}\n\n  \
             lifecycle {{\n    destroy = false\n  }}\n}}"
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Blocks {
        let at =
            |key| Instance::parse(&format!("module.m.kubernetes_secret.x[\"{key}\"]")).unwrap();
        let mut blocks = Blocks::default();
        blocks.imports.insert("proc/a".parse().unwrap(), at("a"));
        blocks.imported.insert("proc/done".parse().unwrap());
        blocks.released.insert("proc/gone".parse().unwrap());
        blocks.relocate(&at("old"), &at("a")).unwrap();
        blocks.guard(&"proc/b".parse().unwrap(), &at("b")).unwrap();
        blocks
    }

    #[test]
    fn what_is_written_reads_back() {
        for form in [GuardForm::PreventDestroy, GuardForm::Removed] {
            let text = BlocksFile::default().render(&sample(), form).unwrap();
            let file = BlocksFile::parse(&text).unwrap();
            assert_eq!((&file.blocks, file.guard_form), (&sample(), Some(form)));
            assert_eq!(file.render(&Blocks::default(), form), None);
        }
    }

    #[test]
    fn comments_additions_and_line_ends_survive() {
        let form = GuardForm::PreventDestroy;
        let text = BlocksFile::default().render(&sample(), form).unwrap();
        let text = (text.replace("import {", "# важно\nimport { # why")
            + "\nlocals {\n  a = 1\n}\n")
            .replace('\n', "\r\n");
        let file = BlocksFile::parse(&text).unwrap();
        assert_eq!(file.render(&sample(), form), Some(text));
    }
}
