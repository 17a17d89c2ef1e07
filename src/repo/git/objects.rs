//! Reads many commits, and many versions of a file, with one git process for each.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use jiff::Timestamp;

use crate::model::Commit;
use crate::repo::{Git, GitError};

impl Git<'_> {
    /// The commits that changed any of `paths`, newest first and each before its parents.
    pub fn log(&self, paths: &BTreeSet<PathBuf>) -> Result<Vec<Commit>, GitError> {
        let options = [
            "--literal-pathspecs",
            "rev-list",
            "--ignore-missing",
            "--parents",
            "--date-order",
            "--format=%at %aN",
            "HEAD",
            "--",
        ];
        let listing =
            self.run(options.map(Path::new).into_iter().chain(paths.iter().map(PathBuf::as_path)))?;
        let listing = String::from_utf8_lossy(&listing);
        let lines = Vec::from_iter(listing.lines());
        // Each commit has two lines: `commit ID PARENT...`, and then the format.
        let commits = lines.as_chunks().0.iter().filter_map(|[header, line]| {
            let mut ids = header.split(' ').skip(1).map(str::to_owned);
            let (time, author) = line.split_once(' ')?;
            Some(Commit {
                id: ids.next()?,
                parents: ids.collect(),
                author: author.to_owned(),
                date: time
                    .parse()
                    .ok()
                    .and_then(|time| Timestamp::from_second(time).ok())
                    .unwrap_or_default(),
            })
        });
        Ok(commits.collect())
    }

    pub fn file_reader(&self) -> Result<FileReader, GitError> {
        let mut git = self.command();
        git.args(["cat-file", "--batch", "--follow-symlinks"]);
        let mut child =
            git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map_err(GitError::Start)?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (requests, replies) = pipes.ok_or(GitError::Start(io::ErrorKind::BrokenPipe.into()))?;
        Ok(FileReader { child, requests, replies: BufReader::new(replies) })
    }
}

/// A running `git cat-file`.
pub struct FileReader {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl FileReader {
    /// A file as it is in a commit. One that is not there is empty.
    pub fn read(&mut self, commit: &str, path: &Path) -> Result<Vec<u8>, GitError> {
        self.exchange(&[commit.as_bytes(), b":./", path.as_os_str().as_bytes(), b"\n"].concat())
            .map_err(GitError::Objects)
    }

    fn exchange(&mut self, request: &[u8]) -> io::Result<Vec<u8>> {
        self.requests.write_all(request)?;
        let mut header = String::new();
        if self.replies.read_line(&mut header)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        // The header is `ID blob SIZE`, `NAME missing`, or the kind and size of a broken symlink.
        let (kind, size) = header.trim_end().rsplit_once(' ').unwrap_or_default();
        let Ok(size) = size.parse::<usize>() else { return Ok(Vec::new()) };
        let mut bytes = vec![0; size + "\n".len()];
        self.replies.read_exact(&mut bytes)?;
        bytes.truncate(if kind.ends_with(" blob") { size } else { 0 });
        Ok(bytes)
    }
}

impl Drop for FileReader {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
