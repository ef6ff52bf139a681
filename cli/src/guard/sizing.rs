//! How large a new generation is to be, and whether it gets a range.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::census::{SPARSEST, Stretch};
use crate::client::{Family, GuardState, Stats};
use crate::spec::Shape;

/// The module's own limit.
pub const MOST_CAPACITY: u64 = 1 << 40;
/// Smaller filters save a few hundred bytes, and are outgrown at once.
const LEAST_CAPACITY: u64 = 1000;
/// A cuckoo filter needs two buckets, which have up to 255 slots each.
const LEAST_CUCKOO_CAPACITY: u64 = 510;
/// A keeper rebuilds a guard that is this full, since a second layer would triple its memory.
pub const NEARLY_FULL: f64 = 0.95;
/// The least and the most room for new items, as a share of those that there are.
const LEAST_HEADROOM: f64 = 0.1;
const MOST_HEADROOM: f64 = 1.0;
/// Fewer integers than this may lie together by chance.
const LEAST_RANGE_ITEMS: u64 = 100;
const LEAST_RANGE_ROOM: u64 = 2000;
/// What an item outside a range takes at the default error rate.
const BITS_PER_ITEM: u64 = 11;
/// A second scan is not worth a saving of less than a megabyte.
const NEGLIGIBLE_BITS: u64 = 8 << 20;

/// What a source is expected to hold.
#[derive(Clone, Debug)]
pub struct Estimate {
    /// For each shard.
    pub items: Vec<u64>,
    pub dense: Option<Stretch>,
}

impl Estimate {
    /// Nothing unless each shard has been a guard, and so knows the size of its source.
    pub fn from_filters(filters: &[Option<Stats>]) -> Option<Self> {
        let was_built = |stats: &&Stats| stats.state != GuardState::NeverBuilt;
        let filters: Vec<_> =
            filters.iter().map(|stats| stats.as_ref().filter(was_built)).collect::<Option<_>>()?;
        // A filter also holds the rows that were deleted, which in a table of sessions are most.
        let items = |stats: &&Stats| {
            stats.rows.map_or(stats.items, |rows| stats.items.min(rows + rows / 4))
        };
        let ranges = filters.iter().filter_map(|stats| stats.range);
        let stretches = ranges.filter_map(|range| {
            Some(Stretch { low: range.low, top: range.top?, items: range.items })
        });
        let dense = stretches.reduce(|all, one| Stretch {
            top: all.top.max(one.top),
            items: all.items + one.items,
            ..all
        });
        Some(Self { items: filters.iter().map(items).collect(), dense })
    }

    fn total(&self) -> u64 {
        self.items.iter().sum()
    }
}

/// Room for the adds that come in `period` at the pace since the last rebuild, as a share of its rows.
/// Without a period, the next rebuild is taken to be as far away as the last.
pub fn headroom(filters: &[Option<Stats>], period: Option<Duration>) -> f64 {
    let growth = |stats: &Stats| {
        let (rows, age) = (stats.rows?, stats.guard.as_ref()?.age.max(Duration::from_secs(1)));
        let added = stats.items.saturating_sub(rows) as f64 / rows.max(1) as f64;
        Some(added * period.unwrap_or(age).div_duration_f64(age) / NEARLY_FULL)
    };
    filters.iter().flatten().filter_map(growth).fold(LEAST_HEADROOM, f64::max).min(MOST_HEADROOM)
}

/// For one of `shards` filters that is to hold `items`, and `room` more unless the user says otherwise.
pub fn capacity(shape: &Shape, family: Family, shards: usize, items: u64, room: u64) -> u64 {
    // Shards are not quite even, so the manual's recipe adds 5%.
    let share =
        |total: u64| if shards == 1 { total } else { (total * 105 / 100).div_ceil(shards as u64) };
    let chosen = shape.capacity.map(share).filter(|&capacity| capacity >= items);
    let least = if family == Family::Cuckoo { LEAST_CUCKOO_CAPACITY } else { 1 };
    chosen.unwrap_or((items + room).max(LEAST_CAPACITY)).clamp(least, MOST_CAPACITY)
}

/// What stays the same through the passes of one rebuild.
pub struct Sizer<'a> {
    pub shape: &'a Shape,
    pub family: Family,
    pub old: &'a [Option<Stats>],
    pub headroom: f64,
    /// How full the new generation may be.
    pub fill_limit: f64,
}

#[derive(Debug, PartialEq)]
pub struct Plan {
    pub range: Option<RangeInclusive<i64>>,
    /// For each shard's items outside the range.
    pub capacities: Vec<u64>,
}

impl Sizer<'_> {
    pub fn plan(&self, estimate: &Estimate) -> Plan {
        let shards = estimate.items.len();
        let is_worth_a_range = |dense: &Stretch| {
            dense.items >= LEAST_RANGE_ITEMS.max(estimate.total() / 10)
                && dense.span().saturating_mul(shards as u64) < dense.items * SPARSEST
        };
        match estimate.dense.filter(is_worth_a_range) {
            Some(dense) if self.family == Family::Bloom => self.plan_with_range(estimate, dense),
            _ => {
                let capacity = |(&items, old): (&u64, &Option<Stats>)| {
                    // The user reserved it, perhaps for items yet to come.
                    let reserved = old
                        .as_ref()
                        .filter(|old| old.state == GuardState::NeverBuilt && old.layers == 1);
                    let reserved_room =
                        reserved.map_or(0, |old| old.capacity.saturating_sub(items));
                    let room = reserved_room.max((items as f64 * self.headroom) as u64);
                    let least = (items as f64 / self.fill_limit).ceil() as u64;
                    capacity(
                        self.shape,
                        self.family,
                        shards,
                        least,
                        (items + room).saturating_sub(least),
                    )
                };
                Plan {
                    range: None,
                    capacities: estimate.items.iter().zip(self.old).map(capacity).collect(),
                }
            }
        }
    }

    fn plan_with_range(&self, estimate: &Estimate, dense: Stretch) -> Plan {
        let chosen = self
            .shape
            .capacity
            .map_or(0.0, |capacity| capacity as f64 / estimate.total().max(1) as f64 - 1.0);
        let headroom = self.headroom.max(chosen);
        let room = ((dense.span() as f64 * headroom) as u64).max(LEAST_RANGE_ROOM);
        let others =
            estimate.total().saturating_sub(dense.items) as f64 / estimate.items.len() as f64;
        // Half of the least capacity is kept free, for shards that are uneven and for new strays.
        let capacity = ((others * (1.0 + headroom)) as u64 + LEAST_CAPACITY / 2)
            .clamp(LEAST_CAPACITY, MOST_CAPACITY);
        Plan {
            range: Some(dense.low..=dense.top.saturating_add_unsigned(room)),
            capacities: vec![capacity; estimate.items.len()],
        }
    }
}

impl Plan {
    /// Whether `other` is worth another scan.
    pub fn is_far_worse_than(&self, other: &Self) -> bool {
        (self.range.is_none() && other.range.is_some())
            || self.bits() > 2 * other.bits() + NEGLIGIBLE_BITS
    }

    fn bits(&self) -> u64 {
        let span = self.range.as_ref().map_or(0, |range| range.end().abs_diff(*range.start()));
        self.capacities.iter().map(|capacity| capacity * BITS_PER_ITEM + span).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::GuardStats;

    fn guard(rows: u64, items: u64, age: Duration) -> [Option<Stats>; 1] {
        let guard = Some(GuardStats { age, ..Default::default() });
        [Some(Stats {
            rows: Some(rows),
            items,
            state: GuardState::On,
            guard,
            ..Default::default()
        })]
    }

    fn plan(old: &[Option<Stats>], estimate: &Estimate) -> Plan {
        let (shape, headroom) = (&Shape::default(), headroom(old, Some(Duration::from_hours(6))));
        Sizer { shape, family: Family::Bloom, old, headroom, fill_limit: NEARLY_FULL }
            .plan(estimate)
    }

    fn next_capacity(old: [Option<Stats>; 1]) -> u64 {
        plan(&old, &Estimate::from_filters(&old).unwrap()).capacities[0]
    }

    #[test]
    fn headroom_follows_the_pace_of_adds_but_not_their_sum() {
        let hours = Duration::from_hours;
        assert_eq!(next_capacity(guard(100_000, 100_000, hours(6))), 110_000);
        assert!((135_000..140_000).contains(&next_capacity(guard(100_000, 105_000, hours(1)))));
        assert_eq!(next_capacity(guard(10_000, 900_000, hours(6))), 25_000);
    }

    #[test]
    fn dense_ids_get_a_range_with_room_above() {
        let estimate = |top| Estimate {
            items: vec![85_003],
            dense: Some(Stretch { low: 1, top, items: 85_000 }),
        };
        let dense = plan(&[None], &estimate(100_000));
        assert_eq!(dense, Plan { range: Some(1..=110_000), capacities: vec![1000] });
        let sparse = plan(&[None], &estimate(1_000_000));
        assert_eq!(sparse, Plan { range: None, capacities: vec![93_503] });
        assert!(sparse.is_far_worse_than(&dense) && !dense.is_far_worse_than(&sparse));
    }
}
