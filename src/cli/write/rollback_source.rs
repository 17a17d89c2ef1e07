//! What a rollback says of where it goes back to.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use crate::adopt::{counted, listed};
use crate::repo::BackupFile;

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RollbackSource {
    Backup {
        created: Timestamp,
        command: String,
        /// The environment's later backups, newest first.
        newer: Vec<BackupFile>,
    },
    Commit(String),
}

impl fmt::Display for RollbackSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = |time: &Timestamp| time.strftime("%Y-%m-%d %H:%M:%S UTC");
        match self {
            Self::Commit(commit) => write!(f, "Going back to commit `{commit:.12}`."),
            Self::Backup { created, command, newer } => {
                write!(f, "The backup was made by `{command}` at {}.", time(created))?;
                if !newer.is_empty() {
                    let commands = listed(newer.iter().map(|backup| &backup.command));
                    write!(
                        f,
                        " It has {} after it, by {commands}; `sadopt backup --list` shows them all.",
                        counted(newer.len(), "newer backup")
                    )?;
                }
                Ok(())
            }
        }
    }
}
