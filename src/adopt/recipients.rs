//! Who joins and who leaves the recipients of the values file.

use miette::Diagnostic;

use crate::sops::{KeyGroups, Recipient};

/// A change of recipients that cannot be made.
#[derive(Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
pub enum RecipientsError {
    #[error("the file has {0} key groups")]
    #[diagnostic(help("choose one from 1 to {0} with --group"))]
    WhichGroup(usize),
    #[error("{0} is not a recipient")]
    #[diagnostic(help("`sadopt keys list` shows who is"))]
    Unknown(String),
    #[error(
        "that would leave no recipient{}",
        if *.in_group { " in one of the key groups" } else { "" }
    )]
    #[diagnostic(help("add another first"))]
    Last { in_group: bool },
}

/// The index of the key group that a user means by its number or by none.
pub fn key_group(key_groups: &KeyGroups, number: Option<usize>) -> Result<usize, RecipientsError> {
    match (number, key_groups.groups.len()) {
        (None, 1) => Ok(0),
        (Some(number), count) if (1..=count).contains(&number) => Ok(number - 1),
        (_, count) => Err(RecipientsError::WhichGroup(count)),
    }
}

/// `key_groups` with `recipients` in the group with this index.
pub fn add_recipients(key_groups: &KeyGroups, recipients: &[Recipient], group: usize) -> KeyGroups {
    let mut wider = key_groups.clone();
    for recipient in recipients {
        if !wider.has(group, recipient)
            && let Some(group) = wider.groups.get_mut(group)
        {
            group.push(recipient.clone());
        }
    }
    wider
}

/// `key_groups` without `recipients`, each of whom must be in it or in the `configured` one.
pub fn remove_recipients(
    key_groups: &KeyGroups,
    configured: Option<&KeyGroups>,
    recipients: &[Recipient],
) -> Result<KeyGroups, RecipientsError> {
    let known: Vec<_> =
        configured.into_iter().chain([key_groups]).flat_map(KeyGroups::recipients).collect();
    if let Some(unknown) = recipients
        .iter()
        .find(|recipient| !known.iter().any(|known| known.is_named_like(recipient)))
    {
        return Err(RecipientsError::Unknown(unknown.to_string()));
    }
    let mut narrower = key_groups.clone();
    for group in &mut narrower.groups {
        group.retain(|known| !recipients.iter().any(|recipient| known.is_named_like(recipient)));
        if group.is_empty() {
            return Err(RecipientsError::Last { in_group: key_groups.groups.len() > 1 });
        }
    }
    Ok(narrower)
}
