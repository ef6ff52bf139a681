//! The handshake. mysql_common has its messages and the ways of authenticating.

use anyhow::{Result, bail, ensure};
use mysql_common::auth::plugins::{AuthProc, ChallengeResponsePlugin, Context};
use mysql_common::collations::CollationId;
use mysql_common::constants::CapabilityFlags;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{
    AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest,
};
use mysql_common::proto::MySerialize;

use super::packets::Packets;
use super::{Address, OK, Vendor};
use crate::source::encryption::Use;

const LONGEST_MESSAGE: u32 = 1 << 30;
const MORE_DATA: u8 = 0x01;
const SWITCH_PLUGIN: u8 = 0xfe;

/// Without more, the server takes one statement at a time and never asks for a local file.
const CAPABILITIES: CapabilityFlags = CapabilityFlags::CLIENT_PROTOCOL_41
    .union(CapabilityFlags::CLIENT_LONG_PASSWORD)
    .union(CapabilityFlags::CLIENT_LONG_FLAG)
    .union(CapabilityFlags::CLIENT_TRANSACTIONS)
    .union(CapabilityFlags::CLIENT_SECURE_CONNECTION)
    .union(CapabilityFlags::CLIENT_PLUGIN_AUTH);

pub fn log_in(packets: &mut Packets, address: &Address) -> Result<Vendor> {
    let mut message = Vec::new();
    packets.receive(&mut message)?;
    let greeting: HandshakePacket = ParseBuf(&message).parse(())?;
    let version = greeting.server_version_parsed().unwrap_or_default();
    let is_mariadb = greeting.server_version_str().contains("MariaDB");

    let offers_tls = greeting.capabilities().contains(CapabilityFlags::CLIENT_SSL);
    let uses_tls = match address.encryption.usage {
        _ if address.socket.is_some() => false,
        Use::Never => false,
        Use::IfOffered => offers_tls,
        Use::Always if offers_tls => true,
        Use::Always => bail!("the server does not offer TLS"),
    };
    let mut capabilities = CAPABILITIES;
    capabilities.set(CapabilityFlags::CLIENT_CONNECT_WITH_DB, address.schema.is_some());
    if uses_tls {
        capabilities.insert(CapabilityFlags::CLIENT_SSL);
        let collation = CollationId::UTF8MB4_GENERAL_CI as u8;
        send(packets, &SslRequest::new(capabilities, LONGEST_MESSAGE, collation))?;
        packets.start_tls(address)?;
    }

    // The server switches to the account's own plugin if it is another.
    let plugin = match greeting.auth_plugin() {
        Some(AuthPlugin::CachingSha2Password) => AuthPlugin::CachingSha2Password,
        _ => AuthPlugin::MysqlNativePassword,
    };
    let attempt = Attempt { address, uses_tls, scramble: greeting.nonce() };
    let mut procedure = AuthProc::init(&plugin)?;
    let first_answer = procedure.run(&attempt, &attempt.scramble)?;
    let response = HandshakeResponse::new(
        first_answer.data(),
        version,
        Some(address.user.as_bytes()),
        address.schema.as_deref().map(str::as_bytes),
        Some(plugin),
        capabilities,
        None,
        LONGEST_MESSAGE,
    );
    send(packets, &response)?;
    answer_challenges(packets, attempt, procedure)?;
    Ok(if is_mariadb { Vendor::MariaDb } else { Vendor::Oracle { version } })
}

fn answer_challenges(
    packets: &mut Packets,
    mut attempt: Attempt,
    mut procedure: AuthProc,
) -> Result<()> {
    let mut message = Vec::new();
    loop {
        packets.receive(&mut message)?;
        let answer = match &message[..] {
            [OK, ..] => return Ok(()),
            [SWITCH_PLUGIN, ..] => {
                let request: AuthSwitchRequest = ParseBuf(&message).parse(())?;
                attempt.allow(&request.auth_plugin())?;
                attempt.scramble = request.plugin_data().into();
                procedure = AuthProc::init(&request.auth_plugin())?;
                procedure.run(&attempt, &attempt.scramble)?
            }
            // MariaDB's first releases with parsec leave the marker out.
            [MORE_DATA, challenge @ ..] | challenge => procedure.run(&attempt, challenge)?,
        };
        if let Some(answer) = answer.data() {
            packets.send(answer)?;
        }
    }
}

fn send(packets: &mut Packets, message: &impl MySerialize) -> Result<()> {
    let mut bytes = Vec::new();
    message.serialize(&mut bytes);
    Ok(packets.send(&bytes)?)
}

struct Attempt<'a> {
    address: &'a Address,
    uses_tls: bool,
    scramble: Vec<u8>,
}

impl Attempt<'_> {
    fn allow(&self, plugin: &AuthPlugin) -> Result<()> {
        let reveals_password =
            matches!(plugin, AuthPlugin::MysqlClearPassword | AuthPlugin::MysqlOldPassword);
        let is_private =
            self.address.socket.is_some() || self.uses_tls && self.address.encryption.verifies;
        ensure!(
            is_private || !reveals_password,
            "the server asks for the password itself, which needs sslmode=verify-full"
        );
        Ok(())
    }
}

impl Context for &Attempt<'_> {
    fn pass(&self) -> &[u8] {
        self.address.password.as_bytes()
    }

    fn is_ipc_transport(&self) -> bool {
        self.address.socket.is_some()
    }

    fn is_tls_transport(&self) -> bool {
        self.uses_tls
    }

    fn scramble(&self) -> &[u8] {
        &self.scramble
    }

    fn server_key_pem(&self) -> Option<&[u8]> {
        None
    }
}
