//! The values of a file in the order of its MAC, each with the path that it is encrypted for.

use std::borrow::Cow;
use std::ops::Range;

use super::cipher::{Ciphertext, ValueType};
use super::rule::Scope;
use super::{Error, METADATA_KEY, Rule};
use crate::yaml::{Document, Node, Scalar};

/// Every value is decrypted together with its path, so that needs a bound.
const MAX_PATH_BYTES: usize = 8192;

/// A node with nothing inside it.
pub(super) struct Leaf {
    pub span: Range<usize>,
    /// Where its path is in [`Leaves::paths`].
    pub path: Range<usize>,
    /// Where its plaintext is in the one buffer that holds all plaintexts.
    pub plain: Range<usize>,
    /// `None` for a null or an empty collection.
    pub kind: Option<ValueType>,
    pub is_encrypted: bool,
}

pub(super) enum Stored<'a> {
    Ciphertext(Ciphertext<'a>),
    Clear(Cow<'a, str>),
}

#[derive(Default)]
pub(super) struct Leaves {
    pub all: Vec<Leaf>,
    /// For each node up to the last leaf, how many leaves come before it.
    places: Vec<u32>,
    paths: String,
}

impl Leaves {
    pub fn path(&self, leaf: &Leaf) -> &str {
        &self.paths[leaf.path.clone()]
    }

    /// The indices in [`Self::all`] of the leaves within the nodes with these `numbers`.
    pub fn within(&self, numbers: Range<usize>) -> Range<usize> {
        let place =
            |number| self.places.get(number).map_or(self.all.len(), |&at: &u32| at as usize);
        place(numbers.start)..place(numbers.end)
    }

    pub fn of(&self, node: Node<'_>) -> Option<&Leaf> {
        if node.numbers().len() == 1 { self.all[self.within(node.numbers())].first() } else { None }
    }

    pub fn plain_len(&self) -> usize {
        self.all.last().map_or(0, |leaf| leaf.plain.end)
    }
}

pub(super) struct LeafWalk<'a> {
    document: &'a Document,
    path: String,
    pub leaves: Leaves,
    pub stored: Vec<Stored<'a>>,
    /// The values that the rule encrypts, but that are in clear.
    pub in_clear: Vec<Node<'a>>,
}

impl<'a> LeafWalk<'a> {
    pub fn of(document: &'a Document, rule: &Rule) -> Result<Self, Error> {
        let mut walk = Self {
            document,
            path: String::new(),
            leaves: Leaves::default(),
            stored: Vec::new(),
            in_clear: Vec::new(),
        };
        for root in document.roots().filter(|root| !root.is_null()) {
            if !root.is_map() {
                return Err(Error::malformed(
                    root,
                    "sops reads only maps, but another document starts",
                ));
            }
            for (key, value) in root.own_entries().filter(|&(key, _)| !is_metadata(key)) {
                walk.entry(key, value, rule.top())?;
            }
        }
        Ok(walk)
    }

    fn entry(&mut self, key: Node<'a>, value: Node<'a>, scope: Scope<'_>) -> Result<(), Error> {
        let Some(Scalar::Str(name)) = key.scalar() else {
            return Err(Error::KeyNotString { position: key.position() });
        };
        let parent = self.path.len();
        self.path.extend([name, ":"]);
        if self.path.len() > MAX_PATH_BYTES {
            return Err(Error::malformed(
                key,
                format!("the keys add up to over {MAX_PATH_BYTES} bytes"),
            ));
        }
        self.visit(value, scope.below(name).commented(self.document, key, value))?;
        self.path.truncate(parent);
        Ok(())
    }

    fn visit(&mut self, node: Node<'a>, scope: Scope<'_>) -> Result<(), Error> {
        if node.numbers().len() == 1 {
            return self.leaf(node, scope.is_encrypted());
        }
        for (key, value) in node.own_entries() {
            self.entry(key, value, scope)?;
        }
        node.items()
            .try_for_each(|item| self.visit(item, scope.commented(self.document, item, item)))
    }

    fn leaf(&mut self, node: Node<'a>, is_encrypted: bool) -> Result<(), Error> {
        let ciphertext = if is_encrypted { node.as_str().unwrap_or_default() } else { "" };
        let (kind, stored) = match Ciphertext::parse(ciphertext) {
            Some(ciphertext) => (Some(ciphertext.kind), Stored::Ciphertext(ciphertext)),
            None if ciphertext.starts_with("ENC[") => {
                return Err(Error::Undecryptable { position: node.position() });
            }
            None => {
                if !ciphertext.is_empty() {
                    self.in_clear.push(node);
                }
                let (kind, plain) = node.scalar().and_then(normalise).unzip();
                (kind, Stored::Clear(plain.unwrap_or_default()))
            }
        };
        let length = match &stored {
            Stored::Ciphertext(ciphertext) => ciphertext.plain_len(),
            Stored::Clear(text) => text.len(),
        };
        let (path, plain) = (self.leaves.paths.len(), self.leaves.plain_len());
        self.leaves.paths.push_str(&self.path);
        self.leaves.places.resize(node.numbers().end, self.leaves.all.len() as u32);
        self.leaves.all.push(Leaf {
            span: node.span(),
            path: path..self.leaves.paths.len(),
            plain: plain..plain + length,
            kind,
            is_encrypted,
        });
        self.stored.push(stored);
        Ok(())
    }
}

pub(super) fn is_metadata(key: Node<'_>) -> bool {
    key.text() == Some(METADATA_KEY)
}

/// The type of a clear value, and the text that sops hashes for it.
fn normalise(scalar: Scalar<'_>) -> Option<(ValueType, Cow<'_, str>)> {
    Some(match scalar {
        Scalar::Null => return None,
        Scalar::Str(text) => (ValueType::Str, text.into()),
        Scalar::Bool(value) => (ValueType::Bool, if value { "True" } else { "False" }.into()),
        Scalar::Int(value) => (ValueType::Int, value.to_string().into()),
        Scalar::Float(f64::INFINITY) => (ValueType::Float, "+Inf".into()),
        Scalar::Float(f64::NEG_INFINITY) => (ValueType::Float, "-Inf".into()),
        Scalar::Float(value) => (ValueType::Float, value.to_string().into()),
        Scalar::Time(time) => (ValueType::Time, time.into()),
    })
}
