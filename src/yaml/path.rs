//! Naming a node by the way to it.

use std::collections::HashMap;
use std::fmt;

/// One step down from a collection.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    /// To the value of a key.
    Key(String),
    /// To an item of a list.
    Index(usize),
}

/// The way from the top of the first document to a node. The default is the top itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Path(Vec<Step>);

impl Path {
    /// The path through these keys.
    pub fn keys(keys: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        keys.into_iter().map(|key| Step::Key(key.as_ref().to_owned())).collect()
    }

    /// This path, continued by a key.
    pub fn key(&self, key: impl AsRef<str>) -> Self {
        self.then(Step::Key(key.as_ref().to_owned()))
    }

    /// This path, continued by a place in a list.
    pub fn index(&self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    /// The steps, from the top.
    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    fn then(&self, step: Step) -> Self {
        self.0.iter().cloned().chain([step]).collect()
    }
}

impl FromIterator<Step> for Path {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("the top level");
        }
        let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '/');
        for (depth, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Key(key) if key.is_empty() || !key.chars().all(is_word) => {
                    write!(f, "[{key:?}]")?
                }
                Step::Key(key) if depth == 0 => f.write_str(key)?,
                Step::Key(key) => write!(f, ".{key}")?,
            }
        }
        Ok(())
    }
}

/// Items grouped by their paths, so that one walk through a document meets them all.
pub struct PathTree<'a, T> {
    steps: &'a [Step],
    /// The items whose path ends here.
    pub here: Vec<T>,
    /// The subtrees, in the order in which the paths first named them.
    pub below: Vec<(&'a Step, Self)>,
    places: HashMap<&'a Step, usize>,
}

impl<'a, T> PathTree<'a, T> {
    /// Groups `items`.
    pub fn new(items: impl IntoIterator<Item = (&'a Path, T)>) -> Self {
        let mut root = Self::at(&[]);
        for (path, item) in items {
            let mut tree = &mut root;
            for (depth, step) in path.0.iter().enumerate() {
                let place = *tree.places.entry(step).or_insert(tree.below.len());
                if place == tree.below.len() {
                    tree.below.push((step, Self::at(&path.0[..=depth])));
                }
                tree = &mut tree.below[place].1;
            }
            tree.here.push(item);
        }
        root
    }

    /// The path to this subtree.
    pub fn path(&self) -> Path {
        Path(self.steps.to_vec())
    }

    fn at(steps: &'a [Step]) -> Self {
        Self { steps, here: Vec::new(), below: Vec::new(), places: HashMap::new() }
    }
}
