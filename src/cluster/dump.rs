//! Reads the Secrets that kubectl saved as YAML or JSON, or that someone wrote by hand.

use std::collections::BTreeSet;

use miette::Diagnostic;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::model::{
    Base64Value, MAX_DATA_BYTES, ManifestError, Namespace, Secret, SecretBytes, SecretData,
    SecretKeyName, SecretRef,
};
use crate::text::EncodingError;
use crate::threads::map_all;
use crate::yaml::{Document, Node};
use crate::{text, yaml};

/// A dump that cannot be read. It gives positions and names, never values.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum DumpError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Encoding(#[from] EncodingError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Yaml(#[from] yaml::Error),
    #[error("it is empty")]
    #[diagnostic(help("check that kubectl succeeded"))]
    Empty,
    #[error("the object at line {line}")]
    #[diagnostic(forward(source))]
    Object { line: usize, source: DumpProblem },
}

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum DumpProblem {
    #[error("it has no kind")]
    #[diagnostic(help("save the whole output of `kubectl get secret -o yaml`"))]
    NoKind,
    #[error("it is encrypted with sops")]
    #[diagnostic(help("decrypt it first"))]
    Encrypted,
    #[error(transparent)]
    #[diagnostic(transparent)]
    Manifest(#[from] ManifestError),
    #[error("the value of {1} in {0} is not base64")]
    #[diagnostic(help("plain text belongs under stringData"))]
    NotBase64(SecretRef, SecretKeyName),
    #[error("the values of {0} total more than the {MAX_DATA_BYTES} bytes that Kubernetes allows")]
    TooLarge(SecretRef),
    #[error("{0} appears a second time")]
    #[diagnostic(help("keep one"))]
    Repeated(SecretRef),
}

impl DumpProblem {
    fn at(self, object: Node) -> DumpError {
        DumpError::Object { line: object.position().line, source: self }
    }
}

/// Reads one object, a list, or several of either, in their order. Other kinds are skipped.
pub fn read_dump(bytes: Vec<u8>) -> Result<Vec<Secret>, DumpError> {
    read_dump_in(bytes, None)
}

/// As [`read_dump`], with the `namespace` of the Secrets that name none, as kubectl's `-n` gives it.
pub fn read_dump_in(
    bytes: Vec<u8>,
    namespace: Option<&Namespace>,
) -> Result<Vec<Secret>, DumpError> {
    let text = text::decode(SecretBytes::from(bytes).expose())?;
    let document = match json_as_one_list(&text) {
        Some(list) => {
            drop(SecretBytes::from(text));
            Document::parse_json(list)?
        }
        None => Document::parse(text)?,
    };
    let secrets = read_secrets(&document, namespace);
    // Dropping it as `SecretBytes` wipes the text.
    drop(SecretBytes::from(document.into_text()));
    secrets
}

/// JSON is read as the YAML that it is. But YAML allows no second object right after the first, as
/// `cat *.json` leaves it, so the objects become the items of a list. Each stays on its line.
/// `None` if the text is not JSON.
fn json_as_one_list(text: &str) -> Option<String> {
    const OPENING: &str = "{kind: List, items: [";
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut objects = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut bounds = vec![0];
    while let Some(object) = objects.next() {
        object.ok()?;
        bounds.push(objects.byte_offset());
    }
    let items = bounds.windows(2).flat_map(|pair| [&text[pair[0]..pair[1]], ","]);
    let list = Vec::from_iter([OPENING].into_iter().chain(items).chain(["]}"])).concat();
    Some(if list.contains(needs_escape) { escape_for_yaml(&list) } else { list })
}

/// Whether a JSON string may hold this character as it is, and a YAML string may not.
fn needs_escape(c: char) -> bool {
    matches!(c, '\u{7f}'..='\u{9f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn escape_for_yaml(json: &str) -> String {
    let mut escaped = String::new();
    for c in json.chars() {
        if needs_escape(c) {
            escaped += &format!("\\u{:04X}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

fn read_secrets(
    document: &Document,
    namespace: Option<&Namespace>,
) -> Result<Vec<Secret>, DumpError> {
    if document.roots().all(Node::is_null) {
        return Err(DumpError::Empty);
    }
    let mut nodes = Vec::new();
    for root in document.roots().filter(|root| !root.is_null()) {
        find_secrets(root, None, &mut nodes)?;
    }
    let results = map_all(&nodes, |&node| read_secret(to_json(node, namespace)));
    let mut seen = BTreeSet::new();
    let mut secrets = Vec::new();
    for (node, result) in nodes.into_iter().zip(results) {
        let secret = result.map_err(|problem| problem.at(node))?;
        if !seen.insert(secret.reference.clone()) {
            return Err(DumpProblem::Repeated(secret.reference).at(node));
        }
        secrets.push(secret);
    }
    Ok(secrets)
}

/// `implied_kind` is for the items of a list such as `SecretList`, which name no kind themselves.
fn find_secrets<'a>(
    node: Node<'a>,
    implied_kind: Option<&str>,
    secrets: &mut Vec<Node<'a>>,
) -> Result<(), DumpError> {
    if node.get("sops").is_some() {
        return Err(DumpProblem::Encrypted.at(node));
    }
    let field = |name| node.get(name).and_then(Node::as_str);
    let kind = field("kind").or(implied_kind).ok_or_else(|| DumpProblem::NoKind.at(node))?;
    if let Some(item_kind) = kind.strip_suffix("List") {
        for item in node.get("items").into_iter().flat_map(Node::items) {
            find_secrets(item, (!item_kind.is_empty()).then_some(item_kind), secrets)?;
        }
    } else if kind == "Secret" && field("apiVersion").is_none_or(|version| version == "v1") {
        secrets.push(node);
    }
    Ok(())
}

fn to_json(node: Node, namespace: Option<&Namespace>) -> SecretBytes {
    let mut json = node.to_json();
    if let (Some(namespace), Some(Value::Object(metadata))) = (namespace, json.get_mut("metadata"))
        && metadata.get("namespace").is_none_or(|own| own.is_null() || own == "")
    {
        metadata.insert("namespace".to_owned(), namespace.to_string().into());
    }
    // Base64 that happens to look like a number is still base64.
    for (key, value) in node.get("data").into_iter().flat_map(Node::entries) {
        if let (Some(key), Some(text)) = (key.text(), value.as_str()) {
            json["data"][key] = text.into();
        }
    }
    json.to_string().into()
}

/// Checks what the API server would check, and spells the base64 as it would.
fn read_secret(json: SecretBytes) -> Result<Secret, DumpProblem> {
    let secret = Secret::from_json(json)?;
    let mut respelled = SecretData::new();
    for (key, value) in secret.data.iter().filter(|(_, value)| !value.is_canonical()) {
        let mut digits = value.text().expose().to_vec();
        digits.retain(|byte| !byte.is_ascii_whitespace());
        let bytes = Base64Value::from_text(digits.into()).decode();
        let bytes =
            bytes.map_err(|_| DumpProblem::NotBase64(secret.reference.clone(), key.clone()))?;
        respelled.insert(key.clone(), Base64Value::encode(bytes.expose()));
    }
    let size = |(key, value)| respelled.get(key).unwrap_or(value).decoded_len();
    let total: usize = secret.data.iter().map(size).sum();
    if total > MAX_DATA_BYTES {
        return Err(DumpProblem::TooLarge(secret.reference));
    }
    if respelled.is_empty() {
        return Ok(secret);
    }
    let mut manifest: Value =
        serde_json::from_slice(secret.manifest().expose()).map_err(ManifestError::from)?;
    for (key, value) in &respelled {
        manifest["data"][key.as_str()] = String::from_utf8_lossy(value.text().expose()).into();
    }
    Ok(Secret::from_json(manifest.to_string().into())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "kind: Secret\nmetadata: {name: db, namespace: app}\n";
    const JSON: &str =
        r#"{"metadata": {"name": "db", "namespace": "app"}, "data": {"pw": "aHVudGVyMg=="}}"#;

    fn error(text: &str) -> String {
        let message = crate::full_message(&read_dump(text.into()).unwrap_err());
        assert!(!message.contains("hunter2"), "{message}");
        message
    }

    #[test]
    fn every_way_of_saving_gives_the_same_secret() {
        let yaml = format!("{HEAD}data:\n  pw: aHVudGVyMg==\n");
        let json = JSON.replacen('{', r#"{"kind": "Secret", "#, 1);
        let powershell = |text: &str| {
            let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))
        };
        let texts = [
            yaml.clone(),
            format!("\u{feff}# пароль\n---\nkind: ConfigMap\n---\n{yaml}---\n"),
            format!("kind: List\nitems:\n- {json}\n- {{kind: Secret, apiVersion: other.test/v1}}"),
            format!("{HEAD}stringData: {{pw: hunter2}}"),
            format!("{HEAD}data:\n  pw: |\n    aHVudG\n    VyMg==\n"),
            format!("{HEAD}data:\n  pw: aHVudG\n    VyMg==\n"),
            format!("{{\"kind\": \"ConfigMap\"}}\n{json}\n"),
            format!("\u{feff}{{\"kind\": \"SecretList\", \"items\": [{JSON}]}}"),
        ];
        for bytes in
            texts.map(String::into_bytes).into_iter().chain([powershell(&yaml), powershell(&json)])
        {
            let [secret] = &read_dump(bytes).unwrap()[..] else { panic!() };
            assert_eq!(secret.reference.to_string(), "app/db");
            for secret in [secret, &Secret::from_json(secret.manifest()).unwrap()] {
                assert_eq!(secret.data["pw"].text().expose(), b"aHVudGVyMg==");
            }
        }
    }

    #[test]
    fn json_is_read_where_it_is_not_plain_yaml() {
        let long = "k".repeat(5000);
        for (annotations, key, value) in [
            (r#""a": "\ud83d\ude00\/""#.to_owned(), "a", "\u{1f600}/"),
            ("\n\t\"a\"\t:\t\"b\"\n".to_owned(), "a", "b"),
            (r#""a":"old","a":"new""#.to_owned(), "a", "new"),
            (format!(r#""a": "b", "{long}": "c""#), &long, "c"),
            (
                "\"a\": \" \u{7f}\u{85}\u{9f} \u{2028}\u{feff}\u{ffff}\"".to_owned(),
                "a",
                " \u{7f}\u{85}\u{9f} \u{2028}\u{feff}\u{ffff}",
            ),
        ] {
            let object = |name| {
                let metadata = format!(
                    r#""name": "{name}", "namespace": "app", "annotations": {{{annotations}}}"#
                );
                format!(r#"{{"kind": "Secret", "metadata": {{{metadata}}}}}"#)
            };
            let text = format!("\t{}{}\r\n{}", object("a"), object("b"), object("c"));
            let secrets = read_dump(text.into()).unwrap();
            let found = secrets.iter().map(|secret| &secret.metadata.annotations[key]);
            assert_eq!(Vec::from_iter(found), [value; 3]);
        }
    }

    #[test]
    fn errors_name_the_cause_and_the_line() {
        let json = format!("{{\"kind\": \"SecretList\", \"items\": [\n{JSON},\n{JSON}]}}");
        assert_eq!(error(&json), "the object at line 3: app/db appears a second time; keep one");
        assert!(
            error("---\nkind: Secret\nmetadata: {name: db}")
                .contains("line 2: Secret db has no metadata.namespace")
        );
        assert!(
            error(&format!("{HEAD}data: {{pw: hunter2}}")).contains("pw in app/db is not base64")
        );
        assert!(
            error(&format!("{HEAD}stringData: {{pw: hunter2, port: 010}}"))
                .contains("quote numbers")
        );
        assert!(
            error(&format!("{HEAD}stringData: {{pw: 'ENC[]'}}\nsops: {{}}")).contains("encrypted")
        );
        assert!(
            error(&format!("{HEAD}stringData: {{pw: {}}}", "x".repeat(MAX_DATA_BYTES + 1)))
                .contains("total more")
        );
        assert!(error("NAME TYPE DATA\nhunter2 Opaque 1").contains("no kind"));
        assert!(error("{\"kind\": \"Secret\",\n\"data\": {\"pw\": \"hunter2").contains("line 2"));
        assert!(error("# nothing\n").contains("empty"));
    }
}
