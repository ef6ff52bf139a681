//! Where and how to connect, checked before any connection is made.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use socket2::TcpKeepalive;

use super::parameters::{Parameters, in_home};
use crate::source::database::{CONNECT_TIMEOUT, KEEPALIVE};
use crate::source::encryption::{Encryption, Use};

const DEFAULT_PORT: u16 = 5432;
/// Where packages and where builds from source put the server's socket.
pub const SOCKET_DIRECTORIES: [&str; 2] = ["/var/run/postgresql", "/tmp"];

pub struct Settings {
    pub hosts: Vec<Host>,
    pub shuffles_hosts: bool,
    /// All hosts are tried for the first of these, and then for the next.
    pub roles: &'static [Role],
    pub user: String,
    pub database: String,
    pub password: Option<String>,
    pub password_file: Option<PathBuf>,
    pub options: Option<String>,
    pub application: String,
    pub encryption: Encryption,
    pub starts_with_tls: bool,
    pub channel_binding: Use,
    pub connect_timeout: Duration,
    pub keepalive: Option<TcpKeepalive>,
    pub tcp_user_timeout: Option<Duration>,
}

#[derive(Clone)]
pub struct Host {
    /// A host name, an IP address or a socket's directory.
    pub name: String,
    /// Takes the place of looking the name up.
    pub address: Option<IpAddr>,
    pub port: u16,
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.name, self.port)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

impl Settings {
    pub fn new(url: &str, password: Option<&str>) -> Result<Self> {
        let given = Parameters::collect(url, password)?;
        let text = |name| given.get(name).map(String::from);
        // To libpq, 0 means the default.
        let positive = |name| Ok::<_, anyhow::Error>(given.number::<u32>(name)?.filter(|&n| n > 0));
        let seconds = |name| positive(name).map(|it| it.map(|n| Duration::from_secs(n.into())));

        let user = match text("user") {
            Some(user) => user,
            None => whoami::username().context("it names no user")?,
        };
        let encryption = Encryption::new(|name| given.get(name))?;
        if encryption.usage != Use::Never {
            encryption.client_config()?;
        }
        let starts_with_tls =
            given.choice("sslnegotiation", &[("postgres", false), ("direct", true)])?;
        ensure!(
            !starts_with_tls || encryption.usage == Use::Always,
            "sslnegotiation=direct needs sslmode=require or stronger"
        );
        let mut keepalive =
            TcpKeepalive::new().with_time(seconds("keepalives_idle")?.unwrap_or(KEEPALIVE));
        if let Some(interval) = seconds("keepalives_interval")? {
            keepalive = keepalive.with_interval(interval);
        }
        if let Some(count) = positive("keepalives_count")? {
            keepalive = keepalive.with_retries(count);
        }
        let roles: [(_, &[_]); _] = [
            ("any", &[Role::Any]),
            ("read-write", &[Role::ReadWrite]),
            ("read-only", &[Role::ReadOnly]),
            ("primary", &[Role::Primary]),
            ("standby", &[Role::Standby]),
            ("prefer-standby", &[Role::Standby, Role::Any]),
        ];
        let bindings =
            [("prefer", Use::IfOffered), ("disable", Use::Never), ("require", Use::Always)];
        Ok(Self {
            hosts: hosts(&given)?,
            shuffles_hosts: given
                .choice("load_balance_hosts", &[("disable", false), ("random", true)])?,
            roles: given.choice("target_session_attrs", &roles)?,
            database: text("dbname").unwrap_or_else(|| user.clone()),
            user,
            password: text("password"),
            password_file: text("passfile").map(PathBuf::from).or_else(|| in_home(".pgpass")),
            options: text("options"),
            application: text("application_name").unwrap_or("ironbloom-cli".into()),
            encryption,
            starts_with_tls,
            channel_binding: given.choice("channel_binding", &bindings)?,
            connect_timeout: seconds("connect_timeout")?.unwrap_or(CONNECT_TIMEOUT),
            keepalive: (given.number("keepalives")? != Some(0)).then_some(keepalive),
            tcp_user_timeout: positive("tcp_user_timeout")?
                .map(|milliseconds| Duration::from_millis(milliseconds.into())),
        })
    }
}

fn hosts(given: &Parameters) -> Result<Vec<Host>> {
    let [names, addresses, ports] = ["host", "hostaddr", "port"].map(|name| given.list(name));
    let count = names.len().max(addresses.len()).max(1);
    let fits = |list: &[&str]| list.is_empty() || list.len() == count;
    ensure!(
        fits(&names) && fits(&addresses) && (fits(&ports) || ports.len() == 1),
        "host, hostaddr and port must list as many entries"
    );
    let [packaged, from_source] = SOCKET_DIRECTORIES;
    let local = if Path::new(packaged).exists() { packaged } else { from_source };
    let host = |index: usize| {
        let [name, address, port] =
            [names.get(index), addresses.get(index), ports.get(index).or(ports.first())]
                .map(|entry| entry.copied().filter(|entry| !entry.is_empty()));
        Ok(Host {
            name: name.or(address).unwrap_or(local).into(),
            address: address.map(str::parse).transpose().context("hostaddr is no IP address")?,
            port: port.map_or(Ok(DEFAULT_PORT), str::parse).context("the port is not valid")?,
        })
    };
    (0..count).map(host).collect()
}
