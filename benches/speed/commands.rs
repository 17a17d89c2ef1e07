//! The commands that have no rival, on inputs of any shape.

use std::fs;
use std::time::Duration;

use crate::inputs::{self, Shape};
use crate::job::{self, Budget, Cost, Job};
use crate::memory::Memory;
use crate::workload::{NEW_VALUE, Repository, VALUES, Workload};
use crate::{Filter, rivals};

const BUDGET: Budget = Budget { time: Duration::from_millis(500), fewest_runs: 3 };
/// A ratio of two medians needs more runs than one median.
const GROWTH_BUDGET: Budget = Budget { time: Duration::from_secs(4), ..BUDGET };
const INVENTORY: &str = "infrastructure.yaml";

type Row = (&'static str, fn(&Workload) -> Job<'_>);

/// Those that are also timed on more Secrets than a server can be filled with in good time.
const GROWING: [Row; 5] = [
    ("capture --from JSON", |w| capture(w, &format!("--from {}", w.json_dump(w.shape.count)))),
    ("diff --from JSON", |w| {
        let arguments = format!("--from {}", w.json_dump(w.shape.count));
        rivals::diff(w, &arguments, w.shape.count)
    }),
    ("set", rivals::set_one),
    ("mv", mv),
    ("check", check),
];

/// How the machine itself grows, with no work of sadopt's.
const FLOOR: Row = ("dd, copying the values file", copy);

const OTHERS: [Row; 15] = [
    ("get", rivals::get_one),
    ("decrypt", |w| decrypting(w, "sadopt decrypt")),
    ("capture --from YAML", |w| {
        let dump = w.input("dump.yaml", || w.shape.yaml_dump());
        capture(w, &format!("--from {dump}"))
    }),
    ("release", release),
    ("rollback --repo-only", unadopt),
    ("keys rotate", rotate),
    ("verify", verify),
    ("merge", merge),
    ("diff --base", review),
    ("capture -A", |w| capture(online(w), "-A")),
    ("diff", |w| rivals::diff(online(w), "", w.shape.count)),
    ("scan", scan),
    ("backup", backup),
    ("exec", |w| {
        let line = "sadopt exec -- sh -c 'cat $INFRA_SECRET_VALUES_FILE'";
        decrypting(online(w), line)
    }),
    ("capture one more", capture_one_more),
];

/// What each command took on one shape.
pub struct Column {
    pub shape: Shape,
    pub costs: Vec<(&'static str, Option<Cost>)>,
}

/// What one command took at one of the sizes that are compared.
pub struct GrowthRow {
    pub name: &'static str,
    /// With memory at hand.
    pub cost: Cost,
    /// One more run, after the machine was idle.
    pub after_pause: Duration,
}

/// Times every command.
pub fn measure(workload: Workload, filter: &Filter) -> Column {
    let costs = GROWING.into_iter().chain(OTHERS).map(|(row, setup)| {
        let name = format!("commands/{row}/{}", workload.shape.name);
        let measure = || job::measure(&name, &[&setup(&workload)], BUDGET)[0];
        (row, filter.wants(&name).then(measure))
    });
    Column { shape: workload.shape, costs: costs.collect() }
}

/// Times the commands whose growth is reported.
pub fn growth(workload: Workload, filter: &Filter) -> Vec<GrowthRow> {
    let mut rows = Vec::new();
    for (row, setup) in GROWING.into_iter().chain([FLOOR]) {
        let name = format!("growth/{row}/");
        if filter.wants(&name) {
            let job = setup(&workload).with_memory(Memory::AtHand);
            let cost = job::measure(&name, &[&job], GROWTH_BUDGET)[0];
            let after_pause = job.with_memory(Memory::GivenBack).time_once();
            rows.push(GrowthRow { name: row, cost, after_pause });
        }
    }
    rows
}

fn online(w: &Workload) -> &Workload {
    w.server();
    w
}

fn capture<'a>(w: &'a Workload, arguments: &str) -> Job<'a> {
    let line = format!("sadopt capture {arguments} --yes");
    Job::writing(w, Repository::Empty, line, |_| {
        assert_last_is_under(w, &inputs::name(w.shape.last()));
    })
}

/// It adds a Secret to the cluster, so it comes last.
fn capture_one_more(w: &Workload) -> Job<'_> {
    let (server, shape) = (w.server(), w.shape);
    let mut secret = shape.secret(shape.last());
    secret["metadata"]["name"] = "one-more".into();
    server.create_secret(&secret);
    let line = format!("sadopt capture {}/one-more", shape.namespace(shape.last()));
    Job::writing(w, w.adopted(), line, |_| assert_last_is_under(w, "one-more"))
}

fn assert_last_is_under(w: &Workload, key: &str) {
    w.assert_stored(key, &w.shape.password(w.shape.last()));
    assert!(w.read(INVENTORY).contains(key));
}

/// Reads the values file into memory, writes it out and syncs it, with nothing parsed.
fn copy(w: &Workload) -> Job<'_> {
    let size = |repository, name| fs::metadata(w.folder(repository).join(name)).unwrap().len();
    let bytes = size(w.adopted(), VALUES);
    let line = format!("dd if={VALUES} of=copy bs={bytes} conv=fsync");
    Job::writing(w, w.adopted(), line, move |_| assert_eq!(size(Repository::Copy, "copy"), bytes))
}

fn mv(w: &Workload) -> Job<'_> {
    let line = format!("sadopt mv {} moved --yes", inputs::name(w.shape.last()));
    Job::writing(w, w.adopted(), line, |_| assert_last_is_under(w, "moved"))
}

fn check(w: &Workload) -> Job<'_> {
    Job::reading(w, w.adopted(), "sadopt check", |report| {
        assert!(report.contains("No "), "{report}");
    })
}

fn decrypting<'a>(w: &'a Workload, line: &str) -> Job<'a> {
    Job::reading(w, w.adopted(), line, |clear| {
        w.assert_clear(clear, w.shape.count);
    })
}

fn release(w: &Workload) -> Job<'_> {
    let name = inputs::name(0);
    let line = format!("sadopt release {name} --yes");
    Job::writing(w, w.adopted(), line, move |_| {
        assert!(!w.read(INVENTORY).contains(&name));
    })
}

fn unadopt(w: &Workload) -> Job<'_> {
    let line = "sadopt rollback ../adoption.yaml --repo-only --yes";
    Job::writing(w, w.adopted(), line, |_| {
        assert!(!(w.read(INVENTORY) + &w.read(VALUES)).contains("secret-0"));
    })
}

fn rotate(w: &Workload) -> Job<'_> {
    let before = fs::read_to_string(w.folder(w.adopted()).join(VALUES)).unwrap();
    Job::writing(w, w.adopted(), "sadopt keys rotate --yes", move |_| {
        let token = before.lines().find(|line| line.contains("ENC[")).unwrap();
        assert!(!w.read(VALUES).contains(token));
        assert_last_is_under(w, &inputs::name(w.shape.last()));
    })
}

fn verify(w: &Workload) -> Job<'_> {
    let line = format!("sadopt verify {}", w.input("plan.json", || w.shape.plan()));
    Job::reading(w, w.adopted(), line, |report| {
        assert_eq!(report.matches(" import ").count(), w.shape.planned(), "{report}");
    })
}

/// Each branch changed one value.
fn merge(w: &Workload) -> Job<'_> {
    let changed = [0, w.shape.last()];
    let [ours, theirs] = changed.map(|index| w.branch(index));
    let line = format!("sadopt merge-driver ../adopted/{VALUES} {VALUES} {theirs} {VALUES}");
    let check = move |_: &str| {
        for index in changed {
            w.assert_stored(&inputs::name(index), NEW_VALUE);
        }
    };
    Job::writing(w, w.adopted(), line, check).after(move || {
        w.run(Repository::Copy, &format!("cp {ours} {VALUES}"));
    })
}

fn review(w: &Workload) -> Job<'_> {
    let branch = w.branch(0);
    w.reset_to(w.adopted());
    w.run(Repository::Copy, &format!("cp {branch} {VALUES}"));
    Job::reading(w, Repository::Copy, "sadopt diff --base HEAD", |report| {
        assert!(report.contains(&inputs::name(0)), "{report}");
    })
    .finding()
}

fn scan(w: &Workload) -> Job<'_> {
    Job::reading(online(w), Repository::Empty, "sadopt scan", |report| {
        assert!(report.matches("secret-0").count() >= w.shape.count);
    })
}

fn backup(w: &Workload) -> Job<'_> {
    Job::writing(online(w), w.adopted(), "sadopt backup", |_| {
        // Once for the Secret, and once for its entry.
        let mentions = w.read("backup.yaml").matches("/secret-0").count();
        assert_eq!(mentions, 2 * w.shape.count);
    })
}
