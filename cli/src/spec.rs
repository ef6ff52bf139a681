//! What the user asked for, checked, whether it came from flags or from a file.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::client::{Family, Stats};
use crate::report::printable::Escaped;
use crate::shards::Set;
use crate::source::Source;
use crate::source::changes::TableColumn;
use crate::source::database::Database;

/// What kind of filter to create.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub family: Option<Family>,
    pub capacity: Option<u64>,
    pub error_rate: Option<f64>,
}

impl Shape {
    /// The one family that the option and the existing shards agree on.
    pub fn family_of(&self, set: &Set, filters: &[Option<Stats>]) -> Result<Family> {
        let mut agreed = self.family;
        for (key, stats) in set.keys.iter().zip(filters) {
            let Some(Stats { family, .. }) = *stats else { continue };
            let expected = *agreed.get_or_insert(family);
            ensure!(
                family == expected,
                "{} is a {family} filter, not a {expected} filter",
                Escaped(key)
            );
        }
        Ok(agreed.unwrap_or_default())
    }
}

/// A guard, and how to build it.
#[derive(Clone)]
pub struct GuardSpec {
    pub set: Set,
    pub source: Source,
    pub shape: Shape,
    /// A Bash line that waits for the writes that are under way.
    pub fence: Option<OsString>,
    /// The set changes only by rebuilding.
    pub is_frozen: bool,
    /// Commit even if the source has shrunk beyond belief.
    pub force: bool,
    /// How long a silent rebuild keeps others from starting theirs.
    pub takeover: Duration,
    /// Stands for all that decides what the filter holds, so that nobody vouches for another's.
    pub label: String,
}

/// A guard, and how to keep it.
pub struct KeptSpec {
    pub guard: GuardSpec,
    pub every: Duration,
    pub max_lag: Duration,
    /// The guards of one database share its limit on scans, and its stream for each publication.
    pub database_url: Option<String>,
    /// Without one, the application feeds the guard.
    pub follow: Option<FollowSpec>,
}

#[derive(Clone)]
pub struct FollowSpec {
    pub database: Arc<dyn Database>,
    pub publication: String,
    pub column: TableColumn,
}

pub struct ServiceSpec {
    pub guards: Vec<KeptSpec>,
    pub metrics: Option<SocketAddr>,
    pub scans_at_a_time: usize,
}
