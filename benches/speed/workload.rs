//! A scratch folder with the inputs of one shape, each made when it is first needed.
//!
//! Commands run in a repository directly inside that folder, so an input is `../NAME` to them.

use std::cell::OnceCell;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use base64::prelude::*;
use tempfile::TempDir;

use crate::inputs::{self, KEY, Shape};
use crate::support::tools::Stack;
use crate::support::{ApiServer, Output};

pub const VALUES: &str = "infrastructure-secrets.yaml";
pub const NEW_VALUE: &str = "a-new-value";

/// A repository in the scratch folder. Like a user's, it is a git work tree with all committed.
#[derive(Clone, Copy)]
pub enum Repository {
    /// As `init` leaves it.
    Empty,
    /// With every Secret captured.
    Adopted,
    /// A copy of either, for a command that writes.
    Copy,
}

pub struct Workload {
    pub shape: Shape,
    pub stack: Stack,
    scratch: TempDir,
    server: OnceCell<ApiServer>,
}

impl Workload {
    pub fn new(shape: Shape) -> Self {
        Self::on(shape, Stack::Current, "")
    }

    /// With the engine of `stack`, and these options for `sadopt init`.
    pub fn on(shape: Shape, stack: Stack, init_options: &str) -> Self {
        let scratch = TempDir::with_prefix("sadopt-bench-").unwrap();
        let this = Self { shape, stack, scratch, server: OnceCell::new() };
        let sadopt = env::var_os("SADOPT").unwrap_or(env!("CARGO_BIN_EXE_sadopt").into());
        fs::create_dir(this.path("bin")).unwrap();
        symlink(fs::canonicalize(sadopt).unwrap(), this.path("bin/sadopt")).unwrap();
        symlink(env::current_exe().unwrap(), this.path("bin/bench")).unwrap();
        fs::write(this.path("new-value"), NEW_VALUE).unwrap();
        fs::create_dir(this.folder(Repository::Empty)).unwrap();
        let init = format!("sadopt init --env stage --yes {init_options}");
        for line in ["git init", "git config core.compression 0", &init] {
            this.run(Repository::Empty, line);
        }
        this.commit(Repository::Empty);
        this
    }

    pub fn commit(&self, repository: Repository) {
        self.run(repository, "git add --all");
        self.run(repository, "git -c user.name=bench -c user.email=bench@example.test commit -m .");
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn folder(&self, repository: Repository) -> PathBuf {
        self.path(match repository {
            Repository::Empty => "empty",
            Repository::Adopted => "adopted",
            Repository::Copy => "copy",
        })
    }

    /// A command line, split as a shell would, in an environment that has nothing of the user's.
    pub fn command(&self, repository: Repository, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let ours = [
            self.path("bin"),
            self.stack.prefix().join("bin"),
            Stack::Current.prefix().join("bin"),
        ];
        let system = env::var_os("PATH").unwrap();
        let path = Vec::from_iter(ours.into_iter().chain(env::split_paths(&system)));
        let program = (path.iter().map(|folder| folder.join(&words[0])))
            .find(|program| program.is_file())
            .unwrap_or_else(|| panic!("{} is missing; run scripts/bench", words[0]));
        let mut command = Command::new(program);
        command
            .args(&words[1..])
            .current_dir(self.folder(repository))
            .env_clear()
            .env("PATH", env::join_paths(path).unwrap())
            .env("HOME", self.scratch.path())
            .env("CHECKPOINT_DISABLE", "1")
            .env("TF_CLI_CONFIG_FILE", self.stack.prefix().join("terraformrc"))
            .env("SADOPT_TF_PATH", self.stack.engine())
            .env("KUBE_CONFIG_PATH", self.path("kubeconfig"))
            .env("KUBECONFIG", self.path("kubeconfig"))
            .env("XDG_CONFIG_HOME", self.path("config"));
        command
    }

    /// Runs a command that is not timed, and gives its output.
    pub fn run(&self, repository: Repository, line: &str) -> String {
        Output::of(&mut self.command(repository, line)).success().stdout
    }

    /// Writes an input, unless it is there, and gives its path as commands see it.
    pub fn input(&self, name: &str, text: impl FnOnce() -> String) -> String {
        if !self.path(name).exists() {
            fs::write(self.path(name), text()).unwrap();
        }
        format!("../{name}")
    }

    pub fn json_dump(&self, count: usize) -> String {
        self.input(&format!("{count}.json"), || self.shape.json_dump(count))
    }

    /// A server with every Secret, and the kubeconfig for it.
    pub fn server(&self) -> &ApiServer {
        self.server.get_or_init(|| {
            let (server, shape) = (ApiServer::start(), self.shape);
            for first in (0..shape.count).step_by(shape.per_namespace) {
                server.create_namespace(&shape.namespace(first));
            }
            server.create_secrets(&Vec::from_iter((0..shape.count).map(|at| shape.secret(at))));
            self.write_kubeconfig("kubeconfig", &server, server.url());
            server
        })
    }

    pub fn write_kubeconfig(&self, name: &str, server: &ApiServer, url: &str) {
        let mut config = server.kubeconfig("bench");
        config["current-context"] = "bench".into();
        config["clusters"][0]["cluster"]["server"] = url.into();
        fs::write(self.path(name), config.to_string()).unwrap();
    }

    /// Makes sure of [`Repository::Adopted`]. The backup of its capture is `../adoption.yaml`.
    pub fn adopted(&self) -> Repository {
        let (adopted, folder) = (Repository::Adopted, self.folder(Repository::Adopted));
        if !folder.exists() {
            copy(&self.folder(Repository::Empty), &folder);
            let dump = self.json_dump(self.shape.count);
            self.run(adopted, &format!("sadopt capture --from {dump} --yes"));
            fs::rename(folder.join("backup.yaml"), self.path("adoption.yaml")).unwrap();
            fs::remove_dir_all(folder.join(".sadopt/backups")).unwrap();
            self.commit(adopted);
        }
        adopted
    }

    /// The adopted values file after a branch gave one Secret the [`NEW_VALUE`].
    pub fn branch(&self, index: usize) -> String {
        self.input(&format!("branch-{index}.yaml"), || {
            self.reset_to(self.adopted());
            self.run(Repository::Copy, &set(index));
            self.read(VALUES)
        })
    }

    pub fn reset_to(&self, repository: Repository) {
        let folder = self.folder(Repository::Copy);
        if folder.exists() {
            fs::remove_dir_all(&folder).unwrap();
        }
        copy(&self.folder(repository), &folder);
    }

    /// A file of [`Repository::Copy`].
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder(Repository::Copy).join(name)).unwrap()
    }

    /// Checks one value of [`Repository::Copy`], and with it the MAC.
    pub fn assert_stored(&self, name: &str, value: &str) {
        let stored = self.run(Repository::Copy, &format!("sadopt get {name} {KEY}"));
        assert_eq!(stored, value);
    }

    /// Checks that [`Repository::Copy`] has the values of the first `count` Secrets.
    pub fn assert_captured(&self, count: usize) {
        self.assert_clear(&self.run(Repository::Copy, "sadopt decrypt"), count);
    }

    /// Checks the same of a decrypted values file.
    pub fn assert_clear(&self, clear: &str, count: usize) {
        assert_eq!(clear.matches(&format!("{KEY:?}:")).count(), count);
        assert!(clear.contains(&BASE64_STANDARD.encode(self.shape.password(count - 1))));
    }
}

/// The command that gives a Secret the [`NEW_VALUE`].
pub fn set(index: usize) -> String {
    let name = inputs::name(index);
    format!("sadopt set {name} {KEY} --from-file ../new-value --yes")
}

fn copy(from: &Path, to: &Path) {
    Output::of(Command::new("cp").arg("-R").args([from, to])).success();
}
