//! Puts files back as they were before a change that has turned out to be wrong.

use std::path::PathBuf;

use crate::repo::{Error, Root, Transaction};

pub struct EarlierFiles(Vec<(PathBuf, Option<String>)>);

impl EarlierFiles {
    pub fn read(root: &Root, paths: impl IntoIterator<Item = PathBuf>) -> Result<Self, Error> {
        let texts = paths.into_iter().map(|path| root.read(&path).map(|(_, text)| (path, text)));
        Ok(Self(texts.collect::<Result<_, _>>()?))
    }

    pub fn restore(self, root: &Root) -> Result<(), Error> {
        let mut transaction = Transaction::default();
        for (path, earlier) in self.0 {
            match (root.read(&path)?, earlier) {
                ((_, present), earlier) if present == earlier => {}
                ((file, _), Some(text)) => transaction.write(&file, text),
                ((file, _), None) => transaction.delete(&file),
            }
        }
        transaction.commit(root)
    }
}
