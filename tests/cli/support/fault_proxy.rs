//! A proxy on loopback that makes a real API server misbehave.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::{ApiServer, kubeconfig};

/// A request as the proxy received it.
#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// The header lines, in lowercase.
    pub headers: Vec<String>,
    /// How many times the same method and target came before.
    pub repeats: usize,
}

impl Request {
    /// Whether it would change something in the cluster.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.target.contains("dryRun")
    }
}

/// What to do with a request.
pub enum Fault {
    /// Pass it on, and the reply back.
    None,
    /// Never answer.
    Hang,
    /// Close the connection without passing it on.
    Cut,
    /// Pass it on, then close the connection without a reply.
    LoseReply,
    /// Pass it on, then close the connection halfway through the reply.
    CutReply,
    /// Pass it on, send all of the reply but its last byte, and keep the connection open.
    StallReply,
    /// Pass it on, and send the reply in ten parts, with this pause before each.
    SlowReply(Duration),
    /// Answer with a status, header lines that each end in CRLF, and a body.
    Reply(u16, &'static str, String),
}

impl Fault {
    /// A failure as the API server words it.
    pub fn status(code: u16, reason: &str) -> Self {
        let status = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason});
        Self::Reply(code, "", status.to_string())
    }
}

/// Speaks plain HTTP, and passes requests on as the administrator.
pub struct FaultProxy {
    url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl FaultProxy {
    /// Asks `decide` about each request. It may also change the cluster at that moment.
    pub fn start(
        server: &ApiServer,
        decide: impl Fn(&Request) -> Fault + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let shared = Arc::new((server.clone(), decide, proxy.requests.clone()));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || serve(&stream, &shared.0, &shared.1, &shared.2));
            }
        });
        proxy
    }

    /// The proxy's address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// A kubeconfig with one context that leads here.
    pub fn kubeconfig(&self, context: &str) -> Value {
        kubeconfig(context, json!({"server": self.url}), json!({}))
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn serve(
    mut stream: &TcpStream,
    server: &ApiServer,
    decide: &dyn Fn(&Request) -> Fault,
    log: &Mutex<Vec<Request>>,
) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let (mut request, body) = read_request(&mut reader)?;
        {
            let mut log = log.lock().unwrap();
            let is_same =
                |other: &&Request| other.method == request.method && other.target == request.target;
            request.repeats = log.iter().filter(is_same).count();
            log.push(request.clone());
        }
        let forward = || {
            let (status, body) = server.raw(&request.method, &request.target, body);
            response(status, "", &body)
        };
        match decide(&request) {
            Fault::None => stream.write_all(&forward())?,
            Fault::Reply(status, headers, body) => {
                stream.write_all(&response(status, headers, body.as_bytes()))?
            }
            Fault::Hang => return io::copy(&mut reader, &mut io::sink()).map(drop),
            Fault::Cut => return Ok(()),
            Fault::LoseReply => {
                forward();
                return Ok(());
            }
            Fault::StallReply => {
                let response = forward();
                stream.write_all(&response[..response.len() - 1])?;
                return io::copy(&mut reader, &mut io::sink()).map(drop);
            }
            Fault::SlowReply(pause) => {
                let response = forward();
                for part in response.chunks(response.len().div_ceil(10)) {
                    thread::sleep(pause);
                    stream.write_all(part)?;
                }
            }
            Fault::CutReply => {
                let response = forward();
                return stream.write_all(&response[..response.len() / 2]);
            }
        }
    }
}

pub(super) fn read_request(reader: &mut BufReader<&TcpStream>) -> io::Result<(Request, Vec<u8>)> {
    let mut lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut words = first.split(' ').map(str::to_owned);
    let request = Request {
        method: words.next().unwrap_or_default(),
        target: words.next().unwrap_or_default(),
        headers: lines.map(|line| line.to_lowercase()).collect(),
        repeats: 0,
    };
    let length =
        request.headers.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok((request, body))
}

pub(super) fn response(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status} -\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n{headers}\r\n"
    );
    [head.as_bytes(), body].concat()
}
