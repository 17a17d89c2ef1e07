//! Naming a node by the way to it.

use std::collections::HashMap;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Segment {
    Key(String),
    Index(usize),
}

/// The way from the top of the first document to a node. The default is the top itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Path(Vec<Segment>);

impl Path {
    pub fn keys(keys: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        keys.into_iter().map(|key| Segment::Key(key.as_ref().to_owned())).collect()
    }

    pub fn key(&self, key: impl AsRef<str>) -> Self {
        self.then(Segment::Key(key.as_ref().to_owned()))
    }

    pub(crate) fn index(&self, index: usize) -> Self {
        self.then(Segment::Index(index))
    }

    pub(crate) fn segments(&self) -> &[Segment] {
        &self.0
    }

    fn then(&self, segment: Segment) -> Self {
        self.0.iter().cloned().chain([segment]).collect()
    }
}

impl FromIterator<Segment> for Path {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self(segments.into_iter().collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("the top level");
        }
        let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '/');
        for (depth, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Key(key) if key.is_empty() || !key.chars().all(is_word) => {
                    write!(f, "[{key:?}]")?
                }
                Segment::Key(key) if depth == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
            }
        }
        Ok(())
    }
}

/// Items grouped by their paths, so that one walk through a document meets them all.
pub struct PathTree<'a, T> {
    segments: &'a [Segment],
    /// The items whose path ends here.
    pub here: Vec<T>,
    /// The subtrees, in the order in which the paths first named them.
    pub below: Vec<(&'a Segment, Self)>,
    places: HashMap<&'a Segment, usize>,
}

impl<'a, T> PathTree<'a, T> {
    pub fn new(items: impl IntoIterator<Item = (&'a Path, T)>) -> Self {
        let mut root = Self::at(&[]);
        for (path, item) in items {
            let mut tree = &mut root;
            for (depth, segment) in path.0.iter().enumerate() {
                let place = *tree.places.entry(segment).or_insert(tree.below.len());
                if place == tree.below.len() {
                    tree.below.push((segment, Self::at(&path.0[..=depth])));
                }
                tree = &mut tree.below[place].1;
            }
            tree.here.push(item);
        }
        root
    }

    pub fn path(&self) -> Path {
        Path(self.segments.to_vec())
    }

    fn at(segments: &'a [Segment]) -> Self {
        Self { segments, here: Vec::new(), below: Vec::new(), places: HashMap::new() }
    }
}
