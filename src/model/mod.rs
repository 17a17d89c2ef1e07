//! The types that every layer shares. Nothing here does I/O.

mod audit_settings;
mod base64;
mod binding;
mod formats;
mod history;
mod inventory;
mod kubernetes;
mod module;
mod secret_bytes;
mod stored;
mod terraform_keys;
mod terraform_string;

pub(crate) use self::audit_settings::{Acceptance, AuditSettings, FindingKind};
pub(crate) use self::base64::{LIKE_GO, STRICT};
pub(crate) use self::binding::Binding;
pub use self::binding::Bindings;
pub(crate) use self::formats::certificate::{
    Certificate, KeyMatch, NotCertificate, TLS_CERT, TLS_KEY,
};
pub(crate) use self::formats::docker_config::{
    DOCKER_CONFIG, Registry, docker_auth, split_docker_auth,
};
pub(crate) use self::formats::env_file::read_env_file;
#[cfg(test)]
pub(crate) use self::formats::examples;
pub(crate) use self::formats::jwt::Jwt;
pub(crate) use self::history::{
    BackedUp, Commit, CommittedSecret, CommittedSecrets, CommittedValue, CommittedValues,
    Histories, SecretHistory,
};
pub(crate) use self::inventory::entries::Entries;
pub(crate) use self::inventory::entry::{ComputedKeys, Entry, RandomOptions};
pub(crate) use self::inventory::env_name::EnvName;
pub(crate) use self::inventory::resource_key::ResourceKey;
pub(crate) use self::inventory::source_type::{SOURCE_TYPES, SourceType};
pub(crate) use self::kubernetes::data::{Base64Value, MAX_DATA_BYTES, SecretData};
pub use self::kubernetes::labels::LabelSelector;
pub(crate) use self::kubernetes::labels::{LabelSelectorError, is_label_key, is_label_value};
pub(crate) use self::kubernetes::manifest::ManifestError;
pub use self::kubernetes::names::SecretRef;
pub(crate) use self::kubernetes::names::{
    ClusterId, NameError, Namespace, SecretKeyName, SecretName, SecretType, is_dns_subdomain,
    is_key_character,
};
pub(crate) use self::kubernetes::owner::{AdoptPolicy, Owner, is_terraform_state, owner_of};
pub use self::kubernetes::secret::Secret;
pub(crate) use self::kubernetes::secret::{
    FieldManager, Metadata, OwnerReference, Secrets, by_reference,
};
pub(crate) use self::kubernetes::secret_type::{
    BOOTSTRAP_TOKEN, DOCKER_CONFIG_TYPE, HELM_RELEASE, InvalidData, PartialData,
    SERVICE_ACCOUNT_TOKEN, TLS_TYPE,
};
pub(crate) use self::module::{Feature, Module, ModuleForm};
pub(crate) use self::secret_bytes::SecretBytes;
pub(crate) use self::stored::{
    ANNOTATIONS_KEY, SecretEdit, StoredEnvironment, StoredSecret, StoredValues, annotations_name,
};
pub(crate) use self::terraform_keys::{RevisionKey, TERRAFORM_KEYS, TerraformKeys};
pub(crate) use self::terraform_string::{is_text, quote, survives_hcl};
