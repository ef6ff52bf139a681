//! Groups of up to 64 items, and one bit of answer for each.

use super::Error;

/// The most items that a filter takes at once.
pub const GROUP_SIZE: usize = Mask::BITS as usize;

/// Bit `i` speaks of item `i` of a group.
pub type Mask = u64;

/// One value for each item of a group, on the stack.
pub type PerItem<T> = arrayvec::ArrayVec<T, GROUP_SIZE>;

/// What a cuckoo filter does with an item that it already holds.
#[derive(Clone, Copy, PartialEq)]
pub enum OnRepeat {
    /// As for `CF.ADD`.
    AddCopy,
    /// As for `CF.ADDNX`.
    Skip,
}

/// The first `count` items.
#[inline(always)]
pub fn first(count: usize) -> Mask {
    !Mask::MAX.unbounded_shl(count as u32)
}

/// The first `count` items of `mask`.
#[inline(always)]
pub(super) fn first_of(mask: Mask, count: usize) -> Mask {
    let mut rest = mask;
    for _ in 0..count {
        rest ^= rest.isolate_lowest_one();
    }
    mask & !rest
}

/// The positions of the items in `mask`, in order.
#[inline(always)]
pub fn positions(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = mask.lowest_one()?;
        mask ^= mask.isolate_lowest_one();
        Some(position as usize)
    })
}

/// The items of `mask` that `keep` accepts, without a branch on the answers.
#[inline(always)]
pub(super) fn select(mask: Mask, mut keep: impl FnMut(usize) -> bool) -> Mask {
    let mut kept = 0;
    for position in positions(mask) {
        kept |= Mask::from(keep(position)) << position;
    }
    kept
}

/// The items of `candidates` that some layer holds. `find` answers that for one layer, and is not
/// asked about items that are already found. The newest layer goes first, since it is the largest.
#[inline(always)]
pub(super) fn find_in<L>(
    layers: &[L],
    candidates: Mask,
    mut find: impl FnMut(&L, Mask) -> Mask,
) -> Mask {
    let mut missing = candidates;
    for layer in layers.iter().rev() {
        if missing == 0 {
            break;
        }
        missing &= !find(layer, missing);
    }
    candidates & !missing
}

/// Calls `visit` with each group of `items`.
#[inline(always)]
pub fn for_each_group<'a>(
    items: impl Iterator<Item = &'a [u8]>,
    mut visit: impl FnMut(&[&'a [u8]]),
) {
    let mut group = PerItem::new();
    for item in items {
        group.push(item);
        if group.is_full() {
            visit(&group);
            group.clear();
        }
    }
    if !group.is_empty() {
        visit(&group);
    }
}

/// What adding a group did. The outcome never depends on how items are cut into groups.
#[derive(Clone, Copy, Debug, Default)]
pub struct Added {
    /// Items to answer with "added".
    pub new: Mask,
    /// Items that were not stored. A Bloom filter drops everything after the first.
    pub refused: Mask,
    /// The cause for the first refused item.
    pub refusal: Option<Error>,
    /// Whether the add changed anything, and so has to be passed on.
    pub changed: bool,
    /// How many layers or tables were added.
    pub growths: u32,
    /// Whether pieces of the body that were read before no longer fit, as after a growth.
    pub spoils_dumps: bool,
    /// A window began a generation at its least size, because the usual one was not granted.
    pub took_least_size: bool,
}

impl Added {
    pub(super) fn accept(&mut self, items: Mask) {
        self.new |= items;
        self.changed |= items != 0;
    }

    pub(super) fn refuse(&mut self, items: Mask, cause: Error) {
        self.refused |= items;
        self.refusal.get_or_insert(cause);
    }

    pub(super) fn note_growth(&mut self) {
        self.growths += 1;
        self.spoils_dumps = true;
    }

    /// Adds the outcome for the `later` items, which start at `position` of this group.
    pub fn append(&mut self, later: Self, position: usize) {
        self.new |= later.new << position;
        self.refused |= later.refused << position;
        self.refusal = self.refusal.or(later.refusal);
        self.changed |= later.changed;
        self.growths += later.growths;
        self.spoils_dumps |= later.spoils_dumps;
        self.took_least_size |= later.took_least_size;
    }

    /// Refuses item `position` of a group of `len`, and all that follow.
    pub(super) fn refuse_from(&mut self, position: usize, len: usize, cause: Error) {
        self.refuse(first(len) & !first(position), cause);
    }
}

/// What deleting a group did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deleted {
    /// Items of which one copy was removed.
    pub removed: Mask,
    /// A [compaction](super::Compaction) was due, and was left out because it would take long.
    pub skipped_compaction: bool,
    /// Whether the filter's [footprint](super::Layout::footprint) may have changed.
    pub resized: bool,
}
