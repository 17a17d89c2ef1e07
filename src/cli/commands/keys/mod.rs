//! `sadopt keys`

mod list;
mod rekey;

use std::path::Path;

use miette::miette;

use self::rekey::Rekey;
use crate::adopt::{add_recipients, key_group, listed, remove_recipients};
use crate::cli::{
    Exit, Hint, Impact, Invocation, OutputArgs, Result, Summary, SummaryLine, WriteArgs,
    note_environment, open_repository, printable,
};
use crate::model::TerraformKeys;
use crate::repo::{Access, Transaction};
use crate::sops::{Recipient, SopsConfig, WrappedDataKey};

/// List and change who can read the values
///
/// The values file, its rule in .sops.yaml and the backups in this clone change together. Where
/// environments have files of their own, --env says which is meant.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt keys list
  sadopt keys add age1... \"$(cat ci.pub)\"
  sadopt keys remove age1...")]
pub struct KeysArgs {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the recipients, which of them you hold, and how .sops.yaml differs
    ///
    /// Needs no private key. Exits with 1 if .sops.yaml names other recipients than the file has.
    #[command(after_help = "Examples:\n  sadopt keys list -o json")]
    List(OutputArgs),
    /// Let more recipients read the values
    #[command(after_help = "\
Examples:
  sadopt keys add age1... --name ci
  sadopt keys add --group 2 https://vault.example.com/v1/sops/keys/ci")]
    Add {
        #[command(flatten)]
        recipients: RecipientArgs,
        /// The key group to add them to, from 1, if the file has several
        #[arg(long, value_name = "NUMBER")]
        group: Option<usize>,
        /// Whose key it is, kept as a comment in .sops.yaml
        #[arg(long, value_parser = name)]
        name: Option<String>,
        #[command(flatten)]
        write: WriteArgs,
    },
    /// Shut recipients out, and encrypt everything under a new data key
    #[command(
        after_help = "Examples:\n  sadopt keys remove age1...\n  sadopt keys remove -e prod ci"
    )]
    Remove {
        #[command(flatten)]
        recipients: RecipientArgs,
        #[command(flatten)]
        write: WriteArgs,
    },
    /// Encrypt everything under a new data key, for the same recipients
    #[command(after_help = "Examples:\n  sadopt keys rotate")]
    Rotate(WriteArgs),
}

#[derive(clap::Args)]
struct RecipientArgs {
    /// An age or SSH public key, a PGP fingerprint, a KMS ARN or resource ID, or the URL of an
    /// Azure or Vault key; `remove` also takes a name from .sops.yaml
    #[arg(value_name = "RECIPIENT", required = true)]
    texts: Vec<String>,
}

impl RecipientArgs {
    /// Parsed here, since the argument parser's error would print a private key given by mistake.
    fn parse(&self) -> Result<Vec<Recipient>> {
        Ok(self.texts.iter().map(|text| text.parse()).collect::<Result<_, _>>()?)
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    let is_plain = !name.is_empty() && printable(name) == name;
    if is_plain { Ok(name.to_owned()) } else { Err("expected one line of text") }
}

pub fn run(cx: &Invocation<'_>, args: &KeysArgs) -> Result<Exit> {
    match &args.action {
        Action::List(output) => return list::run(cx, output),
        Action::Add { recipients, group, name, write } => {
            add(cx, &recipients.parse()?, *group, name.as_deref(), write)?
        }
        Action::Remove { recipients, write } => remove(cx, &recipients.texts, write)?,
        Action::Rotate(write) => rotate(cx, write)?,
    }
    Ok(Exit::DONE)
}

fn add(
    cx: &Invocation<'_>,
    recipients: &[Recipient],
    group: Option<usize>,
    name: Option<&str>,
    args: &WriteArgs,
) -> Result<()> {
    let repository = open_repository(cx, Access::Write)?;
    let mut rekey = Rekey::open(cx, &repository)?;
    let reach = format!("can read every value{}", rekey.of_environments());
    if let Some(env) = cx.global.env()?.filter(|_| cx.global.is_env_typed)
        && rekey.environments.iter().any(|other| *other != env)
    {
        let error = miette!("{env} shares its values file, and a recipient {reach}");
        return Err(error.hint(format!("`sadopt migrate values -e {env}` gives it a file of its own; to add the key for all who share it, name {env} in SADOPT_ENV instead")));
    }
    let group = key_group(&rekey.key_groups, group)?;
    let add = |config: &SopsConfig, values: &Path, recipient: &Recipient| {
        let config = config.with_recipient(values, recipient, group)?;
        match name {
            Some(name) => config.with_name(values, recipient, name),
            None => Ok(config),
        }
    };
    rekey.edit_rules(recipients, add)?;
    let wider = add_recipients(&rekey.key_groups, &rekey.as_configured(recipients)?, group);
    let key = rekey.values.sops.wrapped_data_key().with_more_recipients(&wider, &cx.keyring)?;
    let mut transaction = Transaction::default();
    if wider != rekey.key_groups {
        rekey.stage_files(&key, &mut transaction)?;
    }
    rekey.rules.stage(&mut transaction);
    let lines = recipients.iter().map(|recipient| {
        if transaction.is_empty() {
            SummaryLine::new(Impact::Idle, "unchanged", recipient, "is a recipient already")
        } else {
            SummaryLine::new(Impact::Adds, "add", recipient, &reach)
        }
    });
    Summary::new(None, lines).finish(cx, args, None, &repository.root, transaction).map(drop)
}

fn remove(cx: &Invocation<'_>, texts: &[String], args: &WriteArgs) -> Result<()> {
    let repository = open_repository(cx, Access::Write)?;
    let mut rekey = Rekey::open(cx, &repository)?;
    let recipients =
        &texts.iter().map(|text| rekey.recipient_called(text)).collect::<Result<Vec<_>>>()?;
    let narrower = remove_recipients(&rekey.key_groups, rekey.configured.as_ref(), recipients)?;
    let key = WrappedDataKey::new(&narrower, &cx.keyring)?;
    let mut transaction = Transaction::default();
    rekey.stage_files(&key, &mut transaction)?;
    rekey.edit_rules(recipients, SopsConfig::without_recipient)?;
    rekey.rules.stage(&mut transaction);

    let held = rekey.values.sops.encrypted().held_recipients(&cx.keyring);
    let open_groups = narrower
        .groups
        .iter()
        .filter(|group| group.iter().any(|recipient| held.contains(recipient)));
    if open_groups.count() < narrower.threshold {
        cx.ui.warn("the keys that you hold will no longer open the values or the backups");
    }
    let detail = format!("cannot read later versions{}", rekey.of_environments());
    let lines = recipients
        .iter()
        .map(|recipient| SummaryLine::new(Impact::Replaces, "remove", recipient, &detail));
    let summary = Summary::new(None, lines.chain([rekey.rotation_line()]));
    if let [env] = &rekey.environments[..] {
        note_environment(cx, &repository, env);
    }
    if !summary.finish(cx, args, Some("Remove them?"), &repository.root, transaction)? {
        return Ok(());
    }
    cx.ui.warn(
        "git history still holds the present values, and a removed key still opens it, and \
         any backup that was copied elsewhere; `sadopt audit` lists the credentials to replace",
    );
    for env in &rekey.environments {
        if !TerraformKeys::of(&rekey.values.stored(env)?).passphrases().is_empty() {
            cx.ui.warn(format!("they know the passphrase of the state of {env}; `sadopt migrate state --encrypted -e {env}` renews it"));
        }
    }
    for path in rekey.other_files_for(recipients) {
        cx.ui.warn(format!(
            "{} is still open to them; remove them from its environment too",
            path.display()
        ));
    }
    Ok(())
}

fn rotate(cx: &Invocation<'_>, args: &WriteArgs) -> Result<()> {
    let repository = open_repository(cx, Access::Write)?;
    let rekey = Rekey::open(cx, &repository)?;
    if let Some(configured) = &rekey.configured
        && let leavers @ [_, ..] = &rekey.key_groups.missing_from(configured)[..]
    {
        let error =
            miette!("{} is gone from .sops.yaml, but would get the new data key", listed(leavers));
        return Err(error
            .hint("`sadopt keys remove` shuts a recipient out, and `sadopt keys add` keeps one"));
    }
    let key = WrappedDataKey::new(&rekey.key_groups, &cx.keyring)?;
    let mut transaction = Transaction::default();
    rekey.stage_files(&key, &mut transaction)?;
    Summary::new(None, [rekey.rotation_line()])
        .finish(cx, args, None, &repository.root, transaction)
        .map(drop)
}
