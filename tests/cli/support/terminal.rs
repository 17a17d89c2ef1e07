//! Runs a program in a real pseudo-terminal, and answers its prompts.

use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use pty_process::blocking::{self, Pty};

use super::Output;

/// A running program with a terminal of 24 lines.
pub struct Terminal {
    child: Child,
    pty: Arc<Pty>,
    chunks: Receiver<Vec<u8>>,
    printed: Vec<u8>,
    /// How much of the text [`Self::expect`] has passed.
    seen: usize,
}

impl Terminal {
    /// The down arrow.
    pub const DOWN: &str = "\x1b[B";

    /// Starts a command that the sandbox prepared, in a terminal this many columns wide.
    pub fn start(command: &Command, columns: u16) -> Self {
        let (pty, pts) = blocking::open().unwrap();
        pty.resize(pty_process::Size::new(24, columns)).unwrap();
        let child = blocking::Command::new(command.get_program())
            .args(command.get_args())
            .env_clear()
            .env("TERM", "xterm")
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .current_dir(command.get_current_dir().unwrap())
            .spawn(pts);
        let pty = Arc::new(pty);
        let (sender, chunks) = mpsc::channel();
        let reader = pty.clone();
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = (&*reader).read(&mut buffer) {
                sender.send(buffer[..length].to_vec()).ok();
            }
        });
        Self { child: child.unwrap(), pty, chunks, printed: Vec::new(), seen: 0 }
    }

    /// Waits until `text` is printed, after whatever was expected before.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        loop {
            if let Some(at) = self.text()[self.seen..].find(text) {
                self.seen += at + text.len();
                return self;
            }
            assert!(self.read(), "ended without {text:?}:\n{}", self.text());
        }
    }

    /// Types `keys`. Enter is `\n`.
    pub fn send(&mut self, keys: &str) -> &mut Self {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for the end. Standard output is all that was shown; its bytes keep the escape codes.
    #[track_caller]
    pub fn finish(&mut self) -> Output {
        while self.read() {}
        Output {
            status: self.child.wait().unwrap().code(),
            stdout: self.text(),
            stdout_bytes: self.printed.clone(),
            stderr: String::new(),
        }
    }

    /// `false` once the terminal is closed.
    #[track_caller]
    fn read(&mut self) -> bool {
        match self.chunks.recv_timeout(Duration::from_secs(60)) {
            Err(RecvTimeoutError::Timeout) => panic!("nothing follows:\n{}", self.text()),
            chunk => chunk.map(|chunk| self.printed.extend(chunk)).is_ok(),
        }
    }

    fn text(&self) -> String {
        let plain = anstream::adapter::strip_bytes(&self.printed).into_vec();
        String::from_utf8_lossy(&plain).replace('\r', "")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
