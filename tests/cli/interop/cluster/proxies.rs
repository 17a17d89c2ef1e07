//! Reaching the server through HTTP and SOCKS proxies, and through another TLS front.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use base64::prelude::*;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sadopt::cluster::Query;
use serde_json::json;

use super::kubeconfigs::Trial;
use super::*;

/// Serves each connection on a thread, and returns the address.
fn listen(serve: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let serve = Arc::new(serve);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(stream));
        }
    });
    address
}

fn read_head(stream: impl Read) -> String {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n")
}

/// A proxy that leads to the shared server whatever it is asked for. It keeps what each `greet`
/// returned.
pub fn tunnel(greet: fn(&TcpStream) -> io::Result<String>) -> (String, Arc<Mutex<Vec<String>>>) {
    let greetings = Arc::new(Mutex::new(Vec::new()));
    let log = greetings.clone();
    let address = listen(move |client| {
        let greeting = greet(&client)?;
        log.lock().unwrap().push(greeting);
        let server = TcpStream::connect(ApiServer::shared().url().trim_start_matches("https://"))?;
        let pump = |mut from: &TcpStream, mut to: &TcpStream| {
            io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Both))
        };
        thread::scope(|scope| {
            scope.spawn(|| pump(&client, &server));
            pump(&server, &client)
        })
    });
    (address, greetings)
}

pub fn http_greeting(mut client: &TcpStream) -> io::Result<String> {
    let head = read_head(client);
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    Ok(head)
}

/// Insists on a login, and returns it.
fn socks_greeting(mut client: &TcpStream) -> io::Result<String> {
    let mut answer = |reply: &[u8]| {
        let mut message = [0; 600];
        let length = client.read(&mut message)?;
        client.write_all(reply)?;
        io::Result::Ok(String::from_utf8_lossy(&message[..length]).into_owned())
    };
    answer(&[5, 2])?;
    let login = answer(&[1, 0])?;
    answer(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(login)
}

#[test]
#[ignore = "needs the real tools"]
fn proxies_are_given_their_login() {
    let trial = Trial::new();
    let http = ("http", tunnel(http_greeting), BASE64_STANDARD.encode("me:p@ss"));
    let socks = ("socks5", tunnel(socks_greeting), "me\u{4}p@ss".to_owned());
    for (scheme, (address, greetings), login) in [http, socks] {
        trial.works(
            trial.with_cluster(json!({"proxy-url": format!("{scheme}://me:p%40ss@{address}")})),
        );
        let greetings = greetings.lock().unwrap();
        assert_eq!(
            greetings.iter().filter(|greeting| greeting.contains(&login)).count(),
            2,
            "{greetings:?}"
        );
    }
    let refusing = listen(|mut client| {
        read_head(&client);
        client.write_all(b"HTTP/1.1 407 Login first\r\n\r\n")
    });
    let proxy = json!({"proxy-url": format!("http://me:{}@{refusing}", crate::support::MARKER)});
    trial.fails(trial.with_cluster(proxy), "proxy authorization required");
}

#[test]
#[ignore = "needs the real tools"]
fn a_distant_server_gets_one_connection_and_may_compress() {
    let trial = Trial::new();
    let namespace = trial.server.namespace();
    let large = secrets::secret(&namespace, "large", &[("blob", secrets::noise(300_000))]);
    trial.server.create_secret(&large);
    let (address, greetings) = tunnel(http_greeting);
    let cluster = verified(
        trial.connect(trial.with_cluster(json!({"proxy-url": address})), TIMEOUT).unwrap(),
    );

    let references =
        Vec::from_iter((0..50).map(|index| reference(&format!("elsewhere-{index}"), "db")));
    cluster.get_secrets(&references, &|_| ()).unwrap();
    let query = Query { namespaces: Some(vec![namespace.parse().unwrap()]), ..Query::default() };
    assert_eq!(cluster.list_secrets(&query, &|_| ()).unwrap().secrets[0].data, parsed(&large).data);
    assert_eq!(greetings.lock().unwrap().len(), 1);
}

#[test]
#[ignore = "needs the real tools"]
fn a_self_signed_authority_may_be_the_server_itself() {
    let trial = Trial::new();
    for name in ["front", "stranger"] {
        trial.openssl(&format!(
            "req -x509 -newkey ed25519 -nodes -keyout {name}.key -out {name}.crt -subj /CN={name}
            -addext subjectAltName=IP:127.0.0.1"
        ));
    }
    let chain = vec![CertificateDer::from_pem_file(trial.sandbox.path("front.crt")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(trial.sandbox.path("front.key")).unwrap();
    #[expect(deprecated, reason = "only one provider is built")]
    let tls = Arc::new(
        rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap(),
    );
    let reply = json!({"metadata": {"uid": trial.server.id()}}).to_string();
    let address = listen(move |client| {
        let mut stream =
            rustls::StreamOwned::new(rustls::ServerConnection::new(tls.clone()).unwrap(), client);
        read_head(&mut stream);
        write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{reply}", reply.len())
    });
    let trusting = |name: &str, server_name: &str| {
        trial.with_cluster(json!({
            "server": format!("https://{address}"),
            "certificate-authority-data": "",
            "certificate-authority": format!("../{name}.crt"),
            "tls-server-name": server_name,
        }))
    };
    trial.works(trusting("front", ""));
    trial.fails(trusting("front", "other.test"), "set tls-server-name");
    trial.fails(trusting("stranger", ""), "an authority's certificate as its own");
}
