//! Times whole commands of the release binary, and prints Markdown. `scripts/bench` runs it.
//!
//! Arguments select rows by any part of their names, such as `rivals/capture` or `/merge/`.

#![allow(
    clippy::print_stdout,
    clippy::print_stderr,
    clippy::unwrap_used,
    reason = "it reports like a test, and fails like one"
)]

mod commands;
mod delay;
mod history;
mod inputs;
mod job;
mod memory;
mod report;
mod rivals;
mod rops;
#[allow(dead_code, reason = "the tests use the rest")]
mod support;
mod whole_job;
mod workload;

use std::env;

use inputs::Shape;
use workload::Workload;

/// The parts of names that the command line gave.
struct Filter(Vec<String>);

impl Filter {
    fn wants(&self, name: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|part| name.contains(part))
    }
}

fn main() {
    let mut args: Vec<_> = env::args().skip(1).collect();
    match &args[..] {
        [mode, rest @ ..] if mode == rops::MODE => return rops::run(rest),
        [mode, bytes] if mode == memory::MODE => return memory::fill(bytes),
        _ => {}
    }
    // `cargo test --all-targets` also runs this program, and passes no such flag.
    if args.extract_if(.., |arg| arg == "--bench").count() == 0 {
        return;
    }
    let filter = Filter(args);

    report::rivals(&whole_job::against_terraform(&filter));
    report::by_size(
        &["300 Secrets", "1,000", "3,000"],
        &[300, 1000, 3000].map(|count| whole_job::alone(count, &filter)),
    );
    report::by_size(
        &["10 Secrets, 10 commits", "1,000, 500", "300, 3,000"],
        &[(10, 10), (1000, 500), (300, 3000)]
            .map(|(secrets, commits)| history::measure(secrets, commits, &filter)),
    );
    let large = Workload::new(Shape::LARGE);
    report::rivals(&rivals::measure(&large, &filter));

    // Each workload is dropped before the next, and its server with it.
    let mut columns = vec![commands::measure(large, &filter)];
    for shape in [Shape::SMALL, Shape::TINY, Shape::HEAVY] {
        columns.push(commands::measure(Workload::new(shape), &filter));
    }
    report::commands(&columns);

    let shapes = [Shape::LARGE, Shape::TENFOLD];
    report::growth(shapes, &shapes.map(|shape| commands::growth(Workload::new(shape), &filter)));
}
