//! Starts a session: by trust or certificate, or with a password in the clear, MD5 or SCRAM.

use anyhow::{Result, bail, ensure};
use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::backend::{AuthenticationSaslBody, Message};
use postgres_protocol::message::frontend;
use sha2::{Digest, Sha256, Sha384, Sha512};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5912;

use super::password::password;
use super::{Connection, UNEXPECTED};
use crate::source::encryption::Use;

const UNBOUND: &str = "channel_binding is required, but this login has none";
const OTHER_METHOD: &str = "it asks for a login other than by password or certificate";

impl Connection<'_> {
    pub(super) fn log_in(&mut self, extra: Option<(&str, &str)>) -> Result<()> {
        let settings = self.settings.clone();
        let parameters = [
            ("user", &*settings.user),
            ("database", &settings.database),
            ("application_name", &settings.application),
            ("client_encoding", "UTF8"),
        ];
        let options = settings.options.as_deref().map(|options| ("options", options));
        let parameters = parameters.into_iter().chain(options).chain(extra);
        self.send(|out| frontend::startup_message(parameters, out))?;
        self.authenticate()?;
        loop {
            match self.receive()? {
                Message::AuthenticationOk => {}
                Message::BackendKeyData(key) => self.key = (key.process_id(), key.secret_key()),
                Message::ReadyForQuery(_) => return Ok(()),
                _ => bail!(UNEXPECTED),
            }
        }
    }

    fn authenticate(&mut self) -> Result<()> {
        let request = self.receive()?;
        let password = || password(&self.settings, &self.endpoint.host);
        let answer = match request {
            Message::AuthenticationSasl(offer) => return self.scram(&offer, &password()?),
            _ if self.settings.channel_binding == Use::Always => bail!(UNBOUND),
            Message::AuthenticationOk => return Ok(()),
            Message::AuthenticationCleartextPassword => password()?,
            Message::AuthenticationMd5Password(body) => {
                md5_hash(self.settings.user.as_bytes(), password()?.as_bytes(), body.salt())
            }
            _ => bail!(OTHER_METHOD),
        };
        self.send(|out| frontend::password_message(answer.as_bytes(), out))
    }

    fn scram(&mut self, offer: &AuthenticationSaslBody, password: &str) -> Result<()> {
        let offers = |wanted| offer.mechanisms().any(|mechanism| Ok(mechanism == wanted));
        let usage = self.settings.channel_binding;
        let certificate = self.transport.server_certificate().filter(|_| usage != Use::Never);
        let (mechanism, binding) = match certificate.and_then(|it| certificate_hash(it)) {
            Some(hash) if offers(SCRAM_SHA_256_PLUS)? => {
                (SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(hash))
            }
            _ if usage == Use::Always => bail!(UNBOUND),
            Some(_) => (SCRAM_SHA_256, ChannelBinding::unrequested()),
            None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
        };
        ensure!(offers(mechanism)?, OTHER_METHOD);
        let mut scram = ScramSha256::new(password.as_bytes(), binding);
        self.send(|out| frontend::sasl_initial_response(mechanism, scram.message(), out))?;
        let Message::AuthenticationSaslContinue(challenge) = self.receive()? else {
            bail!(UNEXPECTED)
        };
        scram.update(challenge.data())?;
        self.send(|out| frontend::sasl_response(scram.message(), out))?;
        let Message::AuthenticationSaslFinal(proof) = self.receive()? else { bail!(UNEXPECTED) };
        Ok(scram.finish(proof.data())?)
    }
}

/// RFC 5929 binds a login to a certificate by the hash of its signature, with SHA-256 for SHA-1.
fn certificate_hash(der: &[u8]) -> Option<Vec<u8>> {
    match Certificate::from_der(der).ok()?.signature_algorithm().oid {
        rfc5912::SHA_1_WITH_RSA_ENCRYPTION
        | rfc5912::SHA_256_WITH_RSA_ENCRYPTION
        | rfc5912::ECDSA_WITH_SHA_256 => Some(Sha256::digest(der).to_vec()),
        rfc5912::SHA_384_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_384 => {
            Some(Sha384::digest(der).to_vec())
        }
        rfc5912::SHA_512_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_512 => {
            Some(Sha512::digest(der).to_vec())
        }
        _ => None,
    }
}
