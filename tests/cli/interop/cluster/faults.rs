//! Reading through a server, or a gateway, that misbehaves.

use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use sadopt::cluster::Query;
use serde_json::json;

use super::*;
use crate::support::{Fault, FaultProxy, MARKER, Request, free_ports, kubeconfig};

const SHORT: Duration = Duration::from_millis(300);

/// Reads one Secret through `fault`, and counts the requests for it.
fn get_through(
    fault: impl Fn(&Request) -> Fault + Send + Sync + 'static,
) -> (Result<Option<Secret>, Error>, usize) {
    let server = ApiServer::shared();
    let namespace = namespace_of(server, 1);
    let proxy = proxy_after_identity(fault);
    (get(&connect(&proxy.kubeconfig(CONTEXT)), &namespace, "s0"), proxy.requests().len() - 1)
}

#[test]
#[ignore = "needs the real tools"]
fn passing_faults_are_retried() {
    let (secret, requests) = get_through(|request| match request.repeats {
        0 => Fault::Cut,
        1 => Fault::CutReply,
        2 => Fault::status(503, "ServiceUnavailable"),
        3..9 => Fault::Reply(429, "retry-after: 0\r\n", "Too many requests".into()),
        _ => Fault::None,
    });
    assert!(secret.unwrap().is_some());
    assert_eq!(requests, 10);
}

#[test]
#[ignore = "needs the real tools"]
fn lasting_faults_end_after_a_few_tries() {
    let (secret, requests) = get_through(|_| Fault::status(500, "InternalError"));
    assert_says(&secret.unwrap_err(), "500 InternalError");
    assert_eq!(requests, 5);

    let (secret, requests) =
        get_through(|_| Fault::Reply(429, "retry-after: 3600\r\n", String::new()));
    assert_says(&secret.unwrap_err(), "429");
    assert_eq!(requests, 1);
}

#[test]
#[ignore = "needs the real tools"]
fn a_gateways_answer_is_never_a_missing_or_empty_secret() {
    let other = secrets::marked("other", "s0").to_string();
    let page = format!("<html>{MARKER}</html>");
    for (status, body) in
        [(404, &*page), (403, &page), (302, &page), (200, &page), (200, "{}"), (200, &other)]
    {
        let body = body.to_owned();
        let fault = move |_: &Request| Fault::Reply(status, "", body.clone());
        let gateway = FaultProxy::start(ApiServer::shared(), fault.clone());
        let connection = connect_within(&gateway.kubeconfig(CONTEXT), TIMEOUT).unwrap();
        let proxy = proxy_after_identity(fault);
        let cluster = connect(&proxy.kubeconfig(CONTEXT));
        assert_says(&get(&cluster, "app", "s0").unwrap_err(), "not from Kubernetes");
        assert_says(&connection.cluster_id().unwrap_err(), "not from Kubernetes");
        assert_says(
            &cluster.list_secrets(&Query::default(), &|_| ()).unwrap_err(),
            "not from Kubernetes",
        );
    }
    let (secret, _) = get_through(|_| Fault::status(404, "NotFound"));
    assert_says(&secret.unwrap_err(), "check the path");
}

#[test]
#[ignore = "needs the real tools"]
fn a_server_that_never_answers_times_out() {
    let proxy = proxy_after_identity(|_| Fault::Hang);
    let cluster = verified(connect_within(&proxy.kubeconfig(CONTEXT), SHORT * 10).unwrap());
    assert_says(&get(&cluster, "app", "db").unwrap_err(), "no answer in 3s");
}

#[test]
#[ignore = "needs the real tools"]
fn the_timeout_counts_from_the_last_byte() {
    let (server, timeout) = (ApiServer::shared(), Duration::from_secs(2));
    let list = |namespace: &str, proxy: FaultProxy| {
        let query =
            Query { namespaces: Some(vec![namespace.parse().unwrap()]), ..Query::default() };
        verified(connect_within(&proxy.kubeconfig(CONTEXT), timeout).unwrap())
            .list_secrets(&query, &|_| ())
    };
    let slow = proxy_after_identity(move |_| Fault::SlowReply(timeout / 5));
    assert_eq!(list(&namespace_of(server, 1), slow).unwrap().secrets.len(), 1);

    let large = server.namespace();
    for name in ["a", "b", "c", "d"] {
        server.create_secret(&secrets::secret(&large, name, &[("k", secrets::noise(1_000_000))]));
    }
    let started = Instant::now();
    let stalled = list(&large, proxy_after_identity(|_| Fault::StallReply));
    assert_says(&stalled.unwrap_err(), "no answer in 2s");
    assert!(started.elapsed() < 10 * timeout, "it waited {:?}", started.elapsed());
}

#[test]
fn a_silent_or_closed_port_is_named() {
    let error = |address: String| {
        let config = kubeconfig(
            CONTEXT,
            json!({"server": format!("https://{address}")}),
            json!({"token": MARKER}),
        );
        connect_within(&config, SHORT).unwrap().cluster_id().unwrap_err()
    };
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_says(&error(silent.local_addr().unwrap().to_string()), "no answer in 300ms");
    let [closed] = free_ports();
    assert_says(&error(format!("127.0.0.1:{closed}")), "Connection refused");
}

#[test]
#[ignore = "needs the real tools"]
fn a_list_starts_over_when_its_continue_token_expires() {
    let server = ApiServer::shared();
    let namespace = namespace_of(server, 2);
    // The real server pages only from 2,000 Secrets on, so ask it for a page of one.
    let first_page = server.call(
        "GET",
        &format!("/api/v1/namespaces/{namespace}/secrets?limit=1"),
        &Value::Null,
    );
    let list = |expiries: usize| {
        let (first_page, continued) = (first_page.to_string(), AtomicUsize::new(0));
        let proxy =
            proxy_after_identity(move |request| match request.target.contains("continue=") {
                false => Fault::Reply(200, "", first_page.clone()),
                true if continued.fetch_add(1, Ordering::Relaxed) < expiries => {
                    Fault::status(410, "Expired")
                }
                true => Fault::None,
            });
        let query =
            Query { namespaces: Some(vec![namespace.parse().unwrap()]), ..Query::default() };
        connect(&proxy.kubeconfig(CONTEXT)).list_secrets(&query, &|_| ())
    };
    let names =
        list(2).unwrap().secrets.into_iter().map(|secret| secret.reference.name.to_string());
    assert_eq!(Vec::from_iter(names), ["s0", "s1"]);
    assert_says(&list(usize::MAX).unwrap_err(), "410 Expired");
}

#[test]
#[ignore = "needs the real tools"]
fn a_gateway_that_refuses_the_credentials_gets_the_advice_to_log_in() {
    let body = json!({"type": "error", "status": "401", "message": "must authenticate"});
    let (secret, _) = get_through(move |_| Fault::Reply(401, "", body.to_string()));
    assert_says(&secret.unwrap_err(), "log in again");
}
