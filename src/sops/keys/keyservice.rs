//! PGP and cloud keys, through `sops keyservice`, which brings sops's own search for credentials,
//! and keys of any type through the services that `SOPS_KEYSERVICE` names.

use std::error::Error;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::Duration;
use std::{fs, io, thread};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use zeroize::Zeroizing;

use super::messages::{Key, Request, Response};
use super::{Environment, Recipient};
use crate::model::SecretBytes;
use crate::threads::outcome_of;

/// Long enough to type a PIN or to touch a token.
const DEADLINE: Duration = Duration::from_secs(120);
/// A gRPC message starts with a compression flag and its length.
const FRAME_HEADER: usize = 5;

type Failure = Box<dyn Error + Send + Sync>;

/// The key services that sops would use. The local one is started on first use, and stopped when
/// this is dropped.
pub(super) struct KeyService<'a> {
    environment: &'a Environment,
    server: Option<Server>,
}

struct Server {
    child: Child,
    socket: PathBuf,
    _folder: TempDir,
}

impl<'a> KeyService<'a> {
    pub fn new(environment: &'a Environment) -> Self {
        Self { environment, server: None }
    }

    pub fn has_remote(&self) -> bool {
        !self.remote().is_empty()
    }

    /// Addresses such as `tcp://host:5000` and `unix:///run/sops.sock`.
    fn remote(&self) -> Vec<&'a str> {
        let list = self.environment.get("SOPS_KEYSERVICE").and_then(|list| list.to_str());
        let addresses = list.unwrap_or_default().split(',').map(str::trim);
        addresses.filter(|address| !address.is_empty()).collect()
    }

    fn is_local_enabled(&self) -> bool {
        let flag = self.environment.get("SOPS_ENABLE_LOCAL_KEYSERVICE");
        !flag.is_some_and(|flag| ["false", "f", "0"].iter().any(|no| flag.eq_ignore_ascii_case(no)))
    }

    pub fn encrypt(
        &mut self,
        recipient: &Recipient,
        secret: &SecretBytes,
    ) -> Result<String, String> {
        let ciphertext = self.call("Encrypt", recipient, secret.clone())?;
        String::from_utf8(ciphertext.expose().to_vec())
            .map_err(|_| "sops gave an answer that is not text".to_owned())
    }

    pub fn decrypt(
        &mut self,
        recipient: &Recipient,
        ciphertext: &str,
    ) -> Result<SecretBytes, String> {
        self.call("Decrypt", recipient, ciphertext.to_owned().into())
    }

    /// The first answer, from the local service and then from each remote one.
    fn call(
        &mut self,
        method: &str,
        recipient: &Recipient,
        payload: SecretBytes,
    ) -> Result<SecretBytes, String> {
        let payload = Bytes::from_owner(Zeroizing::new(payload.expose().to_vec()));
        let request = Request { key: Some(Key::from(recipient)), payload };
        let mut problems = Vec::new();
        // sadopt has tried the local age keys itself.
        if self.is_local_enabled() && !matches!(recipient, Recipient::Age(..)) {
            let answer = self.local().and_then(|server| {
                wait_for(async { exchange(server.connect().await?, method, &request).await })
            });
            match answer {
                Ok(answer) => return Ok(answer),
                Err(problem) => problems.push(problem),
            }
        }
        for address in self.remote() {
            match wait_for(exchange_at(address, method, &request)) {
                Ok(answer) => return Ok(answer),
                Err(problem) => problems.push(format!("{}: {problem}", address.escape_debug())),
            }
        }
        if problems.is_empty() {
            return Err("the local key service is turned off, and SOPS_KEYSERVICE names no other"
                .to_owned());
        }
        Err(problems.join("; "))
    }

    fn local(&mut self) -> Result<&mut Server, String> {
        let server = match self.server.take() {
            Some(running) => running,
            None => Server::start(self.environment).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => {
                    "this type of key needs the sops program, which is not on PATH".to_owned()
                }
                _ => format!("cannot start `sops keyservice`: {error}"),
            })?,
        };
        Ok(self.server.insert(server))
    }
}

/// Waits on a thread of its own, since the caller may be inside a runtime.
fn wait_for(
    answer: impl Future<Output = Result<SecretBytes, Failure>> + Send,
) -> Result<SecretBytes, String> {
    let wait = || -> Result<SecretBytes, Failure> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let answer = runtime.block_on(async { tokio::time::timeout(DEADLINE, answer).await });
        answer.map_err(|_| format!("no answer within {} seconds", DEADLINE.as_secs()))?
    };
    thread::scope(|threads| outcome_of(threads.spawn(wait))).map_err(|error| error.to_string())
}

impl Server {
    fn start(environment: &Environment) -> io::Result<Self> {
        // Whoever reaches the socket can use the keys, so only this user may enter its folder.
        let parent = environment.get("TMPDIR").map_or(Path::new("/tmp"), Path::new);
        let folder = tempfile::Builder::new()
            .prefix("sadopt-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent)
            .map_err(io::Error::other)?;
        let socket = folder.path().join("keys");
        let mut command = environment.command("sops");
        command.args(["keyservice", "--network", "unix", "--address"]).arg(&socket);
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { child, socket, _folder: folder })
    }

    /// Waits until it listens.
    async fn connect(&mut self) -> Result<UnixStream, Failure> {
        loop {
            match (UnixStream::connect(&self.socket).await, self.child.try_wait()?) {
                (Ok(stream), _) => return Ok(stream),
                (Err(_), Some(status)) => {
                    return Err(format!("`sops keyservice` ended with {status}").into());
                }
                (Err(_), None) => tokio::time::sleep(Duration::from_millis(2)).await,
            }
        }
    }
}

async fn exchange_at(
    address: &str,
    method: &str,
    request: &Request,
) -> Result<SecretBytes, Failure> {
    match address.split_once("://") {
        Some(("unix", path)) => exchange(UnixStream::connect(path).await?, method, request).await,
        Some(("tcp", host)) => {
            exchange(TcpStream::connect(host.trim_end_matches('/')).await?, method, request).await
        }
        _ => Err("it is neither tcp://HOST:PORT nor unix://PATH".into()),
    }
}

/// One gRPC call.
async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    method: &str,
    request: &Request,
) -> Result<SecretBytes, Failure> {
    let (mut sender, connection) =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
    tokio::spawn(connection);

    let mut frame = Zeroizing::new(Vec::with_capacity(FRAME_HEADER + request.encoded_len()));
    frame.push(0);
    frame.extend(u32::try_from(request.encoded_len())?.to_be_bytes());
    request.encode(&mut *frame)?;
    let call = http::Request::post(format!("http://localhost/KeyService/{method}"))
        .header("content-type", "application/grpc")
        .header("te", "trailers")
        .body(Full::new(Bytes::from_owner(frame)))?;
    let (head, body) = sender.send_request(call).await?.into_parts();
    let body = body.collect().await?;
    let status = body.trailers().unwrap_or(&head.headers);
    if status.get("grpc-status").is_none_or(|code| code != "0") {
        let message =
            status.get("grpc-message").map_or(&b"no reason given"[..], |text| text.as_bytes());
        let message = percent_encoding::percent_decode(message).decode_utf8_lossy();
        return Err(message
            .split(|c: char| c.is_control() || c == ' ')
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
            .into());
    }
    let frame = body.to_bytes();
    Ok(Response::decode(frame.get(FRAME_HEADER..).unwrap_or_default())?.payload.into())
}

impl Drop for Server {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
