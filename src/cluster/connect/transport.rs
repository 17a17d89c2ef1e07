//! Assembles the connection: TCP, proxy, TLS, HTTP, and `kube`'s middleware.

use std::env;
use std::time::Duration;

use base64::prelude::*;
use http::{HeaderValue, Uri};
use hyper_rustls::{
    FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream,
};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::{TokioExecutor, TokioIo};
use jiff::Timestamp;
use kube::client::ConfigExt;
use kube::config::AuthInfo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use super::credentials::{Credentials, header_safe};
use super::kubeconfig::ContextConfig;
use super::proxy::{Proxy, is_loopback, is_tls};
use super::{ConnectError, plugin, tls};

/// How much of one reply may be in flight, so that a long list fills a distant link.
const STREAM_WINDOW: u32 = 8 << 20;

/// Opens a stream to the server, directly or through a proxy.
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// A client with its credentials. It connects at the first request.
pub(in crate::cluster) struct Transport {
    pub client: kube::Client,
    /// The server's address, with no credentials in it.
    pub server: String,
    /// Whether the link is slow enough for compression to pay.
    pub wants_gzip: bool,
    /// When the credentials stop working, if their plugin said so.
    pub expiry: Option<Timestamp>,
}

impl Transport {
    pub async fn open(access: &ContextConfig, timeout: Duration) -> Result<Self, ConnectError> {
        let cluster = &access.cluster;
        let server = server_uri(cluster.server.as_deref())?;
        let proxy =
            Proxy::choose(&server, cluster.proxy_url.as_deref(), |name| env::var(name).ok())?;
        let is_near = proxy.is_none() && is_loopback(&server);

        let mut config = kube::Config::new(server.clone());
        let mut credentials = Credentials::default();
        // Like kubectl, send no credentials in clear.
        if is_tls(&server) {
            credentials = Credentials::stored(&access.user)?;
            if let Some(exec) = &access.user.exec
                && credentials.is_empty()
                && access.user.username.is_none()
            {
                credentials = plugin::run(exec, cluster, timeout).await?;
            }
            config.auth_info = header_settings(&access.user, &credentials)?;
        }
        let tls = tls::config(cluster, credentials.identity.as_ref())?;
        let connector = connector(dialer(proxy, &tls), tls, cluster.tls_server_name.as_deref())?;
        let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .http2_initial_stream_window_size(STREAM_WINDOW)
            .http2_initial_connection_window_size(4 * STREAM_WINDOW)
            .http2_max_frame_size(1 << 20)
            .build(connector);

        let unsendable =
            |_| ConnectError::Setting("its user impersonates a name that a header cannot carry");
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(
                config
                    .auth_layer()
                    .map_err(|_| ConnectError::Setting("its user's credentials cannot be sent"))?,
            )
            .layer(config.extra_headers_layer().map_err(unsendable)?)
            .map_err(BoxError::from)
            .service(http);
        Ok(Self {
            client: kube::Client::new(service, config.default_namespace),
            server: server.to_string().trim_end_matches('/').to_owned(),
            wants_gzip: !is_near && cluster.disable_compression != Some(true),
            expiry: credentials.expiry,
        })
    }
}

fn server_uri(server: Option<&str>) -> Result<Uri, ConnectError> {
    let server = server.ok_or(ConnectError::Setting("its cluster has no server"))?;
    let is_plain = |uri: &Uri| {
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri.authority().is_some_and(|authority| !authority.as_str().contains('@'))
            && uri.query().is_none()
    };
    server.trim().parse().ok().filter(is_plain).ok_or(ConnectError::Setting(
        "its cluster's server is not of the form https://HOST[:PORT][/PATH]",
    ))
}

/// The user as `kube`'s middleware should see it: with nothing left to read or to run.
fn header_settings(user: &AuthInfo, credentials: &Credentials) -> Result<AuthInfo, ConnectError> {
    let token = credentials.token.as_ref().map(header_safe).transpose()?;
    Ok(AuthInfo { token, token_file: None, exec: None, auth_provider: None, ..user.clone() })
}

fn dialer(proxy: Option<Proxy>, tls: &ClientConfig) -> Dialer {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    match proxy {
        None => Dialer::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)),
        Some(proxy) if proxy.is_socks() => {
            let mut socks = SocksV5::new(proxy.uri, tcp);
            if let Some((user, password)) = proxy.login {
                socks = socks.with_auth(user, password);
            }
            Dialer::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from))
        }
        Some(proxy) => {
            let mut tunnel = Tunnel::new(proxy.uri, HttpsConnector::from((tcp, tls.clone())));
            let login = proxy
                .login
                .map(|(user, password)| BASE64_STANDARD.encode(format!("{user}:{password}")));
            if let Some(Ok(header)) =
                login.map(|login| HeaderValue::try_from(format!("Basic {login}")))
            {
                tunnel = tunnel.with_auth(header);
            }
            Dialer::new(tunnel.map_err(BoxError::from))
        }
    }
}

fn connector(
    dialer: Dialer,
    tls: ClientConfig,
    server_name: Option<&str>,
) -> Result<HttpsConnector<Dialer>, ConnectError> {
    let mut builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = server_name {
        let name = ServerName::try_from(name.to_owned()).map_err(|_| {
            ConnectError::Setting("its tls-server-name is not a host name or an address")
        })?;
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    Ok(builder.enable_all_versions().wrap_connector(dialer))
}
