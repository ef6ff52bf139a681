//! Collects libpq's parameters from a URL, a service file and the `PG*` variables, in that order.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;

/// Each with its variable, if it has one.
const SUPPORTED: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_count", ""),
    ("tcp_user_timeout", ""),
];

/// Protections that the tool cannot give, and so must not ignore. The listed values ask for none.
const UNSUPPORTED: &[(&str, &str, &[&str])] = &[
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("requiressl", "PGREQUIRESSL", &["0"]),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
];

fn names_and_variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    let unsupported = UNSUPPORTED.iter().map(|&(name, variable, _)| (name, variable));
    SUPPORTED.iter().copied().chain(unsupported)
}

/// No error quotes a value from the URL: one that is badly encoded can be part of the password.
#[derive(Default)]
pub struct Parameters(HashMap<&'static str, String>);

impl Parameters {
    pub fn collect(url: &str, password: Option<&str>) -> Result<Self> {
        let mut parameters = Self::default();
        parameters.read_url(url)?;
        parameters.set_default("password", password.unwrap_or_default())?;
        let service = parameters.get("service").map(String::from).or(env::var("PGSERVICE").ok());
        if let Some(service) = service.filter(|service| !service.is_empty()) {
            parameters.read_service(&service)?;
        }
        for (name, variable) in names_and_variables() {
            parameters.set_default(name, &env::var(variable).unwrap_or_default())?;
        }
        for (name, variable, harmless) in UNSUPPORTED {
            let is_harmless = parameters.get(name).is_none_or(|value| harmless.contains(&value));
            ensure!(is_harmless, "{name} ({variable}) is not supported");
        }
        parameters.find_certificates()?;
        Ok(parameters)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn list(&self, name: &str) -> Vec<&str> {
        self.get(name).map_or_else(Vec::new, |list| list.split(',').collect())
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let number = self.get(name).map(str::parse).transpose();
        number.map_err(|_| anyhow!("{name} must be a whole number"))
    }

    /// The first of the choices is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let wanted = self.get(name).unwrap_or(choices[0].0);
        let chosen = choices.iter().find(|(word, _)| *word == wanted).with_context(|| {
            let words = Vec::from_iter(choices.iter().map(|(word, _)| *word));
            format!("{name} must be one of {}", words.join(", "))
        })?;
        Ok(chosen.1)
    }

    fn set_default(&mut self, name: &str, value: &str) -> Result<()> {
        let Some((name, _)) = names_and_variables().find(|(known, _)| *known == name) else {
            let names = Vec::from_iter(SUPPORTED.iter().map(|(name, _)| *name));
            bail!("a parameter is none of {}", names.join(", "));
        };
        if !value.is_empty() {
            self.0.entry(name).or_insert_with(|| value.into());
        }
        Ok(())
    }

    /// `postgres://[user[:password]@][host[:port],...][/dbname][?name=value&...]`
    fn read_url(&mut self, url: &str) -> Result<()> {
        let (login, rest) = split_login(url.split_once("://").map_or(url, |(_, rest)| rest));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, dbname) = rest.split_once('/').unwrap_or((rest, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(split_port).unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        let mut pairs = vec![
            ("user", user),
            ("password", password),
            ("host", &hosts),
            ("port", if ports.bytes().all(|byte| byte == b',') { "" } else { &ports }),
            ("dbname", dbname),
        ];
        for pair in query.split_terminator('&') {
            pairs.push(pair.split_once('=').context("a parameter has no value")?);
        }
        // The last one prevails.
        pairs.into_iter().rev().try_for_each(|(name, value)| {
            self.set_default(name, &percent_decode_str(value).decode_utf8()?)
        })
    }

    fn read_service(&mut self, service: &str) -> Result<()> {
        let own = env::var_os("PGSERVICEFILE").map(PathBuf::from).or(in_home(".pg_service.conf"));
        let shared = env::var_os("PGSYSCONFDIR").unwrap_or("/etc/postgresql-common".into());
        let heading = format!("[{service}]");
        for path in own.into_iter().chain([Path::new(&shared).join("pg_service.conf")]) {
            let Ok(text) = fs::read_to_string(&path) else { continue };
            let mut lines = text.lines().map(str::trim);
            if !lines.any(|line| line == heading) {
                continue;
            }
            let section = lines.take_while(|line| !line.starts_with('['));
            for line in section.filter(|line| !line.is_empty() && !line.starts_with('#')) {
                let (name, value) = line.split_once('=').unwrap_or((line, ""));
                self.set_default(name, value).with_context(|| format!("in {path:?}"))?;
            }
            return Ok(());
        }
        bail!("no service file defines {service:?}")
    }

    fn find_certificates(&mut self) -> Result<()> {
        let mut defaults = vec![];
        if matches!(self.get("sslmode"), Some("require" | "verify-ca" | "verify-full")) {
            defaults.push(("sslrootcert", "root.crt"));
        }
        let is_present = |file| in_home(&format!(".postgresql/{file}")).filter(|it| it.exists());
        if self.get("sslcert").is_some() || is_present("postgresql.crt").is_some() {
            defaults.extend([("sslcert", "postgresql.crt"), ("sslkey", "postgresql.key")]);
        }
        for (name, file) in defaults {
            self.set_default(name, &is_present(file).unwrap_or_default().to_string_lossy())?;
        }
        Ok(())
    }
}

pub fn in_home(name: &str) -> Option<PathBuf> {
    Some(env::home_dir()?.join(name))
}

/// People forget to encode passwords, so an `@` ends the login unless it is in a parameter.
fn split_login(url: &str) -> (&str, &str) {
    let Some((before, after)) = url.split_once('@') else { return ("", url) };
    if before.split_once('?').is_some_and(|(start, query)| {
        query.contains('=') && (start.contains('/') || !start.contains(':'))
    }) {
        return ("", url);
    }
    let servers_end = before.len() + 1 + after.find(['/', '?']).unwrap_or(after.len());
    let at = url[..servers_end].rfind('@').unwrap_or(before.len());
    (&url[..at], &url[at + 1..])
}

fn split_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((ipv6, port)) => (ipv6, port.strip_prefix(':').unwrap_or(port)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_read_as_libpq_reads_them() {
        for (url, expected) in [
            ("postgres://", ""),
            ("postgres://a,b/db", "dbname=db host=a,b"),
            ("postgres://[::1]:6,b", "host=::1,b port=6,"),
            ("postgres://%2Frun%2Fpg/a%20b", "dbname=a b host=/run/pg"),
            ("postgres://me:p%40:@h:1?port=2&port=3", "host=h password=p@: port=3 user=me"),
            ("postgres://me:a/b@c@h/d@e", "dbname=d@e host=h password=a/b@c user=me"),
            ("postgres://h:1/db?user=me@home", "dbname=db host=h port=1 user=me@home"),
        ] {
            let mut parameters = Parameters::default();
            parameters.read_url(url).unwrap();
            let mut pairs = Vec::from_iter(parameters.0.iter().map(|(k, v)| format!("{k}={v}")));
            pairs.sort();
            assert_eq!(pairs.join(" "), expected, "{url}");
        }
    }
}
