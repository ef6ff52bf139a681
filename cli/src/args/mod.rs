//! The command line and the keeper's file. Their words become checked specs before any work starts.

mod config;
mod endpoint;
mod format;
mod guard;
mod source;
mod values;

use std::env;
use std::ffi::OsString;
use std::fmt::Display;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use self::config::Config;
use self::endpoint::EndpointArgs;
use self::guard::{GuardArgs, KeptArgs, ServiceArgs, SetArgs, ShapeArgs, ShardArgs};
use self::source::{Purpose, SourceArgs};
use crate::client::Endpoint;
use crate::jobs::{Backup, Check, List, Load, Metrics, Restore, Save};
use crate::shards::Set;
use crate::spec::{GuardSpec, ServiceSpec};

pub struct Invocation {
    pub job: Job,
    pub endpoint: Endpoint,
    pub is_quiet: bool,
}

pub enum Job {
    Load(Load),
    Rebuild(GuardSpec),
    Keep(ServiceSpec),
    Check(Check),
    Save(Save),
    Restore(Restore),
    List(List),
    Metrics(Metrics),
}

/// Loads, guards, backs up and monitors ironbloom filters.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print no progress; only warnings and errors
    #[arg(long, short, global = true)]
    quiet: bool,
    #[command(flatten)]
    endpoint: EndpointArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Add a source's items to a filter, creating it if need be
    Load {
        #[command(flatten)]
        set: SetArgs,
        #[command(flatten)]
        source: SourceArgs,
        #[command(flatten)]
        shape: ShapeArgs,
    },
    /// Replace a filter's items with a source's, and turn its guard on
    Rebuild(GuardArgs),
    /// Keep guards on: follow their tables, renew their leases, rebuild and audit them
    Keep {
        /// Keep the guards of this TOML file
        #[arg(long, value_name = "FILE", conflicts_with = "key")]
        config: Option<PathBuf>,
        #[command(flatten)]
        service: ServiceArgs,
        #[command(flatten)]
        guard: KeptArgs,
    },
    /// Print the items of a source that a filter lacks
    Check {
        #[command(flatten)]
        set: SetArgs,
        /// Print the items that may be present instead
        #[arg(long)]
        present: bool,
        /// Print each item's exact bytes and a NUL, instead of an escaped line
        #[arg(long)]
        print0: bool,
        #[command(flatten)]
        source: SourceArgs,
    },
    /// Write a filter to a file
    Save(BackupArgs),
    /// Create a filter from a file that `save` wrote
    Restore {
        #[command(flatten)]
        backup: BackupArgs,
        /// Replace the key if it exists
        #[arg(long)]
        replace: bool,
    },
    /// Show each filter's size, error and guard
    List {
        /// A pattern as for SCAN
        #[arg(default_value = "*")]
        pattern: OsString,
        /// Print a JSON array instead of a table
        #[arg(long)]
        json: bool,
    },
    /// Print or serve figures for Prometheus
    Metrics {
        /// Filters to describe, besides the module's totals
        #[arg(value_name = "KEY")]
        keys: Vec<OsString>,
        /// Serve them at HOST:PORT, or at a PORT on loopback
        #[arg(long, value_name = "ADDRESS", value_parser = values::address)]
        listen: Option<SocketAddr>,
        #[command(flatten)]
        shards: ShardArgs,
    },
}

#[derive(Args)]
struct BackupArgs {
    #[command(flatten)]
    set: SetArgs,
    /// The backup; with --shards, FILE.0 to FILE.N-1
    file: PathBuf,
}

impl BackupArgs {
    fn spec(self) -> Result<Backup> {
        if self.file.as_os_str() == "-" {
            return Err(usage(
                "a backup is a file, and not standard input or output; for that name, write ./-",
            ));
        }
        Ok(Backup { set: self.set.spec(), file: self.file })
    }
}

/// Bad arguments, and a request for help, are a [`clap::Error`].
pub fn parse() -> Result<Invocation> {
    let matches = Arguments::command().try_get_matches()?;
    let mut arguments = Arguments::from_arg_matches(&matches)?;
    let mut configured = None;
    if let (Command::Keep { config: Some(path), .. }, Some((_, given))) =
        (&arguments.command, matches.subcommand())
    {
        let config = Config::read(path, given)?;
        arguments = Arguments::try_parse_from(env::args_os().chain(config.process_flags))?;
        configured = Some(config.guards);
    }

    let job = match arguments.command {
        Command::Load { set, source, shape } => {
            let set = set.spec();
            let source = source.spec(set.shards, Purpose::Other)?.source;
            Job::Load(Load { set, source, shape: shape.spec() })
        }
        Command::Rebuild(guard) => Job::Rebuild(guard.spec()?),
        Command::Keep { service, guard, .. } => {
            let guards = match configured {
                Some(guards) => guards,
                None => vec![guard.spec()?],
            };
            Job::Keep(service.spec(guards))
        }
        Command::Check { set, present, print0, source } => {
            let set = set.spec();
            let source = source.spec(set.shards, Purpose::Other)?.source;
            Job::Check(Check { set, source, present, print0 })
        }
        Command::Save(backup) => Job::Save(Save(backup.spec()?)),
        Command::Restore { backup, replace } => {
            Job::Restore(Restore { backup: backup.spec()?, replace })
        }
        Command::List { pattern, json } => Job::List(List { pattern: pattern.into_vec(), json }),
        Command::Metrics { keys, listen, shards } => {
            let set = |key: OsString| Set::new(key.into_vec(), shards.spec());
            Job::Metrics(Metrics { sets: keys.into_iter().map(set).collect(), listen })
        }
    };
    Ok(Invocation { job, endpoint: arguments.endpoint.spec()?, is_quiet: arguments.quiet })
}

/// An error in the arguments that clap's own rules cannot find.
fn usage(message: impl Display) -> anyhow::Error {
    clap::Error::raw(ErrorKind::ValueValidation, message).into()
}
