//! `metrics`: prints or serves figures for Prometheus.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use clap::Args;

use crate::progress;
use crate::prometheus::{self, Listener};
use crate::server::Server;
use crate::shards::Shards;

#[derive(Args)]
pub struct Metrics {
    /// Filters to describe, besides the module's totals
    #[arg(value_name = "KEY")]
    keys: Vec<OsString>,
    /// Serve them at HOST:PORT, or at a PORT on loopback
    #[arg(long, value_name = "ADDRESS", value_parser = prometheus::parse_address)]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    shards: Shards,
}

impl Metrics {
    pub fn run(self, server: &mut Server) -> Result<()> {
        // Prometheus rejects a page that has a series twice.
        let keys: BTreeSet<_> =
            self.keys.iter().flat_map(|key| self.shards.keys(key.as_bytes())).collect();
        let keys = Vec::from_iter(keys);
        let Some(address) = self.listen else {
            return Ok(write!(io::stdout(), "{}", prometheus::collect(server, &keys)?)?);
        };
        progress::show_timestamps();
        Listener::bind(address)?.serve(|| prometheus::scrape(server, &keys));
        Ok(())
    }
}
