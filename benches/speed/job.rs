//! One command to time, and the timing of several in turn.

use std::fs::{self, File};
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::memory::Memory;
use crate::workload::{Repository, Workload};

const MOST_RUNS: usize = 25;

/// A command line, what must happen before each run, and what must be true after it.
pub struct Job<'a> {
    workload: &'a Workload,
    line: String,
    repository: Repository,
    preparations: Vec<Box<dyn Fn() + 'a>>,
    memory: Option<Memory>,
    exit_code: i32,
    check: Box<dyn Fn(&str) + 'a>,
}

/// How long to go on timing.
#[derive(Clone, Copy)]
pub struct Budget {
    pub time: Duration,
    pub fewest_runs: usize,
}

/// What a job took.
#[derive(Clone, Copy)]
pub struct Cost {
    pub median: Duration,
    pub peak_bytes: u64,
}

impl<'a> Job<'a> {
    /// A command that leaves `repository` as it is. `check` is given its output.
    pub fn reading(
        workload: &'a Workload,
        repository: Repository,
        line: impl Into<String>,
        check: impl Fn(&str) + 'a,
    ) -> Self {
        Self {
            workload,
            line: line.into(),
            repository,
            preparations: Vec::new(),
            memory: None,
            exit_code: 0,
            check: Box::new(check),
        }
    }

    /// A command that gets a fresh copy of `repository` for each run.
    pub fn writing(
        workload: &'a Workload,
        repository: Repository,
        line: impl Into<String>,
        check: impl Fn(&str) + 'a,
    ) -> Self {
        Self::reading(workload, Repository::Copy, line, check)
            .after(move || workload.reset_to(repository))
    }

    /// Adds something to do before each run.
    pub fn after(mut self, preparation: impl Fn() + 'a) -> Self {
        self.preparations.push(Box::new(preparation));
        self
    }

    /// Starts each run from this state of memory, rather than from whatever the last one left.
    pub fn with_memory(self, memory: Memory) -> Self {
        Self { memory: Some(memory), ..self }
    }

    /// Expects the exit code for differences.
    pub fn finding(self) -> Self {
        Self { exit_code: 1, ..self }
    }

    /// Times one run, from the start of the process to its end.
    pub fn time_once(&self) -> Duration {
        self.run("")
    }

    fn run(&self, wrapper: &str) -> Duration {
        self.preparations.iter().for_each(|prepare| prepare());
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| self.workload.path(name));
        let line = format!("{wrapper} {}", self.line);
        let mut command = self.workload.command(self.repository, &line);
        command
            .stdin(Stdio::null())
            .stdout(File::create(&stdout).unwrap())
            .stderr(File::create(&stderr).unwrap());
        // Otherwise the command's own syncs would wait for the preparations' writes.
        rustix::fs::sync();
        self.memory.inspect(|memory| memory.establish(self.workload));

        let start = Instant::now();
        let status = command.status().unwrap();
        let elapsed = start.elapsed();

        let [stdout, stderr] = [stdout, stderr].map(|path| fs::read_to_string(path).unwrap());
        assert!(status.code() == Some(self.exit_code), "{line}: {status}\n{stderr}{stdout:.2000}");
        (self.check)(&stdout);
        elapsed
    }

    /// The peak memory of one run; of a pipeline, that of its largest process. GNU time measures
    /// it, because a child of this process would start with this process's peak.
    fn warm_up(&self) -> u64 {
        self.run("time --quiet --format %M --output ../peak");
        let kibibytes = fs::read_to_string(self.workload.path("peak")).unwrap();
        kibibytes.trim().parse::<u64>().unwrap() * 1024
    }
}

/// Runs the jobs in turn, so that a busy moment slows them all, until `budget` is spent.
pub fn measure(name: &str, jobs: &[&Job<'_>], budget: Budget) -> Vec<Cost> {
    eprintln!("{name}");
    let peaks = Vec::from_iter(jobs.iter().map(|job| job.warm_up()));
    let mut times = vec![Vec::new(); jobs.len()];
    let start = Instant::now();
    for round in 0..MOST_RUNS {
        if round >= budget.fewest_runs && start.elapsed() > budget.time {
            break;
        }
        for (job, times) in jobs.iter().zip(&mut times) {
            times.push(job.time_once());
        }
    }
    let cost = |(mut times, peak_bytes): (Vec<_>, _)| {
        times.sort();
        Cost { median: times[times.len() / 2], peak_bytes }
    };
    times.into_iter().zip(peaks).map(cost).collect()
}
