//! A `.env` file, as `kubectl create secret --from-env-file` reads it.
//!
//! kubectl knows no quotes, escapes, variables or trailing comments: a value is the rest of its
//! line. The dotenv crates all interpret those, and so would give other bytes.

use std::fmt;

use miette::Diagnostic;
use zeroize::Zeroizing;

use crate::model::{SecretBytes, SecretKeyName};
use crate::text::{self, EncodingError};

/// No variant holds any of the line, which may be part of a value.
#[derive(Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
pub enum EnvFileError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Encoding(#[from] EncodingError),
    #[error("line {0} starts with `export`, which is for a shell")]
    #[diagnostic(help("write each line as KEY=VALUE"))]
    Export(usize),
    #[error("line {0} is not KEY=VALUE")]
    #[diagnostic(help(
        "a key has only letters, digits, '-', '_' and '.', and no space before the '='; a value \
         of several lines needs --from-file"
    ))]
    Line(usize),
    #[error("the comment on line {0} ends in a lone carriage return, and so hides what follows")]
    #[diagnostic(help("save the file with LF or CRLF line endings"))]
    CarriageReturn(usize),
}

/// One key of the file.
#[derive(Debug)]
pub struct EnvLine {
    pub number: usize,
    pub key: SecretKeyName,
    pub value: SecretBytes,
    pub surprise: Option<Surprise>,
}

/// Something in a line that a shell or a dotenv library would read otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Surprise {
    Quotes,
    Comment,
    Space,
    CarriageReturn,
    UnsetVariable,
}

/// The keys of a file. A line with no `=` takes its value from `variable`.
pub fn read_env_file(
    bytes: &[u8],
    variable: impl Fn(&str) -> Option<SecretBytes>,
) -> Result<Vec<EnvLine>, EnvFileError> {
    let (text, mut lines) = (Zeroizing::new(text::decode(bytes)?), Vec::new());
    for (number, line) in (1..).zip(text.split('\n')) {
        let line = line.strip_suffix('\r').unwrap_or(line).trim_start();
        if line.starts_with('#') && line.trim_end().contains('\r') {
            return Err(EnvFileError::CarriageReturn(number));
        } else if line.is_empty() || line.starts_with('#') {
            continue;
        } else if line.starts_with("export ") {
            return Err(EnvFileError::Export(number));
        }
        let (key, value) =
            line.split_once('=').map_or((line, None), |(key, value)| (key, Some(value)));
        let key: SecretKeyName = key.parse().map_err(|_| EnvFileError::Line(number))?;
        let (value, surprise) = match value {
            Some(value) => (value.to_owned().into(), Surprise::in_value(value)),
            None => match variable(key.as_str()) {
                Some(value) => (value, None),
                None => (SecretBytes::default(), Some(Surprise::UnsetVariable)),
            },
        };
        lines.push(EnvLine { number, key, value, surprise });
    }
    Ok(lines)
}

impl Surprise {
    fn in_value(value: &str) -> Option<Self> {
        let signs = [
            (value.contains('\r'), Self::CarriageReturn),
            (value.starts_with(['"', '\'']), Self::Quotes),
            (value.contains(" #"), Self::Comment),
            (value.trim() != value, Self::Space),
        ];
        signs.into_iter().find_map(|(is_there, surprise)| is_there.then_some(surprise))
    }
}

impl fmt::Display for Surprise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Quotes => "the quotes are part of the value",
            Self::Comment => "the `#` and what follows it are part of the value",
            Self::Space => "the white space around the value is part of it",
            Self::CarriageReturn => "a lone carriage return ends no line, and is part of the value",
            Self::UnsetVariable => {
                "with no `=` and no such variable, the whole line is a key, and its value is empty"
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<EnvLine>, EnvFileError> {
        read_env_file(text.as_bytes(), |name| (name == "SET").then(|| "x".to_owned().into()))
    }

    #[test]
    fn what_another_reader_would_take_otherwise_is_pointed_out() {
        use Surprise::*;
        let lines = read("A=\"b\"\nB=b # c\nC=b \nD=b\rE=c\nUNSET\nSET\nF=a#b=c\r\n").unwrap();
        assert_eq!(
            Vec::from_iter(lines.iter().map(|line| line.surprise)),
            [
                Some(Quotes),
                Some(Comment),
                Some(Space),
                Some(CarriageReturn),
                Some(UnsetVariable),
                None,
                None
            ]
        );
    }

    #[test]
    fn a_bad_line_is_named_by_its_number() {
        assert_eq!(read("# a\n\nexport A=b").unwrap_err(), EnvFileError::Export(3));
        assert_eq!(read("# a\rA=b\r").unwrap_err(), EnvFileError::CarriageReturn(1));
        for line in ["A = b", "=b", "A: b", "-----END KEY-----"] {
            assert_eq!(read(line).unwrap_err(), EnvFileError::Line(1));
        }
    }
}
