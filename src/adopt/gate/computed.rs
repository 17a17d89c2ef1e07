//! Spots computed values that cannot be meant. sadopt cannot know the right ones.

use memchr::memmem;

use crate::adopt::Hazard;
use crate::model::{SecretBytes, SecretKeyName};
use crate::terraform::PlannedSecret;

/// What an empty input leaves in a Docker configuration and in a URL.
const EMPTY_FIELDS: [&str; 3] = [r#""password":"""#, r#""username":"""#, ":@"];

/// A shorter mock output turns up inside real values by chance.
const SHORTEST_MOCK_PART: usize = 4;

/// The hazards of giving each of `keys` its value in `after`. `mocks` are the unit's `mock_outputs`.
pub fn hazards_of_computed(
    keys: &[SecretKeyName],
    present: Option<&PlannedSecret>,
    after: &PlannedSecret,
    mocks: &[String],
) -> Vec<Hazard> {
    let (mut emptied, mut mocked) = (Vec::new(), Vec::new());
    for key in keys {
        let Some(new) = after.bytes(key).map(SecretBytes::expose) else { continue };
        let old = present.and_then(|present| present.bytes(key)).map(SecretBytes::expose);
        if old.is_some_and(|old| empties(old, new)) {
            emptied.push(key.clone());
        } else if is_mock(old.unwrap_or_default(), new, mocks) {
            mocked.push(key.clone());
        }
    }
    let empties = (!emptied.is_empty()).then_some(Hazard::Empties { keys: emptied });
    empties
        .into_iter()
        .chain((!mocked.is_empty()).then_some(Hazard::WritesMock { keys: mocked }))
        .collect()
}

fn empties(old: &[u8], new: &[u8]) -> bool {
    (new.is_empty() && !old.is_empty()) || EMPTY_FIELDS.iter().any(|field| gains(old, new, field))
}

fn is_mock(old: &[u8], new: &[u8], mocks: &[String]) -> bool {
    let words = new.split(|byte| !byte.is_ascii_alphanumeric());
    let says_mock = words.into_iter().any(|word| word.eq_ignore_ascii_case(b"mock"));
    let is_output = |mock: &String| {
        new == mock.as_bytes() || (mock.len() >= SHORTEST_MOCK_PART && gains(old, new, mock))
    };
    (says_mock && gains(&old.to_ascii_lowercase(), &new.to_ascii_lowercase(), "mock"))
        || mocks.iter().any(is_output)
}

fn gains(old: &[u8], new: &[u8], part: &str) -> bool {
    memmem::find(new, part.as_bytes()).is_some() && memmem::find(old, part.as_bytes()).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_or_mock_input_is_seen_inside_a_value() {
        assert!(empties(b"pg://u:pw@db", b"pg://u:@db") && empties(b"pw", b""));
        assert!(!empties(b"pg://u:@old", b"pg://u:@new"));
        let mocks = ["placeholder".to_owned(), "x".to_owned()];
        for (new, expected) in
            [("pg://u:MOCK@db", true), ("a-placeholder", true), ("x", true), ("hammock-x", false)]
        {
            assert_eq!(is_mock(b"old", new.as_bytes(), &mocks), expected, "{new}");
        }
        assert!(!is_mock(b"http://mock:80", b"http://mock:81", &mocks));
    }
}
