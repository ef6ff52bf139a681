//! A Bloom filter that forgets: one generation for each quarter of the window.
//!
//! An item goes into the generation of the present quarter, which is searched until four more
//! quarters have passed. It therefore lasts between 1 and 1.25 windows. Reads skip expired
//! generations and only adds drop them, so a read never writes.
//!
//! A window keeps its own time, at a distance from the machine's clock. So its items last as long
//! on a machine whose clock is ahead of the writer's, and go on ageing after a clock is set back.

use super::bloom::Bloom;
use super::group::{Added, Mask, PerItem, find_in, first};
use super::hash::Hash;
use super::summary::any_of;
use super::{
    BloomSpec, Context, Encoding, Footprint, Forecast, Format, Kernel, Layout, Mover, Part,
};
use super::{MAX_CAPACITY, MAX_EXPANSION, MAX_WINDOW_SECONDS, ensure, is_error_rate};
use super::{Reader, Request, Resources, Result, ShortList, Sizing, Summary, WindowSpec, Writer};

/// Stored format: how many generations a window's length is divided into.
const QUARTERS: u64 = 4;
/// The present quarter has only begun, so one more is alive.
const MAX_GENERATIONS: u64 = QUARTERS + 1;
/// If the clock is set back by fewer milliseconds than this, the window waits for it to catch up.
const CLOCK_JITTER: u64 = 1000;

/// The [`WindowSpec`] is stored field by field, since its padding would make every key larger.
pub struct Window {
    /// Oldest first.
    generations: Box<[Generation]>,
    /// In milliseconds. The window's time never goes back before this.
    last_write: u64,
    /// How many milliseconds this machine's clock is ahead of the window's time. Each copy of a
    /// window has its own.
    pub clock_lead: i64,
    seed: u64,
    error: f64,
    capacity: u64,
    seconds: u32,
    idle_seconds: u32,
    expansion: u16,
    sizing: Sizing,
    refreshes: bool,
}

struct Generation {
    quarter: u64,
    /// Items whose latest add is in this generation.
    latest: u64,
    filter: Bloom,
}

impl Window {
    pub(super) fn new(spec: WindowSpec, resources: &mut dyn Resources) -> Result<Self> {
        let window = Self::empty(spec);
        // Generations are allocated as they begin, but a window that can never fit is refused now.
        let generation = Bloom::first_layer_bytes(window.generation_spec(0), resources);
        resources.grant(Request::new(0, generation.saturating_mul(MAX_GENERATIONS)))?;
        Ok(window)
    }

    fn empty(WindowSpec { bloom, seconds, refreshes, idle_seconds }: WindowSpec) -> Self {
        let BloomSpec { capacity, error, expansion, seed, sizing } = bloom;
        Self {
            generations: Box::default(),
            last_write: 0,
            clock_lead: 0,
            seed,
            error,
            capacity,
            seconds,
            idle_seconds,
            expansion,
            sizing,
            refreshes,
        }
    }

    /// What it was created with.
    #[inline]
    pub fn spec(&self) -> WindowSpec {
        let Self { capacity, error, expansion, seed, sizing, .. } = *self;
        let Self { seconds, refreshes, idle_seconds, .. } = *self;
        let bloom = BloomSpec { capacity, error, expansion, seed, sizing };
        WindowSpec { bloom, seconds, refreshes, idle_seconds }
    }

    /// The window's time when this machine's clock shows `clock`.
    #[inline]
    pub fn time_at(&self, clock: u64) -> u64 {
        clock.saturating_add_signed(self.clock_lead.saturating_neg()).max(self.last_write)
    }

    /// Notes that the window's time is `time` while this machine's clock shows `clock`.
    pub fn set_time(&mut self, clock: u64, time: u64) {
        self.clock_lead = clock.wrapping_sub(time.max(self.last_write)) as i64;
    }

    /// Makes time go on from the last add, if `clock` has been set back since.
    #[inline]
    pub fn allow_for_clock_reset(&mut self, clock: u64) {
        if self.time_at(clock + CLOCK_JITTER) == self.last_write {
            self.set_time(clock, self.last_write);
        }
    }

    /// Starts the generation for `now` at its least size. A replica does so where a limit made its
    /// primary do it.
    pub fn rotate_to_least_size(&mut self, now: u64, resources: &mut dyn Resources) -> Result<()> {
        if self.is_current(now) { Ok(()) } else { self.start_generation(now, 0, resources) }
    }

    pub(super) fn count_at(&self, now: u64) -> u64 {
        self.live_at(now).iter().map(|generation| generation.latest).fold(0, u64::saturating_add)
    }

    pub(super) fn estimated_error_at(&self, now: u64) -> f64 {
        any_of(self.live_at(now).iter().map(|generation| generation.filter.estimated_error()))
    }

    pub(super) fn summary_at(&self, now: u64) -> Summary {
        let layers =
            self.live_at(now).iter().flat_map(|generation| generation.filter.summary().layers);
        Summary {
            encoding: Encoding::Window,
            error: Some(self.error),
            capacity: self.capacity,
            items: self.count_at(now),
            expansion: self.expansion.into(),
            seed: Some(self.seed),
            window: Some(self.seconds.into()),
            ..Summary::of(layers)
        }
    }

    /// A generation for as many items as the previous one had. Stored format: with an eighth to
    /// spare, or steady traffic would make half of them grow.
    fn generation_spec(&self, previous_count: u64) -> BloomSpec {
        let expected = self.capacity.div_ceil(QUARTERS).max(previous_count);
        BloomSpec {
            capacity: (expected + expected / 8).min(MAX_CAPACITY),
            error: (self.error / MAX_GENERATIONS as f64).max(f64::MIN_POSITIVE),
            sizing: if self.sizing == Sizing::Format1 { Sizing::Format1 } else { Sizing::Quarter },
            ..self.spec().bloom
        }
    }

    #[inline]
    fn quarter_at(&self, now: u64) -> u64 {
        now.max(self.last_write) / (u64::from(self.seconds) * 1000 / QUARTERS)
    }

    /// Whether the newest generation is the one for `now`.
    #[inline]
    fn is_current(&self, now: u64) -> bool {
        self.generations.last().is_some_and(|last| last.quarter == self.quarter_at(now))
    }

    /// How many of the oldest generations have expired.
    fn expired_at(&self, now: u64) -> usize {
        let oldest = self.quarter_at(now).saturating_sub(QUARTERS);
        self.generations.partition_point(|generation| generation.quarter < oldest)
    }

    fn live_at(&self, now: u64) -> &[Generation] {
        &self.generations[self.expired_at(now)..]
    }

    fn find(&self, hashes: &[Hash], Context { kernel, now }: Context) -> Mask {
        find_in(self.live_at(now), first(hashes.len()), |generation, candidates| {
            generation.filter.find(hashes, candidates, kernel)
        })
    }

    /// Starts the generation for `now`, sized for as many items as the last quarter had. Tells
    /// whether it had to take its least size instead.
    #[cold]
    fn rotate(&mut self, now: u64, resources: &mut dyn Resources) -> Result<bool> {
        let previous =
            self.generations.last().filter(|last| last.quarter + 1 == self.quarter_at(now));
        let previous_count = previous.map_or(0, |last| last.filter.count());
        match self.start_generation(now, previous_count, resources) {
            Ok(()) => Ok(false),
            Err(_) => self.start_generation(now, 0, resources).map(|()| true),
        }
    }

    /// Appends the generation for `now` and drops the expired ones, or changes nothing.
    fn start_generation(
        &mut self,
        now: u64,
        previous_count: u64,
        resources: &mut dyn Resources,
    ) -> Result<()> {
        let (expired, live) = self.generations.split_at(self.expired_at(now));
        let (expired_count, freed) = (expired.len(), footprint_of(expired).taken);
        let filter = {
            let beside: &mut dyn Resources = &mut resources.beside(|| footprint_of(live).taken);
            Bloom::new(self.generation_spec(previous_count), &mut beside.replacing(freed))?
        };
        let newest = Generation { quarter: self.quarter_at(now), latest: 0, filter };
        let mut expired = std::mem::take(&mut self.generations).into_vec();
        self.generations = expired.drain(expired_count..).chain([newest]).collect();
        resources.discard(expired, freed);
        Ok(())
    }

    pub(super) fn decode(input: &mut Reader) -> Result<Self> {
        let (seed, error, expansion) = (input.u64()?, input.f64()?, input.u16()?);
        let (sizing, capacity, seconds) = (Sizing::decode(input)?, input.u64()?, input.u64()?);
        let (refreshes, idle_seconds) = match input.format {
            Format::One => (true, 0),
            Format::Two | Format::Three => (input.flag()?, input.u32()?),
        };
        let (last_write, count) = (input.u64()?, input.u8()?);
        ensure(
            is_error_rate(error) && (1..=MAX_EXPANSION).contains(&expansion),
            "bad error rate or expansion",
        )?;
        ensure((1..=MAX_CAPACITY).contains(&capacity), "bad capacity")?;
        ensure((1..=MAX_WINDOW_SECONDS).contains(&seconds), "bad window")?;
        ensure(u64::from(count) <= MAX_GENERATIONS, "too many generations")?;
        let mut generation = || {
            Ok(Generation {
                quarter: input.u64()?,
                latest: input.u64()?,
                filter: Bloom::decode(input)?,
            })
        };
        let generations = (0..count).map(|_| generation()).collect::<Result<_>>()?;
        let bloom = BloomSpec { capacity, error, expansion, seed, sizing };
        let spec = WindowSpec { bloom, seconds: seconds as u32, refreshes, idle_seconds };
        let window = Self { generations, last_write, ..Self::empty(spec) };
        let in_order =
            window.generations.is_sorted_by(|older, newer| older.quarter < newer.quarter);
        let ends_now = count == 0 || window.is_current(last_write);
        ensure(
            in_order && ends_now && window.expired_at(last_write) == 0,
            "generations out of order",
        )?;
        Ok(window)
    }
}

/// An item that an `older` generation holds is renewed, not new: it is answered with 0, and from
/// now on counted in the newest generation alone.
fn note_renewals(older: &mut [Generation], hashes: &[Hash], added: &mut Added, kernel: Kernel) {
    for generation in older.iter_mut().rev() {
        if added.new == 0 {
            break;
        }
        let renewed = generation.filter.find(hashes, added.new, kernel);
        generation.latest = generation.latest.saturating_sub(renewed.count_ones().into());
        added.new &= !renewed;
    }
}

impl Layout for Window {
    fn contains(&self, items: &[&[u8]], context: Context) -> Mask {
        let mut hashes = PerItem::new();
        Hash::each(items, self.seed, &mut hashes);
        self.find(&hashes, context)
    }

    fn add(
        &mut self,
        items: &[&[u8]],
        _: Mask,
        context @ Context { kernel, now }: Context,
        resources: &mut dyn Resources,
    ) -> Added {
        let mut hashes = PerItem::new();
        Hash::each(items, self.seed, &mut hashes);
        // Storing a known item again renews it, since it then lasts as long as this generation.
        let known = if self.refreshes { 0 } else { self.find(&hashes, context) };
        let (pending, mut added) = (first(items.len()) & !known, Added::default());
        if pending == 0 {
            return added;
        }
        let mut took_least_size = false;
        if !self.is_current(now) {
            match self.rotate(now, resources) {
                Ok(fell_back) => took_least_size = fell_back,
                Err(cause) => {
                    added.refuse_from(pending.trailing_zeros() as usize, items.len(), cause);
                    return added;
                }
            }
        }

        let (current, older) = self.generations.split_last_mut().expect("rotation leaves one");
        added = {
            let resources = &mut resources.beside(|| footprint_of(older).taken);
            Added { took_least_size, ..current.filter.insert(&hashes, pending, kernel, resources) }
        };
        current.latest = current.latest.saturating_add(added.new.count_ones().into());
        if self.refreshes {
            note_renewals(older, &hashes, &mut added, kernel);
        }
        if added.changed {
            self.last_write = self.last_write.max(now);
        }
        added
    }

    /// No limit stops this, since an empty window allocates nothing.
    fn emptied(&self, _: &mut dyn Resources) -> Result<Self> {
        Ok(Self::empty(self.spec()))
    }

    fn count(&self) -> u64 {
        self.count_at(self.last_write)
    }

    fn estimated_error(&self) -> f64 {
        self.estimated_error_at(self.last_write)
    }

    fn summary(&self) -> Summary {
        self.summary_at(self.last_write)
    }

    fn forecast(&self) -> Option<Forecast> {
        const LAYERS_EACH: usize = 3;
        let filters = self.generations.iter().map(|generation| &generation.filter);
        let large: Vec<_> = filters.filter_map(|filter| filter.prefetcher(LAYERS_EACH)).collect();
        let seed = self.seed;
        (!large.is_empty()).then(|| -> Forecast {
            Box::new(move |item| {
                let hash = Hash::of(item, seed);
                large.iter().for_each(|prefetch| prefetch(hash));
            })
        })
    }

    fn footprint(&self) -> Footprint {
        footprint_of(&self.generations)
    }

    fn relocate(&mut self, mover: &mut impl Mover) {
        mover.slice(&mut self.generations);
        self.generations.iter_mut().for_each(|generation| generation.filter.relocate(mover));
    }

    fn encode(&self, out: &mut Writer) {
        out.u64(self.seed).f64(self.error).u16(self.expansion).u8(self.sizing as u8);
        out.u64(self.capacity).u64(self.seconds.into()).flag(self.refreshes).u32(self.idle_seconds);
        out.u64(self.last_write).u8(self.generations.len() as u8);
        for generation in &self.generations {
            generation.filter.encode(out.u64(generation.quarter).u64(generation.latest));
        }
    }

    fn parts(&self) -> ShortList<&dyn Part> {
        self.generations.iter().flat_map(|generation| generation.filter.parts()).collect()
    }

    fn parts_mut(&mut self) -> ShortList<&mut dyn Part> {
        self.generations.iter_mut().flat_map(|generation| generation.filter.parts_mut()).collect()
    }
}

fn footprint_of(generations: &[Generation]) -> Footprint {
    let filters = generations.iter().map(|generation| generation.filter.footprint());
    Footprint::of_boxed(generations) + filters.sum()
}
