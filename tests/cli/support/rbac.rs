//! Users with few rights, under the server's real RBAC.

use serde_json::{Value, json};

use super::{ApiServer, wait_until};

/// One right on a resource of the core group.
#[derive(Clone, Copy)]
pub struct Grant<'a> {
    /// Where it holds; `None` is the whole cluster.
    pub namespace: Option<&'a str>,
    /// Such as `get` and `list`.
    pub verbs: &'a [&'a str],
    /// Such as `secrets`.
    pub resource: &'a str,
    /// The only objects that it covers; empty is all of them.
    pub names: &'a [&'a str],
}

impl<'a> Grant<'a> {
    /// `verbs` on all Secrets of `namespace`.
    pub fn secrets(namespace: &'a str, verbs: &'a [&'a str]) -> Self {
        Self { namespace: Some(namespace), verbs, resource: "secrets", names: &[] }
    }

    /// The same on these objects only.
    pub fn named(self, names: &'a [&'a str]) -> Self {
        Self { names, ..self }
    }
}

impl ApiServer {
    /// The token of a new user who has these rights and no others.
    pub fn user_with(&self, grants: &[Grant]) -> String {
        let home = self.namespace();
        let accounts = format!("/api/v1/namespaces/{home}/serviceaccounts");
        self.call("POST", &accounts, &json!({"metadata": {"name": "user"}}));
        for (index, grant) in grants.iter().enumerate() {
            self.grant(
                &format!("system:serviceaccount:{home}:user"),
                &format!("{home}-{index}"),
                grant,
            );
        }
        let reply = self.call("POST", &format!("{accounts}/user/token"), &json!({"spec": {}}));
        reply["status"]["token"].as_str().unwrap().to_owned()
    }

    fn grant(&self, user: &str, role: &str, grant: &Grant) {
        let api = "/apis/rbac.authorization.k8s.io/v1";
        let rule = json!({"apiGroups": [""], "resources": [grant.resource], "verbs": grant.verbs, "resourceNames": grant.names});
        self.call(
            "POST",
            &format!("{api}/clusterroles"),
            &json!({"metadata": {"name": role}, "rules": [rule]}),
        );
        let bindings = match grant.namespace {
            Some(namespace) => format!("{api}/namespaces/{namespace}/rolebindings"),
            None => format!("{api}/clusterrolebindings"),
        };
        let binding = json!({
            "metadata": {"name": role},
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "User", "name": user}],
        });
        self.call("POST", &bindings, &binding);

        let review = json!({"spec": {"user": user, "resourceAttributes": {
            "namespace": grant.namespace,
            "verb": grant.verbs[0],
            "resource": grant.resource,
            "name": grant.names.first(),
        }}});
        wait_until("the right takes effect", || {
            let reply =
                self.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
            reply["status"]["allowed"] == Value::Bool(true)
        });
    }
}
