//! The merge of sops files, against a model.

use std::collections::{BTreeMap, BTreeSet};

use sadopt::sops::{CreationRule, KeyGroups, Rule, WrappedDataKey, merge};
use sadopt::yaml::{Side, Versions};

use super::*;
use crate::support::{Person, Seeded};

type Secret = BTreeMap<&'static str, &'static str>;

/// One version, as a file and as what it should hold. The first person reads every version.
#[derive(Clone)]
struct Version {
    text: String,
    secrets: BTreeMap<&'static str, Secret>,
    readers: BTreeSet<usize>,
}

struct World {
    people: [Person; 4],
    keyring: Keyring,
    random: Seeded,
}

impl World {
    fn open(&self, text: &str) -> DecryptedFile {
        EncryptedFile::parse(text.to_owned()).unwrap().decrypt(&self.keyring).unwrap()
    }

    fn key_groups(&self, readers: &BTreeSet<usize>) -> KeyGroups {
        let group = readers.iter().map(|&reader| self.people[reader].recipient.parse().unwrap());
        KeyGroups { groups: vec![group.collect()], threshold: 1 }
    }

    /// Makes a few changes of the kinds that the commands make.
    fn evolve(&mut self, mut version: Version, steps: usize) -> Version {
        for _ in 0..steps {
            let file = self.open(&version.text);
            let (name, key) = (*self.random.pick(&["a", "b", "c"]), *self.random.pick(&["j", "k"]));
            let (value, person) = (*self.random.pick(&["1", "2", ""]), 1 + self.random.below(3));
            let action = self.random.below(10);
            let changed = match action {
                0..=5 => {
                    version.secrets.entry(name).or_default().insert(key, value);
                    file.apply(&[set(&[name, key], text(value))]).unwrap()
                }
                6 => {
                    version.secrets.remove(name);
                    file.apply(&[ValueEdit::Remove(path(&[name]))]).unwrap()
                }
                _ => {
                    let is_new = action != 7
                        && (!version.readers.remove(&person) && version.readers.insert(person));
                    let key_groups = self.key_groups(&version.readers);
                    let wrapped_key = if is_new {
                        file.wrapped_data_key().with_more_recipients(&key_groups, &self.keyring)
                    } else {
                        WrappedDataKey::new(&key_groups, &self.keyring)
                    };
                    Some(file.rekey(&wrapped_key.unwrap()).unwrap())
                }
            };
            version.text = changed.unwrap_or(version.text);
        }
        version
    }
}

/// The plain rule: a change on one side wins, and different changes on both are a conflict.
fn settle<T: PartialEq>([base, ours, theirs]: [T; 3], side: Side, conflict: impl FnOnce()) -> T {
    if ours != base && theirs != base && ours != theirs {
        conflict();
        if side == Side::Ours { ours } else { theirs }
    } else if ours == base {
        theirs
    } else {
        ours
    }
}

fn model(
    versions: [&Version; 3],
    side: Side,
) -> (BTreeMap<&'static str, Secret>, BTreeSet<String>) {
    let (mut secrets, mut conflicts) = (BTreeMap::new(), BTreeSet::new());
    for name in ["a", "b", "c"] {
        let merged = match versions.map(|version| version.secrets.get(name)) {
            [Some(base), Some(ours), Some(theirs)] => {
                let value = |key| {
                    let values = [base, ours, theirs].map(|secret| secret.get(key));
                    Some((
                        key,
                        *settle(values, side, || conflicts.extend([format!("{name}.{key}")]))?,
                    ))
                };
                Some(["j", "k"].into_iter().filter_map(value).collect())
            }
            whole => settle(whole, side, || conflicts.extend([name.to_owned()])).cloned(),
        };
        secrets.extend(merged.map(|secret| (name, secret)));
    }
    (secrets, conflicts)
}

#[test]
fn the_merge_agrees_with_a_simple_model_and_shuts_out_whoever_left() {
    let people = [(); 4].map(|()| Person::new());
    let keyring_of = |person: &Person| Keyring::from_vars([("SOPS_AGE_KEY", &person.key)]);
    let mut world = World { keyring: keyring_of(&people[0]), people, random: Seeded(1) };
    let readers = BTreeSet::from([0, 1]);
    let rule = CreationRule {
        key_groups: world.key_groups(&readers),
        rule: Rule::default(),
        mac_only_encrypted: false,
        indent: 2,
    };
    let empty = DecryptedFile::create(&rule, &world.keyring)
        .unwrap()
        .apply(&[set(&[], map(&[]))])
        .unwrap()
        .unwrap();
    let (mut conflicting, mut departures) = (0, 0);
    for round in 0..120 {
        world.keyring = keyring_of(&world.people[0]);
        let base = world.evolve(
            Version { text: empty.clone(), secrets: BTreeMap::new(), readers: readers.clone() },
            3,
        );
        let (ours, theirs) = (world.evolve(base.clone(), 3), world.evolve(base.clone(), 3));
        let (versions, side) =
            ([&base, &ours, &theirs], *world.random.pick(&[Side::Ours, Side::Theirs]));

        let mut conflicts = BTreeSet::new();
        let texts = Versions { base: &base, ours: &ours, theirs: &theirs }
            .map(|version| version.text.clone());
        let mut resolver = |name: &str| {
            conflicts
                .insert(name.trim_start_matches("environments.stage.secret_values.").to_owned());
            side
        };
        let merged = merge(texts, &world.keyring, &mut resolver, &mut |_, _| true);

        let (merged, (expected, expected_conflicts)) = (merged.unwrap(), model(versions, side));
        assert_eq!(
            (secrets(&mut clear(&world.open(&merged))).take(), &conflicts),
            (json!(expected), &expected_conflicts),
            "round {round}"
        );
        conflicting += usize::from(!conflicts.is_empty());
        for (number, person) in world.people.iter().enumerate() {
            // A keyring keeps every data key that it has seen, as a person could.
            let keyring = keyring_of(person);
            let opens = |text: &str| {
                EncryptedFile::parse(text.to_owned()).unwrap().decrypt(&keyring).is_ok()
            };
            let stays =
                settle(versions.map(|version| version.readers.contains(&number)), side, || ());
            let has_read = !stays && versions.map(|version| opens(&version.text)).contains(&true);
            assert_eq!(opens(&merged), stays, "round {round}, person {number}");
            departures += usize::from(has_read);
        }
    }
    assert!(
        conflicting > 20 && departures > 20,
        "{conflicting} with conflicts, {departures} departures"
    );
}

#[test]
#[ignore = "needs the real tools"]
fn comments_and_types_survive_a_merge_across_data_keys() {
    let sandbox = Sandbox::new();
    configure(&sandbox, json!({}));
    let plain = |a, b| format!("# top\nm:\n    a: {a}\n{b}l:\n    # item\n    - true\n");
    let texts = Versions {
        base: plain(1, ""),
        ours: plain(2, ""),
        theirs: plain(1, "    # theirs\n    b: 1.5\n"),
    };
    let texts = texts.map(|plain| encrypt(&sandbox, &plain));
    let merged = merge(texts, &keyring(&sandbox), &mut |name| panic!("{name}"), &mut |_, _| true);
    assert_eq!(decrypt(&sandbox, &merged.unwrap()), plain(2, "    # theirs\n    b: 1.5\n"));
}
