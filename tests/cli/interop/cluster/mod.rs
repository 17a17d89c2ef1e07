//! The `cluster` layer on a real API server.

mod environment;
mod faults;
mod kubeconfigs;
mod proxies;
mod read;
mod restore;

use std::time::Duration;

use sadopt::cluster::{Connection, Error, ExpectedCluster, Kubeconfig, Purpose, VerifiedCluster};
use sadopt::model::{Bindings, Secret, SecretRef};
use serde_json::Value;

use crate::support::{ApiServer, Fault, FaultProxy, Request, Sandbox, holds_marker, secrets};

const CONTEXT: &str = "stage";
const TIMEOUT: Duration = Duration::from_secs(30);

fn connect_within(config: &Value, timeout: Duration) -> Result<Connection, Error> {
    let sandbox = Sandbox::new();
    let kubeconfig = Kubeconfig::load(Some(&sandbox.write_kubeconfig(config)))?;
    Connection::connect(&kubeconfig, CONTEXT, timeout)
}

fn connect(config: &Value) -> VerifiedCluster {
    verified(connect_within(config, TIMEOUT).unwrap())
}

/// Takes whichever cluster answers, as an environment does that is not bound yet.
fn verified(connection: Connection) -> VerifiedCluster {
    let (env, bindings) = (&"stage".parse().unwrap(), &Bindings::new());
    connection
        .verify(&ExpectedCluster { env, bindings, purpose: Purpose::Use, is_trusted: false })
        .unwrap()
}

/// A proxy that lets the cluster be identified, and applies `fault` to every other request.
fn proxy_after_identity(fault: impl Fn(&Request) -> Fault + Send + Sync + 'static) -> FaultProxy {
    FaultProxy::start(ApiServer::shared(), move |request| {
        if request.target.ends_with("/kube-system") { Fault::None } else { fault(request) }
    })
}

fn reference(namespace: &str, name: &str) -> SecretRef {
    format!("{namespace}/{name}").parse().unwrap()
}

fn get(cluster: &VerifiedCluster, namespace: &str, name: &str) -> Result<Option<Secret>, Error> {
    Ok(cluster.get_secrets(&[reference(namespace, name)], &|_| ())?.into_values().next())
}

fn parsed(secret: &Value) -> Secret {
    Secret::from_json(secret.to_string().into()).unwrap()
}

/// A new namespace with the Secrets `s0`, `s1` and so on.
fn namespace_of(server: &ApiServer, count: usize) -> String {
    let namespace = server.namespace();
    server.create_secrets(&Vec::from_iter(
        (0..count).map(|index| secrets::marked(&namespace, &format!("s{index}"))),
    ));
    namespace
}

/// Asserts that `error` names `cause`, and that no form of it shows the marker.
#[track_caller]
fn assert_says(error: &Error, cause: &str) {
    let message = crate::support::full_message(error);
    assert!(message.contains(cause), "no {cause:?} in: {message}");
    assert!(!holds_marker(format!("{message} {error:?}").as_bytes()), "{error:?}");
}
