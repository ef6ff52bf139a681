//! The filters, in plain Rust. Limits, seeds and the time arrive as arguments.
//!
//! An [`Entry`] is everything stored under one key. It holds a [`Filter`], which has one of five
//! layouts. Items travel in [groups](group) so that their cache misses overlap.

mod allowance;
mod bloom;
pub mod codec;
pub mod cpu;
mod cuckoo;
mod entry;
mod error;
pub mod forecast;
pub mod group;
mod hash;
mod layout;
pub mod redisbloom;
mod scaling;
mod spec;
mod storage;
mod summary;
mod window;

pub use allowance::{Allowance, Request, unlimited};
pub use entry::{Entry, Rebuild};
pub use error::{Error, Result};
pub use layout::{Family, Filter, MustCompact};
pub use spec::*;
pub use storage::{Buffer, allocated_bytes, discard};
pub use summary::{CuckooSummary, LayerSummary, Summary};

#[cfg(target_endian = "big")]
compile_error!("the stored format is the little-endian memory layout");
