//! Rows that line up in a terminal, and that Markdown can take as they are.

use std::fmt::Write;

use anstyle::Style;
use dialoguer::console::measure_text_width;

use crate::cli::{FAINT, PLAIN, printable};

/// The narrowest that the last column may get before rows are stacked instead.
const MIN_LAST_COLUMN: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub text: String,
    /// The whole text is a name. Otherwise it is a sentence, with any names in backticks.
    pub is_name: bool,
    style: Style,
}

impl Cell {
    pub fn name(name: impl ToString) -> Self {
        Self { is_name: true, ..Self::prose(name) }
    }

    pub fn prose(sentence: impl ToString) -> Self {
        Self::styled(sentence, PLAIN)
    }

    pub fn styled(sentence: impl ToString, style: Style) -> Self {
        Self { text: sentence.to_string(), is_name: false, style }
    }
}

#[derive(Debug)]
pub struct Table {
    pub headings: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new<const N: usize>(
        headings: [&'static str; N],
        rows: impl IntoIterator<Item = [Cell; N]>,
    ) -> Self {
        Self {
            headings: headings.map(String::from).into(),
            rows: rows.into_iter().map(Vec::from).collect(),
        }
    }

    /// The rows in columns or, where those would not fit in `width`, one cell to a line.
    pub fn to_text(&self, width: Option<usize>) -> String {
        if self.rows.is_empty() {
            return String::new();
        }
        let headings: Vec<_> =
            self.headings.iter().map(|name| Cell::styled(name.to_uppercase(), FAINT)).collect();
        let rows = || [&headings].into_iter().chain(&self.rows);
        let mut widths = vec![0; headings.len()];
        for row in rows() {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = text_width(&printable(&cell.text)).max(*width);
            }
        }
        let last = widths.pop().unwrap_or_default().min(MIN_LAST_COLUMN);
        let needed = widths.iter().map(|width| width + 2).sum::<usize>() + last;
        let stacked = width.is_some_and(|width| needed > width);

        let mut out = String::new();
        for row in rows().skip(usize::from(stacked)) {
            let mut gap = String::new();
            for (column, Cell { text, style, .. }) in row.iter().enumerate() {
                let text = printable(text);
                if !text.is_empty() {
                    let _ = write!(out, "{gap}{style}{text}{style:#}");
                    gap.clear();
                }
                if stacked {
                    gap.replace_range(.., "\n  ");
                } else if let Some(width) = widths.get(column) {
                    gap.extend(std::iter::repeat_n(' ', width + 2 - text_width(&text)));
                }
            }
            out.push('\n');
        }
        out
    }
}

fn text_width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { measure_text_width(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_terminal_gets_stacked_rows() {
        let rows =
            [["proc/kafka", "", "one"], ["a/b", "drifted", "two"]].map(|row| row.map(Cell::prose));
        let table = Table::new(["Secret", "State", "Why"], rows);
        let text = |width| anstream::adapter::strip_str(&table.to_text(width)).to_string();
        assert_eq!(
            text(None),
            "SECRET      STATE    WHY\nproc/kafka           one\na/b         drifted  two\n"
        );
        assert_eq!(text(Some(20)), "proc/kafka\n  one\na/b\n  drifted\n  two\n");
    }
}
