//! Which side of a merge conflict the user asked for.

use std::collections::HashMap;

use crate::yaml::Side;

/// Choices that cannot be followed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum ChoiceError {
    #[error("`{0}` is given for both --ours and --theirs")]
    Both(String),
    #[error("no conflict has `{0}` in its name")]
    Unused(String),
    #[error(
        "{0} and {1} are about one resource key; different sides would give one Secret the other's values"
    )]
    Mixed(String, String),
}

/// Parts of the names of conflicts, each with the side to take. `*` stands for every conflict.
#[derive(Debug)]
pub struct Choices<'a>(Vec<(&'a str, Side)>);

impl<'a> Choices<'a> {
    /// The choices of `--ours` and `--theirs`.
    pub fn new(ours: &'a [String], theirs: &'a [String]) -> Result<Self, ChoiceError> {
        if let Some(both) = ours.iter().find(|part| theirs.contains(part)) {
            return Err(ChoiceError::Both(both.clone()));
        }
        let of = |parts: &'a [String], side| parts.iter().map(move |part| (part.as_str(), side));
        Ok(Self(of(ours, Side::Ours).chain(of(theirs, Side::Theirs)).collect()))
    }

    /// The side for a conflict. The choice that reaches furthest into its name decides, and then
    /// the longest.
    pub fn side(&self, conflict: &str) -> Option<Side> {
        let matching = self
            .0
            .iter()
            .filter_map(|&(part, side)| Some(((reach(part, conflict)?, part.len()), side)));
        matching.max_by_key(|(rank, _)| *rank).map(|(_, side)| side)
    }

    /// Refuses a choice that fits none of `conflicts`, since it is misspelt.
    pub fn require_used(&self, conflicts: &[&str]) -> Result<(), ChoiceError> {
        let is_unused = |part: &str| {
            part != "*" && conflicts.iter().all(|conflict| reach(part, conflict).is_none())
        };
        self.0
            .iter()
            .find(|(part, _)| is_unused(part))
            .map_or(Ok(()), |(part, _)| Err(ChoiceError::Unused((*part).to_owned())))
    }
}

/// Refuses different sides for the entry, the values and the import block of one resource key.
pub fn require_one_side(settled: &[(&str, Side)]) -> Result<(), ChoiceError> {
    let mut first = HashMap::new();
    for &(name, side) in settled {
        let subject =
            ["secret_values.", "secrets.", "import."].iter().find_map(|part| name.split_once(part));
        if let Some(key) = subject.and_then(|(_, subject)| subject.rsplit('/').next())
            && let (other, other_side) = *first.entry(key).or_insert((name, side))
            && other_side != side
        {
            return Err(ChoiceError::Mixed(other.to_owned(), name.to_owned()));
        }
    }
    Ok(())
}

/// Where `part` last ends in `name`, as whole words between dots and slashes.
fn reach(part: &str, name: &str) -> Option<usize> {
    let words = |text: &str| format!(".{}.", text.replace('/', "."));
    if part == "*" {
        Some(0)
    } else {
        words(name).rfind(&words(part)).map(|start| start + part.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_choice_decides() {
        let (ours, theirs) = (["*", "tls.key"].map(String::from), ["db".to_owned()]);
        let choices = Choices::new(&ours, &theirs).unwrap();
        let sides = ["stage.db.tls.crt", "import.proc/db", "stage.db.tls.key", "stage.db2.k"]
            .map(|name| choices.side(name).unwrap());
        assert_eq!(sides, [Side::Theirs, Side::Theirs, Side::Ours, Side::Ours]);
        assert_eq!(
            choices.require_used(&["stage.db.k"]),
            Err(ChoiceError::Unused("tls.key".into()))
        );
        assert!(Choices::new(&ours, &ours).is_err());
    }
}
