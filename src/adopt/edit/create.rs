//! Declaring a Secret that does not exist yet, and storing its values.

use std::collections::BTreeSet;

use miette::Diagnostic;

use super::set::{SetError, require_storable};
use crate::adopt::{
    DataSource, DesiredData, KeyChooser, KeyError, check_key_pair, require_free_key,
};
use crate::model::{
    BOOTSTRAP_TOKEN, Base64Value, DOCKER_CONFIG_TYPE, Entry, EnvName, Feature, HELM_RELEASE,
    KeyMatch, Module, ResourceKey, SERVICE_ACCOUNT_TOKEN, SecretBytes, SecretData, SecretEdit,
    SecretKeyName, SecretRef, SecretType, StoredEnvironment, StoredSecret,
};
use crate::terraform::Blocks;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum CreateError {
    #[error("{0} is declared already")]
    #[diagnostic(help("`sadopt set {0} KEY` changes its values"))]
    Declared(SecretRef),
    #[error("{0} exists in the cluster")]
    #[diagnostic(help("`sadopt capture {0}` adopts it as it is"))]
    Exists(SecretRef),
    #[error("{0} was released, and may still exist in the cluster")]
    #[diagnostic(help(
        "`sadopt capture {0}` adopts it again; with access to the cluster, `create` can tell"
    ))]
    MayExist(SecretRef),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Key(#[from] KeyError),
    #[error("{1} has neither stored nor computed keys in {0}")]
    #[diagnostic(help("`sadopt capture -e {0} {1}` stores them"))]
    NoKeysThere(EnvName, SecretRef),
    #[error("{1} is not declared in {0}")]
    #[diagnostic(help("`sadopt capture -e {0} {1}` adopts it there"))]
    NotThere(EnvName, SecretRef),
    #[error("the data of {0} is computed, and stored values would take the place of all of it")]
    #[diagnostic(help("give --like no values"))]
    Computed(SecretRef),
    #[error("the Secret would have no keys")]
    #[diagnostic(help("`sadopt create --help` shows where values can come from"))]
    NoKeys,
    #[error("Secrets of type `{0}` are made by Kubernetes or Helm")]
    MadeByOthers(SecretType),
    #[error("the module would ignore the entry's `{0}`")]
    #[diagnostic(help("{}", Module::hint_for([*_1])))]
    Unsupported(&'static str, Feature),
    #[error("`tls.key` is not the private key of `tls.crt`")]
    #[diagnostic(help(
        "the key must be unencrypted PEM, and the server's certificate the first of its chain"
    ))]
    KeyMismatch,
    #[error(transparent)]
    #[diagnostic(transparent)]
    Value(#[from] SetError),
}

/// What is known of the live Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InCluster {
    Exists,
    Absent,
    NotChecked,
}

/// The same Secret in another environment, without its values.
#[derive(Debug)]
pub struct Template {
    pub entry: Entry,
    /// The keys that have stored values there.
    pub keys: BTreeSet<SecretKeyName>,
    is_computed: bool,
}

impl Template {
    /// `other` is the environment called `env`.
    pub fn of(
        env: &EnvName,
        other: &StoredEnvironment,
        secret: &SecretRef,
    ) -> Result<Self, CreateError> {
        let entry = other.entries.of(secret);
        let entry = entry.ok_or_else(|| CreateError::NotThere(env.clone(), secret.clone()))?;
        let values = other.values_of(entry);
        let source = DataSource::at_creation(entry, values, &other.module);
        if source == DataSource::Missing {
            return Err(CreateError::NoKeysThere(env.clone(), secret.clone()));
        }
        Ok(Self {
            // These three tell how that environment's Secret came under Terraform.
            entry: Entry { adopt: false, frozen: false, generate_name: None, ..entry.clone() },
            keys: values.into_iter().flat_map(|values| values.keys().cloned()).collect(),
            is_computed: source == DataSource::Computed,
        })
    }

    /// The fields of the entry that may name things of the other environment.
    pub fn fields_to_review(&self) -> Vec<&str> {
        let named = [("labels", &self.entry.labels), ("annotations", &self.entry.annotations)];
        let named = named.into_iter().filter(|(_, map)| !map.is_empty()).map(|(name, _)| name);
        let computed = ["dependencies", "custom_keys"].into_iter();
        computed.filter(|field| self.entry.rest.contains_key(*field)).chain(named).collect()
    }
}

/// A request to create a Secret, and the repository that it meets.
pub struct Creation<'a> {
    pub secret: &'a SecretRef,
    pub resource_key: Option<&'a ResourceKey>,
    pub secret_type: Option<SecretType>,
    pub template: Option<&'a Template>,
    pub in_cluster: InCluster,
    pub stored: &'a StoredEnvironment,
    pub blocks: &'a Blocks,
}

impl Creation<'_> {
    /// The new entry. It needs no values, so that a refusal can come before they are asked for.
    pub fn entry(&self) -> Result<Entry, CreateError> {
        let (secret, module) = (self.secret.clone(), &self.stored.module);
        match self.in_cluster {
            _ if self.stored.entries.of(&secret).is_some() => {
                return Err(CreateError::Declared(secret));
            }
            InCluster::Exists => return Err(CreateError::Exists(secret)),
            InCluster::NotChecked if self.blocks.released_secrets().contains(&secret) => {
                return Err(CreateError::MayExist(secret));
            }
            InCluster::Absent | InCluster::NotChecked => {}
        }
        let key = self.key()?;
        let mut entry = match self.template {
            Some(template) => template.entry.clone(),
            None => Entry::new(secret, key.clone()),
        };
        entry.set_key(key);
        match self.secret_type.clone().filter(|asked| *asked != entry.secret_type()) {
            // Modules that know no `k8s_type` still make registry Secrets, from `type`.
            Some(asked)
                if asked.as_str() == DOCKER_CONFIG_TYPE && !module.supports(Feature::K8sType) =>
            {
                entry.source = Some("dockerconfigjson".to_owned());
            }
            Some(asked) => entry.k8s_type = Some(asked),
            None => {}
        }
        let secret_type = entry.secret_type();
        if [HELM_RELEASE, SERVICE_ACCOUNT_TOKEN, BOOTSTRAP_TOKEN].contains(&secret_type.as_str()) {
            return Err(CreateError::MadeByOthers(secret_type));
        }
        match module.ignored_fields(&entry).first() {
            Some(&(field, feature)) => Err(CreateError::Unsupported(field, feature)),
            None => Ok(entry),
        }
    }

    /// The edit that declares [`Self::entry`] and stores `values`.
    pub fn edit<'v>(
        &self,
        entry: Entry,
        values: impl IntoIterator<Item = (&'v SecretKeyName, &'v SecretBytes)>,
    ) -> Result<SecretEdit, CreateError> {
        let (module, mut data) = (&self.stored.module, SecretData::new());
        for (key, value) in values {
            require_storable(key, value, module)?;
            data.insert(key.clone(), Base64Value::encode(value.expose()));
        }
        let data = Some(data).filter(|data| !data.is_empty());
        let source = DataSource::at_creation(&entry, data.as_ref(), module);
        match (self.template, source) {
            (None, DataSource::Computed) => return Err(CreateError::NoKeys),
            (Some(template), DataSource::Stored(_)) if template.is_computed => {
                return Err(CreateError::Computed(entry.secret));
            }
            _ => {}
        }
        if let Some(problem) =
            DesiredData::of(&entry, source).problems(&entry.secret_type()).first()
        {
            return Err(SetError::Invalid(entry.secret_type(), *problem).into());
        }
        if data.as_ref().and_then(check_key_pair) == Some(KeyMatch::Differs) {
            return Err(CreateError::KeyMismatch);
        }
        Ok(SecretEdit {
            secret: entry.secret.clone(),
            before: self.stored.undeclared(entry.key()),
            may_be_in_state: self.blocks.guards().any(|(secret, _)| secret == entry.secret),
            after: StoredSecret {
                key: entry.key(),
                entry: Some(entry),
                values: data,
                annotations: None,
            },
        })
    }

    fn key(&self) -> Result<ResourceKey, KeyError> {
        let entries = &self.stored.entries;
        let of_template = self.template.and_then(|template| template.entry.resource_key.as_ref());
        let of_template =
            of_template.filter(|key| require_free_key(entries, self.secret, key).is_ok());
        let asked = self.resource_key.or(of_template);
        let key = KeyChooser::new(entries, self.blocks, asked, [self.secret].into_iter())
            .key_of(self.secret)?;
        if self.stored.values.contains_key(&key) {
            Err(KeyError::HoldsValues(key))
        } else {
            Ok(key)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repo::examples::*;

    /// Creates `app/db` with `values`, like an entry of another environment if one is given.
    fn create(
        like: Option<StoredSecret>,
        kind: Option<&str>,
        values: &str,
    ) -> Result<Entry, CreateError> {
        let (secret, module) = ("app/db".parse().unwrap(), Module::custom(&[]));
        let other = like.map(|like| environment(&[like], module.clone()));
        let template = other.map(|other| Template::of(&"stage".parse().unwrap(), &other, &secret));
        let template = template.transpose()?;
        let creation = Creation {
            secret: &secret,
            resource_key: None,
            secret_type: kind.map(|kind| kind.parse().unwrap()),
            template: template.as_ref(),
            in_cluster: InCluster::Absent,
            stored: &environment(&[], module),
            blocks: &Blocks::default(),
        };
        let values = Vec::from_iter(
            data(values).into_iter().map(|(key, value)| (key, value.decode().unwrap())),
        );
        let edit =
            creation.edit(creation.entry()?, values.iter().map(|(key, value)| (key, value)))?;
        Ok(edit.after.entry.unwrap())
    }

    #[test]
    fn another_environments_entry_is_taken_without_its_adoption() {
        let adopted = stored(entry("adopt: true, resource_key: pg, labels: {a: b}"), "k=v");
        assert_eq!(
            create(Some(adopted), None, "k=w").unwrap(),
            entry("resource_key: pg, labels: {a: b}")
        );
        let computed = || Some(stored(entry("type: s3"), ""));
        assert_eq!(create(computed(), None, "").unwrap(), entry("type: s3"));
        assert!(matches!(create(computed(), None, "k=v"), Err(CreateError::Computed(_))));
        let empty = stored(entry("adopt: true"), "");
        assert!(matches!(create(Some(empty), None, ""), Err(CreateError::NoKeysThere(..))));
    }

    #[test]
    fn only_a_type_that_the_module_makes_is_declared() {
        let registry = create(None, Some(DOCKER_CONFIG_TYPE), ".dockerconfigjson={}");
        assert_eq!(registry.unwrap(), entry("type: dockerconfigjson"));
        assert!(matches!(
            create(None, Some(DOCKER_CONFIG_TYPE), "k=v"),
            Err(CreateError::Value(_))
        ));
        assert!(matches!(create(None, Some("a/b"), "k=v"), Err(CreateError::Unsupported(..))));
        assert!(matches!(
            create(None, Some(HELM_RELEASE), "k=v"),
            Err(CreateError::MadeByOthers(_))
        ));
        assert!(matches!(create(None, None, ""), Err(CreateError::NoKeys)));
    }
}
