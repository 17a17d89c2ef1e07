//! Markdown for a merge request: names stay text, and the whole fits in a comment.

use crate::adopt::counted;
use crate::cli::{Cell, Table, printable};

/// GitHub takes 65,536 characters in a comment, and GitLab more. The rest is room for the lines
/// that say what was cut.
const BUDGET: usize = 60_000;

/// A report that starts with its verdict.
pub struct Markdown(String);

impl Markdown {
    pub fn new(verdict: &str) -> Self {
        Self(format!("### {}\n", prose(verdict)))
    }

    /// A sentence, with any names in backticks.
    pub fn paragraph(mut self, sentence: &str) -> Self {
        self.0.push('\n');
        self.push_lines([prose(sentence)].into_iter(), "paragraph");
        self
    }

    pub fn paragraphs(self, sentences: impl IntoIterator<Item = impl ToString>) -> Self {
        sentences.into_iter().fold(self, |report, sentence| report.paragraph(&sentence.to_string()))
    }

    pub fn table(mut self, table: &Table) -> Self {
        if !table.rows.is_empty() {
            let rule = "---|".repeat(table.headings.len());
            let headings: Vec<_> = table.headings.iter().map(|heading| prose(heading)).collect();
            self.0 += &format!("\n| {} |\n|{rule}\n", headings.join(" | "));
            let render = |cell: &Cell| {
                if cell.is_name { code(&cell.text) } else { prose(&cell.text) }
            };
            let line = |row: &Vec<Cell>| {
                format!("| {} |", row.iter().map(render).collect::<Vec<_>>().join(" | "))
            };
            self.push_lines(table.rows.iter().map(line), "row");
        }
        self
    }

    /// A table that is folded away under `summary`.
    pub fn folded(mut self, summary: &str, table: &Table) -> Self {
        if !table.rows.is_empty() {
            self.0 += &format!("\n<details><summary>{}</summary>\n", prose(summary));
            self = self.table(table);
            self.0 += "\n</details>\n";
        }
        self
    }

    pub fn finish(self) -> String {
        self.0
    }

    fn push_lines(&mut self, lines: impl ExactSizeIterator<Item = String>, noun: &str) {
        let total = lines.len();
        for (shown, line) in lines.enumerate() {
            if self.0.len() + line.len() > BUDGET {
                let cut = counted(total - shown, noun);
                self.0 +=
                    &format!("\n{cut} more did not fit; the text and JSON forms are whole.\n");
                return;
            }
            self.0.extend([&line, "\n"]);
        }
    }
}

/// A name as code, in which hosts link no mentions or references.
fn code(name: &str) -> String {
    let name = printable(name);
    if name.is_empty() {
        String::new()
    } else if name.contains(['`', '|', '\\']) || name.trim() != name {
        format!("<code>{}</code>", escape(&name))
    } else {
        format!("`{name}`")
    }
}

fn prose(sentence: &str) -> String {
    let parts = sentence.split('`').enumerate();
    let plain = |text| escape(&printable(text)).replace("&#64;", "&#64;&#8203;");
    parts.map(|(place, part)| if place % 2 == 1 { code(part) } else { plain(part) }).collect()
}

/// Entities, unlike backslashes, mean the same in a table cell and inside HTML.
fn escape(text: &str) -> String {
    let is_markup = |c: char| "\\`*_[]<>|&#@~$".contains(c);
    let entity = |c: char| {
        if is_markup(c) { format!("&#{};", u32::from(c)) } else { c.to_string() }
    };
    text.chars().map(entity).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    #[test]
    fn a_huge_report_fits_in_a_comment_and_says_what_was_cut() {
        let table =
            Table::new(["Secret"], (0..20_000).map(|n| [Cell::name(format!("ns/secret-{n}"))]));
        let text = Markdown::new("Verdict").table(&table).folded("More", &table).finish();
        assert!(text.len() < 65_536);
        assert!(text.contains("rows more did not fit") && text.ends_with("</details>\n"));
    }

    proptest! {
        #![proptest_config(crate::seeded(1024))]

        #[test]
        fn any_name_stays_text_in_its_cell(name in "[a`|\\\\*_\\[\\]()<>&#@!~;/ \n]{1,12}") {
            let table = Table::new(["Name", "Next"], [[Cell::name(&name), Cell::prose("next")]]);
            let text = Markdown::new("v").table(&table).finish();
            let mut cells = Vec::<String>::new();
            for event in Parser::new_ext(&text, Options::all()) {
                match event {
                    Event::Start(Tag::TableCell | Tag::Heading { .. }) => cells.push(String::new()),
                    Event::Text(text) | Event::Code(text) => *cells.last_mut().unwrap() += &text,
                    Event::InlineHtml(tag) => prop_assert!(["<code>", "</code>"].contains(&&*tag)),
                    Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow) | Event::End(_) => {}
                    markup => prop_assert!(false, "{markup:?}"),
                }
            }
            prop_assert_eq!(cells, ["v", "Name", "Next", &printable(&name), "next"]);
        }
    }
}
