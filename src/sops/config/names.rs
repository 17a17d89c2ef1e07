//! The names of recipients, which people keep as comments in `.sops.yaml`.

use std::path::Path;

use super::SopsConfig;
use crate::sops::{Error, Recipient};

impl SopsConfig {
    /// The name in a comment that has the recipient, or that stands after it or above it, where it has
    /// a line to itself.
    pub fn name_of(&self, recipient: &Recipient) -> Option<&str> {
        let key = recipient.search_text();
        let lines = Vec::from_iter(
            self.text().split(self.line_break()).flat_map(str::lines).map(str::trim),
        );
        let name_at = |index: usize| {
            let (code, comment) = split_comment(lines[index]);
            if let Some((before, after)) = comment.split_once(key) {
                return [before, after].into_iter().map(bare).find(|name| !name.is_empty());
            }
            let is_alone = code.contains(key) && !code.contains(',');
            let above = index
                .checked_sub(1)
                .and_then(|above| lines[above].strip_prefix('#'))
                .filter(|above| is_item(code) && !above.contains("age1"));
            Some(comment).filter(|name| !name.is_empty()).or(above).map(bare).filter(|_| is_alone)
        };
        (0..lines.len()).find_map(name_at)
    }

    /// This configuration with a comment that names `recipient`, in the rule for `file`.
    pub fn with_name(&self, file: &Path, recipient: &Recipient, name: &str) -> Result<Self, Error> {
        let (text, key) = (self.text(), recipient.search_text());
        if self.name_of(recipient) == Some(name) {
            return Self::parse(text.to_owned(), &self.path);
        }
        let (_, entry) = self.entry_for(file)?;
        let line_start = text[..entry.span().start].rfind(['\r', '\n']).map_or(0, |end| end + 1);
        let indent =
            &text[line_start..text.len() - text[line_start..].trim_start_matches(' ').len()];
        let line_break = self.line_break();
        let (before, after) = text.split_at(line_start);
        let text = format!(
            "{}{indent}# {name}: {key}{line_break}{}",
            self.without_comments_on(before, key),
            self.without_comments_on(after, key)
        );
        Self::parse(text, &self.path)
    }

    /// This configuration without the comments that name `recipient`, unless a rule still has it.
    pub(super) fn without_unused_name(self, recipient: &Recipient) -> Result<Self, Error> {
        let text = self.without_comments_on(self.text(), recipient.search_text());
        if text.contains(recipient.search_text()) {
            Ok(self)
        } else {
            Self::parse(text, &self.path)
        }
    }

    fn without_comments_on(&self, text: &str, key: &str) -> String {
        text.split_inclusive(self.line_break())
            .filter(|line| !(line.trim_start().starts_with('#') && line.contains(key)))
            .collect()
    }
}

fn split_comment(line: &str) -> (&str, &str) {
    line.strip_prefix('#')
        .map(|comment| ("", comment))
        .or(line.split_once(" #"))
        .unwrap_or((line, ""))
}

fn is_item(code: &str) -> bool {
    code.starts_with("- ") && !code.contains(": ")
}

fn bare(name: &str) -> &str {
    name.trim_matches([' ', ':', '=', '-', '#'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_from_each_usual_place() {
        let text = "creation_rules:\n  # ci: age1c\n  - age:\n      - age1a # laptop\n      # runner\n      - age1b\n      - age1c\n      - age1d\n";
        let config = SopsConfig::parse(text.to_owned(), "/.sops.yaml".as_ref()).unwrap();
        let [a, b, c, d] =
            ["age1a", "age1b", "age1c", "age1d"].map(|key| key.parse::<Recipient>().unwrap());
        assert_eq!(
            [&a, &b, &c, &d].map(|key| config.name_of(key)),
            [Some("laptop"), Some("runner"), Some("ci"), None]
        );
        let renamed = config.with_name("/f".as_ref(), &a, "desk").unwrap();
        assert_eq!(renamed.name_of(&a), Some("desk"));
        assert!(!renamed.without_recipient("/f".as_ref(), &a).unwrap().text().contains("desk"));
    }
}
