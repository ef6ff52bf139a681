//! The arguments that describe a filter, a guard, and how to keep one.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, value_parser};

use super::source::{NamedSource, Purpose, SourceArgs};
use super::{usage, values};
use crate::client::Family;
use crate::guard::sizing::MOST_CAPACITY;
use crate::shards::{Set, Shards};
use crate::source::Origin;
use crate::source::database::{Rows, Scan};
use crate::spec::{FollowSpec, GuardSpec, KeptSpec, ServiceSpec, Shape};

/// One for each Cluster slot.
const MOST_SHARDS: i64 = 16_384;

#[derive(Args, Clone, Copy)]
pub struct ShardArgs {
    /// Spread the set over KEY:0 to KEY:N-1, by crc32(item) % N
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MOST_SHARDS))]
    shards: Option<u32>,
}

impl ShardArgs {
    pub fn spec(self) -> Shards {
        Shards(self.shards)
    }
}

#[derive(Args)]
pub struct SetArgs {
    /// The filter's key
    // Only `keep --config` goes without.
    #[arg(required = true)]
    key: Option<OsString>,
    #[command(flatten)]
    shards: ShardArgs,
}

impl SetArgs {
    pub fn spec(self) -> Set {
        Set::new(self.key.expect("clap requires it").into_vec(), self.shards.spec())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Filter")]
pub struct ShapeArgs {
    /// What to create if the key is missing: bloom or cuckoo [default: bloom]
    #[arg(long, value_parser = values::family)]
    family: Option<Family>,
    /// Items to make room for, over all shards [default: from the source]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=MOST_CAPACITY))]
    capacity: Option<u64>,
    /// The bound on false positives [default: the filter's, or 0.01]
    #[arg(long, value_name = "RATE", value_parser = values::rate)]
    error_rate: Option<f64>,
}

impl ShapeArgs {
    pub fn spec(self) -> Shape {
        Shape { family: self.family, capacity: self.capacity, error_rate: self.error_rate }
    }
}

#[derive(Args)]
pub struct GuardArgs {
    #[command(flatten)]
    set: SetArgs,
    /// A Bash line that waits for the writes that are under way; it runs before the source is read
    #[arg(long, value_name = "LINE", conflicts_with_all = ["database", "rows"])]
    fence: Option<OsString>,
    /// The set changes only by rebuilding, so nothing can be newer than the source
    #[arg(long, conflicts_with = "fence")]
    frozen: bool,
    /// Commit even if the source is empty, or under a quarter of what it was
    #[arg(long)]
    force: bool,
    /// How soon another worker may take over the rebuild if this one dies
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = values::duration)]
    lease: Duration,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    shape: ShapeArgs,
}

impl GuardArgs {
    pub fn spec(self) -> Result<GuardSpec> {
        let (spec, _url) = self.spec_with_lease(None)?;
        if !spec.is_frozen
            && matches!(spec.source.origin, Origin::Database(_, Scan { rows: Rows::Table(_), .. }))
        {
            return Err(usage(
                "only `keep` follows a --table; use --query if every writer adds its ids, \
                 or --frozen if the table changes only before a rebuild",
            ));
        }
        Ok(spec)
    }

    /// Also gives the URL of a database.
    fn spec_with_lease(self, max_lag: Option<Duration>) -> Result<(GuardSpec, Option<String>)> {
        let Self { set, fence, frozen, force, lease, source, shape } = self;
        let (set, shape) = (set.spec(), shape.spec());
        let NamedSource { source, description, url } = source.spec(set.shards, Purpose::Guard)?;
        ensure!(
            fence.is_none() || !source.is_pipe(),
            "a pipe is under way before --fence can run; give its command to --command"
        );
        if fence.is_none() && !frozen && !source.is_database() {
            return Err(usage(
                "a file, pipe or command can be older than the application's adds, whose rows the guard \
                 would then reject; wait for those with --fence, or pass --frozen if the set changes only \
                 by rebuilding",
            ));
        }
        let settings = format!(
            "{description} {frozen} {:?} {:?} {max_lag:?}",
            shape.capacity, shape.error_rate
        );
        let label =
            format!("{:08x}{}", crc32fast::hash(settings.as_bytes()), set.shards.label_suffix());
        Ok((
            GuardSpec {
                set,
                source,
                shape,
                fence,
                is_frozen: frozen,
                force,
                takeover: lease,
                label,
            },
            url,
        ))
    }
}

#[derive(Args)]
pub struct KeptArgs {
    /// The longest that the guard goes on answering 0 without a new proof
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = values::lag)]
    max_lag: Duration,
    /// The longest pause between rebuilds, which drop deleted rows and audit the guard
    #[arg(long, value_name = "TIME", default_value = "6h", value_parser = values::duration)]
    every: Duration,
    /// PostgreSQL's publication, for a --table
    #[arg(long, value_name = "NAME", default_value = "ironbloom")]
    publication: String,
    #[command(flatten)]
    guard: GuardArgs,
}

impl KeptArgs {
    pub fn spec(self) -> Result<KeptSpec> {
        let Self { max_lag, every, publication, guard } = self;
        let (mut guard, url) = guard.spec_with_lease(Some(max_lag))?;
        ensure!(
            !guard.source.is_pipe(),
            "`keep` reads its source many times, so it needs a database, --command or a file"
        );
        let follow = match &guard.source.origin {
            Origin::Database(database, Scan { rows: Rows::Table(column), .. })
                if !guard.is_frozen =>
            {
                if *guard.shape.family.get_or_insert(Family::Bloom) != Family::Bloom {
                    return Err(usage(
                        "a followed guard is a Bloom filter, since its ids may be added twice",
                    ));
                }
                Some(FollowSpec { database: database.clone(), publication, column: column.clone() })
            }
            _ => None,
        };
        Ok(KeptSpec { guard, every, max_lag, database_url: url, follow })
    }
}

#[derive(Args)]
pub struct ServiceArgs {
    /// Serve /metrics and /health at HOST:PORT, or at a PORT on loopback
    #[arg(long, value_name = "ADDRESS", value_parser = values::address)]
    metrics: Option<SocketAddr>,
    /// The most guards of one database to rebuild at a time
    #[arg(long, value_name = "N", default_value = "3", value_parser = value_parser!(u16).range(1..))]
    scans: u16,
}

impl ServiceArgs {
    pub fn spec(self, guards: Vec<KeptSpec>) -> ServiceSpec {
        ServiceSpec { guards, metrics: self.metrics, scans_at_a_time: self.scans.into() }
    }
}
