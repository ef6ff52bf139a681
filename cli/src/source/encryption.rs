//! `sslmode` and `sslrootcert`, which mean for both databases what they mean to `psql`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Never,
    IfOffered,
    Always,
}

pub struct Encryption {
    pub usage: Use,
    pub verifies: bool,
    pub authorities: Option<PathBuf>,
}

impl Encryption {
    /// Returns the URL without the two parameters.
    pub fn take_from(url: &str) -> Result<(String, Self)> {
        let (base, parameters) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut authorities, mut others) = (None, None, Vec::new());
        for parameter in parameters.split_terminator('&') {
            match parameter.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", path)) => {
                    authorities = Some(PathBuf::from(&*percent_decode_str(path).decode_utf8()?));
                }
                _ => others.push(parameter),
            }
        }
        let (usage, verifies) = match mode {
            Some("disable") => (Use::Never, false),
            None | Some("require") if authorities.is_some() => (Use::Always, true),
            None | Some("prefer") => (Use::IfOffered, authorities.is_some()),
            Some("require") => (Use::Always, false),
            Some("verify-ca" | "verify-full") => (Use::Always, true),
            Some(_) => bail!("sslmode must be disable, prefer, require or verify-full"),
        };
        let url =
            if others.is_empty() { base.into() } else { format!("{base}?{}", others.join("&")) };
        Ok((url, Self { usage, verifies, authorities }))
    }

    pub fn client_config(&self) -> Result<ClientConfig> {
        let provider = CryptoProvider::get_default().expect("`main` installs one");
        let builder = ClientConfig::builder_with_provider(Arc::clone(provider))
            .with_safe_default_protocol_versions()?;
        if !self.verifies {
            let verifier = AnyCertificate(provider.signature_verification_algorithms);
            let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
            return Ok(builder.with_no_client_auth());
        }
        let certificates = match &self.authorities {
            Some(path) => CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect)
                .with_context(|| format!("cannot read {path:?}"))?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        Ok(builder.with_root_certificates(roots).with_no_client_auth())
    }
}

/// Encrypts without authenticating the server. Packaged databases have self-signed certificates.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
