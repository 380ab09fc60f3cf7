//! Verifies the API server's certificate, and loads the client's.

use std::{error::Error, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};
use x509_parser::{
    certificate::X509Certificate, oid_registry::OID_NIST_EC_P521, parse_x509_certificate, public_key::PublicKey,
};

use crate::tls::{fault_in, provider};

const USABLE_KEYS: &str = "P-256, P-384, Ed25519, or RSA of 2048 to 4096 bits";

#[derive(Clone, Hash, PartialEq)]
pub(super) enum Trust {
    System,
    /// As PEM.
    Authority(Vec<u8>),
    Anyone,
}

/// A client certificate and its key, as PEM.
#[derive(Clone, Hash, PartialEq)]
pub(super) struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

pub(super) fn config(trust: &Trust, identity: Option<&Identity>) -> Result<ClientConfig, String> {
    let provider = provider();
    let key = identity.map(|identity| identity.load(&provider)).transpose()?;
    let verifier = Verifier::new(trust, provider.signature_verification_algorithms)?;
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| error.to_string())?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    Ok(match key {
        Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
        None => builder.with_no_client_auth(),
    })
}

impl Identity {
    /// In Unix seconds.
    pub fn expiry(&self) -> Option<i64> {
        Some(parse(certificates(&self.certificate).first()?)?.validity().not_after.timestamp())
    }

    /// rustls would match the key with the certificate itself, but cannot read one of X.509 version 1.
    fn load(&self, provider: &CryptoProvider) -> Result<CertifiedKey, String> {
        let chain = certificates(&self.certificate);
        let leaf = chain.first().and_then(parse).ok_or("the client certificate is no PEM certificate; replace it")?;
        let key = PrivateKeyDer::from_pem_slice(&self.key)
            .map_err(|_| "the client key is no PEM key, or is encrypted; convert it with: openssl pkey")?;
        let key = provider.key_provider.load_private_key(key).map_err(|_| {
            let kind = describe_key(&leaf);
            format!("the client key is {kind}, which cannot be used; get a certificate for one that is {USABLE_KEYS}")
        })?;
        if key.public_key().is_some_and(|public| *public != *leaf.public_key().raw) {
            return Err("the client key is not that of the client certificate; replace one of the two".into());
        }
        Ok(CertifiedKey::new(chain, key))
    }
}

/// The usual verification, which also takes a server's own certificate for its authority, as Go's does.
#[derive(Debug)]
struct Verifier {
    /// `None` with `insecure-skip-tls-verify`.
    roots: Option<RootCertStore>,
    pinned: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn new(trust: &Trust, algorithms: WebPkiSupportedAlgorithms) -> Result<Self, String> {
        let (pinned, if_none) = match trust {
            Trust::Anyone => return Ok(Self { roots: None, pinned: Vec::new(), algorithms }),
            Trust::Authority(pem) => {
                (certificates(pem), "the certificate authority holds no PEM certificate; replace it")
            }
            Trust::System => (
                rustls_native_certs::load_native_certs().certs,
                "the system has no root certificates; give the kubeconfig a certificate-authority",
            ),
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(pinned.iter().cloned());
        if roots.is_empty() { Err(if_none.into()) } else { Ok(Self { roots: Some(roots), pinned, algorithms }) }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(leaf)?;
        if self.pinned.contains(leaf) {
            check_pinned(leaf, now)?;
        } else {
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, self.algorithms.all)?;
        }
        verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let verify = |_| verify_tls12_signature(message, leaf, signed, &self.algorithms);
        self.roots.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), verify)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let verify = |_| verify_tls13_signature(message, leaf, signed, &self.algorithms);
        self.roots.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), verify)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// A pinned certificate skips the chain's verification, so its dates and purpose are checked here.
fn check_pinned(leaf: &CertificateDer<'_>, now: UnixTime) -> Result<(), CertificateError> {
    let leaf = parse(leaf).ok_or(CertificateError::BadEncoding)?;
    let purposes = leaf.extended_key_usage().map_err(|_| CertificateError::BadEncoding)?;
    match now.as_secs().cast_signed() {
        now if now < leaf.validity().not_before.timestamp() => Err(CertificateError::NotValidYet),
        now if now > leaf.validity().not_after.timestamp() => Err(CertificateError::Expired),
        _ if purposes.is_some_and(|it| !it.value.server_auth && !it.value.any) => Err(CertificateError::InvalidPurpose),
        _ => Ok(()),
    }
}

/// The cause and the next step, if TLS has failed on a form that kubectl can take and we cannot.
pub(super) fn explain(error: &(dyn Error + 'static)) -> Option<String> {
    use rustls::{AlertDescription::HandshakeFailure, Error as Tls};
    match fault_in(error)? {
        Tls::InvalidCertificate(
            CertificateError::UnsupportedSignatureAlgorithmContext { .. }
            | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. },
        ) => Some(format!(
            "its certificate is signed in a way that cannot be checked, such as with a P-521 key; issue it from an \
             authority whose key is {USABLE_KEYS}"
        )),
        Tls::AlertReceived(HandshakeFailure) => Some(format!(
            "it has no key or cipher in common with this client; if its key is P-521, give it one that is {USABLE_KEYS}"
        )),
        _ => None,
    }
}

fn describe_key(certificate: &X509Certificate<'_>) -> String {
    let key = certificate.public_key();
    match key.parsed() {
        Ok(PublicKey::RSA(key)) => format!("RSA of {} bits", key.key_size()),
        _ if key.algorithm.parameters.as_ref().and_then(|it| it.as_oid().ok()) == Some(OID_NIST_EC_P521) => {
            "P-521".into()
        }
        _ => "damaged or of an unusual kind".into(),
    }
}

fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

fn parse<'a>(der: &'a CertificateDer<'_>) -> Option<X509Certificate<'a>> {
    parse_x509_certificate(der).ok().map(|(_, certificate)| certificate)
}
