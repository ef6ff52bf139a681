//! The pages of a table by their place, and totals over them.

use super::page::Page;
use crate::filter::storage::{Region, outgrows_cache, size_class};
use crate::filter::{Footprint, Mover};

/// Stored format: the directory comes in shelves of this many pages, so that no add has to copy
/// more. A shelf is also one stored piece, of about 500 KB.
pub const SHELF_PAGES: usize = 1024;

pub enum Directory {
    /// Inline, so that a small table needs only the allocation of its page.
    One(Page),
    Many(Box<Shelves>),
}

pub struct Shelves {
    /// All but the last are full, except while a load has not reached them.
    shelves: Vec<Vec<Page>>,
    pages: u64,
    entries: u64,
    /// In all the pages' allocations.
    page_bytes: u64,
    /// The memory that was granted to a load, until its last shelf has come. Then 0.
    granted: u64,
}

impl Default for Directory {
    fn default() -> Self {
        Self::One(Page::default())
    }
}

/// How many pages fit in the size class that `pages` need.
fn room_for(pages: usize) -> usize {
    size_class((pages * size_of::<Page>()) as u64) as usize / size_of::<Page>()
}

impl Directory {
    /// A directory whose shelves are still to be [filled](Self::fill_shelf).
    pub fn awaiting(pages: u64, granted: u64) -> Self {
        if pages == 1 {
            return Self::default();
        }
        let shelves = (0..pages).step_by(SHELF_PAGES).map(|_| Vec::new()).collect();
        Self::Many(Shelves { shelves, pages, entries: 0, page_bytes: 0, granted }.into())
    }

    pub fn shelf(&self, index: usize) -> &[Page] {
        match self {
            Self::One(page) => std::slice::from_ref(page),
            Self::Many(many) => &many.shelves[index],
        }
    }

    /// The memory that it takes once every shelf is filled.
    pub fn final_bytes(&self) -> u64 {
        match self {
            Self::Many(many) if many.granted > 0 => many.granted,
            Self::One(_) | Self::Many(_) => self.footprint().taken,
        }
    }

    /// Whether a load keeps within its grant with `pages` added.
    pub fn has_room_for(&self, pages: &[Page]) -> bool {
        let Self::Many(many) = self else { return true };
        many.page_bytes + pages.iter().map(Page::bytes).sum::<u64>() <= many.granted
    }

    pub fn fill_shelf(&mut self, index: usize, pages: impl ExactSizeIterator<Item = Page>) {
        match self {
            Self::One(only) => *only = pages.last().unwrap_or_default(),
            Self::Many(many) => {
                let shelf = &mut many.shelves[index];
                shelf.reserve_exact(room_for(pages.len()));
                shelf.extend(pages);
                many.entries += shelf.iter().map(|page| page.len() as u64).sum::<u64>();
                many.page_bytes += shelf.iter().map(Page::bytes).sum::<u64>();
                if index + 1 == many.shelves.len() {
                    many.granted = 0;
                }
            }
        }
    }

    #[inline(always)]
    pub fn pages(&self) -> u64 {
        match self {
            Self::One(_) => 1,
            Self::Many(many) => many.pages,
        }
    }

    /// The bytes in all the pages' allocations.
    #[inline(always)]
    pub fn page_bytes(&self) -> u64 {
        match self {
            Self::One(page) => page.bytes(),
            Self::Many(many) => many.page_bytes,
        }
    }

    /// Slots in use.
    #[inline(always)]
    pub fn entries(&self) -> u64 {
        match self {
            Self::One(page) => page.len() as u64,
            Self::Many(many) => many.entries,
        }
    }

    #[inline(always)]
    pub fn page(&self, place: usize) -> &Page {
        match self {
            Self::One(page) => page,
            Self::Many(many) => &many.shelves[place / SHELF_PAGES][place % SHELF_PAGES],
        }
    }

    /// Changes a page, and keeps the totals right.
    #[inline(always)]
    pub fn edit(&mut self, place: usize, change: impl FnOnce(&mut Page)) {
        let (page, totals) = match self {
            Self::One(page) => (page, None),
            Self::Many(many) => {
                let Shelves { shelves, entries, page_bytes, .. } = &mut **many;
                (
                    &mut shelves[place / SHELF_PAGES][place % SHELF_PAGES],
                    Some((entries, page_bytes)),
                )
            }
        };
        let before = (page.len() as u64, page.bytes());
        change(page);
        if let Some((entries, page_bytes)) = totals {
            *entries = *entries - before.0 + page.len() as u64;
            *page_bytes = *page_bytes - before.1 + page.bytes();
        }
    }

    pub fn push(&mut self, page: Page) {
        let mut many = match std::mem::take(self) {
            Self::Many(many) => many,
            Self::One(first) => {
                let (entries, page_bytes) = (first.len() as u64, first.bytes());
                let shelves = vec![vec![first]];
                Shelves { shelves, pages: 1, entries, page_bytes, granted: 0 }.into()
            }
        };
        if many.pages.is_multiple_of(SHELF_PAGES as u64) {
            many.shelves.push(Vec::new());
        }
        many.pages += 1;
        many.entries += page.len() as u64;
        many.page_bytes += page.bytes();
        let shelf = many.shelves.last_mut().expect("there is a shelf");
        shelf.reserve_exact(room_for(shelf.len() + 1) - shelf.len());
        shelf.push(page);
        *self = Self::Many(many);
    }

    /// Drops the last of several pages.
    pub fn pop(&mut self) {
        let Self::Many(many) = self else { return };
        let shelf = many.shelves.last_mut().expect("there are pages");
        let page = shelf.pop().expect("no shelf is empty");
        shelf.shrink_to(room_for(shelf.len()));
        many.shelves.pop_if(|shelf| shelf.is_empty());
        many.pages -= 1;
        many.entries -= page.len() as u64;
        many.page_bytes -= page.bytes();
        if many.pages == 1 {
            *self = Self::One(many.shelves[0].remove(0));
        }
    }

    #[inline]
    pub fn footprint(&self) -> Footprint {
        match self {
            Self::One(page) => Footprint::exactly(page.bytes()),
            Self::Many(many) => {
                let on_last_shelf = (many.pages as usize - 1) % SHELF_PAGES + 1;
                let places = many.pages as usize - on_last_shelf + room_for(on_last_shelf);
                Footprint::exactly(many.page_bytes + (places * size_of::<Page>()) as u64)
                    + Footprint::of_boxed(&**many)
                    + Footprint::of_boxed(&*many.shelves)
            }
        }
    }

    #[inline(always)]
    pub fn outgrows_cache(&self) -> bool {
        outgrows_cache(self.page_bytes() as usize)
    }

    /// Starts loading the directory's entry for a page.
    #[inline(always)]
    pub fn prefetch(&self, place: usize) {
        Region::of(self.shelf(place / SHELF_PAGES))
            .prefetch(place % SHELF_PAGES * size_of::<Page>());
    }

    /// The same as a function that borrows nothing, unless there is only one page.
    pub fn prefetcher(&self) -> Option<impl Fn(usize) + use<>> {
        let Self::Many(many) = self else { return None };
        let shelves: Vec<_> = many.shelves.iter().map(|shelf| Region::of(shelf)).collect();
        Some(move |place: usize| {
            shelves[place / SHELF_PAGES].prefetch(place % SHELF_PAGES * size_of::<Page>());
        })
    }

    pub fn relocate(&mut self, mover: &mut impl Mover) {
        let many = match self {
            Self::One(page) => return page.relocate(mover),
            Self::Many(many) => many,
        };
        mover.boxed(many);
        mover.vec(&mut many.shelves);
        let first = mover.first_step();
        for (step, shelf) in many.shelves.iter_mut().enumerate().skip(first) {
            if step > first && mover.pauses_before(step) {
                break;
            }
            mover.vec(shelf);
            shelf.iter_mut().for_each(|page| page.relocate(mover));
        }
    }
}
