//! What a unit's HCL says about Secrets: its resources, modules, imports and version floor.

use std::collections::{BTreeMap, BTreeSet};

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::{Block, Body};
use hcl_edit::template::Element;
use serde_json::Value as Json;

use crate::model::SecretRef;
use crate::terraform::{DataFlow, Instance, Resource, Resources, SecretResource, Version};

/// Where a module or a file is.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Location {
    /// A path from the calling folder.
    Relative(String),
    /// A path from the calling folder or one above, as after `${get_repo_root()}`.
    BelowSomeParent(String),
    /// Remote, or computed.
    Unknown,
}

impl Location {
    pub fn of(expression: &Expression) -> Self {
        match expression {
            Expression::String(path) if path.starts_with(['.', '/']) => {
                Self::Relative(path.as_str().to_owned())
            }
            Expression::StringTemplate(template) => match (template.get(0), template.iter().last())
            {
                (Some(Element::Interpolation(_)), Some(Element::Literal(path))) => {
                    Self::below_some_parent(path)
                }
                _ => Self::Unknown,
            },
            Expression::FuncCall(call) if call.name.name.as_str() == "find_in_parent_folders" => {
                call.args
                    .get(0)
                    .and_then(Expression::as_str)
                    .map_or(Self::Unknown, Self::below_some_parent)
            }
            _ => Self::Unknown,
        }
    }

    pub fn below_some_parent(path: &str) -> Self {
        Self::BelowSomeParent(path.trim_start_matches('/').to_owned())
    }
}

/// What the files that were read so far have shown.
#[derive(Debug, Default)]
pub(crate) struct UnitFacts {
    pub resources: Resources,
    pub data_flow: DataFlow,
    /// Imports of one Secret each, with the address where it is a keyed instance, and the offset.
    pub imports: Vec<(SecretRef, Option<Instance>, usize)>,
    /// Whether a loop or a generator writes import blocks.
    pub generates_imports: bool,
    pub version_floor: Option<Version>,
    pub has_encryption: bool,
    /// The Secrets that a resource without `for_each` names literally, or has imported.
    pub single_secrets: BTreeMap<SecretRef, Resource>,
    /// Whether a Secret resource without `for_each` has a `count`, or computes its name or namespace.
    pub has_computed_secret_name: bool,
    /// The root module's variables and module calls, as `var.NAME` and `module.NAME`.
    pub root_names: BTreeSet<String>,
    /// Whether it has resources that were not read, such as those of a remote module.
    pub is_partly_read: bool,
}

impl UnitFacts {
    /// Reads a `.tf` file of the module at the address prefix `modules`, and returns its calls
    /// of other modules by name.
    pub fn read_terraform(&mut self, body: &Body, modules: &str) -> Vec<(String, Location)> {
        self.data_flow.add_definitions(body);
        let mut calls = Vec::new();
        for block in body.blocks() {
            let has = |attribute| block.body.has_attribute(attribute);
            if modules.is_empty() {
                self.root_names.extend(declared_name(block));
            }
            match (block.ident.as_str(), block.labels.as_slice()) {
                ("resource", [kind, name]) if has("for_each") => {
                    if let Some(resource) = Resource::new(modules, kind, name) {
                        self.read_secret(resource, block);
                    }
                }
                ("resource", [kind, name]) => {
                    let name_if_fixed = named_secret(block).filter(|_| !has("count"));
                    match (name_if_fixed, Resource::new(modules, kind, name)) {
                        (Some(secret), Some(resource)) => {
                            _ = self.single_secrets.insert(secret, resource)
                        }
                        (None, Some(_)) => self.has_computed_secret_name = true,
                        (_, None) => {}
                    }
                }
                ("module", [name]) if !has("for_each") && !has("count") => {
                    let source = block.body.get_attribute("source");
                    calls.extend(
                        source
                            .map(|source| (name.as_str().to_owned(), Location::of(&source.value))),
                    );
                }
                ("module", _) => self.is_partly_read = true,
                ("import", []) => self.read_import(block),
                ("terraform", []) => {
                    self.read_version(&block.body, "required_version");
                    self.has_encryption |= block.body.has_blocks("encryption");
                }
                _ => {}
            }
        }
        calls
    }

    /// Reads the import blocks of a `.tf.json` file.
    pub fn read_terraform_json(&mut self, file: &Json) {
        self.is_partly_read |= !file["resource"].is_null() || !file["module"].is_null();
        let imports = &file["import"];
        for import in imports.as_array().map_or(std::slice::from_ref(imports), Vec::as_slice) {
            let secret = import["id"].as_str().and_then(|id| id.parse().ok());
            if let Some(to) = import["to"].as_str().and_then(|to| to.parse().ok()) {
                self.add_import(&to, secret, 0);
            }
        }
    }

    fn read_secret(&mut self, resource: Resource, block: &Block) {
        let for_each = block.body.get_attribute("for_each");
        let mentions_adoption = resource.name().contains("adopt")
            || for_each.is_some_and(|for_each| for_each.value.to_string().contains("adopt"));
        self.data_flow.add_secret(resource.clone(), block);
        let ignores_data = ignores_data(block);
        self.resources.found.push(SecretResource { resource, ignores_data, mentions_adoption });
    }

    fn read_import(&mut self, block: &Block) {
        let id = block.body.get_attribute("id");
        let secret = match block.body.get_attribute("identity") {
            Some(identity) => secret_of_identity(&identity.value),
            None => id.and_then(|id| id.value.as_str()?.parse().ok()),
        };

        if let Some(to) = block.body.get_attribute("to") {
            self.add_import(&to.value, secret, block.span().map_or(0, |span| span.start));
        }
    }

    fn add_import(&mut self, to: &Expression, secret: Option<SecretRef>, offset: usize) {
        let Some((resource, index)) = Resource::from_hcl(to) else {
            return;
        };
        if index.is_none() {
            self.single_secrets.extend(secret.clone().map(|secret| (secret, resource.clone())));
        }
        match secret {
            Some(secret) => self.imports.push((secret, Instance::from_hcl(to), offset)),
            None if index.is_some_and(|index| index.as_str().is_none()) => {
                self.generates_imports = true
            }
            None => {}
        }
        self.resources.import_targets.extend(index.map(|_| resource));
    }

    pub fn read_version(&mut self, body: &Body, attribute: &str) {
        let constraint = body.get_attribute(attribute);
        let floor = constraint.and_then(|constraint| Version::floor(constraint.value.as_str()?));
        self.version_floor = self.version_floor.max(floor);
    }
}

fn declared_name(block: &Block) -> Option<String> {
    match (block.ident.as_str(), block.labels.as_slice()) {
        ("variable", [name]) => Some(format!("var.{}", name.as_str())),
        ("module", [name]) => Some(format!("module.{}", name.as_str())),
        _ => None,
    }
}

/// The name and namespace in a resource's `metadata`, unless one of them is computed.
fn named_secret(resource: &Block) -> Option<SecretRef> {
    let metadata = &resource.body.get_blocks("metadata").next()?.body;
    let namespace = match metadata.get_attribute("namespace") {
        Some(namespace) => namespace.value.as_str()?,
        None => "default",
    };
    format!("{namespace}/{}", metadata.get_attribute("name")?.value.as_str()?).parse().ok()
}

fn secret_of_identity(identity: &Expression) -> Option<SecretRef> {
    let field = |name: &str| {
        let mut fields = identity.as_object()?.iter();
        let (_, value) = fields.find(|(key, _)| match key {
            ObjectKey::Ident(key) => key.as_str() == name,
            ObjectKey::Expression(key) => key.as_str() == Some(name),
        })?;
        value.expr().as_str()
    };
    format!("{}/{}", field("namespace").unwrap_or("default"), field("name")?).parse().ok()
}

fn ignores_data(resource: &Block) -> bool {
    let names =
        |ignored: &Expression, name| ignored.as_variable().is_some_and(|v| v.as_str() == name);
    (resource.body.get_blocks("lifecycle"))
        .filter_map(|lifecycle| lifecycle.body.get_attribute("ignore_changes"))
        .any(|ignored| match ignored.value.as_array() {
            Some(list) => list.iter().any(|item| names(item, "data")),
            None => names(&ignored.value, "all"),
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn import_loops_and_single_imports_are_told_apart() {
        let text = "import {\n to = kubernetes_secret.one\n id = \"a/b\"\n}\n\
                    import {\n for_each = local.x\n to = aws_thing.x[each.key]\n id = each.value\n}\n";
        let mut facts = UnitFacts::default();
        facts.read_terraform(&text.parse().unwrap(), "");
        assert_eq!(facts.imports, [("a/b".parse().unwrap(), None, 0)]);
        assert!(!facts.generates_imports);

        let by_identity =
            text.replace("id = \"a/b\"", "identity = { namespace = \"a\", name = \"b\" }");
        facts.read_terraform(&by_identity.parse().unwrap(), "");
        assert_eq!(facts.imports[1], facts.imports[0]);

        facts.read_terraform(&text.replace("aws_thing", "kubernetes_secret").parse().unwrap(), "");
        assert!(facts.generates_imports);
    }
}
