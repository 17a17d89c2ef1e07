//! Restoring, also while others write and replies get lost.

use sadopt::cluster::{Restoration, RestoreStep, Restored};
use serde_json::json;

use super::*;
use crate::support::secrets::{marked, secret, with};
use crate::support::{Fault, Grant, MARKER, Request, wait_until};

fn live_of(server: &ApiServer, wanted: &Secret) -> Option<Secret> {
    let SecretRef { namespace, name } = &wanted.reference;
    server.secret(namespace.as_str(), name.as_str()).as_ref().map(parsed)
}

/// Rehearses, checks that this stored nothing, and restores.
fn restore_all(
    server: &ApiServer,
    cluster: &VerifiedCluster,
    saved: &[Value],
) -> Result<Vec<Restored>, Error> {
    let wanted = Vec::from_iter(saved.iter().map(parsed));
    let live = Vec::from_iter(wanted.iter().map(|wanted| live_of(server, wanted)));
    let steps = Vec::from_iter(
        wanted.iter().zip(&live).map(|(wanted, live)| RestoreStep { wanted, live: live.as_ref() }),
    );
    let namespace = wanted[0].reference.namespace.as_str();
    let before = server.secrets(namespace);
    let rehearsal = cluster.dry_run(&steps);
    assert!(server.secrets(namespace) == before, "the rehearsal wrote");
    rehearsal?;
    cluster.restore(&steps).into_iter().map(|(_, outcome)| outcome).collect()
}

fn restore(server: &ApiServer, saved: &Value) -> Result<Restored, Error> {
    let cluster = connect(&server.kubeconfig(CONTEXT));
    Ok(restore_all(server, &cluster, std::slice::from_ref(saved))?.remove(0))
}

fn content(secret: &Value) -> [&Value; 5] {
    let metadata = &secret["metadata"];
    [
        &secret["type"],
        &secret["immutable"],
        &secret["data"],
        &metadata["labels"],
        &metadata["annotations"],
    ]
}

#[test]
#[ignore = "needs the real tools"]
fn awkward_secrets_come_back_exactly_whether_changed_or_deleted() {
    let server = ApiServer::shared();
    let cluster = connect(&server.kubeconfig(CONTEXT));
    let namespace = server.namespace();
    let name = |secret: &Value| secret["metadata"]["name"].as_str().unwrap().to_owned();
    let mut awkward = secrets::awkward(&namespace);
    awkward.retain(|secret| !["sa-token", "finalizer", "big-text"].contains(&&*name(secret)));
    server.create_secrets(&awkward);
    let saved = server.secrets(&namespace);
    let assert_restored_by = |expected: Restoration| {
        let outcomes = restore_all(server, &cluster, &saved).unwrap();
        assert!(outcomes.iter().all(|outcome| outcome.restoration == expected), "{outcomes:?}");
        assert!(server.secrets(&namespace).iter().map(content).eq(saved.iter().map(content)));
    };

    assert_restored_by(Restoration::Unchanged);
    for secret in &saved {
        let mut changed = with(
            secret.clone(),
            json!({"metadata": {"labels": {"added": "yes"}, "annotations": {"added": "yes"}}}),
        );
        if secret["immutable"] != true {
            changed = with(changed, json!({"data": {"added": "eA==", "blob": ""}}));
        }
        server.replace_secret(&changed);
    }
    assert_restored_by(Restoration::Update);
    saved.iter().for_each(|secret| server.delete_secret(&namespace, &name(secret)));
    assert_restored_by(Restoration::Create);
    for secret in &saved {
        server.delete_secret(&namespace, &name(secret));
        server.create_secret(&with(
            marked(&namespace, &name(secret)),
            json!({"immutable": true, "data": {"other": ""}}),
        ));
    }
    assert_restored_by(Restoration::Recreate);
}

#[test]
#[ignore = "needs the real tools"]
fn finalizers_are_kept_in_place_and_reported_when_dropped() {
    let server = ApiServer::shared();
    let namespace = server.namespace();
    let saved =
        with(marked(&namespace, "db"), json!({"metadata": {"finalizers": ["example.test/keep"]}}));
    assert_eq!(restore(server, &saved).unwrap().dropped, ["the finalizer example.test/keep"]);

    server.replace_secret(&with(saved.clone(), json!({"data": {"added": ""}})));
    restore(server, &marked(&namespace, "db")).unwrap();
    assert_eq!(
        server.secret(&namespace, "db").unwrap()["metadata"]["finalizers"],
        json!(["example.test/keep"])
    );

    let retyped = with(saved.clone(), json!({"type": "other"}));
    assert_says(&restore(server, &retyped).unwrap_err(), "would hold up its deletion");
    server.delete_secret(&namespace, "db");
    assert_says(&restore(server, &saved).unwrap_err(), "is being deleted");
}

#[test]
#[ignore = "needs the real tools"]
fn the_rehearsal_finds_what_the_server_would_refuse() {
    let server = ApiServer::shared();
    let namespace = namespace_of(server, 1);
    let invalid = with(
        secret(&namespace, "s0", &[(".dockerconfigjson", MARKER)]),
        json!({"type": "kubernetes.io/dockerconfigjson"}),
    );
    assert_says(&restore(server, &invalid).unwrap_err(), "422 Invalid (data[.dockerconfigjson]");
    assert_says(
        &restore(server, &marked("gone", "db")).unwrap_err(),
        "namespace gone does not exist",
    );

    let token = server.user_with(&[Grant::secrets(&namespace, &["get", "delete"])]);
    let retyped = with(marked(&namespace, "s0"), json!({"type": "other"}));
    let refusal =
        restore_all(server, &connect(&server.kubeconfig_for(CONTEXT, &token)), &[retyped]);
    assert_says(&refusal.unwrap_err(), "cannot create Secret");
}

/// Restores `s0`, which is `live` or absent, through a proxy. Returns what it then holds too.
fn restore_through(
    live: Option<Value>,
    fault: impl Fn(&Request, &str) -> Fault + Send + Sync + 'static,
) -> (Result<Restored, Error>, Option<Value>) {
    let server = ApiServer::shared();
    let namespace = server.namespace();
    let live =
        live.map(|extra| parsed(&server.create_secret(&with(marked(&namespace, "s0"), extra))));
    let wanted = parsed(&secret(&namespace, "s0", &[("password", "saved")]));
    let proxy = proxy_after_identity({
        let namespace = namespace.clone();
        move |request| fault(request, &namespace)
    });
    let cluster = connect(&proxy.kubeconfig(CONTEXT));
    let (_, outcome) =
        cluster.restore(&[RestoreStep { wanted: &wanted, live: live.as_ref() }]).remove(0);
    (outcome, server.secret(&namespace, "s0").map(|secret| secret["data"]["password"].clone()))
}

const SAVED: &str = "c2F2ZWQ=";

fn every_kind_of_write() -> [Option<Value>; 3] {
    [None, Some(json!({})), Some(json!({"immutable": true}))]
}

#[test]
#[ignore = "needs the real tools"]
fn a_lost_write_or_reply_is_settled_by_reading() {
    let faults: [fn() -> Fault; 3] =
        [|| Fault::LoseReply, || Fault::Cut, || Fault::status(504, "Timeout")];
    for fault in faults {
        for live in every_kind_of_write() {
            let (outcome, password) = restore_through(live, move |request, _| {
                if request.is_write() && request.repeats == 0 { fault() } else { Fault::None }
            });
            outcome.unwrap();
            assert_eq!(password.unwrap(), SAVED);
        }
    }
}

#[test]
#[ignore = "needs the real tools"]
fn a_secret_that_changed_since_it_was_saved_is_left_alone() {
    for live in every_kind_of_write() {
        let (outcome, password) = restore_through(live, |request, namespace| {
            let server = ApiServer::shared();
            if request.is_write() {
                if server.secret(namespace, "s0").is_some() {
                    server.delete_secret(namespace, "s0");
                }
                server.create_secret(&secret(namespace, "s0", &[("password", "x")]));
            }
            Fault::None
        });
        assert!(matches!(outcome, Err(Error::ChangedMeanwhile(_))), "{outcome:?}");
        assert_eq!(password.unwrap(), "eA==");
    }
}

#[test]
#[ignore = "needs the real tools"]
fn a_restore_that_cannot_finish_says_where_it_stopped() {
    let (outcome, password) = restore_through(Some(json!({"immutable": true})), |request, _| {
        if request.method == "POST" { Fault::Cut } else { Fault::None }
    });
    assert_says(&outcome.unwrap_err(), "was deleted and may not have been created again");
    assert_eq!(password, None);

    let (outcome, _) = restore_through(Some(json!({})), |request, _| {
        if request.is_write() { Fault::LoseReply } else { Fault::status(401, "Unauthorized") }
    });
    assert_says(&outcome.unwrap_err(), "may have been written");

    let (outcome, _) = restore_through(Some(json!({})), |request, namespace| {
        if !request.is_write() {
            ApiServer::shared().set_value(namespace, "s0", "password", "a controller's");
        }
        Fault::None
    });
    assert_says(&outcome.unwrap_err(), "was written but now differs");
}

#[test]
#[ignore = "needs the real tools"]
fn the_garbage_collector_leaves_a_restored_secret_alone() {
    let server = ApiServer::start().with_controller_manager();
    let objects = |resource: &str| format!("/api/v1/namespaces/default/{resource}");
    let create = |resource: &str, name: &str| {
        server.call(
            "POST",
            &objects(resource),
            &json!({"metadata": {"name": name}}),
        )["metadata"]["uid"]
            .take()
    };
    let owned_by = |name: &str, owner: &str| {
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": owner, "uid": create("configmaps", owner)});
        server.create_secret(&with(
            marked("default", name),
            json!({"metadata": {"ownerReferences": [owner]}}),
        ))
    };
    let collect = |owner: &str, name: &str| {
        server.call("DELETE", &objects(owner), &Value::Null);
        wait_until("the Secret is collected", || server.secret("default", name).is_none());
    };

    let orphan = owned_by("orphan", "replaced");
    collect("configmaps/replaced", "orphan");
    create("configmaps", "replaced");
    assert_eq!(
        restore(&server, &orphan).unwrap().dropped,
        ["the owner ConfigMap/replaced, which is gone"]
    );

    let child = owned_by("child", "parent");
    server.delete_secret("default", "child");
    assert!(restore(&server, &child).unwrap().dropped.is_empty());
    // It still has its owner, and by then the collector has had its chance at the orphan.
    collect("configmaps/parent", "child");
    assert!(server.secret("default", "orphan").is_some());

    let annotations = json!({"kubernetes.io/service-account.name": "robot", "kubernetes.io/service-account.uid": create("serviceaccounts", "robot")});
    let token = json!({"type": "kubernetes.io/service-account-token", "metadata": {"annotations": annotations}});
    let token = server.create_secret(&with(marked("default", "token"), token));
    collect("serviceaccounts/robot", "token");
    create("serviceaccounts", "robot");
    assert_says(&restore(&server, &token).unwrap_err(), "issue a new token");
}
