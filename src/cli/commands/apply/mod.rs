//! `sadopt apply`

mod outcome;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use miette::{Context, miette};

use self::outcome::{ApplyReport, Outcome};
use crate::adopt::Operation;
use crate::cli::{
    AllowArgs, Exit, Format, Hint, Invocation, NextAction, PlanRecord, Planned, Planner, Report,
    Result, Reviewed, SelectorArgs, WriteArgs, input_name, read_input, require_unchanged,
};
use crate::model::Secrets;
use crate::repo::SavedPlan;

/// Plan, check, ask, back up, apply, and read the Secrets back
///
/// Stops with 1 on any finding of `sadopt plan`. Otherwise it backs up every live Secret that will
/// change, makes the state forget released Secrets, applies, and fails if a Secret is not as planned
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
    #[command(flatten)]
    allow: AllowArgs,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &ApplyArgs) -> Result<Exit> {
    let saved = args.plan.as_deref().map(|path| open_saved(cx, path)).transpose()?;
    let mut planner = Planner::open(cx, &args.selection, &args.allow)?;
    let mut planned = match &saved {
        Some(saved) => resume(cx, &mut planner, saved)?,
        None => planner.plan()?,
    };
    let mut outcome = Outcome::default();
    let mut goes_on = show_and_ask(cx, args, &planner, &planned)?;
    if goes_on && let NextAction::Forget { addresses, state } = &planned.next {
        outcome.backups.extend(planner.child.back_up(
            cx,
            Operation::Apply,
            &Secrets::new(),
            state.clone(),
        )?);
        outcome.forgotten = addresses.iter().map(ToString::to_string).collect();
        planner
            .terraform()
            .forget(outcome.forgotten.iter().cloned())
            .context("nothing was applied")?;
        let accepted = planned.reviewed;
        planned = plan_after_forgetting(cx, &planner, &accepted, saved.as_ref())
            .context("the state has forgotten the released Secrets")?;
        let report = &planned.reviewed.report;
        if report.stopped || !report.changes().is_subset(&accepted.report.changes()) {
            cx.ui.note("The state has forgotten the released Secrets, and Terraform plans more than was shown:");
            goes_on = show_and_ask(cx, args, &planner, &planned)?;
        }
    }

    let mut failure = None;
    if goes_on && let NextAction::Apply(file) = &planned.next {
        if planned.plan.has_changes() || planned.plan.updates_state {
            outcome.backups.extend(planned.reviewed.back_up(cx, &planner.child)?);
            failure = planner.terraform().apply(file.path()).err();
            outcome.read_back(cx, &planner.child.cluster, &planned, failure.is_none())?;
            outcome.find_workloads(
                cx,
                &planner.child.cluster,
                &planned,
                args.restart && failure.is_none(),
            );
        }
        outcome.applied = failure.is_none();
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
) -> Result<bool> {
    let report = &planned.reviewed.report;
    let goes_on = !report.stopped && !args.write.dry_run;
    let asks = goes_on && !args.write.yes && planned.plan.has_changes();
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

fn plan_after_forgetting(
    cx: &Invocation<'_>,
    planner: &Planner<'_>,
    accepted: &Reviewed,
    saved: Option<&SavedPlan<PlanRecord>>,
) -> Result<Planned> {
    let planned = planner.plan()?;
    if matches!(planned.next, NextAction::Forget { .. }) {
        return Err(
            miette!("they are in it again, so nothing was applied").hint("run the command again")
        );
    }
    require_unchanged(cx.ui, &planner.child.cluster, &accepted.versions)?;
    if let Some(saved) = saved {
        require_reviewed(&planned, &saved.review.changes)?;
    }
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
