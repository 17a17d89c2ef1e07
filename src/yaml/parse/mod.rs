//! Reading a text into a table of its nodes.

mod builder;

use granit_parser::{ErrorKind, Event, Marker, Parser, Span};

use self::builder::Builder;
use super::{Error, MAX_BYTES, Position};
use crate::yaml::table::Table;

const CONFLICT_MARKER: &str = "<<<<<<< ";
const NUL: &str = "a NUL character; the file is binary, or UTF-16 without a byte-order mark";

/// `max_key_chars` is how far the parser looks ahead for the colon after a key.
pub(super) fn table(text: &str, max_key_chars: usize) -> Result<Table, Error> {
    if text.len() > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    let outcome = build_table(text, max_key_chars);
    let is_suspect = match &outcome {
        Ok(table) => table.may_hide_markers,
        Err(error) => matches!(error, Error::Syntax { .. }),
    };
    match is_suspect.then(|| conflict_marker(text)).flatten() {
        Some(position) => Err(Error::ConflictMarkers { position }),
        None => outcome.map_err(|error| blame_no_break_space(text, error)),
    }
}

/// Text pasted from a web page looks right and is not, and the parser notices a line later.
fn blame_no_break_space(text: &str, error: Error) -> Error {
    let Error::Syntax { position, .. } = error else {
        return error;
    };
    let near = text.lines().enumerate().take(position.line).skip(position.line.saturating_sub(2));
    let mut found =
        near.filter_map(|(index, line)| Some((index, line.chars().position(|c| c == '\u{a0}')?)));
    found.next().map_or(error, |(line, column)| Error::Syntax {
        position: Position { line: line + 1, column: column + 1 },
        problem: "a no-break space stands where YAML needs a plain one".to_owned(),
    })
}

/// Where the first conflict that git marked in a text of any kind begins.
pub fn conflict_marker(text: &str) -> Option<Position> {
    let index = text.lines().position(|line| line.starts_with(CONFLICT_MARKER))?;
    Some(Position { line: index + 1, column: 1 })
}

fn build_table(text: &str, max_key_chars: usize) -> Result<Table, Error> {
    let mut builder = Builder::new(text);
    for event in events(text, max_key_chars) {
        let (event, span) = event?;
        builder.event(event, &span)?;
    }
    Ok(builder.into_table())
}

fn events(
    text: &str,
    max_key_chars: usize,
) -> impl Iterator<Item = Result<(Event<'_>, Span), Error>> {
    let options = granit_parser::options! {
        max_buffered_comment_events: usize::MAX,
        simple_key_max_lookahead: max_key_chars,
        block_scalar_eof_without_line_feed: true,
    };
    Parser::new_from_str_with_options(text, options).map(|event| {
        event.map_err(|error| match error.kind() {
            ErrorKind::RecursionLimitExceeded => {
                Error::TooDeep { position: position(error.marker()) }
            }
            ErrorKind::UnexpectedCharacter { character: '\0' } => syntax(error.marker(), NUL),
            ErrorKind::UnexpectedCharacter { .. } => {
                syntax(error.marker(), "a character that is not allowed here")
            }
            _ => syntax(error.marker(), &error.info()),
        })
    })
}

fn position(marker: &Marker) -> Position {
    Position { line: marker.line(), column: marker.col() + 1 }
}

fn syntax(marker: &Marker, problem: &str) -> Error {
    Error::Syntax { position: position(marker), problem: problem.to_owned() }
}
