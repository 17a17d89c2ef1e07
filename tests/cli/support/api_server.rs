//! A real etcd and kube-apiserver on loopback.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use base64::prelude::*;
use futures_util::{StreamExt, stream};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::daemon::Daemon;
use super::{Output, free_ports, tools, wait_until};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// A kubeconfig with one cluster and one user, both named after their context.
pub fn kubeconfig(context: &str, cluster: Value, user: Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": context, "cluster": cluster}],
        "users": [{"name": context, "user": user}],
        "contexts": [{"name": context, "context": {"cluster": context, "user": context}}],
    })
}

/// A cluster with no nodes. Its helpers act as the administrator and do not use sadopt's code.
#[derive(Clone)]
pub struct ApiServer {
    url: String,
    token: String,
    folder: PathBuf,
    client: kube::Client,
    daemons: Arc<Mutex<Vec<Daemon>>>,
}

impl ApiServer {
    /// The server that tests share. Each keeps to its own [`Self::namespace`].
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<ApiServer> = LazyLock::new(ApiServer::start);
        &SHARED
    }

    /// A second shared server, for tests of telling clusters apart.
    pub fn other() -> &'static Self {
        static OTHER: LazyLock<ApiServer> = LazyLock::new(ApiServer::start);
        &OTHER
    }

    /// A server of the test's own, for work on the whole cluster. It takes a few seconds.
    pub fn start() -> Self {
        let folder = tempfile::Builder::new().prefix("sadopt-cluster-").tempdir().unwrap().keep();
        let token = format!("admin-{:x}", getrandom::u64().unwrap());
        fs::write(folder.join("tokens.csv"), format!("{token},admin,1,system:masters\n")).unwrap();
        let openssl = |args: &str| {
            let mut command = Command::new(tools::everyday("openssl"));
            Output::of(command.args(args.split_whitespace()).current_dir(&folder)).success();
        };
        openssl("ecparam -name prime256v1 -genkey -noout -out client-ca.key");
        openssl("req -x509 -key client-ca.key -subj /CN=clients -days 2 -out client-ca.crt");

        let [port, etcd_port, peer_port] = free_ports();
        let etcd = format!("http://127.0.0.1:{etcd_port}");
        let etcd_args = format!(
            "--data-dir etcd --unsafe-no-fsync --listen-client-urls {etcd}
            --advertise-client-urls {etcd} --listen-peer-urls http://127.0.0.1:{peer_port}
            --initial-advertise-peer-urls http://127.0.0.1:{peer_port}
            --initial-cluster default=http://127.0.0.1:{peer_port}
            --heartbeat-interval 10 --election-timeout 100"
        );
        let server_args = format!(
            "--etcd-servers {etcd} --bind-address 127.0.0.1 --advertise-address 127.0.0.1
            --secure-port {port} --endpoint-reconciler-type none --cert-dir .
            --token-auth-file tokens.csv --client-ca-file client-ca.crt --authorization-mode RBAC
            --service-account-key-file client-ca.key --service-account-signing-key-file client-ca.key
            --service-account-issuer https://localhost --service-cluster-ip-range 10.96.0.0/16
            --disable-admission-plugins ServiceAccount"
        );
        let daemons = vec![
            Daemon::start("etcd", &etcd_args, &folder),
            Daemon::start("kube-apiserver", &server_args, &folder),
        ];
        // The key is written after the certificate.
        wait_until("the API server has a certificate", || folder.join("apiserver.key").exists());

        let url = format!("https://127.0.0.1:{port}");
        let mut config = kube::Config::new(url.parse().unwrap());
        let certificates = CertificateDer::pem_file_iter(folder.join("apiserver.crt")).unwrap();
        config.root_cert = Some(certificates.map(|der| der.unwrap().to_vec()).collect());
        config.auth_info.token = Some(token.clone().into());
        config.disable_compression = true;
        // Without a name, the server would record an unknown program as each Secret's writer.
        config.headers.push((http::header::USER_AGENT, "kubectl-create".parse().unwrap()));
        let server = Self {
            url,
            token,
            folder,
            client: RUNTIME.block_on(async { config.try_into() }).unwrap(),
            daemons: Arc::new(Mutex::new(daemons)),
        };
        for path in ["/readyz", "/api/v1/namespaces/kube-system", "/api/v1/namespaces/default"] {
            let is_served =
                || matches!(RUNTIME.block_on(server.send("GET", path, Vec::new())), Ok((200, _)));
            wait_until("the API server is ready", is_served);
        }
        server
    }

    /// Adds garbage collection and the clean-up of tokens. Not for the shared server.
    pub fn with_controller_manager(self) -> Self {
        let mut config = self.kubeconfig("admin");
        config["current-context"] = "admin".into();
        fs::write(self.folder.join("kubeconfig"), config.to_string()).unwrap();
        let args = "--kubeconfig kubeconfig --leader-elect=false --secure-port 0
            --controllers garbage-collector-controller,serviceaccount-token-controller
            --service-account-private-key-file client-ca.key";
        let daemon = Daemon::start("kube-controller-manager", args, &self.folder);
        self.daemons.lock().unwrap().push(daemon);
        self
    }

    /// The server's address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The administrator's token.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// One of `apiserver.crt`, `client-ca.crt` and `client-ca.key`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// The `cluster` part of a kubeconfig.
    pub fn cluster_entry(&self) -> Value {
        let authority = BASE64_STANDARD.encode(fs::read(self.file("apiserver.crt")).unwrap());
        json!({"server": self.url, "certificate-authority-data": authority})
    }

    /// The administrator's kubeconfig, with one context and no current one.
    pub fn kubeconfig(&self, context: &str) -> Value {
        self.kubeconfig_for(context, &self.token)
    }

    /// The same for the holder of `token`.
    pub fn kubeconfig_for(&self, context: &str, token: &str) -> Value {
        kubeconfig(context, self.cluster_entry(), json!({"token": token}))
    }

    /// The UID of `kube-system`.
    pub fn id(&self) -> String {
        let namespace = self.call("GET", "/api/v1/namespaces/kube-system", &Value::Null);
        namespace["metadata"]["uid"].as_str().unwrap().to_owned()
    }

    /// Creates a namespace that no other test uses. All such names have the same length.
    pub fn namespace(&self) -> String {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("ns-{:04}", COUNT.fetch_add(1, Ordering::Relaxed));
        self.create_namespace(&name);
        name
    }

    /// Creates a namespace by name.
    pub fn create_namespace(&self, name: &str) {
        self.call("POST", "/api/v1/namespaces", &json!({"metadata": {"name": name}}));
    }

    /// Creates a Secret and returns it as stored.
    #[track_caller]
    pub fn create_secret(&self, secret: &Value) -> Value {
        self.call("POST", &collection_of(secret), secret)
    }

    /// Creates many Secrets at once.
    pub fn create_secrets(&self, secrets: &[Value]) {
        RUNTIME.block_on(stream::iter(secrets).for_each_concurrent(16, |secret| async move {
            let body = secret.to_string().into_bytes();
            let (status, reply) = self.send("POST", &collection_of(secret), body).await.unwrap();
            assert_eq!(status, 201, "{}", String::from_utf8_lossy(&reply));
        }));
    }

    /// A Secret, or `None` if there is none.
    pub fn secret(&self, namespace: &str, name: &str) -> Option<Value> {
        let (status, reply) =
            self.raw("GET", &format!("{}/{name}", collection(namespace)), Vec::new());
        assert!(matches!(status, 200 | 404), "status {status}");
        (status == 200).then(|| serde_json::from_slice(&reply).unwrap())
    }

    /// The Secrets of a namespace, by name.
    pub fn secrets(&self, namespace: &str) -> Vec<Value> {
        serde_json::from_value(
            self.call("GET", &collection(namespace), &Value::Null)["items"].take(),
        )
        .unwrap()
    }

    /// Replaces a Secret whole and returns it as stored.
    #[track_caller]
    pub fn replace_secret(&self, secret: &Value) -> Value {
        let name = secret["metadata"]["name"].as_str().unwrap();
        self.call("PUT", &format!("{}/{name}", collection_of(secret)), secret)
    }

    /// Sets one value of a Secret, as a rotation does.
    pub fn set_value(&self, namespace: &str, name: &str, key: &str, value: impl AsRef<[u8]>) {
        let mut secret = self.secret(namespace, name).unwrap();
        secret["data"][key] = BASE64_STANDARD.encode(value).into();
        self.replace_secret(&secret);
    }

    /// As the namespace controller does, which this server runs without.
    pub fn delete_namespace(&self, name: &str) {
        let path = format!("/api/v1/namespaces/{name}");
        self.call("DELETE", &format!("{path}/secrets"), &Value::Null);
        let mut namespace = self.call("DELETE", &path, &Value::Null);
        namespace["spec"]["finalizers"] = json!([]);
        self.call("PUT", &format!("{path}/finalize"), &namespace);
    }

    /// Deletes a Secret.
    #[track_caller]
    pub fn delete_secret(&self, namespace: &str, name: &str) {
        self.call("DELETE", &format!("{}/{name}", collection(namespace)), &Value::Null);
    }

    /// Whether the server would create this Secret. Nothing is stored.
    pub fn accepts(&self, secret: &Value) -> bool {
        let path = format!("{}?dryRun=All", collection_of(secret));
        let (status, _) = self.raw("POST", &path, secret.to_string().into_bytes());
        assert!([201, 422].contains(&status), "{status}");
        status == 201
    }

    /// Makes any request, which must succeed. `Null` sends no body.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let (status, reply) = self.raw(method, path, body);
        assert!(status < 300, "{method} {path}: {}", String::from_utf8_lossy(&reply));
        serde_json::from_slice(&reply).unwrap()
    }

    pub(super) fn raw(&self, method: &str, path: &str, body: Vec<u8>) -> (u16, Vec<u8>) {
        RUNTIME.block_on(self.send(method, path, body)).unwrap()
    }

    async fn send(&self, method: &str, path: &str, body: Vec<u8>) -> kube::Result<(u16, Vec<u8>)> {
        let request = http::Request::builder().method(method).uri(path);
        let request = request.header("content-type", "application/json").body(body.into());
        let response = self.client.send(request.unwrap()).await?;
        Ok((response.status().as_u16(), response.into_body().collect_bytes().await?.into()))
    }
}

fn collection(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/secrets")
}

fn collection_of(secret: &Value) -> String {
    collection(secret["metadata"]["namespace"].as_str().unwrap())
}
