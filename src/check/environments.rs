//! Runs the rules of the inventory, the values and the units, one environment at a time.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use miette::Diagnostic;

use crate::check::{
    CheckedValues, Checker, EntryNode, FileDiagnostics, START, StoredData, check_duplicates,
    check_entry, check_fields, check_imports, check_misplaced, check_orphans, check_references,
    inventory, read_entries, unless_not_text, validate, values_maps,
};
use crate::model::EnvName;
use crate::repo::{Error, SopsRules, UnitBlocks, ValuesFile, require_unit_reads_own_values};
use crate::sops::Keyring;
use crate::terraform::UnitError;
use crate::threads::concurrently;
use crate::yaml::{Document, Node, Position};

/// Each environment's values by resource key. The name is `None` where the file has no such level.
type ValuesByEnvironment<'a> = BTreeMap<Option<&'a str>, BTreeMap<&'a str, StoredData>>;

struct ReadValues {
    path: PathBuf,
    diagnostics: FileDiagnostics,
    values: Option<CheckedValues>,
}

impl Checker<'_> {
    pub fn check_inventory(&mut self, keyring: &Keyring) -> Result<(), Error> {
        let layout = &self.config.layout;
        let read_shared =
            || layout.shared_values().map(|path| self.read_values(path, keyring)).transpose();
        let (shared, inventory) = concurrently(read_shared, || self.read_inventory());
        let (mut files, (diagnostics, document)) = (Vec::from_iter(shared?), inventory?);
        let environments = document.as_ref().map(|document| check_document(&diagnostics, document));
        let names = environments.iter().flatten().filter_map(|(name, _)| (*name)?.parse().ok());
        for path in
            layout.values_files(self.config.bindings_with(names.collect())?.keys()).into_keys()
        {
            if files.iter().all(|file| file.path != path) {
                files.push(self.read_values(&path, keyring)?);
            }
        }
        let mut stored = Vec::new();
        for ReadValues { path, diagnostics, values } in &files {
            if values.as_ref().is_some_and(CheckedValues::is_locked) {
                let of =
                    if files.len() > 1 { format!(" in {}", path.display()) } else { String::new() };
                self.result.left_out.push(format!(
                    "the MAC and the base64 of the values{of}, since no key decrypts them"
                ));
            }
            stored.push(match values {
                Some(file) => Some(self.check_values(path, diagnostics, file)),
                // A file that is absent holds nothing, and one that is broken may hold anything.
                None => (diagnostics.count() == 0).then(ValuesByEnvironment::new),
            });
        }

        for (name, environment) in environments.iter().flatten().copied() {
            let path = name.and_then(|name| name.parse().ok()).map(|env| layout.values(&env));
            let index =
                files.iter().position(|file| Some(&file.path) == path.as_ref()).unwrap_or_default();
            let own = stored.get_mut(index).and_then(Option::as_mut).map(|stored| {
                stored.remove(&name).or_else(|| stored.remove(&None)).unwrap_or_default()
            });
            let values_diagnostics =
                files.get(index).map_or(&diagnostics, |file| &file.diagnostics);
            self.check_secrets(
                [&diagnostics, values_diagnostics],
                name,
                environment,
                own.as_ref(),
            )?;
        }
        for (file, stored) in files.iter().zip(&stored).filter(|_| environments.is_some()) {
            for (name, left_over) in stored.iter().flatten() {
                let env = name.and_then(|name| name.parse::<EnvName>().ok());
                match env.filter(|env| layout.values(env) != file.path) {
                    Some(env) => {
                        let message = format!(
                            "the values of `{env}` are here, and its readers are those of `{}`",
                            layout.values(&env).display()
                        );
                        file.diagnostics.report_at(
                            START,
                            "misplaced-values",
                            message,
                            "store them there, and take them out here with `sops unset`",
                        );
                    }
                    None => check_orphans(&file.diagnostics, &[], left_over),
                }
            }
        }
        drop(stored);
        self.finish(
            [diagnostics].into_iter().chain(files.into_iter().map(|file| file.diagnostics)),
        );
        Ok(())
    }

    fn read_values(&self, path: &Path, keyring: &Keyring) -> Result<ReadValues, Error> {
        let diagnostics = FileDiagnostics::of_values(path);
        let read = || {
            unless_not_text(ValuesFile::read(self.root, &self.config.layout, path), &diagnostics)
        };
        let values = CheckedValues::read(&diagnostics, read, keyring)?;
        Ok(ReadValues { path: path.to_owned(), diagnostics, values })
    }

    fn read_inventory(&self) -> Result<(FileDiagnostics, Option<Document>), Error> {
        let (diagnostics, text) = self.read(self.config.layout.inventory())?;
        let document = text.and_then(|text| diagnostics.parse(text));
        Ok((diagnostics, document))
    }

    fn check_values<'a>(
        &self,
        path: &Path,
        diagnostics: &FileDiagnostics,
        file: &'a CheckedValues,
    ) -> ValuesByEnvironment<'a> {
        if let Ok(Some(configured)) =
            SopsRules::read(self.root, path).and_then(|rules| rules.key_groups())
        {
            file.check_recipients(diagnostics, &configured);
        }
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
        let env = name.and_then(|name| name.parse().ok());
        let module =
            env.map_or_else(|| self.config.module.clone(), |env| self.config.module_of(&env));
        let entries = read_entries(environment);
        let is_whole = entries.iter().all(Option::is_some);
        let entries: Vec<_> = entries.into_iter().flatten().collect();
        check_misplaced(diagnostics, environment);
        check_duplicates(diagnostics, &entries);
        entries.iter().for_each(|declared| check_fields(diagnostics, declared, &module));
        if let Some(stored) = stored {
            entries.iter().for_each(|declared| check_entry(diagnostics, declared, stored, &module));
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
            Err(Error::Unit(UnitError::Missing(missing))) => {
                let note = match missing.stack {
                    Some(_) => format!("the import blocks of {env}, since {missing}"),
                    None => format!(
                        "the import blocks of {env}, since {} does not exist",
                        missing.folder.display()
                    ),
                };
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
        let report = |rule, error: &dyn Diagnostic| {
            let fix = error.help().map(|help| help.to_string()).unwrap_or_default();
            inventory.report_at(START, rule, error, fix);
        };
        if let Err(error) = unit_blocks.unit.require_inventory() {
            report("unread-inventory", &error);
        }
        if let Err(error) = require_unit_reads_own_values(self.root, self.config, env) {
            report("wrong-values-file", &error);
        }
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
