//! Follows `local.x` and `var.x` by name from a Secret resource, across the unit and its modules, to
//! see where its instances come from, how they are keyed, and whether it decodes the stored base64.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use hcl_edit::Spanned;
use hcl_edit::expr::{Expression, ForExpr, FuncCall, ObjectKey, Traversal, TraversalOperator};
use hcl_edit::structure::{Block, Body};
use hcl_edit::visit::{Visit, visit_expr, visit_for_expr, visit_func_call, visit_traversal};

use crate::model::DOCKER_CONFIG_TYPE;
use crate::terraform::Resource;

/// What the HCL shows of the way from the stored values to a Secret's data.
///
/// The provider encodes whatever it gets as `data`. So under a module that does not decode, the
/// base64 that sadopt stores would reach the cluster encoded twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decoding {
    Decodes,
    PassesAsIs,
    /// The module is remote, or the data comes from where sadopt cannot follow it.
    Unknown,
}

/// What the HCL shows of a resource's `for_each` keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keying {
    ByResourceKey,
    /// By the Secret's name, even if the entry has a `resource_key`.
    ByName,
    Unknown,
}

/// The name that stands for every variable, where Terragrunt's `inputs` are computed as a whole.
const ANY_VARIABLE: &str = "var";

/// What one expression does, and the locals and variables that it reads.
#[derive(Debug, Default)]
struct Uses {
    decodes: bool,
    names: Vec<String>,
    /// The keys that its `for` expressions make, as written.
    keys: Vec<String>,
    /// The literal text of its strings and templates.
    texts: Vec<String>,
    /// Whether it reads the environment, or a Terragrunt file or unit that is not followed.
    reads_elsewhere: bool,
}

impl Uses {
    fn of<'a>(expressions: impl IntoIterator<Item = &'a Expression>) -> Self {
        let mut uses = Self::default();
        expressions.into_iter().for_each(|expression| uses.visit_expr(expression));
        uses
    }
}

impl Visit for Uses {
    fn visit_func_call(&mut self, call: &FuncCall) {
        self.decodes |= ["base64decode", "textdecodebase64"].contains(&call.name.name.as_str());
        let outside = ["get_env", "run_cmd", "read_terragrunt_config", "read_tfvars_file"];
        self.reads_elsewhere |= outside.contains(&call.name.name.as_str());
        visit_func_call(self, call);
    }

    fn visit_expr(&mut self, expression: &Expression) {
        self.texts.extend(expression.as_str().map(str::to_owned));
        self.reads_elsewhere |= expression
            .as_variable()
            .is_some_and(|scope| ["include", "dependency", "values"].contains(&scope.as_str()));
        visit_expr(self, expression);
    }

    fn visit_literal(&mut self, text: &Spanned<String>) {
        self.texts.push(text.as_str().to_owned());
    }

    fn visit_for_expr(&mut self, expression: &ForExpr) {
        let is_text = |value: &&Expression| value.is_traversal() || value.is_template();
        let key = expression.key_expr.as_ref().or(Some(&expression.value_expr).filter(is_text));
        self.keys.extend(key.map(ToString::to_string));
        visit_for_expr(self, expression);
    }

    fn visit_traversal(&mut self, traversal: &Traversal) {
        if let Some(scope) = traversal.expr.as_variable()
            && ["local", "var", "module", "data"].contains(&scope.as_str())
            && let Some(TraversalOperator::GetAttr(name)) =
                traversal.operators.first().map(|operator| operator.value())
        {
            self.names.push(format!("{}.{}", scope.as_str(), name.as_str()));
        }
        visit_traversal(self, traversal);
    }
}

/// The expressions that a unit's Secrets may get their data from.
#[derive(Debug, Default)]
pub struct DataFlow {
    secrets: Vec<(Resource, Uses)>,
    for_each: Vec<(Resource, Uses)>,
    types: Vec<(Resource, Uses)>,
    definitions: Vec<(String, Uses)>,
    /// The name and the text of each argument of a module.
    pub arguments: Vec<(String, String)>,
}

impl DataFlow {
    pub fn add_secret(&mut self, resource: Resource, block: &Block) {
        let value = |name| Some(&block.body.get_attribute(name)?.value);
        self.for_each.push((resource.clone(), Uses::of(value("for_each"))));
        self.types.push((resource.clone(), Uses::of(value("type"))));
        let mut uses = Uses::of(["data", "for_each"].into_iter().filter_map(value));
        uses.decodes |= value("binary_data").is_some();
        if uses.decodes || value("data").is_some() {
            self.secrets.push((resource, uses));
        }
    }

    /// Records a file's locals, its data sources, the defaults of its variables, the arguments of its
    /// module calls, and Terragrunt's `inputs`.
    pub fn add_definitions(&mut self, file: &Body) {
        for (kind, scope) in [("locals", "local"), ("module", "var")] {
            for attribute in file.get_blocks(kind).flat_map(|block| block.body.attributes()) {
                let name = format!("{scope}.{}", attribute.key.as_str());
                self.add_definition(name, &attribute.value);
            }
        }
        for block in file.blocks() {
            let values = block.body.attributes().map(|attribute| &attribute.value);
            let default = block.body.get_attribute("default").map(|default| &default.value);
            match (block.ident.as_str(), block.labels.first().map(|label| label.as_str())) {
                // What these give may have come from any file.
                ("data", Some("external" | "http" | "terraform_remote_state")) => {}
                // Data sources of one type are not told apart.
                ("data", Some(kind)) => {
                    self.definitions.push((format!("data.{kind}"), Uses::of(values)))
                }
                ("variable", Some(name)) if default.is_some_and(is_filled) => {
                    self.definitions.push((format!("var.{name}"), Uses::of(default)))
                }
                _ => {}
            }
        }
        match file.get_attribute("inputs").map(|inputs| &inputs.value) {
            Some(Expression::Object(inputs)) => {
                for (key, value) in inputs {
                    let name = match key {
                        ObjectKey::Ident(name) => format!("var.{}", name.as_str()),
                        ObjectKey::Expression(_) => ANY_VARIABLE.to_owned(),
                    };
                    self.add_definition(name, value.expr());
                }
            }
            Some(inputs) => self.definitions.push((ANY_VARIABLE.to_owned(), Uses::of([inputs]))),
            None => {}
        }
    }

    /// Records a `.tfvars` file.
    pub fn add_variables(&mut self, file: &Body) {
        for attribute in file.attributes() {
            let name = format!("var.{}", attribute.key.as_str());
            self.definitions.push((name, Uses::of([&attribute.value])));
        }
    }

    fn add_definition(&mut self, name: String, value: &Expression) {
        self.arguments
            .extend(name.strip_prefix("var.").map(|name| (name.to_owned(), value.to_string())));
        self.definitions.push((name, Uses::of([value])));
    }

    pub fn decoding(&self, resource: &Resource) -> Decoding {
        let (reached, is_complete) = self.reached_from(&self.secrets, resource);
        match reached.iter().any(|uses| uses.decodes) {
            true => Decoding::Decodes,
            false if is_complete => Decoding::PassesAsIs,
            false => Decoding::Unknown,
        }
    }

    pub fn keying(&self, resource: &Resource) -> Keying {
        let (reached, _) = self.reached_from(&self.for_each, resource);
        let keys = reached.iter().flat_map(|uses| &uses.keys);
        let keys =
            Vec::from_iter(keys.filter(|key| key.contains("name") || key.contains("resource_key")));
        let is_built = |key: &&String| {
            ["namespace", "${", "format(", "join(", "replace("]
                .iter()
                .any(|part| key.contains(part))
        };
        if keys.is_empty() || keys.iter().any(is_built) {
            Keying::Unknown
        } else if keys.iter().any(|key| key.contains("resource_key")) {
            Keying::ByResourceKey
        } else {
            Keying::ByName
        }
    }

    /// Whether the `for_each` of `resource` comes from `file`. `None` if that cannot be told.
    pub fn iterates_over(&self, resource: &Resource, file: &Path) -> Option<bool> {
        let (reached, is_complete) = self.reached_from(&self.for_each, resource);
        let is_named = |name: &OsStr| {
            let mut texts = reached.iter().flat_map(|uses| &uses.texts);
            texts.any(|text| Path::new(text).file_name() == Some(name))
        };
        if is_named(file.file_name()?) {
            return Some(true);
        }
        let is_open = |uses: &&Uses| {
            uses.reads_elsewhere || uses.names.iter().any(|name| self.is_unset(name))
        };
        // The name may be put together, as in `"${local.name}.yaml"`.
        let may_be_named = is_named(file.file_stem()?);
        (is_complete && !may_be_named && !reached.iter().any(is_open)).then_some(false)
    }

    /// Whether only the command line or the environment can give `name` its value. An argument such
    /// as `secrets = var.secrets` only hands a variable on.
    fn is_unset(&self, name: &String) -> bool {
        !self
            .definitions
            .iter()
            .any(|(defined, uses)| defined == name && !uses.names.contains(name))
    }

    /// Whether the `type` of `resource` can be that of a registry Secret.
    pub fn sets_registry_type(&self, resource: &Resource) -> bool {
        let (reached, _) = self.reached_from(&self.types, resource);
        reached.iter().flat_map(|uses| &uses.texts).any(|text| text == DOCKER_CONFIG_TYPE)
    }

    /// The expressions that the one for `resource` reads, and whether all of them were found.
    fn reached_from<'a>(
        &'a self,
        starts: &'a [(Resource, Uses)],
        resource: &Resource,
    ) -> (Vec<&'a Uses>, bool) {
        let start = starts.iter().find(|(found, _)| found == resource).map(|(_, uses)| uses);
        let (mut pending, mut is_complete) = (Vec::from_iter(start), start.is_some());
        let (mut reached, mut seen) = (Vec::new(), HashSet::new());
        while let Some(uses) = pending.pop() {
            reached.push(uses);
            for name in uses.names.iter().filter(|name| seen.insert(*name)) {
                let is_variable = name.starts_with("var.");
                let count = pending.len();
                for (defined, uses) in &self.definitions {
                    if defined == name || (is_variable && defined == ANY_VARIABLE) {
                        pending.push(uses);
                    }
                }
                // A variable that nothing here sets is given the values file as it is.
                is_complete &= pending.len() > count || is_variable;
            }
        }
        (reached, is_complete)
    }
}

/// An empty default only makes a variable optional, and says nothing of where its value comes from.
fn is_filled(default: &Expression) -> bool {
    match default {
        Expression::Null(_) => false,
        Expression::String(text) => !text.is_empty(),
        Expression::Array(items) => !items.is_empty(),
        Expression::Object(fields) => !fields.is_empty(),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_decoding_on_the_way_to_the_data_counts() {
        for (data, elsewhere, expected) in [
            ("base64decode(var.v)", "", Decoding::Decodes),
            ("local.a", "locals {\n a = \"${base64decode(var.v)}\"\n}", Decoding::Decodes),
            ("var.v", "module \"m\" {\n v = base64decode(1)\n}", Decoding::Decodes),
            ("var.v", "inputs = merge({v = base64decode(1)})", Decoding::Decodes),
            ("var.v", "inputs = {v = 1, ca = base64decode(1)}", Decoding::PassesAsIs),
            ("local.a", "locals {\n a = local.a\n ca = base64decode(1)\n}", Decoding::PassesAsIs),
            ("module.values.decoded", "", Decoding::Unknown),
        ] {
            let text = format!("resource {{\n data = {data}\n}}\n{elsewhere}\n");
            let (flow, resource) = flow_of(&text);
            assert_eq!(flow.decoding(&resource), expected, "{text}");
        }
    }

    #[test]
    fn instances_come_from_the_inventory_or_from_elsewhere_or_it_cannot_be_told() {
        for (for_each, elsewhere, expected) in [
            ("local.a", "locals {\n a = file(\"${path.module}/inventory.yaml\")\n}", Some(true)),
            ("var.v", "inputs = {v = find_in_parent_folders(\"inventory.yaml\")}", Some(true)),
            (
                "data.local_file.a.content",
                "data local_file a {\n filename = \"inventory.yaml\"\n}",
                Some(true),
            ),
            ("toset([\"db\"])", "locals {\n unused = file(\"inventory.yaml\")\n}", Some(false)),
            ("fileset(path.module, \"*.yaml\")", "", Some(false)),
            (
                "data.sops_file.a.data",
                "data sops_file a {\n source_file = \"inventory-secrets.yaml\"\n}",
                Some(false),
            ),
            ("var.v", "variable v {\n default = [\"db\"]\n}", Some(false)),
            ("var.v", "variable v {\n default = []\n}", None),
            ("var.v", "module m {\n v = var.v\n}", None),
            ("var.v", "inputs = {v = include.root.locals.secrets}", None),
            ("file(get_env(\"FILE\"))", "", None),
            ("module.inventory.secrets", "", None),
            ("data.external.a.result", "data external a {\n program = [\"list\"]\n}", None),
            ("toset([\"inventory\"])", "", None),
            ("file(\"other-inventory.yaml\")", "", Some(false)),
        ] {
            let text = format!("resource {{\n for_each = {for_each}\n}}\n{elsewhere}\n");
            let (flow, resource) = flow_of(&text);
            assert_eq!(
                flow.iterates_over(&resource, "inventory.yaml".as_ref()),
                expected,
                "{text}"
            );
        }
    }

    /// The first block of `text` is the resource.
    fn flow_of(text: &str) -> (DataFlow, Resource) {
        let (file, mut flow): (Body, _) = (text.parse().unwrap(), DataFlow::default());
        let resource = Resource::new("", "kubernetes_secret", "this").unwrap();
        flow.add_secret(resource.clone(), file.blocks().next().unwrap());
        flow.add_definitions(&file);
        (flow, resource)
    }
}
