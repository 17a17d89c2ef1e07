//! Turns a kubeconfig's user into what is sent to the server.

use std::fs;

use jiff::Timestamp;
use kube::config::{AuthInfo, AuthProviderConfig};
use secrecy::{ExposeSecret, SecretString};

use super::ConnectError;
use crate::model::{Base64Value, Jwt, SecretBytes};

#[derive(Default)]
pub(super) struct Credentials {
    pub token: Option<SecretString>,
    pub identity: Option<ClientIdentity>,
    pub expiry: Option<Timestamp>,
}

/// A client certificate with its chain, and its key, both as PEM.
pub(super) struct ClientIdentity {
    pub certificates: SecretBytes,
    pub key: SecretBytes,
}

impl Credentials {
    /// What the kubeconfig holds itself, or in the files that it names.
    pub fn stored(user: &AuthInfo) -> Result<Self, ConnectError> {
        let token = match &user.auth_provider {
            Some(provider) => Some(id_token(provider)?),
            None => stored_token(user)?,
        };
        Ok(Self { token, identity: stored_identity(user)?, expiry: None })
    }

    pub fn is_empty(&self) -> bool {
        self.token.is_none() && self.identity.is_none()
    }
}

/// The token that kubectl saved. It is never refreshed here: many issuers take a refresh token only
/// once, so kubectl would be left with one that is spent.
fn id_token(provider: &AuthProviderConfig) -> Result<SecretString, ConnectError> {
    if provider.name != "oidc" {
        return Err(ConnectError::AuthProvider(provider.name.clone()));
    }
    let is_current = |token: &&String| {
        Jwt::all_in(&(*token).clone().into()).iter().any(|jwt| jwt.expires > Timestamp::now())
    };
    let token = provider.config.get("id-token").filter(is_current);
    Ok(token.ok_or(ConnectError::StaleIdToken)?.as_str().into())
}

fn stored_token(user: &AuthInfo) -> Result<Option<SecretString>, ConnectError> {
    match (read_file("tokenFile", user.token_file.as_deref()), &user.token) {
        (Ok(Some(file)), _) => Ok(Some(String::from_utf8_lossy(file.expose()).as_ref().into())),
        (Err(error), None) => Err(error),
        (_, inline) => Ok(inline.clone()),
    }
}

pub(super) fn header_safe(token: &SecretString) -> Result<SecretString, ConnectError> {
    let token = token.expose_secret().trim();
    if token.is_empty() || !token.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return Err(ConnectError::Setting(
            "its token is empty, or holds a line break or a character outside ASCII",
        ));
    }
    Ok(token.into())
}

fn stored_identity(user: &AuthInfo) -> Result<Option<ClientIdentity>, ConnectError> {
    let certificate = data_or_file(
        "client-certificate",
        user.client_certificate_data.as_deref(),
        user.client_certificate.as_deref(),
    )?;
    let key_data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    match (certificate, data_or_file("client-key", key_data, user.client_key.as_deref())?) {
        (Some(certificates), Some(key)) => Ok(Some(ClientIdentity { certificates, key })),
        (Some(_), None) => {
            Err(ConnectError::Setting("its user has a client-certificate but no client-key"))
        }
        (None, _) => Ok(None),
    }
}

/// The cluster's certificate authority as PEM, if it names one.
pub(super) fn authority(
    cluster: &kube::config::Cluster,
) -> Result<Option<SecretBytes>, ConnectError> {
    data_or_file(
        "certificate-authority",
        cluster.certificate_authority_data.as_deref(),
        cluster.certificate_authority.as_deref(),
    )
}

fn data_or_file(
    field: &'static str,
    data: Option<&str>,
    path: Option<&str>,
) -> Result<Option<SecretBytes>, ConnectError> {
    let Some(data) = data else {
        return read_file(field, path);
    };
    let text = Base64Value::from_text(String::from_iter(data.split_whitespace()).into());
    text.decode().map(Some).map_err(|_| ConnectError::Pem(field))
}

fn read_file(field: &'static str, path: Option<&str>) -> Result<Option<SecretBytes>, ConnectError> {
    let Some(path) = path else { return Ok(None) };
    let bytes = fs::read(path).map_err(|error| ConnectError::File {
        field,
        path: path.into(),
        source: error.into(),
    })?;
    Ok(Some(bytes.into()))
}
