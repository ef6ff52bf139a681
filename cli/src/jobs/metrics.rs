//! `metrics`: prints or serves figures for Prometheus.

use std::io::{self, Write};
use std::net::SocketAddr;

use anyhow::Result;

use crate::Context;
use crate::client::Server;
use crate::report::listener::Listener;
use crate::report::metrics;
use crate::shards::Set;

pub struct Metrics {
    pub sets: Vec<Set>,
    pub listen: Option<SocketAddr>,
}

impl Metrics {
    pub fn run(self, server: &mut Server, context: &Context) -> Result<()> {
        let Some(address) = self.listen else {
            let page = metrics::collect(server, &self.sets, Err)?;
            return Ok(write!(io::stdout(), "{page}")?);
        };
        let context = Context { log: context.log.for_service(), ..context.clone() };
        let page = || metrics::scrape(server, &self.sets, &context.log);
        Listener::bind(address, &context)?.serve(&context, page, Vec::new);
        Ok(())
    }
}
