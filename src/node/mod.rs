//! What this process knows of itself. All the module's global state is here or in `replay`.

pub mod bin;
mod data_files;
pub mod dumps;
pub mod forecast;
mod limits;
pub mod metrics;
pub mod names;
mod peers;
mod room;
pub mod settings;
pub mod transfer;
pub mod trust;

pub use limits::{Limits, hear as limits_hear};
