//! Servers that end with the test process, however that ends.

use std::fs::File;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::tools;

/// Runs its arguments until its input closes, which the system sees to even after SIGKILL.
const WATCHDOG: &str = r#""$@" & read -r _; kill -9 $!; wait; rm -rf "$0""#;

/// A running server.
pub struct Daemon(Child);

impl Daemon {
    /// Starts `program` in `folder`, which takes its log and is deleted when it ends.
    pub fn start(program: &str, args: &str, folder: &Path) -> Self {
        let log = File::create(folder.join(format!("{program}.log"))).unwrap();
        let child = Command::new("/bin/sh")
            .args(["-c", WATCHDOG])
            .arg(folder)
            .arg(tools::current(program))
            .args(args.split_whitespace())
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .current_dir(folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(log)
            .spawn();
        Self(child.unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Waiting closes the watchdog's input first.
        self.0.wait().ok();
    }
}

/// Distinct loopback ports that nothing listens on.
pub fn free_ports<const N: usize>() -> [u16; N] {
    let listeners = [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.map(|listener| listener.local_addr().unwrap().port())
}

/// Polls until `is_done`, and fails the test after a minute.
#[track_caller]
pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_done() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(25));
    }
}
