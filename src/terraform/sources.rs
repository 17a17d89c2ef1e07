//! What a unit's HCL says about Secrets: its resources, modules, imports and version floor.

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::structure::{Block, Body};
use hcl_edit::template::Element;
use hcl_edit::visit::Visit;
use serde_json::Value as Json;

use super::{Instance, Resource, Version};
use crate::cluster::SecretRef;

/// A Secret resource with `for_each`.
#[derive(Debug)]
pub(super) struct SecretResource {
    pub resource: Resource,
    pub ignores_data: bool,
}

/// Where a module's code is.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum ModuleSource {
    /// A path from the calling folder.
    Relative(String),
    /// A path after an interpolation, such as `${get_repo_root()}`, which names a folder above.
    BelowSomeParent(String),
    Remote,
}

/// The findings of the files read so far.
#[derive(Debug, Default)]
pub(super) struct Findings {
    pub resources: Vec<SecretResource>,
    /// Imports of one Secret each, with the address where it is a keyed instance, and the offset.
    pub imports: Vec<(SecretRef, Option<Instance>, usize)>,
    /// Whether a loop or a generator writes import blocks.
    pub generates_imports: bool,
    /// The resources that existing import blocks aim at.
    pub import_targets: Vec<Resource>,
    pub version_floor: Option<Version>,
}

impl Findings {
    /// Reads a `.tf` file of the module at the address prefix `modules`, and returns its calls
    /// of other modules by name.
    pub fn read_terraform(&mut self, body: &Body, modules: &str) -> Vec<(String, ModuleSource)> {
        let mut calls = Vec::new();
        for block in body.blocks() {
            let has = |attribute| block.body.has_attribute(attribute);
            match (block.ident.as_str(), block.labels.as_slice()) {
                ("resource", [kind, name]) if has("for_each") => {
                    let found = Resource::new(modules, kind, name).map(|resource| SecretResource {
                        resource,
                        ignores_data: ignores_data(block),
                    });
                    self.resources.extend(found);
                }
                ("module", [name]) if !has("for_each") && !has("count") => {
                    calls.extend(source_of(block).map(|source| (name.as_str().to_owned(), source)));
                }
                ("import", []) => self.read_import(block),
                ("terraform", []) => self.read_version(&block.body, "required_version"),
                _ => {}
            }
        }
        calls
    }

    /// Reads the import blocks of a `.tf.json` file.
    pub fn read_terraform_json(&mut self, file: &Json) {
        let imports = &file["import"];
        for import in imports
            .as_array()
            .map_or(std::slice::from_ref(imports), Vec::as_slice)
        {
            let secret = import["id"].as_str().and_then(|id| id.parse().ok());
            if let Some(to) = import["to"].as_str().and_then(|to| to.parse().ok()) {
                self.add_import(&to, secret, 0);
            }
        }
    }

    /// Reads a Terragrunt file, and returns the module that it runs.
    pub fn read_terragrunt(&mut self, body: &Body) -> Option<ModuleSource> {
        self.read_version(body, "terraform_version_constraint");
        if body.has_blocks("generate") {
            // The blocks may be built in `locals` or come from a template file, so both the
            // file's strings and the generator's name count.
            let mut strings = Strings::default();
            strings.visit_body(body);
            self.generates_imports |= strings.0.contains("import{")
                || body.get_blocks("generate").any(is_named_for_imports);
            let targets = strings.0.split("to=").skip(1);
            let targets =
                targets.filter_map(|rest| rest.split_once('[')?.0.to_owned().try_into().ok());
            self.import_targets.extend(targets);
        }
        body.get_blocks("terraform").find_map(source_of)
    }

    fn read_import(&mut self, block: &Block) {
        let id = block.body.get_attribute("id");
        let secret = id.and_then(|id| id.value.as_str()?.parse().ok());
        if let Some(to) = block.body.get_attribute("to") {
            self.add_import(&to.value, secret, block.span().map_or(0, |span| span.start));
        }
    }

    fn add_import(&mut self, to: &Expression, secret: Option<SecretRef>, offset: usize) {
        let Some((resource, index)) = Resource::from_hcl(to) else {
            return;
        };
        match secret {
            Some(secret) => self.imports.push((secret, Instance::from_hcl(to), offset)),
            None if index.is_some_and(|index| index.as_str().is_none()) => {
                self.generates_imports = true
            }
            None => {}
        }
        self.import_targets.extend(index.map(|_| resource));
    }

    fn read_version(&mut self, body: &Body, attribute: &str) {
        let constraint = body.get_attribute(attribute);
        let floor = constraint.and_then(|constraint| Version::floor(constraint.value.as_str()?));
        self.version_floor = self.version_floor.max(floor);
    }
}

/// The literal text of every string and template, without white space. Comments are not in it.
#[derive(Default)]
struct Strings(String);

impl Visit for Strings {
    fn visit_string(&mut self, text: &hcl_edit::Decorated<String>) {
        self.0.extend(text.split_whitespace());
    }

    fn visit_literal(&mut self, text: &hcl_edit::Spanned<String>) {
        self.0.extend(text.split_whitespace());
    }
}

fn is_named_for_imports(generate: &Block) -> bool {
    let path = generate.body.get_attribute("path");
    let mut names = (generate.labels.iter().map(|label| label.as_str()))
        .chain(path.and_then(|path| path.value.as_str()));
    names.any(|name| {
        name.split(|c: char| !c.is_alphabetic())
            .any(|word| ["import", "imports"].contains(&word))
    })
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

fn source_of(block: &Block) -> Option<ModuleSource> {
    Some(match &block.body.get_attribute("source")?.value {
        Expression::String(path) if path.starts_with(['.', '/']) => {
            ModuleSource::Relative(path.as_str().to_owned())
        }
        Expression::StringTemplate(template) => match (template.get(0), template.iter().last()) {
            (Some(Element::Interpolation(_)), Some(Element::Literal(path))) => {
                ModuleSource::BelowSomeParent(path.trim_start_matches('/').to_owned())
            }
            _ => ModuleSource::Remote,
        },
        _ => ModuleSource::Remote,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terragrunt(text: &str) -> (Findings, Option<ModuleSource>) {
        let mut findings = Findings::default();
        let source = findings.read_terragrunt(&text.parse().unwrap());
        (findings, source)
    }

    #[test]
    fn a_generator_is_found_in_locals() {
        let (findings, _) = terragrunt(
            r#"
locals {
  blocks = [for s in local.adopted : <<-EOT
    import {
      to = kubernetes_secret.this["${s.name}"]
      id = "${s.namespace}/${s.name}"
    }
  EOT
  ]
}
generate "adopt" {
  path     = "adopt.tf"
  contents = join("\n", local.blocks)
}
"#,
        );
        assert!(findings.generates_imports);
        assert_eq!(
            findings.import_targets[0].to_string(),
            "kubernetes_secret.this"
        );
    }

    #[test]
    fn a_comment_is_no_generator() {
        let text = "# import { to = x }\ngenerate \"important\" {\n  contents = \"\"\n}\n";
        assert!(!terragrunt(text).0.generates_imports);
    }

    #[test]
    fn sources_are_told_apart() {
        let source = |text: &str| terragrunt(&format!("terraform {{\n source = \"{text}\"\n}}")).1;
        assert_eq!(
            source("../m//x"),
            Some(ModuleSource::Relative("../m//x".into()))
        );
        assert_eq!(
            source("${get_repo_root()}/modules/x"),
            Some(ModuleSource::BelowSomeParent("modules/x".into()))
        );
        assert_eq!(
            source("git::ssh://host/m?ref=${local.v}"),
            Some(ModuleSource::Remote)
        );
    }

    #[test]
    fn import_loops_and_single_imports_are_told_apart() {
        let text = "import {\n to = kubernetes_secret.one\n id = \"a/b\"\n}\n\
                    import {\n for_each = local.x\n to = aws_thing.x[each.key]\n id = each.value\n}\n";
        let mut findings = Findings::default();
        findings.read_terraform(&text.parse().unwrap(), "");
        assert_eq!(findings.imports, [("a/b".parse().unwrap(), None, 0)]);
        assert!(!findings.generates_imports);

        findings.read_terraform(
            &text
                .replace("aws_thing", "kubernetes_secret")
                .parse()
                .unwrap(),
            "",
        );
        assert!(findings.generates_imports);
    }
}
