//! Certificates and their keys, from openssl.

use super::{Output, Sandbox, tools};

/// The paths of a self-signed certificate and of its private key.
pub struct KeyPair {
    pub cert: String,
    pub key: String,
}

impl KeyPair {
    pub const P256: &str = "ec -pkeyopt ec_paramgen_curve:prime256v1";

    /// `algorithm` is what follows openssl's `-newkey`.
    pub fn new(sandbox: &Sandbox, name: &str, algorithm: &str, days: u32) -> Self {
        let args = format!(
            "req -x509 -nodes -newkey {algorithm} -subj /CN={name} -days {days} -keyout {name}.key -out {name}.crt"
        );
        let mut openssl = sandbox.command(tools::everyday("openssl"));
        Output::of(openssl.args(args.split(' ')).current_dir(sandbox.home(""))).success();
        let [cert, key] =
            ["crt", "key"].map(|end| sandbox.home(format!("{name}.{end}")).display().to_string());
        Self { cert, key }
    }
}
