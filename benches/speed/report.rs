//! The results as Markdown tables.

use std::time::Duration;

use crate::commands::{Column, GrowthRow};
use crate::inputs::Shape;
use crate::job::Cost;
use crate::rivals::{Outcome, Target};

/// The most memory that any command may need at 10,000 Secrets, and in the smaller workloads.
const MAX_MEGABYTES: u64 = 500;

pub fn rivals(outcomes: &[Outcome]) {
    let rows = outcomes.iter().map(|outcome| {
        let Outcome { ours, theirs, .. } = *outcome;
        let speed = theirs.median.div_duration_f64(ours.median);
        let (target, is_met) = match outcome.target {
            Target::TimesFaster(1.0) => ("no slower".to_owned(), yes_or_no(speed >= 1.0)),
            Target::AtMostMore(more) => (
                format!("at most {} s more", more.as_secs()),
                yes_or_no(ours.median <= theirs.median + more),
            ),
            Target::TimesFaster(times) => (format!("{times}x faster"), yes_or_no(speed >= times)),
            Target::None => ("none".to_owned(), ""),
        };
        let ratio = if speed >= 1.0 {
            format!("{speed:.1}x faster")
        } else {
            format!("{:.2}x its time", speed.recip())
        };
        vec![
            outcome.work.clone(),
            cost(ours),
            outcome.rival.to_owned(),
            cost(theirs),
            ratio,
            target,
            is_met.to_owned(),
        ]
    });
    let header = ["Work", "sadopt", "Rival", "Takes", "Result", "Target", "Met"];
    table(&header, rows.collect());
}

pub fn commands(columns: &[Column]) {
    let mut header = vec!["Command"];
    header.extend(columns.iter().map(|column| column.shape.title));
    let rows = columns[0].costs.iter().enumerate();
    let rows = rows.filter_map(|(row, &(name, _))| {
        let costs = || columns.iter().map(|column| column.costs[row].1);
        let cells = costs().map(|found| found.map(cost).unwrap_or_default());
        (costs().any(|found| found.is_some()))
            .then(|| [name.to_owned()].into_iter().chain(cells).collect())
    });
    table(&header, rows.collect());
    let costs = columns.iter().flat_map(|column| &column.costs).filter_map(|&(_, cost)| cost);
    if let Some(peak) = costs.map(megabytes).max() {
        let is_met = yes_or_no(peak <= MAX_MEGABYTES);
        println!("\nMost memory: {peak} MB. Target: at most {MAX_MEGABYTES} MB. Met: {is_met}.");
    }
}

pub fn growth([fewer, more]: [Shape; 2], [small, large]: &[Vec<GrowthRow>; 2]) {
    let rows = small.iter().zip(large).map(|(before, after)| {
        vec![
            before.name.to_owned(),
            cost(before.cost),
            cost(after.cost),
            format!("{:.1}x", after.cost.median.div_duration_f64(before.cost.median)),
            format!("{:.1}x", after.cost.peak_bytes as f64 / before.cost.peak_bytes as f64),
            format!(
                "{} to {}, {:.1}x",
                time(before.after_pause),
                time(after.after_pause),
                after.after_pause.div_duration_f64(before.after_pause)
            ),
        ]
    });
    let header = ["Command", fewer.title, more.title, "Time", "Memory", "Time after a pause"];
    table(&header, rows.collect());
}

/// A row for each name, and a column for each of `titles`.
pub fn by_size(titles: &[&str], columns: &[Vec<(&str, Cost)>]) {
    let rows = columns[0].iter().enumerate().map(|(row, (name, _))| {
        [(*name).to_owned()]
            .into_iter()
            .chain(columns.iter().map(|column| cost(column[row].1)))
            .collect()
    });
    table(&[&["Work"], titles].concat(), rows.collect());
}

fn table(header: &[&str], rows: Vec<Vec<String>>) {
    if !rows.is_empty() {
        println!("\n| {} |", header.join(" | "));
        println!("|{}", "---|".repeat(header.len()));
        rows.iter().for_each(|row| println!("| {} |", row.join(" | ")));
    }
}

fn yes_or_no(is_met: bool) -> &'static str {
    if is_met { "yes" } else { "**no**" }
}

fn cost(cost: Cost) -> String {
    format!("{}, {} MB", time(cost.median), megabytes(cost))
}

fn megabytes(cost: Cost) -> u64 {
    cost.peak_bytes.div_ceil(1_000_000)
}

fn time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.2} s"),
        seconds @ 0.02.. => format!("{:.0} ms", seconds * 1000.0),
        seconds => format!("{:.1} ms", seconds * 1000.0),
    }
}
