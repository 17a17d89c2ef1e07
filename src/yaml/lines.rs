//! Moving through YAML text by lines, blanks and comments. Offsets are in bytes.

fn is_break(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

#[derive(Clone, Copy)]
pub(super) struct Lines<'a>(pub &'a str);

impl<'a> Lines<'a> {
    pub fn byte(self, at: usize) -> Option<u8> {
        self.0.as_bytes().get(at).copied()
    }

    /// The first offset from `at` whose byte fails `test`.
    pub fn skip(self, at: usize, test: impl Fn(&u8) -> bool) -> usize {
        let rest = self.0.as_bytes().get(at..).unwrap_or_default();
        at + rest.iter().take_while(|byte| test(byte)).count()
    }

    pub fn skip_spaces(self, at: usize) -> usize {
        self.skip(at, |byte| matches!(byte, b' ' | b'\t'))
    }

    /// Skips white space and comments, up to the next token.
    pub fn next_token(self, mut at: usize) -> usize {
        loop {
            at = self.skip(at, u8::is_ascii_whitespace);
            if self.byte(at) != Some(b'#') {
                return at;
            }
            at = self.end(at);
        }
    }

    /// The start of the line that holds `at`.
    pub fn start(self, at: usize) -> usize {
        self.0.as_bytes()[..at].iter().rposition(is_break).map_or(0, |line_break| line_break + 1)
    }

    /// The end of the line that holds `at`, before its line break.
    pub fn end(self, at: usize) -> usize {
        let rest = self.0.as_bytes().get(at..).unwrap_or_default();
        at + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())
    }

    /// The end of the line above the one that holds `at`.
    pub fn end_above(self, at: usize) -> Option<usize> {
        let before = &self.0[..self.start(at)];
        let above = before.strip_suffix("\r\n").or_else(|| before.strip_suffix(['\n', '\r']));
        above.map(str::len)
    }

    /// The start of the line below the one that holds `at`.
    pub fn start_below(self, at: usize) -> Option<usize> {
        let end = self.end(at);
        let width = if self.0[end..].starts_with("\r\n") { 2 } else { 1 };
        (end < self.0.len()).then_some(end + width)
    }

    pub fn column(self, at: usize) -> usize {
        at - self.start(at)
    }

    /// Whether only indentation precedes `at` on its line.
    pub fn begins_line(self, at: usize) -> bool {
        let before = self.0[..at].trim_end_matches([' ', '\t']);
        before.is_empty() || before.ends_with(['\n', '\r'])
    }

    /// Whether at most a comment follows `at` on its line.
    pub fn ends_line(self, at: usize) -> bool {
        matches!(self.byte(self.skip_spaces(at)), None | Some(b'#' | b'\n' | b'\r'))
    }

    /// Whether the line that holds `at` has only white space.
    pub fn is_blank(self, at: usize) -> bool {
        self.begins_line(at) && self.skip_spaces(at) == self.end(at)
    }

    /// The end of the last line of an entry whose content ends at `at`. The comments below it
    /// belong to it as long as they are indented past its `column`.
    pub fn entry_end(self, at: usize, column: usize) -> usize {
        let mut end = self.end(at);
        let mut line = end;
        while let Some(start) = self.start_below(line) {
            line = self.skip_spaces(start);
            if self.byte(line) == Some(b'#') && line - start > column {
                end = self.end(line);
            } else if !self.is_blank(line) {
                break;
            }
        }
        end
    }

    pub fn line_break(self) -> &'a str {
        self.start_below(0).map_or("\n", |second| &self.0[self.end(0)..second])
    }

    pub fn starts(self) -> impl Iterator<Item = usize> + 'a {
        std::iter::successors(Some(0), move |&start| self.start_below(start))
    }
}
