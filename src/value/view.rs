//! An entry as it is given to someone else.
//!
//! The sender decides what a copy is worth, and the receiver believes it. So a primary, its replicas
//! and its log agree on a value that each of them loads.

use xxhash_rust::xxh3::Xxh3Default;

use super::load::{Loader, Loading};
use super::{Arrival, Entry, GuardState, Lineage, Reason, Rebuild, body, header};
use crate::filter::{Filter, Layout, Part, Resources, Result, ShortList};

/// Who gets the entry.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// Whoever goes on taking the key's adds: a replica, a restart or a slot's next owner.
    Successor,
    /// A client. Adds go on to the original, so what it gets does not guard and has no rebuild.
    Client,
    /// Another key on the same server: the same, but for a rebuild of [format 1](Lineage).
    OtherKey,
}

/// What is stored of an entry.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(super) filter: &'a Filter,
    pub(super) guard: GuardState,
    /// Without a lineage it has ended, and is stored only because chunks are still to come for it.
    pub(super) rebuild: Option<(&'a Rebuild, Option<Lineage>)>,
    pub(super) loading: Option<&'a Loading>,
    /// This machine's clock, if a window is to be stored with its time.
    pub(super) clock: Option<u64>,
}

impl Entry {
    /// The entry for `audience`. Only a window asks for the `clock`.
    pub fn view(&self, audience: Audience, clock: impl FnOnce() -> u64) -> View<'_> {
        let guard = match self.guard() {
            GuardState::On { .. } | GuardState::Off(_) if audience != Audience::Successor => {
                GuardState::Off(Reason::Copied)
            }
            state => state,
        };
        let rebuild = self.any_rebuild().map(|rebuild| match audience {
            Audience::Successor => (rebuild, rebuild.standing()),
            Audience::Client => (rebuild, None),
            Audience::OtherKey => (rebuild, rebuild.standing().and_then(Lineage::when_moved)),
        });
        let rebuild = rebuild.filter(|(_, lineage)| lineage.is_some() || self.is_loading());
        let clock = self.filter().as_window().map(|_| clock());
        View { filter: self.filter(), guard, rebuild, loading: self.loading(), clock }
    }

    /// A hash of everything that replicas have in common.
    pub fn digest(&self) -> u128 {
        let view = View { clock: None, ..self.view(Audience::Successor, || 0) };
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
        self.rebuild.into_iter().for_each(|(rebuild, _)| parts.extend(rebuild.next.parts()));
        parts
    }

    /// An independent entry with the same contents.
    pub fn copy(self, arrival: &dyn Arrival, resources: &mut dyn Resources) -> Result<Entry> {
        let (mut copy, _) = header::decode(&header::encode(self), arrival, resources)?;
        let origin = self.loading.map(|loading| loading.origin).unwrap_or_default();
        let mut loader = Loader::start(&mut copy, origin);
        body::pieces(self).try_for_each(|(offset, bytes)| loader.write(offset, bytes).map(drop))?;
        loader.pause();
        Ok(copy)
    }
}
