//! The stored form of a paged table, and the checks on reading it.

use std::borrow::Cow;

use super::directory::{Directory, SHELF_PAGES};
use super::page::{BUCKETS, Page};
use super::place::Width;
use super::{MAX_PAGES, Paged};
use crate::filter::{Error, Footprint, MIN_PAGED_ERROR, PIECE_BYTES, Part, Reader, Result};
use crate::filter::{ShortList, Writer, ensure};

const BAD_PAGE: Error = Error::Corrupt("bad page");

impl Paged {
    pub(super) fn write_header(&self, out: &mut Writer) {
        out.u64(self.seed).f64(self.error).u8(self.width as u8).u64(self.items).u64(self.deletes);
        out.u32(self.directory.pages() as u32).u64(self.directory.final_bytes());
    }

    pub fn decode(input: &mut Reader) -> Result<Self> {
        let (seed, error, slot_bytes) = (input.u64()?, input.f64()?, input.u8()?);
        ensure((MIN_PAGED_ERROR..1.0).contains(&error), "bad error rate")?;
        let width = Width::ALL.into_iter().find(|&width| width as u8 == slot_bytes);
        let width = width.ok_or(Error::Corrupt("bad slot width"))?;
        let (items, deletes, pages, bytes) =
            (input.u64()?, input.u64()?, u64::from(input.u32()?), input.u64()?);
        ensure((1..=MAX_PAGES).contains(&pages), "bad number of pages")?;
        // Pages are allocated as they arrive, but a table that cannot fit is refused now.
        let bytes = bytes.max(pages * size_of::<Page>() as u64);
        input.reserve(Footprint::exactly(bytes))?;
        Ok(Self {
            directory: Directory::awaiting(pages, bytes),
            seed,
            error,
            items,
            deletes,
            width,
        })
    }
}

/// Takes one page off the front of `bytes`.
fn read_page(bytes: &mut &[u8], width: Width) -> Result<Page> {
    let (&sizes, rest) = bytes.split_first_chunk::<BUCKETS>().ok_or(BAD_PAGE)?;
    let (&count_bytes, rest) =
        rest.split_first().filter(|(bytes, _)| **bytes <= 8).ok_or(BAD_PAGE)?;
    let slots: usize = sizes.iter().map(|&size| usize::from(size)).sum();
    let used = slots * (width.bytes() + usize::from(count_bytes));
    let (contents, rest) = rest.split_at_checked(used).ok_or(BAD_PAGE)?;
    let mut page = Page::zeroed(sizes, width, count_bytes.into());
    page.contents_mut(width).copy_from_slice(contents);
    // Every slot has the one that ends its fingerprint.
    let stored_slots = &contents[..slots * width.bytes()];
    let has_zero = match width {
        Width::Two => has_zero::<2>(stored_slots),
        Width::Three => has_zero::<3>(stored_slots),
        Width::Four => has_zero::<4>(stored_slots),
    };
    *bytes = rest;
    if has_zero { Err(BAD_PAGE) } else { Ok(page) }
}

/// Without an early exit, this compiles to vector instructions.
fn has_zero<const BYTES: usize>(slots: &[u8]) -> bool {
    slots.as_chunks::<BYTES>().0.iter().fold(false, |found, slot| found | (*slot == [0; BYTES]))
}

/// Each shelf is one piece, of whatever length.
impl Part for Paged {
    fn span(&self) -> u64 {
        self.directory.pages().div_ceil(SHELF_PAGES as u64) * PIECE_BYTES as u64
    }

    fn piece(&self, index: usize) -> Cow<'_, [u8]> {
        let shelf = self.directory.shelf(index);
        let most = shelf.iter().map(|page| BUCKETS + 1 + page.bytes() as usize).sum();
        let mut piece = Vec::with_capacity(most);
        for page in shelf {
            piece.extend_from_slice(&page.sizes);
            piece.push(page.count_bytes() as u8);
            piece.extend_from_slice(page.contents(self.width));
        }
        piece.into()
    }

    fn span_of_piece(&self, _: usize) -> u64 {
        PIECE_BYTES as u64
    }

    fn write(&mut self, offset: u64, bytes: Cow<[u8]>) -> Result<()> {
        let (index, mut rest) = (offset as usize / PIECE_BYTES, &*bytes);
        let count = SHELF_PAGES.min(self.directory.pages() as usize - index * SHELF_PAGES);
        let pages = (0..count).map(|_| read_page(&mut rest, self.width));
        let pages = pages.collect::<Result<ShortList<_>>>()?;
        ensure(rest.is_empty(), "bad page")?;
        ensure(self.directory.has_room_for(&pages), "more pages than the header announced")?;
        self.directory.fill_shelf(index, pages.into_iter());
        Ok(())
    }
}
