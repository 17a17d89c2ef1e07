//! PGP and cloud keys, through `sops keyservice`, which brings sops's own search for credentials.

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
use tokio::net::UnixStream;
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

/// A key service that is started on first use, and stopped when this is dropped.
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

    fn call(
        &mut self,
        method: &str,
        recipient: &Recipient,
        payload: SecretBytes,
    ) -> Result<SecretBytes, String> {
        let server =
            match &mut self.server {
                Some(server) => server,
                empty => empty.insert(Server::start(self.environment).map_err(|error| {
                    match error.kind() {
                        io::ErrorKind::NotFound => {
                            "this type of key needs the sops program, which is not on PATH"
                                .to_owned()
                        }
                        _ => format!("cannot start `sops keyservice`: {error}"),
                    }
                })?),
            };
        let payload = Bytes::from_owner(Zeroizing::new(payload.expose().to_vec()));
        let request = Request { key: Some(Key::from(recipient)), payload };
        // On a thread of its own, since the caller may be inside a runtime.
        let exchange = || -> Result<SecretBytes, Failure> {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let answer = runtime.block_on(async {
                tokio::time::timeout(DEADLINE, server.exchange(method, &request)).await
            });
            answer.map_err(|_| format!("no answer within {} seconds", DEADLINE.as_secs()))?
        };
        thread::scope(|threads| outcome_of(threads.spawn(exchange)))
            .map_err(|error| error.to_string())
    }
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

    async fn exchange(&mut self, method: &str, request: &Request) -> Result<SecretBytes, Failure> {
        let stream = loop {
            match (UnixStream::connect(&self.socket).await, self.child.try_wait()?) {
                (Ok(stream), _) => break stream,
                (Err(_), Some(status)) => {
                    return Err(format!("`sops keyservice` ended with {status}").into());
                }
                (Err(_), None) => tokio::time::sleep(Duration::from_millis(2)).await,
            }
        };
        let (mut sender, connection) =
            hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream))
                .await?;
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
}

impl Drop for Server {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
