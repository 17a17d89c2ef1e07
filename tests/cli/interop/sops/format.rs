//! Every kind of file that sops writes is read, edited, and read back by sops.

use rops::cryptography::cipher::AES256GCM;
use rops::cryptography::hasher::SHA512;
use rops::file::builder::RopsFileBuilder;
use rops::file::format::YamlFileFormat;
use rops::integration::{AgeIntegration, Integration};
use sadopt::sops::{KeyGroups, WrappedDataKey};

use super::*;

/// Reads `before` as sops does, changes two Secrets, and rotates the data key if `rotates`.
#[track_caller]
fn round_trip(sandbox: &Sandbox, before: &str, rotates: bool) {
    let file = open(sandbox, before).unwrap_or_else(|error| panic!("{error}\n{before}"));
    let plain = decrypt(sandbox, before);
    let mut expected = data(&plain);
    assert_eq!(clear(&file), expected, "\n{before}");

    let changes =
        [set(&["app", "password"], text("bmV3")), set(&["added"], map(&[("tls.crt", "eA==")]))];
    let after = file.apply(&changes).unwrap().unwrap();
    secrets(&mut expected)["app"]["password"] = json!("bmV3");
    secrets(&mut expected)["added"] = json!({"tls.crt": "eA=="});
    let mut changed = changed_lines(before, &after);
    changed.retain(|key| !["mac", "lastmodified"].contains(key));
    assert_eq!(changed, ["password"], "\n{after}");

    let mut results = vec![after.clone()];
    if rotates {
        let file = open(sandbox, &after).unwrap();
        let wrapped_key =
            WrappedDataKey::new(&file.encrypted().key_groups(), &keyring(sandbox)).unwrap();
        let rotated = file.rekey(&wrapped_key).unwrap();
        assert!(
            after.lines().filter(|line| line.contains("ENC[")).all(|line| !rotated.contains(line))
        );
        results.push(rotated);
    }
    let comments = |yaml: &str| {
        yaml.lines().filter_map(|line| Some(line.split_once('#')?.1.to_owned())).collect::<Vec<_>>()
    };
    for result in results {
        for program in [tools::legacy("sops"), tools::current("sops")] {
            let read_back = decrypt_with(sandbox, program, &result);
            assert_eq!(data(&read_back), expected, "\n{result}");
            assert_eq!(comments(&read_back), comments(&plain));
        }
    }
}

fn with_keys(lines: &str) -> String {
    lines.lines().fold(VALUES.to_owned(), |all, line| format!("{all}        {line}\n"))
}

#[test]
#[ignore = "needs the real tools"]
fn every_kind_of_content() {
    let sandbox = Sandbox::new();
    configure(&sandbox, json!({}));
    let anchored = VALUES.replace("app:", "app: &a");
    let odd_keys = [
        "true",
        "123",
        "y",
        "null",
        "1_000",
        "2024-01-02",
        "0755",
        "1e3",
        "0x1F",
        ".5",
        ".inf",
        "on",
        "-",
        "---",
    ];
    for plain in [
        VALUES.to_owned(),
        format!("# голова\n{}# foot\n", with_keys("# own line\nk: dg==")),
        with_keys("k: dg== # inline"),
        format!("{VALUES}l:\n  # first\n  - a\n  - b # inline\n"),
        with_keys("k: \"\"\nj: null\ni:"),
        with_keys("k: 42\nj: -7\nh: 0x1F\no: 0755\nf: 1.50\ng: 1e21\ne: 2.0\nt: true\nu: false"),
        with_keys("k: 2024-01-02\nj: 2024-01-02T03:04:05.60+03:00"),
        with_keys("k: |\n  one\n  два"),
        with_keys("tls.crt: dg==\n.dockerconfigjson: e30=\ny: dg=="),
        with_keys(&odd_keys.map(|key| format!("\"{key}\": dg==\n")).concat()),
        with_keys(&format!("{}: dg==", "k".repeat(253))),
        with_keys("token_unencrypted: c2VjcmV0"),
        format!(
            "{VALUES}x_unencrypted: {{f: 1.50, b: true, i: 0x1F, s: 'yes', n: null, t: 2024-01-02, inf: .inf}}\n"
        ),
        format!("{VALUES}---\nsecond: doc\n"),
        format!("{anchored}      copy: *a\n      merged:\n        <<: *a\n        k: dg==\n"),
        format!("{VALUES}      none: {{}}\nl: [a, 1, [b], {{k: v}}, []]\n"),
    ] {
        round_trip(&sandbox, &encrypt(&sandbox, &plain), true);
    }
}

#[test]
#[ignore = "needs the real tools"]
fn every_rule() {
    let sandbox = Sandbox::new();
    let other = format!("{VALUES}other: v\n");
    for (rule, plain) in [
        (json!({"encrypted_regex": "^secret_values$"}), other.clone()),
        (json!({"unencrypted_regex": "^user$"}), other.clone()),
        (json!({"encrypted_suffix": "_values"}), other.clone()),
        (json!({"encrypted_comment_regex": "sops:enc"}), format!("# sops:enc\n{other}")),
        (json!({"unencrypted_comment_regex": "sops:dec"}), other.clone()),
        (
            json!({"unencrypted_comment_regex": "sops:dec"}),
            format!(
                "{VALUES}# sops:dec\nm:\n  a: 1\nb: 2 # sops:dec\nc: 3\nl:\n  - 4\n  # sops:dec\n  - k: 5\n    j: 6\n  - 7\n"
            ),
        ),
        (json!({"mac_only_encrypted": true}), with_keys("k_unencrypted: dg==")),
    ] {
        configure(&sandbox, rule);
        round_trip(&sandbox, &encrypt(&sandbox, &plain), true);
    }
}

#[test]
#[ignore = "needs the real tools"]
fn files_as_editors_and_git_leave_them() {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".sops.yaml",
        format!(
            "stores: {{yaml: {{indent: 2}}}}\ncreation_rules:\n- age: {}\n",
            sandbox.recipient()
        ),
    );
    let text = encrypt(&sandbox, &with_keys("# comment\nk: dg=="));
    for variant in [text.replace('\n', "\r\n"), format!("---\n{text}"), text.trim_end().to_owned()]
    {
        round_trip(&sandbox, &variant, true);
    }
}

#[test]
#[ignore = "needs the real tools"]
fn keys_that_are_not_ours_survive() {
    // When its age key fails, sops calls the clouds' metadata addresses. So no program is given
    // this file, and the keyring has no PATH on which to find one.
    let sandbox = Sandbox::new();
    let keyring = Keyring::from_vars([
        ("SOPS_AGE_KEY_FILE", sandbox.key_file()),
        ("PATH", sandbox.home("absent")),
    ]);
    let open =
        |text: &str| EncryptedFile::parse(text.to_owned()).unwrap().decrypt(&keyring).unwrap();
    configure(&sandbox, json!({}));
    let stamp = "created_at: \"2024-01-01T00:00:00Z\", enc: ZmFrZQ==";
    let foreign = format!(
        "\nsops:\n    kms:\n        - {{arn: \"arn:aws:kms:eu-west-1:000000000000:key/none\", aws_profile: \"\", {stamp}}}\n    \
         gcp_kms:\n        - {{resource_id: projects/p/locations/global/keyRings/r/cryptoKeys/k, {stamp}}}\n    \
         azure_kv:\n        - {{vault_url: \"https://kv.invalid\", name: k, version: v, {stamp}}}\n    \
         hc_vault:\n        - {{vault_address: \"https://vault.invalid\", engine_path: sops, key_name: k, {stamp}}}\n"
    );
    let before = encrypt(&sandbox, VALUES).replace("\nsops:\n", &foreign);
    let file = open(&before);
    let after = file.apply(&[set(&["app", "password"], text("bmV3"))]).unwrap().unwrap();
    assert!(after.contains(&foreign));
    assert_eq!(clear(&open(&after)), data(&VALUES.replace("b2xk", "bmV3")));

    let sibling = open(&file.new_file_with_same_key(&map(&[("k", "v")])).unwrap());
    assert_eq!(clear(&sibling), json!([{"k": "v"}]));
    let KeyGroups { groups, .. } = sibling.encrypted().key_groups();
    assert_eq!(
        Vec::from_iter(groups[0].iter().map(|key| key.type_name())),
        ["age", "kms", "gcp_kms", "azure_kv", "hc_vault"]
    );
}

#[test]
#[ignore = "needs the real tools"]
fn a_json_file_stays_json() {
    let sandbox = Sandbox::new();
    configure(&sandbox, json!({}));
    sandbox.write("plain.json", data(VALUES)[0].to_string());
    let file = open(&sandbox, &sandbox.sops(&["encrypt", "plain.json"]).success().stdout).unwrap();
    let changes =
        [set(&["app"], map(&[("new", "eA==")])), ValueEdit::Set(Path::keys(["top"]), text("x"))];
    let file = open(&sandbox, &file.apply(&changes).unwrap().unwrap()).unwrap();
    let wrapped_key =
        WrappedDataKey::new(&file.encrypted().key_groups(), &keyring(&sandbox)).unwrap();
    sandbox.write("file.json", file.rekey(&wrapped_key).unwrap());
    assert_eq!(
        sandbox.sops(&["decrypt", "file.json"]).success().json(),
        json!({"environments": {"stage": {"secret_values": {"app": {"new": "eA=="}}}}, "top": "x"})
    );
}

#[test]
#[ignore = "needs the real tools"]
fn a_file_from_rops_is_read_and_becomes_one_that_sops_accepts() {
    let sandbox = Sandbox::new();
    let plain = format!("{VALUES}types: [1, 1.5, true, null]\n");
    let before = RopsFileBuilder::<YamlFileFormat>::new(&plain)
        .unwrap()
        .add_integration_key::<AgeIntegration>(
            AgeIntegration::parse_key_id(sandbox.recipient()).unwrap(),
        )
        .encrypt::<AES256GCM, SHA512>()
        .unwrap()
        .to_string();
    let file = open(&sandbox, &before).unwrap();
    assert_eq!(clear(&file), data(&plain));

    let after = file.apply(&[set(&["app", "password"], text("bmV3"))]).unwrap().unwrap();
    assert_eq!(data(&decrypt(&sandbox, &after)), data(&plain.replace("b2xk", "bmV3")));
}
