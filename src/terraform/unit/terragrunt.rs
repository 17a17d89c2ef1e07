//! What a Terragrunt file says, as far as that can be told without evaluating it.

use hcl_edit::expr::Expression;
use hcl_edit::structure::{Block, Body};
use hcl_edit::visit::Visit;

use crate::terraform::{Engine, Location, Resource};

/// The endings of the files that a `generate` block may take its text from.
const TEMPLATES: [&str; 4] = [".tftpl", ".tpl", ".tmpl", ".tf"];

/// The parts of one file that matter to sadopt.
pub(crate) struct TerragruntFile {
    /// The module that it runs.
    pub source: Option<Location>,
    pub includes: Vec<Location>,
    /// Its `terraform_binary`.
    pub engine: Option<Engine>,
    /// The texts in its `mock_outputs`. Numbers are left out, since a mock port is often the real one.
    pub mocks: Vec<String>,

    /// Files that its generators may read.
    pub templates: Vec<Location>,
    /// The text that its generators may write, without white space. It may be built in `locals`.
    generated: String,
    is_named_for_imports: bool,
}

impl TerragruntFile {
    pub fn read(body: &Body) -> Self {
        let is_disabled = |block: &Block| {
            block
                .body
                .get_attribute("disable")
                .is_some_and(|flag| flag.value.as_bool() == Some(true))
        };
        let generators: Vec<_> =
            body.get_blocks("generate").filter(|block| !is_disabled(block)).collect();
        let mut strings = Strings::default();
        generators.iter().for_each(|block| strings.visit_block(block));
        if strings.reads_locals {
            body.get_blocks("locals").for_each(|block| strings.visit_block(block));
        }
        let templates = strings
            .texts
            .iter()
            .filter(|text| TEMPLATES.iter().any(|ending| text.ends_with(ending)));
        let attribute =
            |block: &Block, name| Some(Location::of(&block.body.get_attribute(name)?.value));
        let mut mocks = Strings::default();
        let outputs = body
            .get_blocks("dependency")
            .filter_map(|block| block.body.get_attribute("mock_outputs"));
        for outputs in outputs.filter_map(|outputs| outputs.value.as_object()) {
            outputs.iter().for_each(|(_, value)| mocks.visit_expr(value.expr()));
        }
        mocks.texts.retain(|text| !text.bytes().all(|byte| byte.is_ascii_digit()));
        let binary =
            body.get_attribute("terraform_binary").and_then(|binary| binary.value.as_str());
        Self {
            engine: binary.map(|binary| Engine::of_program(binary.as_ref())),
            mocks: mocks.texts,
            source: body.get_blocks("terraform").find_map(|block| attribute(block, "source")),
            includes: body
                .get_blocks("include")
                .filter_map(|block| attribute(block, "path"))
                .collect(),
            templates: templates.map(|path| Location::below_some_parent(path)).collect(),
            generated: strings.texts.iter().flat_map(|text| text.split_whitespace()).collect(),
            is_named_for_imports: generators.into_iter().any(is_named_for_imports),
        }
    }

    /// Takes account of the text of one of its templates.
    pub fn add_template(&mut self, text: &str) {
        self.generated.extend(text.split_whitespace());
    }

    /// Whether it may write import blocks for Secrets.
    pub fn generates_imports(&self) -> bool {
        let mut targets = self.generated.split("import{").skip(1).peekable();
        if targets.peek().is_none() {
            return self.is_named_for_imports;
        }
        // A target that is interpolated may be a Secret too.
        targets.any(|block| {
            let target = block.split_once("to=").map_or("", |(_, rest)| rest);
            let resource = target.split(['[', '=']).next().unwrap_or_default();
            resource.contains("kubernetes_secret") || !resource.contains('_')
        })
    }

    /// The resources that its generated import blocks aim at.
    pub fn import_targets(&self) -> impl Iterator<Item = Resource> {
        let targets = self.generated.split("to=").skip(1);
        targets.filter_map(|rest| rest.split_once('[')?.0.to_owned().try_into().ok())
    }
}

/// The literal text of strings and templates. Comments are not in it, nor the path that a
/// generator writes to.
#[derive(Default)]
struct Strings {
    texts: Vec<String>,
    reads_locals: bool,
}

impl Visit for Strings {
    fn visit_attr(&mut self, attribute: &hcl_edit::structure::Attribute) {
        if !attribute.has_key("path") {
            self.visit_expr(&attribute.value);
        }
    }

    fn visit_expr(&mut self, expression: &Expression) {
        self.reads_locals |= expression.as_variable().is_some_and(|name| name.as_str() == "local");
        self.texts.extend(expression.as_str().map(str::to_owned));
        hcl_edit::visit::visit_expr(self, expression);
    }

    fn visit_literal(&mut self, text: &hcl_edit::Spanned<String>) {
        self.texts.push(text.as_str().to_owned());
    }
}

fn is_named_for_imports(generate: &Block) -> bool {
    let path = generate.body.get_attribute("path").and_then(|path| path.value.as_str());
    let names = generate.labels.iter().map(|label| label.as_str()).chain(path);
    let mut words = names.flat_map(|name| name.split(|c: char| !c.is_alphabetic()));
    words.any(|word| ["import", "imports"].contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> TerragruntFile {
        TerragruntFile::read(&text.parse().unwrap())
    }

    #[test]
    fn a_generator_is_found_in_locals_unless_it_is_disabled() {
        let text = r#"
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
  disable  = false
  contents = join("\n", local.blocks)
}
"#;
        assert!(read(text).generates_imports());
        assert_eq!(
            read(text).import_targets().next().unwrap().to_string(),
            "kubernetes_secret.this"
        );
        assert!(!read(&text.replace("false", "true")).generates_imports());
        let other =
            text.replace("kubernetes_secret", "aws_s3_bucket").replace("\"adopt\"", "\"imports\"");
        assert!(!read(&other).generates_imports());
    }

    #[test]
    fn a_comment_is_no_generator() {
        assert!(
            !read("# import { to = x }\ngenerate \"important\" {\n  contents = \"\"\n}\n")
                .generates_imports()
        );
    }

    #[test]
    fn sources_are_told_apart() {
        let source =
            |text: &str| read(&format!("terraform {{\n source = {text}\n}}")).source.unwrap();
        assert_eq!(source(r#""../m//x""#), Location::Relative("../m//x".into()));
        assert_eq!(
            source(r#""${get_repo_root()}/modules/x""#),
            Location::below_some_parent("modules/x")
        );
        assert_eq!(
            source(r#"find_in_parent_folders("modules/x")"#),
            Location::below_some_parent("modules/x")
        );
        assert_eq!(source(r#""git::ssh://host/m?ref=${local.v}""#), Location::Unknown);
    }
}
