//! Everything stored under one key: a filter, whether it can guard, and any work under way.

use super::codec::{Loading, Part, Reader, Writer};
use super::error::ensure;
use super::group::{Added, Deleted, Mask};
use super::layout::List;
use super::{Allowance, Buffer, Filter, MustCompact, Result, Spec};

/// The value of a key.
pub struct Entry {
    live: Filter,
    /// Boxed as one, since most keys have neither and small keys should stay small.
    pending: Option<Box<Pending>>,
    /// The filter was committed by a rebuild and has taken every add since.
    guards: bool,
}

#[derive(Default)]
struct Pending {
    rebuild: Option<Rebuild>,
    loading: Option<Loading>,
}

/// The generation that will replace the live filter.
pub struct Rebuild {
    /// Names this rebuild, so that a stale worker cannot feed or commit another.
    pub token: u64,
    /// Always a native Bloom or cuckoo filter.
    pub next: Filter,
}

impl Entry {
    /// A key that holds `filter` and does not guard.
    pub fn new(filter: Filter) -> Self {
        Self { live: filter, pending: None, guards: false }
    }

    /// The filter that answers reads.
    #[inline]
    pub fn filter(&self) -> &Filter {
        &self.live
    }

    /// Whether "absent" can be believed.
    pub fn guards(&self) -> bool {
        self.guards
    }

    /// The rebuild under way.
    #[inline]
    pub fn rebuild(&self) -> Option<&Rebuild> {
        self.pending.as_ref()?.rebuild.as_ref()
    }

    /// Whether chunks are still missing. Such an entry must not be read or changed.
    #[inline]
    pub fn is_loading(&self) -> bool {
        self.loading().is_some()
    }

    /// Whether RedisBloom's own formats can hold all of this entry.
    pub fn is_plain_import(&self) -> bool {
        self.live.is_imported() && self.pending.is_none()
    }

    #[inline]
    pub(super) fn loading(&self) -> Option<&Loading> {
        self.pending.as_ref()?.loading.as_ref()
    }

    pub(super) fn replace_loading(&mut self, loading: Option<Loading>) -> Option<Loading> {
        self.edit_pending(|pending| std::mem::replace(&mut pending.loading, loading))
    }

    fn edit_pending<T>(&mut self, edit: impl FnOnce(&mut Pending) -> T) -> T {
        let result = edit(self.pending.get_or_insert_default());
        self.pending.take_if(|pending| pending.rebuild.is_none() && pending.loading.is_none());
        result
    }

    /// Adds a group to the live filter and to a rebuild, as [`Filter::add`] does.
    ///
    /// A refusal ends the guard. A rebuild that refuses is dropped, since committing it would
    /// lose items.
    #[inline(always)]
    pub fn add(
        &mut self,
        items: &[&[u8]],
        if_absent: Mask,
        now: u64,
        allowance: Allowance,
    ) -> Added {
        let mut added = match self.rebuild() {
            None => self.live.add(items, if_absent, now, allowance),
            Some(_) => self.add_to_both(items, if_absent, allowance),
        };
        if added.refused != 0 {
            added.changed |= self.end_guard();
        }
        added
    }

    fn add_to_both(&mut self, items: &[&[u8]], if_absent: Mask, allowance: Allowance) -> Added {
        let next = self.pending.iter().flat_map(|pending| &pending.rebuild);
        let mut added = self.live.add(items, if_absent, 0, &mut |request| {
            allowance(request.beside(next.clone().map(|rebuild| rebuild.next.heap_bytes()).sum()))
        });
        // Whoever is told "added" may delete the item later, so it needs a copy of its own.
        let fed = self.feed_rebuild(items, if_absent & !added.new & !added.refused, allowance);
        added.changed |= fed.changed;
        added.growths += fed.growths;
        added
    }

    /// As [`add`](Self::add), with the live filter taken to refuse the items in `refused`.
    #[cold]
    pub fn add_refusing(
        &mut self,
        refused: Mask,
        items: &[&[u8]],
        if_absent: Mask,
        now: u64,
        allowance: Allowance,
    ) -> Added {
        let mut all = Added::default();
        for (position, item) in items.chunks(1).enumerate() {
            let one = if refused >> position & 1 == 0 {
                self.add(item, if_absent >> position & 1, now, allowance)
            } else {
                let Added { changed, growths, .. } = self.feed_rebuild(item, 0, allowance);
                let changed = changed | self.end_guard();
                Added { refused: 1, changed, growths, ..Added::default() }
            };
            all.append(one, position);
        }
        all
    }

    /// Adds a group to the rebuild alone, if there is one, and drops the rebuild if it refuses.
    pub fn feed_rebuild(
        &mut self,
        items: &[&[u8]],
        if_absent: Mask,
        allowance: Allowance,
    ) -> Added {
        let Some(Pending { rebuild: Some(Rebuild { next, .. }), .. }) = self.pending.as_deref_mut()
        else {
            return Added::default();
        };
        let live = &self.live;
        let added = next
            .add(items, if_absent, 0, &mut |request| allowance(request.beside(live.heap_bytes())));
        if added.refused != 0 {
            self.abort_rebuild();
        }
        added
    }

    /// Deletes from the live filter only: a rebuild may not have the items yet.
    pub fn delete(&mut self, items: &[&[u8]], must_compact: MustCompact) -> Deleted {
        self.live.delete(items, must_compact)
    }

    /// Gives memory back after deletes, and tells whether anything changed.
    pub fn compact(&mut self) -> bool {
        self.live.compact()
    }

    /// Starts a rebuild into a filter of `spec`.
    pub fn begin_rebuild(&mut self, spec: Spec, token: u64, allowance: Allowance) -> Result<()> {
        let next =
            Filter::new(spec, &mut |request| allowance(request.beside(self.live.heap_bytes())))?;
        self.edit_pending(|pending| pending.rebuild = Some(Rebuild { token, next }));
        Ok(())
    }

    /// Makes the rebuilt filter the live one, and lets it guard.
    pub fn commit_rebuild(&mut self) {
        if let Some(rebuild) = self.edit_pending(|pending| pending.rebuild.take()) {
            self.replace_filter(rebuild.next);
            self.guards = true;
        }
    }

    /// Drops the rebuild, and tells whether there was one.
    pub fn abort_rebuild(&mut self) -> bool {
        self.edit_pending(|pending| pending.rebuild.take())
            .map(|rebuild| rebuild.next.discard())
            .is_some()
    }

    /// Ends the guard and any rebuild, which may lack the same items. Tells whether there was either.
    pub fn distrust(&mut self) -> bool {
        self.abort_rebuild() | self.end_guard()
    }

    fn end_guard(&mut self) -> bool {
        std::mem::take(&mut self.guards)
    }

    /// Empties the filter and ends any guard and rebuild. Tells whether anything changed.
    pub fn clear(&mut self, allowance: Allowance) -> Result<bool> {
        // No limit stops a clear that only frees, and an empty window allocates nothing.
        let (freed, is_window) = (self.live.heap_bytes(), self.live.is_window());
        let emptied = self.live.emptied(&mut |request| {
            if is_window || request.wanted <= freed { Ok(()) } else { allowance(request) }
        })?;
        let differs = self.live.count(0) > 0 || emptied.heap_bytes() != freed;
        if differs {
            self.replace_filter(emptied);
        }
        Ok(differs | self.distrust())
    }

    /// Puts `filter` in place of the live one.
    pub fn replace_filter(&mut self, filter: Filter) {
        std::mem::replace(&mut self.live, filter).discard();
    }

    /// Notes how far this machine's clock is ahead of the one that writes to a window.
    pub fn set_clock_lead(&mut self, milliseconds: u64) {
        if let Filter::Window(window) = &mut self.live {
            window.clock_lead = milliseconds;
        }
    }

    pub(super) fn finish_loading(&mut self) {
        for filter in self.filters_mut() {
            if let Filter::Cuckoo(filter) = filter {
                filter.recount_grown_tables();
            }
        }
    }

    pub(super) fn filter_mut(&mut self) -> &mut Filter {
        &mut self.live
    }

    fn filters(&self) -> impl Iterator<Item = &Filter> {
        std::iter::once(&self.live).chain(self.rebuild().map(|rebuild| &rebuild.next))
    }

    fn filters_mut(&mut self) -> impl Iterator<Item = &mut Filter> {
        let next = self.pending.as_mut().and_then(|pending| pending.rebuild.as_mut());
        std::iter::once(&mut self.live).chain(next.map(|rebuild| &mut rebuild.next))
    }

    /// The memory asked of the allocator, before its rounding.
    pub fn bytes(&self) -> u64 {
        let own = size_of::<Self>() + self.pending.as_deref().map_or(0, size_of_val);
        own as u64 + self.filters().map(Filter::heap_bytes).sum::<u64>()
    }

    /// The allocations that hold bits and slots.
    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.filters().flat_map(Filter::buffers)
    }

    /// The allocations that hold bits and slots, to be moved.
    pub fn buffers_mut(&mut self) -> impl Iterator<Item = &mut Buffer> {
        self.filters_mut().flat_map(Filter::buffers_mut)
    }

    pub(super) fn parts(&self) -> List<&dyn Part> {
        self.filters().flat_map(Filter::parts).collect()
    }

    pub(super) fn parts_mut(&mut self) -> List<&mut dyn Part> {
        self.filters_mut().flat_map(Filter::parts_mut).collect()
    }

    pub(super) fn encode(&self, out: &mut Writer) {
        out.flag(self.guards).flag(self.rebuild().is_some());
        self.live.encode(out);
        if let Some(Rebuild { token, next }) = self.rebuild() {
            next.encode(out.u64(*token));
        }
    }

    pub(super) fn decode(input: &mut Reader) -> Result<Self> {
        let (guards, rebuilding) = (input.flag()?, input.flag()?);
        let mut entry = Self { guards, ..Self::new(Filter::decode(input)?) };
        let is_rebuilt = |filter: &Filter| matches!(filter, Filter::Bloom(_) | Filter::Cuckoo(_));
        ensure(!guards || is_rebuilt(&entry.live), "this layout cannot guard")?;
        if rebuilding {
            let (token, next) = (input.u64()?, Filter::decode(input)?);
            let follows = next.family() == entry.live.family() && !entry.live.is_window();
            ensure(is_rebuilt(&next) && follows, "bad rebuild")?;
            entry.edit_pending(|pending| pending.rebuild = Some(Rebuild { token, next }));
        }
        Ok(entry)
    }
}

// With its list of hashes and the server's own share, a small key then takes under 320 bytes.
const _: () = assert!(size_of::<Entry>() <= 96);
