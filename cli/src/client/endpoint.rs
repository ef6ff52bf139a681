//! Where the server is, and how to log in.

use std::time::Duration;

use anyhow::{Context, Result};
use redis::{
    Client, Connection, ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo, TlsCertificates,
};

use super::refusal::explain;
use super::sentinel::Sentinels;

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Endpoint {
    pub login: Login,
    pub route: Route,
}

pub enum Route {
    /// A server, or some nodes of a Cluster. The first that answers is used.
    Direct(Vec<ConnectionAddr>),
    Sentinels(Sentinels),
}

#[derive(Clone)]
pub struct Login {
    pub account: RedisConnectionInfo,
    pub certificates: TlsCertificates,
}

impl Login {
    pub(super) fn open(&self, address: &ConnectionAddr, timeout: Duration) -> Result<Connection> {
        let open = || {
            // Nagle's algorithm would hold back the end of each piece.
            let tcp = redis::io::tcp::TcpSettings::default().set_nodelay(true);
            let info = address.clone().into_connection_info()?;
            let info = info.set_redis_settings(self.account.clone()).set_tcp_settings(tcp);
            let client = match is_tls(address) {
                true => Client::build_with_tls(info, self.certificates.clone())?,
                false => Client::open(info)?,
            };
            let connection = client.get_connection_with_timeout(CONNECT_TIMEOUT)?;
            connection.set_read_timeout(Some(timeout))?;
            connection.set_write_timeout(Some(timeout))?;
            Ok(connection)
        };
        open().map_err(explain).with_context(|| format!("cannot connect to {address}"))
    }
}

pub fn is_tls(address: &ConnectionAddr) -> bool {
    matches!(address, ConnectionAddr::TcpTls { .. })
}

/// The address that the server at `referrer` gave for another. No host stands for its own.
pub(super) fn referred(referrer: &ConnectionAddr, host: &str, port: u16) -> ConnectionAddr {
    let mut address = referrer.clone();
    match &mut address {
        ConnectionAddr::Tcp(old_host, old_port)
        | ConnectionAddr::TcpTls { host: old_host, port: old_port, .. } => {
            if !host.is_empty() {
                *old_host = host.into();
            }
            *old_port = port;
            address
        }
        _ => ConnectionAddr::Tcp(host.into(), port),
    }
}
