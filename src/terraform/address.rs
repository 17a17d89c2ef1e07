//! Resource keys and the addresses made from them.

use std::fmt;
use std::sync::Arc;

use hcl_edit::expr::{Expression, TraversalOperator};
use miette::Diagnostic;
use serde::{Deserialize, Serialize};

use crate::model::{Module, ResourceKey, quote};

/// The resource types that manage a Secret.
pub const SECRET_TYPES: [&str; 2] = ["kubernetes_secret", "kubernetes_secret_v1"];

/// Text that is not the address of a Secret resource.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error(
    "{0:?} is not the address of a Secret resource without its key, such as \
     `module.secrets.kubernetes_secret_v1.this`"
)]
pub struct AddressError(String);

/// A Secret resource with `for_each`, such as `module.secrets.kubernetes_secret_v1.this`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Resource {
    /// Empty at the root; otherwise each module call followed by a dot.
    modules: Arc<str>,
    kind: Arc<str>,
    name: Arc<str>,
}

impl Resource {
    /// `None` unless `kind` is a Secret type.
    pub(super) fn new(modules: &str, kind: &str, name: &str) -> Option<Self> {
        SECRET_TYPES.contains(&kind).then(|| Self {
            modules: modules.into(),
            kind: kind.into(),
            name: name.into(),
        })
    }

    pub fn kind(&self) -> &str {
        &self.kind
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The module calls that lead to it, each followed by a dot.
    pub(super) fn modules(&self) -> &str {
        &self.modules
    }

    pub fn is_write_only(&self) -> bool {
        Module::WRITE_ONLY_RESOURCES.contains(&self.name())
    }

    /// Whether a `moved` block may lead from here to `other`. Terraform refuses one between types, and
    /// one from write-only data to `data` would empty the Secret.
    pub fn can_move_to(&self, other: &Self) -> bool {
        self.kind == other.kind && self.is_write_only() == other.is_write_only()
    }

    /// The resource of the same type with this name in the same module.
    pub(super) fn sibling(&self, name: &str) -> Self {
        Self { name: name.into(), ..self.clone() }
    }

    /// The resource of the same type with this name in the root module.
    pub(super) fn at_root(&self, name: &str) -> Self {
        Self { modules: "".into(), ..self.sibling(name) }
    }

    pub fn instance(&self, key: ResourceKey) -> Instance {
        Instance { resource: self.clone(), key }
    }

    /// Splits a reference into the resource and the index after it, if there is one.
    pub(super) fn from_hcl(expression: &Expression) -> Option<(Self, Option<&Expression>)> {
        let traversal = expression.as_traversal()?;
        let mut steps = vec![traversal.expr.as_variable()?.as_str().to_owned()];
        let mut index: Option<&Expression> = None;
        for operator in &traversal.operators {
            // An index before the last step belongs to a module call.
            if let Some(module_key) = index.take() {
                let key = match module_key {
                    Expression::String(key) => quote(key),
                    Expression::Number(count) => count.value().to_string(),
                    _ => return None,
                };
                *steps.last_mut()? += &format!("[{key}]");
            }
            match operator.value() {
                TraversalOperator::GetAttr(name) => steps.push(name.as_str().to_owned()),
                TraversalOperator::Index(key) => index = Some(key),
                _ => return None,
            }
        }
        let [modules @ .., kind, name] = steps.as_slice() else {
            return None;
        };
        let modules: String = modules.iter().flat_map(|step| [step, "."]).collect();
        Some((Self::new(&modules, kind, name)?, index))
    }
}

impl TryFrom<String> for Resource {
    type Error = AddressError;

    fn try_from(text: String) -> Result<Self, AddressError> {
        match text.parse().ok().as_ref().and_then(Self::from_hcl) {
            Some((resource, None)) => Ok(resource),
            _ => Err(AddressError(text)),
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}.{}", self.modules, self.kind, self.name)
    }
}

/// One Secret's place in Terraform's state. It displays as HCL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instance {
    pub resource: Resource,
    /// Its `for_each` key.
    pub key: ResourceKey,
}

impl Instance {
    /// Reads an address as Terraform prints it. `None` unless it is a keyed Secret instance.
    pub fn parse(address: &str) -> Option<Self> {
        Self::from_hcl(&address.parse().ok()?)
    }

    pub(super) fn from_hcl(expression: &Expression) -> Option<Self> {
        let (resource, index) = Resource::from_hcl(expression)?;
        Some(resource.instance(index?.as_str()?.parse().ok()?))
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.resource, quote(self.key.as_str()))
    }
}

impl Serialize for Instance {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn resource(address: &str) -> Result<Resource, AddressError> {
        address.to_owned().try_into()
    }

    #[test]
    fn addresses_keep_their_module_calls() {
        for address in [
            "kubernetes_secret.this",
            "module.a.module.b.kubernetes_secret_v1.x",
            r#"module.a["stage"].module.b[0].kubernetes_secret_v1.x"#,
        ] {
            assert_eq!(resource(address).unwrap().to_string(), address);
        }
    }

    #[test]
    fn other_addresses_are_refused() {
        for address in ["", "this", "random_password.x", r#"kubernetes_secret.x["k"]"#] {
            assert!(resource(address).is_err(), "{address}");
        }
    }

    #[test]
    fn template_markers_in_a_key_are_escaped() {
        let key = r#"a"\${b}%{c}"#.parse().unwrap();
        assert_eq!(
            resource("kubernetes_secret.x").unwrap().instance(key).to_string(),
            r#"kubernetes_secret.x["a\"\\$${b}%%{c}"]"#
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn any_key_stays_text(key in r#"[a-c"\\$%{}~ #/.й]{1,12}"#) {
            prop_assume!(!key.contains("$${") && !key.contains("%%{"));
            let instance = resource("kubernetes_secret.x").unwrap().instance(key.parse().unwrap());
            prop_assert_eq!(Instance::parse(&instance.to_string()), Some(instance));
        }
    }
}
