use crate::yaml::{Error, Policy, Side, Versions, merge};

/// The merged text when `side` wins each conflict, and the names of those.
pub fn merged([base, ours, theirs]: [&str; 3], side: Side) -> Result<(String, Vec<String>), Error> {
    let names = |item: crate::yaml::Node<'_>| {
        let name = item.get("name")?.as_str()?;
        Some((
            name.to_owned(),
            item.get("key").and_then(|key| key.as_str()).unwrap_or(name).to_owned(),
        ))
    };
    let mut conflicts = Vec::new();
    let texts = Versions { base, ours, theirs }.map(str::to_owned);
    let document = merge(texts, Policy { names, ..Policy::PLAIN }, &mut |name| {
        conflicts.push(name.to_owned());
        side
    })?;
    Ok((document.text().to_owned(), conflicts))
}

#[test]
fn changes_to_different_places_all_stay_with_their_comments() {
    for (versions, expected) in [
        (["a: 1\nb: 1\n", "a: 2\nb: 1\n", "a: 1\nb: 2 # c\n"], "a: 2\nb: 2 # c\n"),
        (["a: 1\n", "a: 2\n", "# top\na: 1 # why\n# end\n"], "# top\na: 2 # why\n# end\n"),
        (["", "a: 1\n", "b: 1\n"], "a: 1\nb: 1\n"),
        (["a: 1\r\n", "a: 1\r\nb: 1\r\n", "a: 1\nc: 1\n"], "a: 1\r\nb: 1\r\nc: 1\r\n"),
        (["m:\n  a: 1\n  b: 1\n", "m:\n  b: 1\n", "m:\n  a: 1\n"], "m: {}\n"),
        (["m: {a: 1}\n", "m: {a: 1, b: 1}\n", "m: {a: 2}\n"], "m:\n  a: 2\n  b: 1\n"),
        (["a: 1\nb: 1\n", "a: 1\n# x\nb: 1\n", "a: 1\n# y\nb: 1\n"], "a: 1\n# x\n# y\nb: 1\n"),
        (["l: [a, b]\n", "l: [a]\n", "l: [a, b, c]\n"], "l:\n  - a\n  - c\n"),
        (
            [
                "l: [] # c\nz: 1\n",
                "l: # c\n- name: o\nz: 1\n",
                "l: # c\n    # их\n    - name: t\n      v: |\n        x\nz: 1\n",
            ],
            "l: # c\n- name: o\n# их\n- name: t\n  v: |\n    x\nz: 1\n",
        ),
        (
            [
                "l:\n  - name: a\n    v: 1\n",
                "l:\n  - name: a\n    v: 2\n",
                "l:\n  - name: b\n  - name: a\n    v: 1\n    w: 1\n",
            ],
            "l:\n  - name: b\n  - name: a\n    v: 2\n    w: 1\n",
        ),
        (["- name: a\n", "- name: a\n  v: 1\n", "- &x\n  name: a\n"], "- &x\n  name: a\n  v: 1\n"),
        (["- a\n- b\n", "- a\n- b\n- c\n", "- b\n- a\n"], "- b\n- c\n- a\n"),
        (
            ["a: &x 1\nb: *x\n", "a: &x 2\nb: *x\n", "a: &x 1\nb: *x\nc: *x\n"],
            "a: &x 2\nb: *x\nc: *x\n",
        ),
    ] {
        assert_eq!(merged(versions, Side::Ours).unwrap(), (expected.to_owned(), Vec::new()));
    }
}

#[test]
fn a_conflict_is_named_and_goes_to_the_chosen_side() {
    for (versions, name) in [
        (["m:\n  a: 1\n", "m:\n  a: 2\n", "m:\n  a: 3\n"], "m.a"),
        (["a: 1\nb: 1\n", "b: 1\n", "a: 2\nb: 1\n"], "a"),
        (["a: 1\n", "a: '1'\n", "a: [1]\n"], "a"),
        (["l:\n- v: 1\n", "l:\n- v: 2\n", "l:\n- v: 3\n"], "l"),
        (["l: []\n", "l:\n- name: a\n  key: k\n", "l:\n- name: b\n  key: k\n"], "l.a.name"),
    ] {
        for (side, expected) in [(Side::Ours, versions[1]), (Side::Theirs, versions[2])] {
            assert_eq!(
                merged(versions, side).unwrap(),
                (expected.to_owned(), vec![name.to_owned()])
            );
        }
    }
}

#[test]
fn pieces_that_do_not_fit_together_are_an_error() {
    let lost_anchor = ["a: &x 1\nb: 1\n", "b: 1\n", "a: &x 1\nb: *x\n"];
    assert_eq!(merged(lost_anchor, Side::Ours), Err(Error::Unmergeable));
    let swallowed_line = ["a: 1\nb: 1\n", "a: |+\n  x\nb: 1\n", "a: 1\n\nb: 1\n"];
    assert_eq!(merged(swallowed_line, Side::Ours), Err(Error::Unmergeable));
}
