//! Secrets as JSON: an ordinary one, and those that break tools. Every value is made up.

use base64::prelude::*;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::MARKER;

/// An Opaque Secret with these values.
pub fn secret(namespace: &str, name: &str, values: &[(&str, impl AsRef<[u8]>)]) -> Value {
    let data =
        values.iter().map(|(key, value)| (key.to_string(), BASE64_STANDARD.encode(value).into()));
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": namespace, "name": name},
        "type": "Opaque",
        "data": Map::from_iter(data),
    })
}

/// An Opaque Secret whose `password` is the marker.
pub fn marked(namespace: &str, name: &str) -> Value {
    secret(namespace, name, &[("password", MARKER)])
}

/// `base` with `extra` laid over it, object by object.
pub fn with(mut base: Value, extra: Value) -> Value {
    let Value::Object(members) = extra else {
        return extra;
    };
    for (key, value) in members {
        base[&key] = with(base[&key].take(), value);
    }
    base
}

/// What `kubectl get -o json` prints for several Secrets.
pub fn list(secrets: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": secrets})
}

/// Bytes that look random and are the same in every run.
pub fn noise(length: usize) -> Vec<u8> {
    let blocks = (0u32..).flat_map(|index| Sha256::digest(index.to_be_bytes()));
    blocks.take(length).collect()
}

/// 36 Secrets, of which all but a token and a release record can be adopted. A controller
/// manager would delete `owned` and `sa-token`, whose owners do not exist.
pub fn awkward(namespace: &str) -> Vec<Value> {
    [
        awkward_values(namespace),
        awkward_kinds(namespace),
        awkward_metadata(namespace),
        largest(namespace),
    ]
    .concat()
}

/// Valid UTF-8 that Terraform would normalise.
const DECOMPOSED: &str = "cafe\u{301}-и\u{306}";
/// The start of a Java keystore, which is not UTF-8.
const KEYSTORE: &[u8] = b"\xfe\xed\xfe\xed\0\0\0\x02\x80\xff\xc3\x28";

fn awkward_values(namespace: &str) -> Vec<Value> {
    let text = |name, values: &[(&str, &str)]| secret(namespace, name, values);
    let bytes = |name, values: &[(&str, &[u8])]| secret(namespace, name, values);
    // Values whose base64 text reads as a YAML number, boolean or null.
    let spelled = |name, spellings: &str| {
        let data = spellings
            .split(' ')
            .enumerate()
            .map(|(index, text)| (format!("k{index}"), text.into()));
        with(text(name, &[]), json!({"data": Map::from_iter(data)}))
    };
    let long_key = "k".repeat(253);
    let odd_keys = "123 007 0x1F 1e3 1.0 1_000 true True y Y n no on off null .inf 2024-01-01 - -a .dockerconfigjson a.b a sops";
    let odd_keys = Vec::from_iter(odd_keys.split(' ').chain([&*long_key]).map(|key| (key, key)));
    let control = [
        ("nul", "x\0y"),
        ("crlf", "one\r\ntwo\r\n"),
        ("newline", "line\n"),
        ("space", " padded "),
        ("template", "${local.x} %{ for } $${z}"),
        ("bom", "\u{feff}text"),
        ("replacement", "x\u{fffd}y"),
        ("json", r#"{ "z": 1.0,  "a": [] }"#),
    ];
    vec![
        text("plain", &[("username", "app"), ("password", MARKER)]),
        text("utf8-nfc", &[("password", "ключ-\u{439}-\u{e9}-🔐")]),
        text("control", &control),
        text("empty-value", &[("empty", ""), ("password", MARKER)]),
        text("only-empty", &[("empty", "")]),
        text("no-data", &[]),
        bytes("binary", &[("keystore.jks", KEYSTORE)]),
        bytes("mixed", &[("keystore.jks", KEYSTORE), ("password", MARKER.as_bytes())]),
        bytes("cp1251", &[("password", b"\xea\xeb\xfe\xf7")]),
        text("nfd", &[("password", DECOMPOSED)]),
        text("nfd-mixed", &[("nfd", DECOMPOSED), ("ohm", "\u{2126}"), ("password", MARKER)]),
        text("odd-keys", &odd_keys),
        text("unencrypted-suffix", &[("token_unencrypted", MARKER)]),
        spelled(
            "yamlish-values",
            "1234 true True null NULL 1e10 0x1F +123 0123 0o17 0b11 +Inf 12345678901234567890 1234e567",
        ),
        spelled("yamlish-text", "1400 0440"),
        marked(namespace, "123"),
    ]
}

fn awkward_kinds(namespace: &str) -> Vec<Value> {
    let typed = |name, kind: &str, values: &[(&str, &str)]| {
        with(secret(namespace, name, values), json!({"type": kind}))
    };
    let immutable = |secret, flag: bool| with(secret, json!({"immutable": flag}));
    let token = typed("sa-token", "kubernetes.io/service-account-token", &[("token", MARKER)]);
    let registries = r#"{"auths":{"registry.example.test":{"auth":"YTpi"}}}"#;
    vec![
        typed("tls", "kubernetes.io/tls", &[("tls.crt", "certificate\n"), ("tls.key", MARKER)]),
        typed("docker", "kubernetes.io/dockerconfigjson", &[(".dockerconfigjson", registries)]),
        typed(
            "basic-auth",
            "kubernetes.io/basic-auth",
            &[("username", "app"), ("password", MARKER)],
        ),
        typed("ssh-auth", "kubernetes.io/ssh-auth", &[("ssh-privatekey", MARKER)]),
        typed("custom-type", "example.test/custom", &[("password", MARKER)]),
        typed("sh.helm.release.v1.shop.v1", "helm.sh/release.v1", &[("release", MARKER)]),
        with(
            token,
            json!({"metadata": {"annotations": {"kubernetes.io/service-account.name": "robot"}}}),
        ),
        immutable(marked(namespace, "immutable"), true),
        immutable(marked(namespace, "immutable-false"), false),
        immutable(
            secret(
                namespace,
                "immutable-binary",
                &[("keystore.jks", KEYSTORE), ("password", MARKER.as_bytes())],
            ),
            true,
        ),
        immutable(secret(namespace, "immutable-nfd", &[("password", DECOMPOSED)]), true),
    ]
}

fn awkward_metadata(namespace: &str) -> Vec<Value> {
    let described = |name, metadata| with(marked(namespace, name), json!({"metadata": metadata}));
    let applied = marked(namespace, "last-applied").to_string();
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": "00000000-0000-4000-8000-000000000001"});
    vec![
        described(
            "labelled",
            json!({
                "labels": {"app": "shop", "app.kubernetes.io/name": "shop", "empty": ""},
                "annotations": {"reloader.stakater.com/match": "true", "note": "costs ${price}\nor less"},
            }),
        ),
        described(
            "internal-meta",
            json!({
                "labels": {"kubernetes.io/legacy": "yes"},
                "annotations": {"replicator.kubernetes.io/to": "all"},
            }),
        ),
        described(
            "last-applied",
            json!({"annotations": {"kubectl.kubernetes.io/last-applied-configuration": applied}}),
        ),
        described(
            "helm-owned",
            json!({
                "labels": {"app.kubernetes.io/managed-by": "Helm"},
                "annotations": {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": namespace},
            }),
        ),
        described("gen-x7k2p", json!({"generateName": "gen-"})),
        described("owned", json!({"ownerReferences": [owner]})),
        described("finalizer", json!({"finalizers": ["example.test/keep"]})),
    ]
}

/// Two Secrets of exactly the size that the API server allows.
fn largest(namespace: &str) -> Vec<Value> {
    let bytes = noise(1024 * 1024);
    vec![
        secret(namespace, "big-text", &[("blob", BASE64_STANDARD.encode(&bytes[..768 * 1024]))]),
        secret(namespace, "big-binary", &[("blob", bytes)]),
    ]
}
