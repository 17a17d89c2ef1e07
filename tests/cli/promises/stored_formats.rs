//! Files in each stored format open whole. The fixtures are never made anew.

use std::fs;
use std::path::Path;

use crate::support::team::{BLOCKS, INVENTORY, Team, VALUES};

#[test]
fn format_1() {
    let (mut team, project) = (Team::offline(), Path::new(env!("CARGO_MANIFEST_DIR")));
    team.set_env("SOPS_AGE_KEY_FILE", project.join("examples/throwaway-age-key.txt"));
    for path in ["backup.yaml", "sadopt.yaml", INVENTORY, VALUES, BLOCKS] {
        let fixture =
            project.join("tests/fixtures/format-1").join(Path::new(path).file_name().unwrap());
        team.write(path, fs::read(fixture).unwrap());
    }
    let password = |key| team.sadopt(&["get", key, "password"]).success().stdout;
    team.sadopt(&["check"]).success();
    assert_eq!(["added", "elsewhere", "rotated"].map(password), ["first", "first", "second"]);
    team.refuses(&["mv", "rotated", "released"], "may still hold another Secret");

    team.sadopt(&["rollback", "backup.yaml", "--repo-only", "--yes"]).success();
    assert_eq!(password("rotated"), "first");
    assert!(!team.read(INVENTORY).contains("added"));
    assert_eq!(team.read(BLOCKS).matches("moved {").count(), 3);
}
