//! The filters, in plain Rust. Limits, seeds, the time and the instruction set arrive as arguments.
//!
//! A [`Filter`] has one of seven layouts, each of which implements [`Layout`]. Items travel in
//! [groups](group) so that their cache misses overlap.
//!
//! A comment that starts with "Stored format:" marks what stored data or a replica depends on.
//! Changing it needs a new [`Format`].

mod any;
mod blocks;
mod bloom;
mod cuckoo;
mod error;
mod fields;
pub mod group;
mod hash;
pub mod imported;
mod kernel;
mod layout;
mod paged;
mod part;
mod range;
mod resources;
mod scaling;
mod spec;
mod storage;
mod summary;
mod window;

pub use any::Filter;
pub use bloom::Plans;
pub use error::{Error, Result, ensure};
pub use fields::{Format, Reader, Sink, Source, Writer};
pub use kernel::Kernel;
pub use layout::{Compaction, Context, Forecast, Layout};
pub use part::{PIECE_BYTES, Part, ShortList};
pub use range::Bounds;
pub use resources::{Growth, Request, Resources, Unlimited};
pub use spec::*;
pub use storage::{Footprint, Mover};
pub use summary::{CuckooSummary, Encoding, LayerSummary, RangeSummary, Summary};
pub use window::Window;

#[cfg(target_endian = "big")]
compile_error!("the stored format is the little-endian memory layout");
