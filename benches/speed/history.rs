//! The commands that read git's history, and those that go through every stored value.

use std::time::Duration;

use crate::Filter;
use crate::inputs::{self, KEY, Shape};
use crate::job::{self, Budget, Cost, Job};
use crate::workload::Workload;

const BUDGET: Budget = Budget { time: Duration::from_secs(1), fewest_runs: 3 };

/// Each commit changes one value. They are packed, as in a clone.
pub fn measure(secrets: usize, commits: usize, filter: &Filter) -> Vec<(&'static str, Cost)> {
    if !filter.wants("history/") {
        return Vec::new();
    }
    let w = &Workload::new(Shape::of_credentials(secrets));
    let adopted = w.adopted();
    for commit in 0..commits {
        w.run(
            adopted,
            &format!("sadopt set {} {KEY} --generate --yes", inputs::name(commit * 7 % secrets)),
        );
        w.run(adopted, "rm -r .sadopt/backups .git/sadopt");
        w.commit(adopted);
    }
    w.run(adopted, "git -c core.compression=-1 repack -a -d -F -q");

    let (first, start) = (w.shape.reference(0), format!("HEAD~{commits}"));
    let says = |text: &'static str| move |report: &str| assert!(report.contains(text), "{report}");
    let jobs = [
        (
            "log of one Secret",
            Job::reading(w, adopted, format!("sadopt log {first}"), says("`password` changed")),
        ),
        ("log of all", Job::reading(w, adopted, "sadopt log", says("`password` changed"))),
        (
            "get --rev",
            Job::reading(w, adopted, format!("sadopt get {first} {KEY} --rev {start}"), |value| {
                assert_eq!(value, w.shape.password(0))
            }),
        ),
        (
            "rollback --rev",
            Job::writing(
                w,
                adopted,
                format!("sadopt rollback --rev {start} --repo-only --yes"),
                says("revert"),
            ),
        ),
        ("audit --offline", Job::reading(w, adopted, "sadopt audit --offline", says("stage"))),
        (
            "create",
            Job::writing(
                w,
                adopted,
                "sadopt create made/up --generate token --offline --yes",
                says("Wrote"),
            ),
        ),
        (
            "set --everywhere",
            Job::writing(
                w,
                adopted,
                format!("sadopt set {first} {KEY} --generate --everywhere --yes"),
                says("Wrote"),
            ),
        ),
    ];
    jobs.iter()
        .map(|(name, job)| {
            (*name, job::measure(&format!("history/{name}/{secrets}"), &[job], BUDGET)[0])
        })
        .collect()
}
