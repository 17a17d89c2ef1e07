//! `sadopt keys list`

use serde::Serialize;

use crate::adopt::{counted, listed};
use crate::cli::{
    Cell, Exit, GOOD, Invocation, Markdown, NOTABLE, OutputArgs, Report, Result, Table, Ui,
    choose_values_file, open_repository,
};
use crate::repo::{Access, SopsRules};
use crate::sops::KeyGroups;

pub fn run(cx: &Invocation<'_>, output: &OutputArgs) -> Result<Exit> {
    let repository = open_repository(cx, Access::Read)?;
    let path = choose_values_file(cx, &repository)?;
    let file = repository.values_file_at(&path)?.parse()?;
    let (key_groups, held) = (file.key_groups(), file.held_recipients(&cx.keyring));
    let rules = SopsRules::read(&repository.root, &path)?;
    let configured = rules.key_groups()?;

    let in_config = configured.iter().flat_map(KeyGroups::members);
    let only_in_config = in_config.filter(|&(group, recipient)| !key_groups.has(group, recipient));
    let rows = key_groups.members().chain(only_in_config).map(|(group, recipient)| Row {
        recipient: recipient.to_string(),
        name: rules.config.name_of(recipient).map(str::to_owned),
        r#type: recipient.type_name(),
        group: group + 1,
        held: held.contains(recipient),
        in_file: key_groups.has(group, recipient),
        in_config: configured.as_ref().map(|configured| configured.has(group, recipient)),
    });
    let listing = Listing {
        recipients: rows.collect(),
        groups: key_groups.groups.len(),
        threshold: key_groups.threshold,
        agrees_with_config: configured.as_ref().map(|configured| configured.is_like(&key_groups)),
    };
    cx.ui.report(&listing, output.output)?;
    for (other, environments) in
        repository.values_files().iter().filter(|(other, _)| **other != path)
    {
        cx.ui.note(format!(
            "{} is left out; it holds the values of {}.",
            other.display(),
            listed(environments)
        ));
    }
    let differs = listing.agrees_with_config == Some(false);
    if differs {
        cx.ui.next("`sadopt keys add` or `sadopt keys remove` settles a recipient in both places");
    }
    Ok(Exit::findings_if(differs))
}

#[derive(Serialize)]
struct Listing {
    recipients: Vec<Row>,
    groups: usize,
    threshold: usize,
    /// `None` if there is no rule to compare with.
    agrees_with_config: Option<bool>,
}

#[derive(Serialize)]
struct Row {
    recipient: String,
    name: Option<String>,
    r#type: &'static str,
    group: usize,
    held: bool,
    in_file: bool,
    in_config: Option<bool>,
}

impl Listing {
    fn verdict(&self) -> String {
        let count = counted(self.recipients.iter().filter(|row| row.in_file).count(), "recipient");
        let groups = if self.groups > 1 {
            format!(" in {} groups, of which it takes {}", self.groups, self.threshold)
        } else {
            String::new()
        };
        let config = match self.agrees_with_config {
            None => "has no rule for the file",
            Some(true) => "agrees",
            Some(false) => "differs",
        };
        format!("{count}{groups}; .sops.yaml {config}")
    }

    fn table(&self) -> Table {
        let rows = self.recipients.iter().map(|row| {
            let difference = match (row.in_file, row.in_config) {
                (false, _) => Some("only in .sops.yaml"),
                (true, Some(false)) => Some("not in .sops.yaml"),
                (true, _) => None,
            };
            let group = (self.groups > 1).then(|| format!("group {}", row.group));
            let notes: Vec<_> = [
                row.name.as_deref(),
                group.as_deref(),
                row.held.then_some("you hold it"),
                difference,
            ]
            .into_iter()
            .flatten()
            .collect();
            [
                Cell::prose(row.r#type),
                Cell::name(&row.recipient),
                Cell::styled(notes.join(", "), if difference.is_some() { NOTABLE } else { GOOD }),
            ]
        });
        Table::new(["Type", "Recipient", "Notes"], rows)
    }
}

impl Report for Listing {
    fn text(&self, ui: &Ui) -> String {
        format!("{}{}.\n", self.table().to_text(ui.width()), self.verdict())
    }

    fn markdown(&self) -> Markdown {
        Markdown::new(&self.verdict()).table(&self.table())
    }
}
