//! How many blocks a layer needs, and what error a given load leads to.
//!
//! Replicas repeat these sums and must reach the same geometry, so they use `libm`, whose
//! results do not depend on the platform.
//!
//! Two loads appear here. *Offered* items are all distinct items added. *Counted* items are
//! those that were not already false positives when they came, which is all a filter can see.

use std::cell::Cell;
use std::f64::consts::LN_2;

use libm::{exp, log, log1p, log2, pow, sqrt};

use super::block::{LANE_BITS, LANES, MAX_BITS};
use crate::filter::blocks::BLOCK_BYTES;
use crate::filter::hash::mix;

/// Stored format: one block lowers the error by at most this many halvings. By [`BlockModel`],
/// asking more of it costs over 1.05 times the textbook bits, because some blocks draw more items
/// than others.
const HALVINGS_PER_ROUND: f64 = 7.7;
/// Stored format: a margin on the items, for what the model leaves out. With it, the rates that
/// `tests/accuracy.rs` measures stay under those asked for.
const SAFETY: f64 = 1.004;
/// Stored format: a seed one standard deviation worse than the mean errs as if the layer held half
/// the square root of its items more. An *unlucky* seed is three such steps worse.
const BAD_LUCK: f64 = 1.5;
/// Stored format: five such steps, for the worst of millions of seeds.
const WORST_LUCK: f64 = 2.5;
/// Stored format: the most bits that bad luck may cost, over the textbook's for the rate. It keeps
/// large layers within 6% of the textbook.
const MAX_OVERHEAD: f64 = 1.059;

/// The shape of a layer: each item sets `bits` bits in each of `rounds` blocks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Geometry {
    pub blocks: u64,
    pub bits: u8,
    pub rounds: u8,
}

/// A layer that keeps to an error rate.
#[derive(Clone, Copy)]
pub struct Plan {
    pub geometry: Geometry,
    /// Counted items that it takes: its capacity, or fewer at rates where that many counted
    /// items would stand for far more offered ones.
    pub room: u64,
    /// Its error when full, with an unlucky seed. Rounding up to whole blocks can put even that
    /// well under the rate.
    pub error: f64,
}

/// What a layer is asked for.
#[derive(Clone, Copy, PartialEq)]
pub struct Requirements {
    pub capacity: u64,
    /// The error when full, as a mean over seeds.
    pub rate: f64,
    /// The error that an unlucky seed must not pass. This is what sizes a small layer. Where it
    /// is no higher than `rate`, it gets no more memory than [`MAX_OVERHEAD`] allows.
    pub ceiling: f64,
    /// The error that not even the worst seed may pass, whatever that costs.
    pub limit: Option<f64>,
}

/// Recent plans. Many filters are created with the same parameters, and a plan takes microseconds.
#[derive(Default)]
pub struct Plans([Cell<Option<(Requirements, Plan)>>; 32]);

/// The smallest layer that meets `requirements`.
pub fn plan(requirements: Requirements, recent: Option<&Plans>) -> Plan {
    let Some(Plans(recent)) = recent else { return compute_plan(requirements) };
    let slot =
        &recent[mix(requirements.capacity ^ requirements.rate.to_bits()) as usize % recent.len()];
    let known = slot.get().filter(|(known, _)| *known == requirements);
    let plan = known.map_or_else(|| compute_plan(requirements), |(_, plan)| plan);
    slot.set(Some((requirements, plan)));
    plan
}

fn compute_plan(Requirements { capacity, rate, ceiling, limit }: Requirements) -> Plan {
    let [rate, ceiling] = [rate, ceiling].map(|rate| rate.max(f64::MIN_POSITIVE));
    let rounds = (-log2(rate) / HALVINGS_PER_ROUND).ceil().max(1.0);
    let (bits, per_block) = densest_block(pow(rate, 1.0 / rounds));
    let blocks_for =
        |items: f64, per_block: f64| ((items + spread(rounds)) * rounds / per_block).ceil() as u64;
    let with_blocks = |blocks| Geometry { blocks, bits, rounds: rounds as u8 };

    // To count up to `capacity`, a layer needs room for the uncounted items too. It gets that if it
    // costs under 1%. At higher rates it is only made sure, by five standard deviations, to take
    // `capacity` offered items.
    let wanted = capacity as f64;
    let unseen = with_blocks(blocks_for(wanted, per_block)).uncounted_share(wanted * 1.01);
    let for_counted = wanted / (1.0 - unseen);
    let for_offered = wanted * 1.01 + 5.0 * sqrt(wanted * unseen);
    let offered = for_counted.min(for_offered);

    let with_luck = |luck: f64| offered * SAFETY + luck * sqrt(offered / rounds);
    let blocks_within = |items: f64, error: f64| {
        blocks_for(items, items_per_block(bits, pow(error.max(f64::MIN_POSITIVE), 1.0 / rounds)))
    };
    let unlucky = with_luck(BAD_LUCK);
    let mut for_unlucky = blocks_within(unlucky, ceiling);
    if ceiling <= rate {
        let textbook_blocks = wanted * -log2(rate) / LN_2 / (BLOCK_BYTES * 8) as f64;
        for_unlucky = for_unlucky.min((textbook_blocks * MAX_OVERHEAD) as u64);
    }
    let for_worst = limit.map_or(0, |limit| blocks_within(with_luck(WORST_LUCK), limit));
    let for_mean = blocks_for(offered * SAFETY, per_block);
    let geometry = with_blocks(for_mean.max(for_unlucky).max(for_worst));
    let room = if for_counted <= for_offered {
        capacity
    } else {
        capacity.min((offered * (1.0 - geometry.uncounted_share(offered))) as u64)
    };
    Plan { geometry, room, error: geometry.error(unlucky).min(ceiling) }
}

/// Items to add to the load of a layer with several rounds. All rounds see the same lucky or
/// unlucky layer, which in a layer of few blocks raises the mean error as one more item would.
fn spread(rounds: f64) -> f64 {
    if rounds > 1.0 { 2.0 } else { 0.0 }
}

/// The bits per item, and the mean items per block, that pack a block most densely at `rate`.
fn densest_block(rate: f64) -> (u8, f64) {
    let fewer = (-log2(rate)).clamp(1.0, f64::from(MAX_BITS - 1)) as u8;
    let [a, b] = [fewer, fewer + 1].map(|bits| (bits, items_per_block(bits, rate)));
    if a.1 >= b.1 { a } else { b }
}

fn items_per_block(bits: u8, rate: f64) -> f64 {
    let block = BlockModel::new(bits);
    let k = f64::from(bits);
    let unblocked = -log1p(-pow(rate, 1.0 / k)) * (BLOCK_BYTES * 8) as f64 / k;
    // Stored format: a bisection of ten steps, between bounds that hold for every rate.
    let (mut fits, mut overflows) = (unblocked * 0.85, unblocked * 1.01);
    for _ in 0..10 {
        let middle = (fits + overflows) / 2.0;
        if block.error(|touch| exp(-middle * touch)) <= rate {
            fits = middle;
        } else {
            overflows = middle;
        }
    }
    fits
}

/// The chance that a block has all `k` bits of an absent item, by inclusion and exclusion.
struct BlockModel {
    /// For each `i` up to `k`: ±C(k, i), and the chance that one item in the block sets any
    /// of `i` given bits in different lanes.
    terms: arrayvec::ArrayVec<(f64, f64), { MAX_BITS as usize + 1 }>,
}

impl BlockModel {
    fn new(bits: u8) -> Self {
        let choose =
            |n: u32, r: u32| (0..r).fold(1.0, |c, j| c * f64::from(n - j) / f64::from(j + 1));
        let k = u32::from(bits);
        let term = |i: u32| {
            let (mut touch, mut all_miss) = (0.0, 1.0);
            for shared in 0..=i {
                let chance = choose(i, shared) * choose(LANES - i, k - shared) / choose(LANES, k);
                touch += chance * (1.0 - all_miss);
                all_miss *= 1.0 - 1.0 / f64::from(LANE_BITS);
            }
            (if i.is_multiple_of(2) { choose(k, i) } else { -choose(k, i) }, touch)
        };
        Self { terms: (0..=k).map(term).collect() }
    }

    /// `all_clear` turns the chance that one item touches some bits into the chance that none did.
    fn error(&self, all_clear: impl Fn(f64) -> f64) -> f64 {
        let sum: f64 = self.terms.iter().map(|&(weight, touch)| weight * all_clear(touch)).sum();
        sum.clamp(0.0, 1.0)
    }
}

impl Geometry {
    pub fn bytes(self) -> u64 {
        self.blocks.saturating_mul(BLOCK_BYTES as u64)
    }

    /// The expected rate of false positives after `offered` items.
    pub fn error(self, offered: f64) -> f64 {
        self.error_curve()(offered)
    }

    fn error_curve(self) -> impl Fn(f64) -> f64 {
        let (block, rounds) = (BlockModel::new(self.bits), f64::from(self.rounds));
        move |offered| {
            if offered == 0.0 {
                return 0.0;
            }
            let placements = (offered + spread(rounds)) * rounds;
            let all_clear = |touch: f64| exp(placements * log1p(-touch / self.blocks as f64));
            pow(block.error(all_clear), rounds)
        }
    }

    /// The share of `offered` items that go uncounted: the mean error while they came, by
    /// Simpson's rule.
    fn uncounted_share(self, offered: f64) -> f64 {
        let error = self.error_curve();
        let points = [(4.0, 0.25), (2.0, 0.5), (4.0, 0.75), (1.0, 1.0)];
        points.iter().map(|(weight, part)| weight * error(offered * part)).sum::<f64>() / 12.0
    }

    /// About how many items were offered to a layer that counted `counted`.
    pub fn offered(self, counted: u64) -> f64 {
        let counted = counted as f64;
        (0..4).fold(counted, |offered, _| counted / (1.0 - self.uncounted_share(offered)))
    }

    /// About how many items were offered to a layer that has `ones` bits set.
    pub fn offered_for_ones(self, ones: u64) -> f64 {
        let all_bits = self.bytes() as f64 * 8.0;
        let per_item = f64::from(self.rounds) * log1p(-f64::from(self.bits) / all_bits);
        log(1.0 - ones as f64 / all_bits) / per_item
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(capacity: u64, rate: f64) -> Plan {
        super::plan(Requirements { capacity, rate, ceiling: rate, limit: None }, None)
    }

    #[test]
    fn layers_take_at_most_six_percent_over_the_textbook() {
        let capacity = 10_000_000;
        for step in 0..=600 {
            let rate = 0.5 * pow(2e-9, f64::from(step) / 600.0);
            let plan = plan(capacity, rate);
            let textbook = -log2(rate) / LN_2 * capacity as f64;
            let ratio = plan.geometry.bytes() as f64 * 8.0 / textbook;
            assert!(ratio <= 1.06, "{ratio} at rate {rate}");
            assert!(plan.geometry.error(plan.geometry.offered(plan.room)) <= rate, "rate {rate}");
        }
    }

    #[test]
    fn usual_rates_count_up_to_the_whole_capacity() {
        for rate in [0.03, 0.01, 1e-4, 1e-9] {
            for capacity in [1, 10, 100, 12_345, 5_000_000_000] {
                assert_eq!(plan(capacity, rate).room, capacity, "rate {rate}");
            }
        }
    }

    #[test]
    fn extreme_rates_give_usable_layers() {
        for rate in [f64::from_bits(1), 1e-300, 0.9, 1.0 - f64::EPSILON] {
            for capacity in [1, 1000, 1 << 40] {
                let Plan { geometry, room, error } = plan(capacity, rate);
                assert!(geometry.blocks >= 1 && geometry.rounds >= 1, "rate {rate}");
                assert!((1..=capacity).contains(&room) && error < 1.0, "rate {rate}");
            }
        }
    }
}
