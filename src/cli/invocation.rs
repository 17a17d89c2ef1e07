//! What every command is given: the terminal, the global options, the keys and the working folder.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::{Once, OnceLock};

use miette::{Context, IntoDiagnostic};

use crate::adopt::StateAddresses;
use crate::cli::{GlobalArgs, Result, Ui};
use crate::repo::Root;
use crate::sops::Keyring;
use crate::text::read_limited;

pub struct Invocation<'a> {
    pub ui: &'a Ui,
    pub global: GlobalArgs,
    pub keyring: Keyring,
    /// The working folder, after `-C`.
    pub folder: PathBuf,
    /// Set once a command has turned out to need them.
    pub state_addresses: OnceLock<StateAddresses>,
    /// A command that starts Terraform several times names its cluster only once.
    pub target_note: Once,
}

impl<'a> Invocation<'a> {
    pub fn start(global: GlobalArgs, ui: &'a Ui) -> Result<Self> {
        if let Some(folder) = &global.directory {
            let changed = std::env::set_current_dir(folder).into_diagnostic();
            changed.context(format!("cannot change to {}", folder.display()))?;
        }
        let folder =
            std::env::current_dir().into_diagnostic().context("cannot find the working folder")?;
        Ok(Self {
            ui,
            global,
            keyring: Keyring::from_env(),
            folder,
            state_addresses: OnceLock::new(),
            target_note: Once::new(),
        })
    }

    /// A path from the root, as it is typed in the working folder.
    pub fn shown(&self, root: &Root, path: &Path) -> PathBuf {
        let absolute = root.path().join(path);
        absolute.strip_prefix(&self.folder).map_or(absolute.clone(), Path::to_owned)
    }
}

/// What messages call a file that is named on the command line.
pub fn input_name(path: &Path) -> String {
    if path == "-" { "standard input".to_owned() } else { path.display().to_string() }
}

/// Reads a file named on the command line, or standard input for `-`. Call it before locking the
/// repository, since another sadopt may be what writes to the pipe.
pub fn read_input(path: &Path) -> Result<Vec<u8>> {
    let file = if path == "-" {
        io::stdin().as_fd().try_clone_to_owned().map(File::from)
    } else {
        File::open(path)
    };
    file.and_then(read_limited)
        .into_diagnostic()
        .context(format!("cannot read {}", input_name(path)))
}
