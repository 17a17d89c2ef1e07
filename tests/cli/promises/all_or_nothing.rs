//! All or nothing: every writing command, stopped at every step and at random moments.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use sadopt::terraform::BlocksFile;
use sadopt::yaml::Document;
use serde_json::{Value, json};

use crate::support::secrets::marked;
use crate::support::team::{BLOCKS, INVENTORY, Team, UNIT, VALUES};
use crate::support::{Output, Seeded, Snapshot, Stack, Terminal, tools};

const SADOPT: &str = env!("CARGO_BIN_EXE_sadopt");
/// It exists while a transaction is under way.
const JOURNAL: &str = ".sadopt/journal";
/// A public key whose private half was thrown away.
const OTHER_RECIPIENT: &str = "age1s6ezh4mjfajxvm3ezx2n7q4jr62lqzxml9lac8tyu4tv6g7es9eslds7hg";

/// Each writing command, as it applies to [`Scene::new`].
const COMMANDS: [&str; 15] = [
    "capture new",
    "capture rotated released",
    "backup",
    "rollback first.yaml --repo-only",
    "release kept",
    "mv kept elsewhere",
    "imports --prune plan.json",
    "set kept token --from-file .sops.yaml",
    "create made/up --from-file .sops.yaml",
    "unset kept user",
    "keys add age1y9am2ptaw8zc8j7pypc46rurahl7edyfma9dqlpj34nyy8t0uv8sr0w5nj",
    "keys remove RECIPIENT",
    "keys rotate",
    "merge-driver --install",
    "init --module",
];

/// A repository that can be put back as it was.
struct Scene {
    team: Team,
    start: Snapshot,
    decrypted: HashMap<Vec<u8>, Value>,
}

/// What a repository holds, whatever its ciphertext and the names of its backups.
type State = BTreeMap<PathBuf, String>;

impl Scene {
    fn new() -> Self {
        let team = Team::online(Stack::Current);
        team.git(&["init", "-q"]).success();
        team.edit(".sops.yaml", "age: ", &format!("age: {OTHER_RECIPIENT},"));
        for name in ["kept", "rotated", "released"] {
            team.create(name, json!({"stringData": {"user": "u"}}));
        }
        team.sadopt(&["capture", "-n", &team.namespace, "--yes", "--backup", "first.yaml"])
            .success();
        team.sadopt(&["release", "released"]).success();
        team.rotate("rotated", "password", "new");
        team.create("new", json!({}));
        // It shows the import of `kept` as done, and the guard as still needed.
        let before = json!({"metadata": [{"name": "kept", "namespace": team.namespace}]});
        let change = json!({"address": "kubernetes_secret.this[\"kept\"]", "mode": "managed",
            "type": "kubernetes_secret", "change": {"actions": ["no-op"], "before": before}});
        let state = json!({"values": {"root_module": {"resources": [{"address": "kubernetes_secret.this[\"released\"]", "mode": "managed", "type": "kubernetes_secret"}]}}});
        let plan = json!({"format_version": "1.2", "planned_values": {}, "errored": false, "prior_state": state, "resource_changes": [change]});
        team.write("plan.json", plan.to_string());
        Self { start: team.snapshot(), team, decrypted: HashMap::new() }
    }

    fn arguments(&self, command: &str) -> Vec<String> {
        let scope = if command.starts_with("capture") {
            format!(" -n {}", self.team.namespace)
        } else {
            String::new()
        };
        format!("{command}{scope} --yes")
            .replace("RECIPIENT", OTHER_RECIPIENT)
            .split(' ')
            .map(String::from)
            .collect()
    }

    fn reset(&self) {
        let at = |path: &PathBuf| self.team.path("..").join(path);
        let now = self.team.snapshot();
        now.keys()
            .filter(|path| !self.start.contains_key(*path))
            .for_each(|path| fs::remove_file(at(path)).unwrap());
        for (path, (_, content)) in
            self.start.iter().filter(|(path, file)| now.get(*path) != Some(file))
        {
            fs::write(at(path), content).unwrap();
        }
    }

    fn state(&mut self) -> State {
        let mut state = State::new();
        for (path, (_, content)) in
            self.team.snapshot().into_iter().filter(|(path, _)| path.starts_with("repo"))
        {
            let is_backup = path.parent().is_some_and(|folder| folder.ends_with("backups"))
                && path.extension().is_some_and(|end| end == "yaml");
            let name = if is_backup {
                PathBuf::from(format!("backup {}", state.len()))
            } else {
                path.clone()
            };
            let text = String::from_utf8(content.clone()).unwrap();
            let recipients: String =
                text.lines().filter(|line| line.contains("recipient:")).collect();
            state.insert(
                name,
                match text.contains("\nsops:\n") {
                    true if path.ends_with(VALUES) => {
                        format!("{}{recipients}", self.values(content))
                    }
                    true => recipients,
                    false => text,
                },
            );
        }
        state
    }

    /// The values, as the sops CLI reads them.
    fn values(&mut self, file: Vec<u8>) -> &Value {
        self.decrypted.entry(file).or_insert_with(|| self.team.stored())
    }

    /// The states before and after an undisturbed run.
    fn ends(&mut self, command: &str) -> [State; 2] {
        self.reset();
        let before = self.state();
        Output::of(self.team.command(SADOPT).args(self.arguments(command)))
            .success()
            .stdout_has("Wrote");
        [before, self.state()]
    }

    /// Asserts that the repository is sound as it lies, and whole after the next command.
    fn assert_recovers(&mut self, [before, after]: &[State; 2], what: &str) {
        let inventory =
            Document::parse(self.team.read(INVENTORY)).unwrap().root().unwrap().to_json();
        let entries = inventory["environments"]["stage"]["secrets"].as_array().unwrap();
        let keys: Vec<_> = entries
            .iter()
            .map(|entry| entry.get("resource_key").unwrap_or(&entry["name"]).as_str().unwrap())
            .collect();
        let values = self.values(self.team.read(VALUES).into_bytes());
        assert!(
            keys[1..].iter().all(|key| values[key].is_object()),
            "an entry lacks its values after {what}"
        );
        let blocks = self.team.read(BLOCKS);
        for key in ["kept", "rotated"].into_iter().filter(|key| !keys.contains(key)) {
            let is_moved = blocks.contains(&format!("from = kubernetes_secret.this[{key:?}]"));
            assert!(
                is_moved || blocks.contains("interrupted"),
                "an apply would destroy {key} after {what}"
            );
        }

        let was_interrupted = self.team.path(JOURNAL).exists();
        let said = self.team.sadopt(&["backup", "--list"]).success().stderr;
        let allowed =
            match (was_interrupted, said.contains("been finished"), said.contains("been undone")) {
                (true, true, false) => vec![after],
                (true, false, true) => vec![before],
                (false, false, false) => vec![before, after],
                _ => panic!("after {what}, the next command said {said:?}"),
            };
        let state = self.state();
        assert!(
            allowed.contains(&&state),
            "after {what}, it said {said:?} and left {:?}",
            state.keys()
        );
    }
}

/// Has `fault` strike each call of each kind that writes, in turn.
#[cfg(target_os = "linux")]
fn at_every_step(fault: &str) {
    let mut scene = Scene::new();
    let log = scene.team.home("strace.log");
    for command in COMMANDS {
        let (ends, mut struck) = (scene.ends(command), 0);
        let kinds =
            ["write", "fsync", "?link,linkat", "?rename,?renameat,renameat2", "?unlink,unlinkat"];
        // The threads that stage files are followed once, for their first sync.
        for (calls, follow) in kinds.map(|calls| (calls, "-y")).into_iter().chain([("fsync", "-f")])
        {
            for number in (1..).take_while(|number| follow != "-f" || *number == 1) {
                scene.reset();
                let mut strace = scene.team.command(tools::everyday("strace"));
                strace.args([
                    follow,
                    "-e",
                    &format!("trace={calls}"),
                    "-e",
                    &format!("inject={calls}:{fault}:when={number}"),
                ]);
                let output = Output::of(
                    strace.arg("-o").arg(&log).arg(SADOPT).args(scene.arguments(command)),
                )
                .no_marker();
                let trace = fs::read_to_string(&log).unwrap();
                if !trace.contains("(INJECTED)") && !trace.contains("killed by SIGKILL") {
                    break;
                }
                // A full disk does not fail a write to a socket or an event counter.
                let is_no_file =
                    |call: &str| call.contains("<socket:") || call.contains("<anon_inode:");
                if trace.lines().any(|call| call.contains("(INJECTED)") && is_no_file(call)) {
                    continue;
                }
                struck += 1;
                let what = format!("`{command}` met {fault} at {calls} {number}:\n{output}");
                assert!(matches!(output.status, None | Some(0 | 2)), "{what}");
                scene.assert_recovers(&ends, &what);
                assert!(
                    output.status != Some(0) || scene.state() == ends[1],
                    "success was claimed after {what}"
                );
            }
        }
        assert!(struck >= 8, "`{command}` was struck {struck} times");
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the real tools"]
fn killed_at_every_step() {
    at_every_step("signal=KILL");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the real tools"]
fn out_of_space_at_every_step() {
    at_every_step("error=ENOSPC");
}

#[test]
#[ignore = "needs the real tools"]
fn killed_or_interrupted_at_random_moments() {
    let (mut scene, mut random) = (Scene::new(), Seeded(7));
    let mut inside_transaction = 0;
    for command in COMMANDS {
        let ends = scene.ends(command);
        scene.reset();
        let start = |scene: &Scene| {
            let mut sadopt = scene.team.command(SADOPT);
            sadopt
                .args(scene.arguments(command))
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap()
        };
        let began = Instant::now();
        start(&scene).wait().unwrap();
        let lasts = began.elapsed();
        for run in 0..20 {
            scene.reset();
            let mut child = start(&scene);
            if run % 2 == 0 {
                // The writes are at the end, so the moments are in the later half.
                std::thread::sleep(lasts * (500 + random.below(550) as u32) / 1000);
            } else {
                // A transaction is too short to be hit by chance, so these wait for it to begin.
                let began = Instant::now();
                while !scene.team.path(JOURNAL).exists() && began.elapsed() < lasts {
                    std::thread::sleep(Duration::from_micros(50));
                }
                std::thread::sleep(Duration::from_micros(random.below(500) as u64));
            }
            kill_process(Pid::from_child(&child), *random.pick(&[Signal::KILL, Signal::INT]))
                .unwrap();
            child.wait().unwrap();
            inside_transaction += usize::from(scene.team.path(JOURNAL).exists());
            scene.assert_recovers(&ends, &format!("run {run} of `{command}`"));
        }
    }
    assert!(inside_transaction > 0, "no signal landed inside a transaction");
}

#[test]
#[ignore = "needs the real tools"]
fn terraform_refuses_to_plan_a_unit_that_holds_the_interlock() {
    for stack in [Stack::Legacy, Stack::Current, Stack::Tofu] {
        let team = Team::online(stack);
        team.use_plain_unit();
        team.hand_over(&json!({}));
        team.terraform(UNIT, &["plan"]).success();
        team.write(BLOCKS, BlocksFile::INTERLOCK);
        team.terraform(UNIT, &["plan"]).code(1).stderr_has("Run `sadopt diff` to finish its work");
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the real tools"]
fn after_a_crash_an_edit_is_kept_and_the_work_undone() {
    let mut scene = Scene::new();
    let [before, _] = scene.ends("capture new");
    for (path, is_restored) in [(INVENTORY, false), (VALUES, true)] {
        scene.reset();
        let original = scene.team.read(path);
        let mut strace = scene.team.command(tools::everyday("strace"));
        strace.args(["-e", "inject=?rename,?renameat,renameat2:signal=KILL:when=5", SADOPT]);
        assert_eq!(Output::of(strace.args(scene.arguments("capture new"))).status, None);
        assert!(scene.team.stored()["new"].is_object());

        let mut expected = before.clone();
        if is_restored {
            scene.team.write(path, original);
        } else {
            scene.team.edit(path, "  prod:", "  # edited\n  prod:");
            expected.insert(PathBuf::from("repo").join(path), scene.team.read(path));
        }
        scene.team.sadopt(&["backup", "--list"]).success().stderr_has("has been undone");
        assert!(scene.state() == expected);
    }
}

#[test]
fn a_write_that_the_system_refuses_changes_nothing() {
    let team = Team::offline();
    team.with_dump(&["capture"], &[marked("proc", "a")]).success();
    team.write("b.json", marked("proc", "b").to_string());
    let capture = [SADOPT, "capture", "--from", "b.json"];
    let before = team.snapshot();

    team.run(
        "sh",
        &[&["-c", "trap '' XFSZ; ulimit -f 2; exec \"$@\"", "sh"], &capture[..]].concat(),
    )
    .code(2)
    .stderr_has("cannot write");
    team.assert_unchanged(&before);

    let set_mode =
        |mode| fs::set_permissions(team.path(UNIT), fs::Permissions::from_mode(mode)).unwrap();
    set_mode(0o555);
    // Root may write anywhere, unless it gives that up.
    let as_user: &[&str] =
        if geteuid().is_root() { &["setpriv", "--bounding-set=-dac_override"] } else { &[] };
    let output = team.run("env", &[as_user, &capture].concat());
    set_mode(0o755);
    output.code(2).stderr_has("cannot write live/stage/secrets/sadopt.tf: Permission denied");
    team.assert_unchanged(&before);
}

#[test]
fn eight_captures_at_once_all_land() {
    let team = Team::offline();
    let secrets: Vec<_> = (0..8).map(|number| marked("proc", &format!("s{number}"))).collect();
    std::thread::scope(|scope| {
        for secret in secrets.chunks(1) {
            scope.spawn(|| team.with_dump(&["capture"], secret).success());
        }
    });
    team.with_dump(&["diff", "proc/s*"], &secrets)
        .success()
        .stdout_has("No differences in 8 Secrets");
    team.sadopt(&["check"]).success();
    team.sadopt(&["backup", "--list"]).stdout_has("8 backups kept");
}

#[test]
fn a_file_edited_while_sadopt_waits_for_an_answer_is_not_overwritten() {
    let team = Team::offline();
    team.write("a.json", marked("proc", "a").to_string());
    let mut terminal =
        Terminal::start(&team.sadopt_command(&["capture", "--from", "a.json", "-A"]), 100);
    terminal.expect("Capture 1 Secret into stage?");
    team.edit(INVENTORY, "info", "warn");
    let inventory = team.read(INVENTORY);
    terminal.send("y\n").finish().code(2).stdout_has("was changed by someone else");
    assert_eq!(team.read(INVENTORY), inventory);
    assert!(!team.path(VALUES).exists() && !team.path("backup.yaml").exists());
}

#[test]
fn modes_and_symlinks_survive() {
    let team = Team::offline();
    team.with_dump(&["capture"], &[marked("proc", "a")]).success();
    let elsewhere = team.home("values.yaml");
    fs::rename(team.path(VALUES), &elsewhere).unwrap();
    symlink(&elsewhere, team.path(VALUES)).unwrap();
    let modes = [(VALUES, 0o640), (INVENTORY, 0o664), (BLOCKS, 0o444)];
    modes.iter().for_each(|(path, mode)| {
        fs::set_permissions(team.path(path), fs::Permissions::from_mode(*mode)).unwrap()
    });

    team.with_dump(&["capture"], &[marked("proc", "b")]).success();
    team.sadopt(&["mv", "b", "c"]).success();
    assert!(team.path(VALUES).is_symlink() && team.read(&elsewhere).contains(" c:"));
    assert_eq!(
        modes.map(|(path, _)| (
            path,
            fs::metadata(team.path(path)).unwrap().permissions().mode() & 0o777
        )),
        modes
    );
}
