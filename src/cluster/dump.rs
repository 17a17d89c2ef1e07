//! Reads the Secrets that kubectl saved as YAML or JSON, or that someone wrote by hand.

use std::collections::BTreeSet;

use miette::Diagnostic;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::{
    Base64Value, MAX_DATA_BYTES, ManifestError, Secret, SecretBytes, SecretData, SecretKeyName,
    SecretRef,
};
use crate::text::EncodingError;
use crate::threads::map_all;
use crate::yaml::{Document, Node};
use crate::{text, yaml};

/// A dump that cannot be read. It gives positions and names, never values.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum DumpError {
    #[error(transparent)]
    Encoding(#[from] EncodingError),
    /// The text is neither YAML nor JSON.
    #[error(transparent)]
    Yaml(#[from] yaml::Error),
    /// There is nothing in it.
    #[error("it is empty; check that kubectl succeeded")]
    Empty,
    /// One object is wrong.
    #[error("the object at line {line}: {problem}")]
    Object {
        /// Where the object starts.
        line: usize,
        /// What is wrong with it.
        problem: DumpProblem,
    },
}

/// What is wrong with one object of a dump.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum DumpProblem {
    /// It is not a Kubernetes object.
    #[error("it has no kind; save the whole output of `kubectl get secret -o yaml`")]
    NoKind,
    /// Its values are ciphertext.
    #[error("it is encrypted with sops; decrypt it first")]
    Encrypted,
    /// It is not a valid Secret.
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    /// A value is not base64.
    #[error("the value of {1} in {0} is not base64; plain text belongs under stringData")]
    NotBase64(SecretRef, SecretKeyName),
    /// The API server would refuse it.
    #[error("the values of {0} total more than the {MAX_DATA_BYTES} bytes that Kubernetes allows")]
    TooLarge(SecretRef),
    /// It is not clear which copy is meant.
    #[error("{0} appears a second time; keep one")]
    Repeated(SecretRef),
}

/// Reads one object, a list, or several of either, in their order. Other kinds are skipped.
pub fn read_dump(bytes: Vec<u8>) -> Result<Vec<Secret>, DumpError> {
    let text = SecretBytes::from(text::decode(SecretBytes::from(bytes).expose())?);
    let objects = match json_objects(&text) {
        Some(objects) => objects,
        None => yaml_objects(&text)?,
    };
    let fault = |offset: usize, problem| DumpError::Object {
        line: 1 + text.expose().iter().take(offset).filter(|&&byte| byte == b'\n').count(),
        problem,
    };
    let read = |(offset, json): (usize, Result<_, _>)| (offset, json.and_then(read_secret));
    let outcomes = map_all(objects, read);

    let mut seen = BTreeSet::new();
    let mut secrets = Vec::with_capacity(outcomes.len());
    for (offset, outcome) in outcomes {
        let secret = outcome.map_err(|problem| fault(offset, problem))?;
        if !seen.insert(secret.reference.clone()) {
            return Err(fault(offset, DumpProblem::Repeated(secret.reference)));
        }
        secrets.push(secret);
    }
    Ok(secrets)
}

/// Each Secret's JSON, with the offset at which it starts in the dump.
type Objects = Vec<(usize, Result<SecretBytes, DumpProblem>)>;

/// What an object is to a reader of Secrets.
enum Role {
    Secret,
    /// With the kind of the items that name none.
    List(Option<String>),
    Other,
}

fn role(
    api_version: Option<&str>,
    kind: Option<&str>,
    has_sops: bool,
) -> Result<Role, DumpProblem> {
    if has_sops {
        return Err(DumpProblem::Encrypted);
    }
    let kind = kind.ok_or(DumpProblem::NoKind)?;
    Ok(match kind.strip_suffix("List") {
        Some(item_kind) => Role::List((!item_kind.is_empty()).then(|| item_kind.to_owned())),
        None if kind == "Secret" && api_version.is_none_or(|version| version == "v1") => {
            Role::Secret
        }
        None => Role::Other,
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header<'a> {
    api_version: Option<&'a str>,
    kind: Option<&'a str>,
    sops: Option<IgnoredAny>,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// The quick way, which copies nothing. `None` leaves the text, and its errors, to the YAML parser.
fn json_objects(text: &SecretBytes) -> Option<Objects> {
    fn visit(
        text: &SecretBytes,
        (json, header): (&[u8], Header),
        implied_kind: Option<&str>,
        depth: usize,
        objects: &mut Objects,
    ) -> Option<()> {
        let offset = json.as_ptr().addr() - text.expose().as_ptr().addr();
        match role(header.api_version, header.kind.or(implied_kind), header.sops.is_some()) {
            Ok(Role::Secret) => objects.push((offset, Ok(text.share(json)))),
            Ok(Role::List(_)) if depth >= yaml::MAX_DEPTH => return None,
            Ok(Role::List(kind)) => {
                for item in header.items.into_iter().flatten().map(RawValue::get) {
                    let item = (item.as_bytes(), serde_json::from_str(item).ok()?);
                    visit(text, item, kind.as_deref(), depth + 1, objects)?;
                }
            }
            Ok(Role::Other) => {}
            Err(problem) => objects.push((offset, Err(problem))),
        }
        Some(())
    }

    let all = text.expose();
    all.trim_ascii_start().strip_prefix(b"{")?;
    let mut headers = serde_json::Deserializer::from_slice(all).into_iter();
    let (mut objects, mut start) = (Objects::new(), 0);
    while let Some(header) = headers.next() {
        let json = all[start..headers.byte_offset()].trim_ascii_start();
        visit(text, (json, header.ok()?), None, 0, &mut objects)?;
        start = headers.byte_offset();
    }
    Some(objects)
}

fn yaml_objects(text: &SecretBytes) -> Result<Objects, DumpError> {
    fn visit(node: Node, implied_kind: Option<&str>, objects: &mut Objects) {
        let field = |name| node.get(name).and_then(Node::as_str);
        let offset = node.span().start;
        match role(field("apiVersion"), field("kind").or(implied_kind), node.get("sops").is_some())
        {
            Ok(Role::Secret) => objects.push((offset, Ok(yaml_to_json(node)))),
            Ok(Role::List(kind)) => {
                for item in node.get("items").into_iter().flat_map(Node::items) {
                    visit(item, kind.as_deref(), objects);
                }
            }
            Ok(Role::Other) => {}
            Err(problem) => objects.push((offset, Err(problem))),
        }
    }

    let document = Document::parse(text::decode(text.expose())?)?;
    let mut roots = document.roots().filter(|root| !root.is_null()).peekable();
    roots.peek().ok_or(DumpError::Empty)?;
    let mut objects = Objects::new();
    roots.for_each(|root| visit(root, None, &mut objects));
    Ok(objects)
}

fn yaml_to_json(node: Node) -> SecretBytes {
    let mut json = node.to_json();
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
        let message = read_dump(text.into()).unwrap_err().to_string();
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
