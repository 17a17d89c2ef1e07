//! Hands values in clear, or a plan that holds them, to another program.
//!
//! The file lasts as long as a descriptor that the program inherits, so nothing has to clean up,
//! even after SIGKILL. Its path is the same in every run, because a saved plan records it.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use rustix::io::{FdFlags, fcntl_setfd};

use crate::model::SecretBytes;

/// A file that is readable until this and every program that inherited it have ended.
pub struct PrivateFile {
    path: PathBuf,
    _lifeline: OwnedFd,
}

impl PrivateFile {
    /// On Linux the content stays in memory. Elsewhere it is in a file that only the user can read,
    /// with `name` in its name.
    pub fn new(content: &SecretBytes, name: &str) -> io::Result<Self> {
        match Self::in_memory(content) {
            Some(file) => file,
            None => Self::on_disk(content, &env::temp_dir(), name),
        }
    }

    pub fn read(&self) -> io::Result<SecretBytes> {
        std::fs::read(&self.path).map(SecretBytes::from)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    #[cfg(not(target_os = "linux"))]
    fn in_memory(_: &SecretBytes) -> Option<io::Result<Self>> {
        None
    }

    #[cfg(target_os = "linux")]
    fn in_memory(content: &SecretBytes) -> Option<io::Result<Self>> {
        Some(Self::in_memfd(content))
    }

    #[cfg(target_os = "linux")]
    fn in_memfd(content: &SecretBytes) -> io::Result<Self> {
        use std::os::fd::AsRawFd;

        use rustix::fs::{MemfdFlags, Mode, fchmod, memfd_create};

        /// Above what shells and CI runners leave open, so that it is free in every run.
        const DESCRIPTOR: i32 = 217;

        let mut file = File::from(memfd_create("sadopt", MemfdFlags::CLOEXEC)?);
        file.write_all(content.expose())?;
        fchmod(&file, Mode::RUSR | Mode::WUSR)?;
        // Under a low `ulimit -n` that number is out of range, and the file keeps its own.
        let descriptor = rustix::io::fcntl_dupfd_cloexec(&file, DESCRIPTOR).unwrap_or(file.into());
        let path = PathBuf::from(format!("/dev/fd/{}", descriptor.as_raw_fd()));
        // Some sandboxes have no /proc for this path to lead through.
        File::open(&path)?;
        Self::inherited(path, descriptor)
    }

    fn on_disk(content: &SecretBytes, folder: &Path, name: &str) -> io::Result<Self> {
        let (path, mut file) = claim_file(folder, name)?;
        // Its own process group keeps Ctrl-C from ending the remover first.
        let mut remover = Command::new("/bin/sh")
            .args(["-c", r#"trap '' HUP INT TERM; read -r _; /bin/rm -f "$0""#])
            .arg(&path)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        file.write_all(content.expose())?;
        let lifeline = remover.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        Self::inherited(path, lifeline.into())
    }

    fn inherited(path: PathBuf, lifeline: OwnedFd) -> io::Result<Self> {
        fcntl_setfd(&lifeline, FdFlags::empty())?;
        Ok(Self { path, _lifeline: lifeline })
    }
}

/// Creates the first file of a numbered series that no other run is using.
fn claim_file(folder: &Path, name: &str) -> io::Result<(PathBuf, File)> {
    /// The run just before may still be removing its file.
    const TRIES_EACH: u32 = 5;
    let mut attempt = 0;
    loop {
        let path = folder.join(format!("sadopt-{name}-{}.yaml", attempt / TRIES_EACH));
        match OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                thread::sleep(Duration::from_millis(40))
            }
            file => return Ok((path, file?)),
        }
        attempt += 1;
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_file_on_disk_is_private_and_goes_with_its_holder() {
        let folder = tempfile::tempdir().unwrap();
        let hand_over = |text: &str| {
            PrivateFile::on_disk(&text.to_owned().into(), folder.path(), "stage-values").unwrap()
        };
        let (first, second) = (hand_over("first"), hand_over("second"));
        assert_eq!(fs::read_to_string(first.path()).unwrap(), "first");
        assert_eq!(fs::read_to_string(second.path()).unwrap(), "second");
        assert_eq!(fs::metadata(first.path()).unwrap().permissions().mode() & 0o777, 0o600);

        let path = first.path().to_owned();
        drop((first, second));
        let is_empty = || fs::read_dir(folder.path()).unwrap().next().is_none();
        assert!((0..1000).any(|_| {
            thread::sleep(Duration::from_millis(10));
            is_empty()
        }));
        assert_eq!(hand_over("again").path(), path);
    }
}
