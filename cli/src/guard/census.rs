//! Counts a source's items, and finds the stretch in which its integers lie densely.

use std::ops::RangeInclusive;

use crate::source::Piece;

/// A range takes less memory than a Bloom filter once it holds one integer in this many.
pub const SPARSEST: u64 = 5;
/// Integers that agree in this many leading bits are counted together.
const LEADING_BITS: u32 = 10;

/// A stretch of integers, and how many of them are items.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stretch {
    pub low: i64,
    pub top: i64,
    pub items: u64,
}

impl Stretch {
    pub fn span(self) -> u64 {
        self.top.abs_diff(self.low) + 1
    }

    fn join(self, other: Self) -> Self {
        if self.items == 0 {
            return other;
        }
        Self {
            low: self.low.min(other.low),
            top: self.top.max(other.top),
            items: self.items + other.items,
        }
    }
}

pub struct Census {
    /// For each shard, repeats included.
    pub rows: Vec<u64>,
    /// How many of those lie in `range`.
    pub in_range: Vec<u64>,
    range: Option<RangeInclusive<i64>>,
    /// In order. They widen with their integers, so that a stray 2^62 does not blur the rest.
    buckets: Vec<Stretch>,
}

impl Census {
    pub fn new(shards: usize, range: Option<RangeInclusive<i64>>) -> Self {
        let buckets = vec![Stretch::default(); bucket_of(i64::MAX) + 1];
        Self { rows: vec![0; shards], in_range: vec![0; shards], range, buckets }
    }

    pub fn count(&mut self, piece: &Piece) {
        self.rows[piece.shard] += piece.count();
        for integer in piece.lines().filter_map(natural_number) {
            let bucket = &mut self.buckets[bucket_of(integer)];
            *bucket = bucket.join(Stretch { low: integer, top: integer, items: 1 });
            self.in_range[piece.shard] +=
                u64::from(self.range.as_ref().is_some_and(|range| range.contains(&integer)));
        }
    }

    /// The stretch for which a range saves most, if the rows held this many `distinct` items. Each
    /// shard would need the whole range.
    pub fn densest(&self, distinct: u64) -> Option<Stretch> {
        let distinct_share = distinct as f64 / self.rows.iter().sum::<u64>() as f64;
        let saving = |stretch: Stretch| {
            (stretch.items * SPARSEST) as f64 - stretch.span() as f64 * self.rows.len() as f64
        };
        // Kadane's algorithm: a run goes on for as long as that beats starting afresh.
        let mut run = Stretch::default();
        let runs = self.buckets.iter().filter(|bucket| bucket.items > 0).map(|&bucket| {
            let items = ((bucket.items as f64 * distinct_share).ceil() as u64).min(bucket.span());
            let bucket = Stretch { items, ..bucket };
            run = if saving(run.join(bucket)) > saving(bucket) { run.join(bucket) } else { bucket };
            run
        });
        runs.max_by(|&a, &b| saving(a).total_cmp(&saving(b))).filter(|&best| saving(best) > 0.0)
    }
}

fn bucket_of(integer: i64) -> usize {
    let shift = integer.cast_unsigned().bit_width().saturating_sub(LEADING_BITS);
    ((shift as usize) << (LEADING_BITS - 1)) + (integer >> shift) as usize
}

/// The integer that an item spells in the one way that a range takes, unless it is negative.
pub fn natural_number(item: &[u8]) -> Option<i64> {
    // Nineteen digits cannot overflow a u64.
    if !matches!(item, [b'0'] | [b'1'..=b'9', ..]) || item.len() > 19 {
        return None;
    }
    let number = item.iter().try_fold(0, |number: u64, byte| {
        byte.is_ascii_digit().then(|| number * 10 + u64::from(byte - b'0'))
    });
    number?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shards::Shards;

    fn densest(
        ids: impl Iterator<Item = i64>,
        shards: u32,
        distinct: Option<u64>,
    ) -> Option<Stretch> {
        let mut census = Census::new(shards as usize, None);
        for piece in Piece::pack(ids.map(|id| id.to_string()), Shards(Some(shards))) {
            census.count(&piece);
        }
        census.densest(distinct.unwrap_or(census.rows.iter().sum()))
    }

    #[test]
    fn strays_do_not_stretch_the_range() {
        for low in [1, 1_000_000_000_000] {
            let ids = (low..low + 20_000).chain([-1, low + 90_000_000_000, 1 << 62, i64::MAX]);
            assert_eq!(
                densest(ids, 1, None),
                Some(Stretch { low, top: low + 19_999, items: 20_000 })
            );
        }
    }

    #[test]
    fn shards_and_repeats_make_ids_sparser() {
        let ids = || (10_000..40_000).step_by(3);
        assert_eq!(densest(ids(), 1, None).map(|stretch| stretch.items), Some(10_000));
        assert!(densest(ids(), 2, None).is_none_or(|stretch| stretch.items < 10));
        let repeated = (10_000..40_000).step_by(30).cycle().take(20_000);
        assert!(densest(repeated, 1, Some(1000)).is_none_or(|stretch| stretch.items < 10));
    }

    #[test]
    fn only_the_plain_spelling_is_a_number() {
        for item in
            ["", "007", "+7", "-7", "7 ", "7.0", "9223372036854775808", "99999999999999999999"]
        {
            assert_eq!(natural_number(item.as_bytes()), None, "{item}");
        }
        assert_eq!(natural_number(b"0"), Some(0));
        assert_eq!(natural_number(b"9223372036854775807"), Some(i64::MAX));
    }
}
