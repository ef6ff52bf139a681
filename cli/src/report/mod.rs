//! What the tool tells people and Prometheus.

pub mod listener;
mod log;
pub mod metrics;
pub mod page;
pub mod printable;
mod progress;

pub use self::log::Log;
pub use self::progress::Progress;
