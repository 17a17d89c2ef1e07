//! A scratch repository with its own home, environment and age key.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

use age::secrecy::ExposeSecret;
use tempfile::TempDir;

use super::{Output, Stack, holds_marker, tools};

/// Folders that belong to git and Terraform.
const FOREIGN_FOLDERS: [&str; 3] = [".git", ".terraform", ".terragrunt-cache"];

/// Every file by its relative path, with its mode and content.
pub type Snapshot = BTreeMap<PathBuf, (u32, Vec<u8>)>;

/// The folders `repo`, `home` and `tmp`. Programs run in `repo` and inherit nothing.
pub struct Sandbox {
    _folder: TempDir,
    root: PathBuf,
    environment: BTreeMap<String, OsString>,
    recipient: String,
    stack: Option<Stack>,
    inputs: Mutex<BTreeMap<PathBuf, Vec<u8>>>,
    transcript: Mutex<Vec<Output>>,
}

impl Sandbox {
    /// An empty repository folder, with a fresh age key where sops looks for one.
    #[expect(clippy::new_without_default, reason = "it creates files")]
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("sadopt-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["repo", "home", "tmp"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        #[expect(deprecated, reason = "sops 3.10 reads no post-quantum key")]
        let identity = age::x25519::Identity::generate();
        let mut sandbox = Self {
            _folder: folder,
            root: root.clone(),
            environment: BTreeMap::new(),
            recipient: identity.to_public().to_string(),
            stack: None,
            inputs: Mutex::default(),
            transcript: Mutex::default(),
        };
        sandbox.write(sandbox.key_file(), format!("{}\n", identity.to_string().expose_secret()));
        sandbox.set_env("HOME", root.join("home"));
        sandbox.set_env("XDG_CONFIG_HOME", root.join("home/.config"));
        sandbox.set_env("TMPDIR", root.join("tmp"));
        sandbox.set_env("PATH", "/usr/local/bin:/usr/bin:/bin");
        sandbox.set_env("CHECKPOINT_DISABLE", "1");
        // The Go programs start much faster when they collect less garbage.
        sandbox.set_env("GOGC", "400");
        sandbox.set_env("SOPS_DISABLE_VERSION_CHECK", "1");
        sandbox.set_env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            sandbox.set_env(&format!("GIT_{role}_NAME"), "Test");
            sandbox.set_env(&format!("GIT_{role}_EMAIL"), "test@example.test");
        }
        sandbox
    }

    /// A sandbox with the programs of `stack` on its `PATH`, and providers from a local mirror.
    pub fn with_stack(stack: Stack) -> Self {
        let mut sandbox = Self::new();
        let ours = [stack, Stack::Current].map(|stack| stack.prefix().join("bin"));
        let path = ours.into_iter().chain(env::split_paths(&sandbox.environment["PATH"]));
        sandbox.set_env("PATH", env::join_paths(path).unwrap());
        // Without the mirror, Terraform would download providers.
        let mirror = stack.prefix().join("terraformrc");
        assert!(mirror.exists(), "no provider mirror; run scripts/install-tools");
        sandbox.set_env("TF_CLI_CONFIG_FILE", mirror);
        sandbox.set_env("TF_CLI_ARGS", "-no-color");
        sandbox.set_env("TF_INPUT", "0");
        sandbox.set_env("TG_TF_PATH", stack.engine());
        sandbox.set_env("TG_NON_INTERACTIVE", "true");
        sandbox.set_env("TG_NO_COLOR", "true");
        sandbox.stack = Some(stack);
        sandbox
    }

    /// Sets a variable for every later program.
    pub fn set_env(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.environment.insert(name.to_owned(), value.as_ref().to_owned());
    }

    /// A path in the repository. An absolute one is returned as it is.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join("repo").join(relative)
    }

    /// A path in the home folder.
    pub fn home(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join("home").join(relative)
    }

    /// The file that holds the age key.
    pub fn key_file(&self) -> PathBuf {
        self.home(".config/sops/age/keys.txt")
    }

    /// The public half of the age key.
    pub fn recipient(&self) -> &str {
        &self.recipient
    }

    /// Writes a file and its parents. While it stays as written, it may hold the marker.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, &content).unwrap();
        self.inputs.lock().unwrap().insert(path.clone(), content.as_ref().to_vec());
        path
    }

    /// Writes a shell script that can be run.
    pub fn write_script(&self, path: impl AsRef<Path>, body: &str) -> PathBuf {
        let path = self.write(path, "");
        // A child writes it: while any thread here holds it open, another's fork makes it "busy".
        let mut writer = self.command("sh");
        writer.args(["-c", r#"cat >"$0" && chmod +x "$0""#]).arg(&path);
        let script = format!("#!/bin/sh\n{body}\n");
        Output::with_input(&mut writer, script.as_bytes()).success();
        self.inputs.lock().unwrap().insert(path.clone(), script.into_bytes());
        path
    }

    /// Writes `~/.kube/config`.
    pub fn write_kubeconfig(&self, config: &serde_json::Value) -> PathBuf {
        self.write(self.home(".kube/config"), config.to_string())
    }

    /// Reads a text file.
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// All files of the repository, the home and the temporary folder.
    pub fn snapshot(&self) -> Snapshot {
        let mut files = Snapshot::new();
        let mut folders = vec![self.root.clone()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
                let (path, metadata) = (entry.path(), entry.metadata().unwrap());
                let content = if metadata.is_file() {
                    fs::read(&path).unwrap()
                } else if let Ok(target) = fs::read_link(&path) {
                    target.into_os_string().into_encoded_bytes()
                } else {
                    if path.ends_with(".git") && path.join("sadopt").exists() {
                        folders.push(path.join("sadopt"));
                    } else if metadata.is_dir()
                        && !FOREIGN_FOLDERS.iter().any(|name| path.ends_with(name))
                    {
                        folders.push(path);
                    }
                    continue;
                };
                let relative = path.strip_prefix(&self.root).unwrap().to_owned();
                files.insert(relative, (metadata.permissions().mode() & 0o7777, content));
            }
        }
        files
    }

    /// Asserts that no file was added, removed or changed since `before`.
    #[track_caller]
    pub fn assert_unchanged(&self, before: &Snapshot) {
        let after = self.snapshot();
        let paths = before.keys().chain(after.keys());
        let changed = Vec::from_iter(paths.filter(|path| before.get(*path) != after.get(*path)));
        assert!(changed.is_empty(), "changed: {changed:?}");
    }

    /// Asserts that the marker is in no output of [`Self::sadopt`] so far, and in no file but
    /// the test's own inputs and Terraform's state.
    #[track_caller]
    pub fn assert_no_marker(&self) {
        for output in self.transcript.lock().unwrap().drain(..) {
            output.no_marker();
        }
        let inputs = self.inputs.lock().unwrap();
        for (path, (_, content)) in self.snapshot() {
            let is_input = inputs.get(&self.root.join(&path)) == Some(&content);
            let is_state = path.to_string_lossy().contains(".tfstate");
            assert!(
                is_input || is_state || !holds_marker(&content),
                "{} holds the marker",
                path.display()
            );
        }
    }

    /// Prepares any program to run in the repository.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.environment).current_dir(self.path(""));
        command
    }

    /// Prepares sadopt, for a run that needs more than [`Self::sadopt`] or is meant to show values.
    pub fn sadopt_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_sadopt"));
        command.args(args);
        command
    }

    /// Runs sadopt with no terminal and no input.
    pub fn sadopt(&self, args: &[&str]) -> Output {
        self.record(Output::of(&mut self.sadopt_command(args)))
    }

    /// Runs sadopt with `input` on a pipe.
    pub fn sadopt_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Output {
        self.record(Output::with_input(&mut self.sadopt_command(args), input.as_ref()))
    }

    /// Runs any program.
    pub fn run(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Output {
        Output::of(self.command(program).args(args))
    }

    /// Runs the stack's sops, or else the current one.
    pub fn sops(&self, args: &[&str]) -> Output {
        self.run(self.stack.unwrap_or(Stack::Current).program("sops"), args)
    }

    /// Runs git.
    pub fn git(&self, args: &[&str]) -> Output {
        self.run(tools::everyday("git"), args)
    }

    /// Runs kubectl, with no cache of its own in the home folder.
    pub fn kubectl(&self, args: &[&str]) -> Output {
        Output::of(self.command(tools::current("kubectl")).arg("--cache-dir=").args(args))
    }

    /// Runs the stack's Terraform or OpenTofu in `folder`.
    pub fn terraform(&self, folder: &str, args: &[&str]) -> Output {
        self.run_in(folder, self.stack().engine(), args)
    }

    /// Runs the stack's Terragrunt in `folder`.
    pub fn terragrunt(&self, folder: &str, args: &[&str]) -> Output {
        self.run_in(folder, self.stack().program("terragrunt"), args)
    }

    fn stack(&self) -> Stack {
        self.stack.expect("use Sandbox::with_stack")
    }

    fn run_in(&self, folder: &str, program: PathBuf, args: &[&str]) -> Output {
        Output::of(self.command(program).current_dir(self.path(folder)).args(args))
    }

    /// Keeps the output for the leak check, and shortens paths so that snapshots are stable.
    fn record(&self, mut output: Output) -> Output {
        self.transcript.lock().unwrap().push(output.clone());
        for text in [&mut output.stdout, &mut output.stderr] {
            *text = text.replace(self.root.to_str().unwrap(), "$SANDBOX");
        }
        output
    }
}
