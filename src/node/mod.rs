//! What this process knows of itself: its settings, names and totals, and where data comes from.

pub mod loading;
pub mod metrics;
pub mod names;
mod sender;
pub mod settings;

pub use sender::Sender;
