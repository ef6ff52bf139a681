//! A filter in any layout.

use super::bloom::Bloom;
use super::cuckoo::Cuckoo;
use super::group::{Added, Deleted, Mask};
use super::paged::Paged;
use super::range::IntegerRange;
use super::storage::outgrows_cache_for_one_item;
use super::{BloomSpec, Compaction, Context, CuckooSpec, Error, Expansion, Family, Footprint};
use super::{Forecast, Layout, MAX_CAPACITY, MAX_EXPANSION, Mover, Part, Reader, Resources};
use super::{Result, ShortList, Spec, Summary, Window, Writer, imported};

/// A filter. The layouts that small keys have are inline, so that such a key is one allocation.
pub enum Filter {
    /// A scalable Bloom filter.
    Bloom(Bloom),
    /// A Bloom filter that forgets.
    Window(Window),
    /// A Bloom filter with exact bits for a range of integers.
    Range(Box<IntegerRange>),
    /// A chain of cuckoo tables.
    Cuckoo(Box<Cuckoo>),
    /// A table of pages that grows one page at a time.
    Paged(Paged),
    /// RedisBloom's Bloom layout.
    ImportedBloom(Box<imported::Bloom>),
    /// RedisBloom's cuckoo layout.
    ImportedCuckoo(Box<imported::Cuckoo>),
}

/// Stored format: the byte that names each layout in a header.
mod tag {
    pub const BLOOM: u8 = 0;
    pub const WINDOW: u8 = 1;
    pub const CUCKOO: u8 = 2;
    pub const IMPORTED_BLOOM: u8 = 3;
    pub const IMPORTED_CUCKOO: u8 = 4;
    pub const PAGED: u8 = 5;
    pub const RANGE: u8 = 6;
}

/// Evaluates `$body` on whichever layout `$filter` has.
macro_rules! any_layout {
    ($filter:expr, $inner:ident => $body:expr) => {
        match $filter {
            Filter::Bloom($inner) => $body,
            Filter::Window($inner) => $body,
            Filter::Range($inner) => $body,
            Filter::Cuckoo($inner) => $body,
            Filter::Paged($inner) => $body,
            Filter::ImportedBloom($inner) => $body,
            Filter::ImportedCuckoo($inner) => $body,
        }
    };
}

impl Filter {
    /// An empty filter.
    pub fn new(spec: Spec, resources: &mut dyn Resources) -> Result<Self> {
        Ok(match spec {
            Spec::Bloom(spec) => Self::Bloom(Bloom::new(spec, resources)?),
            Spec::Window(spec) => Self::Window(Window::new(spec, resources)?),
            Spec::Range(spec) => Self::Range(IntegerRange::new(spec, resources)?.into()),
            Spec::Cuckoo(spec) => Self::Cuckoo(Cuckoo::new(spec, resources)?.into()),
            Spec::Paged(spec) => Self::Paged(Paged::new(spec, resources)?),
            Spec::ImportedBloom(spec) => {
                Self::ImportedBloom(imported::Bloom::new(spec, resources)?.into())
            }
            Spec::ImportedCuckoo(spec) => {
                Self::ImportedCuckoo(imported::Cuckoo::new(spec, resources)?.into())
            }
        })
    }

    /// The filter that [`encode_tagged`](Self::encode_tagged) describes, with its body still empty.
    pub fn decode(input: &mut Reader) -> Result<Self> {
        Ok(match input.u8()? {
            tag::BLOOM => Self::Bloom(Bloom::decode(input)?),
            tag::WINDOW => Self::Window(Window::decode(input)?),
            tag::RANGE => Self::Range(IntegerRange::decode(input)?.into()),
            tag::CUCKOO => Self::Cuckoo(Cuckoo::decode(input)?.into()),
            tag::PAGED => Self::Paged(Paged::decode(input)?),
            tag::IMPORTED_BLOOM => Self::ImportedBloom(imported::Bloom::decode(input)?.into()),
            tag::IMPORTED_CUCKOO => Self::ImportedCuckoo(imported::Cuckoo::decode(input)?.into()),
            _unknown => return Err(Error::Corrupt("unknown layout")),
        })
    }

    /// Writes which layout this is, and everything but its body.
    pub fn encode_tagged(&self, out: &mut Writer) {
        self.encode(out.u8(match self {
            Self::Bloom(_) => tag::BLOOM,
            Self::Window(_) => tag::WINDOW,
            Self::Range(_) => tag::RANGE,
            Self::Cuckoo(_) => tag::CUCKOO,
            Self::Paged(_) => tag::PAGED,
            Self::ImportedBloom(_) => tag::IMPORTED_BLOOM,
            Self::ImportedCuckoo(_) => tag::IMPORTED_CUCKOO,
        }));
    }

    /// The settings of a native filter, or the nearest native ones to those of an imported filter.
    pub fn native_spec(&self) -> Spec {
        match self {
            Self::Bloom(filter) => Spec::Bloom(filter.spec()),
            Self::Window(filter) => Spec::Window(filter.spec()),
            Self::Range(filter) => Spec::Range(filter.spec()),
            Self::Cuckoo(filter) => Spec::Cuckoo(filter.spec()),
            Self::Paged(filter) => Spec::Paged(filter.spec()),
            Self::ImportedBloom(filter) => {
                let Summary { error, expansion, layers, .. } = filter.summary();
                Spec::Bloom(BloomSpec {
                    capacity: layers[0].capacity.min(MAX_CAPACITY),
                    error: error.unwrap_or(BloomSpec::DEFAULT.error),
                    expansion: expansion.min(MAX_EXPANSION.into()) as u16,
                    ..BloomSpec::DEFAULT
                })
            }
            Self::ImportedCuckoo(filter) => {
                let Summary { expansion, layers, .. } = filter.summary();
                Spec::Cuckoo(CuckooSpec {
                    capacity: layers[0].capacity.min(MAX_CAPACITY),
                    expansion: if expansion == 0 { Expansion::Factor(0) } else { Expansion::Auto },
                    ..CuckooSpec::DEFAULT
                })
            }
        }
    }

    /// Which commands apply.
    #[inline]
    pub fn family(&self) -> Family {
        match self {
            Self::Bloom(_) | Self::Window(_) | Self::Range(_) | Self::ImportedBloom(_) => {
                Family::Bloom
            }
            Self::Cuckoo(_) | Self::Paged(_) | Self::ImportedCuckoo(_) => Family::Cuckoo,
        }
    }

    /// Whether the filter has one of RedisBloom's layouts.
    pub fn is_imported(&self) -> bool {
        match self {
            Self::ImportedBloom(_) | Self::ImportedCuckoo(_) => true,
            Self::Bloom(_)
            | Self::Window(_)
            | Self::Range(_)
            | Self::Cuckoo(_)
            | Self::Paged(_) => false,
        }
    }

    /// Whether pieces read before and after an add fit together, unless the add
    /// [says otherwise](Added::spoils_dumps).
    #[inline]
    pub fn adds_move_nothing(&self) -> bool {
        match self {
            Self::Bloom(_) | Self::Range(_) | Self::ImportedBloom(_) => true,
            Self::Window(_) | Self::Cuckoo(_) | Self::Paged(_) | Self::ImportedCuckoo(_) => false,
        }
    }

    /// The filter, if it forgets items.
    #[inline]
    pub fn as_window(&self) -> Option<&Window> {
        if let Self::Window(window) = self { Some(window) } else { None }
    }

    /// The filter, if it forgets items.
    #[inline]
    pub fn as_window_mut(&mut self) -> Option<&mut Window> {
        if let Self::Window(window) = self { Some(window) } else { None }
    }

    /// [`count`](Layout::count), with `now` as in [`Context`].
    pub fn count_at(&self, now: u64) -> u64 {
        self.as_window().map_or_else(|| self.count(), |window| window.count_at(now))
    }

    /// [`estimated_error`](Layout::estimated_error), with `now` as in [`Context`].
    pub fn estimated_error_at(&self, now: u64) -> f64 {
        self.as_window()
            .map_or_else(|| self.estimated_error(), |window| window.estimated_error_at(now))
    }

    /// [`summary`](Layout::summary), with `now` as in [`Context`].
    pub fn summary_at(&self, now: u64) -> Summary {
        self.as_window().map_or_else(|| self.summary(), |window| window.summary_at(now))
    }

    /// A count that rises with the adds that a dump goes on through, so that of two pieces the
    /// older can be told. It is 0 where every add ends a dump.
    pub fn progress(&self) -> u64 {
        match self {
            Self::Bloom(filter) => filter.newest_count(),
            Self::Range(filter) => filter.integers_held(),
            Self::Window(_)
            | Self::Cuckoo(_)
            | Self::Paged(_)
            | Self::ImportedBloom(_)
            | Self::ImportedCuckoo(_) => 0,
        }
    }

    /// Notes that a piece from a filter with this [`progress`](Self::progress) was filled in. A
    /// range needs no telling, since it counts the bits that arrive.
    pub fn raise_progress(&mut self, progress: u64) {
        if let Self::Bloom(filter) = self {
            filter.raise_newest_count(progress);
        }
    }

    /// A filter with the settings of this one and the items of this one and all `others`, and
    /// whether it differs from this one.
    pub fn union(
        &self,
        others: &[&Self],
        context: Context,
        resources: &mut dyn Resources,
    ) -> Result<(Self, bool)> {
        let (mut plain, mut ranges) = (Vec::new(), Vec::new());
        for filter in [self].into_iter().chain(others.iter().copied()) {
            match filter {
                Self::Bloom(filter) => plain.push(filter),
                Self::Range(filter) => ranges.push(&**filter),
                Self::Window(_)
                | Self::Cuckoo(_)
                | Self::Paged(_)
                | Self::ImportedBloom(_)
                | Self::ImportedCuckoo(_) => return Err(Error::MergeLayout),
            }
        }
        match (&plain[..], &ranges[..]) {
            ([own, others @ ..], []) => {
                let (union, differs) = own.union(others, context.kernel, resources)?;
                Ok((Self::Bloom(union), differs))
            }
            ([], [own, others @ ..]) => {
                let (union, differs) = own.union(others, context.kernel, resources)?;
                Ok((Self::Range(union.into()), differs))
            }
            _mixed => Err(Error::MergeRange),
        }
    }

    /// Frees the filter without a pause.
    pub fn discard(self, resources: &mut dyn Resources) {
        let bytes = self.footprint().taken;
        resources.discard(self, bytes);
    }
}

impl Layout for Filter {
    #[inline(always)]
    fn contains(&self, items: &[&[u8]], context: Context) -> Mask {
        any_layout!(self, filter => filter.contains(items, context))
    }

    fn copies(&self, item: &[u8], context: Context) -> u64 {
        any_layout!(self, filter => filter.copies(item, context))
    }

    #[inline(always)]
    fn add(
        &mut self,
        items: &[&[u8]],
        if_absent: Mask,
        context: Context,
        resources: &mut dyn Resources,
    ) -> Added {
        any_layout!(self, filter => filter.add(items, if_absent, context, resources))
    }

    #[inline]
    fn delete(
        &mut self,
        items: &[&[u8]],
        compaction: Compaction,
        context: Context,
        resources: &mut dyn Resources,
    ) -> Deleted {
        any_layout!(self, filter => filter.delete(items, compaction, context, resources))
    }

    fn compact(&mut self, resources: &mut dyn Resources) -> bool {
        any_layout!(self, filter => filter.compact(resources))
    }

    fn emptied(&self, resources: &mut dyn Resources) -> Result<Self> {
        Ok(match self {
            Self::Bloom(filter) => Self::Bloom(filter.emptied(resources)?),
            Self::Window(filter) => Self::Window(filter.emptied(resources)?),
            Self::Range(filter) => Self::Range(filter.emptied(resources)?.into()),
            Self::Cuckoo(filter) => Self::Cuckoo(filter.emptied(resources)?.into()),
            Self::Paged(filter) => Self::Paged(filter.emptied(resources)?),
            Self::ImportedBloom(filter) => Self::ImportedBloom(filter.emptied(resources)?.into()),
            Self::ImportedCuckoo(filter) => Self::ImportedCuckoo(filter.emptied(resources)?.into()),
        })
    }

    fn count(&self) -> u64 {
        any_layout!(self, filter => filter.count())
    }

    fn estimated_error(&self) -> f64 {
        any_layout!(self, filter => filter.estimated_error())
    }

    fn summary(&self) -> Summary {
        any_layout!(self, filter => filter.summary())
    }

    fn forecast(&self) -> Option<Forecast> {
        if !outgrows_cache_for_one_item(self.footprint().taken) {
            return None;
        }
        any_layout!(self, filter => filter.forecast())
    }

    fn footprint(&self) -> Footprint {
        let own_box = match self {
            Self::Bloom(_) | Self::Window(_) | Self::Paged(_) => Footprint::default(),
            Self::Range(filter) => Footprint::of_boxed(&**filter),
            Self::Cuckoo(filter) => Footprint::of_boxed(&**filter),
            Self::ImportedBloom(filter) => Footprint::of_boxed(&**filter),
            Self::ImportedCuckoo(filter) => Footprint::of_boxed(&**filter),
        };
        own_box + any_layout!(self, filter => filter.footprint())
    }

    fn relocate(&mut self, mover: &mut impl Mover) {
        match self {
            Self::Bloom(_) | Self::Window(_) | Self::Paged(_) => {}
            Self::Range(filter) => mover.boxed(filter),
            Self::Cuckoo(filter) => mover.boxed(filter),
            Self::ImportedBloom(filter) => mover.boxed(filter),
            Self::ImportedCuckoo(filter) => mover.boxed(filter),
        }
        any_layout!(self, filter => filter.relocate(mover))
    }

    fn encode(&self, out: &mut Writer) {
        any_layout!(self, filter => filter.encode(out))
    }

    fn parts(&self) -> ShortList<&dyn Part> {
        any_layout!(self, filter => filter.parts())
    }

    fn parts_mut(&mut self) -> ShortList<&mut dyn Part> {
        any_layout!(self, filter => filter.parts_mut())
    }

    fn finish_loading(&mut self) {
        any_layout!(self, filter => filter.finish_loading())
    }
}
