//! `sadopt audit`

mod live;
mod report;

use std::collections::BTreeSet;

use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use miette::miette;

use self::live::LiveFacts;
use self::report::AuditReport;
use crate::adopt::{
    Acceptances, AuditedValue, ComparedEnvironment, Finding, audited_values, broken_references,
    expiring, keystores, known_to_removed_readers, listed, most_urgent_first, shared_with,
    shared_within,
};
use crate::cli::{
    Exit, Hint, Invocation, OutputArgs, Result, choose_environment, open_repository,
    require_other_environment,
};
use crate::model::{EnvName, Namespace, Secrets};
use crate::repo::{Access, DecryptedValues, Exposure, Git, Repository, read_exposures};
use crate::threads::concurrently;

/// List what needs attention: expiry, reuse, removed readers and gaps
///
/// Finds certificates and JWTs that expire, credentials that production shares with another
/// environment, credentials that a removed reader knows, and workloads that refer to what does not
/// exist. It prints no values, adds the live Secrets if it can reach the cluster, and says what it
/// left out. Exits with 1 on a finding that sadopt.yaml does not accept.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt audit
  sadopt audit -e prod --against stage
  sadopt audit --offline --expiring 90 -o markdown")]
pub struct AuditArgs {
    /// Report what expires within this many days
    #[arg(long, value_name = "DAYS", default_value = "30", value_parser = days)]
    expiring: SignedDuration,
    /// Also list the Secrets and keys that only one of the two environments has
    #[arg(long, value_name = "ENV")]
    against: Option<EnvName>,
    /// Only this namespace; may be repeated
    #[arg(short, long = "namespace", value_name = "NAMESPACE", value_delimiter = ',')]
    namespaces: Vec<Namespace>,
    /// Do not try to reach the cluster
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    output: OutputArgs,
}

fn days(text: &str) -> Result<SignedDuration, &'static str> {
    let days: Result<u16, _> = text.strip_suffix('d').unwrap_or(text).parse();
    days.map(|days| SignedDuration::from_hours(24 * i64::from(days)))
        .map_err(|_| "expected a number of days, from 0 to 65535")
}

pub fn run(cx: &Invocation<'_>, args: &AuditArgs) -> Result<Exit> {
    let repository = open_repository(cx, Access::Read)?;
    let env = choose_environment(cx, &repository)?;
    let acceptances = Acceptances::new(&repository.config.audit.accept)?;
    require_known_production(&repository)?;
    if let Some(other) = &args.against {
        require_other_environment(&repository, &env, other)?;
    }
    let file = repository.values_file(&env)?;
    let file = file.exists().then(|| file.decrypt(&cx.keyring)).transpose()?;
    let values = file.as_ref().map(|file| file.stored(&env)).transpose()?;
    let stored = repository.stored_with(&env, values.unwrap_or_default())?;

    let mut audit =
        Audit { cx, repository: &repository, env: &env, file: file.as_ref(), left_out: Vec::new() };
    let LiveFacts { target, secrets: live, references, left_out } =
        LiveFacts::read(cx, &repository, &env, &stored.entries, &args.namespaces, args.offline);
    audit.left_out.extend(left_out);
    let has_secrets = |namespace: &Namespace| {
        let mut known = stored.entries.iter().map(|entry| &entry.secret).chain(live.keys());
        known.any(|secret| secret.namespace == *namespace)
            || references.iter().any(|(_, reference)| reference.secret.namespace == *namespace)
    };
    if let Some(empty) = args.namespaces.iter().find(|namespace| !has_secrets(namespace)) {
        return Err(miette!("found no Secret in namespace {empty}"));
    }

    let (values, exposures) = concurrently(|| audited_values(&stored, &live), || audit.exposures());
    let (exposures, now) = (exposures?, Timestamp::now());
    let mut findings = [
        expiring(&values, now, args.expiring),
        broken_references(&references, &live, &stored),
        audit.shared_with_production(&values)?,
        known_to_removed_readers(&values, &exposures),
        shared_within(&values),
    ]
    .concat();
    if let Some(other) = &args.against {
        let (names, unread) = (repository.stored_key_names(other)?, Secrets::new());
        let ours = ComparedEnvironment::new(&env, &stored, &live);
        let theirs = ComparedEnvironment::new(other, &names, &unread);
        findings.extend([ours.lacks_of(&theirs), theirs.lacks_of(&ours)].concat());
    }
    let keystores = keystores(&values);
    if !keystores.is_empty() {
        audit.left_out.push(format!("the certificates in the keystores {}", listed(keystores)));
    }

    for finding in findings.iter_mut().filter(|_| !args.namespaces.is_empty()) {
        finding.places.retain(|place| args.namespaces.contains(&place.secret.namespace));
    }
    for finding in &mut findings {
        finding.fix = cx.ui.suggestion(&finding.fix);
    }
    most_urgent_first(&mut findings);
    let accepted = acceptances.take_from(&mut findings, &env, Offset::UTC.to_datetime(now).date());
    let report = AuditReport { target, findings, accepted, left_out: audit.left_out };
    cx.ui.report(&report, args.output.output)?;
    Ok(Exit::findings_if(report.needs_attention()))
}

/// A misspelt name would leave production unchecked, and nothing would say so.
fn require_known_production(repository: &Repository) -> Result<()> {
    let mut names = repository.config.audit.production.iter().flatten();
    match names.find(|name| !repository.bindings.contains_key(name)) {
        Some(name) => Err(miette!(
            "`audit.production` in sadopt.yaml names `{name}`, which is no environment"
        )
        .hint(format!("the repository has [{}]", listed(repository.bindings.keys())))),
        None => Ok(()),
    }
}

/// Reads what lies beyond the environment's present values, and notes what it could not.
struct Audit<'a> {
    cx: &'a Invocation<'a>,
    repository: &'a Repository,
    env: &'a EnvName,
    /// The environment's values file, if it exists.
    file: Option<&'a DecryptedValues<'a>>,
    /// Phrases that can follow "Not checked:".
    left_out: Vec<String>,
}

impl Audit<'_> {
    fn exposures(&mut self) -> Result<Vec<Exposure>> {
        let git = Git::at(self.repository.root.path());
        let Some(file) = self.file else {
            return Ok(Vec::new());
        };
        if git.work_tree().is_none() {
            self.left_out.push("removed readers, since there is no git history".to_owned());
            return Ok(Vec::new());
        } else if git.is_shallow()? {
            self.left_out
                .push("readers removed before this shallow clone's first commit".to_owned());
        }
        let exposures = read_exposures(self.repository, self.env, file, &self.cx.keyring)?;
        let closed = exposures.iter().filter(|exposure| exposure.values.is_none());
        let readers = BTreeSet::from_iter(closed.flat_map(|exposure| &exposure.readers));
        if !readers.is_empty() {
            let names = listed(readers.iter().map(|reader| reader.label()));
            self.left_out
                .push(format!("what {names} could read in versions that your keys do not open"));
        }
        Ok(exposures)
    }

    fn shared_with_production(&mut self, values: &[AuditedValue]) -> Result<Vec<Finding>> {
        let Self { repository, env, .. } = *self;
        let (settings, layout) = (&repository.config.audit, repository.layout());
        let all = || repository.bindings.keys();
        if all().len() > 1
            && settings.production.is_none()
            && !all().any(|env| settings.is_production(env))
        {
            let gap = "credentials shared with production; name it under `audit.production` in sadopt.yaml";
            self.left_out.push(gap.to_owned());
        }
        let mut findings = Vec::new();
        for other in all().filter(|other| *other != env) {
            if !settings.is_production(env) && !settings.is_production(other) {
                continue;
            }
            let theirs = match self.file.filter(|_| layout.values(other) == layout.values(env)) {
                Some(shared_file) => Some(shared_file.stored(other)?),
                None => repository.values_file(other)?.visible(other, &self.cx.keyring)?.values,
            };
            let Some(theirs) = theirs else {
                self.left_out.push(format!(
                    "credentials shared with `{other}`, for whose values you hold no key"
                ));
                continue;
            };
            let theirs = audited_values(&repository.stored_with(other, theirs)?, &Secrets::new());
            findings.extend(shared_with(values, other, &theirs));
        }
        Ok(findings)
    }
}
