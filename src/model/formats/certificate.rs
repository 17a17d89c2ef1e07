//! X.509 certificates, and whether a private key belongs to one.

use jiff::Timestamp;
use miette::Diagnostic;
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_cert::certificate::{CertificateInner, Raw};
use x509_cert::der::Decode;
use x509_cert::ext::pkix::BasicConstraints;
use x509_cert::spki::SubjectPublicKeyInfoRef;
use x509_cert::time::Time;
use zeroize::Zeroizing;

use crate::text;

/// The keys of a Secret's certificate and of its private key.
pub const TLS_CERT: &str = "tls.crt";
pub const TLS_KEY: &str = "tls.key";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub is_authority: bool,
    pub public_key: Vec<u8>,
}

/// Why Kubernetes' clients would find no certificate in a `tls.crt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
pub enum NotCertificate {
    #[error("`tls.crt` is a private key, not a certificate")]
    #[diagnostic(help("the private key goes under `tls.key`"))]
    PrivateKey,
    #[error("`tls.crt` is a certificate in DER form, and TLS servers expect PEM")]
    #[diagnostic(help("convert it with `openssl x509 -inform der`"))]
    Der,
    #[error(
        "`tls.crt` starts with a byte-order mark, which hides the certificate from TLS servers"
    )]
    #[diagnostic(help("save the file as UTF-8 without one"))]
    ByteOrderMark,
    #[error("`tls.crt` is no certificate, or is a damaged one")]
    #[diagnostic(help(
        "it must be PEM text with `-----BEGIN CERTIFICATE-----`, and not base64 of that"
    ))]
    Other,
}

/// How a private key relates to a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyMatch {
    Matches,
    /// It is another key, or no unencrypted private key in PEM form.
    Differs,
    /// The key is of a kind that cannot be checked, such as P-521.
    Unknown,
}

impl Certificate {
    /// Every readable certificate in a value: in PEM anywhere in it, or as the whole of it in DER.
    pub fn all_in(value: &[u8]) -> Vec<Self> {
        let in_pem = CertificateDer::pem_slice_iter(value).flatten();
        in_pem.filter_map(|der| Self::from_der(&der)).chain(Self::from_der(value)).collect()
    }

    /// The server's own certificate, which is the first, if the whole `tls.crt` is sound.
    pub fn of_server(pem: &[u8]) -> Result<Self, NotCertificate> {
        let has_mark = !text::byte_order_mark(pem).is_empty();
        let chain: Option<Vec<_>> =
            CertificateDer::pem_slice_iter(pem).map(|der| Self::from_der(&der.ok()?)).collect();
        match chain.and_then(|chain| chain.into_iter().next()) {
            _ if has_mark => Err(NotCertificate::ByteOrderMark),
            Some(first) => Ok(first),
            None if Self::from_der(pem).is_some() => Err(NotCertificate::Der),
            None if private_key(pem).is_some() => Err(NotCertificate::PrivateKey),
            None => Err(NotCertificate::Other),
        }
    }

    pub fn check_key(&self, pem: &[u8]) -> KeyMatch {
        let Some(key) = private_key(pem) else {
            return KeyMatch::Differs;
        };
        let is_ours = || {
            let key = any_supported_type(&key).ok()?;
            let info = key.public_key()?;
            let info = SubjectPublicKeyInfoRef::from_der(&info).ok()?;
            Some(info.subject_public_key.raw_bytes() == self.public_key)
        };
        match is_ours() {
            Some(true) => KeyMatch::Matches,
            Some(false) => KeyMatch::Differs,
            None => KeyMatch::Unknown,
        }
    }

    fn from_der(der: &[u8]) -> Option<Self> {
        // `Raw` takes the overlong serial numbers that some private authorities issue.
        let certificate = CertificateInner::<Raw>::from_der(der).ok()?;
        let fields = certificate.tbs_certificate();
        let time = |time: Time| {
            let seconds = i64::try_from(time.to_unix_duration().as_secs()).ok();
            seconds
                .and_then(|seconds| Timestamp::from_second(seconds).ok())
                .unwrap_or(Timestamp::MAX)
        };
        let constraints = fields.get_extension::<BasicConstraints>().ok().flatten();
        Some(Self {
            not_before: time(fields.validity().not_before),
            not_after: time(fields.validity().not_after),
            // Old roots have no extensions.
            is_authority: constraints
                .map_or(fields.issuer() == fields.subject(), |(_, constraints)| constraints.ca),
            public_key: fields.subject_public_key_info().subject_public_key.raw_bytes().to_vec(),
        })
    }
}

fn private_key(pem: &[u8]) -> Option<Zeroizing<PrivateKeyDer<'static>>> {
    PrivateKeyDer::from_pem_slice(pem).ok().map(Zeroizing::new)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::formats::examples::*;

    #[test]
    fn a_mistaken_file_is_named_for_what_it_is() {
        let der = CertificateDer::from_pem_slice(SERVER.as_bytes()).unwrap();
        let cut = [SERVER, &AUTHORITY[..200]].concat();
        for (value, expected) in [
            (SERVER_KEY.as_bytes(), NotCertificate::PrivateKey),
            (&der, NotCertificate::Der),
            (format!("\u{feff}{SERVER}{AUTHORITY}").as_bytes(), NotCertificate::ByteOrderMark),
            (cut.as_bytes(), NotCertificate::Other),
            (b"", NotCertificate::Other),
        ] {
            assert_eq!(Certificate::of_server(value), Err(expected));
        }
        assert_eq!(Certificate::all_in(&der).len(), 1);
    }

    #[test]
    fn the_key_is_held_against_the_first_certificate() {
        let chain = format!("subject=web\n{SERVER}{AUTHORITY}").replace('\n', "\r\n");
        let server = Certificate::of_server(chain.as_bytes()).unwrap();
        assert!(!server.is_authority);
        assert_eq!(server.not_after.to_string(), "2030-04-01T00:00:00Z");
        assert_eq!(server.check_key(SERVER_KEY.as_bytes()), KeyMatch::Matches);
        assert_eq!(server.check_key(SERVER.as_bytes()), KeyMatch::Differs);
        let authority = Certificate::of_server(AUTHORITY.as_bytes()).unwrap();
        assert_eq!(authority.check_key(SERVER_KEY.as_bytes()), KeyMatch::Differs);
    }
}
