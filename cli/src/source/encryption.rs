//! `sslmode`, `sslrootcert`, `sslcert` and `sslkey`, which mean for both databases what they mean
//! to `psql`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Never,
    IfOffered,
    Always,
}

pub struct Encryption {
    pub usage: Use,
    /// The server's certificate must come from one of the authorities.
    pub verifies: bool,
    /// It must also name the host.
    pub checks_name: bool,
    /// A PEM file. Without one, the system's authorities are trusted.
    pub authorities: Option<PathBuf>,
    pub identity: Option<Identity>,
}

/// The PEM files of a client certificate.
pub struct Identity {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Encryption {
    /// Returns the URL without the four parameters.
    pub fn take_from(url: &str) -> Result<(String, Self)> {
        let (base, parameters) = url.split_once('?').unwrap_or((url, ""));
        let (mut ours, mut others) = (HashMap::new(), Vec::new());
        for parameter in parameters.split_terminator('&') {
            match parameter.split_once('=') {
                Some((name @ ("sslmode" | "sslrootcert" | "sslcert" | "sslkey"), value)) => {
                    ours.insert(name, percent_decode_str(value).decode_utf8()?);
                }
                _ => others.push(parameter),
            }
        }
        let url =
            if others.is_empty() { base.into() } else { format!("{base}?{}", others.join("&")) };
        Ok((url, Self::new(|name| ours.get(name).map(|value| &**value))?))
    }

    pub fn new<'a>(parameter: impl Fn(&str) -> Option<&'a str>) -> Result<Self> {
        let (mode, roots) = (parameter("sslmode"), parameter("sslrootcert"));
        ensure!(
            roots != Some("system") || matches!(mode, None | Some("verify-full")),
            "sslrootcert=system needs sslmode=verify-full"
        );
        let authorities = roots.filter(|&roots| roots != "system").map(PathBuf::from);
        let (usage, verifies) = match mode {
            Some("disable") => (Use::Never, false),
            None if roots.is_some() => (Use::Always, true),
            None | Some("allow" | "prefer") => (Use::IfOffered, roots.is_some()),
            Some("require") => (Use::Always, roots.is_some()),
            Some("verify-ca" | "verify-full") => (Use::Always, true),
            Some(_) => {
                bail!("sslmode must be disable, allow, prefer, require, verify-ca or verify-full")
            }
        };
        // The system's authorities give anyone a certificate, so there only the name is proof.
        let checks_name =
            verifies && (authorities.is_none() || matches!(mode, None | Some("verify-full")));
        let identity = match (parameter("sslcert"), parameter("sslkey")) {
            (Some(certificate), Some(key)) => {
                Some(Identity { certificate: certificate.into(), key: key.into() })
            }
            (None, None) => None,
            _ => bail!("sslcert and sslkey need each other"),
        };
        Ok(Self { usage, verifies, checks_name, authorities, identity })
    }

    /// Reads the files anew, so that a keeper takes up renewed certificates.
    pub fn client_config(&self) -> Result<ClientConfig> {
        let provider = CryptoProvider::get_default().expect("`main` installs one");
        let verifier = Verifier {
            trusted: self.verifies.then(|| self.trusted()).transpose()?,
            checks_name: self.checks_name,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(Arc::clone(provider))
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some(Identity { certificate, key }) = &self.identity else {
            return Ok(builder.with_no_client_auth());
        };
        let key = PrivateKeyDer::from_pem_file(key)
            .with_context(|| format!("cannot read an unencrypted key from {key:?}"))?;
        builder
            .with_client_auth_cert(read_certificates(certificate)?, key)
            .context("cannot use sslcert with sslkey")
    }

    fn trusted(&self) -> Result<Vec<CertificateDer<'static>>> {
        match &self.authorities {
            Some(path) => read_certificates(path),
            None => Ok(rustls_native_certs::load_native_certs().certs),
        }
    }
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read {path:?}"))?;
    ensure!(!certificates.is_empty(), "{path:?} holds no PEM certificate");
    Ok(certificates)
}

/// The verifier of rustls has no weaker modes, and packaged databases sign their own certificates.
#[derive(Debug)]
struct Verifier {
    trusted: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        // rustls refuses a certificate that is its own authority, as `openssl req -x509` makes it.
        if !(trusted.contains(certificate) && is_current(certificate, now)?) {
            let (mut roots, all) = (RootCertStore::empty(), self.algorithms.all);
            roots.add_parsable_certificates(trusted.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, all)?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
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
        if ParsedCertificate::try_from(certificate).is_ok() {
            return crypto::verify_tls13_signature(
                message,
                certificate,
                signature,
                &self.algorithms,
            );
        }
        // rustls cannot read certificates of version 1, which `openssl x509 -req` long made.
        let key = decode(certificate)?.tbs_certificate().subject_public_key_info().to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn decode(certificate: &[u8]) -> Result<Certificate, CertificateError> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)
}

fn is_current(certificate: &[u8], now: UnixTime) -> Result<bool, CertificateError> {
    let validity = *decode(certificate)?.tbs_certificate().validity();
    let [start, end] =
        [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
    Ok((start..=end).contains(&now.as_secs()))
}
