//! Regular expressions, with sops as the oracle.

use sadopt::sops::SopsConfig;

use super::*;

const PATTERNS: &[&str] = &[
    r"\.{yaml,yml}",
    r"^[\w-.]+$",
    r"\Qa.b*\E|\Q[x",
    r"^a{2}$|a{,2}|{|a{02}",
    r"^\w+$",
    r"^\D\S\W",
    r"\d",
    r"a\b",
    r"a\B",
    r"\<a\>|\_\ ",
    r"^[]a]$|^[^]a-z]$",
    r"^[[&&~~]+$",
    r"^[+--]$|^[a-c-z]$",
    r"^[[:upper:][:digit:]\s]$",
    r"^\p{^Latin}$",
    r"^[\pL]\PL$",
    r"\141\x61|\x{e9}",
    r"(?i)^(?P<1>A)(?<1>A)$",
    r"(?s-i:a.b)\z|(?)#",
];

const KEYS: &[&str] = &[
    "a",
    "aa",
    "A",
    "aé",
    "é",
    "٣",
    "7",
    "a.b",
    "a.b*",
    "a-b",
    "a{,2}",
    "a{02}",
    "{",
    "[x",
    "]",
    "[&~",
    "<a>",
    "_ ",
    "-",
    ",",
    "z",
    "m",
    "a#",
    "x.yaml",
    "x.{yaml,yml}",
    "é+",
];

#[test]
#[ignore = "needs the real tools"]
fn a_pattern_matches_the_keys_that_it_matches_in_sops() {
    let sandbox = Sandbox::new();
    let plain = Value::from_iter(KEYS.iter().map(|key| (*key, "value"))).to_string();
    for pattern in PATTERNS {
        configure(&sandbox, json!({"encrypted_regex": pattern}));
        let file = encrypt(&sandbox, &plain);
        assert!(data(&file)[0].to_string().matches("ENC[").count() > 1, "{pattern} matches no key");
        // A value that the two take differently is either not decrypted, or is not ciphertext.
        let opened = open(&sandbox, &file).unwrap_or_else(|error| panic!("{pattern}: {error}"));
        assert_eq!(clear(&opened), data(&plain), "{pattern}");
    }
}

#[test]
#[ignore = "needs the real tools"]
fn a_path_gets_the_rule_that_sops_gives_it() {
    let sandbox = Sandbox::new();
    for pattern in [r"\.{yaml,yml}", r"^[\w-.]+$", r"\Qplain.\E", r"\Qpl.in\E", "*.yaml"] {
        configure(&sandbox, json!({"path_regex": pattern}));
        sandbox.write("plain.yaml", VALUES);
        let config = SopsConfig::parse(sandbox.read(".sops.yaml"), &sandbox.path(".sops.yaml"));
        let ours = config.unwrap().rule_for(&sandbox.path("plain.yaml"));
        let theirs = sandbox.sops(&["encrypt", "plain.yaml"]);
        assert_eq!(ours.is_ok(), theirs.status == Some(0), "{pattern}");
        assert_eq!(
            matches!(ours, Err(Error::NoCreationRule { .. })),
            theirs.stderr.contains("no matching creation rules"),
            "{pattern}"
        );
    }
}
