//! What kind of filter to create, and how large.

use anyhow::{Result, bail};
use clap::{Args, value_parser};

use crate::printable::Escaped;
use crate::server::{Family, Stats};

/// Smaller filters save a few hundred bytes, and are outgrown at once.
const LEAST_CAPACITY: u64 = 1000;
/// A cuckoo filter needs two buckets, which have up to 255 slots each.
const LEAST_CUCKOO_CAPACITY: u64 = 510;
/// The module's own limit.
const MOST_CAPACITY: u64 = 1 << 40;

#[derive(Args, Clone)]
#[command(next_help_heading = "Filter")]
pub struct Shape {
    /// The kind of filter to create if the key is missing [default: bloom]
    #[arg(long)]
    pub family: Option<Family>,
    /// Items to make room for, over all shards [default: 1.5 times the source]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=MOST_CAPACITY))]
    pub capacity: Option<u64>,
    /// The bound on false positives [default: the filter's, or 0.01]
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    pub error_rate: Option<f64>,
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|&rate| rate > 0.0 && rate < 1.0);
    rate.ok_or("expected a number between 0 and 1, such as 0.001")
}

impl Shape {
    /// The one family that the option and the existing shards agree on.
    pub fn family_of(&self, keys: &[Vec<u8>], filters: &[Option<Stats>]) -> Result<Family> {
        let mut agreed = self.family;
        for (key, stats) in keys.iter().zip(filters) {
            let Some(Stats { family, .. }) = *stats else { continue };
            let expected = *agreed.get_or_insert(family);
            if family != expected {
                bail!("{} is a {family} filter, not a {expected} filter", Escaped(key));
            }
        }
        Ok(agreed.unwrap_or(Family::Bloom))
    }

    /// For one of `shards` filters that is to hold `items`, in place of `old`.
    pub fn capacity_for(
        &self,
        family: Family,
        items: u64,
        shards: usize,
        old: Option<&Stats>,
    ) -> u64 {
        // Shards are not quite even, so the manual's recipe adds 5%.
        let share = |total: u64| match shards {
            1 => total,
            _ => (total * 105 / 100).div_ceil(shards as u64),
        };
        let chosen = self.capacity.map(share).filter(|&capacity| capacity >= items);
        // A filter that has not grown was reserved at that size, perhaps for items yet to come.
        let reserved = old.filter(|old| old.layers == 1).map_or(0, |old| old.capacity);
        let roomy = (items + items / 2).max(reserved).max(LEAST_CAPACITY);
        let least = if family == Family::Cuckoo { LEAST_CUCKOO_CAPACITY } else { 1 };
        chosen.unwrap_or(roomy).clamp(least, MOST_CAPACITY)
    }
}
