//! What changes do to a file, and what is refused.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sadopt::sops::SopsConfig;

use super::*;

/// A file with no values, made without sops.
fn create(sandbox: &Sandbox, rule: Value) -> DecryptedFile {
    configure(sandbox, rule);
    let config =
        SopsConfig::parse(sandbox.read(".sops.yaml"), &sandbox.path(".sops.yaml")).unwrap();
    DecryptedFile::create(
        &config.rule_for(&sandbox.path("values.yaml")).unwrap(),
        &keyring(sandbox),
    )
    .unwrap()
}

fn apply(file: &DecryptedFile, changes: &[ValueEdit]) -> String {
    file.apply(changes).unwrap().unwrap()
}

#[test]
#[ignore = "needs the real tools"]
fn a_new_file_keeps_empty_values_and_keys_that_look_like_other_types() {
    let sandbox = Sandbox::new();
    let long = "k".repeat(253);
    let keys = [("blank", ""), ("1", "0123"), ("true", "true"), ("null", "null"), (&long, "1e10")];
    let text = apply(&create(&sandbox, json!({})), &[set(&["2024"], map(&keys))]);

    assert!(
        text.starts_with("environments:\n    stage:\n") && text.contains("blank: \"\"\n"),
        "{text}"
    );
    let expected =
        json!({"2024": {"blank": "", "1": "0123", "true": "true", "null": "null", long: "1e10"}});
    for program in [tools::legacy("sops"), tools::current("sops")] {
        assert_eq!(*secrets(&mut data(&decrypt_with(&sandbox, program, &text))), expected);
    }
    assert_eq!(*secrets(&mut clear(&open(&sandbox, &text).unwrap())), expected);
}

#[test]
#[ignore = "needs the real tools"]
fn a_missing_environment_is_created_beside_the_others() {
    let sandbox = Sandbox::new();
    configure(&sandbox, json!({}));
    let before = encrypt(&sandbox, &VALUES.replace("stage", "prod"));
    let after = apply(&open(&sandbox, &before).unwrap(), &[set(&["app"], map(&[("k", "eA==")]))]);
    let expected = VALUES.replace("stage", "prod") + "  stage: {secret_values: {app: {k: eA==}}}\n";
    assert_eq!(data(&decrypt(&sandbox, &after)), data(&expected));
}

#[test]
fn setting_a_map_moves_only_what_differs_and_a_repeat_writes_nothing() {
    let sandbox = Sandbox::new();
    let before = apply(
        &create(&sandbox, json!({})),
        &[set(&["app"], map(&[("z", "1"), ("gone", "2"), ("a", "3")]))],
    );
    let change = [set(&["app"], map(&[("new", "5"), ("a", "4"), ("z", "1")]))];

    let after = apply(&open(&sandbox, &before).unwrap(), &change);

    let mut changed = changed_lines(&before, &after);
    changed.retain(|&key| key != "lastmodified");
    assert_eq!(changed, ["gone", "a", "mac"]);
    assert!(after.find(" z:") < after.find(" a:") && after.find(" a:") < after.find(" new:"));
    assert_eq!(open(&sandbox, &after).unwrap().apply(&change).unwrap(), None);
}

#[test]
#[ignore = "needs the real tools"]
fn the_mac_is_right_after_an_edit_anywhere_in_a_file_of_several_batches() {
    let (sandbox, long) = (Sandbox::new(), "x".repeat(150_000));
    let names = ["a", "b", "c", "d", "e"];
    let all = names.map(|name| set(&[name], map(&[("long", &long), ("short", name)])));
    let file = open(&sandbox, &apply(&create(&sandbox, json!({})), &all)).unwrap();
    for name in names.into_iter().chain(["new"]) {
        let edited = decrypt(&sandbox, &apply(&file, &[set(&[name, "short"], text("edited"))]));
        assert_eq!(secrets(&mut data(&edited))[name]["short"], "edited");
    }
}

#[test]
#[ignore = "needs the real tools"]
fn a_renamed_key_takes_its_values_and_comments_along() {
    let sandbox = Sandbox::new();
    configure(&sandbox, json!({"mac_only_encrypted": true}));
    let plain = format!(
        "{VALUES}        # note\n        l:\n          # item\n          - 1\n      a_unencrypted:\n        k: v\n"
    );
    let before = encrypt(&sandbox, &plain);
    let renames = [
        ValueEdit::Rename(path(&["app"]), "ns/app".into()),
        ValueEdit::Rename(path(&["a_unencrypted"]), "a".into()),
    ];
    let after = apply(&open(&sandbox, &before).unwrap(), &renames);
    let expected =
        decrypt(&sandbox, &before).replace("app:", "ns/app:").replace("a_unencrypted", "a");
    assert_eq!(decrypt(&sandbox, &after), expected);
}

#[test]
fn a_write_that_would_stay_in_clear_is_refused() {
    let sandbox = Sandbox::new();
    let refusal = |file: &DecryptedFile, change| file.apply(&[change]).unwrap_err().to_string();
    assert_eq!(
        refusal(
            &create(&sandbox, json!({"encrypted_regex": "^(data|stringData)$"})),
            set(&["app", "k"], text("v"))
        ),
        "environments.stage.secret_values.app.k would be stored in clear, because of the file's rule (encrypted_regex: ^(data|stringData)$)"
    );
    let file =
        open(&sandbox, &apply(&create(&sandbox, json!({})), &[set(&["app", "k"], text("v"))]))
            .unwrap();
    for change in [
        set(&["app"], map(&[("dsn_unencrypted", "v")])),
        set(&["app_unencrypted", "k"], text("v")),
        ValueEdit::Rename(path(&["app"]), "app_unencrypted".into()),
    ] {
        assert!(refusal(&file, change).ends_with("(unencrypted_suffix: _unencrypted)"));
    }
    assert!(matches!(
        file.apply(&[ValueEdit::Remove(Path::keys(["sops", "mac"]))]),
        Err(Error::Reserved { .. })
    ));
}

#[test]
#[ignore = "needs the real tools"]
fn a_marker_comment_never_passes_to_another_value() {
    let sandbox = Sandbox::new();
    configure(&sandbox, json!({"unencrypted_comment_regex": "public"}));
    let file = open(&sandbox, &encrypt(&sandbox, "# public\na: 1\nb: 2\n")).unwrap();
    assert!(matches!(
        file.apply(&[ValueEdit::Remove(Path::keys(["a"]))]),
        Err(Error::WouldMoveComment { .. })
    ));
    assert!(matches!(
        file.apply(&[ValueEdit::Set(Path::keys(["a"]), text("x"))]),
        Err(Error::WouldBeClear { .. })
    ));
}

#[test]
fn each_kind_of_damage_has_its_own_error() {
    let sandbox = Sandbox::new();
    let good = apply(
        &create(&sandbox, json!({})),
        &[ValueEdit::Set(Path::default(), map(&[("a", "1"), ("b", "2")]))],
    );
    let (a, rest) = good.split_once('\n').unwrap();
    let (b, metadata) = rest.split_once('\n').unwrap();
    let error = |text: String| open(&sandbox, &text).unwrap_err();

    assert!(matches!(error(format!("{b}\n{a}\n{metadata}")), Error::MacMismatch));
    assert!(matches!(error(format!("{a}\n{metadata}")), Error::MacMismatch));
    assert!(matches!(error(format!("x{good}")), Error::Undecryptable { .. }));
    assert!(matches!(
        error(good.replacen("type:str", "type:bool", 1)),
        Error::Undecryptable { .. }
    ));
    assert!(matches!(
        error(format!("{a}\n<<<<<<< HEAD\n{b}\n=======\n>>>>>>> x\n{metadata}")),
        Error::ConflictMarkers { .. }
    ));
    assert!(matches!(error(VALUES.to_owned()), Error::NotSops));
    assert!(matches!(error(String::new()), Error::NotSops));
    let pasted = error(format!("c: hunter2\n{good}"));
    assert!(matches!(pasted, Error::ClearValue { .. }) && !pasted.to_string().contains("hunter2"));
}

#[test]
#[ignore = "needs the real tools"]
fn a_sibling_encrypts_everything_whatever_the_rule_is() {
    let sandbox = Sandbox::new();
    let file = create(&sandbox, json!({"encrypted_regex": "^data$"}));
    let large = "x".repeat(600_000);
    let hidden = map(&[
        ("about", "hunter2"),
        ("k_unencrypted", "hunter2"),
        ("large", &large),
        ("empty", ""),
    ]);
    let content =
        Content::Map(vec![("about".into(), map(&[("version", "1")])), ("a.b".into(), hidden)]);

    let sibling = file.new_file_with_same_key(&content).unwrap();

    assert!(sibling.starts_with("about:\n  version: ENC[") && !sibling.contains("hunter2"));
    let expected = json!([{"about": {"version": "1"}, "a.b": {"about": "hunter2", "k_unencrypted": "hunter2", "large": large, "empty": ""}}]);
    assert!(data(&decrypt_with(&sandbox, tools::legacy("sops"), &sibling)) == expected);
    assert!(clear(&open(&sandbox, &sibling).unwrap()) == expected);
}

#[test]
fn the_first_matching_creation_rule_decides() {
    let text = "\
stores: {yaml: {indent: 2}}
keys: [&ops age1ops]
creation_rules:
  - path_regex: ^live/.*\\.yaml$
    shamir_threshold: 2
    key_groups:
      - merge: [{age: [*ops]}, {age: [*ops, age1dev]}]
      - pgp: [ab cd]
      - kms: [{arn: 'arn:k', context: {a: b}}]
  - path_regex: \\.yaml$
    age: >-
      age1a,
      age1b
    hc_vault_transit_uri: https://vault.invalid/v1/sops/keys/k
";
    let config = SopsConfig::parse(text.to_owned(), "/repo/.sops.yaml".as_ref()).unwrap();
    let groups = |file: &str| {
        let rule = config.rule_for(file.as_ref())?;
        let names = rule
            .key_groups
            .groups
            .iter()
            .map(|group| Vec::from_iter(group.iter().map(ToString::to_string)).join(" "));
        Ok::<_, Error>(format!(
            "{} of {}, indent {}",
            rule.key_groups.threshold,
            Vec::from_iter(names).join(" | "),
            rule.indent
        ))
    };
    assert_eq!(
        groups("/repo/live/a.yaml").unwrap(),
        "2 of age1ops age1dev | ABCD | arn:k, indent 2"
    );
    assert_eq!(
        groups("/elsewhere/live/a.yaml").unwrap(),
        "1 of age1a age1b https://vault.invalid/v1/sops/keys/k, indent 2"
    );
    assert!(matches!(groups("/repo/a.json"), Err(Error::NoCreationRule { .. })));
}

fn content() -> impl Strategy<Value = Content> {
    "[a-z]{0,2}".prop_map(|value| text(&value)).prop_recursive(3, 12, 3, |inner| {
        prop::collection::btree_map("[a-c]", inner, 0..3)
            .prop_map(|entries| Content::Map(Vec::from_iter(entries)))
    })
}

fn to_json(content: &Content) -> Value {
    match content {
        Content::Text(text) => std::str::from_utf8(text.expose()).unwrap().into(),
        Content::Map(entries) => {
            entries.iter().map(|(key, value)| (key.clone(), to_json(value))).collect()
        }
    }
}

#[test]
fn the_mac_is_right_after_any_batch_of_changes() {
    let sandbox = Sandbox::new();
    let (empty, keyring) = (create(&sandbox, json!({})), keyring(&sandbox));
    let reopen = |text: String| EncryptedFile::parse(text).unwrap().decrypt(&keyring).unwrap();
    let batch = || {
        prop::collection::btree_map(
            ("[a-c]", "[a-c]"),
            prop::option::weighted(0.8, content()),
            1..6,
        )
        .prop_map(Vec::from_iter)
        .prop_shuffle()
    };
    let config = ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    proptest!(config, |(batches in [batch(), batch(), batch()])| {
        let (mut file, mut model) = (None, json!({}));
        for batch in batches {
            let changes = Vec::from_iter(batch.into_iter().map(|((outer, inner), content)| {
                let path = Path::keys([&outer, &inner]);
                let Some(content) = content else {
                    model.get_mut(&outer).and_then(Value::as_object_mut).map(|map| map.remove(&inner));
                    return ValueEdit::Remove(path);
                };
                model[outer][inner] = to_json(&content);
                ValueEdit::Set(path, content)
            }));
            file = file.as_ref().unwrap_or(&empty).apply(&changes).unwrap().map(reopen).or(file);
            prop_assert_eq!(&clear(file.as_ref().unwrap_or(&empty))[0], &model);
        }
    });
}
