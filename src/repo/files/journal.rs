//! The record that lets the next command finish or undo an interrupted transaction.
//!
//! The journal's first line lists the steps, so that staged files can be cleared away. Its second
//! line is written once they are all synced, and from then on the transaction is to be finished.
//! Each step keeps a hard link to the file it replaces, in case a later step cannot be made.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::repo::{Error, FileStamp, if_present};

pub(crate) const JOURNAL_FILE: &str = ".sadopt/journal";
const STATE_FOLDER: &str = ".sadopt";

/// What became of an interrupted command's work.
#[derive(Debug, PartialEq, Eq)]
pub enum Recovery {
    /// These files now hold all of it.
    Finished(Vec<PathBuf>),
    /// The repository is as it was before that command.
    Undone,
}

/// The replacement or deletion of one file.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Replacement {
    /// With symlinks resolved; from the root, where it lies within it.
    path: PathBuf,
    number: usize,
    before: Option<FileStamp>,
    after: Option<FileStamp>,
}

/// How far a step has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Pending,
    Made,
    /// It was made, and then a later step or someone else changed the file.
    Overwritten,
}

/// How a transaction ended.
enum Settled {
    Finished,
    /// For this reason.
    Undone(Error),
}

impl Replacement {
    pub fn new(root: &Path, path: &Path, number: usize, before: Option<FileStamp>) -> Self {
        let real = fs::canonicalize(root.join(path)).unwrap_or_else(|_| root.join(path));
        Self {
            path: real.strip_prefix(root).unwrap_or(&real).to_owned(),
            number,
            before,
            after: None,
        }
    }

    pub fn target(&self, root: &Path) -> PathBuf {
        root.join(&self.path)
    }

    pub fn staged(&self, root: &Path) -> PathBuf {
        self.sibling(root, "new")
    }

    fn displaced(&self, root: &Path) -> PathBuf {
        self.sibling(root, "old")
    }

    fn sibling(&self, root: &Path, suffix: &str) -> PathBuf {
        self.target(root).with_file_name(format!(".sadopt-{}.{suffix}", self.number))
    }

    fn present(&self, root: &Path) -> Result<Option<FileStamp>, Error> {
        FileStamp::of(&self.target(root)).map_err(Error::io("read", &self.path))
    }

    fn progress(&self, root: &Path) -> Result<Progress, Error> {
        let (present, displaced) = (self.present(root)?, self.displaced(root));
        let left_its_trace =
            (self.before.is_none() || displaced.exists()) && !self.staged(root).exists();
        // As `git restore` leaves it.
        let is_reverted = || {
            fs::read(&displaced)
                .is_ok_and(|old| fs::read(self.target(root)).is_ok_and(|now| now == old))
        };
        Ok(if present == self.after && (present.is_some() || left_its_trace) {
            Progress::Made
        } else if present == self.before || !left_its_trace || is_reverted() {
            Progress::Pending
        } else {
            Progress::Overwritten
        })
    }

    fn make(&self, root: &Path) -> Result<(), Error> {
        if self.present(root)? != self.before {
            return Err(Error::ChangedMeanwhile(self.path.clone()));
        }
        let (target, displaced) = (self.target(root), self.displaced(root));
        let replace = || {
            if self.before.is_some() {
                if_present(fs::remove_file(&displaced))?;
                // Some file systems have no hard links.
                fs::hard_link(&target, &displaced)
                    .or_else(|_| fs::copy(&target, &displaced).map(drop))?;
            }
            put(self.after.map(|_| self.staged(root)), &target)
        };
        replace().map_err(Error::io("replace", &self.path))
    }

    fn undo(&self, root: &Path) -> Result<(), Error> {
        let old = self.before.map(|_| self.displaced(root));
        match self.progress(root)? {
            Progress::Pending => Ok(()),
            Progress::Made if old.as_ref().is_none_or(|old| old.exists()) => {
                put(old, &self.target(root)).map_err(Error::io("restore", &self.path))
            }
            _ => Err(Error::Stuck(self.path.clone())),
        }
    }
}

/// Renames `from` to `target`, or deletes `target`, and waits until that is on disk.
fn put(from: Option<PathBuf>, target: &Path) -> io::Result<()> {
    match from {
        Some(from) => fs::rename(from, target)?,
        None => fs::remove_file(target)?,
    }
    target.parent().map_or(Ok(()), sync_folder)
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

pub(crate) struct Journal<'a> {
    root: &'a Path,
    pub steps: Vec<Replacement>,
}

impl<'a> Journal<'a> {
    /// Records the steps that are about to be staged.
    pub fn begin(root: &'a Path, steps: Vec<Replacement>) -> Result<Self, Error> {
        let journal = Self { root, steps };
        let start = || {
            let ignore = root.join(STATE_FOLDER).join(".gitignore");
            if fs::metadata(&ignore).map_or(true, |file| file.len() == 0) {
                fs::create_dir_all(root.join(STATE_FOLDER))?;
                fs::write(ignore, "*\n")?;
                sync_folder(root)?;
            }
            journal.append()
        };
        match start() {
            Ok(_) => Ok(journal),
            Err(error) => {
                let _ = journal.close();
                Err(Error::io("write", JOURNAL_FILE)(error))
            }
        }
    }

    /// Puts the staged files, whose stamps are given, in place.
    pub fn commit(&mut self, staged: &[Option<FileStamp>]) -> Result<(), Error> {
        if let Err(error) = self.record(staged) {
            return self.close().and(Err(error));
        }
        match self.settle()? {
            Settled::Finished => Ok(()),
            Settled::Undone(reason) => Err(reason),
        }
    }

    /// Writes the second line, unless a file has changed since it was read.
    fn record(&mut self, staged: &[Option<FileStamp>]) -> Result<(), Error> {
        let mut latest = HashMap::new();
        for (step, stamp) in self.steps.iter_mut().zip(staged) {
            step.after = *stamp;
            match latest.insert(step.path.clone(), *stamp) {
                Some(earlier) => step.before = earlier,
                None if step.present(self.root)? == step.before => {}
                None => return Err(Error::ChangedMeanwhile(step.path.clone())),
            }
        }
        let sync = |file: File| file.sync_all().and(sync_folder(&self.root.join(STATE_FOLDER)));
        self.append().and_then(sync).map_err(Error::io("write", JOURNAL_FILE))
    }

    /// Makes the remaining steps, or else undoes those made. If neither can be done, the journal
    /// stays for the next command.
    fn settle(&self) -> Result<Settled, Error> {
        let settled = match self.finish() {
            Ok(()) => Settled::Finished,
            Err(reason) => {
                self.steps.iter().rev().try_for_each(|step| step.undo(self.root))?;
                Settled::Undone(reason)
            }
        };
        self.close()?;
        Ok(settled)
    }

    fn finish(&self) -> Result<(), Error> {
        let progress = self
            .steps
            .iter()
            .map(|step| step.progress(self.root))
            .collect::<Result<Vec<_>, _>>()?;
        // Steps are made in order, so all before the last one made were made too.
        let next =
            progress.iter().rposition(|step| *step != Progress::Pending).map_or(0, |last| last + 1);
        let (made, left) = self.steps.split_at(next);
        // The steps that are left count on what the earlier ones wrote.
        for (number, step) in made.iter().enumerate() {
            let is_latest = made[number + 1..].iter().all(|later| later.path != step.path);
            if !left.is_empty() && is_latest && progress[number] != Progress::Made {
                return Err(Error::ChangedMeanwhile(step.path.clone()));
            }
        }
        left.iter().try_for_each(|step| step.make(self.root))
    }

    /// Clears away the working files and the journal.
    pub fn close(&self) -> Result<(), Error> {
        // In order, so that the trace of the last step made is the last to go.
        let working = (self.steps.iter())
            .flat_map(|step| [step.staged(self.root), step.displaced(self.root)]);
        for file in working.chain([self.root.join(JOURNAL_FILE)]).filter(|file| file.exists()) {
            fs::remove_file(&file).map_err(Error::io("remove", &file))?;
        }
        Ok(())
    }

    fn append(&self) -> io::Result<File> {
        let mut file =
            File::options().append(true).create(true).open(self.root.join(JOURNAL_FILE))?;
        file.write_all((serde_json::to_string(&self.steps)? + "\n").as_bytes())?;
        Ok(file)
    }
}

/// Settles the transaction that the journal records, if another sadopt has not done so.
pub(crate) fn recover(root: &Path) -> Result<Option<Recovery>, Error> {
    let text = if_present(fs::read(root.join(JOURNAL_FILE)));
    let Some(text) = text.map_err(Error::io("read", JOURNAL_FILE))? else {
        return Ok(None);
    };
    let lines = text.split(|byte| *byte == b'\n');
    let mut records: Vec<Vec<Replacement>> =
        lines.map_while(|line| serde_json::from_slice(line).ok()).collect();
    let committed = records.len() > 1;
    let journal = Journal { root, steps: records.pop().unwrap_or_default() };
    if !committed {
        return journal.close().map(|()| Some(Recovery::Undone));
    }
    let mut paths: Vec<_> = journal.steps.iter().map(|step| step.path.clone()).collect();
    paths.sort();
    paths.dedup();
    Ok(Some(match journal.settle()? {
        Settled::Finished => Recovery::Finished(paths),
        Settled::Undone(_) => Recovery::Undone,
    }))
}
