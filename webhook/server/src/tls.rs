//! The serving certificate and the CAs trusted for clients. Either can change while serving, and a
//! bad one leaves the last good one in use.

use std::sync::Arc;

use parking_lot::Mutex;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{RootCertStore, ServerConfig};

#[derive(Default)]
pub struct Tls(Mutex<State>);

#[derive(Default)]
struct State {
    identity: Option<Arc<CertifiedKey>>,
    clients: Option<Arc<dyn ClientCertVerifier>>,
    config: Option<Arc<ServerConfig>>,
}

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("it holds no readable PEM certificate")]
    Certificate,
    #[error("it holds no readable PEM private key")]
    Key,
    #[error("the key does not fit the certificate: {0}")]
    Pair(#[from] rustls::Error),
    #[error("the certificate is not valid now: it is for {0}")]
    Validity(String),
}

impl Tls {
    /// Returns when the certificate expires, in Unix seconds.
    pub fn set_certificate(&self, chain_pem: &[u8], key_pem: &[u8]) -> Result<i64, TlsError> {
        let chain = certificates(chain_pem)?;
        let (_, leaf) = x509_parser::parse_x509_certificate(&chain[0]).map_err(|_| TlsError::Certificate)?;
        let validity = leaf.validity().clone();
        if !validity.is_valid() {
            return Err(TlsError::Validity(format!("{} to {}", validity.not_before, validity.not_after)));
        }
        let key = PrivateKeyDer::from_pem_slice(key_pem).map_err(|_| TlsError::Key)?;
        let identity = CertifiedKey::from_der(chain, key, &crypto_provider())?;
        let mut state = self.0.lock();
        state.identity = Some(Arc::new(identity));
        state.rebuild();
        Ok(validity.not_after.timestamp())
    }

    /// Asks clients for a certificate from these CAs. A client without one still connects, as the kubelet's probes
    /// must, but its requests have no [`Peer`](crate::Peer).
    pub fn set_client_cas(&self, pem: &[u8]) -> Result<(), TlsError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates(pem)?);
        let verifier =
            WebPkiClientVerifier::builder_with_provider(Arc::new(roots), Arc::new(crypto_provider()));
        let verifier = verifier.allow_unauthenticated().build();
        let mut state = self.0.lock();
        state.clients = Some(verifier.map_err(|_| TlsError::Certificate)?);
        state.rebuild();
        Ok(())
    }

    pub(crate) fn config(&self) -> Option<Arc<ServerConfig>> {
        self.0.lock().config.clone()
    }
}

impl State {
    fn rebuild(&mut self) {
        let Some(identity) = self.identity.clone() else { return };
        let clients = self.clients.clone().unwrap_or_else(WebPkiClientVerifier::no_client_auth);
        let mut config = ServerConfig::builder_with_provider(Arc::new(crypto_provider()))
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .with_client_cert_verifier(clients)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        self.config = Some(Arc::new(config));
    }
}

/// ring is small and needs no CMake. Its deprecation is about post-quantum key exchange, which it lacks.
#[allow(deprecated)]
pub fn crypto_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let read: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    read.ok().filter(|certificates| !certificates.is_empty()).ok_or(TlsError::Certificate)
}
