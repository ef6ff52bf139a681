//! Where the server is, and how to log in.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use redis::cluster::{ClusterClient, ClusterConnection};
use redis::{
    Client, ClientTlsConfig, Connection, ConnectionAddr, ConnectionInfo, IntoConnectionInfo,
    ProtocolVersion, RedisConnectionInfo, TlsCertificates,
};

use super::refusal::explain;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Long enough for the server to copy or free a filter of the largest size.
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
/// Enough to follow a slot that moves, and few enough to report a dead node within seconds.
const CLUSTER_RETRIES: u32 = 4;

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct EndpointOptions {
    /// redis://, rediss:// or unix://; repeat it for more Cluster nodes or Sentinels. The password
    /// can come from IRONBLOOM_PASSWORD
    #[arg(long, global = true, env = "IRONBLOOM_URL", hide_env_values = true)]
    #[arg(value_delimiter = ' ', default_value = "redis://127.0.0.1:6379")]
    url: Vec<String>,
    /// The ACL user, unless the URL names one
    #[arg(long, global = true, env = "IRONBLOOM_USER", value_name = "NAME")]
    user: Option<String>,
    /// The URLs are Sentinels: use the primary of this service
    #[arg(long, global = true, env = "IRONBLOOM_SENTINEL", value_name = "SERVICE")]
    sentinel: Option<String>,
    /// Trust these PEM certificates instead of the system's
    #[arg(long, global = true, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// The client's PEM certificate
    #[arg(long, global = true, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The client's PEM private key
    #[arg(long, global = true, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Endpoint {
    addresses: Vec<ConnectionAddr>,
    login: RedisConnectionInfo,
    service: Option<String>,
    certificates: TlsCertificates,
}

impl Endpoint {
    pub fn new(options: EndpointOptions) -> Result<Self> {
        let parse = |url: &String| url.as_str().into_connection_info().map_err(explain);
        let urls: Vec<ConnectionInfo> = options.url.iter().map(parse).collect::<Result<_>>().context(
            "--url is not like redis://USER:PASSWORD@HOST:PORT/DB, with the password percent-encoded",
        )?;
        let login = urls[0].redis_settings().clone().set_protocol(ProtocolVersion::RESP2);
        let login = with_defaults(login, options.user, "IRONBLOOM_PASSWORD");
        let addresses: Vec<_> = urls.iter().map(|url| url.addr().clone()).collect();

        let read = |path: Option<PathBuf>| {
            let read = |path| fs::read(&path).with_context(|| format!("cannot read {path:?}"));
            path.map(read).transpose()
        };
        let client_tls = read(options.tls_cert)?
            .zip(read(options.tls_key)?)
            .map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
        let certificates = TlsCertificates { client_tls, root_cert: read(options.tls_ca)? };
        let wants_tls = certificates.client_tls.is_some() || certificates.root_cert.is_some();
        ensure!(!wants_tls || addresses.iter().all(is_tls), "TLS options need a rediss:// URL");
        Ok(Self { addresses, login, service: options.sentinel, certificates })
    }

    /// Connects to the primary that Sentinel names, or else to the first URL that answers.
    pub(super) fn connect(&self) -> Result<(ConnectionAddr, Connection)> {
        let connect = |address: &ConnectionAddr| {
            Ok((address.clone(), self.open(address, self.login.clone(), REPLY_TIMEOUT)?))
        };
        match self.ask_sentinels()? {
            Some(primary) => connect(&primary),
            None => self.first_success(connect),
        }
    }

    pub(super) fn connect_cluster(&self) -> Result<ClusterConnection> {
        let nodes = self.addresses.iter().map(|address| describe(address, self.login.clone()));
        let mut builder = ClusterClient::builder(nodes.collect::<Result<Vec<_>>>()?)
            .connection_timeout(CONNECT_TIMEOUT)
            .response_timeout(REPLY_TIMEOUT)
            .retries(CLUSTER_RETRIES)
            .min_retry_wait(100)
            .max_retry_wait(1000);
        if self.addresses.iter().all(is_tls) {
            builder = builder.certs(self.certificates.clone());
        }
        let connection = builder.build().and_then(|client| client.get_connection());
        connection.map_err(explain).context("cannot connect to the Cluster")
    }

    /// The primary's address, or nothing without `--sentinel`. The `redis` crate's own Sentinel
    /// client has no timeouts, and so would hang on the very machine that has failed.
    pub(super) fn ask_sentinels(&self) -> Result<Option<ConnectionAddr>> {
        let Some(service) = &self.service else { return Ok(None) };
        let user = env::var("IRONBLOOM_SENTINEL_USER").ok();
        let login = with_defaults(Default::default(), user, "IRONBLOOM_SENTINEL_PASSWORD");
        self.first_success(|sentinel| {
            let primary: Option<(String, u16)> = redis::cmd("SENTINEL")
                .arg(("GET-MASTER-ADDR-BY-NAME", service))
                .query(&mut self.open(sentinel, login.clone(), CONNECT_TIMEOUT)?)
                .map_err(explain)
                .with_context(|| format!("cannot ask the Sentinel at {sentinel}"))?;
            let (host, port) = primary
                .with_context(|| format!("the Sentinel at {sentinel} has no service {service}"))?;
            Ok(Some(match is_tls(sentinel) {
                true => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
                false => ConnectionAddr::Tcp(host, port),
            }))
        })
    }

    fn first_success<T>(&self, attempt: impl Fn(&ConnectionAddr) -> Result<T>) -> Result<T> {
        let mut failures = Vec::new();
        for address in &self.addresses {
            match attempt(address) {
                Ok(success) => return Ok(success),
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        Err(anyhow!(failures.join("; ")))
    }

    fn open(
        &self,
        address: &ConnectionAddr,
        login: RedisConnectionInfo,
        reply_timeout: Duration,
    ) -> Result<Connection> {
        let info = describe(address, login)?;
        let client = match is_tls(address) {
            true => Client::build_with_tls(info, self.certificates.clone()),
            false => Client::open(info),
        };
        let connection = client.and_then(|client| {
            let connection = client.get_connection_with_timeout(CONNECT_TIMEOUT)?;
            connection.set_read_timeout(Some(reply_timeout))?;
            connection.set_write_timeout(Some(reply_timeout))?;
            Ok(connection)
        });
        connection.map_err(explain).with_context(|| format!("cannot connect to {address}"))
    }
}

fn with_defaults(
    mut login: RedisConnectionInfo,
    user: Option<String>,
    password_variable: &str,
) -> RedisConnectionInfo {
    if let (None, Some(user)) = (login.username(), user) {
        login = login.set_username(user);
    }
    let password = env::var(password_variable).ok().filter(|password| !password.is_empty());
    match (login.password(), password) {
        (None, Some(password)) => login.set_password(password),
        // Without a password the client would skip AUTH, and silently act as the default user.
        (None, None) if login.username().is_some() => login.set_password(""),
        _ => login,
    }
}

fn describe(address: &ConnectionAddr, login: RedisConnectionInfo) -> Result<ConnectionInfo> {
    // Nagle's algorithm would hold back the end of each piece.
    let tcp = redis::io::tcp::TcpSettings::default().set_nodelay(true);
    Ok(address.clone().into_connection_info()?.set_redis_settings(login).set_tcp_settings(tcp))
}

fn is_tls(address: &ConnectionAddr) -> bool {
    matches!(address, ConnectionAddr::TcpTls { .. })
}
