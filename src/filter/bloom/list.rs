//! The first items of a small filter, kept as their hashes.
//!
//! Servers hold many filters that never get more. A list takes a fraction of the memory of a first
//! layer, and the first ten short hashes need no allocation of their own.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::filter::hash::{FULL_BYTES, Hash};
use crate::filter::storage::size_class;
use crate::filter::{Footprint, Mover, Part, Result, ensure};

/// Format: the sizes that a hash may be cut to, shortest first.
pub const HASH_BYTES: [u8; 3] = [3, 5, FULL_BYTES];
/// Format: the most hashes in a list. Six whole ones take half the memory of a usual first layer,
/// and more than 64 short ones would take longer to search than a command takes to arrive.
const MOST_FULL: usize = 6;
const MOST_CUT: usize = 64;
const INLINE_BYTES: usize = 32;

pub struct List {
    /// The hashes in order of arrival, each little-endian.
    hashes: SmallVec<[u8; INLINE_BYTES]>,
    /// The capacity of the first layer, which the list will become.
    pub capacity: u32,
    pub hash_bytes: u8,
}

fn holds<const BYTES: usize>(hashes: &[u8], cut: u128) -> bool {
    let wanted = cut.to_le_bytes();
    hashes.as_chunks::<BYTES>().0.iter().any(|hash| *hash == wanted[..BYTES])
}

impl List {
    pub fn new(capacity: u32, hash_bytes: u8) -> Self {
        Self { hashes: SmallVec::new(), capacity, hash_bytes }
    }

    /// How many items a list of these hashes takes.
    pub fn most_items(hash_bytes: u8) -> usize {
        if hash_bytes == FULL_BYTES { MOST_FULL } else { MOST_CUT }
    }

    fn most_bytes(&self) -> usize {
        Self::most_items(self.hash_bytes).min(self.capacity as usize) * usize::from(self.hash_bytes)
    }

    pub fn count(&self) -> u64 {
        (self.hashes.len() / usize::from(self.hash_bytes)) as u64
    }

    pub fn is_full(&self) -> bool {
        self.hashes.len() >= self.most_bytes()
    }

    #[inline]
    pub fn holds(&self, hash: Hash) -> bool {
        let cut = hash.cut(self.hash_bytes);
        match self.hash_bytes {
            3 => holds::<3>(&self.hashes, cut),
            5 => holds::<5>(&self.hashes, cut),
            _full => holds::<16>(&self.hashes, cut),
        }
    }

    /// The allocation that one more hash needs, if the present one is too small.
    #[inline]
    pub fn bytes_for_one_more(&self) -> Option<u64> {
        let needed = self.hashes.len() + usize::from(self.hash_bytes);
        (needed > self.hashes.capacity()).then(|| size_class(needed as u64))
    }

    #[inline]
    pub fn push(&mut self, hash: Hash) {
        if let Some(bytes) = self.bytes_for_one_more() {
            self.hashes.grow(bytes as usize);
        }
        let cut = hash.cut(self.hash_bytes).to_le_bytes();
        self.hashes.extend_from_slice(&cut[..self.hash_bytes.into()]);
    }

    /// Hashes that lead to the same bits of the first layer as those that were pushed.
    pub fn hashes(&self) -> impl Iterator<Item = Hash> {
        self.hashes.chunks_exact(self.hash_bytes.into()).map(|stored| {
            let mut cut = [0; 16];
            cut[..stored.len()].copy_from_slice(stored);
            Hash::from_cut(u128::from_le_bytes(cut), self.hash_bytes)
        })
    }

    /// The chance that a stranger has one of the hashes.
    pub fn error(&self) -> f64 {
        self.count() as f64 / libm::exp2(8.0 * f64::from(self.hash_bytes))
    }

    pub fn footprint(&self) -> Footprint {
        Footprint::of(if self.hashes.spilled() { self.hashes.capacity() as u64 } else { 0 })
    }

    pub fn relocate(&mut self, mover: &mut impl Mover) {
        if self.hashes.spilled() {
            let mut hashes = std::mem::take(&mut self.hashes).into_vec();
            mover.vec(&mut hashes);
            self.hashes = SmallVec::from_vec(hashes);
        }
    }
}

/// The span is that of a full list, so that adds during a dump change no offset. The one piece
/// ends after its last hash, or with hashes of 0.
impl Part for List {
    fn span(&self) -> u64 {
        self.most_bytes() as u64
    }

    fn piece(&self, _: usize) -> Cow<'_, [u8]> {
        if self.hashes.is_empty() { &[0; 16][..self.hash_bytes.into()] } else { &self.hashes[..] }
            .into()
    }

    fn span_of_piece(&self, len: usize) -> u64 {
        self.span().max(len as u64)
    }

    fn write(&mut self, _: u64, bytes: Cow<[u8]>) -> Result<()> {
        let width = usize::from(self.hash_bytes);
        ensure(bytes.len().is_multiple_of(width), "bad list")?;
        let hashes = bytes.chunks(width).take_while(|hash| hash.iter().any(|&byte| byte != 0));
        let len = hashes.count() * width;
        if len > self.hashes.capacity() {
            self.hashes.grow(size_class(len as u64) as usize);
        }
        self.hashes.extend_from_slice(&bytes[..len]);
        Ok(())
    }
}
