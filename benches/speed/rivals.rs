//! The jobs that have a rival and a target.

use std::fs;
use std::time::Duration;

use base64::prelude::*;

use crate::inputs::{self, KEY};
use crate::job::{self, Budget, Cost, Job};
use crate::workload::{self, NEW_VALUE, Repository, VALUES, Workload};
use crate::{Filter, delay, rops};

const BUDGET: Budget = Budget { time: Duration::from_secs(4), fewest_runs: 5 };
const BUDGET_WITHOUT_TARGET: Budget = Budget { fewest_runs: 3, ..BUDGET };
pub const ROUND_TRIP: Duration = Duration::from_millis(40);
/// Where the values are, as sops spells it.
const INDEX: &str = r#"["environments"]["stage"]["secret_values"]"#;

/// What sadopt must achieve.
#[derive(Clone, Copy)]
pub enum Target {
    TimesFaster(f64),
    AtMostMore(Duration),
    /// The row is reported, and has no target.
    None,
}

/// sadopt against one rival.
pub struct Outcome {
    pub work: String,
    pub ours: Cost,
    pub rival: &'static str,
    pub theirs: Cost,
    pub target: Target,
}

struct Contest<'a> {
    ours: Job<'a>,
    rivals: Vec<(&'static str, Job<'a>, Target)>,
}

type Setup = fn(&Workload) -> Contest<'_>;

/// Those that write to the cluster come last.
const CONTESTS: [(&str, Setup); 8] = [
    ("capture 1", capture_one),
    ("capture 100", |w| {
        let selector = format!("-n {}", w.shape.namespace(0));
        capture_many(w, &selector, 100, Target::TimesFaster(4.0))
    }),
    ("capture 10,000", capture_all),
    ("diff 10,000", diff_all),
    ("get one value of 10,000", get),
    ("set one value of 10,000", set),
    ("diff 100 names at 40 ms", diff_far_away),
    ("rollback 100", rollback),
];

pub fn measure(workload: &Workload, filter: &Filter) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for (work, setup) in CONTESTS {
        let name = format!("rivals/{work}/");
        if filter.wants(&name) {
            let Contest { ours, rivals } = setup(workload);
            let mut jobs = vec![&ours];
            jobs.extend(rivals.iter().map(|(_, job, _)| job));
            let has_target = rivals.iter().any(|(_, _, target)| !matches!(target, Target::None));
            let budget = if has_target { BUDGET } else { BUDGET_WITHOUT_TARGET };
            let costs = job::measure(&name, &jobs, budget);
            for (&(rival, _, target), &theirs) in rivals.iter().zip(&costs[1..]) {
                outcomes.push(Outcome {
                    work: work.to_owned(),
                    ours: costs[0],
                    rival,
                    theirs,
                    target,
                });
            }
        }
    }
    outcomes
}

fn capture_one(w: &Workload) -> Contest<'_> {
    let (name, namespace) = (inputs::name(0), w.shape.namespace(0));
    let script = format!(
        "kubectl get secret {name} -n {namespace} -o json | jq -c .data |
        sops set --value-stdin {VALUES} '{INDEX}[{name:?}]'"
    );
    let target = Target::TimesFaster(3.0);
    capture(w, &w.shape.reference(0), &script, 1, target)
}

fn capture_all(w: &Workload) -> Contest<'_> {
    let target = Target::TimesFaster(7.0);
    let mut contest = capture_many(w, "-A", w.shape.count, target);
    w.adopted();
    let script = format!(
        "{} && cp ../adoption.yaml kept.yaml && cp ../adoption.yaml backup.yaml &&
        cp ../adopted/{VALUES} . && sync kept.yaml backup.yaml {VALUES}",
        download(w)
    );
    let floor = Job::writing(w, Repository::Empty, shell(&script), |size| {
        assert_downloaded(w, size);
        w.assert_captured(w.shape.count);
    });
    contest.rivals.push(("curl, then cp and sync of the files", floor, Target::None));
    contest
}

fn capture_many<'a>(w: &'a Workload, selector: &str, count: usize, target: Target) -> Contest<'a> {
    let script = format!(
        "kubectl get secrets {selector} --chunk-size 0 -o json |
        jq -c '.items | map({{key: .metadata.name, value: .data}}) | from_entries' |
        sops set --value-stdin {VALUES} '{INDEX}'"
    );
    capture(w, selector, &script, count, target)
}

fn capture<'a>(
    w: &'a Workload,
    selector: &str,
    script: &str,
    count: usize,
    target: Target,
) -> Contest<'a> {
    w.server();
    let line = format!("sadopt capture {selector} --yes");
    let ours = Job::writing(w, Repository::Empty, line, move |_| {
        w.assert_captured(count);
        let imports = w.read("live/stage/secrets/sadopt.tf");
        assert_eq!(imports.matches("import {").count(), count);
        for file in ["infrastructure.yaml", "backup.yaml"] {
            assert!(w.read(file).contains(&inputs::name(count - 1)));
        }
    });
    let script = Job::writing(w, Repository::Empty, shell(script), move |_| {
        w.assert_captured(count);
    });
    Contest { ours, rivals: vec![("kubectl, jq and sops", script, target)] }
}

fn diff_all(w: &Workload) -> Contest<'_> {
    let curl = Job::reading(w, Repository::Empty, download(w), |size| assert_downloaded(w, size));
    Contest {
        ours: diff(w, "", w.shape.count),
        rivals: vec![("curl of the list", curl, Target::None)],
    }
}

fn download(w: &Workload) -> String {
    let server = w.server();
    format!(
        "curl --silent --fail --cacert {:?} -H 'Authorization: Bearer {}' \
        -o /dev/null --write-out %{{size_download}} {}/api/v1/secrets",
        server.file("apiserver.crt"),
        server.token(),
        server.url()
    )
}

fn assert_downloaded(w: &Workload, size: &str) {
    assert!(size.parse::<usize>().unwrap() > 2500 * w.shape.count);
}

/// A diff that must find `count` Secrets equal.
pub fn diff<'a>(w: &'a Workload, arguments: &str, count: usize) -> Job<'a> {
    let line = format!("sadopt diff {arguments}");
    Job::reading(w, w.adopted(), line, move |report| {
        assert!(report.contains(&format!(" {count} Secret")), "{report}");
    })
}

fn get(w: &Workload) -> Contest<'_> {
    let index = w.shape.count / 2;
    let name = inputs::name(index);
    let rival = |line| {
        Job::reading(w, w.adopted(), line, move |value| {
            assert_eq!(value.trim_end(), BASE64_STANDARD.encode(w.shape.password(index)));
        })
    };
    let sops = format!("sops decrypt --extract '{INDEX}[{name:?}][{KEY:?}]' {VALUES}");
    let rops = as_rops(w, &name);
    Contest {
        ours: get_one(w),
        rivals: vec![
            ("sops decrypt", rival(sops), Target::TimesFaster(15.0)),
            ("rops", rival(rops), Target::TimesFaster(3.0)),
        ],
    }
}

pub fn get_one(w: &Workload) -> Job<'_> {
    let index = w.shape.count / 2;
    let line = format!("sadopt get {} {KEY}", inputs::name(index));
    Job::reading(w, w.adopted(), line, move |value| {
        assert_eq!(value, w.shape.password(index));
    })
}

fn set(w: &Workload) -> Contest<'_> {
    let name = inputs::name(w.shape.count / 2);
    let value = BASE64_STANDARD.encode(NEW_VALUE);
    let sops = format!("sops set {VALUES} '{INDEX}[{name:?}][{KEY:?}]' '{value:?}'");
    let rops = as_rops(w, &format!("{name} {value}"));
    Contest {
        ours: set_one(w),
        rivals: vec![
            ("sops set", setting(w, sops), Target::TimesFaster(15.0)),
            ("rops", setting(w, rops), Target::TimesFaster(3.0)),
        ],
    }
}

pub fn set_one(w: &Workload) -> Job<'_> {
    setting(w, workload::set(w.shape.count / 2))
}

fn setting(w: &Workload, line: String) -> Job<'_> {
    Job::writing(w, w.adopted(), line, |_| {
        w.assert_stored(&inputs::name(w.shape.count / 2), NEW_VALUE);
    })
}

fn as_rops(w: &Workload, arguments: &str) -> String {
    let keys = fs::read_to_string(w.path("config/sops/age/keys.txt")).unwrap();
    let key = keys.lines().find(|line| line.starts_with("AGE-")).unwrap();
    format!("env ROPS_AGE={key} bench {} {arguments}", rops::MODE)
}

/// One `kubectl get` reaches only one namespace. sadopt is given a name in each of a hundred, so
/// that it cannot make do with one list.
fn diff_far_away(w: &Workload) -> Contest<'_> {
    let server = w.server();
    w.write_kubeconfig("far", server, &delay::proxy(server.url(), ROUND_TRIP));
    let spread = (0..100).map(|index| w.shape.reference(index * w.shape.per_namespace));
    let arguments = format!("--kubeconfig ../far {}", Vec::from_iter(spread).join(" "));
    let line = format!(
        "kubectl get secrets --kubeconfig ../far -o json -n {} {}",
        w.shape.namespace(0),
        Vec::from_iter((0..100).map(inputs::name)).join(" ")
    );
    let kubectl = Job::reading(w, Repository::Empty, line, |list| {
        assert_eq!(list.matches(r#""kind": "Secret""#).count(), 100);
    });
    Contest { ours: diff(w, &arguments, 100), rivals: vec![("kubectl get", kubectl, Target::None)] }
}

fn rollback(w: &Workload) -> Contest<'_> {
    let (server, namespace) = (w.server(), w.shape.namespace(0));
    let backup = format!("sadopt backup -n {namespace} --backup ../saved.yaml");
    w.reset_to(Repository::Empty);
    w.run(Repository::Copy, &backup);
    let restoring = |line: String| {
        let check = move |_: &str| {
            let secrets = server.secrets(&w.shape.namespace(0));
            assert_eq!(secrets.len(), 100);
            for (index, secret) in secrets.iter().enumerate() {
                assert_eq!(secret["data"], w.shape.secret(index)["data"]);
            }
        };
        Job::writing(w, Repository::Empty, line, check).after(move || {
            for index in 0..100 {
                server.set_value(&w.shape.namespace(0), &inputs::name(index), KEY, NEW_VALUE);
            }
        })
    };
    let kubectl = format!("kubectl replace --validate=false -f {}", w.json_dump(100));
    let kubectl = restoring(kubectl);
    Contest {
        ours: restoring("sadopt rollback ../saved.yaml --yes".to_owned()),
        rivals: vec![("kubectl replace", kubectl, Target::None)],
    }
}

pub fn shell(script: &str) -> String {
    format!("sh -c {}", shlex::try_quote(script).unwrap())
}
