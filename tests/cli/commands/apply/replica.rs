//! `plan` and `apply` under Terragrunt, in a team's repository with its own module.

use crate::support::replica::{Backend, ROOT, Replica};

const KAFKA: &str = "proc/checklists-kafka-secret";

fn captures_changes_and_releases(replica: &Replica) {
    let live = || replica.server.secret("proc", "checklists-kafka-secret").unwrap();
    let original = live();
    replica.sadopt(&["capture", KAFKA]).success();
    replica.sadopt(&["apply", "--yes"]).success().stdout_has("import").stdout_has("Safe to apply");
    assert_eq!(live()["data"], original["data"]);

    replica.sadopt(&["set", KAFKA, "password", "--generate", "--yes"]).success();
    replica.sadopt(&["release", "proc/legacy-smtp"]).success();
    replica
        .sadopt(&["apply", "--yes"])
        .success()
        .stdout_has("forget")
        .stdout_has("Deployment/checklists")
        .no_marker();
    assert_ne!(live()["data"]["password"], original["data"]["password"]);
    assert!(replica.server.secret("proc", "legacy-smtp").is_some());
    assert!(!replica.state("secrets").unwrap().to_string().contains("legacy-smtp"));
}

#[test]
#[ignore = "needs the real tools"]
fn it_works_on_a_local_backend_with_noisy_hooks_and_json_logs() {
    let mut replica = Replica::applied(Backend::Local);
    let unit = format!("{ROOT}/live/stage/secrets/terragrunt.hcl");
    let hook = "terraform {\n  before_hook \"greet\" {\n    commands = [\"state\", \"show\"]\n    execute = [\"echo\", \"{hello}\"]\n  }\n";
    replica.write(&unit, replica.read(&unit).replacen("terraform {\n", hook, 1));
    replica.set_env("TG_LOG_FORMAT", "json");
    captures_changes_and_releases(&replica);
    replica.sadopt(&["backup", "--state"]).success().stdout_has("its state");
}

#[test]
#[ignore = "needs the real tools"]
fn it_works_on_an_http_backend_and_stops_at_mocks_and_unset_variables() {
    let mut replica = Replica::applied(Backend::Http);
    captures_changes_and_releases(&replica);
    assert!(!replica.http().is_locked("stage/secrets"));

    let before = replica.server.secrets("pulse");
    replica.delete_state("rabbitmq");
    replica.sadopt(&["plan"]).code(2).stderr_has("hint: apply that unit first");
    let unit = format!("{ROOT}/live/stage/secrets/terragrunt.hcl");
    replica.write(
        &unit,
        replica.read(&unit).replace("mock_outputs_allowed", "# mock_outputs_allowed"),
    );
    replica.set_env("DOCKER_REGISTRY_PASSWORD", "");
    replica
        .sadopt(&["apply", "--yes"])
        .code(1)
        .stdout_has("writes a mock output")
        .stdout_has("empties a computed value in `.dockerconfigjson`");
    assert_eq!(replica.server.secrets("pulse"), before);
}
