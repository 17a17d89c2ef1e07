//! Holds a node against its shape.

use std::fmt::Display;
use std::str::FromStr;

use crate::adopt::nearest;
use crate::check::{Bounds, Field, FileDiagnostics, Naming, Shape, suggestion};
use crate::model::{
    Entry, EnvName, Namespace, ResourceKey, SecretKeyName, SecretName, is_label_key, is_label_value,
};
use crate::yaml::{Node, Scalar, Style, misread_as, terraform_boolean};

/// Reports each way in which `node` departs from `shape`. Messages call it `what`.
pub(crate) fn validate(diagnostics: &FileDiagnostics, node: Node<'_>, shape: &Shape, what: &str) {
    let wrong = |expected: &str, fix: &str| {
        diagnostics.report(node, "type", format!("{what} must be {expected}"), fix)
    };
    match shape {
        Shape::Any => {}
        Shape::Bool if boolean(node).is_none() => {
            wrong("true or false", "write `true` or `false`, without quotes")
        }
        Shape::Flag if node.as_str().and_then(Entry::read_flag).is_none() => {
            wrong("true or false", "write `true` or `false`")
        }
        Shape::IgnoreChanges if Entry::read_ignore_changes(&node.to_json()).is_none() => {
            wrong("true, false, `all` or a list", "write `true`, or a list such as `[data]`")
        }
        Shape::Bool | Shape::Flag | Shape::IgnoreChanges => {}
        Shape::Integer(bounds) => match integer(node) {
            Some(number) => {
                within(diagnostics, node, number, *bounds, &format!("{what} is {number}"))
            }
            None => {
                wrong("a whole number", "write decimal digits, without quotes or a leading zero")
            }
        },
        Shape::OrQuoted(shape) => {
            let quoted = node.text().filter(|_| plain(node).is_none()).unwrap_or_default();
            match (&**shape, quoted.parse()) {
                (Shape::Bool, _) if ["true", "false"].contains(&quoted) => {}
                (Shape::Integer(bounds), Ok(number)) => {
                    within(diagnostics, node, number, *bounds, &format!("{what} is {number}"))
                }
                _ => validate(diagnostics, node, shape, what),
            }
        }
        Shape::Text(..) | Shape::Literal(_) | Shape::OneOf(_) | Shape::Like(_) => match node.text()
        {
            Some(text) => scalar(diagnostics, node, text, shape, what),
            None => wrong("text", "write one value here, in quotes if it holds `{`, `[` or `: `"),
        },
        Shape::List(item, bounds) if node.is_list() => {
            let count = node.items().count();
            within(
                diagnostics,
                node,
                count as i128,
                *bounds,
                &format!("the number of items in {what} is {count}"),
            );
            let what = format!("an item of {what}");
            node.items().for_each(|node| validate(diagnostics, node, item, &what));
        }
        Shape::List(..) => wrong("a list", "start each item with `- `, or write `[a, b]`"),
        Shape::Map(..) | Shape::Object(_) | Shape::Closed(_) if !node.is_map() => {
            wrong("a map", "write `key: value` pairs")
        }
        Shape::Map(naming, shape) => {
            for (key, value) in node.entries() {
                validate(diagnostics, key, &Shape::Literal(*naming), &format!("a key of {what}"));
                if !value.is_null() {
                    validate(
                        diagnostics,
                        value,
                        shape,
                        &format!("`{}`", key.text().unwrap_or_default()),
                    );
                }
            }
        }
        Shape::Object(fields) => members(diagnostics, node, fields, false, what),
        Shape::Closed(fields) => members(diagnostics, node, fields, true, what),
        Shape::Either(scalar, _) if node.text().is_some() => {
            validate(diagnostics, node, scalar, what)
        }
        Shape::Either(_, collection) => validate(diagnostics, node, collection, what),
    }
}

/// A boolean as Terraform's `yamldecode` reads it.
pub(crate) fn boolean(node: Node<'_>) -> Option<bool> {
    plain(node).and_then(terraform_boolean)
}

pub(crate) fn integer(node: Node<'_>) -> Option<i128> {
    plain(node)
        .and_then(|text| text.parse().ok().filter(|number: &i128| number.to_string() == text))
}

fn plain(node: Node<'_>) -> Option<&str> {
    if node.style() == Some(Style::Plain) { node.text() } else { None }
}

fn scalar(diagnostics: &FileDiagnostics, node: Node<'_>, text: &str, shape: &Shape, what: &str) {
    let survives = || match Scalar::of_plain(text) {
        Scalar::Bool(value) => value.to_string() == text,
        Scalar::Int(value) => value.to_string() == text,
        Scalar::Float(value) => value.to_string() == text,
        _ => false,
    };
    let is_kept = matches!(shape, Shape::Literal(_)) && survives();
    if !is_kept && let Some(reading) = plain(node).and_then(misread_as) {
        return match text {
            "" => diagnostics.report(
                node,
                "type",
                format!("{what} is empty"),
                "give it a value, or remove it",
            ),
            _ => diagnostics.report(
                node,
                "misread",
                format!("Terraform reads `{text}` as {reading}"),
                format!("write it in quotes: `\"{text}\"`"),
            ),
        };
    }
    match shape {
        Shape::Text(naming, bounds) => {
            let length = text.chars().count();
            within(
                diagnostics,
                node,
                length as i128,
                *bounds,
                &format!("the length of {what} is {length}"),
            );
            name(diagnostics, node, text, *naming);
        }
        Shape::Literal(naming) => name(diagnostics, node, text, *naming),
        Shape::OneOf(allowed) => diagnostics.require_among(
            node,
            "value",
            &format!("a value of {what}"),
            allowed.iter().copied(),
        ),
        Shape::Like(known) if nearest(text, known.iter().copied()).is_some() => {
            diagnostics.require_among(
                node,
                "value",
                &format!("a value of {what}"),
                known.iter().copied(),
            );
        }
        _ => {}
    }
}

fn name(diagnostics: &FileDiagnostics, node: Node<'_>, text: &str, naming: Naming) {
    fn rule<T: FromStr<Err: Display>>(text: &str) -> Option<String> {
        text.parse::<T>().err().map(|error| error.to_string())
    }
    let broken = match naming {
        Naming::Free => None,
        Naming::Environment => rule::<EnvName>(text),
        Naming::Namespace => rule::<Namespace>(text),
        Naming::SecretName => rule::<SecretName>(text),
        Naming::SecretKeyName => rule::<SecretKeyName>(text),
        Naming::ResourceKey => rule::<ResourceKey>(text),
        Naming::MetadataKey => (!is_label_key(text)).then(|| {
            "a key is up to 63 letters, digits, '-', '_' or '.', after an optional DNS name and \
             '/'"
            .to_owned()
        }),
        Naming::LabelValue => (!is_label_value(text)).then(|| {
            "a label is up to 63 letters, digits, '-', '_' or '.', and starts and ends with a \
             letter or digit"
                .to_owned()
        }),
    };
    if let Some(rule) = broken {
        diagnostics.report(node, "name", format!("`{text}` is not allowed here"), rule);
    }
}

fn within(
    diagnostics: &FileDiagnostics,
    node: Node<'_>,
    number: i128,
    Bounds { min, max }: Bounds,
    fact: &str,
) {
    if let Some(min) = min.filter(|min| number < i128::from(*min)) {
        diagnostics.report(node, "range", fact, format!("make it at least {min}"));
    } else if let Some(max) = max.filter(|max| number > i128::from(*max)) {
        diagnostics.report(node, "range", fact, format!("make it at most {max}"));
    }
}

fn members(
    diagnostics: &FileDiagnostics,
    node: Node<'_>,
    fields: &[Field],
    is_closed: bool,
    what: &str,
) {
    let names = || fields.iter().map(|field| field.name.as_str());
    let mut misspelt = Vec::new();
    for (key, value) in node.entries() {
        let name = key.text().unwrap_or_default();
        if let Some(field) = fields.iter().find(|field| field.name == name) {
            if is_closed {
                validate(diagnostics, key, &Shape::Literal(Naming::Free), what);
            }
            if !value.is_null() {
                validate(diagnostics, value, &field.shape, &format!("`{name}`"));
            }
            continue;
        }
        let meant = nearest(name, names());
        if meant.is_some() || is_closed {
            let fix =
                if fields.is_empty() { "remove it".to_owned() } else { suggestion(name, names()) };
            diagnostics.report(
                key,
                "unknown-field",
                format!("`{name}` is not a field of {what}"),
                fix,
            );
        }
        misspelt.extend(meant);
    }
    for Field { name, .. } in
        fields.iter().filter(|field| field.required && !misspelt.contains(&field.name.as_str()))
    {
        if node.get(name).is_none_or(Node::is_null) {
            diagnostics.report(
                node,
                "required",
                format!("{what} has no `{name}`"),
                format!("add `{name}`"),
            );
        }
    }
}
