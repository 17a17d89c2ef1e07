//! `sadopt.yaml`: what differs from the default layout, and each environment's cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, PathBuf};

use serde::{Deserialize, Deserializer};

use super::error::Error;
use crate::model::{ClusterId, EnvName, SecretRef};
use crate::terraform::{Addresses, Resource, UnitSettings, Version};
use crate::yaml::{Document, Edit, Path, Value};

/// The configuration's name in the repository's root.
pub const CONFIG_FILE: &str = "sadopt.yaml";
pub(super) const DEFAULT_INVENTORY: &str = "infrastructure.yaml";
const FORMAT_VERSION: u32 = 1;

/// Whose Terraform module the units run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Module {
    /// The one that `sadopt init` writes, which has every feature.
    Sadopt,
    /// Any other. It is assumed to have only the features listed in `supports`.
    #[default]
    Custom,
}

/// Something that a module must do in order to keep certain Secrets intact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    /// It sets the Kubernetes type from `k8s_type`.
    K8sType,
    /// It sets `immutable`.
    Immutable,
    /// It passes values that are not text as `binary_data`.
    Binary,
    /// It keeps or ignores `generate_name`.
    GenerateName,
    /// It keeps or ignores labels and annotations.
    Metadata,
    /// It lays explicit values over computed ones where `merge` is true.
    Merge,
}

impl Feature {
    /// The name under `supports`.
    pub fn name(self) -> &'static str {
        match self {
            Self::K8sType => "k8s_type",
            Self::Immutable => "immutable",
            Self::Binary => "binary",
            Self::GenerateName => "generate_name",
            Self::Metadata => "metadata",
            Self::Merge => "merge",
        }
    }
}

/// What ties an environment to its cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Binding {
    /// The kubeconfig context to use when none is given.
    pub context: Option<String>,
    /// The API server's address. A different one only draws a warning.
    pub server: Option<String>,
    /// The UID of the `kube-system` namespace. Any other cluster is refused.
    pub cluster: Option<ClusterId>,
    /// UIDs of Secrets, which identify the cluster to users who may not read `kube-system`.
    pub witnesses: BTreeMap<SecretRef, String>,
}

/// The settings in `sadopt.yaml`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The version of this file's format.
    pub version: String,
    /// The inventory, from the root.
    #[serde(deserialize_with = "as_git_names_it")]
    pub inventory: PathBuf,
    /// The sops-encrypted values file, from the root.
    #[serde(deserialize_with = "as_git_names_it")]
    pub values: PathBuf,
    /// The keys that lead to an environment's values in that file. `{env}` is its name.
    pub values_path: Vec<String>,
    /// The folder of an environment's secrets unit. `{env}` is its name.
    pub unit: String,
    /// The resource that holds the Secrets, where the unit does not show it.
    pub address: Option<Resource>,
    /// Likewise for the entries that are not adopted, if they are elsewhere.
    pub computed_address: Option<Resource>,
    /// Likewise for the entries with `lifecycle.ignore_changes`.
    pub ignore_changes_address: Option<Resource>,
    /// Whether to write import blocks.
    pub import_blocks: bool,
    /// The Terraform release that runs the units.
    pub terraform_version: Option<Version>,
    /// Whose module the units run.
    pub module: Module,
    /// What a custom module can do.
    pub supports: BTreeSet<Feature>,
    /// Globs, from the root, of tf-gapi manifests for `sadopt check`.
    pub manifests: Vec<String>,
    /// Each environment's cluster.
    #[serde(deserialize_with = "bindings")]
    pub environments: BTreeMap<EnvName, Binding>,
}

fn as_git_names_it<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
    Ok(PathBuf::deserialize(from)?.components().filter(|part| *part != Component::CurDir).collect())
}

/// An environment whose last line was deleted has nothing after its name.
fn bindings<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<EnvName, Binding>, D::Error> {
    let bindings = Option::<BTreeMap<_, Option<Binding>>>::deserialize(from)?.into_iter().flatten();
    Ok(bindings.map(|(env, binding)| (env, binding.unwrap_or_default())).collect())
}

impl Default for Config {
    fn default() -> Self {
        Self {
            version: FORMAT_VERSION.to_string(),
            inventory: DEFAULT_INVENTORY.into(),
            values: "infrastructure-secrets.yaml".into(),
            values_path: ["environments", "{env}", "secret_values"].map(String::from).into(),
            unit: "live/{env}/secrets".into(),
            address: None,
            computed_address: None,
            ignore_changes_address: None,
            import_blocks: true,
            terraform_version: None,
            module: Module::default(),
            supports: BTreeSet::new(),
            manifests: Vec::new(),
            environments: BTreeMap::new(),
        }
    }
}

impl Config {
    /// Reads the settings. An empty document gives the defaults.
    pub fn read(document: &Document) -> Result<Self, Error> {
        let Some(root) = document.root().filter(|root| !root.is_null()) else {
            return Ok(Self::default());
        };
        // Before the fields, which a later format may have more of.
        if let Some(version) = root.get("version").and_then(|version| version.as_str())
            && version != FORMAT_VERSION.to_string()
        {
            return Err(Error::Config(format!(
                "it has version {version:?}, and this sadopt reads version {FORMAT_VERSION}; \
                 upgrade sadopt"
            )));
        }
        serde_saphyr::from_str(document.text())
            .map_err(|error| Error::Config(error.without_snippet().to_string()))
    }

    /// Whether the module has `feature`.
    pub fn has(&self, feature: Feature) -> bool {
        self.module == Module::Sadopt || self.supports.contains(&feature)
    }

    /// An environment that is bound to `cluster`.
    pub fn environment_on(&self, cluster: &ClusterId) -> Option<&EnvName> {
        let mut bindings = self.environments.iter();
        bindings
            .find_map(|(env, binding)| (binding.cluster.as_ref() == Some(cluster)).then_some(env))
    }

    /// The folder of an environment's secrets unit, from the root.
    pub fn unit_folder(&self, env: &EnvName) -> PathBuf {
        env.fill(&self.unit).into()
    }

    /// The last key above the values that is the same in every environment.
    pub fn values_key(&self) -> Option<&str> {
        self.values_path.iter().map(String::as_str).rfind(|key| !key.contains("{env}"))
    }

    /// The path to an environment's values in the values file.
    pub fn values_keys(&self, env: &EnvName) -> Vec<String> {
        self.values_path.iter().map(|key| env.fill(key)).collect()
    }

    pub(super) fn unit_settings(&self) -> UnitSettings {
        UnitSettings {
            addresses: Addresses {
                own_module: self.module == Module::Sadopt,
                adopted: self.address.clone(),
                computed: self.computed_address.clone(),
                ignoring: self.ignore_changes_address.clone(),
            },
            version: self.terraform_version,
        }
    }
}

/// The edits that add to the recorded binding what `new` has more.
pub(super) fn binding_edits(
    document: &Document,
    env: &EnvName,
    old: &Binding,
    new: &Binding,
) -> Vec<Edit> {
    let at = Path::keys(["environments", env.as_str()]);
    let set = |path, text: &str| Edit::Set(path, Value::Str(text.to_owned()));
    let fields = |binding: &'_ Binding| {
        let cluster = binding.cluster.as_ref().map(ToString::to_string);
        [
            ("context", binding.context.clone()),
            ("server", binding.server.clone()),
            ("cluster", cluster),
        ]
    };
    let mut edits: Vec<_> = (fields(new).into_iter().zip(fields(old)))
        .filter(|(new, old)| new != old)
        .filter_map(|((name, text), _)| Some(set(at.key(name), &text?)))
        .collect();
    for (secret, uid) in &new.witnesses {
        if old.witnesses.get(secret) != Some(uid) {
            edits.push(set(at.key("witnesses").key(secret.to_string()), uid));
        }
    }
    if !edits.is_empty() && document.root().and_then(|root| root.get("version")).is_none() {
        edits.insert(0, Edit::Set(Path::keys(["version"]), Value::Int(FORMAT_VERSION.into())));
    }
    edits
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Config, String> {
        Config::read(&Document::parse(text.to_owned()).unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_version_is_text_even_when_it_looks_like_a_number() {
        let version = |text| read(text).unwrap().terraform_version;
        assert!(version("terraform_version: 1.10") > version("terraform_version: 1.7"));
    }

    #[test]
    fn a_later_format_and_a_misspelt_field_are_told_apart() {
        assert!(read("version: 2\nnew: 1").unwrap_err().contains("upgrade sadopt"));
        assert!(read("version: 1\nimport_block: no").unwrap_err().contains("import_block"));
    }

    #[test]
    fn what_editing_by_hand_leaves_is_read() {
        assert_eq!(read("values: ./v//x.yaml").unwrap().values.as_os_str(), "v/x.yaml");
        assert_eq!(read("version: '1'\nenvironments:\n  stage:\n").unwrap().environments.len(), 1);
    }

    #[test]
    fn a_binding_reads_back() {
        let env: EnvName = "no".parse().unwrap();
        let binding = Binding {
            context: Some("007".into()),
            server: Some("https://127.0.0.1:6443".into()),
            cluster: "1234".parse().ok(),
            witnesses: [("a/b".parse().unwrap(), "1e3".into())].into(),
        };
        let empty = Document::parse("# ours\n".to_owned()).unwrap();
        let text =
            empty.apply(&binding_edits(&empty, &env, &Binding::default(), &binding)).unwrap();
        assert!(text.starts_with("# ours\nversion: 1\n"), "{text}");
        assert_eq!(read(&text).unwrap().environments[&env], binding);
    }
}
