//! Finds the programs that `scripts/install-tools` installed. A missing one fails the test.

use std::env;
use std::path::{Path, PathBuf};

/// Terraform or OpenTofu, with the provider, Terragrunt and sops of its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stack {
    /// Terraform 1.5.7 with provider 2.38.
    Legacy,
    /// Current Terraform with provider 3.1.
    Current,
    /// OpenTofu with provider 3.1.
    Tofu,
}

impl Stack {
    /// The folder that holds this stack.
    pub fn prefix(self) -> PathBuf {
        let set = if self == Self::Legacy { "legacy" } else { "current" };
        Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools").join(set)
    }

    /// One of this stack's programs.
    pub fn program(self, name: &str) -> PathBuf {
        let path = self.prefix().join("bin").join(name);
        assert!(path.exists(), "{} is missing; run scripts/install-tools", path.display());
        path
    }

    /// `terraform` or `tofu`.
    pub fn engine(self) -> PathBuf {
        self.program(if self == Self::Tofu { "tofu" } else { "terraform" })
    }
}

/// A program of the current set, such as `sops`, `kubectl` or `vault`.
pub fn current(name: &str) -> PathBuf {
    Stack::Current.program(name)
}

/// A program of the oldest supported set: `sops`, `terraform` or `terragrunt`.
pub fn legacy(name: &str) -> PathBuf {
    Stack::Legacy.program(name)
}

/// An everyday program (`git`, `gpg`, `jq`, `openssl`, `ssh-keygen`): the system's, or else ours.
pub fn everyday(name: &str) -> PathBuf {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .unwrap_or_else(|| current(name))
}
