//! The arguments that say where the server is, and how to log in.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use redis::{
    ClientTlsConfig, ConnectionInfo, IntoConnectionInfo, ProtocolVersion, RedisConnectionInfo,
    TlsCertificates,
};

use super::values::secret;
use crate::client::{Endpoint, Login, Route, Sentinels, is_tls};

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct EndpointArgs {
    /// redis://, rediss:// or unix://; repeat it for more Cluster nodes or Sentinels
    #[arg(long, global = true, env = "IRONBLOOM_URL", hide_env_values = true)]
    #[arg(value_delimiter = ' ', default_value = "redis://127.0.0.1:6379")]
    url: Vec<String>,
    /// The ACL user, unless the URL names one
    #[arg(long, global = true, env = "IRONBLOOM_USER", value_name = "NAME")]
    user: Option<String>,
    /// Holds the password [default: the URL's, or IRONBLOOM_PASSWORD]
    #[arg(long, global = true, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// The URLs are Sentinels: use the primary of this service
    #[arg(long, global = true, env = "IRONBLOOM_SENTINEL", value_name = "SERVICE")]
    sentinel: Option<String>,
    /// Holds the Sentinels' own password [default: IRONBLOOM_SENTINEL_PASSWORD]
    #[arg(long, global = true, value_name = "FILE")]
    sentinel_password_file: Option<PathBuf>,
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

impl EndpointArgs {
    pub fn spec(self) -> Result<Endpoint> {
        let parse =
            |url: &String| url.as_str().into_connection_info().map_err(|error| anyhow!("{error}"));
        let urls: Vec<ConnectionInfo> = self.url.iter().map(parse).collect::<Result<_>>().context(
            "--url is not like redis://USER:PASSWORD@HOST:PORT/DB, with the password percent-encoded",
        )?;
        let addresses = Vec::from_iter(urls.iter().map(|url| url.addr().clone()));

        let read = |path: Option<PathBuf>| {
            let read = |path| fs::read(&path).with_context(|| format!("cannot read {path:?}"));
            path.map(read).transpose()
        };
        let client_tls = read(self.tls_cert)?
            .zip(read(self.tls_key)?)
            .map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
        let certificates = TlsCertificates { client_tls, root_cert: read(self.tls_ca)? };
        let wants_tls = certificates.client_tls.is_some() || certificates.root_cert.is_some();
        ensure!(!wants_tls || addresses.iter().all(is_tls), "TLS options need a rediss:// URL");

        let account = urls[0].redis_settings().clone().set_protocol(ProtocolVersion::RESP2);
        let password = secret(self.password_file.as_deref(), Some("IRONBLOOM_PASSWORD"))?;
        let login = Login { account: with_defaults(account, self.user, password), certificates };
        let Some(service) = self.sentinel else {
            return Ok(Endpoint { login, route: Route::Direct(addresses) });
        };
        let user = env::var("IRONBLOOM_SENTINEL_USER").ok();
        let password =
            secret(self.sentinel_password_file.as_deref(), Some("IRONBLOOM_SENTINEL_PASSWORD"))?;
        let account = with_defaults(RedisConnectionInfo::default(), user, password);
        let sentinels = Sentinels::watch(&addresses, &service, &Login { account, ..login.clone() });
        Ok(Endpoint { login, route: Route::Sentinels(sentinels) })
    }
}

fn with_defaults(
    mut account: RedisConnectionInfo,
    user: Option<String>,
    password: Option<String>,
) -> RedisConnectionInfo {
    if let (None, Some(user)) = (account.username(), user) {
        account = account.set_username(user);
    }
    match (account.password(), password) {
        (None, Some(password)) => account.set_password(password),
        // Without a password the client would skip AUTH, and silently act as the default user.
        (None, None) if account.username().is_some() => account.set_password(""),
        _ => account,
    }
}
