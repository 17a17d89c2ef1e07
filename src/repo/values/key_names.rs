//! The names in the values file, which are not encrypted.

use crate::model::{Base64Value, EnvName, StoredEnvironment, StoredValues};
use crate::repo::{Error, Repository, map_at};

impl Repository {
    /// An environment's entries and stored keys, with every value empty. This decrypts nothing.
    pub fn stored_key_names(&self, env: &EnvName) -> Result<StoredEnvironment, Error> {
        let (file, layout) = (self.values_file(env)?, self.layout());
        if !file.exists() {
            return self.stored_with(env, StoredValues::new());
        }
        let file = file.parse()?;
        let section = map_at(&layout.values(env), file.document(), &layout.values_keys(env))?;
        let secrets = section.into_iter().flat_map(|section| section.entries());
        let names =
            secrets.filter(|(_, data)| !data.is_null()).filter_map(|(resource_key, data)| {
                let keys = data.entries().filter(|(_, value)| !value.is_null());
                let keys = keys.filter_map(|(key, _)| {
                    Some((key.text()?.parse().ok()?, Base64Value::default()))
                });
                Some((resource_key.text()?.parse().ok()?, keys.collect()))
            });
        self.stored_with(env, names.collect())
    }
}
