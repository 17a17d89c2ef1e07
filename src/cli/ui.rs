//! Everything that is printed or asked. Results go to standard output, the rest to standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::str::FromStr;

use anstream::ColorChoice;
use anstyle::Style;
use dialoguer::console::{self, Term};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::args::{Format, GlobalArgs};
use super::error::Context;
use super::markdown::Markdown;
use super::text::{BAD, NOTABLE, PLAIN, STRONG, printable};
use super::{Error, Result};
use crate::sensitive::SecretBytes;

/// A result that can be printed in every format.
pub trait Report: Serialize {
    /// For a terminal or a log. Free text in it must have gone through [`printable`].
    fn text(&self, ui: &Ui) -> String;

    fn markdown(&self) -> Markdown;
}

pub struct Ui {
    quiet: bool,
    verbose: bool,
}

impl Ui {
    pub fn new(args: &GlobalArgs) -> Self {
        match args.color {
            clap::ColorChoice::Auto => ColorChoice::Auto,
            clap::ColorChoice::Always => ColorChoice::Always,
            clap::ColorChoice::Never => ColorChoice::Never,
        }
        .write_global();
        console::set_colors_enabled_stderr(
            anstream::AutoStream::choice(&io::stderr()) != ColorChoice::Never,
        );
        Self {
            quiet: args.quiet,
            verbose: args.verbose > 0,
        }
    }

    pub fn is_verbose(&self) -> bool {
        self.verbose
    }

    /// The width of the terminal that results go to, if they go to one.
    pub fn width(&self) -> Option<usize> {
        Term::stdout()
            .size_checked()
            .map(|(_, columns)| columns.into())
    }

    pub fn report(&self, report: &impl Report, format: Format) -> Result<()> {
        match format {
            Format::Text => self.styled(&report.text(self)),
            Format::Json => self.raw((serde_json::to_string_pretty(report)? + "\n").as_bytes()),
            Format::Markdown => self.raw(report.markdown().finish().as_bytes()),
        }
    }

    /// Prints a result, with its styles only where colour is wanted.
    pub fn styled(&self, text: &str) -> Result<()> {
        // The stream would strip them too, but with a write for each styled word.
        match anstream::AutoStream::choice(&io::stdout()) {
            ColorChoice::Never => {
                self.raw(anstream::adapter::strip_str(text).to_string().as_bytes())
            }
            _ => self.raw(text.as_bytes()),
        }
    }

    /// Prints a result byte for byte. A reader that has seen enough is no error.
    pub fn raw(&self, bytes: &[u8]) -> Result<()> {
        let mut stdout = io::stdout().lock();
        match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }

    /// Prints styled text beside a result that is meant for a program.
    pub fn aside(&self, text: &str) {
        let _ = anstream::stderr().write_all(text.as_bytes());
    }

    pub fn detail(&self, message: impl Display) {
        if self.verbose {
            self.note(message);
        }
    }

    pub fn note(&self, message: impl Display) {
        if !self.quiet {
            self.say("", PLAIN, message);
        }
    }

    /// The step that usually follows.
    pub fn next(&self, message: impl Display) {
        if !self.quiet {
            self.say("Next: ", STRONG, message);
        }
    }

    pub fn warn(&self, message: impl Display) {
        self.say("warning: ", NOTABLE.bold(), message);
    }

    pub fn error(&self, error: &Error) {
        self.say("error: ", BAD.bold(), error.causes.join(": "));
        for hint in &error.hints {
            self.say("hint: ", STRONG, hint);
        }
    }

    fn say(&self, label: &str, style: Style, message: impl Display) {
        let message = message.to_string();
        let lines: Vec<_> = message.lines().map(printable).collect();
        self.aside(&format!("{style}{label}{style:#}{}\n", lines.join("\n  ")));
    }

    /// Whether someone is there to answer.
    pub fn is_interactive(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Fails unless the answer is yes.
    pub fn confirm(&self, question: &str) -> Result<()> {
        if !self.is_interactive() {
            return Err(Error::new(format!(
                "{question} There is no terminal to ask on, so nothing was changed"
            ))
            .hint("pass --yes to go ahead"));
        }
        let prompt = dialoguer::Confirm::new().with_prompt(printable(question));
        match prompt
            .default(false)
            .wait_for_newline(true)
            .interact_opt()?
        {
            Some(true) => Ok(()),
            _ => Err(cancelled()),
        }
    }

    /// Asks for a line until it parses.
    pub fn input<T: FromStr<Err: Display>>(&self, question: &str, default: &str) -> Result<T> {
        let parse = |text: &String| text.trim().parse::<T>().map_err(|error| error.to_string());
        let prompt = dialoguer::Input::new()
            .with_prompt(question)
            .default(default.to_owned());
        let answer = prompt
            .validate_with(|text: &String| parse(text).map(drop))
            .interact_text()?;
        parse(&answer).map_err(Error::new)
    }

    /// Asks for one of `choices`. `None` if there are none, or no terminal.
    pub fn choose<T: Display>(&self, question: &str, mut choices: Vec<T>) -> Result<Option<T>> {
        if choices.is_empty() || !self.is_interactive() {
            return Ok(None);
        }
        let prompt = dialoguer::Select::new()
            .with_prompt(question)
            .items(labels(&choices));
        Ok(Some(choices.swap_remove(
            prompt.interact_opt()?.ok_or_else(cancelled)?,
        )))
    }

    /// Asks for a value twice, without showing it.
    pub fn secret(&self, question: &str) -> Result<SecretBytes> {
        let prompt = dialoguer::Password::new()
            .with_prompt(question)
            .allow_empty_password(true);
        Ok(prompt
            .with_confirmation("Once more", "The two differ")
            .interact()?
            .into())
    }

    /// Asks for any number of `choices`.
    pub fn pick<'a, T: Display>(&self, question: &str, choices: &'a [T]) -> Result<Vec<&'a T>> {
        let prompt = dialoguer::MultiSelect::new()
            .with_prompt(question)
            .items(labels(choices));
        let picked = prompt
            .report(false)
            .interact_opt()?
            .filter(|picked| !picked.is_empty());
        Ok(picked
            .ok_or_else(cancelled)?
            .iter()
            .map(|index| &choices[*index])
            .collect())
    }

    /// A counter that shows on a terminal while the work lasts.
    pub fn progress(&self, doing: &'static str) -> ProgressBar {
        let target = if self.quiet {
            ProgressDrawTarget::hidden()
        } else {
            ProgressDrawTarget::stderr()
        };
        let style = ProgressStyle::with_template("{spinner} {msg}: {human_pos}");
        ProgressBar::with_draw_target(None, target)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
            .with_message(doing)
            .with_finish(ProgressFinish::AndClear)
    }
}

fn labels<T: Display>(choices: &[T]) -> Vec<String> {
    choices
        .iter()
        .map(|choice| printable(&choice.to_string()).into_owned())
        .collect()
}

fn cancelled() -> Error {
    Error::new("cancelled; nothing was changed")
}
