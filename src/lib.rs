//! Bloom and cuckoo filters for Redis and Valkey.
//!
//! Each folder uses only those below it, which `tests/layering.rs` checks:
//!
//! | Folder | Job |
//! |---|---|
//! | `module` | Registers commands, types, settings and events |
//! | `commands` | Parses, acts and replies; a handler returns what it changed |
//! | `replay` | What a change becomes in the stream, and how each dialect of a stream is read |
//! | `syntax` | Options and bulk data |
//! | `trust` | Whether a key may guard |
//! | `memory` | How much a filter may take |
//! | `node` | This process's settings, names and totals |
//! | `value` | What a key holds, and its stored form |
//! | [`filter`] | The filters, which know nothing of Redis |
//! | `host` | Safe wrappers of the module API |
//!
//! The product is the module. Its Rust items are no API, and may change in any release.

mod commands;
pub mod filter;
#[allow(unsafe_code)]
mod host;
mod memory;
mod module;
mod node;
mod replay;
mod syntax;
mod trust;
mod value;

/// What tests and fuzz targets need besides the filters.
#[doc(hidden)]
pub mod testing {
    pub use crate::commands::Error as CommandError;
    pub use crate::replay::parse as parse_by_dialect;
    pub use crate::syntax::{Bulk, Cleaning, Form, Options, Result as Parsed, parse};
    pub use crate::value::*;
}
