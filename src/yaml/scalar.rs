//! The type that a bare scalar has for sops, for Terraform and in the core schema.

use serde_json::{Number, Value};

/// A scalar as Go's YAML library, and so sops, reads it.
#[derive(Clone, PartialEq)]
pub enum Scalar<'a> {
    /// `null`, `~` or nothing.
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    /// A date or a time, in RFC 3339 form.
    Time(String),
    Str(&'a str),
}

impl<'a> Scalar<'a> {
    /// Reads a scalar that has no quotes.
    pub(crate) fn of_plain(text: &'a str) -> Self {
        match text {
            _ if is_null(text) => Self::Null,
            "true" | "True" | "TRUE" => Self::Bool(true),
            "false" | "False" | "FALSE" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ if !starts_as_number(text) => Self::Str(text),
            _ => {
                let digits = text.replace('_', "");
                (time(text).map(Self::Time))
                    .or_else(|| integer(&digits).map(Self::Int))
                    .or_else(|| float(&digits).filter(|n| n.is_finite()).map(Self::Float))
                    .unwrap_or(Self::Str(text))
            }
        }
    }
}

/// What Terraform's `yamldecode` or sops would take `text` for if it had no quotes, such as
/// "a number". `None` means that both read it as a string.
pub fn misread_as(text: &str) -> Option<&'static str> {
    match Scalar::of_plain(text) {
        Scalar::Null => Some("null"),
        Scalar::Bool(_) => Some("a boolean"),
        Scalar::Int(_) | Scalar::Float(_) => Some("a number"),
        Scalar::Time(_) => Some("a date"),
        Scalar::Str(_) if terraform_boolean(text).is_some() => Some("a boolean"),
        // Terraform's numbers have no upper bound.
        Scalar::Str(_) if starts_as_number(text) => {
            let digits = text.replace('_', "");
            let (radix, magnitude) = radix(&digits);
            let is_whole = !magnitude.is_empty() && magnitude.chars().all(|c| c.is_digit(radix));
            (is_whole || float(&digits).is_some()).then_some("a number")
        }
        Scalar::Str(_) => None,
    }
}

/// The boolean that Terraform's `yamldecode` takes a bare scalar for. It has those of YAML 1.1.
pub fn terraform_boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => {
            Some(true)
        }
        "false" | "False" | "FALSE" | "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => {
            Some(false)
        }
        _ => None,
    }
}

pub(super) fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

/// A bare scalar in the core schema, which has no dates, digit separators or `0755` octals.
pub(super) fn core_json(text: &str) -> Value {
    let number = match Scalar::of_plain(text) {
        Scalar::Null => return Value::Null,
        Scalar::Bool(value) => return value.into(),
        Scalar::Int(value) if text.starts_with("0x") || text.starts_with("0o") => {
            if text.contains('_') { None } else { Number::from_i128(value) }
        }
        Scalar::Int(_) | Scalar::Float(_) => (text.parse().ok().and_then(Number::from_i128))
            .or_else(|| float(text).and_then(Number::from_f64)),
        Scalar::Time(_) | Scalar::Str(_) => None,
    };
    number.map_or_else(|| text.into(), Value::Number)
}

fn starts_as_number(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.'))
}

/// The base that a whole number is written in, and its digits.
fn radix(text: &str) -> (u32, &str) {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    }
}

fn integer(text: &str) -> Option<i128> {
    let (radix, digits) = radix(text);
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    Some(i128::from(magnitude) * if text.starts_with('-') { -1 } else { 1 })
}

fn float(text: &str) -> Option<f64> {
    // Rust also reads the words `inf` and `nan`.
    let is_numeric = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
    is_numeric.then(|| text.parse().ok())?
}

/// `2024-1-2`, `2024-01-02 03:04:05.60` or `2024-01-02T03:04:05+03:00`, as RFC 3339.
fn time(text: &str) -> Option<String> {
    fn three(text: &str, separator: char, first_width: usize) -> Option<[i16; 3]> {
        let parts: [&str; 3] = text.split(separator).collect::<Vec<_>>().try_into().ok()?;
        let number = |part: &str, width: usize| {
            let fits = part.len() <= width && part.bytes().all(|byte| byte.is_ascii_digit());
            if fits { part.parse().ok() } else { None }
        };
        Some([number(parts[0], first_width)?, number(parts[1], 2)?, number(parts[2], 2)?])
    }

    text.as_bytes().get(4).filter(|&&byte| byte == b'-')?;
    let (date, clock, zone) = match (text.split_once(['T', 't']), text.split_once(' ')) {
        (Some((date, rest)), _) => {
            let (clock, zone) = rest.split_at(rest.find(['Z', '+', '-'])?);
            (date, clock, zone)
        }
        (None, Some((date, clock))) => (date, clock, "Z"),
        (None, None) => (text, "0:0:0", "Z"),
    };
    let (clock, fraction) = clock.split_once('.').unwrap_or((clock, "0"));
    let [year, month, day] = three(date, '-', 4)?;
    let [hour, minute, second] = three(clock, ':', 2)?;
    let (h, m, s) = (hour as i8, minute as i8, second as i8);
    let whole = jiff::civil::DateTime::new(year, month as i8, day as i8, h, m, s, 0).ok()?;
    let zone = match zone.as_bytes() {
        b"Z" | b"+00:00" | b"-00:00" => "Z",
        [b'+' | b'-', b'0'..=b'2', b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9'] => zone,
        _ => return None,
    };
    if fraction.is_empty() || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let fraction = fraction[..fraction.len().min(9)].trim_end_matches('0');
    let point = if fraction.is_empty() { "" } else { "." };
    Some(format!("{whole}{point}{fraction}{zone}"))
}
