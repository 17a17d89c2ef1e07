//! What `apply` says and leaves behind when Terraform does not finish.

use std::process::Stdio;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::stage::Stage;
use crate::support::team::{INVENTORY, UNIT};
use crate::support::{HttpBackend, Output, Stack, Terminal};

fn wait_until(condition: impl Fn() -> bool) {
    assert!((0..6000).any(|_| {
        thread::sleep(Duration::from_millis(10));
        condition()
    }));
}

#[test]
#[ignore = "needs the real tools"]
fn a_missing_program_a_failed_init_and_a_lock_each_say_that_nothing_was_applied() {
    let stage = Stage::new(Stack::Legacy);
    let backend = stage.use_http_backend();
    stage.create("db");
    stage.sadopt(&["capture", &stage.reference("db")]).success();
    stage.stops(2, "nothing was applied: cannot run `no-such-tofu`", || {
        stage.apply(&["--tf-path=no-such-tofu"])
    });

    let broken =
        stage.write(format!("{UNIT}/broken.tf"), "module \"gone\" {\n  source = \"./gone\"\n}\n");
    stage
        .stops(2, "nothing was applied: `terraform init` failed", || stage.apply(&[]))
        .stderr_has("Unreadable module directory");
    std::fs::remove_file(broken).unwrap();

    backend.lock("stage");
    stage
        .stops(2, "nothing was applied: `terraform plan` found the state locked", || {
            stage.apply(&[])
        })
        .stderr_has(HttpBackend::OTHER_LOCK_ID);
    backend.unlock("stage");
    stage.apply(&["-v"]).success().stderr_has("1 imported");
}

#[test]
#[ignore = "needs the real tools"]
fn a_half_finished_apply_says_what_was_written_and_can_be_run_again() {
    let stage = Stage::new(Stack::Current);
    stage.adopt(&["db"]);
    stage.set("db", "user", "root");
    let refused = format!(
        "      - {{name: new, namespace: {}, k8s_type: kubernetes.io/tls, custom_keys: {{a: b}}}}\n      - name: db",
        stage.namespace
    );
    stage.edit(INVENTORY, "      - name: db", &refused);
    let done = format!(
        "Secrets written: `{}`; not written: `{}`",
        stage.reference("db"),
        stage.reference("new")
    );
    stage.apply(&[]).code(2).stderr_has(&done).stderr_has("run `sadopt apply` again");
    stage.edit(INVENTORY, "k8s_type: kubernetes.io/tls, ", "");
    let again = stage.apply(&["-o", "json"]).success().json();
    assert_eq!(again["written"], serde_json::json!([stage.reference("new")]));
}

#[test]
#[ignore = "needs the real tools"]
fn a_secret_that_is_not_as_planned_afterwards_fails_the_apply() {
    let stage = Stage::new(Stack::Legacy);
    stage.adopt(&["db"]);
    stage.set("db", "user", "root");
    let patch = format!(
        r#"kubectl --context=stage -n {} patch secret db -p '{{"stringData":{{"user":"x"}}}}'"#,
        stage.namespace
    );
    let wrapper = stage.write_script(
        stage.home("terraform"),
        &format!("terraform \"$@\" || exit\n[ \"$1\" != apply ] || {patch}\n"),
    );
    stage
        .apply(&["--tf-path", wrapper.to_str().unwrap()])
        .code(2)
        .stderr_has("is not what was planned");
}

#[test]
#[ignore = "needs the real tools"]
fn an_interrupt_reaches_terraform_once_and_leaves_no_lock() {
    let stage = Stage::new(Stack::Current);
    let backend = stage.use_http_backend();
    stage.create("db");
    stage.sadopt(&["capture", &stage.reference("db")]).success();
    let started = stage.home("started");
    let slow = format!(
        "resource \"terraform_data\" \"slow\" {{\n  provisioner \"local-exec\" {{\n    command = \"touch {}; sleep 60\"\n  }}\n}}\n",
        started.display()
    );
    stage.write(format!("{UNIT}/slow.tf"), slow);

    let mut terminal = Terminal::start(&stage.sadopt_command(&["apply", "--yes", "-v"]), 120);
    wait_until(|| started.exists());
    let output = terminal.send("\x03\x03").expect("was interrupted").finish().code(2);
    assert!(
        output.stdout.contains("Interrupt received") && !output.stdout.contains("Two interrupts"),
        "{output}"
    );
    assert!(!backend.is_locked("stage"));

    std::fs::remove_file(&started).unwrap();
    let child = stage
        .sadopt_command(&["apply", "--yes"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until(|| started.exists());
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    Output::from(child.wait_with_output().unwrap()).code(2).stderr_has("the apply did not finish");
    assert!(!backend.is_locked("stage"));
}

#[test]
#[ignore = "needs the real tools"]
fn a_question_on_the_terminal_ends_the_plan_instead_of_hanging_it() {
    let stage = Stage::new(Stack::Current);
    let asks = stage.write_script(stage.home("terraform"), "read -r answer < /dev/tty\n");
    let command = stage.sadopt_command(&["plan", "--tf-path", asks.to_str().unwrap()]);
    Terminal::start(&command, 200).expect("asked a question on the terminal").finish().code(2);
}
