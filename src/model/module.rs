//! What the Terraform module that makes the Secrets can do.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::model::Entry;

/// Something that a module must do in order to keep certain Secrets intact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    /// It sets the Kubernetes type from `k8s_type`.
    K8sType,
    /// It sets the Kubernetes type of an entry with `type: dockerconfigjson`. This needs declaring
    /// only where the HCL does not show it.
    Dockerconfigjson,
    /// It sets `immutable`.
    Immutable,
    /// It passes values that are not text as `binary_data`.
    Binary,
    /// It keeps or ignores `generate_name`.
    GenerateName,
    /// It keeps or ignores labels and annotations.
    Metadata,
    /// It lays stored values over computed ones where `merge` is true.
    Merge,
    /// It decodes the stored base64. This needs declaring only where the HCL does not show it.
    Base64,
    /// It keys its Secret resources by resource key. This too needs declaring only where the HCL does
    /// not show it.
    ResourceKey,
}

impl Feature {
    /// Its name under `supports` in `sadopt.yaml`.
    pub fn name(self) -> &'static str {
        match self {
            Self::K8sType => "k8s_type",
            Self::Dockerconfigjson => "dockerconfigjson",
            Self::Immutable => "immutable",
            Self::Binary => "binary",
            Self::GenerateName => "generate_name",
            Self::Metadata => "metadata",
            Self::Merge => "merge",
            Self::Base64 => "base64",
            Self::ResourceKey => "resource_key",
        }
    }
}

/// The module that the units run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Module {
    /// The one that `sadopt init` writes, which has every feature.
    Sadopt,
    /// The same, with stored values passed through write-only arguments.
    WriteOnly,
    /// Any other. It is trusted only with the features that `sadopt.yaml` lists.
    Custom { supports: BTreeSet<Feature> },
}

/// What `sadopt.yaml` can say of one environment's module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModuleForm {
    Sadopt,
    WriteOnly,
}

impl ModuleForm {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sadopt => "sadopt",
            Self::WriteOnly => "write_only",
        }
    }
}

impl From<ModuleForm> for Module {
    fn from(form: ModuleForm) -> Self {
        match form {
            ModuleForm::Sadopt => Self::Sadopt,
            ModuleForm::WriteOnly => Self::WriteOnly,
        }
    }
}

impl Default for Module {
    fn default() -> Self {
        Self::custom(&[])
    }
}

impl Module {
    /// The Secret resources of sadopt's module.
    pub const SADOPT_RESOURCES: [&str; 4] = ["this", "ignored", "adopted", "frozen"];

    /// Those that its write-only form uses too.
    pub const WRITE_ONLY_RESOURCES: [&str; 2] = ["write_only", "write_only_adopted"];

    pub fn custom(supports: &[Feature]) -> Self {
        Self::Custom { supports: supports.iter().copied().collect() }
    }

    /// Whether this is the `main.tf` of sadopt's module, of any release.
    pub fn is_sadopt_source(main: &str) -> bool {
        main.contains("# sadopt's k8s-secret module")
    }

    /// Whether it is sadopt's, in either form.
    pub fn is_sadopt(&self) -> bool {
        !matches!(self, Self::Custom { .. })
    }

    /// Whether the data of `entry` goes through write-only arguments, and so stays out of the state.
    pub fn hides(&self, entry: &Entry) -> bool {
        *self == Self::WriteOnly && entry.is_self_contained()
    }

    pub fn supports(&self, feature: Feature) -> bool {
        match self {
            Self::Sadopt | Self::WriteOnly => true,
            Self::Custom { supports } => supports.contains(&feature),
        }
    }

    /// Whether a `random_keys` value survives a change of resource key. sadopt's module keeps it
    /// under the Secret's name; other modules tend to keep it under the resource key.
    pub fn keeps_random_values_on_rename(&self) -> bool {
        self.is_sadopt()
    }

    /// The fields of `entry` that would have no effect, each with the feature that it needs.
    ///
    /// Labels and annotations are not among them. Most modules pass them on without declaring
    /// it, so they are checked in the plan instead.
    pub fn ignored_fields(&self, entry: &Entry) -> Vec<(&'static str, Feature)> {
        let fields = [
            (entry.secret_type() != entry.implied_type(), "k8s_type", Feature::K8sType),
            (entry.immutable, "immutable", Feature::Immutable),
            (entry.frozen, "frozen", Feature::Binary),
            (entry.generate_name.is_some(), "generate_name", Feature::GenerateName),
            (entry.merge, "merge", Feature::Merge),
        ];
        let ignored =
            fields.into_iter().filter(|&(is_set, _, feature)| is_set && !self.supports(feature));
        ignored.map(|(_, field, feature)| (field, feature)).collect()
    }

    /// How to get a module that has `features`.
    pub fn hint_for(features: impl IntoIterator<Item = Feature>) -> String {
        let names = Vec::from_iter(features.into_iter().map(Feature::name)).join(", ");
        format!(
            "use sadopt's module (`sadopt migrate module`) or, if yours handles this, declare it \
             in sadopt.yaml with `supports: [{names}]`"
        )
    }
}
