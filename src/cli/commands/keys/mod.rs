//! `sadopt keys`

mod change;
mod list;

use self::change::RecipientChange;
use crate::adopt::{add_recipients, key_group, remove_recipients};
use crate::cli::Exit;
use crate::cli::args::{OutputArgs, WriteArgs};
use crate::cli::error::Result;
use crate::cli::invocation::Invocation;
use crate::cli::write::summary::{Impact, SummaryLine};
use crate::repo::Access;
use crate::sops::{Recipient, WrappedDataKey};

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
    let open = || cx.repository(Access::Write);
    match &args.action {
        Action::List(output) => return list::run(cx, output),
        Action::Add { recipients, group, write } => {
            add(&RecipientChange::start(cx, &open()?, write)?, &recipients.parse()?, *group)
        }
        Action::Remove { recipients, write } => {
            remove(&RecipientChange::start(cx, &open()?, write)?, &recipients.parse()?)
        }
        Action::Rotate(write) => rotate(&RecipientChange::start(cx, &open()?, write)?),
    }?;
    Ok(Exit::DONE)
}

fn add(change: &RecipientChange<'_>, recipients: &[Recipient], group: Option<usize>) -> Result<()> {
    let group = key_group(&change.key_groups, group)?;
    let wider = add_recipients(&change.key_groups, recipients, group);
    let lock = (wider != change.key_groups).then(|| {
        change.values.file.wrapped_data_key().with_more_recipients(&wider, &change.cx.keyring)
    });
    let mut transaction = change.rekey(lock.transpose()?)?;
    transaction.extend(change.configure(recipients, |rules, config, recipient| {
        config.with_recipient(&rules.values, recipient, group)
    })?);
    let steps = recipients.iter().map(|recipient| {
        if transaction.is_empty() {
            SummaryLine::new(Impact::Idle, "unchanged", recipient, "is a recipient already")
        } else {
            SummaryLine::new(Impact::Adds, "add", recipient, "can read every value")
        }
    });
    change.carry_out(steps.collect(), None, transaction).map(drop)
}

fn remove(change: &RecipientChange<'_>, recipients: &[Recipient]) -> Result<()> {
    let (cx, configured) = (change.cx, change.rules.as_ref().map(|rules| &rules.key_groups));
    let narrower = remove_recipients(&change.key_groups, configured, recipients)?;
    let mut transaction = change.rekey(Some(WrappedDataKey::new(&narrower, &cx.keyring)?))?;
    transaction.extend(change.configure(recipients, |rules, config, recipient| {
        config.without_recipient(&rules.values, recipient)
    })?);

    let held = change.values.file.encrypted().held_recipients(&cx.keyring);
    let open_groups = narrower
        .groups
        .iter()
        .filter(|group| group.iter().any(|recipient| held.contains(recipient)));
    if open_groups.count() < narrower.threshold {
        cx.ui.warn("the keys that you hold will no longer open the values or the backups");
    }
    let steps = recipients.iter().map(|recipient| {
        SummaryLine::new(Impact::Replaces, "remove", recipient, "cannot read later versions")
    });
    if change.carry_out(
        steps.chain([change.rotation()]).collect(),
        Some("Remove them?"),
        transaction,
    )? {
        cx.ui.warn(
            "git history still holds the present values, and a removed key still opens it, and \
             any backup that was copied elsewhere; change the values that it must not know",
        );
    }
    Ok(())
}

fn rotate(change: &RecipientChange<'_>) -> Result<()> {
    let transaction =
        change.rekey(Some(WrappedDataKey::new(&change.key_groups, &change.cx.keyring)?))?;
    change.carry_out(vec![change.rotation()], None, transaction).map(drop)
}
