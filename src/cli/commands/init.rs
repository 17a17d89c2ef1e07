//! `sadopt init`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use miette::miette;

use crate::adopt::listed;
use crate::check::inventory_schema;
use crate::cli::{
    Exit, Hint, Impact, Invocation, Protection, Result, Summary, SummaryLine, WriteArgs, engine_of,
    lock_root,
};
use crate::cluster::Kubeconfig;
use crate::model::{EnvName, ModuleForm, TerraformKeys};
use crate::repo::{self, Access, Root, Scaffold};
use crate::sops::NewKey;
use crate::terraform::{Engine, Runner, Unit, UnitSettings, Version};

/// Make a working repository, or add what one lacks
///
/// Writes .sops.yaml, the inventory, the encrypted values file, the Terraform module, a secrets
/// unit for the environment, sadopt.yaml and git ignores. Nothing that is there is overwritten.
/// It uses the age key that sops would find, or makes one where sops looks. A new unit that OpenTofu
/// runs gets an encrypted state.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt init --env stage --yes
  sadopt init --env prod --context prod-admin --terragrunt
  sadopt init --env prod --age age1...
  sadopt init --env prod --unit terraform/cluster
  sadopt init --module")]
pub struct InitArgs {
    /// Write a Terragrunt unit instead of a plain root module
    #[arg(long)]
    terragrunt: bool,
    /// Add sadopt's module to this root module of yours, instead of writing a new unit
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["terragrunt", "module", "write_only"])]
    unit: Option<PathBuf>,
    /// Write the Terraform module alone
    #[arg(long, conflicts_with_all = ["terragrunt", "age"])]
    module: bool,
    /// Keep values out of the new unit's state and plans; needs Terraform or OpenTofu 1.11
    #[arg(long, conflicts_with = "module")]
    write_only: bool,
    /// The age recipients who may read the values, separated by commas, instead of your own key; a new
    /// environment with other readers than the rest gets a values file of its own
    #[arg(long, value_name = "RECIPIENTS")]
    age: Option<String>,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(cx: &Invocation<'_>, args: &InitArgs) -> Result<Exit> {
    let folder = match Root::find(&cx.folder) {
        Err(repo::Error::NoRoot(_)) if !args.module => cx.folder.clone(),
        found => found?,
    };
    let root = lock_root(cx, folder, Access::Write)?;
    let mut scaffold = Scaffold::survey(&root)?;
    let asks = cx.ui.is_interactive() && !args.write.yes;

    let mut new_key = None;
    if args.module {
        scaffold.add_module(ModuleForm::Sadopt)?;
        scaffold.add_settings(None)?;
        if let Some(unit) = scaffold.foreign_unit() {
            cx.ui.warn(format!(
        "{} still runs your own module, and changing its source alone would destroy its Secrets; `sadopt migrate module` switches it",
        cx.shown(&root, unit).display()
    ));
        }
    } else {
        new_key = add_everything(cx, args, asks, &mut scaffold)?;
    }

    let steps = scaffold.new_files.iter().map(|new_file| {
        SummaryLine::new(
            Impact::Adds,
            "add",
            cx.shown(&root, &new_file.path).display(),
            &new_file.purpose,
        )
    });
    let question = asks.then_some("Write these files?");
    if Summary::new(None, steps).finish(cx, &args.write, question, &root, scaffold.transaction)? {
        if let Some(key) = new_key {
            cx.ui.warn(format!(
                "{} is the only key to your values; keep a copy somewhere safe, and never commit \
                 it",
                key.path.display()
            ));
        }
        if !args.module {
            cx.ui.next("`sadopt scan` shows what can be adopted, and `sadopt capture` adopts it");
        }
    }
    Ok(Exit::DONE)
}

fn add_everything(
    cx: &Invocation<'_>,
    args: &InitArgs,
    asks: bool,
    scaffold: &mut Scaffold<'_>,
) -> Result<Option<NewKey>> {
    let environments = match cx.global.env()? {
        Some(env) => vec![env],
        None if !scaffold.environments.is_empty() => {
            scaffold.environments.iter().cloned().collect()
        }
        None if asks => vec![cx.ui.input("Environment", "stage")?],
        None => {
            return Err(miette!("no environment is named").hint("pass --env, such as --env stage"));
        }
    };
    if let Some(folder) = &args.unit {
        let [env] = &environments[..] else {
            return Err(miette!("--unit is the root of one environment").hint("name it with --env"));
        };
        scaffold.use_unit(env, &cx.folder.join(folder))?;
    }
    let mut lacking = Vec::new();
    for env in &environments {
        if let Some(recipients) = &args.age
            && !scaffold.separate_values(env, recipients)?
        {
            cx.ui.warn(format!(
                "{env} keeps its readers; `sadopt migrate values` and `sadopt keys` change them"
            ));
        }
        scaffold.include_unit(env)?;
        if args.unit.is_some()
            && let Some(unit) = scaffold.add_module_call(env)?
        {
            explain_module_call(cx, &unit);
        } else if let Some(unit) = scaffold.unit(env) {
            check_kept_unit(cx, unit)?;
        } else {
            lacking.push(env);
        }
    }

    let adds_units = !lacking.is_empty() && scaffold.foreign_unit().is_none();
    if args.write_only && !adds_units {
        return Err(miette!("--write-only is for a new unit that runs sadopt's module")
            .hint("`sadopt migrate state --write-only` converts one that exists"));
    }
    let runner = if adds_units { runner(cx, args, asks, scaffold)? } else { Runner::Terraform };
    let is_write_only = adds_units && is_write_only(cx, args, asks, runner)?;
    let mut keys = BTreeMap::new();
    for env in lacking.iter().filter(|_| adds_units) {
        keys.insert((*env).clone(), state_keys(cx, runner, is_write_only)?);
    }
    keys.retain(|_, keys| !keys.0.is_empty());
    let new_key =
        scaffold.add_encryption(&environments, args.age.as_deref(), &mut keys, &cx.keyring)?;
    if let Some(unit) = scaffold.foreign_unit() {
        for env in lacking {
            cx.ui.warn(format!(
                "no unit is written for {env}, since yours run a module of your own; copy {} to {} without its sadopt.tf and state, with the units that it depends on, and have it read {}",
unit.display(), scaffold.config.layout.unit(env).display(), scaffold.config.layout.values(env).display()
            ));
        }
    } else if !lacking.is_empty() || scaffold.has_unit_without_module() {
        let has_write_only = keys.values().any(|keys| keys.revision_key().is_some());
        let module = scaffold.add_module(if has_write_only {
            ModuleForm::WriteOnly
        } else {
            ModuleForm::Sadopt
        })?;
        for env in lacking {
            scaffold.add_unit(env, &module, runner)?;
        }
        for (env, keys) in &keys {
            scaffold.protect_state(env, keys)?;
        }
    }
    scaffold.add_ignores(new_key.as_ref().map(|key| &*key.path))?;
    scaffold.add_environments(&environments, inventory_schema())?;

    let context = match environments.as_slice() {
        [env] => context(cx, asks, scaffold, env)?.map(|context| (env, context)),
        _ => None,
    };
    scaffold.add_settings(context)?;
    Ok(new_key)
}

fn explain_module_call(cx: &Invocation<'_>, unit: &Unit) {
    cx.ui.warn(
        "with sadopt's module, the root needs the decrypted values; run Terraform there through \
         `sadopt apply` or `sadopt exec --`, also in CI",
    );
    if let Some(locked) = unit.locked_provider.filter(|locked| *locked < Version::OLDEST_PROVIDER) {
        cx.ui.warn(format!(
            "the root locks the Kubernetes provider at {locked}, and sadopt's module needs {}; \
             allow that, and run `terraform init -upgrade`",
            Version::OLDEST_PROVIDER
        ));
    }
}

fn check_kept_unit(cx: &Invocation<'_>, unit: &Unit) -> Result<()> {
    unit.require_inventory()?;
    if unit.reads_inventory().is_none() && unit.missing_modules.is_empty() {
        let folder = unit.folder.display();
        cx.ui.warn(format!(
            "cannot tell whether {folder} reads the inventory; if it does not, `sadopt init --unit {folder}` adds sadopt's module to it"
        ));
    }
    Ok(())
}

fn runner(
    cx: &Invocation<'_>,
    args: &InitArgs,
    asks: bool,
    scaffold: &Scaffold<'_>,
) -> Result<Runner> {
    const TERRAGRUNT: &str = "Terragrunt";
    Ok(match scaffold.runner() {
        _ if args.terragrunt => Runner::Terragrunt,
        Some(runner) => runner,
        None if asks
            && cx
                .ui
                .choose("What runs the unit?", vec!["Terraform or OpenTofu", TERRAGRUNT])?
                == Some(TERRAGRUNT) =>
        {
            Runner::Terragrunt
        }
        None => Runner::Terraform,
    })
}

/// The context to record for an environment that has none.
fn context(
    cx: &Invocation<'_>,
    asks: bool,
    scaffold: &Scaffold<'_>,
    env: &EnvName,
) -> Result<Option<String>> {
    let recorded = scaffold.config.bindings.get(env).and_then(|binding| binding.context.as_deref());
    let kubeconfig = Kubeconfig::load(cx.global.kubeconfig.as_deref()).unwrap_or_default();
    let names = kubeconfig.context_names();
    Ok(match (recorded, cx.global.context()) {
        (Some(recorded), Some(named)) if recorded != named => {
            cx.ui.warn(format!(
                "{env} keeps its context `{recorded}`; to make it `{named}`, edit \
                 `environments.{env}.context` in sadopt.yaml"
            ));
            None
        }
        (Some(_), _) => None,
        (None, Some(named)) => {
            if !names.is_empty() && !names.contains(&named) {
                cx.ui.warn(format!(
                    "the kubeconfig has no context `{named}`; it has [{}]",
                    listed(&names)
                ));
            }
            Some(named)
        }
        (None, None) if asks && names.len() > 1 => {
            cx.ui.choose(&format!("Which context is {env}?"), names)?
        }
        (None, None) => None,
    }
    .map(str::to_owned))
}

/// The keys of one new unit's state. There are none if nothing protects it.
fn state_keys(cx: &Invocation<'_>, runner: Runner, is_write_only: bool) -> Result<TerraformKeys> {
    let (mut keys, unit) = (TerraformKeys::default(), new_unit(runner));
    if is_write_only {
        Protection::WriteOnly.add_key(&mut keys)?;
    }
    if engine_of(cx, &unit) == Engine::OpenTofu {
        match Protection::Encryption.require(cx, &unit) {
            Ok(()) => Protection::Encryption.add_key(&mut keys)?,
            Err(error) => cx.ui.warn(format!("the state will hold values in clear: {error:#}")),
        }
    }
    Ok(keys)
}

fn is_write_only(cx: &Invocation<'_>, args: &InitArgs, asks: bool, runner: Runner) -> Result<bool> {
    let is_possible = || Protection::WriteOnly.require(cx, &new_unit(runner));
    if args.write_only {
        return is_possible().map(|()| true);
    }
    Ok(asks && is_possible().is_ok() && cx.ui.agrees("Keep values out of the state with write-only arguments? Only `sadopt apply` then sees drift.")?)
}

fn new_unit(runner: Runner) -> Unit {
    let mut unit = Unit::new(Path::new(""), UnitSettings::default());
    unit.runner = runner;
    unit
}
