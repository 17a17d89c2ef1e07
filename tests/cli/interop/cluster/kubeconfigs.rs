//! Kubeconfigs as they occur, with kubectl as the oracle.

use std::fs;

use base64::prelude::*;
use serde_json::json;

use super::*;
use crate::support::secrets::with;
use crate::support::{Fault, FaultProxy, MARKER, kubeconfig, tools};

pub const IDENTITY_PATH: &str = "/api/v1/namespaces/kube-system";

/// A kubeconfig in a folder of its own, so that relative paths are not the working folder's.
pub struct Trial {
    pub sandbox: Sandbox,
    pub server: &'static ApiServer,
}

impl Trial {
    pub fn new() -> Self {
        Self { sandbox: Sandbox::new(), server: ApiServer::shared() }
    }

    pub fn with_cluster(&self, extra: Value) -> String {
        let cluster = with(self.server.cluster_entry(), extra);
        kubeconfig(CONTEXT, cluster, json!({"token": self.server.token()})).to_string()
    }

    fn with_user(&self, user: Value) -> String {
        kubeconfig(CONTEXT, self.server.cluster_entry(), user).to_string()
    }

    /// A user whose plugin runs `script` and counts its runs.
    pub fn with_plugin(&self, script: &str, extra: Value) -> String {
        self.sandbox.write("kube/runs", "");
        self.sandbox
            .write_script("kube/plugin", &format!("echo >>\"$(dirname \"$0\")/runs\"\n{script}"));
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "interactiveMode": "IfAvailable"});
        self.with_user(json!({"token": "", "exec": with(exec, extra)}))
    }

    fn plugin_runs(&self) -> usize {
        self.sandbox.read("kube/runs").len()
    }

    pub fn connect(&self, text: impl AsRef<[u8]>, timeout: Duration) -> Result<Connection, Error> {
        let path = self.sandbox.write("kube/config", text);
        Connection::connect(&Kubeconfig::load(Some(&path))?, CONTEXT, timeout)
    }

    /// What sadopt finds, and whether kubectl succeeds.
    fn run(&self, text: impl AsRef<[u8]>) -> (Result<Option<String>, Error>, bool) {
        let id = self.connect(text, TIMEOUT).and_then(|cluster| cluster.cluster_id());
        let kubectl = self.sandbox.kubectl(&[
            "--kubeconfig=kube/config",
            "--context",
            CONTEXT,
            "get",
            "--raw",
            IDENTITY_PATH,
        ]);
        (id.map(|id| id.map(|id| id.to_string())), kubectl.status == Some(0))
    }

    #[track_caller]
    pub fn works(&self, text: impl AsRef<[u8]>) {
        let (id, kubectl_works) = self.run(text);
        assert_eq!(id.unwrap(), Some(self.server.id()));
        assert!(kubectl_works, "kubectl refuses it");
    }

    #[track_caller]
    pub fn fails(&self, text: impl AsRef<[u8]>, cause: &str) {
        let (id, kubectl_works) = self.run(text);
        assert_says(&id.unwrap_err(), cause);
        assert!(!kubectl_works, "kubectl accepts it");
    }

    pub fn openssl(&self, args: &str) {
        self.sandbox
            .run(tools::everyday("openssl"), &Vec::from_iter(args.split_whitespace()))
            .success();
    }

    /// Makes `kube/client.key` with `keygen`, and has the server's authority sign an X.509 v1
    /// certificate for it.
    fn issue_certificate(&self, keygen: &str) -> String {
        self.sandbox.write("kube/client.key", "");
        self.openssl(&keygen.replace("KEY", "-out kube/client.key"));
        self.openssl("req -new -key kube/client.key -subj /O=system:masters/CN=admin -out request");
        let [authority, key] = ["crt", "key"]
            .map(|kind| self.server.file(&format!("client-ca.{kind}")).display().to_string());
        self.openssl(&format!(
            "x509 -req -in request -CA {authority} -CAkey {key} -set_serial 1 -out kube/client.crt"
        ));
        self.with_user(json!({"client-certificate": "client.crt", "client-key": "client.key"}))
    }
}

pub fn credential(status: Value) -> String {
    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    format!("cat <<'END'\n{credential}\nEND")
}

#[test]
#[ignore = "needs the real tools"]
fn untidy_files_work() {
    let trial = Trial::new();
    let authority = fs::read(trial.server.file("apiserver.crt")).unwrap();
    let wrapped = BASE64_STANDARD
        .encode(&authority)
        .as_bytes()
        .chunks(64)
        .collect::<Vec<_>>()
        .join(&b"\n      "[..]);
    let text = format!(
        "# стенд\ncurrent-context: broken\npreferences: null\nclusters:\n- name: c\n  cluster:\n    server: https://127.0.0.1:1\n    \
        server: {}/\n    tls-server-name: ''\n    certificate-authority-data: |\n      {}\n\
        contexts:\n- {{name: broken, context: {{user: u}}}}\n- {{name: {CONTEXT}, context: {{cluster: c, user: u}}}}\n\
        users:\n- name: u\n  user: {{token: {}, exec: null}}",
        trial.server.url(),
        String::from_utf8(wrapped).unwrap(),
        trial.server.token(),
    );
    trial.works(&text);
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    trial.works(&windows);
    trial.works(Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes)));

    trial.sandbox.write("kube/ca.crt", authority);
    trial.works(trial.with_cluster(
        json!({"certificate-authority-data": "", "certificate-authority": "ca.crt"}),
    ));
    trial.sandbox.write("kube/token", format!("{}\n", trial.server.token()));
    trial.works(trial.with_user(json!({"tokenFile": "token", "token": MARKER})));
}

#[test]
#[ignore = "needs the real tools"]
fn broken_files_get_a_message_that_names_the_cause() {
    let trial = Trial::new();
    let good = trial.server.kubeconfig_for(CONTEXT, MARKER);
    let changed = |extra| with(good.clone(), extra).to_string();
    trial.fails(good.to_string(), "the credentials are wrong");
    trial.fails(format!("users:\n- user:\n    token: {MARKER}\n   x: [\n"), "line 4");
    trial.fails(
        changed(json!({"users": [good["users"][0], good["users"][0]]})),
        "defines the user \"stage\" twice",
    );
    trial.fails(changed(json!({"users": []})), "user \"stage\" is not defined");
    trial.fails(
        changed(json!({"contexts": [{"name": "prod"}], "current-context": "prod"})),
        "no context \"stage\"; it has [\"prod\"]",
    );
    trial.fails(trial.with_user(json!({"token": format!("{MARKER}\nx")})), "holds a line break");
    trial.fails(trial.with_user(json!({"token": [MARKER]})), "wrong type");
    trial.fails(trial.with_user(json!({"tokenFile": "absent"})), "cannot read tokenFile");
    trial.fails(
        trial.with_user(json!({"auth-provider": {"name": "azure"}})),
        "\"azure\" is not supported",
    );
    trial.fails(
        trial.with_cluster(json!({"server": trial.server.url().replace("https://", "")})),
        "https://HOST",
    );
    trial.fails(trial.with_cluster(json!({"insecure-skip-tls-verify": true})), "remove one");
    trial.fails(trial.with_cluster(json!({"certificate-authority-data": "eA=="})), "not valid PEM");
}

#[test]
#[ignore = "needs the real tools"]
fn the_servers_certificate_is_checked() {
    let trial = Trial::new();
    let trusting = |path| json!({"certificate-authority-data": "", "certificate-authority": path});
    trial.works(trial.with_cluster(json!({"tls-server-name": "kubernetes.default"})));
    trial.works(
        trial.with_cluster(
            json!({"certificate-authority-data": "", "insecure-skip-tls-verify": true}),
        ),
    );
    trial
        .fails(trial.with_cluster(json!({"tls-server-name": "other.test"})), "set tls-server-name");
    trial.fails(trial.with_cluster(trusting(trial.server.file("client-ca.crt"))), "not signed by");
}

#[test]
#[ignore = "needs the real tools"]
fn client_certificates_work_with_every_usual_key() {
    let trial = Trial::new();
    for keygen in [
        "genrsa KEY 2048",
        "ecparam -genkey -name prime256v1 KEY",
        "ecparam -genkey -name secp384r1 -noout KEY",
        "genpkey -algorithm ed25519 KEY",
    ] {
        trial.works(trial.issue_certificate(keygen));
    }
    let [certificate, key] =
        ["crt", "key"].map(|kind| trial.sandbox.read(format!("kube/client.{kind}")));
    let script = credential(json!({"clientCertificateData": certificate, "clientKeyData": key}));
    trial.works(trial.with_plugin(&script, json!({"env": null})));
    assert_eq!(trial.plugin_runs(), 2, "once for sadopt and once for kubectl");

    let (id, _) = trial.run(trial.issue_certificate("ecparam -genkey -name secp521r1 KEY"));
    assert_says(&id.unwrap_err(), "P-521");
}

#[test]
#[ignore = "needs the real tools"]
fn impersonation_and_oidc_reach_the_server() {
    let trial = Trial::new();
    let acting = |groups| json!({"token": trial.server.token(), "as": "someone", "as-uid": "7", "as-groups": groups, "as-user-extra": {"a/b": ["c"]}});
    trial.works(trial.with_user(acting(["system:masters"])));
    assert!(matches!(trial.run(trial.with_user(acting(["nobody"]))), (Ok(None), false)));

    // A service account's token is a JWT too.
    let grant = crate::support::Grant {
        namespace: None,
        verbs: &["get"],
        resource: "namespaces",
        names: &[],
    };
    let oidc = |token: &str| {
        let config = json!({"id-token": token, "client-id": "sadopt", "idp-issuer-url": "https://127.0.0.1:1"});
        trial.with_user(json!({"auth-provider": {"name": "oidc", "config": config}}))
    };
    trial.works(oidc(&trial.server.user_with(&[grant])));
    trial.fails(oidc(MARKER), "OIDC token is invalid");
}

#[test]
#[ignore = "needs the real tools"]
fn the_credential_plugin_runs_once() {
    let trial = Trial::new();
    let script = r#"case $KUBERNETES_EXEC_INFO in *'"server":"https://127.0.0.1'*) ;; *) exit 1 ;; esac
printf 'apiVersion: client.authentication.k8s.io/v1\nkind: ExecCredential\n'
printf 'status: {token: %s, expirationTimestamp: "%s"}' "$TOKEN$EMPTY" "$1""#;
    let soon = jiff::Timestamp::now() + Duration::from_secs(50);
    let variables =
        json!([{"name": "TOKEN", "value": trial.server.token()}, {"name": "EMPTY", "value": ""}]);
    let config = trial
        .with_plugin(script, json!({"env": variables, "args": [soon], "provideClusterInfo": true}));

    let references =
        Vec::from_iter((0..50).map(|index| reference(&format!("elsewhere-{index}"), "db")));
    verified(trial.connect(&config, TIMEOUT).unwrap()).get_secrets(&references, &|_| ()).unwrap();
    assert_eq!(trial.plugin_runs(), 1);
    trial.works(config);
}

#[test]
#[ignore = "needs the real tools"]
fn the_credential_plugin_runs_again_when_its_token_has_expired() {
    let trial = Trial::new();
    let expired =
        credential(json!({"token": "stale", "expirationTimestamp": "2020-01-01T00:00:00Z"}));
    let fresh = credential(json!({"token": trial.server.token()}));
    let script = format!(
        "if [ $(wc -l <\"$(dirname \"$0\")/runs\") = 1 ]; then\n{expired}\nelse\n{fresh}\nfi"
    );
    let cluster = trial.connect(trial.with_plugin(&script, json!({})), TIMEOUT).unwrap();
    assert!(cluster.cluster_id().unwrap().is_some());
    assert_eq!(trial.plugin_runs(), 2);
}

#[test]
#[ignore = "needs the real tools"]
fn a_failing_plugin_is_named_and_its_output_is_not_shown() {
    let trial = Trial::new();
    let printing = credential(json!({"token": MARKER}));
    trial.fails(
        trial.with_plugin(&format!("{printing}\nexit 3"), json!({"args": [MARKER]})),
        "failed (exit status: 3)",
    );
    trial.fails(
        trial.with_plugin(&format!("echo '{{{MARKER}'"), json!({})),
        "printed no ExecCredential",
    );
    let absent = json!({"command": "absent-cloud-cli", "installHint": "Get it from your cloud."});
    trial.fails(
        trial.with_plugin("", absent),
        "\"absent-cloud-cli\" is not installed, or not on PATH; Get it from your cloud.",
    );
}

#[test]
#[ignore = "needs the real tools"]
fn a_plain_http_server_is_sent_no_credentials() {
    let trial = Trial::new();
    let proxy = FaultProxy::start(trial.server, |_| Fault::None);
    trial.works(
        kubeconfig(CONTEXT, json!({"server": proxy.url()}), json!({"token": MARKER})).to_string(),
    );
    assert!(
        !proxy
            .requests()
            .iter()
            .flat_map(|request| &request.headers)
            .any(|line| line.starts_with("authorization"))
    );

    let prefixed = json!({"server": format!("{}/k8s/clusters/c-1/", proxy.url())});
    connect_within(&kubeconfig(CONTEXT, prefixed, json!({})), TIMEOUT)
        .unwrap()
        .cluster_id()
        .unwrap_err();
    assert_eq!(proxy.requests().pop().unwrap().target, format!("/k8s/clusters/c-1{IDENTITY_PATH}"));
}

#[test]
#[ignore = "needs the real tools"]
fn an_expired_oidc_token_is_left_for_kubectl_to_renew() {
    let (trial, issuer) = (Trial::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let parts = [r#"{"alg":"none"}"#, r#"{"exp":1}"#, "signature"];
    let config = json!({
        "id-token": parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join("."),
        "refresh-token": MARKER,
        "client-id": "sadopt",
        "client-secret": MARKER,
        "idp-issuer-url": format!("https://{}", issuer.local_addr().unwrap()),
    });
    let user = trial.with_user(json!({"auth-provider": {"name": "oidc", "config": config}}));
    let id = trial.connect(user, TIMEOUT).and_then(|cluster| cluster.cluster_id());
    assert_says(&id.unwrap_err(), "run any kubectl command");
    issuer.set_nonblocking(true).unwrap();
    assert!(issuer.accept().is_err(), "the issuer was called");
}

#[test]
#[ignore = "needs the real tools"]
fn extensions_may_be_empty() {
    let trial = Trial::new();
    let mut config = trial.server.kubeconfig(CONTEXT);
    for kind in ["context", "cluster", "user"] {
        config[format!("{kind}s")][0][kind]["extensions"] = json!([
            {"name": "null", "extension": null},
            {"name": "empty", "extension": ""},
            {"name": "bare"},
        ]);
    }
    trial.works(config.to_string());
}

#[test]
#[ignore = "needs the real tools"]
fn the_authority_may_be_the_servers_own_certificate() {
    let trial = Trial::new();
    // Of the server's chain, openssl takes only the first.
    trial.openssl(&format!(
        "x509 -in {} -out own.crt",
        trial.server.file("apiserver.crt").display()
    ));
    let own = json!({"certificate-authority-data": "", "certificate-authority": "../own.crt"});
    trial.works(trial.with_cluster(own.clone()));
    let misnamed = with(own, json!({"tls-server-name": "other.test"}));
    trial.fails(trial.with_cluster(misnamed), "set tls-server-name");
}

#[test]
#[ignore = "needs the real tools"]
fn a_kubeconfig_in_a_pipe_is_read_but_not_handed_on() {
    let team = crate::support::team::Team::online(crate::support::Stack::Current);
    team.adopt("db");
    let run = |args: &str| {
        let script = format!("\"$0\" --kubeconfig <(cat ~/.kube/config) {args}");
        team.run("bash", &["-c", &script, env!("CARGO_BIN_EXE_sadopt")])
    };
    run(&format!("diff {}", team.reference("db"))).success();
    let before = team.snapshot();
    run("exec -- touch ran").code(2).stderr_has("is a pipe");
    team.assert_unchanged(&before);
}
