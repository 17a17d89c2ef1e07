//! The Secrets in what `terraform state pull` prints. It holds values in clear, so no error quotes
//! it.

use miette::Diagnostic;
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::model::{SecretBytes, SecretRef};
use crate::terraform::{Instance, PlannedSecret, Resource, find_document};

#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("the state is not in a form that sadopt knows, at line {0}")]
pub struct StateError(usize);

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
}

#[derive(Deserialize)]
struct WireState<'a> {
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
        let secrets = secrets_in(json).map_err(|error| StateError(error.line()))?;
        Ok(Self { json: Some([json, b"\n"].concat().into()), secrets })
    }
}

fn secrets_in(json: &[u8]) -> serde_json::Result<Vec<AppliedSecret>> {
    let mut secrets = Vec::new();
    let state: WireState<'_> = serde_json::from_slice(json)?;
    for WireResource { module, mode, kind, name, instances } in state.resources {
        let modules = module.map(|module| module + ".").unwrap_or_default();
        let Some(resource) = Resource::new(&modules, &kind, &name).filter(|_| mode == "managed")
        else {
            continue;
        };
        for WireInstance { index_key, attributes } in instances {
            let key = index_key.as_str().and_then(|key| key.parse().ok());
            let Some((key, attributes)) = key.zip(attributes) else { continue };
            let attributes = PlannedSecret::read(attributes, None)?;
            if let Some(secret) = attributes.secret.clone() {
                secrets.push(AppliedSecret { secret, address: resource.instance(key), attributes });
            }
        }
    }
    Ok(secrets)
}
