//! Chooses a proxy by the rules that kubectl has from Go.
//!
//! hyper-util's `Matcher` follows curl, and would choose differently: in `NO_PROXY` it knows neither
//! `host:port` nor `*.example.com`, and it lets `.example.com` cover `example.com` itself.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;

use super::ConnectError;

pub(super) struct Proxy {
    /// Its address, with a port and without credentials.
    pub uri: Uri,
    pub login: Option<(String, String)>,
}

impl Proxy {
    /// The kubeconfig's `proxy-url` if there is one, else what the `variable`s ask for.
    pub fn choose(
        server: &Uri,
        configured: Option<&str>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, ConnectError> {
        let either_case = |name: &str| {
            let set = |name: &str| variable(name).filter(|value| !value.is_empty());
            set(name).or_else(|| set(&name.to_lowercase()))
        };
        let from_environment = || {
            let url = either_case(if is_tls(server) { "HTTPS_PROXY" } else { "HTTP_PROXY" })?;
            let exceptions = either_case("NO_PROXY").unwrap_or_default().to_lowercase();
            let is_direct = is_loopback(server)
                || exceptions.split(',').any(|rule| covers(rule.trim(), server));
            (!is_direct).then_some(url)
        };
        let Some(url) = configured.map(str::to_owned).or_else(from_environment) else {
            return Ok(None);
        };
        Self::parse(&url).map(Some).ok_or(ConnectError::Setting(
            "its proxy (proxy-url or HTTPS_PROXY) is not an http://, https:// or socks5:// address",
        ))
    }

    pub fn is_socks(&self) -> bool {
        self.uri.scheme_str().is_some_and(|scheme| scheme.starts_with("socks"))
    }

    fn parse(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let default_port = match scheme {
            "http" => 80,
            "https" => 443,
            "socks5" | "socks5h" => 1080,
            _ => return None,
        };
        let (login, address) = rest.rsplit_once('@').unwrap_or(("", rest));
        let address: Uri = format!("{scheme}://{address}").parse().ok()?;
        let port = address.port_u16().unwrap_or(default_port);
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        Some(Self {
            uri: format!("{scheme}://{}:{port}", address.host()?).parse().ok()?,
            login: (!login.is_empty()).then(|| (decode(user), decode(password))),
        })
    }
}

pub(super) fn is_tls(server: &Uri) -> bool {
    server.scheme_str() == Some("https")
}

pub(super) fn is_loopback(server: &Uri) -> bool {
    let host = host(server);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn host(server: &Uri) -> String {
    server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase()
}

/// Whether one item of `NO_PROXY` applies to `server`.
fn covers(rule: &str, server: &Uri) -> bool {
    let host = host(server);
    let address = host.parse::<IpAddr>().ok();
    if let Ok(network) = rule.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    let name = match rule.rsplit_once(':') {
        Some((name, port)) if rule.parse::<IpAddr>().is_err() => {
            let default_port = if is_tls(server) { 443 } else { 80 };
            if port.parse() != Ok(server.port_u16().unwrap_or(default_port)) {
                return false;
            }
            name.trim_matches(['[', ']'])
        }
        _ => rule,
    };
    if rule == "*" || address.is_some() {
        return rule == "*" || name.parse().ok() == address;
    }
    let domain = name.strip_prefix("*.").or(name.strip_prefix('.')).unwrap_or(name);
    !domain.is_empty() && (host == name || host.ends_with(&format!(".{domain}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy(server: &str, configured: Option<&str>, no_proxy: &str) -> Option<String> {
        let variable = |name: &str| match name {
            "https_proxy" => Some("proxy.test:3128".to_owned()),
            "NO_PROXY" => Some(no_proxy.to_owned()),
            _ => None,
        };
        let server = format!("https://{server}").parse().unwrap();
        Proxy::choose(&server, configured, variable).unwrap().map(|proxy| proxy.uri.to_string())
    }

    #[test]
    fn exceptions_and_loopback_go_direct() {
        for (server, no_proxy) in [
            ("127.0.0.1:6443", ""),
            ("localhost", ""),
            ("[::1]:6443", ""),
            ("api.example.test", "other,api.example.test,"),
            ("api.example.test", "other, *"),
            ("api.example.test", "Example.test"),
            ("api.example.test", "*.example.test:443"),
            ("192.0.2.7:6443", "192.0.2.7:6443"),
            ("192.0.2.7", "192.0.2.0/24"),
            ("[2001:db8::1]", "2001:db8::1"),
        ] {
            assert_eq!(proxy(server, None, no_proxy), None, "{server} {no_proxy}");
        }
    }

    #[test]
    fn everything_else_is_proxied() {
        for (server, no_proxy) in [
            ("api.example.test", ","),
            ("example.test", ".example.test"),
            ("notexample.test", "example.test"),
            ("192.0.2.7:6443", "192.0.2.7:443,2.7,198.51.100.0/24"),
        ] {
            assert_eq!(proxy(server, None, no_proxy).unwrap(), "http://proxy.test:3128/");
        }
    }

    #[test]
    fn the_kubeconfigs_proxy_has_no_exceptions() {
        let chosen = proxy("localhost", Some("socks5://me:p%40ss@gate.test"), "*");
        assert_eq!(chosen.unwrap(), "socks5://gate.test:1080/");
    }
}
