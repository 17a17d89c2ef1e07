//! Running git.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{fs, io};

use miette::Diagnostic;

use crate::yaml::Versions;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum GitError {
    #[error("cannot run git")]
    #[diagnostic(help("install git, or put it on PATH"))]
    Start(#[source] io::Error),
    #[error("`git {command}` failed: {message}")]
    Failed { command: String, message: String },
    #[error("git knows no commit `{0}`")]
    NoCommit(String),
    #[error("git knows no commit `{0}` in this shallow clone, which lacks the older ones")]
    #[diagnostic(help("run `git fetch --unshallow`; in CI, set the clone depth to 0"))]
    NotFetched(String),
    #[error("{0} is not in a git repository, so it has no history")]
    NoRepository(PathBuf),
    #[error("cannot read from `git cat-file`")]
    Objects(#[source] io::Error),
    #[error("the merged commits have {0} common ancestors, and it takes exactly one")]
    #[diagnostic(help("in a shallow clone, run `git fetch --unshallow`"))]
    MergeBases(usize),
}

/// git, run in one folder. Paths are from that folder.
#[derive(Clone, Copy)]
pub struct Git<'a>(&'a Path);

impl<'a> Git<'a> {
    pub fn at(folder: &'a Path) -> Self {
        Self(folder)
    }

    /// The top of the work tree, if there is one. This goes by `.git` and does not ask git, so
    /// that a git which fails is never taken for the absence of a work tree.
    pub fn work_tree(&self) -> Option<&'a Path> {
        self.0.ancestors().find(|folder| folder.join(".git").exists())
    }

    /// The full name of the commit that a user means by `revision`.
    pub fn commit(&self, revision: &str) -> Result<String, GitError> {
        self.require_work_tree()?;
        match self.object(format!("{revision}^{{commit}}").as_ref())? {
            Some(commit) => Ok(commit),
            None if self.is_shallow()? => Err(GitError::NotFetched(revision.to_owned())),
            None => Err(GitError::NoCommit(revision.to_owned())),
        }
    }

    pub fn require_work_tree(&self) -> Result<(), GitError> {
        self.work_tree().map(drop).ok_or_else(|| GitError::NoRepository(self.0.to_owned()))
    }

    /// A file as it is in a commit, or in a stage of the index such as `:2`.
    pub fn read(&self, place: &str, path: &Path) -> Result<Option<Vec<u8>>, GitError> {
        // git stores a symlink as such, and the content under the name of its target.
        let real = self.0.join(path).canonicalize().ok();
        let real = real
            .as_deref()
            .zip(self.0.canonicalize().ok())
            .and_then(|(real, folder)| real.strip_prefix(folder).ok());
        let name = [place.as_bytes(), b":./", real.unwrap_or(path).as_os_str().as_bytes()].concat();
        let blob = self.object(OsStr::from_bytes(&name))?;
        blob.map(|blob| self.run(["cat-file", "blob", &blob])).transpose()
    }

    /// The files below the folder that git tracks and that match `pattern`.
    pub fn tracked(&self, pattern: &str) -> Result<Vec<PathBuf>, GitError> {
        self.paths(["ls-files", "-z", "--", pattern])
    }

    /// Likewise for the files that git neither tracks nor ignores.
    pub fn untracked(&self, pattern: &str) -> Result<Vec<PathBuf>, GitError> {
        self.paths(["ls-files", "--others", "--exclude-standard", "-z", "--", pattern])
    }

    /// The tracked files below the folder that differ from what is staged, or are deleted.
    pub fn modified(&self) -> Result<Vec<PathBuf>, GitError> {
        self.paths(["ls-files", "-z", "--modified"])
    }

    /// The file that has this clone ignore `path`, if any does. The user's global file does not count.
    pub fn ignored_by(&self, path: &Path) -> Result<Option<String>, GitError> {
        let options = ["-c", "core.excludesFile=", "check-ignore", "--no-index", "--verbose", "--"];
        let answer = self.ask(options.map(OsStr::new).into_iter().chain([path.as_os_str()]))?;
        // It prints `file:line:pattern`, also for a pattern that starts with `!` and so keeps the path.
        let answer = String::from_utf8_lossy(answer.as_deref().unwrap_or_default());
        Ok(match answer.splitn(3, ':').collect::<Vec<_>>()[..] {
            [file, _, pattern] if !pattern.starts_with('!') => {
                Some(file.trim_matches('"').to_owned())
            }
            _ => None,
        })
    }

    /// The files that a merge or rebase in progress has left in conflict.
    pub fn unmerged(&self) -> Result<Vec<PathBuf>, GitError> {
        // Only the index is read. It lists each file once for every side, after a tab.
        let entries = self.paths(["ls-files", "-z", "--unmerged"])?;
        let name = |entry: &PathBuf| {
            let name = entry.as_os_str().as_bytes().splitn(2, |byte| *byte == b'\t').nth(1)?;
            Some(OsStr::from_bytes(name).into())
        };
        let mut paths: Vec<PathBuf> = entries.iter().filter_map(name).collect();
        paths.dedup();
        Ok(paths)
    }

    /// Where this clone keeps one of git's own files, such as `info/exclude`.
    pub fn own_file(&self, name: &str) -> Result<PathBuf, GitError> {
        let path = self.run(["rev-parse", "--git-path", name])?;
        Ok(OsStr::from_bytes(path.trim_ascii_end()).into())
    }

    /// git's own folder, which all worktrees share.
    pub fn common_folder(&self) -> Result<PathBuf, GitError> {
        let usual = self.work_tree().map(|top| top.join(".git")).filter(|folder| folder.is_dir());
        usual.map_or_else(
            || {
                let path = self.run(["rev-parse", "--git-common-dir"])?;
                Ok(self.0.join(OsStr::from_bytes(path.trim_ascii_end())))
            },
            Ok,
        )
    }

    /// The commits of the merge that is in progress, or else of the one that last changed `path`.
    /// `None` if its last change was no merge.
    pub fn last_merge(&self, path: &Path) -> Result<Option<Versions<String>>, GitError> {
        let parents = match self.object("MERGE_HEAD".as_ref())? {
            Some(other) => vec![self.commit("HEAD")?, other],
            None => {
                let options =
                    ["--literal-pathspecs", "rev-list", "-1", "HEAD", "--"].map(OsStr::new);
                match words(&self.run(options.into_iter().chain([path.as_os_str()]))?).first() {
                    Some(commit) => words(&self.run(["rev-parse", &format!("{commit}^@")])?),
                    None => Vec::new(),
                }
            }
        };
        let Ok([ours, theirs]) = <[String; 2]>::try_from(parents) else {
            return Ok(None);
        };
        let bases = words(&self.ask(["merge-base", "--all", &ours, &theirs])?.unwrap_or_default());
        let [base] =
            <[String; 1]>::try_from(bases).map_err(|bases| GitError::MergeBases(bases.len()))?;
        Ok(Some(Versions { base, ours, theirs }))
    }

    /// The commits that changed a file, oldest first. There are none before the first commit.
    pub fn commits_of(&self, path: &Path) -> Result<Vec<String>, GitError> {
        let options = [
            "--literal-pathspecs",
            "rev-list",
            "--ignore-missing",
            "--date-order",
            "--reverse",
            "HEAD",
            "--",
        ];
        Ok(words(&self.run(options.map(OsStr::new).into_iter().chain([path.as_os_str()]))?))
    }

    /// The commits of HEAD that are neither before nor after `commit`: those of branches that were open then.
    pub fn commits_beside(&self, commit: &str) -> Result<BTreeSet<String>, GitError> {
        let range = format!("{commit}..HEAD");
        let not_before = BTreeSet::from_iter(words(&self.run(["rev-list", &range])?));
        let after =
            BTreeSet::from_iter(words(&self.run(["rev-list", "--ancestry-path", &range])?));
        Ok(&not_before - &after)
    }

    pub fn is_shallow(&self) -> Result<bool, GitError> {
        Ok(self.run(["rev-parse", "--is-shallow-repository"])?.starts_with(b"true"))
    }

    /// The commits of `branch`, and not of `other`, that added or removed `text` in a file.
    pub fn commits_touching(
        &self,
        branch: &str,
        other: Option<&str>,
        path: &Path,
        text: &str,
    ) -> Result<Vec<String>, GitError> {
        let (search, excluded) = (format!("-S{text}"), other.map(|other| format!("^{other}")));
        let options = [
            "--literal-pathspecs",
            "log",
            "--format=%H",
            "--full-history",
            "--no-textconv",
            "--no-show-signature",
        ];
        let range = [&search, branch].into_iter().chain(excluded.as_deref()).chain(["--"]);
        let arguments = options.into_iter().chain(range).map(OsStr::new);
        Ok(words(&self.run(arguments.chain([path.as_os_str()]))?))
    }

    /// The commit that is being merged in or squashed, while that waits to be concluded.
    pub fn incoming(&self) -> Result<Option<String>, GitError> {
        // A squash leaves only its message, which lists the commits from the latest on.
        let message = fs::read(self.0.join(self.own_file("SQUASH_MSG")?)).unwrap_or_default();
        let message = String::from_utf8_lossy(&message);
        let squashed = message.lines().find_map(|line| line.strip_prefix("commit "));
        self.object(
            squashed.and_then(|rest| rest.split(' ').next()).unwrap_or("MERGE_HEAD").as_ref(),
        )
    }

    /// Merges three files line by line. The result may have conflict markers.
    pub fn merge_lines(&self, files: Versions<&Path>) -> Result<Vec<u8>, GitError> {
        let options = [
            "-c",
            "merge.conflictStyle=merge",
            "merge-file",
            "-p",
            "-L",
            "ours",
            "-L",
            "base",
            "-L",
            "theirs",
        ];
        let paths = [files.ours, files.base, files.theirs].map(Path::as_os_str);
        let output = self.output(options.map(OsStr::new).into_iter().chain(paths), 127)?;
        Ok(output.stdout)
    }

    /// A setting of this clone.
    pub fn config(&self, name: &str) -> Result<Option<String>, GitError> {
        let value = self.ask(["config", "--local", "--get", name])?;
        Ok(value.map(|value| String::from_utf8_lossy(&value).trim_end().to_owned()))
    }

    /// Changes a setting of this clone.
    pub fn set_config(&self, name: &str, value: &str) -> Result<(), GitError> {
        self.run(["config", "--local", name, value]).map(drop)
    }

    fn object(&self, name: &OsStr) -> Result<Option<String>, GitError> {
        let options = ["rev-parse", "--quiet", "--verify", "--end-of-options"].map(OsStr::new);
        Ok(self.ask(options.into_iter().chain([name]))?.and_then(|name| words(&name).pop()))
    }

    fn paths<const N: usize>(&self, arguments: [&str; N]) -> Result<Vec<PathBuf>, GitError> {
        let listing = self.run(arguments)?;
        let names = listing.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        let mut paths: Vec<PathBuf> = names.map(|name| OsStr::from_bytes(name).into()).collect();
        paths.dedup();
        Ok(paths)
    }

    pub(super) fn run(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Vec<u8>, GitError> {
        Ok(self.output(arguments, 0)?.stdout)
    }

    /// Runs a command that exits with 1 when there is no answer.
    fn ask(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Option<Vec<u8>>, GitError> {
        let output = self.output(arguments, 1)?;
        Ok(output.status.success().then_some(output.stdout))
    }

    pub(super) fn command(&self) -> Command {
        let mut git = Command::new("git");
        if self.work_tree().is_some() {
            // In a linked worktree, git sets GIT_DIR for its hooks. With that set, it would take this
            // folder for the top of the work tree.
            git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
        }
        git.current_dir(self.0);
        git
    }

    fn output(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        highest_code: i32,
    ) -> Result<Output, GitError> {
        let mut git = self.command();
        let output = git.args(arguments).stdin(Stdio::null()).output().map_err(GitError::Start)?;
        if output.status.code().is_some_and(|code| code <= highest_code) {
            return Ok(output);
        }
        let mut words = git.get_args().map(OsStr::to_string_lossy);
        Err(GitError::Failed {
            command: words
                .find(|word| !word.starts_with('-') && !word.contains('='))
                .unwrap_or_default()
                .into_owned(),
            message: String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        })
    }
}

fn words(output: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(output).split_whitespace().map(str::to_owned).collect()
}
