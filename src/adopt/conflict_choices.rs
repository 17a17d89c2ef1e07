//! Which side of a merge conflict the user asked for.

use std::collections::HashMap;

use miette::Diagnostic;

use crate::yaml::Side;

#[derive(Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
pub enum ChoiceError {
    #[error("`{0}` is given for both --ours and --theirs")]
    Both(String),
    #[error("no conflict has `{0}` in its name")]
    Unused(String),
    #[error("nothing was written, because both sides changed these:\n{}", .0.join("\n"))]
    #[diagnostic(help(
        "choose for each with --ours KEY or --theirs KEY, where KEY is any part of its name"
    ))]
    Open(Vec<String>),
    #[error(
        "{0} and {1} are about one resource key; different sides would give one Secret the \
         other's values"
    )]
    Mixed(String, String),
}

/// Something that both sides changed.
#[derive(Debug)]
pub struct Conflict {
    /// The keys that lead to it, joined by dots.
    pub name: String,
    /// The side that stays, if one was chosen.
    pub side: Option<Side>,
}

/// Parts of the names of conflicts, each with the side to take. `*` stands for every conflict.
#[derive(Debug)]
pub struct ConflictChoices<'a>(Vec<(&'a str, Side)>);

impl<'a> ConflictChoices<'a> {
    /// The choices of `--ours` and `--theirs`.
    pub fn new(ours: &'a [String], theirs: &'a [String]) -> Result<Self, ChoiceError> {
        if let Some(both) = ours.iter().find(|part| theirs.contains(part)) {
            return Err(ChoiceError::Both(both.clone()));
        }
        let of = |parts: &'a [String], side| parts.iter().map(move |part| (part.as_str(), side));
        Ok(Self(of(ours, Side::Ours).chain(of(theirs, Side::Theirs)).collect()))
    }

    /// The side for a conflict. Where several choices match, the one that matches furthest to the
    /// right wins: for `stage.db.password`, `password` beats `db`. After that, the longer one wins.
    pub fn side(&self, conflict: &str) -> Option<Side> {
        let matching = self
            .0
            .iter()
            .filter_map(|&(part, side)| Some(((match_end(part, conflict)?, part.len()), side)));
        matching.max_by_key(|(rank, _)| *rank).map(|(_, side)| side)
    }

    /// Each conflict's name and side, if all are settled, and in a way that can be followed.
    pub fn settle<'c>(
        &self,
        conflicts: &'c [Conflict],
        values_path: &[String],
    ) -> Result<Vec<(&'c str, Side)>, ChoiceError> {
        self.require_used(&Vec::from_iter(
            conflicts.iter().map(|conflict| conflict.name.as_str()),
        ))?;
        let (mut settled, mut open) = (Vec::new(), Vec::new());
        for Conflict { name, side } in conflicts {
            match side {
                Some(side) => settled.push((name.as_str(), *side)),
                None => open.push(name.clone()),
            }
        }
        if !open.is_empty() {
            return Err(ChoiceError::Open(open));
        }
        require_one_side(&settled, values_path).map(|()| settled)
    }

    /// Refuses a choice that fits none of `conflicts`, since it is misspelt.
    fn require_used(&self, conflicts: &[&str]) -> Result<(), ChoiceError> {
        let is_unused = |part: &str| {
            part != "*" && conflicts.iter().all(|conflict| match_end(part, conflict).is_none())
        };
        self.0
            .iter()
            .find(|(part, _)| is_unused(part))
            .map_or(Ok(()), |(part, _)| Err(ChoiceError::Unused((*part).to_owned())))
    }
}

/// Refuses different sides for the entry, the values and the import block of one resource key.
fn require_one_side(settled: &[(&str, Side)], values_path: &[String]) -> Result<(), ChoiceError> {
    let values = values_path.join(".") + ".";
    let prefixes = [&values, "environments.{env}.secrets.", "{env}.import."];
    // Without `{env}` in the path of the values, their conflicts do not name an environment.
    let (is_by_env, mut first) = (values.contains("{env}"), HashMap::new());
    for &(name, side) in settled {
        let subject = prefixes.iter().find_map(|prefix| below(prefix, name));
        if let Some(key) =
            subject.and_then(|(env, subject)| Some((env, subject.rsplit('/').next()?)))
            && let (other, other_side) =
                *first.entry((Some(key.0).filter(|_| is_by_env), key.1)).or_insert((name, side))
            && other_side != side
        {
            return Err(ChoiceError::Mixed(other.to_owned(), name.to_owned()));
        }
    }
    Ok(())
}

/// The environment for which `name` starts with `prefix`, and the rest of it.
fn below<'a>(prefix: &str, name: &'a str) -> Option<(&'a str, &'a str)> {
    match prefix.split_once("{env}") {
        Some((start, end)) => name.strip_prefix(start)?.split_once(end),
        None => Some(("", name.strip_prefix(prefix)?)),
    }
}

/// Where `part` last ends in `name`, as whole words between dots and slashes.
fn match_end(part: &str, name: &str) -> Option<usize> {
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
        let choices = ConflictChoices::new(&ours, &theirs).unwrap();
        let sides = ["stage.db.tls.crt", "import.proc/db", "stage.db.tls.key", "stage.db2.k"]
            .map(|name| choices.side(name).unwrap());
        assert_eq!(sides, [Side::Theirs, Side::Theirs, Side::Ours, Side::Ours]);
        assert_eq!(
            choices.require_used(&["stage.db.k"]),
            Err(ChoiceError::Unused("tls.key".into()))
        );
        assert!(ConflictChoices::new(&ours, &ours).is_err());
    }

    #[test]
    fn an_entry_and_its_values_take_one_side_wherever_the_values_are_kept() {
        for path in ["environments.{env}.secret_values", "data.{env}", "{env}-values"] {
            let keys = Vec::from_iter(path.split('.').map(String::from));
            let values = |key| format!("{}.{key}", path.replace("{env}", "stage"));
            let entry = ("environments.stage.secrets.proc/cache", Side::Ours);
            let check = |key, side| require_one_side(&[entry, (&values(key), side)], &keys);
            assert!(check("cache", Side::Theirs).is_err(), "{path}");
            assert_eq!(check("cache", Side::Ours).and(check("db", Side::Theirs)), Ok(()));
        }
    }
}
