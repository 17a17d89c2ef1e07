//! The types that every layer shares. Nothing here does I/O.

mod base64;
mod binding;
mod history;
mod inventory;
mod kubernetes;
mod module;
mod secret_bytes;
mod stored;
mod terraform_string;

pub(crate) use self::base64::{LIKE_GO, STRICT};
pub(crate) use self::binding::Binding;
pub use self::binding::Bindings;
pub(crate) use self::history::{BackedUp, CommittedValues, Histories, SecretHistory};
pub(crate) use self::inventory::entries::Entries;
pub(crate) use self::inventory::entry::{ComputedKeys, Entry};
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
pub(crate) use self::kubernetes::owner::{AdoptPolicy, Owner, owner_of};
pub use self::kubernetes::secret::Secret;
pub(crate) use self::kubernetes::secret::{
    FieldManager, Metadata, OwnerReference, Secrets, by_reference,
};
pub(crate) use self::kubernetes::secret_type::{
    BOOTSTRAP_TOKEN, HELM_RELEASE, InvalidData, PartialData, SERVICE_ACCOUNT_TOKEN,
};
pub(crate) use self::module::{Feature, Module};
pub(crate) use self::secret_bytes::SecretBytes;
pub(crate) use self::stored::{
    ANNOTATIONS_KEY, SecretEdit, StoredEnvironment, StoredSecret, StoredValues, annotations_name,
};
pub(crate) use self::terraform_string::{is_text, quote, survives_hcl};
