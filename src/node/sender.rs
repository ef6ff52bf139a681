//! Who sent the running command.

use std::cell::OnceCell;

use crate::host::{Flags, Server};

/// Asking the server takes as long as an add, so it is done at most once, and only if need be.
pub struct Sender<'a> {
    pub server: Server<'a>,
    flags: OnceCell<Flags>,
}

impl<'a> Sender<'a> {
    #[inline(always)]
    pub fn new(server: Server<'a>) -> Self {
        Self { server, flags: OnceCell::new() }
    }

    #[inline]
    pub fn flags(&self) -> Flags {
        *self.flags.get_or_init(|| self.server.flags())
    }

    /// Whether the write has been accepted elsewhere, so that refusing it would lose items.
    #[inline]
    pub fn is_replayed(&self) -> bool {
        self.flags().is_replayed
    }
}
