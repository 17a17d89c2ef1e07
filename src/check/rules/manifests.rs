//! Kubernetes-style manifests in the format of the tf-gapi Terraform module. A definition's schema
//! becomes a [`Shape`], and the one validator does the rest.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::check::{
    Bounds, FileDiagnostics, Naming, Shape, TEXT, boolean, integer, items, map, object, optional,
    required, validate,
};
use crate::yaml::Node;

const DEFINITION: (&str, &str) = ("tf-gapi.lukerops.com/v1alpha1", "CustomResourceDefinition");

/// The valid instances by group, kind, version and name.
pub type Resources = BTreeMap<String, BTreeMap<String, BTreeMap<String, BTreeMap<String, Json>>>>;

struct Version {
    /// `None` if the definition has mistakes of its own.
    spec: Option<Shape>,
    enabled: bool,
    deprecated: bool,
}

/// Versions by `apiVersion`, then by kind.
type Definitions<'a> = BTreeMap<String, BTreeMap<&'a str, Version>>;

/// Checks every document, each given with the diagnostics of its file.
pub(crate) fn check_manifests(documents: &[(&FileDiagnostics, Node<'_>)]) -> Resources {
    let is_definition = |(_, node): &&(_, Node<'_>)| text(*node, &["kind"]) == Some(DEFINITION.1);
    let (definitions, instances): (Vec<_>, Vec<_>) = documents.iter().partition(is_definition);
    let mut known = Definitions::new();
    for (diagnostics, node) in definitions {
        define(diagnostics, node, &mut known);
    }
    let mut resources = Resources::new();
    for (diagnostics, node) in instances {
        let Some([group, kind, version, name]) = check_instance(diagnostics, node, &known) else {
            continue;
        };
        let versions = resources.entry(group).or_default().entry(kind).or_default();
        if versions.values().any(|named| named.contains_key(&name)) {
            let at = node.at(&["metadata", "name"]).unwrap_or(node);
            diagnostics.report(
                at,
                "duplicate-resource",
                format!("another of this kind is named `{name}`"),
                "rename or remove one",
            );
        } else {
            versions.entry(version).or_default().insert(name, to_json(node));
        }
    }
    resources
}

fn define<'a>(diagnostics: &FileDiagnostics, node: Node<'a>, known: &mut Definitions<'a>) {
    let version = object([
        required("name", TEXT),
        required("specSchema", Shape::Any),
        optional("enabled", Shape::Bool),
        optional("deprecated", Shape::Bool),
    ]);
    let versions = Shape::List(version.into(), Bounds::at_least(1));
    let spec =
        object([required("group", TEXT), required("kind", TEXT), required("versions", versions)]);
    let definition =
        object([required("apiVersion", Shape::OneOf(vec![DEFINITION.0])), required("spec", spec)]);
    validate(diagnostics, node, &definition, "the definition");

    for version in items(node, &["spec", "versions"]) {
        let mistakes = diagnostics.count();
        let spec = version
            .get("specSchema")
            .filter(|schema| !schema.is_null())
            .map(|schema| translate(diagnostics, schema));
        let flag = |name| version.get(name).and_then(boolean);
        let found = Version {
            spec: if diagnostics.count() == mistakes { spec } else { None },
            enabled: flag("enabled").unwrap_or(true),
            deprecated: flag("deprecated").unwrap_or(false),
        };
        if let (Some(group), Some(kind), Some(name)) = (
            text(node, &["spec", "group"]),
            text(node, &["spec", "kind"]),
            text(version, &["name"]),
        ) && known.entry(format!("{group}/{name}")).or_default().insert(kind, found).is_some()
        {
            diagnostics.report(
                version,
                "duplicate-resource",
                format!("`{kind}` of `{group}/{name}` is defined twice"),
                "keep one definition",
            );
        }
    }
}

/// The shape that a `specSchema` describes.
fn translate(diagnostics: &FileDiagnostics, schema: Node<'_>) -> Shape {
    let kinds = Shape::OneOf(vec!["object", "array", "string", "integer", "bool"]);
    let mut fields = vec![required("type", kinds)];
    let mut bounds = |names: [&str; 2], allowed: Bounds| {
        fields.extend(names.map(|name| optional(name, Shape::Integer(allowed))));
        let [min, max] = names.map(|name| i64::try_from(integer(schema.get(name)?)?).ok());
        if min.zip(max).is_some_and(|(min, max)| min > max) {
            diagnostics.report(
                schema,
                "range",
                format!("`{}` is above `{}`", names[0], names[1]),
                "swap them",
            );
        }
        Bounds { min, max }
    };
    let shape = match text(schema, &["type"]) {
        Some("bool") => Shape::Bool,
        Some("integer") => Shape::Integer(bounds(["minimum", "maximum"], Bounds::NONE)),
        Some("string") => {
            Shape::Text(Naming::Free, bounds(["minLength", "maxLength"], Bounds::at_least(0)))
        }
        Some("array") => {
            let bounds = bounds(["minItems", "maxItems"], Bounds::at_least(0));
            fields.push(required("items", Shape::Any));
            Shape::List(
                schema.get("items").map_or(Shape::Any, |item| translate(diagnostics, item)).into(),
                bounds,
            )
        }
        Some("object") => {
            fields.push(required("properties", map(Naming::Free, Shape::Any)));
            let properties = schema.get("properties").into_iter().flat_map(Node::entries);
            let fields = properties.map(|(name, schema)| {
                required(name.text().unwrap_or_default(), translate(diagnostics, schema))
            });
            Shape::Closed(fields.collect())
        }
        _ => Shape::Any,
    };
    validate(diagnostics, schema, &object(fields), "the schema");
    shape
}

/// The group, kind, version and name of a valid instance.
fn check_instance(
    diagnostics: &FileDiagnostics,
    node: Node<'_>,
    known: &Definitions<'_>,
) -> Option<[String; 4]> {
    let mistakes = diagnostics.count();
    let header = object([
        required("apiVersion", TEXT),
        required("kind", TEXT),
        required("metadata", object([required("name", TEXT)])),
        required("spec", Shape::Any),
    ]);
    validate(diagnostics, node, &header, "the manifest");
    let (at_version, at_kind) = (node.get("apiVersion")?, node.get("kind")?);
    let (api_version, kind) = (at_version.as_str()?, at_kind.as_str()?);
    diagnostics.require_among(
        at_version,
        "reference",
        "a defined group and version",
        known.keys().map(String::as_str),
    );
    let kinds = known.get(api_version)?;
    diagnostics.require_among(
        at_kind,
        "reference",
        &format!("a kind of `{api_version}`"),
        kinds.keys().copied(),
    );
    let version = kinds.get(kind)?;

    let is_current = |kinds: &BTreeMap<_, Version>| {
        kinds.get(kind).is_some_and(|other| other.enabled && !other.deprecated)
    };
    let current =
        known.iter().filter(|(_, kinds)| is_current(kinds)).map(|(name, _)| name.as_str());
    let fix = current
        .map(|name| format!("use `{name}`"))
        .next_back()
        .unwrap_or("there is no other version to use".to_owned());
    if !version.enabled {
        diagnostics.report(
            at_version,
            "disabled-version",
            format!("`{api_version}` of `{kind}` is disabled"),
            &fix,
        );
    }
    validate(
        diagnostics,
        node.get("spec").filter(|spec| !spec.is_null())?,
        version.spec.as_ref()?,
        "`spec`",
    );
    let is_valid = diagnostics.count() == mistakes;
    if version.deprecated && version.enabled {
        diagnostics.warn(
            at_version,
            "deprecated-version",
            format!("`{api_version}` of `{kind}` is deprecated"),
            fix,
        );
    }
    if !is_valid {
        return None;
    }
    let (group, version) = api_version.rsplit_once('/')?;
    Some([group, kind, version, text(node, &["metadata", "name"])?].map(str::to_owned))
}

fn text<'a>(node: Node<'a>, path: &[&str]) -> Option<&'a str> {
    node.at(path)?.as_str()
}

/// As `yamldecode` reads it, which takes `yes` for true.
fn to_json(node: Node<'_>) -> Json {
    if node.is_map() {
        node.entries()
            .map(|(key, value)| (key.text().unwrap_or_default(), to_json(value)))
            .collect()
    } else if node.is_list() {
        node.items().map(to_json).collect()
    } else {
        boolean(node).map_or_else(|| node.to_json(), Json::Bool)
    }
}
