//! TLS to the database, by libpq's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Error;

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(super) enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    #[default]
    VerifyFull,
}

impl Mode {
    pub const NAMES: &str = "sslmode is disable, allow, prefer, require, verify-ca or verify-full";

    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "disable" => Self::Disable,
            "allow" | "prefer" => Self::Prefer,
            "require" => Self::Require,
            "verify-ca" => Self::VerifyCa,
            "verify-full" => Self::VerifyFull,
            _ => return None,
        })
    }

    /// Whether the connection may, or must, be encrypted.
    pub fn demand(self) -> SslMode {
        match self {
            Self::Disable => SslMode::Disable,
            Self::Prefer => SslMode::Prefer,
            _ => SslMode::Require,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Tls {
    pub mode: Mode,
    /// A file of certificates to trust, or `system`.
    pub roots: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
}

impl Tls {
    pub fn connector(&self) -> Result<MakeRustlsConnect, Error> {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone());
        let builder = builder.with_safe_default_protocol_versions().map_err(unusable("TLS"))?;
        let builder =
            builder.dangerous().with_custom_certificate_verifier(self.verifier(provider)?);
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(chain), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(key).map_err(unusable(key))?;
                let certificates = certificates(chain.as_ref())?;
                builder.with_client_auth_cert(certificates, key).map_err(unusable(chain))?
            }
            _ => return Err(Error::Setup("give both sslcert and sslkey, or neither".into())),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn verifier(
        &self,
        provider: Arc<CryptoProvider>,
    ) -> Result<Arc<dyn ServerCertVerifier>, Error> {
        let usual = || Some(std::env::home_dir()?.join(".postgresql/root.crt"));
        let file = match self.roots.as_deref() {
            _ if self.mode == Mode::Disable => None,
            Some("system") => None,
            Some(file) => Some(PathBuf::from(file)),
            None => usual().filter(|file| self.mode >= Mode::Require && file.exists()),
        };
        let verifies = self.mode >= Mode::VerifyCa || self.roots.as_deref() == Some("system");
        if file.is_none() && verifies {
            let system = rustls_platform_verifier::Verifier::new(provider);
            return Ok(Arc::new(system.map_err(unusable("the system's certificates"))?));
        }
        Ok(Arc::new(Trust {
            roots: file.as_deref().map(certificates).transpose()?,
            named: self.mode == Mode::VerifyFull,
            algorithms: provider.signature_verification_algorithms,
        }))
    }
}

/// What a server's certificate must show.
#[derive(Debug)]
struct Trust {
    /// Who may have issued it. None where the mode only encrypts.
    roots: Option<Vec<CertificateDer<'static>>>,
    /// Whether it must bear the host's name.
    named: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        // A server that signed its own certificate is trusted by a copy of it.
        if !roots.iter().any(|root| **root == **certificate) {
            let (mut store, all) = (RootCertStore::empty(), self.algorithms.all);
            store.add_parsable_certificates(roots.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &store, intermediates, now, all)?;
        }
        if self.named {
            verify_server_name(&parsed, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found =
        CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match found.map_err(unusable(file.display()))? {
        found if found.is_empty() => Err(unusable(file.display())("it holds no PEM certificate")),
        found => Ok(found),
    }
}

fn unusable<E: Display>(what: impl Display) -> impl FnOnce(E) -> Error {
    move |cause| Error::Setup(format!("cannot use {what}: {cause}; check the database's URL"))
}
