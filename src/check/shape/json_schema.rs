//! Shapes as JSON Schema, for editors.

use serde_json::{Map, Value as Json, json};

use crate::check::{Bounds, Field, Naming, Shape, inventory};

/// The inventory's JSON Schema. References between sections and near misses are beyond it.
pub fn inventory_schema() -> String {
    let mut schema = of_shape(&inventory());
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "The inventory that sadopt checks".into();
    format!("{schema:#}\n")
}

fn of_shape(shape: &Shape) -> Json {
    let bounded = |mut schema: Json, Bounds { min, max }: Bounds, names: [&str; 2]| {
        for (name, bound) in names.into_iter().zip([min, max]) {
            bound.into_iter().for_each(|bound| schema[name] = bound.into());
        }
        schema
    };
    match shape {
        Shape::Any => json!({}),
        Shape::Bool => json!({"type": "boolean"}),
        Shape::Flag => json!({"enum": [true, false, "true", "false", "yes", "no", "on", "off"]}),
        Shape::IgnoreChanges => {
            json!({"anyOf": [of_shape(&Shape::Flag), {"const": "all"}, {"type": "array"}]})
        }
        Shape::Integer(bounds) => {
            bounded(json!({"type": "integer"}), *bounds, ["minimum", "maximum"])
        }
        Shape::OrQuoted(shape) => {
            let pattern =
                if let Shape::Bool = **shape { "^(true|false)$" } else { "^[-+]?[0-9]+$" };
            json!({"anyOf": [of_shape(shape), {"type": "string", "pattern": pattern}]})
        }
        Shape::Text(naming, bounds) => {
            bounded(of_name(*naming, "string".into()), *bounds, ["minLength", "maxLength"])
        }
        Shape::Literal(naming) => of_name(*naming, json!(["string", "number", "boolean"])),
        Shape::OneOf(allowed) => json!({"enum": allowed}),
        Shape::Like(known) => json!({"type": "string", "examples": known}),
        Shape::List(item, bounds) => bounded(
            json!({"type": "array", "items": of_shape(item)}),
            *bounds,
            ["minItems", "maxItems"],
        ),
        Shape::Map(keys, value) => json!({
            "type": "object",
            "propertyNames": of_name(*keys, "string".into()),
            "additionalProperties": or_null(of_shape(value)),
        }),
        Shape::Object(fields) | Shape::Closed(fields) => json!({
            "type": "object",
            "properties": fields.iter().map(of_field).collect::<Map<_, _>>(),
            "required": fields.iter().filter(|field| field.required).map(|field| &field.name).collect::<Vec<_>>(),
            "additionalProperties": matches!(shape, Shape::Object(_)),
        }),
        Shape::Either(scalar, collection) => {
            json!({"anyOf": [of_shape(scalar), of_shape(collection)]})
        }
    }
}

fn of_field(field: &Field) -> (String, Json) {
    let schema = of_shape(&field.shape);
    let mut schema = if field.required { schema } else { or_null(schema) };
    if !field.about.is_empty() {
        schema["description"] = field.about.into();
    }
    (field.name.clone(), schema)
}

/// A key with nothing after it counts as absent.
fn or_null(mut schema: Json) -> Json {
    for (keyword, nothing) in
        [("type", json!("null")), ("enum", Json::Null), ("anyOf", json!({"type": "null"}))]
    {
        match schema.get_mut(keyword) {
            Some(Json::Array(choices)) => choices.push(nothing),
            Some(only) => *only = json!([only.take(), nothing]),
            None => {}
        }
    }
    schema
}

fn of_name(naming: Naming, kinds: Json) -> Json {
    const LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
    const WORD: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
    let (pattern, longest) = match naming {
        Naming::Free | Naming::Environment | Naming::ResourceKey => return json!({"type": kinds}),
        Naming::Namespace => (LABEL.to_owned(), 63),
        Naming::SecretName => (format!(r"{LABEL}(\.{LABEL})*"), 253),
        Naming::SecretKeyName => ("[-._a-zA-Z0-9]+".to_owned(), 253),
        Naming::MetadataKey => (format!(r"({LABEL}(\.{LABEL})*/)?{WORD}"), 317),
        Naming::LabelValue => (format!("({WORD})?"), 63),
    };
    json!({"type": kinds, "pattern": format!("^{pattern}$"), "maxLength": longest})
}
