//! Runs one command of Terraform to its end, so that nothing leaves its state locked.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpid};

use crate::model::SecretBytes;
use crate::signals::Forwarding;

const TICK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(u8),
    Killed,
    /// It stopped at Ctrl-C or SIGTERM.
    Interrupted,
    /// It tried to ask a question on the terminal, and was ended.
    NeededTerminal,
}

pub struct Finished {
    pub ending: Ending,
    /// Whether the user asked it to stop, even if it then ended well.
    pub was_interrupted: bool,
    pub stdout: SecretBytes,
    pub stderr: SecretBytes,
}

/// What has happened since the last report.
pub struct Progress<'a> {
    pub stdout: &'a [u8],
    pub stderr: &'a [u8],
    pub is_stopping: bool,
}

/// Runs `command`, and calls `report` several times a second.
pub fn run_to_end(
    command: &mut Command,
    mut report: impl FnMut(Progress<'_>),
) -> io::Result<Finished> {
    let (mut stdout, mut stderr) = (Output::new()?, Output::new()?);
    command.stdin(Stdio::null()).stdout(stdout.file.try_clone()?).stderr(stderr.file.try_clone()?);
    let (child, forwarding) = Forwarding::spawn(command)?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(wait(Pid::from_child(&child))));
    let ending = loop {
        let ending = receiver.recv_timeout(TICK);
        let is_stopping = forwarding.was_interrupted();
        report(Progress { stdout: stdout.read_on()?, stderr: stderr.read_on()?, is_stopping });
        match ending {
            Ok(ending) => break ending?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(error) => return Err(io::Error::other(error)),
        }
    };
    let was_interrupted = forwarding.was_interrupted();
    let has_failed = ending != Ending::Exited(0);
    Ok(Finished {
        ending: if was_interrupted && has_failed { Ending::Interrupted } else { ending },
        was_interrupted,
        stdout: stdout.bytes.into(),
        stderr: stderr.bytes.into(),
    })
}

fn wait(child: Pid) -> io::Result<Ending> {
    let mut needed_terminal = false;
    loop {
        let waited = retry_on_intr(|| waitpid(Some(child), WaitOptions::UNTRACED))?;
        let Some((_, status)) = waited else { continue };
        // The system stops a process group that uses a terminal which is not its own.
        let for_terminal = [Signal::TTIN, Signal::TTOU].map(|signal| Some(signal.as_raw()));
        if for_terminal.contains(&status.stopping_signal()) {
            kill_process_group(child, if needed_terminal { Signal::KILL } else { Signal::INT })?;
            kill_process_group(child, Signal::CONT)?;
            needed_terminal = true;
        } else if !status.stopped() {
            return Ok(match status.exit_status() {
                _ if needed_terminal => Ending::NeededTerminal,
                Some(code) => Ending::Exited(code as u8),
                None => Ending::Killed,
            });
        }
    }
}

/// A file without a name. A pipe would break if sadopt were killed, and end Terraform in the middle
/// of its work.
struct Output {
    file: File,
    bytes: Vec<u8>,
}

impl Output {
    fn new() -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        let file = rustix::fs::memfd_create("sadopt", rustix::fs::MemfdFlags::CLOEXEC)?.into();
        #[cfg(not(target_os = "linux"))]
        let file = tempfile::tempfile()?;
        Ok(Self { file, bytes: Vec::new() })
    }

    /// What has been written since the last call.
    fn read_on(&mut self) -> io::Result<&[u8]> {
        let start = self.bytes.len();
        self.bytes.resize(start.max(self.file.metadata()?.len() as usize), 0);
        self.file.read_exact_at(&mut self.bytes[start..], start as u64)?;
        Ok(&self.bytes[start..])
    }
}
