//! `sadopt apply`

mod outcome;
mod steps;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use miette::{Context, miette};

use self::outcome::{ApplyReport, Outcome};
use crate::cli::{
    AllowArgs, Exit, Format, Hint, Invocation, NextAction, PlanRecord, Planned, Planner, Report,
    Result, SelectorArgs, WriteArgs, input_name, read_input, require_unchanged,
};
use crate::cluster::{Evidence, Purpose};
use crate::repo::SavedPlan;

/// The most steps of its own that an apply can need.
const MOST_STEPS: usize = 3;

/// Plan, check, ask, back up, apply, and read the Secrets back
///
/// Stops with 1 on any finding of `sadopt plan`. Otherwise it backs up every live Secret that will
/// change, edits the state where Terraform could not plan otherwise, applies, and fails if a Secret is not as planned
/// afterwards. It names the workloads that use the changed Secrets. It is always safe to run again.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt apply
  sadopt apply proc/db --restart
  sadopt apply -e prod --plan prod.plan --yes")]
pub struct ApplyArgs {
    #[command(flatten)]
    selection: SelectorArgs,
    /// Apply exactly what `sadopt plan --out` saved
    #[arg(long, value_name = "FILE", conflicts_with = "SelectorArgs")]
    plan: Option<PathBuf>,
    /// Restart the Deployments, StatefulSets and DaemonSets that use a changed Secret
    #[arg(long)]
    restart: bool,
    /// Bind the environment to this cluster, because its own was rebuilt
    #[arg(long, conflicts_with = "plan")]
    rebind: bool,
    #[command(flatten)]
    allow: AllowArgs,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &ApplyArgs) -> Result<Exit> {
    let saved = args.plan.as_deref().map(|path| open_saved(cx, path)).transpose()?;
    let mut planner = Planner::open(cx, &args.allow, None, Purpose::use_or_rebind(args.rebind))?
        .narrowed_to(&args.selection)?;
    let mut planned = match &saved {
        Some(saved) => resume(cx, &mut planner, saved)?,
        None => planner.plan()?,
    };
    planned.reviewed.warn_of_needless_allows(cx.ui);
    let mut outcome = Outcome::default();
    let identity = planner.child.cluster.identity().clone();
    let is_rebuilt = matches!(identity.evidence, Evidence::Rebuilt(_));
    let mut goes_on = show_and_ask(cx, args, &planner, &planned, is_rebuilt)?;
    if is_rebuilt && goes_on {
        steps::rebind(cx, &planner, &identity)?;
    }

    // Each step can show the need of another, as when a lost state gets its Secrets and then their
    // random values.
    for step in 1.. {
        if !goes_on || matches!(planned.next, NextAction::Apply(_)) {
            break;
        } else if step > MOST_STEPS {
            return Err(miette!("the state keeps changing, so nothing was applied")
                .hint("run the command again"));
        }
        let accepted = planned.reviewed;
        require_unchanged(cx.ui, &planner.child.cluster, &accepted.versions)?;
        planner = steps::carry_out(cx, planner, planned.next, &mut outcome)
            .context("nothing was applied")?;
        planned = planner.plan()?;
        require_unchanged(cx.ui, &planner.child.cluster, &accepted.versions)?;
        if let Some(saved) = &saved {
            require_reviewed(&planned, &saved.review.changes)?;
        }
        let report = &planned.reviewed.report;
        if report.stopped || !report.changes().is_subset(&accepted.report.changes()) {
            cx.ui.note("Terraform plans more than the forecast showed:");
            goes_on = show_and_ask(cx, args, &planner, &planned, false)?;
        }
    }

    let mut failure = None;
    if goes_on && let NextAction::Apply(file) = &planned.next {
        if planned.plan.has_changes() || planned.plan.updates_state {
            outcome.backups.extend(planned.reviewed.back_up(cx, &planner.child)?);
            failure = steps::apply(&planner, &planned, file).err();
            outcome.read_back(cx, &planner.child.cluster, &planned);
            outcome.find_workloads(
                cx,
                &planner.child.cluster,
                &planned,
                args.restart && failure.is_none(),
            );
        }
        outcome.applied = failure.is_none();
        if is_rebuilt {
            // Only now are there Secrets to take a witness from.
            steps::rebind(cx, &planner, &identity)?;
        }
    }
    let report =
        ApplyReport { plan: &planned.reviewed.report, dry_run: args.write.dry_run, outcome };
    cx.ui.report(&report, args.write.output)?;
    report.outcome.conclude(
        cx,
        planner.child.cluster.identity().observed.context.as_deref(),
        failure,
    )?;
    Ok(Exit::findings_if(report.plan.stopped))
}

/// Whether to go on. A plan that changes no resource needs no consent.
fn show_and_ask(
    cx: &Invocation<'_>,
    args: &ApplyArgs,
    planner: &Planner<'_>,
    planned: &Planned,
    rebinds: bool,
) -> Result<bool> {
    let report = &planned.reviewed.report;
    let goes_on = !report.stopped && !args.write.dry_run;
    let asks = goes_on
        && !args.write.yes
        && (rebinds
            || planned.plan.has_changes()
            || matches!(planned.next, NextAction::DrawRandomKeys));
    match args.write.output {
        Format::Text => cx.ui.report(report, Format::Text)?,
        _ if asks => cx.ui.aside(&report.text(cx.ui)),
        _ => {}
    }
    if asks {
        cx.ui.confirm(&format!("Apply to {}?", planner.child.env))?;
    }
    Ok(goes_on)
}

fn open_saved(cx: &Invocation<'_>, path: &Path) -> Result<SavedPlan<PlanRecord>> {
    SavedPlan::open(&read_input(path)?, &cx.keyring)
        .context(format!("cannot use {} as a plan", input_name(path)))
}

/// Judges a saved plan again, unless anything that it rests on has changed.
fn resume(
    cx: &Invocation<'_>,
    planner: &mut Planner<'_>,
    saved: &SavedPlan<PlanRecord>,
) -> Result<Planned> {
    let (record, child) = (&saved.review, &planner.child);
    let cluster = child.cluster.identity().observed.id.as_ref().map(ToString::to_string);
    if record.environment != child.env.as_str() {
        return Err(miette!(
            "the plan is for {}, and the environment is {}",
            record.environment,
            child.env
        )
        .hint("check --env"));
    } else if record.cluster.as_ref().zip(cluster).is_some_and(|(saved, found)| *saved != found) {
        return Err(miette!("the plan was made for another cluster").hint("plan again"));
    } else if record.fingerprint != child.fingerprint {
        return Err(miette!("the repository has changed since the plan, so nothing was applied")
            .hint("plan again"));
    }
    require_unchanged(cx.ui, &child.cluster, &record.versions)?;
    planner.scope = record.scope.clone();
    let planned = match &saved.terraform {
        Some(plan) => planner.review_file(planner.terraform().plan_file(plan)?)?,
        None => planner.plan()?,
    };
    require_reviewed(&planned, &record.changes)?;
    Ok(planned)
}

fn require_reviewed(planned: &Planned, reviewed: &BTreeSet<String>) -> Result<()> {
    let report = &planned.reviewed.report;
    match report.changes().difference(reviewed).next() {
        Some(change) if !report.stopped => {
            Err(miette!("the saved plan did not show this, so nothing was applied: {change}")
                .hint("plan again"))
        }
        _ => Ok(()),
    }
}
