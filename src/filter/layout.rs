//! One interface over the five layouts.

use super::bloom::Bloom;
use super::codec::{Part, Reader, Writer};
use super::cuckoo::Cuckoo;
use super::group::{Added, Deleted, Mask};
use super::redisbloom;
use super::window::Window;
use super::{Allowance, BloomSpec, Buffer, CuckooSpec, Error, Expansion, Result, Spec, Summary};
use super::{MAX_CAPACITY, MAX_EXPANSION};

/// The two sets of commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// `BF.*`
    Bloom,
    /// `CF.*`
    Cuckoo,
}

impl Family {
    /// The one of two values that applies to this family.
    #[inline]
    pub fn pick<T>(self, for_bloom: T, for_cuckoo: T) -> T {
        if self == Self::Bloom { for_bloom } else { for_cuckoo }
    }
}

/// Asked where RedisBloom's cuckoo layout is due for a slow compaction: must the delete take as
/// long as it does there, to stay identical?
pub type MustCompact<'a> = &'a dyn Fn() -> bool;

/// A filter in any layout. Methods take at most one [group](super::group) of items, and `now`
/// is in Unix milliseconds and matters only to windows.
pub enum Filter {
    /// Inline, so that the commonest small key is two allocations.
    Bloom(Bloom),
    /// A Bloom filter that forgets.
    Window(Box<Window>),
    /// A native cuckoo filter.
    Cuckoo(Box<Cuckoo>),
    /// RedisBloom's Bloom layout.
    ImportedBloom(Box<redisbloom::bloom::Bloom>),
    /// RedisBloom's cuckoo layout.
    ImportedCuckoo(Box<redisbloom::cuckoo::Cuckoo>),
}

/// Evaluates the same expression on whichever layout `$filter` has.
macro_rules! any_layout {
    ($filter:expr, $inner:ident => $body:expr) => {
        match $filter {
            Filter::Bloom($inner) => $body,
            Filter::Window($inner) => $body,
            Filter::Cuckoo($inner) => $body,
            Filter::ImportedBloom($inner) => $body,
            Filter::ImportedCuckoo($inner) => $body,
        }
    };
}

impl Filter {
    /// An empty filter.
    pub fn new(spec: Spec, allowance: Allowance) -> Result<Self> {
        Ok(match spec {
            Spec::Bloom(spec) => Self::Bloom(Bloom::new(spec, allowance)?),
            Spec::Window(spec, seconds) => {
                Self::Window(Window::new(spec, seconds, allowance)?.into())
            }
            Spec::Cuckoo(spec) => Self::Cuckoo(Cuckoo::new(spec, allowance)?.into()),
            Spec::ImportedBloom(spec) => {
                Self::ImportedBloom(redisbloom::bloom::Bloom::new(spec, allowance)?.into())
            }
            Spec::ImportedCuckoo(spec) => {
                Self::ImportedCuckoo(redisbloom::cuckoo::Cuckoo::new(spec, allowance)?.into())
            }
        })
    }

    /// The settings of a native filter, or the nearest native ones to those of an imported filter.
    pub fn native_spec(&self) -> Spec {
        match self {
            Self::Bloom(filter) => Spec::Bloom(filter.spec()),
            Self::Window(filter) => Spec::Window(filter.spec().0, filter.spec().1),
            Self::Cuckoo(filter) => Spec::Cuckoo(filter.spec()),
            Self::ImportedBloom(filter) => {
                let Summary { error, expansion, layers, .. } = filter.summary();
                Spec::Bloom(BloomSpec {
                    capacity: layers[0].capacity.min(MAX_CAPACITY),
                    error: error.unwrap_or(BloomSpec::DEFAULT.error),
                    expansion: expansion.min(MAX_EXPANSION.into()) as u16,
                    seed: 0,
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

    /// This filter as it was when new.
    pub(super) fn emptied(&self, allowance: Allowance) -> Result<Self> {
        match self {
            Self::ImportedBloom(filter) => {
                Ok(Self::ImportedBloom(filter.emptied(allowance)?.into()))
            }
            Self::ImportedCuckoo(filter) => {
                Ok(Self::ImportedCuckoo(filter.emptied(allowance)?.into()))
            }
            _ => Self::new(self.native_spec(), allowance),
        }
    }

    /// A filter with the settings of this one and the items of this one and all `others`, and
    /// whether it differs from this one.
    pub fn union(&self, others: &[&Self], allowance: Allowance) -> Result<(Self, bool)> {
        fn native(filter: &Filter) -> Result<&Bloom> {
            if let Filter::Bloom(filter) = filter { Ok(filter) } else { Err(Error::MergeLayout) }
        }
        let others = others.iter().map(|other| native(other)).collect::<Result<Vec<_>>>()?;
        let (union, differs) = native(self)?.union(&others, allowance)?;
        Ok((Self::Bloom(union), differs))
    }

    /// Which commands apply.
    pub fn family(&self) -> Family {
        match self {
            Self::Bloom(_) | Self::Window(_) | Self::ImportedBloom(_) => Family::Bloom,
            Self::Cuckoo(_) | Self::ImportedCuckoo(_) => Family::Cuckoo,
        }
    }

    /// Whether the filter has one of RedisBloom's layouts.
    pub fn is_imported(&self) -> bool {
        matches!(self, Self::ImportedBloom(_) | Self::ImportedCuckoo(_))
    }

    /// Whether the filter forgets items.
    #[inline]
    pub fn is_window(&self) -> bool {
        matches!(self, Self::Window(_))
    }

    /// For a window, how many milliseconds this machine's clock is ahead of its writer's.
    #[inline]
    pub fn clock_lead(&self) -> Option<u64> {
        if let Self::Window(window) = self { Some(window.clock_lead) } else { None }
    }

    /// The items that may have been added.
    #[inline]
    pub fn contains(&self, items: &[&[u8]], now: u64) -> Mask {
        match self {
            Self::Bloom(filter) => filter.contains(items),
            Self::Window(filter) => filter.contains(items, now),
            Self::Cuckoo(filter) => filter.contains(items),
            Self::ImportedBloom(filter) => filter.contains(items),
            Self::ImportedCuckoo(filter) => filter.contains(items),
        }
    }

    /// At least as many as there are copies of `item`. A Bloom filter holds at most one.
    pub fn copies(&self, item: &[u8], now: u64) -> u64 {
        match self {
            Self::Cuckoo(filter) => filter.copies(item),
            Self::ImportedCuckoo(filter) => filter.copies(item),
            _ => self.contains(&[item], now),
        }
    }

    /// Adds the items in order. A cuckoo filter stores another copy of a known item, unless
    /// it is in `if_absent`.
    #[inline(always)]
    pub fn add(
        &mut self,
        items: &[&[u8]],
        if_absent: Mask,
        now: u64,
        allowance: Allowance,
    ) -> Added {
        match self {
            Self::Bloom(filter) => filter.add(items, allowance),
            Self::Window(filter) => filter.add(items, now, allowance),
            Self::Cuckoo(filter) => filter.add(items, if_absent, allowance),
            Self::ImportedBloom(filter) => filter.add(items, allowance),
            Self::ImportedCuckoo(filter) => filter.add(items, if_absent, allowance),
        }
    }

    /// Removes one copy of each item. A Bloom filter removes nothing.
    pub(super) fn delete(&mut self, items: &[&[u8]], must_compact: MustCompact) -> Deleted {
        match self {
            Self::Cuckoo(filter) => Deleted { removed: filter.delete(items), ..Deleted::default() },
            Self::ImportedCuckoo(filter) => filter.delete(items, must_compact),
            _ => Deleted::default(),
        }
    }

    pub(super) fn compact(&mut self) -> bool {
        match self {
            Self::Cuckoo(filter) => filter.compact(),
            Self::ImportedCuckoo(filter) => filter.compact(),
            _ => false,
        }
    }

    /// Items held.
    pub fn count(&self, now: u64) -> u64 {
        match self {
            Self::Bloom(filter) => filter.count(),
            Self::Window(filter) => filter.count(now),
            Self::Cuckoo(filter) => filter.count(),
            Self::ImportedBloom(filter) => filter.count(),
            Self::ImportedCuckoo(filter) => filter.count(),
        }
    }

    /// The expected rate of false positives at the present load.
    pub fn estimated_error(&self, now: u64) -> f64 {
        match self {
            Self::Bloom(filter) => filter.estimated_error(),
            Self::Window(filter) => filter.estimated_error(now),
            Self::Cuckoo(filter) => filter.estimated_error(),
            Self::ImportedBloom(filter) => filter.estimated_error(),
            Self::ImportedCuckoo(filter) => filter.estimated_error(),
        }
    }

    /// A description of the filter.
    pub fn summary(&self, now: u64) -> Summary {
        match self {
            Self::Bloom(filter) => filter.summary(),
            Self::Window(filter) => filter.summary(now),
            Self::Cuckoo(filter) => filter.summary(),
            Self::ImportedBloom(filter) => filter.summary(),
            Self::ImportedCuckoo(filter) => filter.summary(),
        }
    }

    pub(super) fn heap_bytes(&self) -> u64 {
        any_layout!(self, filter => filter.heap_bytes())
    }

    /// Frees the filter without a pause.
    pub fn discard(self) {
        let bytes = self.heap_bytes();
        super::discard(self, bytes);
    }

    pub(super) fn buffers(&self) -> List<&Buffer> {
        any_layout!(self, filter => filter.buffers().collect())
    }

    pub(super) fn buffers_mut(&mut self) -> List<&mut Buffer> {
        any_layout!(self, filter => filter.buffers_mut().collect())
    }

    /// The body, in stored order.
    pub(super) fn parts(&self) -> List<&dyn Part> {
        match self {
            Self::Cuckoo(filter) => filter.parts().collect(),
            _ => self.buffers().into_iter().map(|buffer| buffer as _).collect(),
        }
    }

    pub(super) fn parts_mut(&mut self) -> List<&mut dyn Part> {
        match self {
            Self::Cuckoo(filter) => filter.parts_mut().collect(),
            _ => self.buffers_mut().into_iter().map(|buffer| buffer as _).collect(),
        }
    }

    pub(super) fn encode_layout(&self, out: &mut Writer) {
        any_layout!(self, filter => filter.encode(out));
    }

    pub(super) fn encode(&self, out: &mut Writer) {
        self.encode_layout(out.u8(match self {
            Self::Bloom(_) => 0,
            Self::Window(_) => 1,
            Self::Cuckoo(_) => 2,
            Self::ImportedBloom(_) => 3,
            Self::ImportedCuckoo(_) => 4,
        }));
    }

    /// The filter that a header describes, with its body still zeroed.
    pub(super) fn decode(input: &mut Reader) -> Result<Self> {
        Ok(match input.u8()? {
            0 => Self::Bloom(Bloom::decode(input)?),
            1 => Self::Window(Window::decode(input)?.into()),
            2 => Self::Cuckoo(Cuckoo::decode(input)?.into()),
            3 => Self::ImportedBloom(redisbloom::bloom::Bloom::decode(input)?.into()),
            4 => Self::ImportedCuckoo(redisbloom::cuckoo::Cuckoo::decode(input)?.into()),
            _ => return Err(Error::Corrupt("unknown layout")),
        })
    }
}

/// A list that allocates nothing for a small filter.
pub(super) type List<T> = smallvec::SmallVec<[T; 4]>;
