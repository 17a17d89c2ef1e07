//! Tells which Secrets something other than a person looks after.

use AdoptPolicy::{Never, Skip, Warn};
use Signal::{Annotation, Label, LabelIs, Manager, OwnerKind, Type};

use crate::model::{BOOTSTRAP_TOKEN, HELM_RELEASE, SERVICE_ACCOUNT_TOKEN, Secret};

/// What adoption does about an owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AdoptPolicy {
    Never,
    /// It is adopted only on request, since the owner and Terraform would overwrite each other.
    Skip,
    /// It is adopted, with a warning: the sign is not conclusive.
    Warn,
}

/// What looks after a Secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    /// Its name as people know it, such as `cert-manager`.
    pub name: String,
    pub policy: AdoptPolicy,
    /// The sign that gave it away, such as `annotation meta.helm.sh/release-name`.
    pub evidence: String,
}

impl Owner {
    /// Whether it is Terraform, of whichever configuration.
    pub fn is_terraform(&self) -> bool {
        self.name == TERRAFORM
    }
}

#[derive(Clone, Copy)]
enum Signal {
    Type(&'static str),
    Label(&'static str),
    LabelIs(&'static str, &'static str),
    Annotation(&'static str),
    OwnerKind(&'static str),
    /// A field manager that wrote the data.
    Manager(&'static str),
}

const TERRAFORM: &str = "Terraform";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// The first match wins. Controllers that write the data come before the tools that deploy those
/// controllers' objects, whose labels are often copied onto the Secret.
#[rustfmt::skip]
const OWNERS: &[(&str, AdoptPolicy, &[Signal])] = &[
    ("Helm (release record)", Never, &[Type(HELM_RELEASE)]),
    ("Kubernetes (service-account token)", Never, &[Type(SERVICE_ACCOUNT_TOKEN)]),
    ("Kubernetes (bootstrap token)", Never, &[Type(BOOTSTRAP_TOKEN)]),
    (TERRAFORM_STATE, Never, &[LabelIs("tfstate", "true")]),
    ("cert-manager", Skip, &[Annotation("cert-manager.io/certificate-name")]),
    ("External Secrets", Skip, &[
        LabelIs("reconcile.external-secrets.io/managed", "true"),
        Annotation("reconcile.external-secrets.io/data-hash"),
        OwnerKind("ExternalSecret"),
    ]),
    ("Sealed Secrets", Skip, &[
        OwnerKind("SealedSecret"),
        Annotation("sealedsecrets.bitnami.com/managed"),
        Annotation("sealedsecrets.bitnami.com/patch"),
        Annotation("sealedsecrets.bitnami.com/skip-set-owner-references"),
        Label("sealedsecrets.bitnami.com/sealed-secrets-key"),
    ]),
    ("Reflector", Skip, &[Annotation("reflector.v1.k8s.emberstack.com/reflects")]),
    ("Replicator", Skip, &[
        Annotation("replicator.v1.mittwald.de/replicate-from"),
        Annotation("replicator.v1.mittwald.de/replicated-at"),
    ]),
    ("Strimzi", Skip, &[Label("strimzi.io/kind"), LabelIs(MANAGED_BY, "strimzi-user-operator")]),
    ("CloudNativePG", Skip, &[Label("cnpg.io/cluster"), Label("cnpg.io/userType")]),
    ("Zalando's Postgres Operator", Skip, &[LabelIs("application", "spilo")]),
    ("Crunchy's Postgres Operator", Skip, &[Label("postgres-operator.crunchydata.com/cluster")]),
    ("Elastic Cloud on Kubernetes", Skip, &[Label("common.k8s.elastic.co/type")]),
    ("Vault Secrets Operator", Skip, &[
        LabelIs(MANAGED_BY, "hashicorp-vso"),
        Label("secrets.hashicorp.com/vso-ownerRefUID"),
    ]),
    ("Secrets Store CSI", Skip, &[Label("secrets-store.csi.k8s.io/managed")]),
    ("k3s or Rancher", Skip, &[Annotation("listener.cattle.io/fingerprint")]),
    ("Argo CD", Skip, &[
        Annotation("argocd.argoproj.io/tracking-id"),
        Label("argocd.argoproj.io/instance"),
    ]),
    ("Flux", Skip, &[Label("kustomize.toolkit.fluxcd.io/name"), Label("helm.toolkit.fluxcd.io/name")]),
    ("Helm", Skip, &[
        Annotation("meta.helm.sh/release-name"),
        LabelIs(MANAGED_BY, "Helm"),
        Annotation("helm.sh/hook"),
        Manager("helm"),
    ]),
    ("Pulumi", Skip, &[LabelIs(MANAGED_BY, "pulumi")]),
    (TERRAFORM, Skip, &[Manager("HashiCorp"), Manager("Terraform")]),
    ("a chart or Argo CD", Warn, &[Label("app.kubernetes.io/instance")]),
];

/// How the field managers of tools that people drive by hand begin.
const HAND_TOOLS: [&str; 8] =
    ["kubectl", "sadopt", "k9s", "oc", "Mozilla", "node-fetch", "dashboard", "before-first-apply"];

/// What looks after `secret`, if anything does.
pub fn owner_of(secret: &Secret) -> Option<Owner> {
    let known = OWNERS.iter().find_map(|&(name, policy, signals)| {
        let signal = signals.iter().find(|signal| signal.is_on(secret))?;
        Some(Owner { name: name.to_owned(), policy, evidence: signal.describe() })
    });
    [known, referenced_owner(secret), unfamiliar_writer(secret)]
        .into_iter()
        .flatten()
        // Terraform comes last among its equals, since it may turn out to be this repository's.
        .min_by_key(|owner| (owner.policy, owner.is_terraform()))
}

/// Any reference counts, since some controllers do not set `controller: true`.
fn referenced_owner(secret: &Secret) -> Option<Owner> {
    let owner = secret.metadata.owner_references.first()?;
    Some(Owner {
        name: format!("{} {}", owner.kind, owner.name),
        policy: Skip,
        evidence: "ownerReference".to_owned(),
    })
}

fn unfamiliar_writer(secret: &Secret) -> Option<Owner> {
    let is_hand_tool = |name: &str| {
        let tool = name.split(['-', '/']).next().unwrap_or(name);
        HAND_TOOLS.contains(&tool) || HAND_TOOLS.contains(&name)
    };
    let mut managers = secret.metadata.managers.iter();
    let writer = managers.find(|manager| manager.wrote_data && !is_hand_tool(&manager.name))?;
    let is_controller =
        ["operator", "controller", "pulumi"].iter().any(|word| writer.name.contains(word));
    Some(Owner {
        name: writer.name.clone(),
        policy: if is_controller && writer.is_creator { Skip } else { Warn },
        evidence: "field manager of the data".to_owned(),
    })
}

impl Signal {
    fn is_on(self, secret: &Secret) -> bool {
        let metadata = &secret.metadata;
        match self {
            Type(name) => secret.secret_type.as_str() == name,
            Label(name) => metadata.labels.contains_key(name),
            LabelIs(name, value) => metadata.labels.get(name).is_some_and(|found| found == value),
            Annotation(name) => {
                metadata.annotations.contains_key(name)
                    || metadata.withheld_annotations.contains_key(name)
            }
            OwnerKind(kind) => metadata.owner_references.iter().any(|owner| owner.kind == kind),
            Manager(name) => {
                metadata.managers.iter().any(|found| found.wrote_data && found.name == name)
            }
        }
    }

    fn describe(self) -> String {
        match self {
            Type(name) => format!("type {name}"),
            Label(name) => format!("label {name}"),
            LabelIs(name, value) => format!("label {name}={value}"),
            Annotation(name) => format!("annotation {name}"),
            OwnerKind(kind) => format!("ownerReference to a {kind}"),
            Manager(name) => format!("field manager {name}"),
        }
    }
}

const TERRAFORM_STATE: &str = "Terraform (state)";

/// Whether Terraform's `kubernetes` backend keeps a state in it.
pub fn is_terraform_state(secret: &Secret) -> bool {
    owner_of(secret).is_some_and(|owner| owner.name == TERRAFORM_STATE)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn owner(metadata: Value) -> Option<(String, AdoptPolicy)> {
        let secret = Secret::example(json!({"metadata": metadata}));
        owner_of(&secret).map(|owner| (owner.name, owner.policy))
    }

    fn written_by(manager: &str) -> Value {
        json!({"managedFields": [{"manager": manager, "fieldsV1": {"f:data": {}}}]})
    }

    #[test]
    fn hand_made_secrets_have_no_owner() {
        assert_eq!(owner(written_by("kubectl-client-side-apply")), None);
        assert_eq!(owner(json!({"labels": {"cnpg.io/reload": "true"}})), None);
    }

    #[test]
    fn the_controller_that_writes_the_data_is_named_before_the_chart() {
        let metadata = json!({
            "labels": {MANAGED_BY: "Helm"},
            "annotations": {"reconcile.external-secrets.io/data-hash": "0"},
        });
        assert_eq!(owner(metadata), Some(("External Secrets".into(), Skip)));
    }

    #[test]
    fn any_owner_reference_outweighs_terraform() {
        let mut metadata = written_by("HashiCorp");
        assert_eq!(owner(metadata.clone()), Some(("Terraform".into(), Skip)));
        metadata["ownerReferences"] = json!([{"kind": "Widget", "name": "w"}]);
        assert_eq!(owner(metadata), Some(("Widget w".into(), Skip)));
    }

    #[test]
    fn an_unknown_writer_earns_a_warning() {
        assert_eq!(owner(written_by("rotator")), Some(("rotator".into(), Warn)));
    }

    #[test]
    fn release_records_are_never_adopted() {
        let secret = Secret::example(json!({"type": HELM_RELEASE}));
        assert_eq!(owner_of(&secret).unwrap().policy, Never);
    }

    #[test]
    fn an_unknown_operator_owns_what_it_created() {
        let mut metadata = written_by("redis-operator");
        assert_eq!(owner(metadata.clone()), Some(("redis-operator".into(), Warn)));
        metadata["managedFields"][0]["fieldsV1"]["f:type"] = json!({});
        assert_eq!(owner(metadata), Some(("redis-operator".into(), Skip)));
    }
}
