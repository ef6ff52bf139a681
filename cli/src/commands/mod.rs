//! The subcommands.

mod check;
mod generation;
mod keep;
mod list;
mod load;
mod metrics;
mod rebuild;
mod restore;
mod save;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::server::{Endpoint, Server};

#[derive(Subcommand)]
pub enum Command {
    /// Add a source's items to a filter, creating it if need be
    Load(load::Load),
    /// Replace a filter's items with a source's, and turn its guard on
    Rebuild(rebuild::Rebuild),
    /// Keep a guard on, by rebuilding whenever it needs it
    Keep(keep::Keep),
    /// Print the items of a source that a filter lacks
    Check(check::Check),
    /// Write a filter to a file
    Save(save::Save),
    /// Create a filter from a file that `save` wrote
    Restore(restore::Restore),
    /// Show each filter's size, error and guard
    List(list::List),
    /// Print or serve figures for Prometheus
    Metrics(metrics::Metrics),
}

impl Command {
    pub fn run(self, endpoint: Endpoint) -> Result<ExitCode> {
        let server = &mut Server::new(endpoint.clone());
        match self {
            Self::Check(check) => return check.run(server),
            Self::Load(load) => load.run(server),
            Self::Rebuild(rebuild) => rebuild.run(server),
            Self::Keep(keep) => keep.run(server, endpoint),
            Self::Save(save) => save.run(server),
            Self::Restore(restore) => restore.run(server),
            Self::List(list) => list.run(server),
            Self::Metrics(metrics) => metrics.run(server),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}
