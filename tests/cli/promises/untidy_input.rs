//! Files as people save them, and input past the limits.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use sadopt::yaml::Document;
use serde_json::{Value, json};

use crate::support::MARKER;
use crate::support::secrets::{list, marked};
use crate::support::team::{BLOCKS, INVENTORY, Team, VALUES};

/// The ways in which any text file gets saved.
fn saved_forms(text: &str) -> [String; 5] {
    [
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        text.trim_end().to_owned(),
        format!("---\n# Комментарий\n{text}"),
        format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")),
    ]
}

fn parsed(text: &str) -> Value {
    Document::parse(text.to_owned()).unwrap().root().unwrap().to_json()
}

#[test]
fn any_inventory_gains_the_same_entry_and_keeps_its_style() {
    let entry = json!({"name": "db", "namespace": "proc", "type": "opaque", "adopt": true});
    let block = "environments:\n  stage:\n    secrets:\n      - name: a\n        namespace: proc\n";
    let layouts = [
        (block, "\n      - name: db\n        namespace: proc\n"),
        (
            "environments:\n    stage:\n        secrets:\n            -   name: a\n                namespace: proc\n",
            "\n            -   name: db\n",
        ),
        (
            "environments:\n stage:\n  secrets:\n  - name: a\n    namespace: proc\n  # конец\n prod: {}\n",
            "\n  - name: db\n",
        ),
        (
            "environments:\n  stage:\n    secrets:\n      - {name: a, namespace: proc}\n",
            "\n      - {name: db, ",
        ),
        ("environments: {stage: {secrets: [{name: a, namespace: proc}]}}\n", "}, {name: db, "),
        (
            "x: &common\n  namespace: proc\nenvironments:\n  stage:\n    secrets:\n      - <<: *common\n        name: a\n",
            "- name: db\n",
        ),
        ("environments:\n  stage:\n    secrets: []\n", "name: db"),
        ("environments:\n  stage:\n    secrets: # пока пусто\n    buckets: []\n", "# пока пусто\n"),
        ("environments:\n  stage:\n    secrets: ~\n", "name: db"),
        ("environments:\n  stage:\n    buckets: []\n", "\n    secrets:\n"),
        ("environments:\n  stage:\n", "\n    secrets:\n"),
    ];
    let saved = saved_forms(block).map(|text| (text, "- name: db"));
    for (text, style) in
        layouts.map(|(text, style)| (text.to_owned(), style)).into_iter().chain(saved)
    {
        let team = Team::offline();
        team.write(INVENTORY, &text);
        team.with_dump(&["capture"], &[marked("proc", "db")]).success();
        let after = team.read(INVENTORY);
        let mut expected = parsed(&text);
        let secrets = &mut expected["environments"]["stage"]["secrets"];
        let had_entries = secrets.as_array().is_some_and(|list| !list.is_empty());
        *secrets = secrets.as_array().into_iter().flatten().chain([&entry]).cloned().collect();
        assert_eq!(parsed(&after), expected, "{after}");
        assert!(after.contains(style), "{after}");
        assert_eq!(
            after.matches("\r\n").count(),
            if text.contains('\r') { after.matches('\n').count() } else { 0 }
        );

        team.sadopt(&["check"]).success();
        team.sadopt(&["rollback", "backup.yaml", "--repo-only"]).success();
        assert!(
            !had_entries || team.read(INVENTORY) == text,
            "{text:?} became {:?}",
            team.read(INVENTORY)
        );
    }
}

#[test]
fn an_edit_never_changes_another_environment_through_an_alias() {
    let entries = "\n      - {name: a, namespace: proc}\n";
    for text in [
        format!(
            "environments:\n  stage:\n    secrets: &shared{entries}  prod:\n    secrets: *shared\n"
        ),
        format!(
            "environments:\n  prod:\n    secrets: &shared{entries}  stage:\n    secrets: *shared\n"
        ),
        format!("environments:\n  stage: &shared\n    secrets:{entries}  prod:\n    <<: *shared\n"),
        format!("environments:\n  prod: &shared\n    secrets:{entries}  stage:\n    <<: *shared\n"),
    ] {
        let team = Team::offline();
        team.write(INVENTORY, text);
        team.write("db.json", marked("proc", "db").to_string());
        team.refuses(&["capture", "--from", "db.json"], "write it out in full first");
        team.refuses(&["mv", "a", "b"], "write it out in full first");
    }
}

#[test]
fn an_ambiguous_inventory_gets_its_cause() {
    let team = Team::offline();
    team.write("db.json", marked("proc", "db").to_string());
    let cp1251 = b"# \xcf\xf0\xe8\xe2\xe5\xf2\nenvironments: {}\n";
    for (text, cause) in [
        (&cp1251[..], "line 1 is not valid UTF-8"),
        (b"environments:\n  stage: {}\n---\nenvironments: {}\n", "one YAML document"),
        (b"environments:\n  stage: {}\n  stage: {}\n", "repeats the one at line 2"),
        (b"environments:\n\tstage: {}\n", "tabs"),
        ("a:\u{a0}b\nenvironments: {}\n".as_bytes(), "line 1, column 3: a no-break space"),
        (b"environments:\n  stage:\n    secrets: {db: {}}\n", ":3:14: `secrets` must be a list"),
        (b"environments:\n  stage:\n    secrets: [{name: db}]\n", "has no `namespace`"),
    ] {
        team.write(INVENTORY, text);
        team.refuses(&["capture", "--from", "db.json"], cause).stderr_has(INVENTORY);
    }
}

#[test]
fn settings_values_blocks_and_backups_are_read_however_they_were_saved() {
    for form in 0..5 {
        let team = Team::offline();
        let resave = |path: &str| {
            let forms = saved_forms(&team.read(path));
            // `---` is YAML's alone.
            team.write(path, &forms[if path == BLOCKS && form == 3 { 0 } else { form }]);
        };
        team.configure("terraform_version: 1.9");
        [".sops.yaml", "sadopt.yaml", "live/stage/secrets/terragrunt.hcl"]
            [..if form == 3 { 2 } else { 3 }]
            .iter()
            .for_each(|path| resave(path));
        team.with_dump(&["capture"], &[marked("proc", "a")]).success();
        [VALUES, BLOCKS, "backup.yaml"].into_iter().for_each(resave);

        team.with_dump(&["capture", "--backup", "b.yaml"], &[marked("proc", "b")]).success();
        team.sadopt(&["rollback", "backup.yaml", "--repo-only", "--yes"])
            .success()
            .stdout_has("unadopt");
        team.with_dump(&["diff", "proc/b"], &[marked("proc", "b")]).success();
        assert!(team.read(BLOCKS).contains("removed {"));
        for text in
            [VALUES, BLOCKS].map(|path| team.read(path)).iter().filter(|text| text.contains('\r'))
        {
            assert_eq!(text.matches("\r\n").count(), text.matches('\n').count());
        }
    }
}

#[test]
fn every_form_of_a_dump_holds_the_same_secret() {
    let team = Team::offline();
    team.with_dump(&["capture"], &[marked("proc", "db")]).success();
    let head = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\n  namespace: proc\n";
    let value = BASE64_STANDARD.encode(MARKER);
    let yaml = format!("{head}data:\n  password: {value}\n");
    let utf16 = |text: &str| {
        format!("\u{feff}{}", text.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    };
    let others = [
        format!("{head}stringData:\n  password: {MARKER}\n"),
        format!("{head}data:\n  password: |\n    {}\n    {}\n", &value[..20], &value[20..]),
        format!("kind: ConfigMap\napiVersion: v1\nmetadata: {{name: db}}\n---\n{yaml}---\n"),
        format!("apiVersion: v1\nkind: List\nitems:\n- {}", yaml.trim_end().replace('\n', "\n  ")),
    ];
    let texts = saved_forms(&yaml).into_iter().chain(others).map(String::into_bytes);
    for bytes in texts.chain([utf16(&yaml), utf16(&format!("{:#}", list(&[marked("proc", "db")])))])
    {
        team.write("dump", bytes);
        team.sadopt(&["capture", "--from", "dump"]).success().stdout_has("unchanged  proc/db");
    }
    team.assert_no_marker();
}

#[test]
#[cfg(target_os = "linux")]
fn input_past_a_limit_is_refused_under_a_memory_cap() {
    let team = Team::offline();
    let levels = (1..10)
        .map(|level| format!("l{level}: &l{level} [{}]\n", format!("*l{},", level - 1).repeat(10)));
    let bomb = format!("l0: &l0 lol\n{}", levels.collect::<String>());
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let capped = |args: &[&str]| {
        let script = ["-c", "ulimit -d 300000; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_sadopt")];
        team.run("sh", &[&script, args].concat()).code(2)
    };
    team.write("db.json", marked("proc", "db").to_string());
    for (path, args) in [
        ("dump", ["capture", "--from", "dump"]),
        ("dump", ["rollback", "dump", "--repo-only"]),
        (".sops.yaml", ["capture", "--from", "db.json"]),
        (VALUES, ["capture", "--from", "db.json"]),
        (INVENTORY, ["capture", "--from", "db.json"]),
        ("sadopt.yaml", ["capture", "--from", "db.json"]),
    ] {
        for text in [&bomb, &format!("a: {deep}")] {
            team.write(path, text);
            capped(&args).stderr_has("limit");
        }
        fs::File::create(team.path(path)).unwrap().set_len(2 << 30).unwrap();
        capped(&args).stderr_has("limit of 1024 MiB");
    }
    fs::remove_file(team.path("sadopt.yaml")).unwrap();
    capped(&["verify", "dump"]).stderr_has("limit of 1024 MiB");
}
