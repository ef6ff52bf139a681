//! The part of an entry that is stored, copied and compared.

use xxhash_rust::xxh3::Xxh3Default;

use super::load::{Loading, write_pieces};
use super::{Arrival, Entry, Rebuild, body, header};
use crate::filter::{Filter, Layout, Part, Resources, Result, ShortList};

/// What is stored of an entry.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(super) filter: &'a Filter,
    /// Whether a rebuild has ever been committed.
    pub(super) was_built: bool,
    pub(super) rebuild: Option<&'a Rebuild>,
    pub(super) loading: Option<&'a Loading>,
    /// This machine's clock, if a window is to be stored with its time.
    pub(super) clock: Option<u64>,
}

impl Entry {
    /// What is stored of the entry. Only a window asks for the `clock`.
    pub fn view(&self, clock: impl FnOnce() -> u64) -> View<'_> {
        View {
            filter: self.filter(),
            was_built: self.guard().is_some(),
            rebuild: self.rebuild(),
            loading: self.loading(),
            clock: self.filter().as_window().map(|_| clock()),
        }
    }

    /// A hash of everything that replicas have in common.
    pub fn digest(&self) -> u128 {
        let view = View { clock: None, ..self.view(|| 0) };
        let mut hasher = Xxh3Default::new();
        hasher.update(&header::encode(view));
        body::pieces(view).for_each(|(_, bytes)| hasher.update(&bytes));
        hasher.digest128()
    }
}

impl<'a> View<'a> {
    /// Whether RedisBloom's own formats can hold all of it.
    pub fn is_plain_import(self) -> bool {
        self.filter.is_imported() && self.rebuild.is_none() && self.loading.is_none()
    }

    pub(super) fn parts(self) -> ShortList<&'a dyn Part> {
        let mut parts = self.filter.parts();
        if let Some(rebuild) = self.rebuild {
            parts.extend(rebuild.next.parts());
        }
        parts
    }

    /// An independent entry with the same contents.
    pub fn copy(self, arrival: &dyn Arrival, resources: &mut dyn Resources) -> Result<Entry> {
        let (mut copy, _) = header::decode(&header::encode(self), arrival, resources)?;
        let awaited = self.loading.map(|loading| loading.awaited).unwrap_or_default();
        write_pieces(&mut copy, awaited, |loader| {
            body::pieces(self).try_for_each(|(offset, bytes)| loader.write(offset, bytes).map(drop))
        })?;
        Ok(copy)
    }
}
