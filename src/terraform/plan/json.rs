//! The parts of the JSON that sadopt reads, and the [`Plan`] that they make.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::model::SecretBytes;
use crate::terraform::{
    Action, MIGRATION_MARK, Object, Plan, PlanError, PlannedSecret, RandomAddress, ResourceChange,
    SECRET_TYPES, SecretChange, find_document,
};
use crate::text;

const ZIP: &[u8] = b"PK\x03\x04";

/// Whether these are the bytes of `terraform plan -out`: an archive with the plan and the state.
pub fn is_saved_plan(bytes: &[u8]) -> bool {
    let has = |name: &str| memchr::memmem::find(bytes, name.as_bytes()).is_some();
    bytes.starts_with(ZIP) && has("tfplan") && has("tfstate-prev")
}

impl Plan {
    pub fn read(bytes: Vec<u8>) -> Result<Self, PlanError> {
        if bytes.starts_with(ZIP) {
            return Err(PlanError::NotAPlan("a binary plan"));
        }
        let text = text::decode(SecretBytes::from(bytes).expose());
        let text = SecretBytes::from(text.map_err(|_| PlanError::NotAPlan("a binary plan"))?);
        let output = text.expose().trim_ascii();
        let json = find_document(output, "format_version", "planned_values").unwrap_or(output);
        match json {
            [] => Err(PlanError::NotAPlan("empty")),
            _ if json.starts_with(b"{\"@level\"") => {
                Err(PlanError::NotAPlan("the log that `terraform plan -json` prints"))
            }
            [b'{', ..] => serde_json::from_slice::<WirePlan<'_>>(json)?.try_into(),
            _ => {
                Err(PlanError::NotAPlan("text for people, such as the output of `terraform plan`"))
            }
        }
    }
}

#[derive(Deserialize)]
pub(super) struct WirePlan<'a> {
    format_version: Option<String>,
    planned_values: Option<IgnoredAny>,
    timestamp: Option<Timestamp>,
    /// Terraform 1.5 does not say.
    errored: Option<bool>,
    #[serde(default)]
    checks: Vec<Json>,
    #[serde(default)]
    variables: WireVariables,
    #[serde(default, borrow)]
    resource_changes: Vec<WireResource<'a>>,
    #[serde(default, borrow)]
    resource_drift: Vec<WireResource<'a>>,
    #[serde(default, borrow)]
    output_changes: HashMap<String, WireChange<'a>>,
    #[serde(default)]
    prior_state: WireState,
    #[serde(borrow)]
    configuration: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct WireVariables {
    #[serde(default)]
    environment: Json,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireState {
    values: WireValues,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireValues {
    root_module: WireModule,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireModule {
    resources: Vec<WireAddress>,
    child_modules: Vec<WireModule>,
}

#[derive(Deserialize)]
struct WireAddress {
    address: String,
    mode: String,
    #[serde(rename = "type")]
    kind: String,
}

impl WireModule {
    /// The addresses of its Secrets and of those in the modules below.
    fn secrets(&self) -> Vec<&String> {
        let own =
            self.resources.iter().filter(|resource| is_secret(&resource.mode, &resource.kind));
        own.map(|resource| &resource.address)
            .chain(self.child_modules.iter().flat_map(Self::secrets))
            .collect()
    }
}

#[derive(Deserialize)]
struct WireConfiguration {
    root_module: WireCalls,
}

#[derive(Deserialize)]
struct WireCalls {
    module_calls: HashMap<String, WireCall>,
}

#[derive(Deserialize)]
struct WireCall {
    #[serde(default)]
    expressions: WireVariables,
}

/// The `environment` that the root module hands to the module of sadopt's own unit.
fn environment_of_calls(configuration: &RawValue) -> Option<String> {
    let WireConfiguration { root_module } = serde_json::from_str(configuration.get()).ok()?;
    let environment = &root_module.module_calls.get("secrets")?.expressions.environment;
    environment["constant_value"].as_str().map(str::to_owned)
}

fn is_secret(mode: &str, kind: &str) -> bool {
    mode == "managed" && SECRET_TYPES.contains(&kind)
}

#[derive(Deserialize)]
struct WireResource<'a> {
    address: String,
    previous_address: Option<String>,
    #[serde(borrow)]
    mode: Cow<'a, str>,
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    change: WireChange<'a>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct WireChange<'a> {
    actions: Vec<&'a str>,
    importing: Option<IgnoredAny>,
    before: Option<&'a RawValue>,
    after: Option<&'a RawValue>,
    after_unknown: Option<&'a RawValue>,
    #[serde(default)]
    replace_paths: Vec<Vec<Json>>,
}

impl WireResource<'_> {
    fn is_secret(&self) -> bool {
        is_secret(&self.mode, &self.kind)
    }
}

impl WirePlan<'_> {
    fn has_failed_precondition(&self) -> bool {
        let has_failed = |check: &Json| {
            check["address"]["kind"] == "resource"
                && (check["status"] == "fail" || check["status"] == "error")
        };
        self.checks.iter().any(has_failed)
    }

    /// Whether a Secret in the state has no change, not even a no-op.
    fn leaves_out_secrets(&self) -> bool {
        let planned: HashSet<_> =
            self.resource_changes.iter().map(|resource| &resource.address).collect();
        let mut secrets = self.prior_state.values.root_module.secrets().into_iter();
        secrets.any(|address| !planned.contains(address))
    }
}

impl TryFrom<WirePlan<'_>> for Plan {
    type Error = PlanError;

    fn try_from(wire: WirePlan<'_>) -> Result<Self, PlanError> {
        match wire.format_version {
            Some(version) if !version.starts_with("1.") => return Err(PlanError::Version(version)),
            _ if wire.errored == Some(true) => return Err(PlanError::Errored),
            Some(_) if wire.planned_values.is_some() => {}
            _ => {
                return Err(PlanError::NotAPlan(
                    "JSON but no plan; `terraform show -json` prints the state when it is given no file",
                ));
            }
        }
        if wire.errored.is_none() && wire.has_failed_precondition() {
            return Err(PlanError::Errored);
        }
        let drift = wire.resource_drift.iter().filter(|resource| resource.is_secret());
        let drift: HashMap<_, _> =
            drift.map(|resource| (&*resource.address, resource.change.before)).collect();
        let mut plan = Self {
            timestamp: wire.timestamp,
            is_migrating: wire.output_changes.contains_key(MIGRATION_MARK),
            is_partial: wire.errored.is_none() && wire.leaves_out_secrets(),
            updates_state: !wire.resource_drift.is_empty()
                || wire
                    .output_changes
                    .values()
                    .any(|change| Action::of(&change.actions) != Action::None),
            configures_secrets: wire
                .configuration
                .is_some_and(|json| json.get().contains("\"kubernetes_secret")),
            environment: (wire.variables.environment["value"].as_str().map(str::to_owned))
                .or_else(|| environment_of_calls(wire.configuration?)),
            addresses_in_state: wire
                .prior_state
                .values
                .root_module
                .secrets()
                .into_iter()
                .cloned()
                .collect(),
            ..Self::default()
        };
        // A Secret that the refresh found deleted is gone from the prior state, but not from
        // the real one.
        let moved = wire.resource_drift.iter().chain(&wire.resource_changes);
        plan.addresses_in_state
            .extend(moved.filter_map(|resource| resource.previous_address.clone()));
        plan.addresses_in_state.extend(drift.keys().map(|address| (*address).to_owned()));

        for resource in wire.resource_changes {
            let is_secret = resource.is_secret();
            let WireResource { address, previous_address, kind, change: wire, .. } = resource;
            let change = ResourceChange {
                action: Action::of(&wire.actions),
                importing: wire.importing.is_some(),
                address,
                previous_address,
            };
            if change.action.reaches_cluster() && Object::RESOURCE_TYPES.contains(&&*kind) {
                let attributes = wire.before.or(wire.after).map_or("null", RawValue::get);
                let object = Object::of(&kind, &serde_json::from_str(attributes)?);
                plan.objects.extend(object.map(|object| (change.clone(), object)));
            }
            if change.action == Action::Create
                && let Some((address, after)) =
                    RandomAddress::parse(&change.address).zip(wire.after)
            {
                plan.new_random_values.push((address, serde_json::from_str(after.get())?));
            }
            if is_secret {
                let read = |json: Option<&RawValue>, unknown| {
                    json.map(|json| PlannedSecret::read(json, unknown)).transpose()
                };
                let attribute =
                    |path: &Vec<Json>| path.iter().rev().find_map(Json::as_str).map(str::to_owned);
                plan.secrets.push(SecretChange {
                    last_applied: read(drift.get(&*change.address).copied().flatten(), None)?,
                    before: read(wire.before, None)?,
                    after: read(wire.after, wire.after_unknown)?,
                    replaced_for: wire.replace_paths.iter().filter_map(attribute).collect(),
                    change,
                });
            } else if !change.is_idle() {
                plan.others.push(change);
            }
        }
        Ok(plan)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_a_plan_is_named() {
        for (input, error) in [
            (" \n", PlanError::NotAPlan("empty")),
            (r#"{"format_version":"2.0"}"#, PlanError::Version("2.0".into())),
            (r#"{"format_version":"1.2","planned_values":{"a":"hunter2"#, PlanError::Truncated),
            (r#"{"errored":"hunter2"}"#, PlanError::Malformed(1, 20)),
        ] {
            assert_eq!(Plan::read(input.into()).unwrap_err(), error);
        }
    }
}
