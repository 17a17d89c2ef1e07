//! A folder that has none of sadopt's files, taken as a repository that declares nothing.
//!
//! Its one unit is the folder itself, and it has one environment, which is bound to no cluster.

use crate::model::{Binding, EnvName};
use crate::repo::{
    CONFIG_FILE, Config, DEFAULT_INVENTORY, DecryptedValues, Error, Inventory, NEWEST_BACKUP,
    RepoFile, Repository, Root, SopsRules, YamlFile,
};
use crate::sops::{
    CreationRule, DecryptedFile, KeyGroups, Keyring, NewKey, OwnKey, Recipient, Rule,
};

/// The environment of such a folder, unless the user names one.
pub const DEFAULT_ENVIRONMENT: &str = "default";

impl Repository {
    pub fn without_inventory(root: Root, env: EnvName) -> Result<Self, Error> {
        let absent = |name: &str, text: &str| {
            YamlFile::parse(RepoFile::absent(name.into()), text.to_owned())
        };
        let config_file = absent(CONFIG_FILE, "unit: .\nimport_blocks: false\n")?;
        Ok(Self {
            config: Config::of(&root, &config_file.document)?,
            inventory: Inventory { yaml: absent(DEFAULT_INVENTORY, "")? },
            bindings: [(env, Binding::default())].into(),
            config_file,
            root,
        })
    }

    pub fn has_inventory(&self) -> bool {
        self.inventory.yaml.file.exists()
    }

    /// The values file of `env`, whose readers get the backups too. Without an inventory it is an empty
    /// one in memory: for the rule in `.sops.yaml` that matches a backup, or else for the user's own
    /// key. That key is returned if it has yet to be saved.
    pub fn values_for_writing(
        &self,
        env: &EnvName,
        keyring: &Keyring,
    ) -> Result<(DecryptedValues<'_>, Option<NewKey>), Error> {
        if self.has_inventory() {
            return Ok((self.values_file(env)?.decrypt_or_create(keyring)?, None));
        }
        let (file, mut new_key) = (RepoFile::absent(NEWEST_BACKUP.into()), None);
        let key_groups = match SopsRules::read(&self.root, &file.path)?.key_groups()? {
            Some(key_groups) => key_groups,
            None => {
                let recipient = match keyring.own_key().map_err(Error::NoOwnKey)? {
                    OwnKey::Found(recipient) => recipient,
                    OwnKey::New(key) => new_key.insert(key).recipient.clone(),
                };
                KeyGroups {
                    groups: vec![vec![Recipient::Age(recipient, Default::default())]],
                    threshold: 1,
                }
            }
        };
        let rule = CreationRule {
            key_groups,
            rule: Rule::default(),
            mac_only_encrypted: false,
            indent: 2,
        };
        let sops = DecryptedFile::create(&rule, keyring).map_err(Error::sops(&file.path))?;
        Ok((DecryptedValues { file, sops, layout: self.layout() }, new_key))
    }
}
