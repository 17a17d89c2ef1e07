//! `sadopt scan`

use insta::assert_snapshot;
use serde_json::json;

use crate::support::secrets::with;
use crate::support::team::{INVENTORY, Team};
use crate::support::{ApiServer, Grant, Stack};

#[test]
#[ignore = "needs the real tools"]
fn it_shows_each_state_and_user_and_says_what_it_could_not_see() {
    let (team, server) = (Team::online(Stack::Current), ApiServer::shared());
    let namespace = team.namespace.as_str();
    team.adopt("adopted");
    team.adopt("drifted");
    team.adopt("gone");
    server.delete_secret(namespace, "gone");
    team.rotate("drifted", "password", "rotated");
    team.create("app-settings", json!({"data": null, "stringData": {"LOG_LEVEL": "info"}}));
    team.create("free", json!({}));
    team.create("locked", json!({"immutable": true}));
    team.create(
        "issued",
        json!({"metadata": {"annotations": {"cert-manager.io/certificate-name": "c"}}}),
    );
    team.create("sh.helm.release.v1.r.v1", json!({"type": "helm.sh/release.v1"}));
    let pod = json!({"metadata": {"labels": {"a": "b"}},
        "spec": {"containers": [{"name": "c", "image": "i", "envFrom": [{"secretRef": {"name": "free"}}]}]}});
    for (group, kind, object) in [
        (
            "apis/apps/v1",
            "deployments",
            json!({"spec": {"selector": {"matchLabels": {"a": "b"}}, "template": pod}}),
        ),
        ("api/v1", "serviceaccounts", json!({"imagePullSecrets": [{"name": "adopted"}]})),
        (
            "apis/networking.k8s.io/v1",
            "ingresses",
            json!({"spec": {"tls": [{"secretName": "issued"}], "rules": [{"host": "a.test"}]}}),
        ),
    ] {
        let object = with(object, json!({"metadata": {"name": "web"}}));
        server.call("POST", &format!("/{group}/namespaces/{namespace}/{kind}"), &object);
    }
    let source = format!("passwordSource: {{namespace: {namespace}, secret: free, key: password}}");
    team.edit(
        INVENTORY,
        "    buckets: []",
        &format!("    kafka:\n      users: [{{name: app, {source}}}]"),
    );

    let scan = |format| team.sadopt(&["scan", "-n", namespace, "-o", format]).success();
    insta::with_settings!({filters => vec![(namespace, "ns-0000"), (r"127.0.0.1:\d+", "SERVER"), (r"at \d{4}.*UTC", "at TIME")]}, {
        assert_snapshot!(scan("text").stdout, @r#"
        Environment `stage`, context `stage`, server `https://SERVER`
        SECRET                           STATE      DETAIL
        ns-0000/adopted                  adopted    used by `ServiceAccount/web`
        ns-0000/app-settings             declared
        ns-0000/drifted                  drifted    `password` changed (changed in: cluster, by `kubectl-create` at TIME)
        ns-0000/free                     adoptable  used by `Deployment/web`, `passwordSource/app`
        ns-0000/gone                     missing    the Secret is missing (changed in: cluster)
        ns-0000/issued                   owned      cert-manager (annotation cert-manager.io/certificate-name); used by `Ingress/web`
        ns-0000/locked                   blocked    the module would replace or corrupt it: it is immutable
        ns-0000/sh.helm.release.v1.r.v1  owned      Helm release record
        Terraform has 3 of 5 Secrets that it could manage (60%): 1 drifted, 1 adoptable, 1 blocked, 2 owned.
        "#);
    });
    assert_eq!(scan("json").json()["coverage"], json!({"managed": 3, "total": 5}));

    let token = server.user_with(&[Grant::secrets(namespace, &["list"])]);
    team.write_kubeconfig(&server.kubeconfig_for("stage", &token));
    team.write(team.key_file(), "");
    scan("markdown")
        .stdout_has("Could not see drift")
        .stdout_has("deployments")
        .stdout_has("0 drifted, 1 adoptable");
    team.assert_no_marker();
}
