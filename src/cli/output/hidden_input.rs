//! Reading one line from a terminal without showing it.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::thread;
use std::time::Duration;

use miette::{IntoDiagnostic, miette};
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};
use zeroize::Zeroizing;

use crate::cli::{Hint, Result, cancelled};
use crate::model::{MAX_DATA_BYTES, SecretBytes};

/// Standard input with no echo and no line editing, until this is dropped.
pub struct RawTerminal {
    input: File,
    settings: Termios,
}

impl RawTerminal {
    pub fn start() -> io::Result<Self> {
        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let settings = termios::tcgetattr(&input)?;
        let mut raw = settings.clone();
        raw.local_modes -= LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG;
        (raw.special_codes[SpecialCodeIndex::VMIN], raw.special_codes[SpecialCodeIndex::VTIME]) =
            (1, 0);
        termios::tcsetattr(&input, OptionalActions::Flush, &raw)?;
        Ok(Self { input, settings })
    }

    pub fn read_line(&mut self) -> Result<SecretBytes> {
        const CTRL_C: u8 = 0x03;
        const CTRL_D: u8 = 0x04;
        const CTRL_U: u8 = 0x15;
        const BACKSPACES: [u8; 2] = [0x08, 0x7f];
        // With room for any value, so that no copy is left behind by growing.
        let (mut line, mut key) = (Zeroizing::new(Vec::with_capacity(MAX_DATA_BYTES + 1)), [0]);
        loop {
            self.input.read_exact(&mut key).into_diagnostic()?;
            match key[0] {
                b'\n' | b'\r' => break,
                CTRL_C | CTRL_D => return Err(cancelled()),
                CTRL_U => line.clear(),
                // A character's later bytes in UTF-8 go with it.
                key if BACKSPACES.contains(&key) => {
                    while line.pop().is_some_and(|byte| byte & 0xc0 == 0x80) {}
                }
                byte => line.push(byte),
            }
        }
        thread::sleep(Duration::from_millis(50));
        if rustix::io::ioctl_fionread(&self.input).into_diagnostic()? > 0 {
            return Err(miette!("the value has several lines, and this prompt takes one")
                .hint("pass it with --from-file"));
        }
        Ok(std::mem::take(&mut *line).into())
    }
}

impl Drop for RawTerminal {
    /// Also discards the rest of a paste, which would go to the shell.
    fn drop(&mut self) {
        let _ = termios::tcsetattr(&self.input, OptionalActions::Flush, &self.settings);
    }
}
