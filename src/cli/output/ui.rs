//! Everything that is printed or asked. Results go to standard output, the rest to standard error.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;

use anstream::ColorChoice;
use anstyle::Style;
use dialoguer::console::{self, Term};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use miette::{Context, IntoDiagnostic};
use serde::Serialize;

use super::suggestion::with_environment;
use crate::cli::{
    BAD, Error, Format, GlobalArgs, Markdown, NOTABLE, PLAIN, Result, STRONG, printable,
};
use crate::model::EnvName;

/// A result that can be printed in every format.
pub trait Report: Serialize {
    /// For a terminal or a log. Free text in it must have gone through [`printable`].
    fn text(&self, ui: &Ui) -> String;

    fn markdown(&self) -> Markdown;
}

pub struct Ui {
    quiet: bool,
    verbose: bool,
    /// The environment that suggested commands have to name.
    env: OnceLock<EnvName>,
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
        Self { quiet: args.quiet, verbose: args.verbose, env: OnceLock::new() }
    }

    pub fn name_in_suggestions(&self, env: &EnvName) {
        self.env.get_or_init(|| env.clone());
    }

    /// For a message about `env`, in a command that works on several environments.
    pub fn for_environment(&self, env: &EnvName) -> Self {
        Self { env: OnceLock::from(env.clone()), ..*self }
    }

    /// `message`, with commands that work as they stand.
    pub fn suggestion(&self, message: &str) -> String {
        self.env.get().map_or_else(|| message.to_owned(), |env| with_environment(message, env))
    }

    pub fn is_verbose(&self) -> bool {
        self.verbose
    }

    /// The width of the terminal that results go to, if they go to one.
    pub fn width(&self) -> Option<usize> {
        Term::stdout().size_checked().map(|(_, columns)| columns.into())
    }

    pub fn report(&self, report: &impl Report, format: Format) -> Result<()> {
        match format {
            Format::Text => self.styled(&report.text(self)),
            Format::Json => self
                .raw((serde_json::to_string_pretty(report).into_diagnostic()? + "\n").as_bytes()),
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
            written => written.into_diagnostic().context("cannot write to standard output"),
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
        self.say("error: ", BAD.bold(), format!("{error:#}"));
        let hints = error.help().map(|hints| hints.to_string()).unwrap_or_default();
        let mut shown = HashSet::new();
        for hint in hints.lines().filter(|hint| shown.insert(*hint)) {
            self.say("hint: ", STRONG, hint);
        }
    }

    fn say(&self, label: &str, style: Style, message: impl Display) {
        let message = self.suggestion(&message.to_string());
        let lines: Vec<_> = message.lines().map(printable).collect();
        self.aside(&format!("{style}{label}{style:#}{}\n", lines.join("\n  ")));
    }

    /// The time that has passed, which shows on a terminal while the work lasts.
    pub fn spinner(&self, doing: &str, is_wanted: bool) -> ProgressBar {
        let spinner = self.progress_bar("{spinner} {msg}: {elapsed}", doing);
        if !is_wanted {
            spinner.set_draw_target(ProgressDrawTarget::hidden());
        }
        spinner
    }

    /// A counter that shows on a terminal while the work lasts.
    pub fn progress(&self, doing: &str) -> ProgressBar {
        self.progress_bar("{spinner} {msg}: {human_pos}", doing)
    }

    fn progress_bar(&self, template: &str, doing: &str) -> ProgressBar {
        let target =
            if self.quiet { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let style = ProgressStyle::with_template(template);
        ProgressBar::with_draw_target(None, target)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
            .with_message(doing.to_owned())
            .with_finish(ProgressFinish::AndClear)
    }
}
