//! Makes sense of what Terraform, OpenTofu and Terragrunt print.

use std::io;

use memchr::memmem;
use miette::Diagnostic;
use serde::de::IgnoredAny;

use crate::terraform::{Ending, Finished};

/// A command that did not succeed. Each variant begins with the command, such as `tofu plan`.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum RunError {
    #[error("cannot run `{0}`")]
    #[diagnostic(help("install it, or name terraform or tofu with --tf-path"))]
    Start(String, #[source] io::Error),
    #[error("`{0}` found the state locked")]
    #[diagnostic(help(
        "wait for the run that holds the lock; if that has died, `force-unlock` with the ID above frees it"
    ))]
    Locked(String),
    #[error("`{0}` found no outputs in a unit that this one depends on, and may not use mocks")]
    #[diagnostic(help("apply that unit first"))]
    NoOutputs(String),
    #[error("`{0}` failed with exit code {1}")]
    Failed(String, u8),
    #[error("`{0}` was interrupted")]
    Interrupted(String),
    #[error("`{0}` was killed")]
    #[diagnostic(help("it may have left the state locked"))]
    Killed(String),
    #[error("`{0}` asked a question on the terminal, which sadopt does not pass on")]
    #[diagnostic(help("log in first, or add the key to ssh-agent"))]
    NeededTerminal(String),
}

impl RunError {
    /// The code that the command exited with, if it ended by itself.
    pub fn exit_code(&self) -> Option<u8> {
        match self {
            Self::Locked(_) | Self::NoOutputs(_) => Some(1),
            Self::Failed(_, code) => Some(*code),
            _ => None,
        }
    }
}

impl Finished {
    /// Why `command` failed, if it did.
    pub fn error(&self, command: String) -> Option<RunError> {
        Some(match self.ending {
            Ending::Exited(0) => return None,
            Ending::Exited(_) if self.complains_of("acquiring the state lock") => {
                RunError::Locked(command)
            }
            Ending::Exited(_) if self.complains_of("but detected no outputs") => {
                RunError::NoOutputs(command)
            }
            Ending::Exited(code) => RunError::Failed(command, code),
            Ending::Killed => RunError::Killed(command),
            Ending::Interrupted => RunError::Interrupted(command),
            Ending::NeededTerminal => RunError::NeededTerminal(command),
        })
    }

    /// Whether it failed for lack of a backend, a module or a provider.
    pub fn needs_init(&self) -> bool {
        // With TF_IN_AUTOMATION, and in `show`, the advice to run `init` is left out.
        const SIGNS: [&str; 5] = [
            "terraform init",
            "tofu init",
            "there is no package for",
            "Failed to load plugin schemas",
            "Inconsistent dependency lock file",
        ];
        matches!(self.ending, Ending::Exited(1..))
            && SIGNS.iter().any(|sign| self.complains_of(sign))
    }

    fn complains_of(&self, words: &str) -> bool {
        let stderr = String::from_utf8_lossy(self.stderr.expose());
        // Terraform wraps its messages.
        Vec::from_iter(stderr.split_whitespace()).join(" ").contains(words)
    }
}

/// The JSON document that begins with `field` and has the field `sign` too, among whatever
/// Terragrunt's hooks and logs printed around it.
pub fn find_document<'a>(output: &'a [u8], field: &str, sign: &str) -> Option<&'a [u8]> {
    memmem::find_iter(output, &format!("\"{field}\"")).find_map(|at| {
        let start = output[..at].trim_ascii_end().strip_suffix(b"{")?.len();
        let is_nested = output[..start].ends_with(b":") || output[..start].ends_with(b"[");
        let mut values = serde_json::Deserializer::from_slice(&output[start..]).into_iter();
        let _: IgnoredAny = values.next().filter(|_| !is_nested)?.ok()?;
        let document = &output[start..start + values.byte_offset()];
        memmem::find(document, format!("\"{sign}\"").as_bytes()).map(|_| document)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_is_found_among_other_output() {
        let state = "{\n  \"version\": 4, \"lineage\": {\"version\": 1}\n}";
        for noise in [
            "",
            "{\"version\":\"1.2\"}\n",
            "no line end",
            "{\"level\":\"info\",\"a\":{\"version\":1}}\n",
        ] {
            let output = format!("{noise}{state}\n{noise}");
            assert_eq!(
                find_document(output.as_bytes(), "version", "lineage"),
                Some(state.as_bytes())
            );
            assert_eq!(find_document(noise.as_bytes(), "version", "lineage"), None);
        }
    }
}
