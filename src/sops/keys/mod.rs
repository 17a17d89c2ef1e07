//! Who may read a file, and how the data key reaches them.

mod azure;
mod identities;
mod key_groups;
mod keyring;
mod keyservice;
mod master_keys;
mod messages;
mod own;
mod recipient;
mod shamir;
mod wrapped_data_key;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::process::{Command, Stdio};

pub use key_groups::KeyGroups;
pub use keyring::{Keyring, NoKey};
pub(super) use master_keys::MasterKeys;
pub use own::{NewKey, OwnKey};
pub(super) use recipient::KeyType;
pub use recipient::Recipient;
pub use wrapped_data_key::WrappedDataKey;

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
