//! One layer of RedisBloom's cuckoo filter: a power of two of buckets with one-byte slots.

use crate::filter::Forecast;
use crate::filter::group::{Mask, positions};
use crate::filter::storage::Buffer;

pub const EMPTY: u8 = 0;

pub struct Layer {
    pub data: Buffer,
    pub buckets: u64,
    pub bucket_size: usize,
}

/// A fingerprint, and a number that reduces to one of its buckets in any layer.
#[derive(Clone, Copy)]
pub struct Hash {
    pub place: u64,
    pub fingerprint: u8,
}

impl Hash {
    #[inline(always)]
    pub fn of(item: &[u8]) -> Self {
        let place = murmur2::murmur64a(item, 0);
        Self { place, fingerprint: (place % 255) as u8 + 1 }
    }

    #[inline(always)]
    fn bucket_among(self, buckets: u64) -> usize {
        (self.place & (buckets - 1)) as usize
    }

    #[inline(always)]
    fn alternate(self) -> Self {
        Self { place: self.place ^ (u64::from(self.fingerprint) * 0x5bd1_e995), ..self }
    }
}

impl Layer {
    pub fn new(data: Buffer, bucket_size: u8) -> Self {
        Self {
            buckets: data.size() / u64::from(bucket_size),
            bucket_size: bucket_size.into(),
            data,
        }
    }

    #[inline(always)]
    pub fn buckets_of(&self, hash: Hash) -> [usize; 2] {
        [hash, hash.alternate()].map(|hash| hash.bucket_among(self.buckets))
    }

    #[inline(always)]
    fn first_slot(&self, hash: Hash) -> usize {
        hash.bucket_among(self.buckets) * self.bucket_size
    }

    pub fn forecast(&self) -> Forecast {
        let (slots, buckets, bucket_size) = (self.data.region(), self.buckets, self.bucket_size);
        Box::new(move |item| {
            let hash = Hash::of(item);
            for hash in [hash, hash.alternate()] {
                slots.prefetch(hash.bucket_among(buckets) * bucket_size);
            }
        })
    }

    #[inline(always)]
    fn bucket(&self, hash: Hash) -> &[u8] {
        &self.data[self.first_slot(hash)..][..self.bucket_size]
    }

    #[inline(always)]
    fn find_in_bucket(&self, hash: Hash, value: u8) -> Option<usize> {
        self.bucket(hash)
            .iter()
            .position(|&slot| slot == value)
            .map(|offset| self.first_slot(hash) + offset)
    }

    /// The first slot that holds `value` in either bucket of `hash`.
    #[inline(always)]
    pub fn find(&self, hash: Hash, value: u8) -> Option<usize> {
        self.find_in_bucket(hash, value).or_else(|| self.find_in_bucket(hash.alternate(), value))
    }

    /// Replaces the first `old` in either bucket of `hash`, if there is one.
    #[inline(always)]
    pub fn replace(&mut self, hash: Hash, old: u8, new: u8) -> bool {
        let Some(slot) = self.find(hash, old) else { return false };
        self.data[slot] = new;
        true
    }

    pub fn count(&self, hash: Hash) -> usize {
        let in_bucket =
            |hash: Hash| self.bucket(hash).iter().filter(|&&slot| slot == hash.fingerprint).count();
        in_bucket(hash) + in_bucket(hash.alternate())
    }

    #[inline(always)]
    pub fn prefetch(&self, hashes: &[Hash], items: Mask) {
        if self.data.outgrows_cache() {
            for item in positions(items) {
                self.data.region().prefetch(self.first_slot(hashes[item]));
                self.data.region().prefetch(self.first_slot(hashes[item].alternate()));
            }
        }
    }

    /// Displaces residents to make room, or leaves the layer as it was.
    pub fn displace(&mut self, mut held: Hash, max_iterations: u16) -> bool {
        let rounds = 0..usize::from(max_iterations);
        for round in rounds.clone() {
            self.swap(&mut held, round);
            held = held.alternate();
            if let Some(free) = self.find_in_bucket(held, EMPTY) {
                self.data[free] = held.fingerprint;
                return true;
            }
        }
        // No room was found, so every move is undone.
        for round in rounds.rev() {
            held = held.alternate();
            self.swap(&mut held, round);
        }
        false
    }

    fn swap(&mut self, held: &mut Hash, round: usize) {
        let slot = self.first_slot(*held) + round % self.bucket_size;
        std::mem::swap(&mut held.fingerprint, &mut self.data[slot]);
    }
}
