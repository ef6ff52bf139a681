//! The first items of a small filter, kept as their hashes.
//!
//! Servers hold many filters that never get more. A list takes a fraction of the memory of a first
//! layer, and the first eleven short hashes need no allocation of their own.

use std::borrow::Cow;

use super::budget::collisions;
use crate::filter::hash::{FULL_BYTES, Hash};
use crate::filter::storage::size_class;
use crate::filter::{Footprint, Mover, Part, Result, ensure};

/// Stored format: the sizes that a hash may be cut to, shortest first.
pub const HASH_BYTES: [u8; 3] = [Width::Short as u8, Width::Medium as u8, FULL_BYTES];
/// Stored format: the most hashes in a list. Six whole ones take half the memory of a usual first
/// layer, and more than 64 short ones would take longer to search than a command takes to arrive.
const MOST_FULL: usize = 6;
const MOST_CUT: usize = 64;
const INLINE_BYTES: usize = 33;

/// The hashes in order of arrival, each little-endian: as many as fit inline, and then the rest.
pub struct List {
    inline: [u8; INLINE_BYTES],
    rest: Box<[u8]>,
    count: u8,
    /// The capacity of the first layer, which the list will become.
    pub capacity: u32,
    width: Width,
}

/// One of [`HASH_BYTES`]. As an enum it has unused values, in which the compiler can keep the
/// variant of the filter's body. A `u8` would make every key larger.
#[derive(Clone, Copy)]
enum Width {
    Short = 3,
    Medium = 5,
    Full = 16,
}

/// Whether either run of hashes has `cut`. A constant width makes each comparison an instruction or
/// two.
#[inline]
fn holds<const BYTES: usize>(hashes: [&[u8]; 2], cut: u128) -> bool {
    let wanted = cut.to_le_bytes();
    let is_in = |part: &[u8]| part.as_chunks::<BYTES>().0.iter().any(|it| *it == wanted[..BYTES]);
    hashes.into_iter().any(is_in)
}

impl List {
    #[inline]
    pub fn new(capacity: u32, hash_bytes: u8) -> Self {
        let width = [Width::Short, Width::Medium].into_iter().find(|&it| it as u8 == hash_bytes);
        let width = width.unwrap_or(Width::Full);
        Self { inline: [0; INLINE_BYTES], rest: Box::default(), count: 0, capacity, width }
    }

    #[inline]
    pub fn hash_bytes(&self) -> u8 {
        self.width as u8
    }

    /// How many items a list of these hashes takes.
    pub fn most_items(hash_bytes: u8) -> usize {
        if hash_bytes == FULL_BYTES { MOST_FULL } else { MOST_CUT }
    }

    #[inline]
    fn most(&self) -> usize {
        Self::most_items(self.hash_bytes()).min(self.capacity as usize)
    }

    #[inline]
    pub fn count(&self) -> u64 {
        self.count.into()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        usize::from(self.count) >= self.most()
    }

    /// The bytes that `count` hashes take inline, and beyond.
    #[inline]
    fn lengths(&self, count: u8) -> (usize, usize) {
        let fit_inline = match self.width {
            Width::Short => INLINE_BYTES / Width::Short as usize,
            Width::Medium => INLINE_BYTES / Width::Medium as usize,
            Width::Full => INLINE_BYTES / Width::Full as usize,
        };
        let inline = fit_inline.min(count.into());
        (inline * self.width as usize, (usize::from(count) - inline) * self.width as usize)
    }

    #[inline]
    fn stored(&self) -> [&[u8]; 2] {
        let (inline, rest) = self.lengths(self.count);
        [&self.inline[..inline], &self.rest[..rest]]
    }

    #[inline]
    pub fn holds(&self, hash: Hash) -> bool {
        let cut = hash.cut(self.hash_bytes());
        match self.width {
            Width::Short => holds::<3>(self.stored(), cut),
            Width::Medium => holds::<5>(self.stored(), cut),
            Width::Full => holds::<16>(self.stored(), cut),
        }
    }

    /// The allocation that one more hash needs, if the present one is too small.
    #[inline]
    pub fn bytes_for_one_more(&self) -> Option<u64> {
        let (_, needed) = self.lengths(self.count + 1);
        (needed > self.rest.len()).then(|| size_class(needed as u64))
    }

    #[inline]
    pub fn push(&mut self, hash: Hash) {
        let cut = hash.cut(self.hash_bytes()).to_le_bytes();
        self.push_stored(&cut[..self.width as usize]);
    }

    #[inline]
    fn push_stored(&mut self, hash: &[u8]) {
        if let Some(bytes) = self.bytes_for_one_more() {
            let mut larger = vec![0; bytes as usize];
            larger[..self.rest.len()].copy_from_slice(&self.rest);
            self.rest = larger.into();
        }
        self.count += 1;
        let (part, end) = match self.lengths(self.count) {
            (end, 0) => (&mut self.inline[..], end),
            (_, end) => (&mut self.rest[..], end),
        };
        part[end - hash.len()..end].copy_from_slice(hash);
    }

    /// Hashes that lead to the same bits of the first layer as those that were pushed.
    pub fn hashes(&self) -> impl Iterator<Item = Hash> {
        let stored = self.stored().into_iter().flat_map(|it| it.chunks_exact(self.width as usize));
        stored.map(|stored| {
            let mut cut = [0; 16];
            cut[..stored.len()].copy_from_slice(stored);
            Hash::from_cut(u128::from_le_bytes(cut), self.hash_bytes())
        })
    }

    /// The chance that an absent item has one of the hashes.
    pub fn error(&self) -> f64 {
        collisions(self.count(), self.hash_bytes())
    }

    #[inline]
    pub fn footprint(&self) -> Footprint {
        Footprint::of(self.rest.len() as u64)
    }

    pub fn relocate(&mut self, mover: &mut impl Mover) {
        if !self.rest.is_empty() {
            mover.slice(&mut self.rest);
        }
    }
}

/// The span is that of a full list, so that adds during a dump change no offset. The one piece
/// ends after its last hash, or with hashes of 0.
impl Part for List {
    fn span(&self) -> u64 {
        self.most() as u64 * self.width as u64
    }

    fn piece(&self, _: usize) -> Cow<'_, [u8]> {
        match self.stored() {
            [[], _] => [0; 16][..self.width as usize].into(),
            [inline, []] => inline.into(),
            both => both.concat().into(),
        }
    }

    fn span_of_piece(&self, len: usize) -> u64 {
        self.span().max(len as u64)
    }

    fn write(&mut self, _: u64, bytes: Cow<[u8]>) -> Result<()> {
        let width = self.width as usize;
        ensure(bytes.len().is_multiple_of(width) && bytes.len() as u64 <= self.span(), "bad list")?;
        let hashes = bytes.chunks(width).take_while(|hash| hash.iter().any(|&byte| byte != 0));
        self.count = 0;
        let (_, rest) = self.lengths(hashes.clone().count() as u8);
        self.rest = vec![0; size_class(rest as u64) as usize].into();
        hashes.for_each(|hash| self.push_stored(hash));
        Ok(())
    }
}
