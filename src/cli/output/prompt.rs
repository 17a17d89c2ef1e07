//! Questions, which need a terminal.

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::str::FromStr;

use dialoguer::console::Term;
use miette::{IntoDiagnostic, miette};

use crate::cli::{Error, Hint, RawTerminal, Result, Ui, cancelled, printable};
use crate::model::SecretBytes;
use crate::signals;

impl Ui {
    /// Whether someone is there to answer.
    pub fn is_interactive(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Fails unless the answer is yes.
    pub fn confirm(&self, question: &str) -> Result<()> {
        if !self.is_interactive() {
            return Err(miette!(
                "{question} Standard input is no terminal to answer on, so nothing was changed"
            )
            .hint("pass --yes to go ahead"));
        }
        if self.agrees(question)? { Ok(()) } else { Err(cancelled()) }
    }

    /// Whether the answer, on a terminal, is yes.
    pub fn agrees(&self, question: &str) -> Result<bool> {
        signals::watch();
        let prompt = dialoguer::Confirm::new().with_prompt(printable(question));
        answered(prompt.default(false).wait_for_newline(true).interact_opt())?.ok_or_else(cancelled)
    }

    /// Asks for a line until it parses.
    pub fn input<T: FromStr<Err: Display>>(&self, question: &str, default: &str) -> Result<T> {
        let parse = |text: &String| text.trim().parse::<T>().map_err(|error| error.to_string());
        let prompt = dialoguer::Input::new().with_prompt(question).default(default.to_owned());
        let answer = prompt
            .validate_with(|text: &String| parse(text).map(drop))
            .interact_text()
            .into_diagnostic()?;
        parse(&answer).map_err(Error::msg)
    }

    /// Asks for one of `choices`. `None` if there are none, or no terminal.
    pub fn choose<T: Display>(&self, question: &str, mut choices: Vec<T>) -> Result<Option<T>> {
        if choices.is_empty() || !self.is_interactive() {
            return Ok(None);
        }
        signals::watch();
        let prompt = dialoguer::Select::new().with_prompt(question).items(labels(&choices));
        Ok(Some(choices.swap_remove(answered(prompt.interact_opt())?.ok_or_else(cancelled)?)))
    }

    /// Asks for a value twice, without showing it.
    pub fn secret(&self, question: &str) -> Result<SecretBytes> {
        self.repeated(self.hidden_line(question)?)
    }

    /// Likewise, but an empty answer is `None`, and is not asked for again.
    pub fn secret_or_none(&self, question: &str) -> Result<Option<SecretBytes>> {
        let value = self.hidden_line(question)?;
        (!value.is_empty()).then(|| self.repeated(value)).transpose()
    }

    fn repeated(&self, value: SecretBytes) -> Result<SecretBytes> {
        if value == self.hidden_line("Once more")? {
            Ok(value)
        } else {
            Err(miette!("the two values differ; nothing was changed"))
        }
    }

    /// A terminal's own line editing would cut a long line short, and stop at the first line of
    /// a paste, both in silence.
    fn hidden_line(&self, question: &str) -> Result<SecretBytes> {
        let mut terminal = RawTerminal::start().into_diagnostic()?;
        self.aside(&format!("{question}: "));
        let line = terminal.read_line();
        self.aside("\n");
        line
    }

    /// Asks for any number of `choices`.
    pub fn pick<'a, T: Display>(&self, question: &str, choices: &'a [T]) -> Result<Vec<&'a T>> {
        signals::watch();
        let prompt = dialoguer::MultiSelect::new().with_prompt(question).items(labels(choices));
        let picked =
            answered(prompt.report(false).interact_opt())?.filter(|picked| !picked.is_empty());
        Ok(picked.ok_or_else(cancelled)?.iter().map(|index| &choices[*index]).collect())
    }
}

/// The main thread may see Ctrl-C before the watcher does.
fn answered<T>(answer: dialoguer::Result<T>) -> Result<T> {
    answer.inspect_err(|_| drop(Term::stderr().show_cursor())).into_diagnostic()
}

fn labels<T: Display>(choices: &[T]) -> Vec<String> {
    choices.iter().map(|choice| printable(&choice.to_string()).into_owned()).collect()
}
