//! Tells when Terraform's refresh, which reads every Secret by itself, could change nothing.

use crate::model::{Secret, SecretRef, Secrets};
use crate::terraform::{Action, Plan, PlannedSecret, ResourceChange, SecretChange, State};

/// Whether each of the state's resources is known to be as the state has it. The API server gives a
/// Secret a new `resourceVersion` at every write.
pub fn is_refreshed(state: &State, live: &Secrets) -> bool {
    let is_as_live = |(_, secret, applied): (_, &SecretRef, &PlannedSecret)| {
        live.get(secret).is_some_and(|Secret { metadata, .. }| {
            applied.uid.is_some()
                && (&applied.uid, &applied.resource_version)
                    == (&metadata.uid, &metadata.resource_version)
        })
    };
    state.json.is_some() && !state.has_other_resources && state.all_secrets().all(is_as_live)
}

/// What `terraform show` would say of a plan that changes nothing in `state`.
pub fn plan_without_changes(state: &State) -> Plan {
    let unchanged = state.all_secrets().map(|(address, _, applied)| SecretChange {
        change: ResourceChange {
            address,
            previous_address: None,
            action: Action::None,
            importing: false,
        },
        last_applied: None,
        before: Some(applied.clone()),
        after: Some(applied.clone()),
        replaced_for: Vec::new(),
    });
    Plan { secrets: unchanged.collect(), configures_secrets: true, ..Plan::default() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::by_reference;

    #[test]
    fn any_write_any_new_object_and_any_other_resource_needs_a_refresh() {
        let is_refreshed = |uid, version, other: &str| {
            let state = format!(
                r#"{{"version": 4, "lineage": "l", "resources": [
              {{"mode": "managed", "type": "{other}", "name": "a", "instances": [{{"index_key": "k", "attributes": {{}}}}]}},
              {{"mode": "managed", "type": "kubernetes_secret", "name": "a", "instances": [
                {{"attributes": {{"metadata": [{{"name": "db", "namespace": "app", "uid": "u", "resource_version": "1"}}]}}}}]}}]}}"#
            );
            let live =
                Secret::example(json!({"metadata": {"uid": uid, "resourceVersion": version}}));
            is_refreshed(&State::read(&state.into()).unwrap(), &by_reference(vec![live]))
        };
        assert!(is_refreshed("u", "1", "random_password"));
        assert!(
            !is_refreshed("u", "2", "random_password")
                && !is_refreshed("v", "1", "random_password")
        );
        assert!(!is_refreshed("u", "1", "aws_s3_bucket"));
    }
}
