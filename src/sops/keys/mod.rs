//! Who may read a file, and how the data key reaches them.

mod identities;
mod keyring;
mod keyservice;
mod messages;
mod own;
mod recipient;
mod shamir;
mod wrapped_data_key;
mod wrapping;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::process::{Command, Stdio};

pub use keyring::{Keyring, NoKey};
pub use own::{NewKey, OwnKey};
pub(super) use recipient::KeyType;
pub use recipient::Recipient;
pub use wrapped_data_key::{KeyGroups, WrappedDataKey};
pub(super) use wrapping::Wrapping;

/// The variables that say where keys are, and that programs started for a key receive.
struct Environment(HashMap<OsString, OsString>);

impl Environment {
    fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// Standard input may hold a value or a dump, so no such program gets it.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.0).stdin(Stdio::null());
        command
    }
}
