//! Which Secrets a command is about.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use globset::{Glob, GlobMatcher};
use miette::Diagnostic;

use crate::cluster::Query;
use crate::model::{LabelSelector, NameError, Namespace, Secret, SecretName, SecretRef};

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum SelectorError {
    #[error(transparent)]
    Name(#[from] NameError),
    #[error(transparent)]
    Glob(#[from] globset::Error),
    #[error("`{0}` has no namespace")]
    #[diagnostic(help("write it as namespace/{0}, or add -n NAMESPACE or -A"))]
    NoNamespace(String),
    #[error("`{0}` is outside the namespaces given with -n")]
    OutsideNamespaces(String),
    #[error("--exclude {0} may mean the namespace or a name")]
    #[diagnostic(help("write '{0}/*' or '*/{0}'"))]
    AmbiguousExclusion(String),
    #[error("`{pattern}` matches no {among}{}", if *.has_labels { " with those labels" } else { "" })]
    NoMatch { pattern: String, among: &'static str, has_labels: bool },
}

#[derive(Clone, Debug)]
enum Part<T> {
    Exact(T),
    Glob(GlobMatcher),
}

impl<T: FromStr<Err = NameError> + Borrow<str>> Part<T> {
    fn parse(text: &str) -> Result<Self, SelectorError> {
        Ok(if text.contains(['*', '?', '[', '{']) {
            Self::Glob(Glob::new(text)?.compile_matcher())
        } else {
            Self::Exact(text.parse()?)
        })
    }

    fn exact(&self) -> Option<&T> {
        match self {
            Self::Exact(name) => Some(name),
            Self::Glob(_) => None,
        }
    }

    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Exact(exact) => exact.borrow() == name,
            Self::Glob(glob) => glob.is_match(name),
        }
    }
}

/// `namespace/name` or a bare name. Either part may be a glob.
#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    namespace: Option<Part<Namespace>>,
    name: Part<SecretName>,
}

impl FromStr for Pattern {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        let (namespace, name) =
            text.split_once('/').map_or((None, text), |(ns, name)| (Some(ns), name));
        Ok(Self {
            text: text.to_owned(),
            namespace: namespace.map(Part::parse).transpose()?,
            name: Part::parse(name)?,
        })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Pattern {
    pub fn is_glob(&self) -> bool {
        self.name.exact().is_none()
            || self.namespace.as_ref().is_some_and(|part| part.exact().is_none())
    }

    pub fn matches(&self, secret: &SecretRef) -> bool {
        self.name.matches(secret.name.as_str())
            && (self.namespace.as_ref())
                .is_none_or(|namespace| namespace.matches(secret.namespace.as_str()))
    }

    /// The Secrets that it names outright, where a bare name is in each of `namespaces`.
    fn named(&self, namespaces: &[Namespace]) -> Option<Vec<SecretRef>> {
        let name = self.name.exact()?;
        let namespaces = match &self.namespace {
            Some(namespace) => std::slice::from_ref(namespace.exact()?),
            None if namespaces.is_empty() => return None,
            None => namespaces,
        };
        let reference =
            |namespace: &Namespace| SecretRef { namespace: namespace.clone(), name: name.clone() };
        Some(namespaces.iter().map(reference).collect())
    }
}

/// Patterns, narrowed by namespaces, labels and exclusions. With no patterns, everything.
#[derive(Debug, Default)]
pub struct Selector {
    /// The Secrets named outright. A set, since a script may name thousands.
    named: BTreeSet<SecretRef>,
    globs: Vec<Pattern>,
    namespaces: Vec<Namespace>,
    labels: Option<LabelSelector>,
    exclude: Vec<Pattern>,
}

impl Selector {
    pub fn new(
        patterns: Vec<Pattern>,
        namespaces: Vec<Namespace>,
        labels: Option<LabelSelector>,
        exclude: Vec<Pattern>,
    ) -> Result<Self, SelectorError> {
        let mut selector = Self { namespaces, labels, exclude, ..Self::default() };
        for pattern in patterns {
            let namespace = pattern.namespace.as_ref().and_then(Part::exact);
            if namespace.is_some_and(|namespace| !selector.covers(namespace)) {
                return Err(SelectorError::OutsideNamespaces(pattern.text));
            }
            match pattern.named(&selector.namespaces) {
                Some(named) => selector.named.extend(named),
                None => selector.globs.push(pattern),
            }
        }
        Ok(selector)
    }

    /// Refuses a pattern that would reach into every namespace without saying so.
    pub fn require_namespaces(&self) -> Result<(), SelectorError> {
        match self.globs.iter().find(|pattern| pattern.namespace.is_none()) {
            Some(bare) if self.namespaces.is_empty() => {
                Err(SelectorError::NoNamespace(bare.text.clone()))
            }
            _ => Ok(()),
        }
    }

    /// Whether the user spelt out this very Secret.
    pub fn names(&self, secret: &SecretRef) -> bool {
        self.named.contains(secret)
    }

    /// The Secrets that the user spelt out.
    pub fn named(&self) -> Vec<SecretRef> {
        self.named.iter().filter(|secret| self.matches(secret)).cloned().collect()
    }

    /// The names that selected Secrets can have, or `None` for any.
    pub fn exact_names(&self) -> Option<BTreeSet<SecretName>> {
        let bare = self.globs.iter().map(|pattern| pattern.name.exact().cloned());
        let names: Option<BTreeSet<_>> =
            bare.chain(self.named.iter().map(|secret| Some(secret.name.clone()))).collect();
        names.filter(|names| !names.is_empty())
    }

    /// What to list in order to find the rest, or `None` if every Secret is named.
    pub fn query(&self) -> Option<Query> {
        if self.globs.is_empty() && !self.named.is_empty() {
            return None;
        }
        let spelt_out: Option<BTreeSet<_>> = (self.globs.iter())
            .map(|pattern| pattern.namespace.as_ref()?.exact().cloned())
            .collect();
        let namespaces = match spelt_out.filter(|namespaces| !namespaces.is_empty()) {
            Some(namespaces) => namespaces.into_iter().collect(),
            None => self.namespaces.clone(),
        };
        Some(Query {
            namespaces: (!namespaces.is_empty()).then_some(namespaces),
            label_selector: self.labels.as_ref().map(ToString::to_string),
        })
    }

    /// The namespaces that selected Secrets can be in, or `None` for any.
    pub fn namespaces(&self) -> Option<Vec<Namespace>> {
        let listed = self.query().map_or(Some(Vec::new()), |query| query.namespaces)?;
        let named = self.named.iter().map(|secret| secret.namespace.clone());
        Some(named.chain(listed).collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// Whether the name is selected, whatever the labels.
    pub fn matches(&self, secret: &SecretRef) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(secret));
        let everything = self.named.is_empty() && self.globs.is_empty();
        (everything || self.names(secret) || any(&self.globs))
            && self.covers(&secret.namespace)
            && !any(&self.exclude)
    }

    pub fn selects(&self, secret: &Secret) -> bool {
        self.matches(&secret.reference) && self.matches_labels(&secret.metadata.labels)
    }

    pub fn has_labels(&self) -> bool {
        self.labels.is_some()
    }

    pub fn matches_labels(&self, labels: &std::collections::BTreeMap<String, String>) -> bool {
        self.labels.as_ref().is_none_or(|selector| selector.matches(labels))
    }

    /// Refuses a name, glob or namespace that matches none of `secrets`. A misspelt one must not
    /// pass for an empty success.
    pub fn require_matches(
        &self,
        secrets: &BTreeSet<&SecretRef>,
        among: &'static str,
    ) -> Result<(), SelectorError> {
        self.require_clear_exclusions(secrets.iter().copied())?;
        let absent = self.named().into_iter().find(|secret| !secrets.contains(secret));
        let unmatched = |pattern: &&Pattern| !secrets.iter().any(|secret| pattern.matches(secret));
        let empty =
            |namespace: &&Namespace| !secrets.iter().any(|secret| secret.namespace == **namespace);
        let pattern = (absent.map(|secret| secret.to_string()))
            .or_else(|| self.globs.iter().find(unmatched).map(ToString::to_string))
            .or_else(|| {
                self.namespaces.iter().find(empty).map(|namespace| format!("-n {namespace}"))
            });
        pattern.map_or(Ok(()), |pattern| {
            Err(SelectorError::NoMatch { pattern, among, has_labels: self.has_labels() })
        })
    }

    /// Refuses `--exclude kube-system` and the like. Without a slash it excludes a Secret's name, but
    /// if it matches some of the namespaces of `secrets`, the user most likely means the namespace.
    pub fn require_clear_exclusions<'a>(
        &self,
        secrets: impl Iterator<Item = &'a SecretRef>,
    ) -> Result<(), SelectorError> {
        let bare =
            Vec::from_iter(self.exclude.iter().filter(|pattern| pattern.namespace.is_none()));
        if bare.is_empty() {
            return Ok(());
        }
        let selected = secrets.filter(|secret| self.matches(secret));
        let namespaces: BTreeSet<_> = selected.map(|secret| secret.namespace.as_str()).collect();
        let ambiguous = bare.into_iter().find(|pattern| {
            let fitting = namespaces.iter().filter(|namespace| pattern.name.matches(namespace));
            (1..namespaces.len()).contains(&fitting.count())
        });
        ambiguous
            .map_or(Ok(()), |pattern| Err(SelectorError::AmbiguousExclusion(pattern.to_string())))
    }

    fn covers(&self, namespace: &Namespace) -> bool {
        self.namespaces.is_empty() || self.namespaces.contains(namespace)
    }
}

#[cfg(test)]
impl Selector {
    /// The selector of these patterns, namespaces and exclusions.
    pub(crate) fn example(patterns: &[&str], namespaces: &[&str], exclude: &[&str]) -> Self {
        fn all<T: FromStr<Err: fmt::Debug>>(texts: &[&str]) -> Vec<T> {
            texts.iter().map(|text| text.parse().unwrap()).collect()
        }
        Self::new(all(patterns), all(namespaces), None, all(exclude)).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(selector: &Selector) -> Vec<&'static str> {
        let mut all = vec!["a/db", "a/db.tls", "a/web", "b/db"];
        all.retain(|secret| selector.matches(&secret.parse().unwrap()));
        all
    }

    #[test]
    fn patterns_are_narrowed_by_namespaces_and_exclusions() {
        assert_eq!(selected(&Selector::example(&["*/db"], &[], &[])), ["a/db", "b/db"]);
        assert_eq!(selected(&Selector::example(&["db*"], &["a"], &[])), ["a/db", "a/db.tls"]);
        assert_eq!(selected(&Selector::example(&[], &[], &["b/*", "*.tls"])), ["a/db", "a/web"]);
    }

    #[test]
    fn only_what_is_not_named_is_listed() {
        let namespaces = |selector: Selector| {
            selector.query().map(|query| query.namespaces.map(|all| all.len()))
        };
        assert_eq!(namespaces(Selector::example(&["db", "a/web"], &["a"], &[])), None);
        assert_eq!(namespaces(Selector::example(&["a/*", "b/db"], &[], &[])), Some(Some(1)));
        assert_eq!(namespaces(Selector::example(&["a/*", "b*/db"], &[], &[])), Some(None));
    }
}
