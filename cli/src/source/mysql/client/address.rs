//! Where the server is, and who connects to it.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::source::encryption::Encryption;

const DEFAULT_PORT: u16 = 3306;

pub struct Address {
    pub host: String,
    pub port: u16,
    /// Used in place of the host and port.
    pub socket: Option<PathBuf>,
    pub user: String,
    pub password: String,
    /// The schema of the tables that are named without one.
    pub schema: Option<String>,
    pub encryption: Encryption,
}

impl Address {
    pub fn parse(url: &str, password: Option<&str>) -> Result<Self> {
        let (url, encryption) = Encryption::take_from(url)?;
        let url = Url::parse(&url)?;
        let mut socket = None;
        for (name, value) in url.query_pairs() {
            match &*name {
                "socket" => socket = Some(PathBuf::from(&*value)),
                _ => bail!(
                    "{name:?} is not one of the parameters socket, sslmode, sslrootcert, sslcert \
                     and sslkey"
                ),
            }
        }
        let password = match url.password() {
            Some(encoded) => Some(decode(encoded)?),
            None => password.map(String::from).or_else(|| env::var("MYSQL_PWD").ok()),
        };
        let host = url.host_str().context("it names no host")?;
        let schema = decode(url.path().trim_start_matches('/'))?;
        Ok(Self {
            host: host.trim_matches(['[', ']']).into(),
            port: url.port().unwrap_or(DEFAULT_PORT),
            socket,
            user: decode(url.username())?,
            password: password.unwrap_or_default(),
            schema: (!schema.is_empty()).then_some(schema),
            encryption,
        })
    }
}

fn decode(encoded: &str) -> Result<String> {
    Ok(percent_decode_str(encoded).decode_utf8()?.into())
}
