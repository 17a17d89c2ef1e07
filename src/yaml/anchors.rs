//! Editing a node that aliases refer to, at the place where it is written.

use super::{Document, Edit, Error, Node, Path, SpliceOptions};

impl Document {
    /// The path at which `node` is written, whichever alias or merge key led to it.
    pub(crate) fn path_of(&self, node: Node<'_>) -> Path {
        let (mut path, mut parent) = (Path::default(), self.root());
        // An anchor comes before its aliases, so the first child that holds the node is no alias.
        let holds = |child: Node<'_>| child.numbers().contains(&node.id);
        while let Some(above) = parent.filter(|above| above.id != node.id) {
            let entries = above
                .own_entries()
                .map(|(key, value)| (path.key(key.text().unwrap_or_default()), value));
            let items = above.items().enumerate().map(|(index, item)| (path.index(index), item));
            let Some((below, child)) = entries.chain(items).find(|(_, child)| holds(*child)) else {
                break;
            };
            (path, parent) = (below, Some(child));
        }
        path
    }

    /// As [`Self::apply_with`], but anchored nodes may change, and all their aliases with them. The
    /// caller must check that the result means what it should.
    pub(crate) fn apply_to_anchors(
        &self,
        edits: &[Edit],
        options: SpliceOptions<'_>,
    ) -> Result<String, Error> {
        let mut unguarded = Self::parse(self.text().to_owned())?;
        unguarded.table.last_alias.clear();
        unguarded.apply_with(edits, options)
    }
}
