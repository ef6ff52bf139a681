//! How much memory a filter may take, and how it is given back.

mod background;
mod limits;
mod machine;
mod room;

pub use limits::{Limits, on_event};
