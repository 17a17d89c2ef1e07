//! `sadopt keys`

mod list;
mod rekey;

use std::path::Path;

use self::rekey::Rekey;
use crate::adopt::{add_recipients, key_group, remove_recipients};
use crate::cli::{
    Exit, Impact, Invocation, OutputArgs, Result, Summary, SummaryLine, WriteArgs, open_repository,
};
use crate::repo::{Access, Transaction};
use crate::sops::{Recipient, SopsConfig, WrappedDataKey};

/// List and change who can read the values
///
/// The values file, its rule in .sops.yaml and the backups in this clone change together.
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
  sadopt keys add age1...
  sadopt keys add --group 2 https://vault.example.com/v1/sops/keys/ci")]
    Add {
        #[command(flatten)]
        recipients: RecipientArgs,
        /// The key group to add them to, from 1, if the file has several
        #[arg(long, value_name = "NUMBER")]
        group: Option<usize>,
        #[command(flatten)]
        write: WriteArgs,
    },
    /// Shut recipients out, and encrypt everything under a new data key
    #[command(after_help = "Examples:\n  sadopt keys remove age1...")]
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
    /// Azure or Vault key
    #[arg(value_name = "RECIPIENT", required = true)]
    texts: Vec<String>,
}

impl RecipientArgs {
    /// Parsed here, since the argument parser's error would print a private key given by mistake.
    fn parse(&self) -> Result<Vec<Recipient>> {
        Ok(self.texts.iter().map(|text| text.parse()).collect::<Result<_, _>>()?)
    }
}

pub fn run(cx: &Invocation<'_>, args: &KeysArgs) -> Result<Exit> {
    match &args.action {
        Action::List(output) => return list::run(cx, output),
        Action::Add { recipients, group, write } => add(cx, &recipients.parse()?, *group, write)?,
        Action::Remove { recipients, write } => remove(cx, &recipients.parse()?, write)?,
        Action::Rotate(write) => rotate(cx, write)?,
    }
    Ok(Exit::DONE)
}

fn add(
    cx: &Invocation<'_>,
    recipients: &[Recipient],
    group: Option<usize>,
    args: &WriteArgs,
) -> Result<()> {
    let repository = open_repository(cx, Access::Write)?;
    let rekey = Rekey::open(cx, &repository)?;
    let group = key_group(&rekey.key_groups, group)?;
    let wider = add_recipients(&rekey.key_groups, recipients, group);
    let key = rekey.values.sops.wrapped_data_key().with_more_recipients(&wider, &cx.keyring)?;
    let mut transaction = Transaction::default();
    if wider != rekey.key_groups {
        rekey.stage_files(&key, &mut transaction)?;
    }
    let add = |config: &SopsConfig, values: &Path, recipient: &Recipient| {
        config.with_recipient(values, recipient, group)
    };
    rekey.stage_rules(recipients, add, &mut transaction)?;
    let lines = recipients.iter().map(|recipient| {
        if transaction.is_empty() {
            SummaryLine::new(Impact::Idle, "unchanged", recipient, "is a recipient already")
        } else {
            SummaryLine::new(Impact::Adds, "add", recipient, "can read every value")
        }
    });
    Summary::new(None, lines).finish(cx, args, None, &repository.root, transaction).map(drop)
}

fn remove(cx: &Invocation<'_>, recipients: &[Recipient], args: &WriteArgs) -> Result<()> {
    let repository = open_repository(cx, Access::Write)?;
    let rekey = Rekey::open(cx, &repository)?;
    let configured = rekey.rules.as_ref().map(|rules| &rules.key_groups);
    let narrower = remove_recipients(&rekey.key_groups, configured, recipients)?;
    let key = WrappedDataKey::new(&narrower, &cx.keyring)?;
    let mut transaction = Transaction::default();
    rekey.stage_files(&key, &mut transaction)?;
    rekey.stage_rules(recipients, SopsConfig::without_recipient, &mut transaction)?;

    let held = rekey.values.sops.encrypted().held_recipients(&cx.keyring);
    let open_groups = narrower
        .groups
        .iter()
        .filter(|group| group.iter().any(|recipient| held.contains(recipient)));
    if open_groups.count() < narrower.threshold {
        cx.ui.warn("the keys that you hold will no longer open the values or the backups");
    }
    let lines = recipients.iter().map(|recipient| {
        SummaryLine::new(Impact::Replaces, "remove", recipient, "cannot read later versions")
    });
    let summary = Summary::new(None, lines.chain([rekey.rotation_line()]));
    if summary.finish(cx, args, Some("Remove them?"), &repository.root, transaction)? {
        cx.ui.warn(
            "git history still holds the present values, and a removed key still opens it, and \
             any backup that was copied elsewhere; change the values that it must not know",
        );
    }
    Ok(())
}

fn rotate(cx: &Invocation<'_>, args: &WriteArgs) -> Result<()> {
    let repository = open_repository(cx, Access::Write)?;
    let rekey = Rekey::open(cx, &repository)?;
    let key = WrappedDataKey::new(&rekey.key_groups, &cx.keyring)?;
    let mut transaction = Transaction::default();
    rekey.stage_files(&key, &mut transaction)?;
    Summary::new(None, [rekey.rotation_line()])
        .finish(cx, args, None, &repository.root, transaction)
        .map(drop)
}
