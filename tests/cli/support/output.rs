//! What a program printed, and how it ended.

use std::io::Write;
use std::process::{Command, Stdio};
use std::{fmt, thread};

use super::holds_marker;

/// A finished run. `Display` shows all of it, for snapshots and failures.
#[derive(Clone, Debug)]
pub struct Output {
    /// The exit code, or `None` after a signal.
    pub status: Option<i32>,
    /// Standard output as text.
    pub stdout: String,
    /// Standard output exactly.
    pub stdout_bytes: Vec<u8>,
    /// Standard error.
    pub stderr: String,
}

impl Output {
    /// Runs `command` with no input.
    pub fn of(command: &mut Command) -> Self {
        command.stdin(Stdio::null()).output().unwrap().into()
    }

    /// Runs `command` with `input` on a pipe.
    pub fn with_input(command: &mut Command, input: &[u8]) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        thread::scope(|scope| {
            // A program that refuses to run need not read its input.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap().into()
        })
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn code(self, expected: i32) -> Self {
        assert_eq!(self.status, Some(expected), "\n{self}");
        self
    }

    /// Asserts exit code 0.
    #[track_caller]
    pub fn success(self) -> Self {
        self.code(0)
    }

    /// Asserts that standard output holds `text`.
    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} on stdout:\n{self}");
        self
    }

    /// Asserts that standard error holds `text`.
    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} on stderr:\n{self}");
        self
    }

    /// Asserts that neither stream holds the marker.
    #[track_caller]
    pub fn no_marker(self) -> Self {
        assert!(!holds_marker(self.to_string().as_bytes()), "the output holds the marker:\n{self}");
        self
    }

    /// Standard output as JSON.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{self}"))
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stdout_bytes: output.stdout,
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                writeln!(f, "--- {name}\n{}", text.strip_suffix('\n').unwrap_or(text))?;
            }
        }
        match self.status {
            Some(code) => write!(f, "--- exit {code}"),
            None => write!(f, "--- killed"),
        }
    }
}

/// An error with its causes and its advice, as `error: cause; advice`.
pub fn full_message(error: &dyn miette::Diagnostic) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    let causes = String::from_iter(causes.map(|cause| format!(": {cause}")));
    let help = error.help().map(|help| format!("; {help}")).unwrap_or_default();
    format!("{error}{causes}{help}")
}
