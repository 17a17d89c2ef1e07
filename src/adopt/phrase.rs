//! Parts of messages: lists of names, and the name that a misspelt one was meant to be.

use std::fmt::Display;

/// Names in backticks, separated by commas. A long list ends in a count.
pub fn listed<T: Display>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 8;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| format!("`{name}`")).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// "1 Secret" or "2 Secrets".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Several findings as one sentence.
pub fn joined<T: Display>(findings: impl IntoIterator<Item = T>) -> String {
    let findings: Vec<_> = findings.into_iter().map(|finding| finding.to_string()).collect();
    findings.join("; ")
}

/// The one of `known` that `name` misses by case, separators, or one typo. A long name may have two
/// typos.
pub fn nearest<T: AsRef<str>>(name: &str, known: impl IntoIterator<Item = T>) -> Option<T> {
    let bare = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let name = bare(name);
    let typos = if name.len() < 9 { 1 } else { 2 };
    let candidates = known.into_iter().map(|candidate| (bare(candidate.as_ref()), candidate));
    (candidates.filter(|(other, _)| other.len().abs_diff(name.len()) <= typos))
        .map(|(other, candidate)| (strsim::osa_distance(&name, &other), candidate))
        .filter(|(distance, _)| *distance <= typos)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_miss_has_a_nearest_name() {
        let meant = |name| nearest(name, ["name", "labels", "replicationFactor"]);
        assert_eq!(meant("lables"), Some("labels"));
        assert_eq!(meant("replication_factor"), Some("replicationFactor"));
        assert_eq!(meant("team"), None);
    }
}
