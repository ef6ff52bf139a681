//! How a filter asks before it takes memory.

use super::Result;

/// Decides on each [`Request`] before anything is allocated or changed.
pub type Allowance<'a> = &'a mut dyn FnMut(Request) -> Result<()>;

/// A wish for more memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    /// Bytes that the key holds already.
    pub held: u64,
    /// Bytes wanted on top.
    pub wanted: u64,
    /// How many tables a growing cuckoo filter has; otherwise 0.
    pub tables: usize,
    /// The filter has plenty of room, and must grow only because one item is repeated.
    pub for_one_item: bool,
}

impl Request {
    pub(super) fn new(held: u64, wanted: u64) -> Self {
        Self { held, wanted, ..Self::default() }
    }

    /// The same request from a filter that frees `bytes` of other data in the same step.
    pub(super) fn replacing(self, bytes: u64) -> Self {
        let reused = bytes.min(self.wanted);
        Self { held: self.held + reused, wanted: self.wanted - reused, ..self }
    }

    /// The same request from a filter that shares its key with `bytes` of other data.
    pub(super) fn beside(self, bytes: u64) -> Self {
        Self { held: self.held + bytes, ..self }
    }
}

/// The allowance that grants everything.
pub fn unlimited(_: Request) -> Result<()> {
    Ok(())
}
