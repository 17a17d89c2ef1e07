//! Questions, which need a terminal.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::str::FromStr;
use std::sync::Once;
use std::thread;
use std::time::Duration;

use dialoguer::console::Term;
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};
use tokio::signal::unix::{SignalKind, signal};
use zeroize::Zeroizing;

use super::text::printable;
use super::{Error, Result, Ui};
use crate::cluster::MAX_DATA_BYTES;
use crate::sensitive::SecretBytes;

impl Ui {
    /// Whether someone is there to answer.
    pub fn is_interactive(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Fails unless the answer is yes.
    pub fn confirm(&self, question: &str) -> Result<()> {
        if !self.is_interactive() {
            return Err(Error::new(format!(
                "{question} Standard input is no terminal to answer on, so nothing was changed"
            ))
            .hint("pass --yes to go ahead"));
        }
        keep_cursor_on_interrupt();
        let prompt = dialoguer::Confirm::new().with_prompt(printable(question));
        match answered(prompt.default(false).wait_for_newline(true).interact_opt())? {
            Some(true) => Ok(()),
            _ => Err(cancelled()),
        }
    }

    /// Asks for a line until it parses.
    pub fn input<T: FromStr<Err: Display>>(&self, question: &str, default: &str) -> Result<T> {
        let parse = |text: &String| text.trim().parse::<T>().map_err(|error| error.to_string());
        let prompt = dialoguer::Input::new().with_prompt(question).default(default.to_owned());
        let answer = prompt.validate_with(|text: &String| parse(text).map(drop)).interact_text()?;
        parse(&answer).map_err(Error::new)
    }

    /// Asks for one of `choices`. `None` if there are none, or no terminal.
    pub fn choose<T: Display>(&self, question: &str, mut choices: Vec<T>) -> Result<Option<T>> {
        if choices.is_empty() || !self.is_interactive() {
            return Ok(None);
        }
        keep_cursor_on_interrupt();
        let prompt = dialoguer::Select::new().with_prompt(question).items(labels(&choices));
        Ok(Some(choices.swap_remove(answered(prompt.interact_opt())?.ok_or_else(cancelled)?)))
    }

    /// Asks for a value twice, without showing it.
    pub fn secret(&self, question: &str) -> Result<SecretBytes> {
        let value = self.hidden_line(question)?;
        if value == self.hidden_line("Once more")? {
            Ok(value)
        } else {
            Err(Error::new("the two values differ; nothing was changed"))
        }
    }

    /// A terminal's own line editing would cut a long line short, and stop at the first line of
    /// a paste, both in silence.
    fn hidden_line(&self, question: &str) -> Result<SecretBytes> {
        let mut terminal = RawTerminal::start()?;
        self.aside(&format!("{question}: "));
        let line = terminal.read_line();
        self.aside("\n");
        line
    }

    /// Asks for any number of `choices`.
    pub fn pick<'a, T: Display>(&self, question: &str, choices: &'a [T]) -> Result<Vec<&'a T>> {
        keep_cursor_on_interrupt();
        let prompt = dialoguer::MultiSelect::new().with_prompt(question).items(labels(choices));
        let picked =
            answered(prompt.report(false).interact_opt())?.filter(|picked| !picked.is_empty());
        Ok(picked.ok_or_else(cancelled)?.iter().map(|index| &choices[*index]).collect())
    }
}

/// Standard input with no echo and no line editing, until this is dropped.
struct RawTerminal {
    input: File,
    settings: Termios,
}

impl RawTerminal {
    fn start() -> io::Result<Self> {
        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let settings = termios::tcgetattr(&input)?;
        let mut raw = settings.clone();
        raw.local_modes -= LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG;
        (raw.special_codes[SpecialCodeIndex::VMIN], raw.special_codes[SpecialCodeIndex::VTIME]) =
            (1, 0);
        termios::tcsetattr(&input, OptionalActions::Flush, &raw)?;
        Ok(Self { input, settings })
    }

    fn read_line(&mut self) -> Result<SecretBytes> {
        const CTRL_C: u8 = 0x03;
        const CTRL_D: u8 = 0x04;
        const CTRL_U: u8 = 0x15;
        const BACKSPACES: [u8; 2] = [0x08, 0x7f];
        // With room for any value, so that no copy is left behind by growing.
        let (mut line, mut key) = (Zeroizing::new(Vec::with_capacity(MAX_DATA_BYTES + 1)), [0]);
        loop {
            self.input.read_exact(&mut key)?;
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
        if rustix::io::ioctl_fionread(&self.input)? > 0 {
            return Err(Error::new("the value has several lines, and this prompt takes one")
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

/// The main thread may see Ctrl-C before the watcher does.
fn answered<T>(answer: dialoguer::Result<T>) -> Result<T> {
    Ok(answer.inspect_err(|_| drop(Term::stderr().show_cursor()))?)
}

/// A prompt hides the cursor, and Ctrl-C would leave it so.
fn keep_cursor_on_interrupt() {
    static WATCH: Once = Once::new();
    let watch = || -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let mut interrupts = runtime.block_on(async { signal(SignalKind::interrupt()) })?;
        thread::spawn(move || {
            runtime.block_on(interrupts.recv());
            let _ = Term::stderr().show_cursor();
            std::process::exit(130);
        });
        Ok(())
    };
    WATCH.call_once(|| drop(watch()));
}

fn labels<T: Display>(choices: &[T]) -> Vec<String> {
    choices.iter().map(|choice| printable(&choice.to_string()).into_owned()).collect()
}

fn cancelled() -> Error {
    Error::new("cancelled; nothing was changed")
}
