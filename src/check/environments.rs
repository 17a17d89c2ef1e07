//! Runs the rules of the inventory, the values and the units, one environment at a time.

use std::collections::BTreeMap;

use crate::check::{
    CheckedValues, Checker, EntryNode, FileDiagnostics, START, StoredData, check_duplicates,
    check_entry, check_fields, check_imports, check_misplaced, check_orphans, check_references,
    inventory, read_entries, unless_not_text, validate, values_maps,
};
use crate::model::EnvName;
use crate::repo::{Error, UnitBlocks, ValuesFile};
use crate::sops::Keyring;
use crate::terraform::UnitError;
use crate::threads::concurrently;
use crate::yaml::{Document, Node, Position};

/// Each environment's values by resource key. The name is `None` where the file has no such level.
type ValuesByEnvironment<'a> = BTreeMap<Option<&'a str>, BTreeMap<&'a str, StoredData>>;

impl Checker<'_> {
    pub fn check_inventory(&mut self, keyring: &Keyring) -> Result<(), Error> {
        let (values, inventory) =
            concurrently(|| self.read_values(keyring), || self.read_inventory());
        let ((values_diagnostics, values), (diagnostics, document)) = (values?, inventory?);
        if values.as_ref().is_some_and(CheckedValues::is_locked) {
            let part = "the MAC and the base64 of the values, since no key decrypts them";
            self.result.left_out.push(part.to_owned());
        }
        let mut stored = match &values {
            Some(file) => Some(self.check_values(&values_diagnostics, file)),
            // A file that is absent holds nothing, and one that is broken may hold anything.
            None => (values_diagnostics.count() == 0).then(ValuesByEnvironment::new),
        };

        if let Some(document) = document {
            let environments = check_document(&diagnostics, &document);
            let names = environments.iter().filter_map(|(name, _)| (*name)?.parse().ok());
            self.config.bindings_with(names.collect())?;
            for (name, environment) in environments {
                let own = stored.as_mut().map(|stored| {
                    stored.remove(&name).or_else(|| stored.remove(&None)).unwrap_or_default()
                });
                self.check_secrets(
                    [&diagnostics, &values_diagnostics],
                    name,
                    environment,
                    own.as_ref(),
                )?;
            }
            for of_unknown_environment in stored.iter().flat_map(BTreeMap::values) {
                check_orphans(&values_diagnostics, &[], of_unknown_environment);
            }
        }
        self.finish([diagnostics, values_diagnostics]);
        Ok(())
    }

    fn read_values(
        &self,
        keyring: &Keyring,
    ) -> Result<(FileDiagnostics, Option<CheckedValues>), Error> {
        let diagnostics = FileDiagnostics::of_values(self.config.layout.values());
        let read =
            || unless_not_text(ValuesFile::read(self.root, &self.config.layout), &diagnostics);
        let file = CheckedValues::read(&diagnostics, read, keyring)?;
        Ok((diagnostics, file))
    }

    fn read_inventory(&self) -> Result<(FileDiagnostics, Option<Document>), Error> {
        let (diagnostics, text) = self.read(self.config.layout.inventory())?;
        let document = text.and_then(|text| diagnostics.parse(text));
        Ok((diagnostics, document))
    }

    fn check_values<'a>(
        &self,
        diagnostics: &FileDiagnostics,
        file: &'a CheckedValues,
    ) -> ValuesByEnvironment<'a> {
        let roots = file.document().root().into_iter();
        let maps = roots.flat_map(|root| values_maps(root, self.config.layout.values_path()));
        maps.map(|(env, map)| (env, file.check(diagnostics, map))).collect()
    }

    fn check_secrets(
        &mut self,
        [diagnostics, values_diagnostics]: [&FileDiagnostics; 2],
        name: Option<&str>,
        environment: Node<'_>,
        stored: Option<&BTreeMap<&str, StoredData>>,
    ) -> Result<(), Error> {
        let entries = read_entries(environment);
        let is_whole = entries.iter().all(Option::is_some);
        let entries: Vec<_> = entries.into_iter().flatten().collect();
        check_misplaced(diagnostics, environment);
        check_duplicates(diagnostics, &entries);
        entries
            .iter()
            .for_each(|declared| check_fields(diagnostics, declared, &self.config.module));
        if let Some(stored) = stored {
            entries.iter().for_each(|declared| {
                check_entry(diagnostics, declared, stored, &self.config.module)
            });
        }
        // An entry that cannot be read would look like a missing one to the rules below.
        if !is_whole {
            return Ok(());
        }
        if let Some(stored) = stored {
            check_orphans(values_diagnostics, &entries, stored);
        }
        match name.and_then(|name| name.parse().ok()) {
            Some(env) => self.check_unit(diagnostics, &env, &entries),
            None => Ok(()),
        }
    }

    fn check_unit(
        &mut self,
        inventory: &FileDiagnostics,
        env: &EnvName,
        entries: &[EntryNode<'_>],
    ) -> Result<(), Error> {
        let unit_blocks = match UnitBlocks::read(self.root, self.config, env) {
            Ok(unit_blocks) => unit_blocks,
            Err(Error::Unit(UnitError::Missing(folder))) => {
                let note = format!(
                    "the import blocks of {env}, since {} does not exist",
                    folder.display()
                );
                self.result
                    .left_out
                    .extend(entries.iter().any(|declared| declared.entry.adopt).then_some(note));
                return Ok(());
            }
            Err(
                Error::Unit(UnitError::Syntax(path, error))
                | Error::Hcl { path, source: error, .. },
            ) => {
                let (diagnostics, _) = self.read(&path)?;
                diagnostics.report_at(
                    Position { line: error.line, ..START },
                    "syntax",
                    error,
                    "mend the file",
                );
                self.finish([diagnostics]);
                return Ok(());
            }
            Err(Error::Unit(UnitError::Encoding(path, _)) | Error::Encoding(path, _)) => {
                let (diagnostics, _) = self.read(&path)?;
                self.finish([diagnostics]);
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        let (blocks, mut files) = (unit_blocks.import_blocks(), BTreeMap::new());
        for file in blocks.iter().map(|block| &*block.file).chain([&*unit_blocks.file.path]) {
            if !files.contains_key(file) {
                files.insert(file, self.read(file)?.0);
            }
        }
        check_imports(inventory, |path| files.get(path), entries, &unit_blocks, &blocks);
        self.finish(files.into_values());
        Ok(())
    }
}

/// Checks the inventory's shape and references, and returns its environments.
fn check_document<'a>(
    diagnostics: &FileDiagnostics,
    document: &'a Document,
) -> Vec<(Option<&'a str>, Node<'a>)> {
    let mut roots = document.roots().filter(|root| !root.is_null());
    let Some(root) = roots.next() else {
        return Vec::new();
    };
    for second in roots {
        diagnostics.report(
            second,
            "syntax",
            "Terraform reads one YAML document",
            "remove the `---` above",
        );
    }
    validate(diagnostics, root, &inventory(), "the file");
    let environments = root.get("environments").into_iter().flat_map(Node::entries);
    environments
        .map(|(name, environment)| {
            check_references(diagnostics, root, environment);
            (name.text(), environment)
        })
        .collect()
}
