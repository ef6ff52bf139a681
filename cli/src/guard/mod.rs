//! Builds guards, and keeps them on.
//!
//! A kept guard has two threads with a connection each, so that a scan never delays a proof.
//! [`keeper`] looks at the filter and rebuilds it. The other renews its lease: [`fed`] if the
//! application adds the ids, and [`follower`] if they come from a database's [`stream`].

mod audit;
mod census;
mod decide;
mod fed;
mod follower;
mod generation;
mod inbox;
mod keeper;
mod look_ahead;
mod rebuild;
mod scan_slots;
mod service;
pub mod sizing;
mod status;
mod stream;

pub use self::rebuild::rebuild_once;
pub use self::service::keep;
