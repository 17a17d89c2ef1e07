//! Reading, with all rights and with few.

use std::sync::atomic::{AtomicUsize, Ordering};

use sadopt::cluster::{Listing, Query, read_dump};
use serde_json::json;

use super::*;
use crate::support::{Fault, FaultProxy, Grant};

fn list(
    cluster: &VerifiedCluster,
    namespace: Option<&str>,
    selector: Option<&str>,
) -> Result<Listing, Error> {
    let query = Query {
        namespaces: namespace.map(|name| vec![name.parse().unwrap()]),
        label_selector: selector.map(str::to_owned),
    };
    cluster.list_secrets(&query, &|_| ())
}

fn names(listing: &Listing) -> Vec<&str> {
    listing.secrets.iter().map(|secret| secret.reference.name.as_str()).collect()
}

fn user(server: &ApiServer, grants: &[Grant]) -> VerifiedCluster {
    connect(&server.kubeconfig_for(CONTEXT, &server.user_with(grants)))
}

#[test]
#[ignore = "needs the real tools"]
fn awkward_secrets_read_the_same_by_name_by_list_and_from_a_dump() {
    let server = ApiServer::shared();
    let namespace = server.namespace();
    let created = secrets::awkward(&namespace);
    server.create_secrets(&created);
    let expected = Vec::from_iter(created.iter().map(parsed));
    let assert_all_in = |found: Vec<Secret>| {
        assert_eq!(found.len(), expected.len());
        for wanted in &expected {
            let secret = found.iter().find(|secret| secret.reference == wanted.reference).unwrap();
            assert_eq!(
                (&secret.data, &secret.secret_type, secret.immutable),
                (&wanted.data, &wanted.secret_type, wanted.immutable)
            );
            assert_eq!(secret.metadata.annotations, wanted.metadata.annotations);
        }
    };
    let cluster = connect(&server.kubeconfig(CONTEXT));
    assert_eq!(cluster.identity().observed.id.as_ref().unwrap().as_str(), server.id());

    let mut references = Vec::from_iter(expected.iter().map(|secret| secret.reference.clone()));
    references.push(reference(&namespace, "absent"));
    for batch in [references.len(), 5] {
        let settled = AtomicUsize::new(0);
        let progress = |count| _ = settled.fetch_add(count, Ordering::Relaxed);
        let found = references
            .chunks(batch)
            .flat_map(|batch| cluster.get_secrets(batch, &progress).unwrap().into_values());
        assert_all_in(found.collect());
        assert_eq!(settled.into_inner(), references.len());
    }

    let sandbox = Sandbox::new();
    sandbox.write_kubeconfig(&server.kubeconfig(CONTEXT));
    for format in ["yaml", "json"] {
        let dump = sandbox.kubectl(&[
            "--context",
            CONTEXT,
            "-n",
            &namespace,
            "get",
            "secrets",
            "-o",
            format,
        ]);
        assert_all_in(read_dump(dump.success().stdout_bytes).unwrap());
    }

    assert_eq!(list(&cluster, Some(&namespace), None).unwrap().secrets.len(), 35);
    assert_eq!(
        names(&list(&cluster, Some(&namespace), Some("app in (shop, x)")).unwrap()),
        ["labelled"]
    );
    let query = Query { namespaces: Some(vec![namespace.parse().unwrap()]), ..Query::default() };
    assert_eq!(
        cluster.release_records(&query).unwrap(),
        [reference(&namespace, "sh.helm.release.v1.shop.v1")]
    );
}

#[test]
#[ignore = "needs the real tools"]
fn a_namespace_that_does_not_exist_is_an_error_and_an_empty_one_is_not() {
    let server = ApiServer::shared();
    let cluster = connect(&server.kubeconfig(CONTEXT));
    assert_says(
        &list(&cluster, Some("misspelt"), None).unwrap_err(),
        "namespace misspelt does not exist",
    );
    let empty = list(&cluster, Some(&server.namespace()), None).unwrap();
    assert!(empty.secrets.is_empty() && empty.unseen.is_empty());
    assert!(get(&cluster, "misspelt", "db").unwrap().is_none());
}

#[test]
#[ignore = "needs the real tools"]
fn the_right_to_get_named_secrets_is_enough() {
    let server = ApiServer::shared();
    let namespace = namespace_of(server, 21);
    let allowed =
        Vec::from_iter((0..20).map(|index| format!("s{index}")).chain(["absent".to_owned()]));
    let allowed = Vec::from_iter(allowed.iter().map(String::as_str));
    let cluster = user(server, &[Grant::secrets(&namespace, &["get"]).named(&allowed)]);

    assert_eq!(cluster.identity().observed.id, None);
    let references = Vec::from_iter(allowed.iter().map(|name| reference(&namespace, name)));
    assert_eq!(cluster.get_secrets(&references, &|_| ()).unwrap().len(), 20);
    for forbidden in ["s20", "also-absent"] {
        assert_says(&get(&cluster, &namespace, forbidden).unwrap_err(), "403 Forbidden");
    }
    let listing = list(&cluster, Some(&namespace), None).unwrap();
    assert_eq!(listing.secrets.len(), 20);
    assert_eq!(
        listing.unseen,
        [format!("the Secrets in namespace {namespace}, beyond the 21 that your role names")]
    );
    assert!(list(&cluster, Some(&namespace), Some("app")).unwrap().secrets.is_empty());
}

#[test]
#[ignore = "needs the real tools"]
fn the_right_to_list_one_namespace_is_enough() {
    let server = ApiServer::shared();
    let (namespace, closed) = (namespace_of(server, 2), namespace_of(server, 1));
    let secrets = Grant::secrets(&namespace, &["list"]);
    let mut config = server.kubeconfig_for(CONTEXT, &server.user_with(&[secrets]));
    config["contexts"][0]["context"]["namespace"] = json!(namespace);
    let cluster = connect(&config);

    assert!(get(&cluster, &namespace, "s1").unwrap().is_some());
    assert!(get(&cluster, &namespace, "absent").unwrap().is_none());
    assert!(get(&cluster, &closed, "s0").unwrap_err().is_forbidden());
    let listing = list(&cluster, None, None).unwrap();
    assert_eq!(names(&listing), ["s0", "s1"]);
    assert_eq!(listing.unseen, ["which other namespaces exist; name them with -n"]);
    assert!(cluster.secret_users(None).unwrap().unseen[0].starts_with("deployments, "));

    let namespaces = Grant { namespace: None, resource: "namespaces", ..secrets };
    let listing = list(&user(server, &[secrets, namespaces]), None, None).unwrap();
    assert_eq!(names(&listing), ["s0", "s1"]);
    assert!(listing.unseen.contains(&format!("the Secrets in namespace {closed}")));
}

#[test]
#[ignore = "needs the real tools"]
fn many_names_are_read_by_a_few_lists() {
    let server = ApiServer::shared();
    let namespace = namespace_of(server, 40);
    let requests_for = |references: Vec<SecretRef>, expected: usize| {
        let proxy = FaultProxy::start(server, |_| Fault::None);
        let found = connect(&proxy.kubeconfig(CONTEXT)).get_secrets(&references, &|_| ()).unwrap();
        assert_eq!(found.len(), expected);
        proxy.requests().iter().filter(|request| request.target.contains("/secrets")).count()
    };
    assert_eq!(
        requests_for(
            (0..30).map(|index| reference(&namespace, &format!("s{index}"))).collect(),
            30
        ),
        1
    );
    let scattered = (0..1500).map(|index| reference(&format!("elsewhere-{index}"), "s0"));
    assert!(requests_for(scattered.chain([reference(&namespace, "s0")]).collect(), 1) < 10);
}

#[test]
#[ignore = "needs the real tools"]
fn finds_what_uses_each_secret() {
    let server = ApiServer::shared();
    let namespace = server.namespace();
    let create = |root: &str, resource: &str, object| {
        server.call("POST", &format!("{root}/namespaces/{namespace}/{resource}"), &object)
    };
    let pod = json!({
        "restartPolicy": "Always",
        "imagePullSecrets": [{"name": "registry"}],
        "initContainers": [{"name": "i", "image": "i", "envFrom": [{"secretRef": {"name": "env"}}, {"configMapRef": {"name": "no"}}]}],
        "containers": [{"name": "c", "image": "c", "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "key", "key": "a"}}}]}],
        "volumes": [
            {"name": "a", "secret": {"secretName": "tls"}},
            {"name": "b", "projected": {"sources": [{"secret": {"name": "projected"}}]}},
        ],
    });
    let labels = json!({"app": "web"});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    create("/apis/apps/v1", "deployments", json!({"metadata": {"name": "web"}, "spec": spec}));
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-1", "uid": "1", "controller": true});
    create(
        "/api/v1",
        "pods",
        json!({"metadata": {"name": "web-1-a", "ownerReferences": [owner]}, "spec": pod}),
    );
    let bare = json!({"containers": [{"name": "c", "image": "c"}], "imagePullSecrets": [{"name": "registry"}]});
    create("/api/v1", "pods", json!({"metadata": {"name": "debug"}, "spec": bare}));
    create(
        "/api/v1",
        "serviceaccounts",
        json!({"metadata": {"name": "ci"}, "imagePullSecrets": [{"name": "registry"}]}),
    );
    let ingress = json!({"tls": [{"secretName": "tls"}], "rules": [{"host": "example.test"}]});
    create(
        "/apis/networking.k8s.io/v1",
        "ingresses",
        json!({"metadata": {"name": "site"}, "spec": ingress}),
    );

    let usage = connect(&server.kubeconfig(CONTEXT))
        .secret_users(Some(&[namespace.parse().unwrap()]))
        .unwrap();
    let lines = usage.users.iter().map(|(secret, users)| {
        format!(
            "{}: {}",
            secret.name,
            Vec::from_iter(users.iter().map(ToString::to_string)).join(" ")
        )
    });
    assert_eq!(
        Vec::from_iter(lines),
        [
            "env: Deployment/web",
            "key: Deployment/web",
            "projected: Deployment/web",
            "registry: Deployment/web Pod/debug ServiceAccount/ci",
            "tls: Deployment/web Ingress/site",
        ]
    );
    assert!(usage.unseen.is_empty());
}
