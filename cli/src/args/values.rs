//! Reads the values of single options.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

use anyhow::Context;

use crate::client::Family;

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    duration_within(text, Duration::from_secs(1), Duration::from_hours(366 * 24))
        .ok_or("expected a time from a second to a year, such as 90s, 10m or 6h")
}

pub fn lag(text: &str) -> Result<Duration, &'static str> {
    duration_within(text, Duration::from_millis(100), Duration::from_hours(1))
        .ok_or("expected a time from 100ms to an hour, such as 1s")
}

fn duration_within(text: &str, least: Duration, most: Duration) -> Option<Duration> {
    humantime::parse_duration(text).ok().filter(|duration| (least..=most).contains(duration))
}

pub fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|&rate| rate > 0.0 && rate < 1.0);
    rate.ok_or("expected a number between 0 and 1, such as 0.001")
}

pub fn family(text: &str) -> Result<Family, &'static str> {
    let mut families = [Family::Bloom, Family::Cuckoo].into_iter();
    families.find(|family| family.to_string() == text).ok_or("expected bloom or cuckoo")
}

/// A port by itself is on loopback, since the page names keys and has no password.
pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.strip_prefix(':').unwrap_or(text).parse() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => {
            let address = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
            address.ok_or("expected PORT or HOST:PORT, such as 9187 or 0.0.0.0:9187")
        }
    }
}

/// A file's text, without the byte order mark that some editors add.
pub fn text_of(path: &Path) -> anyhow::Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// The secret in a file, without its line end, or else that in a variable.
pub fn secret(file: Option<&Path>, variable: Option<&str>) -> anyhow::Result<Option<String>> {
    let secret = match file {
        Some(path) => Some(text_of(path)?.trim_end_matches(['\r', '\n']).into()),
        None => variable.and_then(|name| std::env::var(name).ok()),
    };
    Ok(secret.filter(|secret| !secret.is_empty()))
}
