//! Bloom and cuckoo filters for Redis and Valkey.
//!
//! Each folder uses only those below it, which `tests/layering.rs` checks:
//!
//! | Folder | Job |
//! |---|---|
//! | `module` | Registers commands, types, settings and events |
//! | [`commands`] | Parses, acts and replies; a handler returns what it changed |
//! | [`replay`] | What a change becomes in the stream, and how each dialect of a stream is read |
//! | [`syntax`] | Options and bulk data |
//! | `trust` | Whether a key may guard |
//! | `memory` | How much a filter may take |
//! | `node` | This process's settings, names and totals |
//! | [`value`] | What a key holds, and its stored form |
//! | [`filter`] | The filters, which know nothing of Redis |
//! | `host` | Safe wrappers of the module API |
//!
//! The product is the module. These Rust items are public for its tests, benchmarks and fuzz
//! targets, and may change in any release.

pub mod commands;
pub mod filter;
#[allow(unsafe_code)]
mod host;
mod memory;
mod module;
mod node;
pub mod replay;
pub mod syntax;
mod trust;
pub mod value;
