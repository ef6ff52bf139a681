//! What a key holds, and its stored form.
//!
//! An [`Entry`] is a filter, perhaps a [`Guard`], and any work under way. It is stored as
//! a *header*, which gives every size, and a *body*: the filters' parts end to end, cut into pieces of
//! about 1 MiB. Loading allocates from the header and writes each piece into place. RDB values, AOF
//! rewrites, chunks, copies and digests all use these two. `docs/format.md` has the bytes.

mod body;
pub mod chunks;
mod entry;
mod guard;
mod header;
mod imported_chunks;
mod load;
pub mod rdb;
mod rebuild;
mod view;

pub use entry::Entry;
pub use guard::{Claim, Feed, Guard, Label, Moment, Proof, Reason};
pub use header::{Arrival, Offline};
pub use rebuild::{Rebuild, Terms};
pub use view::View;
