//! How a filter asks before it takes memory, and gives it back.

use super::{Plans, Result};

/// What the owner of a filter provides.
pub trait Resources {
    /// Decides on a request before anything is allocated or changed.
    fn grant(&mut self, request: Request) -> Result<()>;

    /// Frees something large, at once or later.
    fn free(&mut self, garbage: Box<dyn Send>) {
        drop(garbage);
    }

    /// Where to remember the sizing of Bloom layers, if anywhere.
    fn plans(&self) -> Option<&Plans> {
        None
    }
}

impl dyn Resources + '_ {
    /// The same resources for a filter that shares its limits with `bytes` of other data. Those are
    /// only added up if there is a request.
    pub fn beside(&mut self, bytes: impl Fn() -> u64) -> impl Resources {
        Adjusted { inner: self, beside: bytes, replaced: 0 }
    }

    /// The same resources for a filter that takes the place of `bytes`, which the same step frees.
    pub fn replacing(&mut self, bytes: u64) -> impl Resources {
        Adjusted { inner: self, beside: || 0, replaced: bytes }
    }

    /// Drops a value that takes `bytes`. The owner gets a large one, since freeing that takes time.
    pub fn discard(&mut self, value: impl Send + 'static, bytes: u64) {
        const LARGE_BYTES: u64 = 1 << 20;
        if bytes >= LARGE_BYTES {
            self.free(Box::new(value));
        }
    }
}

/// Restates a filter's requests as those of the whole key.
struct Adjusted<'a, 'b, F> {
    inner: &'a mut (dyn Resources + 'b),
    /// Gives the bytes of the key's other data.
    beside: F,
    /// The bytes that will be freed, less those that earlier requests have claimed.
    replaced: u64,
}

impl<F: Fn() -> u64> Resources for Adjusted<'_, '_, F> {
    fn grant(&mut self, request: Request) -> Result<()> {
        let reused = self.replaced.min(request.wanted);
        self.replaced -= reused;
        let held = request.held.saturating_add((self.beside)() + reused);
        self.inner.grant(Request { held, wanted: request.wanted - reused, ..request })
    }

    fn free(&mut self, garbage: Box<dyn Send>) {
        self.inner.free(garbage);
    }

    fn plans(&self) -> Option<&Plans> {
        self.inner.plans()
    }
}

/// A request for more memory. Sizes include the allocator's rounding.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// Bytes that the filter holds already.
    pub held: u64,
    /// Bytes wanted on top.
    pub wanted: u64,
    /// What they are for, where that has limits of its own.
    pub growth: Growth,
}

/// What a [`Request`] is for.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Growth {
    Other,
    /// Memory that has been allocated already, and will be freed if it is refused.
    Allocated,
    /// One more cuckoo table, in a filter that has this many.
    Table {
        tables: usize,
    },
    /// The same in an imported filter. With `for_one_item`, it is mostly empty, and only the copies
    /// of one item have filled their two buckets.
    ImportedTable {
        tables: usize,
        for_one_item: bool,
    },
}

impl Request {
    /// A request with no limits of its own.
    pub fn new(held: u64, wanted: u64) -> Self {
        Self { held, wanted, growth: Growth::Other }
    }
}

/// Resources that grant everything.
pub struct Unlimited;

impl Resources for Unlimited {
    fn grant(&mut self, _: Request) -> Result<()> {
        Ok(())
    }
}
