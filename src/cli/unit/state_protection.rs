//! What an engine needs in order to keep values out of its state, and the keys for that.

use std::process::{Command, Stdio};

use miette::miette;

use crate::cli::{Hint, Invocation, Result, engine_of, engine_program, generate};
use crate::model::{Base64Value, TerraformKeys};
use crate::terraform::{Engine, RunError, Unit, Version};

/// A way to keep values out of the state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protection {
    Encryption,
    WriteOnly,
}

impl Protection {
    /// Fails unless the program that runs `unit` is new enough.
    pub fn require(self, cx: &Invocation<'_>, unit: &Unit) -> Result<()> {
        let (engine, program) = (engine_of(cx, unit), engine_program(cx, unit));
        let mut command = Command::new(&program);
        let output = command
            .args(["version", "-json"])
            .env("CHECKPOINT_DISABLE", "1")
            .env_remove("TF_CLI_ARGS")
            .stdin(Stdio::null())
            .output();
        let output =
            output.map_err(|error| RunError::Start(program.display().to_string(), error))?;
        let version = Version::of_output(&output.stdout)
            .ok_or_else(|| miette!("`{} version -json` names no version", program.display()))?;
        let found = format!("this unit is run by {} {version}", engine.program());
        match self {
            Self::WriteOnly if version < Version::WITH_WRITE_ONLY => Err(miette!(
                "write-only arguments need Terraform or OpenTofu {} or later, and {found}",
                Version::WITH_WRITE_ONLY
            )
            .hint("upgrade, or name a newer one with --tf-path")),
            Self::Encryption
                if engine != Engine::OpenTofu || version < Version::WITH_ENCRYPTION =>
            {
                Err(miette!(
                    "only OpenTofu {} and later encrypt the state, and {found}",
                    Version::WITH_ENCRYPTION
                )
                .hint("name tofu with --tf-path or, on Terraform 1.11 and later, use --write-only"))
            }
            Self::WriteOnly | Self::Encryption => Ok(()),
        }
    }

    /// Adds a new key for it.
    pub fn add_key(self, keys: &mut TerraformKeys) -> Result<()> {
        let key = Base64Value::encode(generate(48)?.expose());
        match self {
            Self::Encryption => keys.add_passphrase(key),
            Self::WriteOnly => keys.set_revision_key(Some(key)),
        }
        Ok(())
    }
}
