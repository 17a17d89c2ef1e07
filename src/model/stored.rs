//! What the repository stores for each Secret, and edits of that.

use std::collections::HashMap;

use crate::model::{
    Base64Value, Entries, Entry, Module, ResourceKey, SecretData, SecretKeyName, SecretRef,
};

/// One environment's stored values. A key may have values and no entry.
pub type StoredValues = HashMap<ResourceKey, SecretData>;

/// What stands among the resource keys in the values file, and holds annotations. It has to be there
/// for the rule that encrypts the values to cover it.
pub const ANNOTATIONS_KEY: &str = "sadopt:annotations";

/// The key of one Secret's annotations below that. A namespace has no dots.
pub fn annotations_name(secret: &SecretRef) -> String {
    format!("{}.{}", secret.namespace, secret.name)
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredSecret {
    /// The resource key that it has, or would have if it were declared.
    pub key: ResourceKey,
    pub entry: Option<Entry>,
    pub values: Option<SecretData>,
    /// Those of its annotations that are kept encrypted, as a JSON object.
    pub annotations: Option<Base64Value>,
}

/// One Secret's entry and values, before and after a command. Every command that changes either
/// says so with these, and its backup records them, so one `rollback` can undo any command.
#[derive(Clone, Debug, PartialEq)]
pub struct SecretEdit {
    pub secret: SecretRef,
    pub before: StoredSecret,
    pub after: StoredSecret,
    /// Whether Terraform's state may hold the Secret before the edit. It is false only for a first
    /// adoption, and for undoing one that was never applied.
    pub may_be_in_state: bool,
}

impl SecretEdit {
    pub fn is_change(&self) -> bool {
        self.before != self.after
    }
}

/// One environment's entries and values, and the module that turns them into Secrets.
#[derive(Debug, Default)]
pub struct StoredEnvironment {
    pub entries: Entries,
    pub values: StoredValues,
    pub module: Module,
}

impl StoredEnvironment {
    pub fn values_of(&self, entry: &Entry) -> Option<&SecretData> {
        self.values.get(&entry.key())
    }

    /// A copy of what is stored for a declared Secret.
    pub fn declared(&self, entry: &Entry) -> StoredSecret {
        let all = ANNOTATIONS_KEY.parse().ok().and_then(|key: ResourceKey| self.values.get(&key));
        let annotations = all
            .and_then(|all| {
                all.get(&annotations_name(&entry.secret).parse::<SecretKeyName>().ok()?)
            })
            .cloned();
        StoredSecret { entry: Some(entry.clone()), annotations, ..self.undeclared(entry.key()) }
    }

    /// A copy of what is stored under a key that no entry has.
    pub fn undeclared(&self, key: ResourceKey) -> StoredSecret {
        StoredSecret { values: self.values.get(&key).cloned(), entry: None, annotations: None, key }
    }

    /// An edit of a declared Secret that changes nothing yet.
    pub fn start_edit(&self, entry: &Entry) -> SecretEdit {
        SecretEdit {
            secret: entry.secret.clone(),
            before: self.declared(entry),
            after: self.declared(entry),
            may_be_in_state: true,
        }
    }
}
