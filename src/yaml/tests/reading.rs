use serde_json::json;

use super::parse;
use crate::yaml::{Document, Error, MAX_DEPTH, Position, Scalar, Style, misread_as};

fn error(text: &str) -> Error {
    Document::parse(text.to_owned()).unwrap_err()
}

fn at(line: usize, column: usize) -> Position {
    Position { line, column }
}

#[test]
fn a_nul_is_named_as_the_cause() {
    for text in ["a\0:\0 \0b\0", "a: 1\n\0b: 2\n", "a: 1 # \0\nb: 2\n"] {
        assert!(error(text).to_string().contains("NUL"), "{text:?}: {}", error(text));
    }
}

#[test]
fn nodes_know_their_place_and_style() {
    let document = parse("ключ: 'a'\r\nlist:\r\n  - no\r\n  - |\r\n    text\r\n\r\nz: !!str 1");
    let root = document.root().unwrap();
    let items: Vec<_> = root.get("list").unwrap().items().collect();
    let seen =
        [root.get("ключ").unwrap(), items[0], items[1], root.get("z").unwrap()].map(|node| {
            (node.position(), node.style().unwrap(), node.source(), node.as_str().unwrap())
        });
    assert_eq!(
        seen,
        [
            (at(1, 7), Style::Quoted, "'a'", "a"),
            (at(3, 5), Style::Plain, "no", "no"),
            (at(4, 5), Style::Block, "|\r\n    text", "text\n"),
            (at(7, 4), Style::Quoted, "!!str 1", "1"),
        ]
    );
}

#[test]
fn aliases_and_merge_keys_are_seen_through() {
    let document =
        parse("a: &a {x: 1, y: 2}\nb: &b {y: 3, z: 4}\nc: {<<: [*a, *b], x: 5}\nd: *a\n");
    let root = document.root().unwrap();
    assert_eq!(root.get("c").unwrap().to_json(), json!({"x": 5, "y": 2, "z": 4}));
    assert_eq!(root.at(&["c", "y"]).unwrap().as_str(), Some("2"));
    assert_eq!(root.at(&["d", "x"]).unwrap().as_str(), Some("1"));
}

#[test]
fn every_key_of_a_large_map_is_found() {
    let text: String = (0..100).rev().map(|n| format!("k{n}: {n}\n")).collect();
    let document = parse(&text);
    let root = document.root().unwrap();
    for n in 0..100 {
        assert_eq!(root.get(&format!("k{n}")).unwrap().to_json(), json!(n));
    }
    assert!(root.get("k").is_none() && root.get("z").is_none());
}

#[test]
fn repeated_keys_are_all_reported() {
    let text = "a: 1\nb: {c: 1, 'c': 2}\na: 2\n";
    assert_eq!(error(text), Error::DuplicateKey { position: at(2, 11), first: at(2, 5) });
    let document = Document::parse_with_duplicates(text.to_owned()).unwrap();
    assert_eq!(document.duplicate_keys().count(), 2);
}

#[test]
fn conflict_markers_are_recognised_even_where_they_parse() {
    for text in [
        "a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2\n>>>>>>> topic\n",
        "a: [\n<<<<<<< HEAD\n  b,\n=======\n  c,\n>>>>>>> topic\n]\n",
    ] {
        assert_eq!(error(text), Error::ConflictMarkers { position: at(2, 1) });
    }
}

#[test]
fn errors_do_not_quote_the_input() {
    for text in ["a: \"hunter2", "a: *hunter2", "a: @hunter2", "a: [hunter2", "a: hunter2: b"] {
        let message = error(text).to_string();
        assert!(
            message.contains("line 1") && !message.contains("hunter2") && !message.contains('@'),
            "{message}"
        );
    }
}

#[test]
fn nesting_and_alias_expansion_are_limited() {
    let nested =
        |depth: usize, core: &str| format!("{}{core}{}", "[".repeat(depth), "]".repeat(depth));
    parse(&nested(MAX_DEPTH, ""));
    assert!(matches!(error(&nested(MAX_DEPTH + 1, "")), Error::TooDeep { .. }));
    assert!(matches!(error(&nested(100_000, "")), Error::TooDeep { .. }));
    let stacked = format!("a: &a {}\nb: {}", nested(60, ""), nested(60, "*a"));
    assert!(matches!(error(&stacked), Error::TooDeep { .. }));
    let laughs: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert!(matches!(error(&format!("a0: &a0 x\n{laughs}")), Error::AliasExpansion { .. }));
    assert!(matches!(error("a: &a [*a]"), Error::Syntax { .. }));
}

#[test]
fn json_uses_the_core_schema() {
    let document = parse("[no, 007, 0x1F, 1_000, 1e3, -2, 2024-01-02, ~, True, '1', .inf]");
    assert_eq!(
        document.root().unwrap().to_json(),
        json!(["no", 7, 31, "1_000", 1000.0, -2, "2024-01-02", null, true, "1", ".inf"])
    );
}

#[test]
fn words_that_are_not_read_as_strings_are_known() {
    for text in
        ["no", "Y", "007", "089", "1e3", "1234e567", "0x1F", "1_000", ".5", "2024-1-2", "~", ""]
    {
        assert!(misread_as(text).is_some(), "{text}");
    }
    for text in
        ["nope", "1.2.3", "0x", "-", "e3", "2024-13-01", "1234abcd", "+inf", ".dockerconfigjson"]
    {
        assert_eq!(misread_as(text), None, "{text}");
    }
}

#[test]
fn times_take_the_form_that_go_prints() {
    for (text, expected) in [
        ("2024-1-2", "2024-01-02T00:00:00Z"),
        ("2024-01-02 3:04:05", "2024-01-02T03:04:05Z"),
        ("2024-01-02t03:04:05.60+03:00", "2024-01-02T03:04:05.6+03:00"),
        ("2024-01-02T03:04:05+00:00", "2024-01-02T03:04:05Z"),
    ] {
        assert!(Scalar::of_plain(text) == Scalar::Time(expected.to_owned()), "{text}");
    }
}
