//! The Secrets in what `terraform state pull` prints. It holds values in clear, so no error quotes
//! it.

use std::collections::BTreeMap;

use miette::Diagnostic;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::model::{SecretBytes, SecretRef};
use crate::terraform::{
    Instance, MIGRATION_MARK, PlannedSecret, RandomAddress, Resource, find_document,
};

#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("the state is not in a form that sadopt knows, at line {0}")]
pub struct StateError(usize);

impl From<serde_json::Error> for StateError {
    fn from(error: serde_json::Error) -> Self {
        Self(error.line())
    }
}

/// A Secret as the last apply left it.
#[derive(Debug)]
pub struct AppliedSecret {
    pub secret: SecretRef,
    pub address: Instance,
    pub attributes: PlannedSecret,
}

#[derive(Debug, Default)]
pub struct State {
    /// All of it, for a backup. `None` before the first apply.
    pub json: Option<SecretBytes>,
    /// Those at resources with `for_each`.
    pub secrets: Vec<AppliedSecret>,
    /// The others, each with its address.
    unkeyed: Vec<(String, PlannedSecret)>,
    /// Whether it has a resource other than a Secret or a random value, which a refresh might change.
    pub has_other_resources: bool,
    pub random_values: Vec<(RandomAddress, SecretBytes)>,
    /// Whether a migration has begun and not finished.
    pub is_migrating: bool,
}

#[derive(Deserialize)]
struct WireState<'a> {
    #[serde(default)]
    outputs: BTreeMap<String, IgnoredAny>,
    #[serde(default, borrow)]
    resources: Vec<WireResource<'a>>,
}

#[derive(Deserialize)]
struct WireResource<'a> {
    module: Option<String>,
    mode: String,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    #[serde(borrow)]
    instances: Vec<WireInstance<'a>>,
}

#[derive(Deserialize)]
struct WireInstance<'a> {
    #[serde(default)]
    index_key: Json,
    #[serde(borrow)]
    attributes: Option<&'a RawValue>,
}

impl State {
    pub fn read(output: &SecretBytes) -> Result<Self, StateError> {
        let Some(json) = find_document(output.expose(), "version", "lineage") else {
            return Ok(Self::default());
        };
        let WireState { outputs, resources } = serde_json::from_slice(json)?;
        let mut state = Self {
            json: Some([json, b"\n"].concat().into()),
            is_migrating: outputs.contains_key(MIGRATION_MARK),
            ..Self::default()
        };
        for resource in resources.into_iter().filter(|resource| resource.mode == "managed") {
            state.add(resource)?;
        }
        Ok(state)
    }

    /// Every Secret, with its address as Terraform prints it.
    pub fn all_secrets(&self) -> impl Iterator<Item = (String, &SecretRef, &PlannedSecret)> {
        let keyed =
            self.secrets.iter().map(|applied| (applied.address.to_string(), &applied.attributes));
        let all = keyed
            .chain(self.unkeyed.iter().map(|(address, attributes)| (address.clone(), attributes)));
        all.filter_map(|(address, attributes)| {
            Some((address, attributes.secret.as_ref()?, attributes))
        })
    }

    /// Whether it holds a Secret that Terraform has read from the cluster. If not, it is new or was lost.
    pub fn has_applied_secrets(&self) -> bool {
        self.secrets.iter().any(|applied| applied.attributes.uid.is_some())
    }

    fn add(
        &mut self,
        WireResource { module, kind, name, instances, .. }: WireResource<'_>,
    ) -> serde_json::Result<()> {
        let modules = module.map(|module| module + ".").unwrap_or_default();
        let resource = Resource::new(&modules, &kind, &name);
        for WireInstance { index_key, attributes } in instances {
            let Some(attributes) = attributes else { continue };
            if let Some(resource) = &resource {
                let attributes = PlannedSecret::read(attributes, None)?;
                match (
                    index_key.as_str().and_then(|key| key.parse().ok()),
                    attributes.secret.clone(),
                ) {
                    (Some(key), Some(secret)) => self.secrets.push(AppliedSecret {
                        secret,
                        address: resource.instance(key),
                        attributes,
                    }),
                    _ if index_key.is_null() => {
                        self.unkeyed.push((resource.to_string(), attributes))
                    }
                    _ => self.unkeyed.push((format!("{resource}[{index_key}]"), attributes)),
                }
            } else if let Some(address) =
                index_key.as_str().and_then(|key| RandomAddress::new(&modules, &kind, &name, key))
            {
                let WireRandom { result } = serde_json::from_str(attributes.get())?;
                self.random_values.push((address, result.unwrap_or_default().into()));
            } else {
                self.has_other_resources = true;
            }
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct WireRandom {
    result: Option<String>,
}
