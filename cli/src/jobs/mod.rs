//! The commands that have nothing to do with guards.

mod backup_file;
mod check;
mod list;
mod load;
mod metrics;
mod restore;
mod save;

pub use self::check::Check;
pub use self::list::List;
pub use self::load::Load;
pub use self::metrics::Metrics;
pub use self::restore::Restore;
pub use self::save::{Backup, Save};
