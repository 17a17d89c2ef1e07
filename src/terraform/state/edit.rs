//! Makes the next version of a state. All that is not edited keeps its exact JSON.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value as Json, json};

use crate::model::{SecretBytes, SecretData, SecretRef, SecretType};
use crate::terraform::{Engine, Instance, MIGRATION_MARK, RandomAddress, State, StateError};

#[derive(Clone, Debug, PartialEq)]
pub enum StateEdit {
    /// Takes a Secret out of the state, and leaves it alive.
    Forget(Instance),
    Move {
        from: Instance,
        to: Instance,
    },
    /// Adds an entry without data. The next refresh fills it in, or finds the Secret missing.
    Add {
        address: Instance,
        secret: SecretRef,
        secret_type: SecretType,
        immutable: bool,
    },
    /// Drops the entry's data, and puts this in its place.
    SetData(Instance, AppliedData),
    ForgetRandom(RandomAddress),
    AddRandom {
        address: RandomAddress,
        settings: Json,
        value: SecretBytes,
    },
}

/// What a state must know of a Secret's data, beyond what a refresh reads.
#[derive(Clone, Debug, PartialEq)]
pub enum AppliedData {
    /// It is write-only. The provider reads no data of an entry that has a revision.
    Revision(u64),
    /// These values are not text. The provider would read them as such.
    Binary(SecretData),
}

/// What a pushed state says of migrations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MigrationMark {
    Set,
    Keep,
    Remove,
}

type Members = BTreeMap<String, Box<RawValue>>;

#[derive(Serialize, Deserialize)]
struct WireResource {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    module: String,
    mode: String,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<String>,
    instances: Vec<Members>,
}

/// The module, the type and the name of a managed resource.
type ResourceName = [String; 3];

impl State {
    /// This state after `edits`, ready to be pushed. The push fails if anyone has written since it was
    /// pulled.
    pub fn edited(
        &self,
        edits: &[StateEdit],
        engine: Engine,
        mark: MigrationMark,
    ) -> Result<SecretBytes, StateError> {
        let mut state = self.members()?;
        let mut draft = Draft::of(field(&state, "resources")?.unwrap_or_default(), engine)?;
        edits.iter().try_for_each(|edit| draft.make(edit))?;
        state.insert("resources".into(), to_raw_value(&draft.into_resources())?);

        let mut outputs: Members = field(&state, "outputs")?.unwrap_or_default();
        outputs.remove(MIGRATION_MARK);
        if mark == MigrationMark::Set || (mark == MigrationMark::Keep && self.is_migrating) {
            outputs.insert(
                MIGRATION_MARK.into(),
                to_raw_value(&json!({"value": true, "type": "bool"}))?,
            );
        }
        state.insert("outputs".into(), to_raw_value(&outputs)?);
        self.followed_by(state)
    }

    /// `earlier` as the version after this one.
    pub fn reverted_to(&self, earlier: &Self) -> Result<SecretBytes, StateError> {
        self.followed_by(earlier.members()?)
    }

    fn members(&self) -> serde_json::Result<Members> {
        serde_json::from_slice(self.json.as_ref().map_or(br#"{"version": 4}"#, SecretBytes::expose))
    }

    fn followed_by(&self, mut next: Members) -> Result<SecretBytes, StateError> {
        let present = self.members()?;
        let serial: u64 = field(&present, "serial")?.unwrap_or_default();
        let lineage = field::<String>(&present, "lineage")?.filter(|lineage| !lineage.is_empty());
        next.insert("serial".into(), to_raw_value(&serial.saturating_add(1))?);
        next.insert(
            "lineage".into(),
            to_raw_value(&lineage.unwrap_or_else(|| format!("sadopt-{}", Timestamp::now())))?,
        );
        Ok(serde_json::to_vec(&next)?.into())
    }
}

fn field<T: DeserializeOwned>(members: &Members, name: &str) -> serde_json::Result<Option<T>> {
    members.get(name).map_or(Ok(None), |json| serde_json::from_str(json.get()))
}

/// A state's resources while they are edited.
struct Draft {
    resources: Vec<WireResource>,
    /// The present object of each instance with a text for its key, taken out of `resources`.
    keyed: BTreeMap<(ResourceName, String), Members>,
    engine: Engine,
}

impl Draft {
    fn of(mut resources: Vec<WireResource>, engine: Engine) -> serde_json::Result<Self> {
        let mut keyed = BTreeMap::new();
        for resource in resources.iter_mut().filter(|resource| resource.mode == "managed") {
            for instance in std::mem::take(&mut resource.instances) {
                match field(&instance, "index_key")? {
                    Some(Json::String(key)) if !instance.contains_key("deposed") => {
                        _ = keyed.insert((resource.full_name(), key), instance)
                    }
                    _ => resource.instances.push(instance),
                }
            }
        }
        Ok(Self { resources, keyed, engine })
    }

    fn make(&mut self, edit: &StateEdit) -> serde_json::Result<()> {
        match edit {
            StateEdit::Forget(address) => _ = self.keyed.remove(&place_of(address)),
            StateEdit::ForgetRandom(address) => _ = self.keyed.remove(&place_of_random(address)),
            StateEdit::Move { from, to } => {
                if let Some(mut instance) = self.keyed.remove(&place_of(from)) {
                    instance.remove("dependencies");
                    self.insert(place_of(to), instance)?;
                }
            }
            StateEdit::Add { address, secret, secret_type, immutable } => {
                let attributes = json!({
                    "id": secret, "metadata": [{"name": secret.name.as_str(), "namespace": secret.namespace}],
                    "type": secret_type, "immutable": immutable, "wait_for_service_account_token": false,
                });
                self.insert(place_of(address), new_instance(0, &attributes)?)?;
            }
            StateEdit::SetData(address, data) => {
                if let Some(instance) = self.keyed.get(&place_of(address)) {
                    let instance = with_data(instance, data)?;
                    self.insert(place_of(address), instance)?;
                }
            }
            StateEdit::AddRandom { address, settings, value } => {
                let (mut attributes, value) =
                    (settings.clone(), String::from_utf8_lossy(value.expose()));
                let is_password = address.kind == "random_password";
                attributes["id"] = if is_password { "none" } else { &value }.into();
                attributes["result"] = value.into();
                self.insert(
                    place_of_random(address),
                    new_instance(if is_password { 3 } else { 2 }, &attributes)?,
                )?;
            }
        }
        Ok(())
    }

    fn insert(
        &mut self,
        place: (ResourceName, String),
        mut instance: Members,
    ) -> serde_json::Result<()> {
        instance.insert("index_key".into(), to_raw_value(&place.1)?);
        self.keyed.insert(place, instance);
        Ok(())
    }

    fn into_resources(mut self) -> Vec<WireResource> {
        for ((full_name, _), instance) in std::mem::take(&mut self.keyed) {
            let found = self
                .resources
                .iter_mut()
                .find(|resource| resource.mode == "managed" && resource.full_name() == full_name);
            match found {
                Some(resource) => resource.instances.push(instance),
                None => {
                    let [module, kind, name] = full_name;
                    // Terraform puts the provider that the configuration names in place of this one.
                    let source = format!(
                        "{}/hashicorp/{}",
                        self.engine.registry(),
                        kind.split('_').next().unwrap_or_default()
                    );
                    let provider = Some(format!("provider[\"{source}\"]"));
                    self.resources.push(WireResource {
                        module,
                        mode: "managed".into(),
                        kind,
                        name,
                        provider,
                        instances: vec![instance],
                    });
                }
            }
        }
        self.resources.retain(|resource| !resource.instances.is_empty());
        self.resources
    }
}

impl WireResource {
    fn full_name(&self) -> ResourceName {
        [&self.module, &self.kind, &self.name].map(String::clone)
    }
}

fn place_of(Instance { resource, key }: &Instance) -> (ResourceName, String) {
    (
        [resource.modules().trim_end_matches('.'), resource.kind(), resource.name()]
            .map(str::to_owned),
        key.to_string(),
    )
}

fn place_of_random(
    RandomAddress { modules, kind, name, key }: &RandomAddress,
) -> (ResourceName, String) {
    ([modules.trim_end_matches('.'), kind, name].map(str::to_owned), key.clone())
}

fn new_instance(schema_version: u64, attributes: &Json) -> serde_json::Result<Members> {
    Ok(Members::from([
        ("schema_version".into(), to_raw_value(&schema_version)?),
        ("attributes".into(), to_raw_value(attributes)?),
    ]))
}

fn with_data(instance: &Members, data: &AppliedData) -> serde_json::Result<Members> {
    let mut attributes: Json = field(instance, "attributes")?.unwrap_or_default();
    let (revision, binary) = match data {
        AppliedData::Revision(revision) => (json!(revision), Json::Null),
        AppliedData::Binary(values) => {
            let texts = values.iter().map(|(key, value)| {
                (key.to_string(), String::from_utf8_lossy(value.text().expose()).into_owned())
            });
            (Json::Null, texts.collect())
        }
    };
    attributes["data"] = Json::Null;
    attributes["binary_data"] = binary;
    attributes["binary_data_wo_revision"] = revision;
    new_instance(field(instance, "schema_version")?.unwrap_or_default(), &attributes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_keeps_other_resources_exact_and_raises_the_serial() {
        let pulled = r#"{"version": 4, "serial": 7, "lineage": "l", "resources": [
          {"mode": "managed", "type": "big", "name": "n", "provider": "p", "instances": [{"attributes": {"n": 123456789012345678901234567890}}]},
          {"mode": "managed", "type": "kubernetes_secret", "name": "a", "provider": "p", "instances": [
            {"index_key": "db", "attributes": {"metadata": [{"name": "db", "namespace": "app"}], "data": {"k": "value"}}}]}]}"#;
        let state = State::read(&pulled.to_owned().into()).unwrap();
        let to = Instance::parse(r#"module.m.kubernetes_secret_v1.write_only["x"]"#).unwrap();
        let edits = [
            StateEdit::Move { from: state.secrets[0].address.clone(), to: to.clone() },
            StateEdit::SetData(to.clone(), AppliedData::Revision(5)),
        ];
        let pushed = state.edited(&edits, Engine::Terraform, MigrationMark::Keep).unwrap();
        let text = str::from_utf8(pushed.expose()).unwrap();
        assert!(text.contains("123456789012345678901234567890") && text.contains(r#""serial":8"#));
        assert!(
            !text.contains("value")
                && !text.contains(r#""kubernetes_secret""#)
                && text.contains(r#""module":"module.m""#)
        );
    }
}
