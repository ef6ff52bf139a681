//! A Bloom filter that forgets: one generation for each quarter of the window.
//!
//! An item goes into the generation of the present quarter, which is searched until four more
//! quarters have passed. It therefore lasts between 1 and 1.25 windows. Reads skip expired
//! generations and only adds drop them, so a read never writes.

use super::bloom::Bloom;
use super::codec::{Reader, Writer};
use super::error::ensure;
use super::group::{Added, Mask, PerItem, find_in, first};
use super::hash::Hash;
use super::summary::any_of;
use super::{Allowance, BloomSpec, Buffer, Request, Result, Summary, discard};
use super::{MAX_CAPACITY, MAX_EXPANSION, MAX_WINDOW_SECONDS, is_error_rate};

const QUARTERS: u64 = 4;
const MAX_GENERATIONS: u64 = QUARTERS + 1;

pub struct Window {
    spec: BloomSpec,
    seconds: u64,
    /// In milliseconds. Time never runs back behind it.
    last_write: u64,
    /// Oldest first.
    generations: Vec<Generation>,
    /// How far this machine's clock was ahead of the writer's at the last write. Not stored.
    pub clock_lead: u64,
}

struct Generation {
    quarter: u64,
    /// Items whose latest add is in this generation.
    latest: u64,
    filter: Bloom,
}

impl Window {
    pub fn new(spec: BloomSpec, seconds: u64, allowance: Allowance) -> Result<Self> {
        let window = Self { spec, seconds, last_write: 0, generations: Vec::new(), clock_lead: 0 };
        // Generations are allocated as they begin, but a window that can never fit is refused now.
        let generation = Bloom::initial_bytes(window.generation_spec(0));
        allowance(Request::new(0, generation.saturating_mul(MAX_GENERATIONS)))?;
        Ok(window)
    }

    pub fn spec(&self) -> (BloomSpec, u64) {
        (self.spec, self.seconds)
    }

    /// An eighth to spare keeps steady traffic from growing every other generation.
    fn generation_spec(&self, previous_count: u64) -> BloomSpec {
        let expected = self.spec.capacity.div_ceil(QUARTERS).max(previous_count);
        BloomSpec {
            capacity: (expected + expected / 8).min(MAX_CAPACITY),
            error: (self.spec.error / MAX_GENERATIONS as f64).max(f64::MIN_POSITIVE),
            ..self.spec
        }
    }

    fn quarter_at(&self, now: u64) -> u64 {
        now.max(self.last_write) / (self.seconds * 1000 / QUARTERS)
    }

    fn expired_at(&self, now: u64) -> usize {
        let oldest = self.quarter_at(now).saturating_sub(QUARTERS);
        self.generations.partition_point(|generation| generation.quarter < oldest)
    }

    fn live_at(&self, now: u64) -> &[Generation] {
        &self.generations[self.expired_at(now)..]
    }

    pub fn contains(&self, items: &[&[u8]], now: u64) -> Mask {
        let mut hashes = PerItem::new();
        Hash::each(items, self.spec.seed, &mut hashes);
        find_in(self.live_at(now), first(items.len()), |generation, candidates| {
            generation.filter.find(&hashes, candidates)
        })
    }

    pub fn add(&mut self, items: &[&[u8]], now: u64, allowance: Allowance) -> Added {
        if let Err(cause) = self.rotate(now, allowance) {
            let mut added = Added::default();
            added.refuse_from(0, items.len(), cause);
            return added;
        }
        let mut hashes = PerItem::new();
        Hash::each(items, self.spec.seed, &mut hashes);
        let (current, older) = self.generations.split_last_mut().expect("rotation leaves one");

        // A known item is stored again all the same, or it would expire with its old generation.
        let mut added = current
            .filter
            .insert(&hashes, &mut |request| allowance(request.beside(bytes_of(older))));
        current.latest = current.latest.saturating_add(added.new.count_ones().into());
        for generation in older.iter_mut().rev() {
            if added.new == 0 {
                break;
            }
            let renewed = generation.filter.find(&hashes, added.new);
            generation.latest = generation.latest.saturating_sub(renewed.count_ones().into());
            added.new &= !renewed;
        }
        if added.changed {
            self.last_write = self.last_write.max(now);
        }
        added
    }

    /// Makes the last generation the one for `now`, and drops the expired ones.
    fn rotate(&mut self, now: u64, allowance: Allowance) -> Result<()> {
        let quarter = self.quarter_at(now);
        let previous_count = match self.generations.last() {
            Some(last) if last.quarter == quarter => return Ok(()),
            Some(last) if last.quarter + 1 == quarter => last.filter.count(),
            _ => 0,
        };
        let (expired, live) = self.generations.split_at(self.expired_at(now));
        let (freed, held) = (bytes_of(expired), bytes_of(live));
        let spec = self.generation_spec(previous_count);
        let filter =
            Bloom::new(spec, &mut |request| allowance(request.beside(held).replacing(freed)))?;
        for expired in self.generations.drain(..self.expired_at(now)) {
            let bytes = expired.filter.heap_bytes();
            discard(expired, bytes);
        }
        self.generations.push(Generation { quarter, latest: 0, filter });
        Ok(())
    }

    pub fn count(&self, now: u64) -> u64 {
        self.live_at(now).iter().map(|generation| generation.latest).fold(0, u64::saturating_add)
    }

    pub fn heap_bytes(&self) -> u64 {
        size_of::<Self>() as u64 + bytes_of(&self.generations)
    }

    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.generations.iter().flat_map(|generation| generation.filter.buffers())
    }

    pub fn buffers_mut(&mut self) -> impl Iterator<Item = &mut Buffer> {
        self.generations.iter_mut().flat_map(|generation| generation.filter.buffers_mut())
    }

    pub fn estimated_error(&self, now: u64) -> f64 {
        any_of(self.live_at(now).iter().map(|generation| generation.filter.estimated_error()))
    }

    pub fn summary(&self, now: u64) -> Summary {
        let layers =
            self.live_at(now).iter().flat_map(|generation| generation.filter.summary().layers);
        Summary {
            error: Some(self.spec.error),
            capacity: self.spec.capacity,
            items: self.count(now),
            expansion: self.spec.expansion.into(),
            seed: Some(self.spec.seed),
            window: Some(self.seconds),
            ..Summary::of(layers)
        }
    }

    pub fn encode(&self, out: &mut Writer) {
        let BloomSpec { capacity, error, expansion, seed } = self.spec;
        out.u64(seed).f64(error).u16(expansion).u64(capacity).u64(self.seconds);
        out.u64(self.last_write).u8(self.generations.len() as u8);
        for generation in &self.generations {
            generation.filter.encode(out.u64(generation.quarter).u64(generation.latest));
        }
    }

    pub fn decode(input: &mut Reader) -> Result<Self> {
        let (seed, error, expansion, capacity) =
            (input.u64()?, input.f64()?, input.u16()?, input.u64()?);
        let (seconds, last_write, count) = (input.u64()?, input.u64()?, input.u8()?);
        ensure(
            is_error_rate(error) && (1..=MAX_EXPANSION).contains(&expansion),
            "bad error rate or expansion",
        )?;
        ensure((1..=MAX_CAPACITY).contains(&capacity), "bad capacity")?;
        ensure((1..=MAX_WINDOW_SECONDS).contains(&seconds), "bad window")?;
        ensure(u64::from(count) <= MAX_GENERATIONS, "too many generations")?;
        let spec = BloomSpec { capacity, error, expansion, seed };
        let mut window = Self { spec, seconds, last_write, generations: Vec::new(), clock_lead: 0 };
        for _ in 0..count {
            let (quarter, latest, filter) = (input.u64()?, input.u64()?, Bloom::decode(input)?);
            let in_order = window.generations.last().is_none_or(|last| last.quarter < quarter);
            ensure(in_order && quarter <= window.quarter_at(0), "generations out of order")?;
            window.generations.push(Generation { quarter, latest, filter });
        }
        let present =
            window.generations.last().is_none_or(|last| last.quarter == window.quarter_at(0));
        ensure(present && window.expired_at(0) == 0, "generations out of order")?;
        Ok(window)
    }
}

fn bytes_of(generations: &[Generation]) -> u64 {
    let filters = generations.iter().map(|generation| generation.filter.heap_bytes());
    size_of_val(generations) as u64 + filters.sum::<u64>()
}
