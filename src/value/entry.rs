//! Everything stored under one key, and every way in which it changes.

use std::cell::Cell;

use super::load::Loading;
use super::{Guard, Proof, Reason, Rebuild, Terms};
use crate::filter::group::{Added, Deleted, Mask};
use crate::filter::{Compaction, Context, Filter, Footprint, Layout, Mover, Resources, Result};
use crate::filter::{Spec, Window};

/// The value of a key.
pub struct Entry {
    pub(super) live: Filter,
    /// Boxed as one, since most keys have none of it and small keys should stay small.
    pub(super) extra: Option<Box<Extra>>,
    /// A random number that running dumps carry. A change that would spoil them resets it to 0.
    revision: Cell<u32>,
    /// The bytes at the last [`recount`](Self::recount), as a float so that four bytes hold any size.
    counted: f32,
}

// A small key is then one allocation of this size class.
const _: () = assert!(size_of::<Entry>() <= 96);

#[derive(Default)]
pub(super) struct Extra {
    pub guard: Option<Guard>,
    pub rebuild: Option<Box<Rebuild>>,
    pub loading: Option<Box<Loading>>,
}

impl Entry {
    /// A key that holds `filter` and does not guard.
    #[inline]
    pub fn new(filter: Filter) -> Self {
        Self { live: filter, extra: None, revision: Cell::new(0), counted: 0.0 }
    }

    /// The filter that answers reads.
    #[inline]
    pub fn filter(&self) -> &Filter {
        &self.live
    }

    /// The live filter, if it is a window, to keep its time.
    #[inline]
    pub fn window_mut(&mut self) -> Option<&mut Window> {
        self.live.as_window_mut()
    }

    /// The guard, on or off, if a rebuild has ever been committed.
    #[inline]
    pub fn guard(&self) -> Option<&Guard> {
        self.extra.as_ref()?.guard.as_ref()
    }

    /// The same, to change.
    pub fn guard_mut(&mut self) -> Option<&mut Guard> {
        self.extra.as_mut()?.guard.as_mut()
    }

    /// The guard's proof, which may yet be too old, or the reason why there is none.
    #[inline]
    pub fn proof(&self) -> std::result::Result<&Proof, Reason> {
        self.guard().ok_or(Reason::NeverBuilt)?.claim.proof()
    }

    /// The rebuild, even if its claim has ended.
    #[inline]
    pub fn rebuild(&self) -> Option<&Rebuild> {
        self.extra.as_ref()?.rebuild.as_deref()
    }

    /// The same, to change.
    pub fn rebuild_mut(&mut self) -> Option<&mut Rebuild> {
        self.extra.as_mut()?.rebuild.as_deref_mut()
    }

    /// The rebuild, if committing it would turn the guard on.
    pub fn trusted_rebuild(&self) -> Option<&Rebuild> {
        self.rebuild().filter(|rebuild| rebuild.claim.proof().is_ok())
    }

    /// Whether chunks are still missing. Such an entry must not be read or changed.
    #[inline]
    pub fn is_loading(&self) -> bool {
        self.loading().is_some()
    }

    #[inline]
    pub(super) fn loading(&self) -> Option<&Loading> {
        self.extra.as_ref()?.loading.as_deref()
    }

    pub(super) fn edit_extra<T>(&mut self, edit: impl FnOnce(&mut Extra) -> T) -> T {
        let result = edit(self.extra.get_or_insert_default());
        if let Some(Extra { guard: None, rebuild: None, loading: None }) = self.extra.as_deref() {
            self.extra = None;
        }
        result
    }

    /// A number that stays the same for as long as pieces read from the filter fit together.
    pub fn revision(&self) -> u32 {
        if self.revision.get() == 0 {
            self.revision.set(rand::random_range(1..=u32::MAX));
        }
        self.revision.get()
    }

    #[inline(always)]
    fn spoil_dumps_if(&mut self, spoils: bool) {
        if spoils {
            self.revision.set(0);
        }
    }

    /// Adds a group to the live filter and to a rebuild, as [`Layout::add`] does.
    ///
    /// A refusal ends the guard. A rebuild that refuses is dropped, since committing it would
    /// lose items.
    #[inline(always)]
    pub fn add(
        &mut self,
        items: &[&[u8]],
        if_absent: Mask,
        context: Context,
        resources: &mut dyn Resources,
    ) -> Added {
        let mut added = match self.rebuild() {
            None => self.live.add(items, if_absent, context, resources),
            Some(_) => self.add_to_both(items, if_absent, context, resources),
        };
        self.spoil_dumps_if(
            added.spoils_dumps || (added.changed && !self.live.adds_move_nothing()),
        );
        if added.refused != 0 {
            added.changed |= self.end_guard(Reason::RefusedAdd);
        }
        added
    }

    fn add_to_both(
        &mut self,
        items: &[&[u8]],
        if_absent: Mask,
        context: Context,
        resources: &mut dyn Resources,
    ) -> Added {
        let rebuild = self.extra.as_ref().and_then(|extra| extra.rebuild.as_ref());
        let next_bytes = || rebuild.map_or(0, |rebuild| rebuild.next.footprint().taken);
        let mut added = self.live.add(items, if_absent, context, &mut resources.beside(next_bytes));
        // Whoever is told "added" may delete the item later, so it needs a copy of its own.
        let if_absent = if_absent & !added.new & !added.refused;
        let fed = self.add_to_rebuild(items, if_absent, context, resources);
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
        context: Context,
        resources: &mut dyn Resources,
    ) -> Added {
        let mut all = Added::default();
        for (position, item) in items.chunks(1).enumerate() {
            let one = if refused >> position & 1 == 0 {
                self.add(item, if_absent >> position & 1, context, resources)
            } else {
                let Added { changed, growths, .. } =
                    self.add_to_rebuild(item, 0, context, resources);
                let changed = changed | self.end_guard(Reason::RefusedAdd);
                Added { refused: 1, changed, growths, ..Added::default() }
            };
            all.append(one, position);
        }
        all
    }

    /// Adds a group to the rebuild alone, if there is one, and drops the rebuild if it refuses.
    pub fn add_to_rebuild(
        &mut self,
        items: &[&[u8]],
        if_absent: Mask,
        context: Context,
        resources: &mut dyn Resources,
    ) -> Added {
        let Some(rebuild) = self.extra.as_mut().and_then(|extra| extra.rebuild.as_mut()) else {
            return Added::default();
        };
        let live_bytes = || self.live.footprint().taken;
        let added = rebuild.next.add(items, if_absent, context, &mut resources.beside(live_bytes));
        if added.refused != 0 {
            self.abort_rebuild(resources);
        }
        added
    }

    /// Deletes from the live filter only: a rebuild may not have the items yet.
    #[inline]
    pub fn delete(
        &mut self,
        items: &[&[u8]],
        compaction: Compaction,
        context: Context,
        resources: &mut dyn Resources,
    ) -> Deleted {
        let deleted = self.live.delete(items, compaction, context, resources);
        self.spoil_dumps_if(deleted.removed != 0);
        deleted
    }

    /// Gives memory back after deletes, and tells whether anything changed.
    pub fn compact(&mut self, resources: &mut dyn Resources) -> bool {
        let changed = self.live.compact(resources);
        self.spoil_dumps_if(changed);
        changed
    }

    /// Starts a rebuild into a filter of `spec`, in place of any other. The caller gives it a claim.
    pub fn begin_rebuild(
        &mut self,
        spec: Spec,
        terms: Terms,
        now: u64,
        resources: &mut dyn Resources,
    ) -> Result<&mut Rebuild> {
        let next = {
            let replaced = self.rebuild().map_or(0, |old| old.next.footprint().taken);
            let beside: &mut dyn Resources = &mut resources.beside(|| self.live.footprint().taken);
            Filter::new(spec, &mut beside.replacing(replaced))?
        };
        self.abort_rebuild(resources);
        let rebuild = Rebuild::new(next, terms, self.live.count(), now);
        Ok(self.extra.get_or_insert_default().rebuild.insert(rebuild.into()))
    }

    /// Makes the rebuilt filter the live one, if there is one. The caller gives the guard its claim.
    pub fn commit_rebuild(&mut self, resources: &mut dyn Resources) -> Option<&mut Guard> {
        let rebuild = self.extra.as_mut()?.rebuild.take()?;
        self.replace_filter(rebuild.next, resources);
        Some(self.extra.as_mut()?.guard.get_or_insert_with(Guard::new))
    }

    /// Drops the rebuild, and tells whether there was one.
    pub fn abort_rebuild(&mut self, resources: &mut dyn Resources) -> bool {
        let Some(rebuild) = self.edit_extra(|extra| extra.rebuild.take()) else { return false };
        rebuild.next.discard(resources);
        true
    }

    /// Ends the guard and drops any rebuild, which may lack the same items. Tells whether there was
    /// either.
    pub fn distrust(&mut self, reason: Reason, resources: &mut dyn Resources) -> bool {
        self.abort_rebuild(resources) | self.end_guard(reason)
    }

    /// Ends the guard, and tells whether it had a proof. One without keeps the reason for that.
    pub fn end_guard(&self, reason: Reason) -> bool {
        self.guard().is_some_and(|guard| guard.claim.proof().is_ok() && guard.claim.end(reason))
    }

    /// Notes that the entry has left its key, whose adds it will miss. Tells whether that ended a
    /// guard or a rebuild.
    pub fn note_moved(&self) -> bool {
        self.rebuild().is_some_and(|rebuild| rebuild.claim.end(Reason::Moved))
            | self.end_guard(Reason::Moved)
    }

    /// Empties the filter and ends any guard and rebuild. Tells whether anything changed.
    pub fn clear(&mut self, resources: &mut dyn Resources) -> Result<bool> {
        // An empty filter is never larger than the one that it replaces, so no limit stops this.
        let emptied = self.live.emptied(&mut resources.replacing(u64::MAX))?;
        let differs = self.live.count() > 0 || emptied.footprint() != self.live.footprint();
        if differs {
            self.replace_filter(emptied, resources);
        }
        Ok(differs | self.distrust(Reason::Cleared, resources))
    }

    /// Puts `filter` in place of the live one.
    pub fn replace_filter(&mut self, filter: Filter, resources: &mut dyn Resources) {
        self.spoil_dumps_if(true);
        std::mem::replace(&mut self.live, filter).discard(resources);
    }

    /// Puts `other` in place of the whole entry.
    pub fn replace(&mut self, other: Self, resources: &mut dyn Resources) {
        let old = std::mem::replace(self, Self { counted: self.counted, ..other });
        let bytes = old.footprint().taken;
        resources.discard(old, bytes);
    }

    /// All the memory of the key's value.
    #[inline]
    pub fn footprint(&self) -> Footprint {
        let own = Footprint::of_boxed(self) + self.live.footprint();
        let Some(extra) = &self.extra else { return own };
        let mut all = own + Footprint::of_boxed(&**extra);
        if let Some(guard) = &extra.guard {
            all = all + Footprint::of_boxed(&*guard.claim);
        }
        if let Some(rebuild) = &extra.rebuild {
            all = all + Footprint::of_boxed(&**rebuild) + Footprint::of_boxed(&*rebuild.claim);
            all = all + rebuild.next.footprint();
        }
        all
    }

    /// The bytes that the entry took at the last [`recount`](Self::recount).
    #[inline]
    pub fn counted_bytes(&self) -> u64 {
        self.counted as u64
    }

    /// Adds up the entry's memory, which takes too long to do for every total.
    #[inline]
    pub fn recount(&mut self) {
        self.counted = self.footprint().taken as f32;
    }

    /// Offers each allocation that the entry owns to `mover`.
    pub fn relocate(&mut self, mover: &mut impl Mover) {
        self.live.relocate(mover);
        let Some(extra) = &mut self.extra else { return };
        mover.boxed(extra);
        if let Some(rebuild) = &mut extra.rebuild {
            mover.boxed(rebuild);
            rebuild.next.relocate(mover);
        }
    }
}
