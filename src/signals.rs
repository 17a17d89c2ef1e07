//! What Ctrl-C and SIGTERM do.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::thread;

use dialoguer::console::Term;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::signal::unix::{SignalKind, signal};

/// The program that a signal goes to instead of ending sadopt.
struct Receiver {
    group: Pid,
    was_interrupted: bool,
}

static RECEIVER: Mutex<Option<Receiver>> = Mutex::new(None);

fn receiver() -> MutexGuard<'static, Option<Receiver>> {
    RECEIVER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on, a signal that ends sadopt first shows the cursor, which prompts hide.
pub fn watch() {
    static WATCH: Once = Once::new();
    WATCH.call_once(|| drop(start_watching()));
}

fn start_watching() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let handle = runtime.handle().clone();
    let _entered = handle.enter();
    let mut interrupts = signal(SignalKind::interrupt())?;
    let mut terminations = signal(SignalKind::terminate())?;
    thread::spawn(move || {
        runtime.block_on(async {
            loop {
                tokio::select! {
                    _ = interrupts.recv() => on_signal(Signal::INT),
                    _ = terminations.recv() => on_signal(Signal::TERM),
                }
            }
        })
    });
    Ok(())
}

fn on_signal(signal: Signal) {
    match &mut *receiver() {
        // A second interrupt would make Terraform exit without saving or unlocking its state.
        Some(Receiver { was_interrupted: true, .. }) => {}
        Some(receiver) => {
            receiver.was_interrupted = true;
            let _ = kill_process_group(receiver.group, Signal::INT);
        }
        None => {
            if Term::stderr().is_term() {
                let _ = Term::stderr().show_cursor();
            }
            process::exit(128 + signal.as_raw());
        }
    }
}

/// While this lives, the first signal interrupts one program, and sadopt goes on.
pub struct Forwarding(());

impl Forwarding {
    /// Starts `command` in a process group of its own, where the terminal's Ctrl-C does not reach.
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        watch();
        let mut receiver = receiver();
        let child = command.process_group(0).spawn()?;
        *receiver = Some(Receiver { group: Pid::from_child(&child), was_interrupted: false });
        Ok((child, Self(())))
    }

    pub fn was_interrupted(&self) -> bool {
        receiver().as_ref().is_some_and(|receiver| receiver.was_interrupted)
    }
}

impl Drop for Forwarding {
    fn drop(&mut self) {
        *receiver() = None;
    }
}
