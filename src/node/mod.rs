//! What this process knows of itself. All the module's global state is here or in `replay`.

pub mod bin;
pub mod dumps;
pub mod forecast;
pub mod limits;
pub mod metrics;
pub mod names;
pub mod replicas;
mod room;
pub mod settings;
pub mod transfer;
pub mod trust;

pub use limits::Limits;
