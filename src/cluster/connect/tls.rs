//! TLS settings that accept what kubectl accepts, and words for what still fails.

use std::fmt::Display;
use std::sync::Arc;

use kube::config::Cluster;
use miette::Diagnostic;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use webpki::Error::{CaUsedAsEndEntity, UnsupportedCertVersion};

use super::credentials::ClientIdentity;
use super::{ConnectError, credentials};
use crate::model::SecretBytes;

/// The settings for talking to `cluster`, as `identity` if there is one.
pub(super) fn config(
    cluster: &Cluster,
    identity: Option<&ClientIdentity>,
) -> Result<ClientConfig, ConnectError> {
    #[expect(deprecated, reason = "ring is the provider that kube is built with")]
    let provider = Arc::new(crypto::ring::default_provider());
    let verifier = Verifier { trust: Trust::of(cluster, &provider)?, provider: provider.clone() };
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| ConnectError::System(error.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let Some(ClientIdentity { certificates: chain, key }) = identity else {
        return Ok(builder.with_no_client_auth());
    };
    let key =
        PrivateKeyDer::from_pem_slice(key.expose()).map_err(|_| ConnectError::Pem("client-key"))?;
    let key = provider
        .key_provider
        .load_private_key(key)
        .map_err(|_| ConnectError::UnsupportedClientKey)?;
    // The usual constructor parses the certificate, and so refuses those of X.509 version 1.
    let identity = CertifiedKey::new(certificates(chain, "client-certificate")?, key);
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))))
}

fn certificates(
    pem: &SecretBytes,
    field: &'static str,
) -> Result<Vec<CertificateDer<'static>>, ConnectError> {
    let found = Vec::from_iter(CertificateDer::pem_slice_iter(pem.expose()).map_while(Result::ok));
    if found.is_empty() {
        return Err(ConnectError::Pem(field));
    }
    Ok(found)
}

#[derive(Debug)]
enum Trust {
    Anyone,
    /// Loaded at the handshake, since reading the system's roots is slow and plain HTTP needs none.
    System,
    Authority(Arc<WebPkiServerVerifier>, Vec<CertificateDer<'static>>),
}

impl Trust {
    fn of(cluster: &Cluster, provider: &Arc<CryptoProvider>) -> Result<Self, ConnectError> {
        const FIELD: &str = "certificate-authority";
        let is_insecure = cluster.insecure_skip_tls_verify == Some(true);
        match credentials::authority(cluster)? {
            None if is_insecure => Ok(Self::Anyone),
            None => Ok(Self::System),
            Some(_) if is_insecure => Err(ConnectError::InsecureWithAuthority),
            Some(pem) => {
                let authorities = certificates(&pem, FIELD)?;
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(authorities.clone());
                let verifier =
                    WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());
                Ok(Self::Authority(
                    verifier.build().map_err(|_| ConnectError::Pem(FIELD))?,
                    authorities,
                ))
            }
        }
    }
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match &self.trust {
            Trust::Anyone => Ok(ServerCertVerified::assertion()),
            Trust::System => rustls_platform_verifier::Verifier::new(self.provider.clone())?
                .verify_server_cert(certificate, chain, name, ocsp, now),
            Trust::Authority(verifier, authorities) => {
                match verifier.verify_server_cert(certificate, chain, name, ocsp, now) {
                    // Go trusts a certificate that is itself among the authorities, whoever issued
                    // it. Its dates were checked first.
                    Err(error) if is_about_chain(&error) && authorities.contains(certificate) => {
                        verify_server_name(&certificate.try_into()?, name)?;
                        Ok(ServerCertVerified::assertion())
                    }
                    verdict => verdict,
                }
            }
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

/// Whether the fault lies in who issued the certificate, or in its being an authority's.
fn is_about_chain(error: &Error) -> bool {
    use CertificateError::{BadSignature, UnknownIssuer};
    matches!(error, Error::InvalidCertificate(UnknownIssuer | BadSignature))
        || webpki_error(error) == Some(&CaUsedAsEndEntity)
}

/// The fault in a certificate, if it is one of those that rustls has no variant of its own for.
fn webpki_error(error: &Error) -> Option<&webpki::Error> {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return None };
    other.0.downcast_ref()
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct TlsError(pub Error);

impl Diagnostic for TlsError {
    fn help(&self) -> Option<Box<dyn Display + '_>> {
        use CertificateError::{BadSignature, NotValidForNameContext, UnknownIssuer};
        Some(Box::new(match (&self.0, webpki_error(&self.0)) {
            (Error::InvalidCertificate(UnknownIssuer | BadSignature), _) => {
                "the server's certificate is not signed by the context's certificate-authority; \
                 fetch the kubeconfig again"
            }
            (Error::InvalidCertificate(NotValidForNameContext { .. }), _) => {
                "set tls-server-name to a name that the certificate has"
            }
            (Error::InvalidMessage(_), _) => {
                "the server does not speak TLS; check its port and scheme"
            }
            (Error::AlertReceived(_), _) => {
                "the server refused the client certificate, or has a key that is not supported, \
                 such as P-521"
            }
            (_, Some(CaUsedAsEndEntity)) => {
                "the server uses an authority's certificate as its own; make that one the \
                 context's certificate-authority"
            }
            (_, Some(UnsupportedCertVersion)) => {
                "the server's certificate is X.509 version 1; issue one of version 3"
            }
            _ => return None,
        }))
    }
}
