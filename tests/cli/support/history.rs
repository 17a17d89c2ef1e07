//! A team's repository under git, and the people who work in it.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::{env, fs};

use age::secrecy::ExposeSecret;

use super::team::Team;
use super::{Output, Sandbox, secrets, tools};

/// Someone with an age key of their own.
pub struct Person {
    /// The public half.
    pub recipient: String,
    /// The private half.
    pub key: String,
}

impl Person {
    /// Makes the key.
    #[expect(clippy::new_without_default, reason = "each is another")]
    pub fn new() -> Self {
        #[expect(deprecated, reason = "sops 3.10 reads no post-quantum key")]
        let identity = age::x25519::Identity::generate();
        Self {
            recipient: identity.to_public().to_string(),
            key: identity.to_string().expose_secret().to_owned(),
        }
    }

    /// Runs `program` with this key and no other.
    pub fn run(&self, sandbox: &Sandbox, program: impl Into<OsString>, args: &[&str]) -> Output {
        let mut command = sandbox.command(program.into());
        Output::of(
            command
                .env("XDG_CONFIG_HOME", sandbox.home("none"))
                .env("SOPS_AGE_KEY", &self.key)
                .args(args),
        )
    }

    /// Runs sadopt with this key and no other.
    pub fn sadopt(&self, sandbox: &Sandbox, args: &[&str]) -> Output {
        self.run(sandbox, env!("CARGO_BIN_EXE_sadopt"), args)
    }

    /// Whether the sops CLI decrypts a file with this key.
    pub fn can_read(&self, sandbox: &Sandbox, path: &str) -> bool {
        self.run(sandbox, tools::current("sops"), &["decrypt", path]).status == Some(0)
    }
}

impl Team {
    /// Offline, with `proc/db` captured and committed on `main`, and with git and sadopt on `PATH`.
    pub fn under_git() -> Self {
        let mut team = Self::offline();
        let bin = team.home("bin");
        fs::create_dir(&bin).unwrap();
        symlink(tools::everyday("git"), bin.join("git")).unwrap();
        symlink(env!("CARGO_BIN_EXE_sadopt"), bin.join("sadopt")).unwrap();
        team.set_env("PATH", env::join_paths([bin, "/usr/bin".into(), "/bin".into()]).unwrap());
        team.set_env("GIT_EDITOR", "true");
        team.git(&["init", "-q", "-b", "main"]).success();
        team.write(".gitignore", "backup.yaml\n");
        team.capture("db", &[("password", super::MARKER), ("user", "admin")]);
        team.commit();
        team
    }

    /// Captures `proc/NAME` with these values from a dump.
    pub fn capture(&self, name: &str, values: &[(&str, &str)]) {
        self.with_dump(
            &["capture", &self.reference(name), "--yes"],
            &[secrets::secret(&self.namespace, name, values)],
        )
        .success();
    }

    /// Sets one stored value.
    pub fn set(&self, key: &str, data_key: &str, value: &str) {
        self.sadopt_with_input(&["set", key, data_key, "--yes"], value).success();
    }

    /// Commits everything.
    pub fn commit(&self) {
        self.git(&["add", "-A"]).success();
        self.git(&["commit", "-q", "-m", "change"]).success();
    }

    /// Commits `theirs` on a new branch `topic` and `ours` on `main`, which stays checked out.
    pub fn diverge(&self, ours: impl FnOnce(), theirs: impl FnOnce()) {
        self.git(&["switch", "-q", "-c", "topic"]).success();
        theirs();
        self.commit();
        self.git(&["switch", "-q", "main"]).success();
        ours();
        self.commit();
    }
}
