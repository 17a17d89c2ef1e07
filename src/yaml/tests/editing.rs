use super::parse;
use crate::yaml::{Edit, Error, Path, SpliceOptions, Value};

fn path(text: &str) -> Path {
    text.split('.').fold(Path::default(), |path, step| match step.parse() {
        Ok(index) => path.index(index),
        Err(_) => path.key(step),
    })
}

fn set(at: &str, value: impl Into<Value>) -> Edit {
    Edit::Set(path(at), value.into())
}

fn remove(at: &str) -> Edit {
    Edit::Remove(path(at))
}

fn append(at: &str) -> Edit {
    Edit::Append(path(at), Value::map([("a", "x"), ("b", "no")]))
}

fn apply(text: &str, edits: &[Edit]) -> String {
    parse(text).apply(edits).unwrap()
}

#[test]
fn an_item_takes_the_style_of_its_list_and_leaves_no_trace() {
    for (before, after) in [
        ("l:\n  - a: 1\nz: 1\n", "l:\n  - a: 1\n  - a: x\n    b: \"no\"\nz: 1\n"),
        ("l:\n- 1 # один\n# z\nz: 1\n", "l:\n- 1 # один\n- a: x\n  b: \"no\"\n# z\nz: 1\n"),
        ("l:\r\n-   a: 1", "l:\r\n-   a: 1\r\n-   a: x\r\n    b: \"no\""),
        ("l:\n- a: 1\n  # b: 2\n\n", "l:\n- a: 1\n  # b: 2\n- a: x\n  b: \"no\"\n\n"),
        ("l:\n- 1\n\n- 2\n", "l:\n- 1\n\n- 2\n\n- a: x\n  b: \"no\"\n"),
        ("l:\n- { a: 1 }\n", "l:\n- { a: 1 }\n- { a: x, b: \"no\" }\n"),
        ("l:\n- |+\n  t\n\nz: 1\n", "l:\n- |+\n  t\n\n- a: x\n  b: \"no\"\nz: 1\n"),
        ("l: [1] # c\n", "l: [1, {a: x, b: \"no\"}] # c\n"),
        ("l: [\n  1 # c\n]\n", "l: [\n  1, # c\n  {a: x, b: \"no\"}\n]\n"),
        ("l: [\n  1,\n]\n", "l: [\n  1,\n  {a: x, b: \"no\"},\n]\n"),
        ("{\"l\": [1]}", "{\"l\": [1, {\"a\": \"x\", \"b\": \"no\"}]}"),
    ] {
        assert_eq!(apply(before, &[append("l")]), after);
        let last = parse(before).root().unwrap().get("l").unwrap().items().count();
        assert_eq!(apply(after, &[remove(&format!("l.{last}"))]), before);
    }
}

#[test]
fn missing_parents_are_created_once() {
    let edits = [set("e.k", 1), Edit::Append(path("e.l"), "x".into()), remove("gone.too")];
    for (before, after) in [
        ("", "e:\n  k: 1\n  l:\n    - x\n"),
        ("# c", "# c\ne:\n  k: 1\n  l:\n    - x\n"),
        ("---\n", "---\ne:\n  k: 1\n  l:\n    - x\n"),
        ("{}\n", "e:\n  k: 1\n  l:\n    - x\n"),
        ("e: ~ # c\n", "e: # c\n  k: 1\n  l:\n    - x\n"),
        ("e: {}\nm:\n    n:\n    - 1\n", "e:\n    k: 1\n    l:\n    - x\nm:\n    n:\n    - 1\n"),
        ("e:\n   l: []  # c\n", "e:\n   l:  # c\n      - x\n   k: 1\n"),
        (
            "e:\n  # none yet\nz: 1\n---\ne: 2\n",
            "e:\n  # none yet\n  k: 1\n  l:\n    - x\nz: 1\n---\ne: 2\n",
        ),
    ] {
        assert_eq!(apply(before, &edits), after);
    }
}

#[test]
fn single_edits_touch_only_their_node() {
    for (before, edit, after) in [
        ("a: 1 # c\nb: 2\n", set("a", "x y"), "a: \"x y\" # c\nb: 2\n"),
        ("a: 'x'\n", set("a", "x"), "a: 'x'\n"),
        ("a: |\n  t\n\nb: 2\n", set("a", true), "a: true\n\nb: 2\n"),
        ("a: |\n  t", set("b", 1), "a: |-\n  t\nb: 1"),
        ("a: |\n  t\nb: 1", remove("b"), "a: |\n  t\n"),
        ("l: # c\n- 1\nz: 1\n", remove("l.0"), "l: [] # c\nz: 1\n"),
        ("m:\n  a: 1\n", remove("m.a"), "m: {}\n"),
        ("l:\n- a: 1\n  b: 2\n", remove("l.0.a"), "l:\n- b: 2\n"),
        ("m: {a: 1, b: 2}\n", remove("m.a"), "m: {b: 2}\n"),
        ("m: {a}\n", set("m.a", 1), "m: {a: 1}\n"),
        ("m: {!}\n", set("m.", 1), "m: {! : 1}\n"),
        ("l: [a: 1]\n", set("l.0.b", 2), "l: [{a: 1, b: 2}]\n"),
        ("a: 1 # c\n", Edit::Rename(path("a"), "007".into()), "\"007\": 1 # c\n"),
    ] {
        assert_eq!(apply(before, &[edit]), after);
    }
}

#[test]
fn a_splice_that_would_change_another_node_is_refused() {
    let odd = "a: &n`[1: {e\"\" cb,}]\n:a: &x`[1:b,/]\n:\n";
    let edit = Edit::Set(Path::keys([":a"]), Value::map([("no", "007")]));
    assert_eq!(parse(odd).apply(&[edit]), Err(Error::Unspliceable));
}

#[test]
fn one_environment_never_changes_through_another() {
    let text = "stage: &base\n  list: [1]\n  key: 1\nprod: *base\ntest:\n  <<: *base\n";
    for edit in [
        append("stage.list"),
        append("prod.list"),
        append("test.list"),
        remove("stage"),
        remove("test.key"),
        set("prod.new", 1),
    ] {
        let message = parse(text).apply(&[edit]).unwrap_err().to_string();
        assert!(message.contains("&base on line 1"), "{message}");
    }
    assert_eq!(apply(text, &[set("test.key", 2)]), format!("{text}  key: 2\n"));
    assert_eq!(apply("a: &unused\n  b: 1\n", &[set("a.b", 2)]), "a: &unused\n  b: 2\n");
}

#[test]
fn impossible_edits_are_refused() {
    let refusal = |edits: &[Edit]| parse("a: 1\nb: [1]\n").apply(edits).unwrap_err();
    assert!(matches!(refusal(&[append("a")]), Error::WrongShape { .. }));
    assert!(matches!(refusal(&[set("b.k", 1)]), Error::WrongShape { .. }));
    assert!(matches!(refusal(&[remove("b.1")]), Error::NotFound { .. }));
    assert!(matches!(refusal(&[remove("b"), append("b")]), Error::Contradiction { .. }));
    assert!(matches!(refusal(&[Edit::Rename(path("a"), "b".into())]), Error::BadName { .. }));
}

#[test]
fn a_last_key_stays_last_and_tokens_are_swapped() {
    let options = SpliceOptions {
        replacements: vec![crate::yaml::Replacement { span: 3..4, text: "2".to_owned() }],
        last_key: Some("z"),
    };
    assert_eq!(
        parse("z: 1\n").apply_with(&[set("a.b", 1)], options).unwrap(),
        "a:\n  b: 1\nz: 2\n"
    );
}

#[test]
fn a_large_batch_is_applied_whole() {
    let text: String = (0..50_000).map(|n| format!("k{n}: 0\n")).collect();
    let edits: Vec<_> = (0..100_000).map(|n| set(&format!("k{n}"), 1)).collect();
    let expected: String = (0..100_000).map(|n| format!("k{n}: 1\n")).collect();
    assert!(apply(&text, &edits) == expected);
}

#[test]
fn a_removal_leaves_the_white_space_that_ends_a_block_scalar() {
    let document = parse("a: |\n  text\n    \nb: 1\n");
    let edited = document.apply(&[Edit::Remove(Path::keys(["b"]))]).unwrap();
    assert_eq!(edited, "a: |\n  text\n    \n");
}
