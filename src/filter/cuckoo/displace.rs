//! Making room in a table for an address whose two buckets are full.

use arrayvec::ArrayVec;

use super::shape::Address;
use super::slots::EMPTY;
use super::table::Table;
use crate::filter::group::PerItem;
use crate::filter::hash::{mix, scale};

/// Stored format: residents of a full bucket whose alternates are tried before one is evicted.
const LOOKAHEAD: usize = 4;
/// How far ahead displacements are prefetched. Nearly all end sooner.
const REHEARSED_STEPS: u64 = 8;

impl Table {
    /// The slots of `bucket` to try at this `step` of making room for `fingerprint`, each with its
    /// resident's other bucket.
    ///
    /// Those buckets all start loading before any is read, so that their misses overlap.
    #[inline(always)]
    fn moves(&self, bucket: u64, fingerprint: u64, step: u64) -> ArrayVec<(u64, u64), LOOKAHEAD> {
        let bucket_size = u64::from(self.shape.bucket_size);
        let start = scale(mix(bucket ^ (fingerprint << 8) ^ (step << 48)), bucket_size);
        let mut moves = ArrayVec::new();
        for offset in start..start + bucket_size.min(LOOKAHEAD as u64) {
            // The offset modulo the bucket's size, without a division.
            let wrapped = offset.min(offset.wrapping_sub(bucket_size));
            let slot = self.slots.first_of(bucket) + wrapped;
            let alternate = self.shape.address(bucket, self.slots.get(slot)).buckets[1];
            self.shape.prefetch(self.slots.data.region(), [alternate]);
            moves.push((slot, alternate));
        }
        moves
    }

    /// Moves residents aside until there is a slot for `address`, whose buckets are both full.
    #[inline(always)]
    pub(super) fn displace(&mut self, address: &Address, max_iterations: u16) {
        // What is `homeless` is a fingerprint and its count of extra copies.
        let (mut bucket, mut homeless) = (address.buckets[0], (address.fingerprint, 0));
        for step in 0..u64::from(max_iterations) {
            let moves = self.moves(bucket, homeless.0, step);
            for &(slot, alternate) in &moves {
                if let Some(free) = self.slots.find(alternate, EMPTY) {
                    let resident = self.exchange(slot, homeless);
                    self.exchange(free, resident);
                    self.occupied += 1;
                    return;
                }
            }
            homeless = self.exchange(moves[0].0, homeless);
            bucket = moves[0].1;
        }
        self.stash.add(self.shape.address(bucket, homeless.0).key(), 1 + homeless.1);
    }

    /// Rehearses [`displace`](Self::displace) for all `addresses` that will need it, a step of each
    /// at a time, so that their cache misses overlap.
    #[inline(always)]
    pub fn prefetch_moves(&self, addresses: &[Address]) {
        // Below three quarters of the capacity, too few addresses find both buckets full.
        let is_crowded = self.keys() * 4 > self.shape.capacity() * 3;
        if addresses.len() == 1 || !is_crowded || !self.slots.data.outgrows_cache() {
            return;
        }
        // Each walk is pushed and then taken back if it has ended: a branch would often mispredict.
        let mut walks = PerItem::new();
        for &Address { buckets, fingerprint } in addresses {
            walks.push((buckets[0], fingerprint));
            let has_place = self.slots.either_holds(buckets, EMPTY)
                | self.slots.either_holds(buckets, fingerprint);
            walks.truncate(walks.len() - usize::from(has_place));
        }
        for step in 0..REHEARSED_STEPS {
            let mut steps = PerItem::new();
            for (bucket, fingerprint) in walks.drain(..) {
                steps.push(self.moves(bucket, fingerprint, step));
            }
            // Waiting for a lone walk here would gain nothing.
            if steps.len() < 2 {
                break;
            }
            for moves in &steps {
                walks.push((moves[0].1, self.slots.get(moves[0].0)));
                let mut has_place = false;
                for &(_, alternate) in moves {
                    has_place |= self.slots.holds(alternate, EMPTY);
                }
                walks.truncate(walks.len() - usize::from(has_place));
            }
        }
    }
}
