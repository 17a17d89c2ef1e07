//! Giving a Secret up.

use crate::model::{Entry, SecretEdit, StoredEnvironment, StoredSecret};

/// Takes out an entry and its values.
pub fn release(stored: &StoredEnvironment, entry: &Entry) -> SecretEdit {
    let after = StoredSecret { key: entry.key(), entry: None, values: None, annotations: None };
    SecretEdit { after, ..stored.start_edit(entry) }
}
